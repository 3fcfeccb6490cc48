"""The commonest events, a text state at one time or number, gathered as a line of text each.

When many groups take turns, DuckDB's `string_agg` is over twice as quick as its `list`. Nothing is lost: a
line is the order key in hexadecimal, unless it is null, then a space and the whole state. A line break within
a state is followed by "!", and a null state is a line break and "?". Neither starts a line.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from orderest_sql.core.arrays.jit import Array, Integers, frozen, inlined, kernel
from orderest_sql.core.arrays.threads import in_parallel, shares

_KEY_TYPES = {
    "TIMESTAMP": pl.Datetime("us"),
    "TIMESTAMP WITH TIME ZONE": pl.Datetime("us"),
    "TIMESTAMP_NS": pl.Datetime("ns"),
    "BIGINT": pl.Int64(),
    "INTEGER": pl.Int64(),
}
_BREAK, _ESCAPE, _NULL, _SPACE = b"\n!? "

# The planner settles the type of a NULL session only inside a list. An infinite time has no epoch,
# and gets the extreme integer that it has in Arrow.
LINE_MACROS = f"""
CREATE OR REPLACE MACRO orderest_fits_lines(state, order_by, session) AS
    typeof(first(state)) = 'VARCHAR' AND typeof(first(order_by)) IN {tuple(_KEY_TYPES)}
    AND typeof([first(session)]) = '"NULL"[]';

CREATE OR REPLACE MACRO orderest_ticks(key) AS coalesce(
    CASE typeof(key)
        WHEN 'TIMESTAMP' THEN epoch_us(TRY_CAST(key AS TIMESTAMP))
        WHEN 'TIMESTAMP WITH TIME ZONE' THEN epoch_us(TRY_CAST(key AS TIMESTAMPTZ))
        WHEN 'TIMESTAMP_NS' THEN epoch_ns(TRY_CAST(key AS TIMESTAMP_NS))
        ELSE TRY_CAST(key AS BIGINT)
    END,
    CASE key::VARCHAR WHEN 'infinity' THEN {2**63 - 1} WHEN '-infinity' THEN {1 - 2**63} END
);

CREATE OR REPLACE MACRO orderest_lines(state, order_by) AS {{
    'size': count(*),
    'text': string_agg(concat(
        hex(orderest_ticks(order_by)), ' ',
        coalesce(replace(state::VARCHAR, chr(10), chr(10) || '!'), chr(10) || '?'), chr(10)
    ), '')
}};
"""


def read_lines(groups: pa.ChunkedArray, key_type: str, threads: int) -> tuple[pl.DataFrame, Array]:
    """The rows that `orderest_lines` gathered, as `state` and `order_by`, and each group's number of them."""
    sizes, texts = (field.combine_chunks() for field in groups.flatten())
    texts = texts.cast(pa.large_binary())
    _, bounds, data = texts.buffers()
    start, stop = np.frombuffer(bounds, np.int64)[[texts.offset, texts.offset + len(texts)]]
    text, n_rows = np.frombuffer(data or b"", np.uint8)[start:stop], sizes.to_numpy().sum()

    def read(part: slice) -> pl.DataFrame:
        keys, offsets = np.empty(n_rows, np.int64), np.zeros(n_rows + 1, np.int64)
        states, present = np.empty_like(text[part.start :]), np.empty((2, n_rows), np.bool_)
        n = _read(frozen(text), part.start, part.stop, keys, states, offsets, present)
        has_key, has_state = (pa.py_buffer(np.packbits(row[:n], bitorder="little")) for row in present)
        columns = {
            "state": (pa.large_binary(), n, [has_state, pa.py_buffer(offsets), pa.py_buffer(states)]),
            "order_by": (pa.int64(), n, [has_key, pa.py_buffer(keys)]),
        }
        return pl.DataFrame({name: pa.Array.from_buffers(*parts) for name, parts in columns.items()})

    rows = pl.concat(in_parallel(read, shares(len(text), threads), threads), rechunk=False)
    assert rows.height == n_rows
    return rows.cast({"order_by": _KEY_TYPES[key_type]}), sizes.to_numpy()


@inlined
def _ends_line(text: Array, at: np.uint64) -> bool:
    after = at + np.uint64(1)
    return bool(text[at] == _BREAK and (after == len(text) or text[after] not in (_ESCAPE, _NULL)))


@kernel
def _read(
    text: Array, start: int, stop: int, keys: Integers, states: Array, offsets: Integers, present: Array
) -> int:
    """Of each line that starts in this range: its key, its state (still escaped) and which it has.

    Returns how many lines.
    """
    one, at, size, row = np.uint64(1), np.uint64(start), np.uint64(0), 0
    while at and not _ends_line(text, at - one):
        at += one
    while at < stop:
        key, present[0, row] = 0, text[at] != _SPACE
        while text[at] != _SPACE:
            key, at = key << 4 | (text[at] & 15) + 9 * (text[at] >> 6), at + one
        at += one
        present[1, row] = text[at] != _BREAK or _ends_line(text, at) or text[at + one] != _NULL
        while not _ends_line(text, at):
            states[size] = text[at]
            at, size = at + one, size + one
        keys[row], offsets[row + 1] = key, size
        at, row = at + one, row + 1
    return row
