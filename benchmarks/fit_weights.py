"""Fit the weights of the "bayes" method: python -m benchmarks.fit_weights

They maximise the mean log posterior of the true order over users of the development families, with orders
0 to 3 equally likely. A slight pull towards equal weights keeps every way alive.
"""

from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from benchmarks import families
from orderest_sql.core.counting.runs import SESSION, Lineup
from orderest_sql.core.counting.steps import steps
from orderest_sql.core.counting.windows import windows_of
from orderest_sql.core.estimators.bayes.evidence import WAYS, WEIGHTS, Factors, Ladder
from orderest_sql.core.estimators.bayes.posterior import even_posterior

SIZES, ALPHABETS, REPEATS, PULL = (30, 100, 300, 1000), (2, 3, 4, 6, 8, 12, 20), 6, 3e-4


def sometimes_faint(weights, rng):
    """In one chain in eight, most of the last lag's effect is averaged away."""
    rows = families.shares(weights)
    if rows.ndim == 1 or rng.random() > 1 / 8:
        return rows
    kept = rng.uniform(0.2, 0.6)
    return kept * rows + (1 - kept) * rows.mean(axis=0)


def sample(rng):
    """The factors of lags 1 to 4, and the true orders."""
    paths, orders = [], []
    for family, s, k, _ in product(families.DEVELOPMENT, ALPHABETS, range(4), range(REPEATS)):
        events = families.walk(sometimes_faint(families.chain(family, s, k, rng), rng), sum(SIZES), rng)
        for part in np.split(events, np.cumsum(SIZES)[:-1]):
            paths.append(np.r_[SESSION, np.unique(part, return_inverse=True)[1]].astype(np.int32))
            orders.append(k)
    offsets, n_states = np.cumsum([0, *map(len, paths)]), np.array([path.max() + 1 for path in paths])
    windows = windows_of(Lineup(np.concatenate(paths), offsets, None, None, n_states, None, None), 4)
    factors = Factors(windows)
    return [factors.of_step(step) for step in steps(windows) if step.k], np.array(orders)[factors.groups]


def constants(x):
    logits = np.full(WEIGHTS.shape, -np.inf)
    logits[WEIGHTS > 0] = x[1:]
    return softmax(logits, axis=1), expit(x[0])


def loss(x, factors, orders):
    weights, idle = constants(x)
    ladder = Ladder(len(orders), weights, idle)
    posterior = even_posterior(np.array([np.zeros(len(orders)), *map(ladder.climb, factors)]))
    # The floor keeps a chain that drew no visible effect for its last lag from deciding the fit.
    misses = -np.log(1e-5 + np.choose(orders, posterior)).mean()
    return 100 * (misses - PULL * np.log(weights[WEIGHTS > 0]).sum())


if __name__ == "__main__":
    start = np.zeros(1 + (WEIGHTS > 0).sum())
    fit = minimize(loss, start, sample(np.random.default_rng(0)), "L-BFGS-B", options={"ftol": 1e-5})
    weights, idle = constants(fit.x)
    for way, (first, later) in zip(WAYS, weights.T, strict=True):
        print(f"{way:30} {first:.2f} {later:.2f}")
    print(f"{'idle':30} {idle:.2f}")
