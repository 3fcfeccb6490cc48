"""The commonest events, a text state at one time or number, gathered as a line of text each.

When many groups take turns, DuckDB's `string_agg` is over twice as quick as its `list`. Nothing is lost: a
line is the order key in hexadecimal, then a space and the whole state. A null is left out, and a line break
within a state is followed by "!", which starts no line.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from orderest_sql.core.arrays.jit import Array, Integers, frozen, kernel

_KEY_TYPES = {
    "TIMESTAMP": pl.Datetime("us"),
    "TIMESTAMP WITH TIME ZONE": pl.Datetime("us"),
    "TIMESTAMP_NS": pl.Datetime("ns"),
    "BIGINT": pl.Int64(),
    "INTEGER": pl.Int64(),
}
_BREAK, _ESCAPE, _SPACE, _ZERO, _A = b"\n! 0A"

# The planner settles the type of a NULL session only inside a list. The list around `order_by` has it
# computed once. An infinite time has no epoch, and gets the extreme integer that it has in Arrow.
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
    if(key::VARCHAR = 'infinity', {2**63 - 1}, if(key IS NULL, NULL, {1 - 2**63}))
);

CREATE OR REPLACE MACRO orderest_lines(state, order_by) AS {{
    'size': count(*),
    'text': string_agg(concat(
        hex([orderest_ticks(key) FOR key IN [order_by]][1]),
        ' ' || replace(state::VARCHAR, chr(10), chr(10) || '!'),
        chr(10)
    ), '')
}};
"""


def read_lines(groups: pa.ChunkedArray, key_type: str) -> tuple[pl.DataFrame, Array]:
    """The rows that `orderest_lines` gathered, as `state` and `order_by`, and each group's number of them."""
    sizes, texts = (field.combine_chunks() for field in groups.flatten())
    texts = texts.cast(pa.large_binary())
    _, bounds, data = texts.buffers()
    start, stop = np.frombuffer(bounds, np.int64)[[texts.offset, texts.offset + len(texts)]]
    text, n_rows = np.frombuffer(data or b"", np.uint8)[start:stop], sizes.to_numpy().sum()

    keys, offsets, states = np.empty(n_rows, np.int64), np.zeros(n_rows + 1, np.int64), np.empty_like(text)
    present = np.empty((2, n_rows), np.bool_)
    n_lines = _read(frozen(text), keys, states, offsets, present)
    assert n_lines == n_rows
    has_key, has_state = (pa.py_buffer(np.packbits(row, bitorder="little")) for row in present)
    columns = {
        "state": (pa.large_binary(), n_rows, [has_state, pa.py_buffer(offsets), pa.py_buffer(states)]),
        "order_by": (pa.int64(), n_rows, [has_key, pa.py_buffer(keys)]),
    }
    rows = pl.DataFrame({name: pa.Array.from_buffers(*parts) for name, parts in columns.items()})
    return rows.cast({"order_by": _KEY_TYPES[key_type]}), sizes.to_numpy()


@kernel
def _read(text: Array, keys: Integers, states: Array, offsets: Integers, present: Array) -> int:
    """Fill in each line's key, its state's bytes (still escaped) and which it has. Returns how many."""
    row, key, size = 0, 0, 0
    has_key, has_state = False, False
    for at in range(len(text)):
        byte = text[at]
        if byte == _BREAK and (at + 1 == len(text) or text[at + 1] != _ESCAPE):
            keys[row], offsets[row + 1], present[0, row], present[1, row] = key, size, has_key, has_state
            row, key, has_key, has_state = row + 1, 0, False, False
        elif has_state:
            states[np.uint64(size)] = byte
            size += 1
        elif byte == _SPACE:
            has_state = True
        else:
            key, has_key = key << 4 | (byte - _ZERO if byte < _A else byte - _A + 10), True
    return row
