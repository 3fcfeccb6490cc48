"""Whether differences between periods or sessions can explain the memory that was found.

The past also predicts the next event when it only reveals which period, or which visitor, this is. So the
order found is held against its rival, the likeliest lower order, in two ways:

- Given the rival's context, does knowing the period or the session say nearly as much as the further lags?
  In a mixture it says more, since the lags are only a hint of it.
- Do the further lags say as much after each session is shuffled, keeping its blocks of the rival order?
  This catches sessions that are too short to tell apart one by one.
"""

from functools import partial

import numpy as np

from orderest_sql.core.arrays.jit import Array, Integers, Reals
from orderest_sql.core.counting.batch import Batch
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.estimators.bayes.evidence import LOG_LIKELIHOOD
from orderest_sql.core.estimators.bayes.parts import (
    PartFinder,
    count_sessions,
    part_evidence,
    periods,
    sessions,
)
from orderest_sql.core.estimators.bayes.shuffle import shuffled_sessions
from orderest_sql.core.options import Options

FEW_PERIODS, MANY_PERIODS = 0.4, 3.0  # times the cube root of the number of events
# The share of the evidence for memory that parts must reach.
SESSIONS_SHARE = 1 / 2
PERIODS_SHARE = 1 / 5  # they seldom fit a change exactly
FIRST_ORDER_SHARE = 3 / 4  # a chain that lingers in each state makes periods differ by itself
BEYOND_SHUFFLE = 2.5  # standard deviations


def is_mixed(lineup: Lineup, order: Integers, log_likelihoods: Reals) -> Array:
    """For each group. False unless its order is above 0."""
    mixed, rival = np.zeros(len(order), np.bool_), np.zeros_like(order)
    groups = np.flatnonzero(order > 0)
    lower = np.arange(log_likelihoods.shape[1]) < order[groups, None]
    rival[groups] = np.where(lower, log_likelihoods[groups], -np.inf).argmax(axis=1)
    at_stake = _gain(log_likelihoods, order, rival)

    def check(chosen: Array, parts: PartFinder, share: float) -> None:
        groups = np.flatnonzero(chosen & ~mixed)
        mixed[groups] = part_evidence(lineup, groups, rival, parts) > share * at_stake[groups]

    check(order == 1, partial(periods, scale=FEW_PERIODS), FIRST_ORDER_SHARE)
    check(order > 1, partial(periods, scale=FEW_PERIODS), PERIODS_SHARE)
    check(order > 1, partial(periods, scale=MANY_PERIODS), PERIODS_SHARE)
    pooled = np.zeros_like(mixed)
    pooled[groups] = count_sessions(lineup, groups) > 1
    check(pooled, sessions, SESSIONS_SHARE)
    groups = np.flatnonzero(pooled & ~mixed)
    if len(groups):
        shuffled = shuffled_sessions(lineup, groups, rival[groups])
        batch = Batch(shuffled, Options(int(order[groups].max())), [LOG_LIKELIHOOD])
        left = _gain(batch.measured[LOG_LIKELIHOOD], order[groups], rival[groups])
        mixed[groups] = (left > 0) & (_deviations(at_stake[groups]) - _deviations(left) < BEYOND_SHUFFLE)
    return mixed


def _gain(log_likelihoods: Reals, order: Integers, rival: Integers) -> Reals:
    groups = np.arange(len(order))
    gain: Reals = log_likelihoods[groups, order] - log_likelihoods[groups, rival]
    return gain


def _deviations(log_factor: Reals) -> Reals:
    """A scale on which chance moves the evidence by about 1, however strong it is."""
    deviations: Reals = np.sqrt(2 * np.maximum(0, log_factor))
    return deviations
