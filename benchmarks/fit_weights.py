"""Fit the weights of the "bayes" method: python -m benchmarks.fit_weights

They maximise the mean log posterior of the true order over users of the development families, with orders
0 to 3 equally likely. A slight pull towards equal weights keeps every way alive.
"""

from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from benchmarks import families
from orderest_sql.core.counting.runs import VISIT, Lineup
from orderest_sql.core.counting.steps import steps
from orderest_sql.core.counting.windows import windows_of
from orderest_sql.core.estimators.bayes.borrowed import built_up
from orderest_sql.core.estimators.bayes.evidence import Factors
from orderest_sql.core.estimators.bayes.posterior import depth_costs, normalised
from orderest_sql.core.estimators.bayes.ways import WAYS, Ladder, Way

SIZES, ALPHABETS, REPEATS, PULL = (30, 100, 300, 1000), (2, 3, 4, 6, 8, 12, 20), 6, 3e-4
IS_USED = np.array([(way.at_lag_1, way.later) for way in WAYS.values()]) > 0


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
            paths.append(np.r_[VISIT, np.unique(part, return_inverse=True)[1]].astype(np.int32))
            orders.append(k)
    offsets, n_states = np.cumsum([0, *map(len, paths)]), np.array([path.max() + 1 for path in paths])
    windows = windows_of(Lineup(np.concatenate(paths), offsets, None, None, n_states, None, None), 4)
    factors = Factors(windows)
    return [factors.of_step(step) for step in steps(windows) if step.k], np.array(orders)[factors.groups]


def weights_of(x):
    """As [way, first or later lag]."""
    logits = np.full(IS_USED.shape, -np.inf)
    logits[IS_USED] = x
    return softmax(logits, axis=0)


def loss(x, factors, orders):
    weights = weights_of(x)
    ways = {name: Way(*own, way.builds_on) for (name, way), own in zip(WAYS.items(), weights, strict=True)}
    log_likelihoods = np.array([np.zeros(len(orders)), *map(Ladder(len(orders), ways).climb, factors)])
    posterior = normalised(log_likelihoods - built_up(depth_costs(len(factors))))
    # The floor keeps a chain that drew no visible effect for its last lag from deciding the fit.
    misses = -np.log(1e-5 + np.choose(orders, posterior)).mean()
    return 100 * (misses - PULL * np.log(weights[IS_USED]).sum())


if __name__ == "__main__":
    fit = minimize(
        loss, np.zeros(IS_USED.sum()), sample(np.random.default_rng(0)), "L-BFGS-B", options={"ftol": 1e-5}
    )
    for name, (first, later) in zip(WAYS, weights_of(fit.x), strict=True):
        print(f"{name:30} {first:.3f} {later:.3f}")
