"""The ways in which a lag can act, and how their Bayes factors add up to the likelihood of each order."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Reals


class Way(NamedTuple):
    """A way's prior weights, from benchmarks/fit_weights.py as docs/bayes.md says."""

    at_lag_1: float
    later: float
    builds_on: int | None = None  # the order that it adds to, if that is not the one just below


WAYS = {
    "unlike rows": Way(0.25, 0.175),
    "similar rows": Way(0.22, 0.15),
    "close rows": Way(0.08, 0.025),
    "nearly equal rows": Way(0.01, 0.005),
    "one cell": Way(0, 0.11),
    "pair": Way(0.19, 0.08),
    "echo": Way(0, 0.025),
    "avoid": Way(0.05, 0.015),
    "return": Way(0.20, 0.01),
    "detour": Way(0, 0.035),
    "streak": Way(0, 0.015),
    "restless": Way(0, 0.005),
    "similar rows, after no memory": Way(0, 0.08, builds_on=0),
    "pair, after no memory": Way(0, 0.11, builds_on=0),
    "avoid, after no memory": Way(0, 0.02, builds_on=0),
    "return, after no memory": Way(0, 0.07, builds_on=0),
    "avoid, after order 1": Way(0, 0.03, builds_on=1),
    "return, after order 1": Way(0, 0.04, builds_on=1),
}
IDLE = 0.15  # the chance that a lag below the order does nothing by itself


class Ladder:
    """Each order's log-likelihood against order 0, from the log Bayes factors of lags 1, 2, ... in turn."""

    def __init__(self, n_groups: int, ways: Mapping[str, Way] = WAYS) -> None:
        self._ways = ways
        # What a longer lag builds on: a mean of the likelihoods of the orders up to each.
        self._up_to = [np.zeros(n_groups)]

    def climb(self, factors: Mapping[str, Reals]) -> Reals:
        below = self._up_to[-1]
        terms = np.array(
            [
                np.log(weight) + factors[name] + (below if builds_on is None else self._up_to[builds_on])
                for name, (at_lag_1, later, builds_on) in self._ways.items()
                if (weight := at_lag_1 if len(self._up_to) == 1 else later)
            ]
        )
        greatest = terms.max(axis=0)
        # Python's sum adds in one order whatever the size of the batch. The floor keeps exp quick.
        likelihood: Reals = greatest + np.log(sum(np.exp(np.maximum(-50, terms - greatest))))
        self._up_to.append(np.logaddexp(likelihood + np.log(1 - IDLE), below + np.log(IDLE)))
        return likelihood
