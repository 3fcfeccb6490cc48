"""What is measured on a group's data and on each of its shuffles, to show whether lag k acts.

Two edges in a row make an order-k block, so every statistic is a sum over an edge and its successor.
"""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Indices, Reals, inlined, summing, unsigned
from orderest_sql.core.counting.shuffles import Paths

# The gain of order k over k - 1 in log-likelihood, less a constant; how unusual the pairs of the state at
# lag k and the next one are; the streaks of k + 1 equal states; and the other returns to the state at lag k.
FIT, PAIRS, STREAKS, RETURNS = range(N_STATISTICS := 4)
# A return is worth the log of how much likelier it becomes, if returns add this to its frequency.
_RETURN_RATE = 0.4


class Edges(NamedTuple):
    """One group's edges, each in a slot, with equal blocks side by side."""

    slot: Indices  # of each edge of the batch
    block: Codes  # of each edge of the batch
    slot_block: Codes
    slot_successor: Codes  # the block of the edge that comes next, or -1
    # The rest are by block.
    oldest: Codes
    newest: Codes
    oldest_bin: Indices  # times the number of bins
    newest_bin: Indices
    worth: Reals  # of a return to its newest state
    latest_row: Codes
    cell_count: Indices
    column_total: Indices
    growth: Reals  # [n]: by how much n ln n exceeds (n - 1) ln (n - 1)


def edges_for(paths: Paths, longest: int) -> Edges:
    """Room for a group whose tape is at most this long."""
    n = np.arange(longest + 1.0)
    kinds = [np.int32] * 4 + [np.uint32] * 2 + [np.float64, np.int32, np.uint32, np.uint32]
    return Edges(
        np.empty_like(paths.exits),
        np.empty(len(paths.exits), np.int32),
        *(np.empty(longest, kind) for kind in kinds),
        growth=np.diff(n * np.log(np.maximum(1, n)), prepend=0),  # type: ignore[misc]
    )


class Tape(NamedTuple):
    """For every place: the state, the order k - 1 block that ends there, and the context that does."""

    k: int
    states: Codes
    blocks: Codes
    contexts: Codes


@inlined
def load(edges: Edges, paths: Paths, first: int, stop: int, tape: Tape, bin_of: Array, n_bins: int) -> int:
    """Fill in `edges` for the group that has edges `first` to `stop`. Returns a bound on its blocks."""
    n_blocks = n_contexts = 0
    for edge in range(first, stop):
        edges.block[edge] = tape.blocks[paths.edge_place[edge]]
        n_blocks = max(n_blocks, edges.block[edge] + 1)
        n_contexts = max(n_contexts, tape.contexts[paths.edge_place[edge] - 1] + 1)
    size, context_total = edges.cell_count, edges.column_total
    for number in range(max(n_blocks, n_contexts)):
        size[number] = context_total[number] = 0
    for edge in range(first, stop):
        size[edges.block[edge]] += 1
        context_total[tape.contexts[paths.edge_place[edge] - 1]] += 1
    n_slots = 0
    for block in range(n_blocks):
        edges.latest_row[block], n_slots = n_slots, n_slots + size[block]
    for edge in range(first, stop):
        block, at = edges.block[edge], np.int64(paths.edge_place[edge])
        edges.slot[edge], edges.slot_block[edges.latest_row[block]] = edges.latest_row[block], block
        edges.latest_row[block] += 1
        if size[block]:
            edges.oldest[block], edges.newest[block] = tape.states[at - tape.k + 1], tape.states[at]
            edges.oldest_bin[block] = bin_of[edges.oldest[block]] * n_bins
            edges.newest_bin[block] = bin_of[edges.newest[block]]
            edges.worth[block] = math.log1p(_RETURN_RATE * context_total[tape.contexts[at - 1]] / size[block])
            size[block] = 0
    return n_blocks


@inlined
def follow(edges: Edges, order: Indices, first: int, stop: int) -> bool:
    """Take the run that has edges `first` to `stop` in this order. Returns whether that changes it."""
    differs = False
    for at in range(unsigned(first + 1), unsigned(stop)):
        edges.slot_successor[edges.slot[order[unsigned(at - 1)]]] = edges.block[order[at]]
        differs |= edges.block[order[at]] != edges.block[at]
    edges.slot_successor[edges.slot[order[stop - 1]]] = -1
    return differs


@inlined
def measure(edges: Edges, n_edges: int, n_blocks: int, pairs: Array, out: Reals) -> None:
    """All statistics but `PAIRS`. For that, `pairs` gets roots of counts, which all vary about as much."""
    for block in range(n_blocks):
        edges.latest_row[block], edges.column_total[block] = -1, 0
    for pair in range(len(pairs)):
        pairs[pair] = 3 / 8
    fit, streaks, returns, latest, row_total = 0.0, 0, 0.0, unsigned(0), unsigned(0)
    for slot in range(n_edges):
        if edges.slot_successor[slot] < 0:
            continue
        row, column = unsigned(edges.slot_block[slot]), unsigned(edges.slot_successor[slot])
        count = unsigned(edges.cell_count[column] * (edges.latest_row[column] == row) + 1)
        row_total, latest = unsigned(row_total * (row == latest) + 1), row
        edges.cell_count[column], edges.latest_row[column] = count, row
        edges.column_total[column] += 1
        fit += edges.growth[count] - edges.growth[row_total] - edges.growth[edges.column_total[column]]
        streaks += row == column
        returns += edges.worth[column] * ((row != column) & (edges.oldest[row] == edges.newest[column]))
        pairs[unsigned(edges.oldest_bin[row] + edges.newest_bin[column])] += 1
    for pair in range(len(pairs)):
        pairs[pair] = np.sqrt(pairs[pair])
    out[FIT], out[STREAKS], out[RETURNS] = fit, streaks, returns


@summing
def measure_pairs(pairs: Array, size: int, centre: Array, out: Reals) -> None:
    """Fill in `PAIRS`: half the chi-square between each draw's `size` pairs and the mean of all draws."""
    for pair in range(size):
        centre[pair] = 0
    for draw in range(len(out)):
        own = pairs[draw * size :]
        for pair in range(size):
            centre[pair] += own[pair] * (1 / len(out))
    for draw in range(len(out)):
        own, distance = pairs[draw * size :], 0.0
        for pair in range(size):
            distance += (own[pair] - centre[pair]) ** 2
        out[draw, PAIRS] = 2 * distance
