"""Runs shuffled so that each keeps its own blocks of order k - 1, and loses any longer memory.

A run is a path through its contexts of k - 1 states, whose edges are those blocks. Any other path from the
same start that takes each edge once has the same blocks, and so is exactly as likely under any chain of
order below k. One is drawn uniformly by the method of Kandel, Matias, Unger and Winkler (1996): the last
exits from the contexts must form a tree that leads to the path's end, and the rest can go in any order.
"""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Indices, Integers, inlined, kernel, signed, unsigned
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.runs import Lineup

# Drawing a tree can take quadratic time, so a run with more edges keeps its own. The test stays exact.
LONGEST_WITH_NEW_TREE = 4096
_MULTIPLIER, _INCREMENT = 6364136223846793005, 1442695040888963407  # Knuth's 64-bit generator


class Paths(NamedTuple):
    """The runs that have two edges or more. A field named `x_ys` holds offsets: x i has ys [i] to [i + 1]."""

    group_runs: Indices
    run_edges: Indices  # edges are in order of time
    run_contexts: Indices  # the first is where the run starts
    context_exits: Indices
    exits: Indices  # edges, at first in order of time
    edge_place: Indices  # where on the tape it ends
    edge_target: Indices


def paths_of(lineup: Lineup, blocks: Blocks, groups: Integers, k: int) -> Paths:
    """The paths of these groups, in turn, for shuffles that test lag k."""
    lengths = np.diff(lineup.offsets)[groups]
    paths = Paths(*(np.zeros(size + 2, np.uint32) for size in [len(groups), *[int(lengths.sum())] * 6]))
    _trace(lineup, groups, k, blocks[k - 2], np.zeros(lengths.max(initial=0) + 1, np.uint32), paths)
    return paths


@kernel
def _trace(lineup: Lineup, groups: Integers, k: int, contexts: Codes, latest: Indices, out: Paths) -> None:
    """Number each run's contexts, and list their exits. `latest` is one past a context's newest number."""
    n_runs = n_edges = n_contexts = 0
    for i, group in enumerate(groups):
        stop = lineup.offsets[group]
        while stop < lineup.offsets[group + 1]:
            start, stop = stop + k, stop + 1
            while stop < lineup.offsets[group + 1] and lineup.tape[stop] >= 0:
                stop += 1
            if stop - start < 2:
                continue
            first_context, first_edge = n_contexts, n_edges
            for at in range(start - 1, stop):
                context = unsigned(contexts[at])
                n_contexts += latest[context] <= first_context
                latest[context] = n_contexts if latest[context] <= first_context else latest[context]
                out.context_exits[latest[context]] += at + 1 < stop
                if at >= start:
                    out.edge_place[n_edges], out.edge_target[n_edges] = at, latest[context] - 1
                    n_edges += 1
            # Sizes become starts, one place too far on. Listing the exits then moves each to its stop.
            n_listed = first_edge
            for after in range(first_context + 1, n_contexts + 1):
                out.context_exits[after], n_listed = n_listed, n_listed + out.context_exits[after]
            after = first_context + 1
            for edge in range(first_edge, n_edges):
                out.exits[out.context_exits[after]] = edge
                out.context_exits[after] += 1
                after = out.edge_target[edge] + 1
            n_runs += 1
            out.run_edges[n_runs], out.run_contexts[n_runs] = n_edges, n_contexts
        out.group_runs[i + 1] = n_runs


@inlined
def _below(n: int, seed: int) -> tuple[int, int]:
    """A number below n, and the next seed."""
    seed = seed * _MULTIPLIER + _INCREMENT
    return ((seed >> 32) & 0xFFFFFFFF) * signed(n) >> 32, seed


@inlined
def _draw_tree(paths: Paths, run: int, end: int, chosen: Indices, in_tree: Indices, seed: int) -> int:
    """Move a random tree's edges to the ends of their lists, by Wilson's walks."""
    exits, first, stop = paths.exits, paths.run_contexts[run], paths.run_contexts[run + 1]
    for context in range(first, stop):
        in_tree[context] = context == end
    for start in range(first, stop):
        context = unsigned(start)
        while not in_tree[context]:
            low = paths.context_exits[context]
            place, seed = _below(paths.context_exits[context + 1] - low, seed)
            chosen[context] = low + place
            context = paths.edge_target[exits[chosen[context]]]
        context = unsigned(start)
        while not in_tree[context]:
            last, in_tree[context] = paths.context_exits[context + 1] - 1, True
            exits[last], exits[chosen[context]] = exits[chosen[context]], exits[last]
            context = paths.edge_target[exits[last]]
    return seed


@inlined
def shuffle_run(paths: Paths, run: int, next_exit: Indices, spare: Indices, out: Indices, seed: int) -> int:
    """Write the run's edges into its own places of `out`, in a random order. Returns the next seed."""
    exits, first, stop = paths.exits, paths.run_edges[run], paths.run_edges[run + 1]
    end = paths.edge_target[stop - 1]
    if stop - first <= LONGEST_WITH_NEW_TREE:
        seed = _draw_tree(paths, run, end, next_exit, spare, seed)
    for context in range(paths.run_contexts[run], paths.run_contexts[run + 1]):
        next_exit[context] = paths.context_exits[context]
    context = paths.run_contexts[run]
    for at in range(first, stop):
        low = next_exit[context]
        place, seed = _below(signed(paths.context_exits[context + 1] - low) - (context != end), seed)
        taken = unsigned(low + place)
        edge, exits[taken] = exits[taken], exits[low]
        out[at], exits[low], next_exit[context] = edge, edge, low + 1
        context = paths.edge_target[edge]
    return seed
