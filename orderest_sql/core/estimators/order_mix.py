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
from orderest_sql.core.counting.windows import windows_of
from orderest_sql.core.estimators.bayes.borrowed import OWN_BIAS, Borrowed, built_up, leads, likeliest_shares
from orderest_sql.core.estimators.bayes.within_visits import likelihoods_within_visits
from orderest_sql.core.estimators.borrowing import Borrowing
from orderest_sql.core.options import Options, check_whole

# Log-likelihoods are rounded, so that the tally of any number of groups stays small.
_STEPS, _FLOOR, _CLEAR = 8, -12.0, 3.0
# A ratio is capped at each of these in turn, and the best bound is kept. Memory can be as faint as one likes,
# so only strong evidence clears a group of it, and even that is allowed to be wrong about a share `FAINT`.
SHOWING_CAPS, CLEARING_CAPS, FAINT = np.array([2.0, 3.0, 5.0, 20.0]), np.array([10.0, 20.0]), 0.2
HIDDEN_FOR_A_BORDERLINE = 3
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
        factors = np.exp(np.array([rows[f"lag_{lag}"] for lag in k[1:]]) / _STEPS)
        # The odds that the order is below each lag, if each higher order is half as common as the last.
        # An order that a group's runs are mostly too short for stays as likely as any.
        kept = np.where(k[:, None] > rows["n_testable"], 0, logs)
        clearings = [
            np.exp(kept[:lag].max(axis=0)) / np.average(np.exp(kept[lag:]), axis=0, weights=0.5 ** k[lag:])
            for lag in k[1:]
        ]
        shown = [1, *(_least_share(ratios, weights, SHOWING_CAPS) for ratios in factors), 0]
        cleared = [0, *(_least_share(ratios, weights, CLEARING_CAPS, FAINT) for ratios in clearings), 1]
        # These two bound the share of order k or more.
        least = np.maximum.accumulate(shown[::-1])[::-1]
        most = np.maximum(least, 1 - np.maximum.accumulate(cleared))
        # A difference of those counts the groups that say nothing twice, which this does not.
        both = map(np.minimum, factors, clearings[1:])
        exactly = [0, *(_least_share(ratios, weights, CLEARING_CAPS, FAINT) for ratios in both), 0]
        likeliest = likeliest_shares(logs, weights)[::-1].cumsum()[::-1]
        likeliest = np.minimum(likeliest, np.where(k > rows["n_shared"][0], _plausible(factors, weights), 1))
        likeliest = np.r_[np.minimum.accumulate(likeliest), 0].clip(least, most)
        share = likeliest[:-1] - likeliest[1:]
        return sizes | {
            "share": share,
            "share_low": np.minimum(share, np.maximum(exactly, least[:-1] - most[1:])),
            "share_high": most[:-1] - least[1:],
            "at_least_low": least[:-1],
        }


def _plausible(factors: Reals, n_groups: Reals) -> Reals:
    """The most that the share of each order or more can be, by the groups' own evidence.

    That evidence expects faint memory too, so where memory is plain it imagines some in the other groups.
    Faint memory would leave many groups on the borderline.
    """
    best = np.log(np.maximum.accumulate(factors[::-1])[::-1])
    n_behind = (best > 1) + HIDDEN_FOR_A_BORDERLINE * ((best > 1) & (best < _CLEAR - 1 / (2 * _STEPS)))
    shares: Reals = np.r_[1, (n_behind * n_groups).sum(axis=1) / n_groups.sum()]
    return shares


def _least_share(ratios: Reals, n_groups: Reals, caps: Reals, slack: float = 0) -> float:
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
        names = [
            *(f"order_{order}" for order in k),
            *(f"lag_{lag}" for lag in k[1:]),
            "n_shared",
            "n_testable",
        ]
        return dict.fromkeys(names, Kind.COUNT)

    def __call__(self, source: Source, borrowed: Borrowed | None = None) -> Result:
        assert isinstance(source, Lineup), "counts have no tape"
        logs = likelihoods_within_visits(source, self.options.max_order)
        factors, logs = leads(logs), logs - OWN_BIAS * np.arange(len(logs))[:, None]
        if borrowed:
            factors = borrowed.log_factors(factors)
            logs = built_up(factors)
        factors *= source.n_states > 1  # a group that never moves has no shuffle to be unlike
        values = np.vstack([np.maximum(_FLOOR, logs - logs.max(axis=0)), factors.clip(-_CLEAR, _CLEAR)])
        rounded = np.rint(values * _STEPS).astype(np.int64)
        n_scored = windows_of(source, self.options.max_order).n_scored
        n_testable = (2 * n_scored[:, 1:] > n_scored[:, 1:2]).sum(axis=1)
        n_shared = np.full_like(n_testable, len(borrowed.own_weights) if borrowed else 0)
        rounded = np.vstack([rounded, n_shared, n_testable])
        groups = np.flatnonzero(source.n_events >= self.min_events)
        return Result(dict(zip(self.schema, rounded[:, groups], strict=True)), groups)
