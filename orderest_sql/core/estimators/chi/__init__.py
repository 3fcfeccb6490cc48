"""χ_n, exactly, at any depth.

G. Morvai and B. Weiss, "Order estimation of Markov chains", IEEE Trans. Inform. Theory 51(4), 2005.

The frequent blocks form a forest, in which a block's parent is the block without its oldest state. From
events, `sieve` finds them one order at a time, and `automaton` takes over on long repeats, where that would
be quadratic. From a table of counts they are read off. Either way, `forest` turns them into the Δ_k.
"""

import numpy as np

from orderest_sql.core.analysis import NULL, Arrays
from orderest_sql.core.arrays.jit import Array, Integers, Reals
from orderest_sql.core.counting.batch import Batch
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.counting.stored import StoredCounts
from orderest_sql.core.estimators.chi.forest import Forest, deltas
from orderest_sql.core.estimators.chi.sieve import frequent_blocks

# Powers that are whole or equal on paper need not be so in floating point.
ROUNDING = 1e-12


def chi_order(batch: Batch) -> Arrays:
    at_least, _, is_settled = _chi(batch)
    return {"chi_order": np.where(is_settled, at_least, NULL), "chi_at_least": at_least}


def chi_scores(batch: Batch) -> Arrays:
    _, delta, is_settled = _chi(batch)
    threshold = np.where(batch.n_events > 1, _threshold(batch), np.nan)
    return {
        "delta": np.where(is_settled[:, np.newaxis], delta, np.nan),
        "threshold": np.broadcast_to(threshold[:, np.newaxis], delta.shape),
    }


def _n(batch: Batch) -> Reals:
    return np.maximum(1, batch.n_events - 1).astype(np.float64)


def _threshold(batch: Batch) -> Reals:
    n, beta, room = _n(batch), batch.options.beta, 1 - batch.options.gamma
    # The first term alone shrinks almost as fast as the noise, and overshoots on long sequences.
    threshold: Reals = n**-beta if beta else np.maximum(n ** (-0.475 * room), 0.55 * n ** (-0.25 * room))
    return threshold


def _chi(batch: Batch) -> tuple[Integers, Reals, Array]:
    """χ_n and Δ_0 to Δ_max_order as far as the source shows them, and whether it shows all."""
    source, max_order = batch.source, batch.options.max_order
    least_count = (_n(batch) ** (1 - batch.options.gamma) * (1 + ROUNDING)).astype(np.int64) + 1
    is_known, is_settled = batch.n_events > 0, batch.n_events > 0
    if isinstance(source, Lineup):
        forest = frequent_blocks(source, least_count)
    else:
        forest = _stored_forest(source, least_count)
        is_known &= source.has_halves
        is_settled &= source.has_halves
        is_settled[forest.group[forest.order == max_order]] = False
    chi, delta = deltas(forest, _threshold(batch) + ROUNDING, max_order)
    return np.where(is_known, chi, NULL), delta, is_settled


def _stored_forest(counts: StoredCounts, least_count: Integers) -> Forest:
    frequent = (counts.count_first > 0) & (counts.count_second >= least_count[counts.group])
    # The empty context leaves out the events that start a run. The others end an order-1 block.
    pairs = counts.order == 1
    followers = np.bincount(counts.parent[pairs], (counts.count - counts.count_first)[pairs], len(frequent))
    seen = np.where(counts.order == 0, followers, counts.count_second)
    totals = np.bincount(counts.context, seen)[counts.context]
    parent = np.where(counts.order == 0, NULL, np.cumsum(frequent)[counts.parent] - 1)
    fields = (field[frequent].astype(np.int32) for field in (counts.group, counts.order, parent))
    return Forest._make([*fields, seen[frequent] / np.maximum(1, totals[frequent])])
