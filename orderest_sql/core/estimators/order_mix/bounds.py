"""Bounds on the share of groups whose order is at least k, for k from 0 to `max_order` + 1."""

import math

import numpy as np

from orderest_sql.core.arrays.jit import Reals
from orderest_sql.core.estimators.order_mix.clearing import AGREEMENT_BIAS, MARGIN, share_cleared
from orderest_sql.core.estimators.order_mix.signs import Tally

# How often a group may show an order that it lacks, and how often it may have suggestive evidence for one.
_FALSELY_SHOWN, _FALSELY_SUGGESTIVE = 0.01, 0.06
# Agreement of this many standard deviations counts as one whole group with memory.
_FULL_AGREEMENT = 2.0
# The share of groups with memory that may look exactly like those without.
_INVISIBLE = 0.08
# In standard errors. A lower bound is the best of three, so it needs more than `MARGIN`.
_LOWER_MARGIN = 2.3


def lower_bounds(tally: Tally) -> Reals:
    """Means of scores that are at most 1 for any group, and on average at most 0 below order k."""
    bounds, n = np.zeros(len(tally.n_shown) + 1), tally.n_groups
    bounds[0] = 1
    agreement = np.minimum(1, (tally.agreement - AGREEMENT_BIAS) / _FULL_AGREEMENT) * (tally.level > 1)
    scores = (
        (0.0, _FALSELY_SHOWN),
        (agreement, _FALSELY_SHOWN),
        (tally.suggestive, _FALSELY_SUGGESTIVE),
    )
    for k in range(len(tally.n_shown) - 1, 0, -1):
        counts, bounds[k] = tally.weight * (tally.k == k), bounds[k + 1]
        for score, false_rate in scores:
            mean, mean_square = ((tally.n_shown[k] + (counts * score**power).sum()) / n for power in (1, 2))
            least = mean - _LOWER_MARGIN * _standard_error(mean_square - mean**2, n)
            bounds[k] = max(bounds[k], (least - false_rate) / (1 - false_rate))
    return bounds


def upper_bounds(tally: Tally, deepest_seen: int, cautious: bool = True) -> Reals:
    """All groups but those that are cleared. Unless `cautious`, this is the most that the data point to."""
    bounds = np.zeros(len(tally.n_shown) + 1)
    bounds[0] = 1
    for k in range(1, len(tally.n_shown)):
        cleared = share_cleared(tally, range(k), deepest_seen, cautious)
        allowance = _INVISIBLE * (1 - cleared) + _sampling_margin(cleared, tally.n_groups)
        bounds[k] = min(bounds[k - 1], 1 - cleared + cautious * allowance)
    return bounds


def exact_lower_bounds(tally: Tally, deepest_seen: int, upper: Reals) -> Reals:
    """For each order, the groups that have shown it and are cleared of the next.

    Groups too short to say anything would count against this twice in a difference of the other bounds.
    """
    bounds = np.zeros(len(tally.n_shown))
    for k in range(1, len(bounds) - 1):
        cleared = share_cleared(tally, range(k, k + 1), deepest_seen)
        allowance = _INVISIBLE * upper[k + 1] + _sampling_margin(cleared, tally.n_groups) + _FALSELY_SHOWN
        bounds[k] = max(0, cleared - allowance)
    return bounds


def _standard_error(variance: float, n: float) -> float:
    """Of a mean over n groups. It is not 0 when they all happen to be alike."""
    return math.sqrt((variance + 1 / n) / n)


def _sampling_margin(share: float, n: float) -> float:
    return MARGIN * _standard_error(share * (1 - share), n)
