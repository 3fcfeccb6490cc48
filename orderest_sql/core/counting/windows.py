"""Windows: each event with the events before it, which is all that block counts depend on."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Indices, Integers, Reals, inlined, kernel, unsigned
from orderest_sql.core.arrays.memory import scratch
from orderest_sql.core.counting.runs import Lineup


class Windows(NamedTuple):
    """Window i ends at `tape[ends[i]]`, reaches back to a mark, and stands for `weights[i]` events."""

    tape: Codes
    ends: Indices
    weights: Indices
    offsets: Indices  # where each group's windows begin
    n_states: Integers
    n_scored: Reals  # [group, k]: the size of sample k


def windows_of(lineup: Lineup, max_order: int, min_depth: int = 0, chosen: Array | bool = True) -> Windows:
    """Of the events in the `chosen` groups that have at least `min_depth` events before them in their run."""
    lengths = np.diff(lineup.offsets) * chosen
    # Equal windows are merged through a table of all possible ones, if that is not far longer than the group.
    possible = (lineup.n_states + 1.0) ** (max_order + 1)
    merged = possible <= np.minimum(16 * lengths, np.maximum(1 << 22, lengths))
    table_sizes = np.where(merged, possible, 0).astype(np.int64)
    most = int(np.where(merged, np.minimum(table_sizes, lengths), lengths).sum())
    windows = Windows(
        lineup.tape,
        scratch(most + 1, np.uint32),
        scratch(most + 1, np.uint32),
        np.zeros(len(lengths) + 1, np.uint32),
        lineup.n_states,
        np.zeros((len(lengths), max_order + 1)),
    )
    counts = np.zeros(table_sizes.max(initial=1), np.uint32)
    _collect(lineup.offsets, lengths, min_depth, table_sizes, counts, windows)
    return windows


@inlined
def _add_run(n_scored: Reals, length: int, min_depth: int) -> None:
    """Count a run's events into each sample."""
    for k in range(min(len(n_scored), length)):
        n_scored[k] += max(0, length - max(min_depth, k))


@kernel
def _collect(
    starts: Integers, lengths: Integers, min_depth: int, table_sizes: Integers, counts: Indices, out: Windows
) -> None:
    """List each group's windows. While they are being merged, `weights` holds their places in `counts`."""
    tape, ends, weights, width, size = out.tape, out.ends, out.weights, out.n_scored.shape[1], 0
    for group, table_size in enumerate(table_sizes):
        base, depth, code = out.n_states[group] + 1, 0, 0
        for at in range(unsigned(starts[group]), unsigned(starts[group] + lengths[group])):
            state = tape[at]
            if state < 0:
                _add_run(out.n_scored[group], depth, min_depth)
                depth = code = 0
                continue
            if table_size:
                oldest = tape[unsigned(at - width)] + 1 if depth >= width else 0
                code = code * base + (state + 1 - oldest * table_size)
            depth += 1
            if depth > min_depth:
                # A large table is slow to read, and without a branch on it many reads can overlap.
                ends[unsigned(size)], weights[unsigned(size)] = at, code if table_size else 1
                size += counts[unsigned(code)] == 0
                counts[unsigned(code)] += table_size > 0
        for i in range(out.offsets[group], size if table_size else 0):
            code = weights[i]
            weights[i], counts[code] = counts[code], 0
        _add_run(out.n_scored[group], depth, min_depth)
        out.offsets[group + 1] = size
