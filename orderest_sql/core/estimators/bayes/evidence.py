"""The likelihood of each order, built up a lag at a time from the ways in which a lag can act."""

import numpy as np

from orderest_sql.core.arrays.jit import Reals
from orderest_sql.core.counting.batch import Measure
from orderest_sql.core.counting.steps import Step
from orderest_sql.core.counting.windows import Windows
from orderest_sql.core.estimators.bayes.bins import bins_of
from orderest_sql.core.estimators.bayes.pairs import Pairs
from orderest_sql.core.estimators.bayes.rows import row_evidence

# Each way's prior weight at lag 1 and at later lags: from benchmarks/fit_weights.py, rounded.
# Memory that no shorter lag gives away (`IDLE`, and rows after no memory) is set above its fit, for caution.
WAYS = {
    "unlike rows": (0.25, 0.10),
    "similar rows": (0.22, 0.12),
    "close rows": (0.08, 0.08),
    "nearly equal rows": (0.01, 0.01),
    "one table": (0, 0.06),
    "pair": (0.19, 0.19),
    "echo": (0, 0.06),
    "avoid": (0.05, 0.01),
    "return": (0.20, 0.01),
    "similar rows, after no memory": (0, 0.08),
    "pair, after no memory": (0, 0.11),
    "avoid, after no memory": (0, 0.02),
    "return, after no memory": (0, 0.07),
    "avoid, after order 1": (0, 0.04),
    "return, after order 1": (0, 0.04),
}
WEIGHTS = np.array(list(WAYS.values())).T
IDLE = 0.15  # the chance that a lag below the order does nothing by itself

_RETURNS, _AFTER_NO_MEMORY, _AFTER_ORDER_1 = slice(7, 9), slice(9, 13), slice(13, 15)
_FULL_CREDIT = 8.0


class Factors:
    """What the data say for each way, for the groups that can say anything."""

    def __init__(self, windows: Windows) -> None:
        bins = bins_of(windows)
        self.groups, self._pairs = bins.groups, Pairs(windows, bins)

    def of_step(self, step: Step) -> Reals:
        """Log Bayes factors, as [way, group]."""
        rows = row_evidence(step, self.groups)
        skipping = np.vstack([rows.all_tables[1], self._pairs.given_less(step.k)])
        # A lag also mirrors the lags that these ways skip, so only twice their evidence can outweigh those.
        skipping = np.minimum(skipping, (skipping + _FULL_CREDIT) / 2)
        factors = np.vstack([rows.all_tables, rows.one_table, self._pairs.given_context(step), skipping])
        if step.k == 2:
            factors[_AFTER_ORDER_1] = factors[_RETURNS]  # nothing is skipped
        factors += _log_room(rows.n_settled, step.n_scored[self.groups])
        return factors


def _log_room(n_settled: Reals, n_scored: Reals) -> Reals:
    """Where the shorter context nearly always settles what comes next or before, a lag has no room to act."""
    room: Reals = np.log(np.minimum(1, 2 * (1 - n_settled / (n_scored + 1))))
    return room


class Ladder:
    """Each order's log-likelihood against order 0, from the factors of lags 1, 2, ... in turn."""

    def __init__(self, n_groups: int, weights: Reals = WEIGHTS, idle: float = IDLE) -> None:
        self._weights, self._idle = weights, idle
        # What a longer lag builds on: a mean of the likelihoods of the orders up to each.
        self._up_to = [np.zeros(n_groups)]

    def climb(self, factors: Reals) -> Reals:
        k, below = len(self._up_to), self._up_to[-1]
        terms = factors + below
        terms[_AFTER_NO_MEMORY] = factors[_AFTER_NO_MEMORY]
        terms[_AFTER_ORDER_1] = factors[_AFTER_ORDER_1] + self._up_to[min(1, k - 1)]
        weights = self._weights[min(1, k - 1)]
        terms, weights = terms[weights > 0], weights[weights > 0, None]
        greatest = terms.max(axis=0)
        likelihood: Reals = greatest + np.log(sum(weights * np.exp(np.maximum(-50, terms - greatest))))
        self._up_to.append(np.logaddexp(likelihood + np.log(1 - self._idle), below + np.log(self._idle)))
        return likelihood


def _prepare(windows: Windows) -> tuple[Factors, Ladder]:
    factors = Factors(windows)
    return factors, Ladder(len(factors.groups))


def _log_likelihood(step: Step, prepared: tuple[Factors, Ladder]) -> Reals:
    factors, ladder = prepared
    likelihood = np.zeros(len(step.n_states))
    if step.k:
        constant = step.n_states == 1
        likelihood[constant] = _log_room(step.n_scored[constant] - 1, step.n_scored[constant])
        likelihood[factors.groups] = ladder.climb(factors.of_step(step))
    return likelihood


LOG_LIKELIHOOD = Measure(_log_likelihood, prepare=_prepare)
