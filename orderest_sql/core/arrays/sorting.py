"""Sorting rows inside their segments. Logs are mostly in order already, so that is checked first.

BIC on one shuffled group of 2 million events takes a third less time than with `np.lexsort` or Polars' sort.
"""

import numpy as np

from orderest_sql.core.arrays.jit import Indices, Integers, frozen, inlined, kernel, signed, unsigned

FEW = 24
MOST_BUCKETS = 2048
# An engine's threads, or several files, leave a few sorted stretches. Merging those is five times as quick.
MOST_STRETCHES = 16


def sort_segments(keys: Integers, offsets: Integers) -> Indices | None:
    """The rows in order of `keys[0]`, `keys[1]`, ... within each segment, or None if they are in order.

    Rows with equal keys keep their order.
    """
    keys = frozen(keys)
    if _is_sorted(keys, offsets):
        return None
    n = keys.shape[1]
    order = np.arange(n, dtype=np.uint32)
    longest = int(np.diff(offsets).max())
    # Ranges on the stack do not overlap, and each has two rows or more.
    stack = np.empty((longest // 2 + 1, 3), np.uint32)
    values, spare = np.empty((2, longest), np.int64)
    counts = np.empty(MOST_BUCKETS + 1, np.uint32)
    _sort(keys, offsets, order, values, spare, np.empty(longest, np.uint32), stack, counts)
    return order


@kernel
def _is_sorted(keys: Integers, offsets: Integers) -> bool:
    """Whether no row of a segment sorts before the one above it."""
    for segment in range(len(offsets) - 1):
        for row in range(unsigned(offsets[segment] + 1), unsigned(offsets[segment + 1])):
            before = unsigned(row - 1)
            if keys[0, before] < keys[0, row]:
                continue
            for key in range(len(keys)):
                if keys[key, before] > keys[key, row]:
                    return False
                if keys[key, before] < keys[key, row]:
                    break
    return True


@inlined
def _insertion_sort(values: Integers, rows: Indices) -> None:
    """Sort a few values in place, stably, and their rows with them."""
    for i in range(1, len(values)):
        value, row, j = values[i], rows[i], i
        while j > 0 and values[j - 1] > value:
            values[j], rows[j] = values[j - 1], rows[j - 1]
            j -= 1
        values[j], rows[j] = value, row


@inlined
def _distribute(values: Integers, rows: Indices, spare: Integers, spare_rows: Indices, stops: Indices) -> int:
    """Spread the values over buckets of equal width, and note where each stops. Returns how many."""
    low = high = values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
    span, shift = np.uint64(high - low), np.uint64(0)
    while span >> shift >= np.uint64(min(2 * len(values), MOST_BUCKETS)):
        shift += np.uint64(1)
    n_buckets = signed(span >> shift) + 1
    for bucket in range(n_buckets + 1):
        stops[bucket] = 0
    for value in values:
        stops[(np.uint64(value - low) >> shift) + np.uint64(1)] += 1
    for bucket in range(n_buckets):
        stops[bucket + 1] += stops[bucket]
    for i in range(len(values)):
        at = np.uint64(values[i] - low) >> shift
        spare[stops[at]], spare_rows[stops[at]] = values[i], rows[i]
        stops[at] += 1
    for i in range(len(values)):
        values[i], rows[i] = spare[i], spare_rows[i]
    return n_buckets


@inlined
def _stretch_end(values: Integers, start: int) -> int:
    end = min(start + 1, len(values))
    while end < len(values) and values[unsigned(end - 1)] <= values[unsigned(end)]:
        end += 1
    return end


@inlined
def _merge(values: Integers, rows: Indices, spare: Integers, spare_rows: Indices) -> bool:
    """Sort in place, stably, by merging neighbouring stretches. Does nothing if there are too many."""
    n_stretches = end = 0
    while end < len(values):
        end, n_stretches = _stretch_end(values, end), n_stretches + 1
        if n_stretches > MOST_STRETCHES:
            return False
    while n_stretches > 1:
        end = n_stretches = 0
        while end < len(values):
            start, middle = end, _stretch_end(values, end)
            end, n_left, left, right = _stretch_end(values, middle), middle - start, 0, middle
            for i in range(n_left):
                spare[i], spare_rows[i] = values[unsigned(start + i)], rows[unsigned(start + i)]
            while left < n_left:
                to, i, j = unsigned(start + left + right - middle), unsigned(left), unsigned(right)
                if right < end and values[j] < spare[i]:
                    values[to], rows[to], right = values[j], rows[j], right + 1
                else:
                    values[to], rows[to], left = spare[i], spare_rows[i], left + 1
            n_stretches += 1
    return True


@kernel
def _sort(
    keys: Integers,
    offsets: Integers,
    order: Indices,
    values: Integers,
    spare: Integers,
    spare_rows: Indices,
    stack: Indices,
    stops: Indices,
) -> None:
    """A radix sort from the top digit down. `values` holds the key that each range is being sorted by."""
    for segment in range(len(offsets) - 1):
        rows = order[offsets[segment] : offsets[segment + 1]]
        for i in range(len(rows)):
            values[i] = keys[0, rows[i]]
        stack[0, 0], stack[0, 1], stack[0, 2] = 0, len(rows), 0
        depth = int(len(rows) > 1)
        while depth:
            depth -= 1
            start, stop, key = signed(stack[depth, 0]), signed(stack[depth, 1]), stack[depth, 2]
            n_buckets = 1
            if stop - start > FEW and not _merge(values[start:stop], rows[start:stop], spare, spare_rows):
                n_buckets = _distribute(values[start:stop], rows[start:stop], spare, spare_rows, stops)
            # Crowded buckets go round again. Between them, insertion has little left to move.
            pending = low = start
            for bucket in range(n_buckets):
                high = start + stops[bucket] if n_buckets > 1 else stop
                crowded = n_buckets > 1 and high - low > FEW
                if crowded:
                    stack[depth, 0], stack[depth, 1], stack[depth, 2] = low, high, key
                    depth += 1
                if crowded or bucket == n_buckets - 1:
                    end = low if crowded else high
                    _insertion_sort(values[pending:end], rows[pending:end])
                    if key + 1 < len(keys):
                        depth = _push_ties(keys[key + 1], key + 1, values, rows, pending, end, stack, depth)
                    pending = high
                low = high


@inlined
def _push_ties(
    column: Integers,
    key: int,
    values: Integers,
    rows: Indices,
    low: int,
    end: int,
    stack: Indices,
    depth: int,
) -> int:
    """Hand each range of equal values on to the next key."""
    while low < end:
        high = low + 1
        while high < end and values[high] == values[low]:
            high += 1
        if high - low > 1:
            for i in range(low, high):
                values[i] = column[rows[i]]
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = low, high, key
            depth += 1
        low = high
    return depth
