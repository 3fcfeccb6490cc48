"""Whether differences between visits or periods can explain the memory that was found.

The past also predicts the next event when it only reveals which visitor, or which period, this is. A lower
order then does as well if it may learn from the same visit, or from the latest events, which is a fairer
hint of that than the further lags are.
"""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Integers, Reals, inlined, kernel, summing, unsigned
from orderest_sql.core.arrays.threads import side_by_side
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.runs import VISIT, Lineup
from orderest_sql.core.estimators.bayes.rows import ROW_PRIORS

SHORTEST_PERIOD = 16
# The share of an order's evidence against a lower one that the parts must reach. It is below 1 because
# they learn each change afresh, but a chain that lingers makes periods differ at order 0 by itself.
SHARE, SHARE_AT_ORDER_0 = 1 / 4, 3 / 4
LEAST_EVIDENCE = math.log(20)
_STRETCH = 32  # factors, each below the length of an excerpt, can be multiplied without overflow


class Explained(NamedTuple):
    by_visits: Array
    by_periods: Array  # within visits


class _Work(NamedTuple):
    """One group's events of sample k, and counts by block and by context."""

    block: Codes
    context: Codes
    visit_start: Codes  # the first of these events that is in the same visit
    rarity: Reals  # one over the block's frequency in the group's other events
    n_block: Codes
    n_context: Codes
    agreeing: Reals  # for a stretch of events: their latest events' counts, by block times rarity
    n_latest: Reals  # and by context
    product: Reals  # [prior]
    log_factor: Reals


def explained(lineup: Lineup, blocks: Blocks, order: Integers, log_likelihoods: Reals) -> Explained:
    """For each group, whether any order below its own does well enough with the help of such parts."""
    longest = int(np.diff(lineup.offsets).max(initial=0))

    def explains(rival: int) -> Array:
        groups, found = np.flatnonzero(order > rival), np.zeros((2, len(order)), np.bool_)
        evidence = np.zeros((2, len(groups)))
        _weigh_parts(lineup, groups, blocks[rival], blocks[rival - 1], _work(longest), *evidence)
        at_stake = log_likelihoods[groups, order[groups]] - log_likelihoods[groups, rival]
        share = SHARE if rival else SHARE_AT_ORDER_0
        found[:, groups] = evidence > np.maximum(LEAST_EVIDENCE, share * at_stake)
        return found

    by_rival = side_by_side(explains, range(int(order.max(initial=0))))
    return Explained(*np.any([np.zeros((2, len(order)), np.bool_), *by_rival], axis=0))


def _work(longest: int) -> _Work:
    by_event = [*np.empty((3, longest), np.int32), np.empty(longest), *np.zeros((2, longest), np.int32)]
    return _Work._make([*by_event, *np.empty((2, _STRETCH)), *np.empty((2, len(ROW_PRIORS)))])


@inlined
def _count(work: _Work, event: int, change: int) -> None:
    work.n_block[unsigned(work.block[unsigned(event)])] += change
    work.n_context[unsigned(work.context[unsigned(event)])] += change


@summing
def _multiply(work: _Work, n_events: int) -> None:
    """Take a stretch into each prior's product. Logs are dear, so one is taken only to prevent overflow."""
    for i, prior in enumerate(ROW_PRIORS):
        numerator = denominator = 1.0
        for event in range(n_events):
            numerator *= work.agreeing[event] + prior
            denominator *= work.n_latest[event] + prior
        work.product[i] *= numerator / denominator
        if not 1e-80 < work.product[i] < 1e80:
            work.product[i], work.log_factor[i] = 1.0, work.log_factor[i] + math.log(work.product[i])


@inlined
def _gain_from_latest(work: _Work, n_events: int, length: int) -> float:
    """The log-likelihood gained by mixing the group's frequencies with those of the visit's latest events."""
    for i in range(len(ROW_PRIORS)):
        work.product[i], work.log_factor[i] = 1.0, 0.0
    oldest = 0
    for first in range(0, n_events, _STRETCH):
        size = min(_STRETCH, n_events - first)
        for i in range(size):
            event = unsigned(first + i)
            while oldest < max(work.visit_start[event], event - length):
                _count(work, oldest, -1)
                oldest += 1
            work.agreeing[i] = work.n_block[unsigned(work.block[event])] * work.rarity[event]
            work.n_latest[i] = work.n_context[unsigned(work.context[event])]
            _count(work, event, 1)
        _multiply(work, size)
    for event in range(oldest, n_events):
        _count(work, event, -1)
    best = 0.0
    for i in range(len(ROW_PRIORS)):
        best = max(best, work.log_factor[i] + math.log(work.product[i]))
    return best


@kernel
def _weigh_parts(
    lineup: Lineup,
    groups: Integers,
    blocks: Codes,
    contexts: Codes,
    work: _Work,
    visits: Reals,
    periods: Reals,
) -> None:
    """What each group gains from its visits, and what more from the best length of period within them."""
    for i, group in enumerate(groups):
        n_events = visit_start = longest = 0
        for at in range(lineup.offsets[group], lineup.offsets[group + 1]):
            if lineup.tape[at] == VISIT:
                visit_start = n_events
            if blocks[at] >= 0:
                work.block[n_events], work.context[n_events] = blocks[at], contexts[at - 1]
                work.visit_start[n_events] = visit_start
                _count(work, n_events, 1)
                n_events += 1
                longest = max(longest, n_events - visit_start)
        for event in range(n_events):
            n_others = work.n_block[work.block[event]] - 1
            work.rarity[event] = (work.n_context[work.context[event]] - 1) / max(1.0, n_others)
        for event in range(n_events):
            work.n_block[work.block[event]] = work.n_context[work.context[event]] = 0
        if longest < n_events:
            visits[i] = _gain_from_latest(work, n_events, longest)
        length = SHORTEST_PERIOD
        while 2 * length <= longest:
            periods[i] = max(periods[i], _gain_from_latest(work, n_events, length) - visits[i])
            length *= 4
