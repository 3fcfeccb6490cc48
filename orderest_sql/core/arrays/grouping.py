"""Bringing each session's rows together, by a counting sort that keeps their stored order."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Indices, Integers, frozen, kernel, unsigned
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.threads import in_parallel, shares

# Writing to more places than this at once misses the cache. For 3 million codes, two passes take 70% less.
MOST_AT_ONCE, N_BUCKETS = 1 << 17, 1024


class Grouped(NamedTuple):
    """Rows in order of their code. Codes that no row has are left out."""

    offsets: Integers
    examples: Indices  # for each code, the original number of one of its rows
    states: Codes
    keys: Integers  # [key, row]


def group_rows(codes: Codes, n_codes: int, states: Codes, keys: Sequence[Integers], threads: int) -> Grouped:
    codes = frozen(codes)
    if n_codes == 1 or not (codes[1:] < codes[:-1]).any():
        changes = np.flatnonzero(codes[1:] != codes[:-1]) + 1 if n_codes > 1 else np.zeros(0)
        return already_grouped(np.r_[0, changes, len(states)].astype(np.int64), states, keys)

    # Each thread has a counter for every code, so there are no more threads than rows a code.
    parts = shares(len(codes), min(threads, max(2, len(codes) // n_codes)))
    examples = np.empty(n_codes, np.uint32)

    def count(part: slice) -> Indices:
        sizes = np.zeros(n_codes, np.uint32)
        _count(codes[part], part.start, sizes, examples)
        return sizes

    part_sizes = list(in_parallel(count, parts, threads))
    sizes = reduce(np.add, part_sizes)
    places, used = offsets_of(sizes).astype(np.uint32), sizes > 0
    offsets = offsets_of(sizes[used])
    grouped = Grouped(
        offsets, examples[used], np.empty_like(states), np.empty((len(keys), len(codes)), np.int64)
    )

    # Rows go first to buckets of neighbouring codes, and then to their places within each bucket.
    shift = (n_codes // N_BUCKETS).bit_length() if n_codes > MOST_AT_ONCE else 0
    firsts = np.arange(0, n_codes, 1 << shift)
    buckets, moved_codes = np.r_[places[firsts], places[-1]], np.empty_like(codes)
    starts = np.cumsum([buckets[:-1], *(np.add.reduceat(own, firsts) for own in part_sizes)], 0, np.uint32)
    columns: list[tuple[Array, Array]] = [(states, grouped.states), *zip(keys, grouped.keys, strict=True)]

    def to_buckets(i: int) -> None:
        for source, target in columns + [(codes, moved_codes)] * (shift > 0):
            _scatter(codes[parts[i]], shift, starts[i].copy(), frozen(source[parts[i]]), target)

    def within_buckets(part: slice) -> None:
        first, last = np.searchsorted(buckets, [part.start, part.stop])
        own = buckets[first : last + 1]
        for _, column in columns:
            _spread(
                moved_codes, own, places.copy(), np.empty(np.diff(own).max(initial=0), column.dtype), column
            )

    list(in_parallel(to_buckets, range(len(parts)), threads))
    list(in_parallel(within_buckets, parts if shift else [], threads))
    return grouped


def already_grouped(offsets: Integers, states: Codes, keys: Sequence[Integers]) -> Grouped:
    stacked = keys[0][np.newaxis] if len(keys) == 1 else np.stack(keys)
    return Grouped(offsets, offsets[:-1].astype(np.uint32), states, stacked)


@kernel
def _count(codes: Codes, first_row: int, sizes: Indices, examples: Indices) -> None:
    """Count each code's rows, and note the first of them."""
    for row in range(len(codes)):
        code = unsigned(codes[row])
        if sizes[code] == 0:
            examples[code] = first_row + row
        sizes[code] += 1


@kernel
def _scatter(codes: Codes, shift: int, places: Indices, source: Array, target: Array) -> None:
    """Move each row to the next free place of its bucket."""
    for row in range(len(codes)):
        bucket = unsigned(codes[row] >> shift)
        target[places[bucket]] = source[row]
        places[bucket] += 1


@kernel
def _spread(codes: Codes, buckets: Indices, places: Indices, spare: Array, column: Array) -> None:
    """Move each row of these buckets to the next free place of its code."""
    for bucket in range(len(buckets) - 1):
        start, stop = buckets[bucket], buckets[bucket + 1]
        for row in range(start, stop):
            spare[unsigned(row - start)] = column[row]
        for row in range(start, stop):
            column[places[unsigned(codes[row])]] = spare[unsigned(row - start)]
            places[unsigned(codes[row])] += 1
