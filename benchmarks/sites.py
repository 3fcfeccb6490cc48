"""Visitors who share a site, each with interests of their own and a known order."""

import numpy as np

from benchmarks import families

# How a lag scales the odds of the next state, for everyone who has it.
EFFECTS = {
    "history": lambda s, k, rng: np.exp(rng.normal(0, 1, (s,) * (k + 1))),
    "pair": lambda s, k, rng: np.exp(families.at_lag(rng.normal(0, 1.1, (s, s)), k)),
    "avoid": lambda s, k, rng: 1 - 0.85 * families.at_lag(np.eye(s), k),
    "return": lambda s, k, rng: 1 + 4 * families.at_lag(np.eye(s), k),
}
SITES = [(6, "history", 0.5), (12, "pair", 1), (8, "avoid", 0), (20, "return", 0.7)]


def visitors(n_users, n_events, site, shares, rng):
    """Events (user, t, page), and their orders. A site is (states, effect, how much interests differ)."""
    s, effect, unlike = site
    chains = [families.popularity(s, rng)]
    chains.append(families.first_order(s, rng) + 0.15 * chains[0] + rng.uniform(0, 0.4) * np.eye(s))
    for k in (2, 3):
        chains.append(chains[-1] * EFFECTS[effect](s, k, rng))
    orders = rng.choice(len(shares), n_users, p=shares)
    paths = [families.walk(chains[k] * np.exp(unlike * rng.normal(0, 1, s)), n_events, rng) for k in orders]
    return families.table(paths), orders
