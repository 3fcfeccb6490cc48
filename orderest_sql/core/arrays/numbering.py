"""Dense numbers for arbitrary values of 64 or 128 bits."""

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Indices, Integers, frozen, inlined, kernel, signed, unsigned


def number(values: Integers) -> tuple[Codes, Integers]:
    """Number the distinct values from 0 as they appear. Returns each value's number, and the values."""
    codes = np.empty(len(values), np.int32)
    examples = number_words(values[:, np.newaxis], codes, len(values))
    assert examples is not None
    return codes, values[examples]


def number_words(values: Integers, codes: Codes, most: int) -> Indices | None:
    """Write the numbers of rows of one or two words into `codes`, and return the first row with each.

    Gives up, and returns None, once well over `most` are distinct.
    """
    examples, distinct = np.empty(len(values), np.uint32), np.empty_like(values, order="C")
    done, found, bits = 0, 0, 10
    while done < len(values):
        if found > most:
            return None
        table = np.full(1 << bits, -1, np.int32)
        done, found = _number(frozen(values), codes, examples, distinct, table, bits, done, found)
        bits += 2
    return examples[:found]


@kernel
def recode(codes: Codes, new_codes: Codes) -> None:
    """Replace each code by its new one, in place. Negative entries are marks, and stay."""
    for i in range(len(codes)):
        if codes[i] >= 0:
            codes[i] = new_codes[unsigned(codes[i])]


def first_rows(codes: Codes, n_codes: int) -> Indices:
    """The number of each code's first row, counted from 1, or 0 if it has none."""
    rows = np.zeros(n_codes, np.uint32)
    _find_firsts(frozen(codes), rows)
    return rows


@kernel
def _find_firsts(codes: Codes, rows: Indices) -> None:
    """See `first_rows`. Negative entries are marks."""
    for row in range(len(codes)):
        if codes[row] >= 0 and rows[unsigned(codes[row])] == 0:
            rows[codes[row]] = row + 1


def inverse(order: Integers | Indices) -> Codes:
    """The place of each number in `order`."""
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


@inlined
def find_slot(first: int, last: int, distinct: Integers, table: Codes, bits: int) -> np.uint64:
    """Where the value lies in the table, or the empty slot where it would go."""
    mixed = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(last)
    slot = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(64 - bits)
    while table[slot] >= 0:
        code = unsigned(table[slot])
        if distinct[code, 0] == first and distinct[code, -1] == last:
            break
        slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
    return slot


@kernel
def _number(
    values: Integers,
    codes: Codes,
    examples: Indices,
    distinct: Integers,
    table: Codes,
    bits: int,
    done: int,
    found: int,
) -> tuple[int, int]:
    """Carry on from `done` values, until the hash table is too full to be quick."""
    for code in range(found):
        table[find_slot(distinct[code, 0], distinct[code, -1], distinct, table, bits)] = code
    for row in range(unsigned(done), unsigned(len(values))):
        first, last = values[row, 0], values[row, -1]
        slot = find_slot(first, last, distinct, table, bits)
        if table[slot] < 0:
            if 3 * found > len(table):
                return signed(row), found
            table[slot], examples[found], distinct[found, 0], distinct[found, -1] = found, row, first, last
            found += 1
        codes[row] = table[slot]
    return len(values), found
