"""Whether differences between visits or periods can explain the memory that was found.

The past also predicts the next event when it only reveals which visitor, or which period, this is. A lower
order then does as well if it may learn from the same visit, or from the latest events, which is a fairer
hint of that than the further lags are.
"""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Integers, Reals, inlined, kernel, unsigned
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.runs import VISIT, Lineup
from orderest_sql.core.estimators.bayes.rows import ROW_PRIORS

SHORTEST_PERIOD = 16
# The share of an order's evidence against a lower one that the parts must reach. It is below 1 because
# they learn each change afresh, but a chain that lingers makes periods differ at order 0 by itself.
SHARE, SHARE_AT_ORDER_0 = 1 / 4, 3 / 4
LEAST_EVIDENCE = math.log(20)


class Explained(NamedTuple):
    by_visits: Array
    by_periods: Array  # within visits


class _Work(NamedTuple):
    """One group's events of sample k, and counts by block and by context."""

    block: Codes
    context: Codes
    visit_start: Codes  # the first of these events that is in the same visit
    rarity: Reals  # one over the block's frequency in the group's other events
    n_block: Reals
    n_context: Reals
    product: Reals
    log_factor: Reals


def explained(lineup: Lineup, blocks: Blocks, order: Integers, log_likelihoods: Reals) -> Explained:
    """For each group, whether any order below its own does well enough with the help of such parts."""
    longest = int(np.diff(lineup.offsets).max(initial=0))
    work = _Work(*np.empty((3, longest), np.int32), *np.zeros((3, longest)), *np.empty((2, len(ROW_PRIORS))))
    found = np.zeros((2, len(order)), np.bool_)
    for rival in range(int(order.max(initial=0))):
        groups = np.flatnonzero(order > rival)
        evidence = np.zeros((2, len(groups)))
        _weigh_parts(lineup, groups, blocks[rival], blocks[rival - 1], work, *evidence)
        at_stake = log_likelihoods[groups, order[groups]] - log_likelihoods[groups, rival]
        found[:, groups] |= evidence > np.maximum(
            LEAST_EVIDENCE, (SHARE if rival else SHARE_AT_ORDER_0) * at_stake
        )
    return Explained(*found)


@inlined
def _count(work: _Work, event: int, change: float) -> None:
    work.n_block[unsigned(work.block[event])] += change
    work.n_context[unsigned(work.context[event])] += change


@inlined
def _gain_from_latest(work: _Work, n_events: int, length: int) -> float:
    """The log-likelihood gained by mixing the group's frequencies with those of the visit's latest events."""
    for i in range(len(ROW_PRIORS)):
        work.product[i], work.log_factor[i] = 1.0, 0.0
    oldest = 0
    for event in range(n_events):
        while oldest < max(work.visit_start[event], event - length):
            _count(work, oldest, -1.0)
            oldest += 1
        agreeing = work.n_block[unsigned(work.block[event])] * work.rarity[event]
        n_latest = work.n_context[unsigned(work.context[event])]
        for i in range(len(ROW_PRIORS)):
            work.product[i] *= (agreeing + ROW_PRIORS[i]) / (n_latest + ROW_PRIORS[i])
        if event % 32 == 31 or event + 1 == n_events:  # before the product can overflow
            for i in range(len(ROW_PRIORS)):
                work.product[i], work.log_factor[i] = 1.0, work.log_factor[i] + math.log(work.product[i])
        _count(work, event, 1.0)
    for event in range(oldest, n_events):
        _count(work, event, -1.0)
    best = 0.0
    for log_factor in work.log_factor:
        best = max(best, log_factor)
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
                _count(work, n_events, 1.0)
                n_events += 1
                longest = max(longest, n_events - visit_start)
        for event in range(n_events):
            n_others = work.n_block[work.block[event]] - 1
            work.rarity[event] = (work.n_context[work.context[event]] - 1) / max(1.0, n_others)
        for event in range(n_events):
            work.n_block[work.block[event]] = work.n_context[work.context[event]] = 0.0
        if longest < n_events:
            visits[i] = _gain_from_latest(work, n_events, longest)
        length = SHORTEST_PERIOD
        while 2 * length <= longest:
            periods[i] = max(periods[i], _gain_from_latest(work, n_events, length) - visits[i])
            length *= 4
