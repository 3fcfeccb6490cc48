"""The share of groups that has each order. See docs/borrowing.md.

The shares are the likeliest ones. The intervals need no fit: a likelihood ratio has a mean of at most 1
in the groups that it speaks against, so whatever its mean has beyond that must come from the other groups.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from orderest_sql.core.analysis import Analysis, Arrays, Kind, Result
from orderest_sql.core.arrays.jit import Integers, Reals
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.estimators.bayes.borrowed import OWN_BIAS, Borrowed, built_up, leads, likeliest_shares
from orderest_sql.core.estimators.bayes.within_visits import likelihoods_within_visits
from orderest_sql.core.estimators.borrowing import Borrowing
from orderest_sql.core.estimators.shuffle_test import FALSELY_SHOWN
from orderest_sql.core.options import Options, check_whole

# Log-likelihoods are rounded, so that the tally of any number of groups stays small.
_STEPS, _FLOOR, _CLEAR = 8, -12.0, 3.0
# A ratio is capped at each of these in turn, and the best bound is kept. Memory can be as faint as one likes,
# so only strong evidence clears a group of it, and even that is allowed to be wrong about a share `FAINT`.
SHOWING_CAPS, CLEARING_CAPS, FAINT = np.array([2.0, 3.0, 5.0, 20.0]), np.array([10.0, 20.0]), 0.2
MARGIN = 2.3  # standard errors


@dataclass(frozen=True)
class OrderMix:
    """Comes in two halves, so that groups can be analysed wherever they are."""

    options: Options
    min_events: int = 10

    def __post_init__(self) -> None:
        check_whole("min_events", self.min_events, 1)

    @property
    def per_group(self) -> Analysis:
        """A row of small whole numbers for each group. Only the tally of equal rows is needed."""
        return Borrowing(_Likelihoods(self.options, self.min_events), self.min_events)

    @property
    def schema(self) -> Mapping[str, Kind]:
        shares = dict.fromkeys(("share", "share_low", "share_high", "at_least_low"), Kind.REAL)
        return {"k": Kind.ORDER} | shares | {"n_groups": Kind.COUNT}

    def summarise(self, rows: Arrays, n_groups: Integers) -> Arrays:
        """From the distinct rows of `per_group`, sorted, and how many groups gave each."""
        k = np.arange(self.options.max_order + 1)
        sizes = {"k": k, "n_groups": np.full(len(k), n_groups.sum())}
        if not len(n_groups):
            return dict.fromkeys(self.schema, np.full(len(k), np.nan)) | sizes
        logs, weights = np.array([rows[f"order_{order}"] for order in k]) / _STEPS, n_groups.astype(float)
        at_least, below = np.r_[1, np.zeros(len(k))], np.r_[np.zeros(len(k)), 1]
        for order in k[1:]:
            factors = np.exp(rows[f"lag_{order}"] / _STEPS)
            at_least[order] = _least_share(factors, weights, SHOWING_CAPS, FALSELY_SHOWN * rows["is_pooled"])
            # Among the orders from this one up, each is taken to be half as common as the one before.
            higher = np.average(np.exp(logs[order:]), axis=0, weights=0.5 ** k[order:])
            below[order] = _least_share(
                np.exp(logs[:order].max(axis=0)) / higher, weights, CLEARING_CAPS, FAINT
            )
        at_least = np.maximum.accumulate(at_least[::-1])[::-1]
        below = np.minimum(1 - at_least, np.maximum.accumulate(below))
        likeliest = np.r_[likeliest_shares(logs, weights)[::-1].cumsum()[::-1], 0].clip(at_least, 1 - below)
        return sizes | {
            "share": likeliest[:-1] - likeliest[1:],
            "share_low": np.maximum(0, at_least[:-1] - (1 - below[1:])),
            "share_high": (1 - below[:-1]) - at_least[1:],
            "at_least_low": at_least[:-1],
        }


def _least_share(ratios: Reals, n_groups: Reals, caps: Reals, slack: Reals | float) -> float:
    """A lower bound on the share of groups in which the ratio's mean is not held to 1."""
    n, by_chance = n_groups.sum(), 1 / caps[:, None] + slack
    scores = (np.minimum(1, ratios / caps[:, None]) - by_chance) / (1 - by_chance)  # at most 1, in any group
    mean, mean_square = ((scores**power * n_groups).sum(axis=1) / n for power in (1, 2))
    return max(0.0, float((mean - MARGIN * np.sqrt((mean_square - mean**2 + 1 / n) / n)).max()))


@dataclass(frozen=True)
class _Likelihoods:
    """A row for each group that is long enough: the orders' log-likelihoods, and the lags' log factors."""

    options: Options
    min_events: int

    @property
    def schema(self) -> Mapping[str, Kind]:
        k = range(self.options.max_order + 1)
        names = [*(f"order_{order}" for order in k), *(f"lag_{lag}" for lag in k[1:]), "is_pooled"]
        return dict.fromkeys(names, Kind.COUNT)

    def __call__(self, source: Source, borrowed: Borrowed | None = None) -> Result:
        assert isinstance(source, Lineup), "counts have no tape"
        logs, is_pooled = likelihoods_within_visits(source, self.options.max_order)
        factors, logs = leads(logs), logs - OWN_BIAS * np.arange(len(logs))[:, None]
        if borrowed:
            factors = borrowed.log_factors(factors)
            logs = built_up(factors)
        values = np.vstack([np.maximum(_FLOOR, logs - logs.max(axis=0)), factors.clip(-_CLEAR, _CLEAR)])
        rounded = np.rint(values * _STEPS).astype(np.int64)
        groups = np.flatnonzero(source.n_events >= self.min_events)
        return Result(dict(zip(self.schema, np.vstack([rounded, is_pooled])[:, groups], strict=True)), groups)
