"""What each group says about its order, rounded so that a tally of any number of groups stays small."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orderest_sql.core.analysis import Arrays, Kind, Result
from orderest_sql.core.arrays.jit import Array, Integers, Reals
from orderest_sql.core.counting.batch import Batch, Source
from orderest_sql.core.counting.transitions import without_lone_events
from orderest_sql.core.estimators import bayes
from orderest_sql.core.estimators.order_mix.agreement import AGREEMENT
from orderest_sql.core.options import Options

# A group has *shown* an order whose log-likelihood is this far above those of all lower orders.
DECISIVE, SUGGESTIVE = 4.0, 2.0
TOP_LEVEL = 8
_STEPS_PER_SIGMA = 8
# A lag has nothing left to explain once the shorter context gets all but one in this many events right.
_PREDICTABLE = 100
# A profile is the log-likelihoods of the next few orders against the shown one, as places in this grid.
_GRID = np.sinh(np.arange(-10, 11) / 4)
_PROFILE = (len(_GRID),) * 4


@dataclass(frozen=True)
class SignsOfMemory:
    """For every group, a row with k = 0 and its profile, then a row for each lag that it has not shown."""

    options: Options

    @property
    def schema(self) -> Mapping[str, Kind]:
        return dict.fromkeys(("k", "shown", "profile", "suggestive", "level", "agreement"), Kind.COUNT)

    def __call__(self, source: Source) -> Result:
        batch = Batch(without_lone_events(source), self.options, [bayes.LOG_LIKELIHOOD, AGREEMENT])
        return signs(bayes.log_likelihoods(batch), batch.measured[AGREEMENT], batch.n_scored[AGREEMENT])


class Tally(NamedTuple):
    """The distinct rows of `SignsOfMemory`."""

    n_groups: float
    n_shown: Reals  # [k]: the groups that have shown order k or higher
    weight: Reals  # the groups that gave this row
    k: Integers
    shown: Integers
    profile: Integers
    suggestive: Integers  # 1 if order k is `SUGGESTIVE` above all lower ones
    level: Integers  # 0, or the agreement's standard deviation in pairs is 2 ** (level - 2) to twice that
    agreement: Reals  # in standard deviations

    @classmethod
    def of(cls, columns: Arrays, n_groups: Integers, max_order: int) -> "Tally":
        weight = n_groups.astype(np.float64)
        n_shown = np.bincount(columns["shown"], weight * (columns["k"] == 0), max_order + 1)[::-1].cumsum()[
            ::-1
        ]
        fields: Arrays = columns | {"agreement": columns["agreement"] / _STEPS_PER_SIGMA}
        return cls(n_shown[0], n_shown, weight, **fields)

    def likelihoods(self) -> tuple[Reals, Reals]:
        """Each distinct profile's likelihoods, as [order, profile], and how many groups have it."""
        rows = self.k == 0
        places = np.array(np.unravel_index(self.profile[rows], _PROFILE))
        from_shown = np.vstack([np.ones(rows.sum()), np.exp(_GRID[places])])
        beyond = np.arange(len(self.n_shown))[:, None] - self.shown[rows]
        # The profile's last order stands for all higher ones too.
        likelihoods = np.take_along_axis(from_shown, beyond.clip(0, len(_PROFILE)), axis=0)
        return likelihoods * (beyond >= 0), self.weight[rows]


def signs(log_likelihoods: Reals, agreement: Reals, n_scored: Reals) -> Result:
    by_order, shown = log_likelihoods.T.copy(), np.zeros(len(n_scored), np.int64)
    by_order[0] = best = np.zeros(len(n_scored))
    leads = np.zeros_like(by_order)
    for k in range(1, len(by_order)):
        # An order that no run is long enough to test is as likely as the one below.
        by_order[k] = np.where(np.isnan(by_order[k]), by_order[k - 1], by_order[k])
        leads[k], best = by_order[k] - best, np.maximum(best, by_order[k])
        shown[leads[k] > DECISIVE] = k

    has_row = (np.arange(len(by_order)) > shown[:, None]) & (n_scored > 1)
    has_row[:, 0] = True
    groups, lags = np.nonzero(has_row)
    profile = np.zeros(len(lags), np.int64)
    profile[lags == 0] = _profiles(by_order, shown)
    suggestive = (leads[lags, groups] > SUGGESTIVE).astype(np.int64)
    level, z = _standardised(agreement[groups, lags], n_scored[groups, lags])
    values = {"profile": profile, "suggestive": suggestive, "level": level, "agreement": z}
    return Result({"k": lags, "shown": shown[groups]} | values, groups)


def _profiles(by_order: Reals, shown: Integers) -> Array:
    orders = np.minimum(shown + np.arange(len(_PROFILE) + 1)[:, None], len(by_order) - 1)
    own, *later = np.take_along_axis(by_order, orders, axis=0)
    midpoints = (_GRID[1:] + _GRID[:-1]) / 2
    return np.asarray(np.ravel_multi_index([np.searchsorted(midpoints, x - own) for x in later], _PROFILE))


def _standardised(agreement: Reals, n_scored: Reals) -> tuple[Integers, Integers]:
    excess, variance, n_predicted = agreement.T
    deviation = np.sqrt(variance)
    level = np.clip(np.frexp(deviation)[1] + 1, 0, TOP_LEVEL) * (deviation > 0)
    predictable = n_scored >= _PREDICTABLE * np.maximum(1, n_scored - n_predicted)
    z = np.divide(excess, deviation, out=np.zeros(len(excess)), where=(level > 0) & ~predictable)
    return np.where(predictable, TOP_LEVEL, level), np.rint(z.clip(-4, 6) * _STEPS_PER_SIGMA).astype(np.int64)
