"""The Bayes factor of every way at each lag, and from them the likelihood of each order."""

import numpy as np

from orderest_sql.core.arrays.jit import Reals
from orderest_sql.core.counting.batch import Measure
from orderest_sql.core.counting.bins import bins_of
from orderest_sql.core.counting.steps import Step
from orderest_sql.core.counting.windows import Windows
from orderest_sql.core.estimators.bayes.cells import cell_factors
from orderest_sql.core.estimators.bayes.pairs import Pairs
from orderest_sql.core.estimators.bayes.rows import row_factors
from orderest_sql.core.estimators.bayes.ways import Ladder

# A lag also mirrors the lags that a way skips, so beyond this the way's log factor counts half.
FULL_CREDIT = 8.0


class Factors:
    """What the data say for each way, for the groups that can say anything."""

    def __init__(self, windows: Windows) -> None:
        bins = bins_of(windows)
        self.groups, self._pairs, self._tape = bins.groups, Pairs(windows, bins), windows.tape
        self._n_transitions = windows.n_scored[self.groups, 1]

    def of_step(self, step: Step) -> dict[str, Reals]:
        """Each way's log Bayes factors. Steps must come in turn, from step 1."""
        factors, n_settled = row_factors(step, self.groups)
        factors |= self._pairs.given_context(step)
        if step.k > 1:
            factors |= cell_factors(step, self._tape, self.groups)
            alone = self._pairs.given_nothing(step.k) | {"similar rows": factors["similar rows"]}
            factors |= {f"{way}, after no memory": _skipping(values) for way, values in alone.items()}
            for way, values in self._pairs.given_last(step.k).items():
                factors[f"{way}, after order 1"] = factors[way] if step.k == 2 else _skipping(values)
        room = _log_room(step.n_scored[self.groups] - n_settled, self._n_transitions)
        return {way: values + room for way, values in factors.items()}


def _skipping(log_factors: Reals) -> Reals:
    return np.minimum(log_factors, (log_factors + FULL_CREDIT) / 2)


def _log_room(n_open: Reals, n_transitions: Reals) -> Reals:
    """A lag has no room to act on events that come too early in their run, or that shorter lags settle."""
    room: Reals = np.log(np.minimum(1, 2 * (n_open + 1) / (n_transitions + 1)))
    return room


class _Likelihoods:
    def __init__(self, windows: Windows) -> None:
        self._factors = Factors(windows)
        self._ladder, self._n_transitions = Ladder(len(self._factors.groups)), windows.n_scored[:, 1]

    def of_step(self, step: Step) -> Reals:
        if not step.k:
            return np.zeros(len(step.n_states))
        # The other groups have one state or one transition, so they leave at most one event open.
        likelihood = _log_room(np.minimum(1, step.n_scored), self._n_transitions)
        likelihood[self._factors.groups] = self._ladder.climb(self._factors.of_step(step))
        return likelihood


LOG_LIKELIHOOD = Measure(lambda step, likelihoods: likelihoods.of_step(step), prepare=_Likelihoods)
