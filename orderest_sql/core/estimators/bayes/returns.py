"""Evidence that the chain goes back to the state of k steps ago, or avoids it.

Each return adds its state's worth to a score. A return to a rare state says more, so it is worth more.
"""

from typing import Any

import numpy as np

from orderest_sql.core.arrays.jit import Reals, summing

RETURN_RATE = 0.4
TILTS = {"avoid": -1.7, "return": 1.0}  # the log odds that each point of the score adds

# The sums that describe a score: itself less its mean, its variance, and the total of the variances of its
# terms, first plain, then times each term's worth, then times the chance that it misses.
EXCESS, VARIANCE, SPREAD, BY_WORTH, BY_MISS = range(N_SUMS := 5)


def worth_of(shares: Reals) -> Reals:
    """The log of how much likelier a state is to come again, if returns add `RETURN_RATE` to its share."""
    return np.log(1 + RETURN_RATE / np.where(shares > 0, shares, np.inf))


@summing
def expect_returns(rows: Reals, columns: Reals, total: float, worth: Reals, bins: Any, sums: Reals) -> None:
    """Add one context to `sums`, but for the score itself. `bins` has all that have a row.

    Moments are exact, given its totals.
    """
    per_event, mean, squares, spread, by_worth, by_miss = 1 / total, 0.0, 0.0, 0.0, 0.0, 0.0
    for a in bins:
        term = worth[a] * rows[a] * columns[a] * per_event
        miss = (1 - rows[a] * per_event) * (1 - columns[a] * per_event)
        own = worth[a] * term * miss
        mean, squares, spread = mean + term, squares + term * term, spread + own
        by_worth, by_miss = by_worth + own * worth[a], by_miss + own * miss
    sums[EXCESS] -= mean
    sums[VARIANCE] += (spread * total + mean * mean - squares) / (total - 1)
    sums[SPREAD] += spread
    sums[BY_WORTH] += by_worth
    sums[BY_MISS] += by_miss


def return_factors(sums: Reals) -> dict[str, Reals]:
    """Log Bayes factors from `sums` as [group, sum], by a binomial law with the score's variance and skew."""
    factors, varies = np.zeros((len(TILTS), len(sums))), np.flatnonzero(sums[:, SPREAD] > 1e-9)
    excess, variance, spread, by_worth, by_miss = np.ascontiguousarray(sums[varies].T)
    unit, chance = by_worth / spread, np.clip(1 - by_miss / spread, 1e-3, 0.5)
    trials = variance / (unit**2 * chance * (1 - chance))
    for factor, tilt in zip(factors, TILTS.values(), strict=True):
        cumulant = np.log(1 + chance * (np.exp(tilt * unit) - 1)) - chance * tilt * unit
        factor[varies] = tilt * excess - trials * cumulant
    return dict(zip(TILTS, factors, strict=True))
