"""Groups whose past predicts the next event for reasons other than memory, and their innocent counterparts.

Each function takes a generator and returns one group as a list of sessions.
"""

import numpy as np
import polars as pl

from benchmarks import families


def chains(n_chains, order, rng):
    """Chains of one family, on the same states."""
    family, s = rng.choice(families.DEVELOPMENT), int(rng.choice([3, 5, 8, 20]))
    return [families.chain(family, s, order, rng) for _ in range(n_chains)]


def steady(n, order, rng):
    return [families.walk(chains(1, order, rng)[0], n, rng)]


def switching(n, rng, n_changes=1):
    """A first-order chain that is replaced at random times."""
    lengths = np.diff([0, *np.sort(rng.integers(n // 10, n - n // 10, n_changes)), n])
    parts = zip(chains(n_changes + 1, 1, rng), lengths, strict=True)
    return [np.concatenate([families.walk(chain, length, rng) for chain, length in parts])]


def flipping(n, every, rng):
    """Two first-order chains that take turns."""
    pair = chains(2, 1, rng)
    return [np.concatenate([families.walk(pair[turn % 2], every, rng) for turn in range(n // every)])]


def drifting(n, rng):
    """A first-order chain that turns into another, in twenty steps."""
    old, new = map(families.shares, chains(2, 1, rng))
    return [
        np.concatenate([families.walk(old + t * (new - old), n // 20, rng) for t in np.linspace(0, 1, 20)])
    ]


def pool(n_users, length, order, n_kinds, rng):
    """One session a user, who follows one of `n_kinds` chains."""
    kinds = chains(n_kinds, order, rng)
    return [families.walk(kinds[kind], length, rng) for kind in rng.permutation(n_users) % n_kinds]


def table(groups):
    """Events (group, user, t, page), with one user for each session."""
    sizes = [sum(map(len, sessions)) for sessions in groups]
    events = families.table([session for sessions in groups for session in sessions])
    return events.with_columns(group=pl.Series(np.repeat(np.arange(len(groups)), sizes)))
