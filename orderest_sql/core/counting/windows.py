"""Windows: each event with the events before it, which is all that block counts depend on."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Indices, Integers, Reals, inlined, kernel, unsigned
from orderest_sql.core.arrays.memory import scratch
from orderest_sql.core.counting.runs import Lineup


class Spans(NamedTuple):
    """Stretches of a lineup's tape whose events are counted apart, as if each had its own contexts.

    Group g has spans `groups[g]` to `groups[g + 1]`, which may be none. A window belongs to the span that
    it ends in.
    """

    starts: Integers
    stops: Integers
    groups: Integers

    @classmethod
    def whole_groups(cls, lineup: Lineup) -> "Spans":
        return cls(lineup.offsets[:-1], lineup.offsets[1:], np.arange(len(lineup.offsets)))


class Windows(NamedTuple):
    """Window i ends at `tape[ends[i]]`, reaches back to a mark, and stands for `weights[i]` events."""

    tape: Codes
    ends: Indices
    weights: Indices
    spans: Indices  # offsets into the windows
    groups: Indices  # offsets into the spans
    n_states: Integers
    n_scored: Reals  # [group, k]: the size of sample k


def windows_of(lineup: Lineup, max_order: int, min_depth: int = 0, spans: Spans | None = None) -> Windows:
    """The windows of the events that have at least `min_depth` events before them in their run."""
    spans = spans or Spans.whole_groups(lineup)
    lengths = spans.stops - spans.starts
    # Equal windows are merged through a table of all possible ones, if that is not much longer than the span.
    possible = (np.repeat(lineup.n_states, np.diff(spans.groups)) + 1.0) ** (max_order + 1)
    merged = possible <= np.minimum(16 * lengths, np.maximum(1 << 22, lengths))
    table_sizes = np.where(merged, possible, 0).astype(np.int64)
    most = int(np.where(merged, np.minimum(table_sizes, lengths), lengths).sum())
    windows = Windows(
        lineup.tape,
        scratch(most + 1, np.uint32),
        scratch(most + 1, np.uint32),
        np.zeros(len(lengths) + 1, np.uint32),
        spans.groups.astype(np.uint32),
        lineup.n_states,
        np.zeros((len(lineup.n_states), max_order + 1)),
    )
    _collect(spans, min_depth, table_sizes, np.zeros(table_sizes.max(initial=1), np.uint32), windows)
    return windows


@inlined
def _add_run(n_scored: Reals, first_depth: int, stop_depth: int, min_depth: int) -> None:
    """Count events at depths `first_depth` to `stop_depth` of a run into each sample."""
    for k in range(min(len(n_scored), stop_depth)):
        n_scored[k] += max(0, stop_depth - max(first_depth, min_depth, k))


@kernel
def _collect(spans: Spans, min_depth: int, table_sizes: Integers, counts: Indices, out: Windows) -> None:
    """List each span's windows. Until a span that merges them ends, `weights` holds their places in `counts`."""
    tape, ends, weights, width, size = out.tape, out.ends, out.weights, out.n_scored.shape[1], 0
    for group in range(len(spans.groups) - 1):
        base = out.n_states[group] + 1
        for span in range(spans.groups[group], spans.groups[group + 1]):
            start, stop, first_window = spans.starts[span], spans.stops[span], size
            table_size, depth, code, digit = table_sizes[span], 0, 0, 1
            while start < stop and tape[start] >= 0 and depth < width and tape[start - depth - 1] >= 0:
                code += (tape[start - depth - 1] + 1) * digit
                depth, digit = depth + 1, digit * base
            first_depth = depth
            for at in range(unsigned(start), unsigned(stop)):
                state = tape[at]
                if state < 0:
                    _add_run(out.n_scored[group], first_depth, depth, min_depth)
                    first_depth = depth = code = 0
                    continue
                if table_size:
                    oldest = tape[unsigned(at - width)] + 1 if depth >= width else 0
                    code = code * base + (state + 1 - oldest * table_size)
                depth += 1
                if depth <= min_depth:
                    continue
                # A large table is slow to read, and without a branch on it many reads can overlap.
                ends[unsigned(size)], weights[unsigned(size)] = at, code if table_size else 1
                size += counts[unsigned(code)] == 0
                counts[unsigned(code)] += table_size > 0
            for i in range(first_window, size if table_size else 0):
                code = weights[i]
                weights[i], counts[code] = counts[code], 0
            _add_run(out.n_scored[group], first_depth, depth, min_depth)
            out.spans[span + 1] = size
