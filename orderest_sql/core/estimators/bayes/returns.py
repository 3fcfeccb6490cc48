"""Evidence that the chain goes back to the state of k steps ago, or avoids it.

Each return adds its state's worth to a score. A return to a rare state says more, so it is worth more.
"""

import numpy as np

from orderest_sql.core.arrays.jit import Reals

RETURN_RATE = 0.4
TILTS = np.array([[-1.7], [1.0]])  # the log odds that each point of the score adds: avoiding, and returning
N_SUMS = 5


def worth_of(shares: Reals) -> Reals:
    """The log of how much likelier a state is to come again, if returns add `RETURN_RATE` to its share."""
    return np.log1p(RETURN_RATE / np.where(shares > 0, shares, np.inf))


def return_factors(sums: Reals) -> Reals:
    """Log Bayes factors as [tilt, group], from a binomial law that has the score's mean, variance and skew.

    `sums` is [group, N_SUMS]: the score less its mean, its variance, and the total of the variances of its
    terms, first plain, then times each term's worth, then times the chance that it misses.
    """
    factors, varies = np.zeros((len(TILTS), len(sums))), np.flatnonzero(sums[:, 2] > 1e-9)
    excess, variance, spread, by_worth, by_miss = np.ascontiguousarray(sums[varies].T)
    unit, chance = by_worth / spread, np.clip(1 - by_miss / spread, 1e-3, 0.5)
    trials = variance / (unit**2 * chance * (1 - chance))
    cumulant = np.log(1 + chance * (np.exp(TILTS * unit) - 1)) - chance * TILTS * unit
    factors[:, varies] = TILTS * excess - trials * cumulant
    return factors
