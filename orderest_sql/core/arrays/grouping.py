"""Bringing each session's rows together, by a counting sort that keeps their stored order."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Indices, Integers, frozen, kernel, unsigned
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.threads import in_parallel, shares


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

    places = list(in_parallel(count, parts, threads))
    used, offsets = _sizes_to_places(places)
    grouped = Grouped(
        offsets, examples[used], np.empty_like(states), np.empty((len(keys), len(codes)), np.int64)
    )

    def scatter(task: tuple[slice, Indices]) -> None:
        part, place = task
        columns: list[tuple[Array, Array]] = [(states, grouped.states), *zip(keys, grouped.keys, strict=True)]
        for source, target in columns:
            _scatter(codes[part], place.copy(), frozen(source[part]), target)

    list(in_parallel(scatter, list(zip(parts, places, strict=True)), threads))
    return grouped


def already_grouped(offsets: Integers, states: Codes, keys: Sequence[Integers]) -> Grouped:
    stacked = keys[0][np.newaxis] if len(keys) == 1 else np.stack(keys)
    return Grouped(offsets, offsets[:-1].astype(np.uint32), states, stacked)


def _sizes_to_places(parts: list[Indices]) -> tuple[Array, Integers]:
    """Turn each part's number of rows of each code into where the first of them goes."""
    sizes = reduce(np.add, parts)
    used = sizes > 0
    offsets, stops = offsets_of(sizes[used]), np.cumsum(sizes, dtype=np.uint32)
    for part in reversed(parts):
        stops = np.subtract(stops, part, out=part)
    return used, offsets


@kernel
def _count(codes: Codes, first_row: int, sizes: Indices, examples: Indices) -> None:
    """Count each code's rows, and note the first of them."""
    for row in range(len(codes)):
        code = unsigned(codes[row])
        if sizes[code] == 0:
            examples[code] = first_row + row
        sizes[code] += 1


@kernel
def _scatter(codes: Codes, places: Indices, source: Array, target: Array) -> None:
    """Move each row to the next free place of its code."""
    for row in range(len(codes)):
        code = unsigned(codes[row])
        target[places[code]] = source[row]
        places[code] += 1
