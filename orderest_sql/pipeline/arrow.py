"""Arrow columns as Polars columns, with the few types that Polars cannot hold in a form that it can."""

from contextlib import suppress

import numpy as np
import polars as pl
import pyarrow as pa

from orderest_sql.core.arrays.jit import Integers
from orderest_sql.errors import OrderestError
from orderest_sql.layout import NANOSECONDS

_INTERVAL = np.dtype([("months", "<i4"), ("days", "<i4"), ("nanoseconds", "<i8")])


def to_series(name: str, column: pa.ChunkedArray) -> pl.Series:
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
    if pa.types.is_interval(column.type):
        column = pa.chunked_array(map(_elapsed, column.chunks), pa.duration("us"))
    elif pa.types.is_list(column.type) and pa.types.is_interval(column.type.value_type):  # counts' contexts
        lists = (pa.ListArray.from_arrays(chunk.offsets, _elapsed(chunk.values)) for chunk in column.chunks)
        column = pa.chunked_array(lists, pa.list_(pa.duration("us")))
    elif pa.types.is_decimal256(column.type):
        column = _narrowed(name, column)
    elif pa.types.is_dictionary(column.type) and column.type.ordered:
        return to_enum(name, column)
    try:
        return pl.Series(name, column)
    except pl.exceptions.ComputeError as error:
        if not pa.types.is_timestamp(column.type):
            raise OrderestError(
                f"Column {name!r} is {column.type}, which cannot be read. Cast it first."
            ) from error
        # Polars does not know every zone, +05:30 for one. The instants are the same.
        return pl.Series(name, column.cast(pa.timestamp(column.type.unit, "UTC")))


def to_enum(name: str, column: pa.ChunkedArray) -> pl.Series:
    """A dictionary of text whose order is meant. One of other values becomes those values."""
    labels = pl.Series(column.combine_chunks().dictionary)
    values = pl.Series(name, column)
    return values.cast(pl.Enum(labels.drop_nulls())) if labels.dtype == pl.String else values


def _narrowed(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimals in 128 bits. BigQuery's have 38 places, mostly zeros, so drop as many as it takes."""
    for scale in range(min(column.type.scale, 38), -1, -1):
        with suppress(pa.ArrowInvalid):  # a digit would be lost
            return column.cast(pa.decimal128(38, scale))
    raise OrderestError(f"Column {name!r} has decimals of more than 38 digits. Cast it to text or a float.")


def to_frame(table: pa.Table) -> pl.DataFrame:
    return pl.DataFrame([to_series(*named) for named in zip(table.column_names, table.columns, strict=True)])


def in_lists(values: pl.Series, offsets: Integers) -> pl.Series:
    """The values between each offset and the next. Polars' own ways are ten times slower.

    Not for a user's result: freeing it takes the GIL, which Polars holds while it pickles.
    """
    return pl.Series(pa.LargeListArray.from_arrays(offsets, values.to_arrow()))


def _elapsed(intervals: pa.Array) -> pa.Array:
    """Intervals as DuckDB compares them, with 30 days to a month."""
    parts = np.frombuffer(intervals.buffers()[1] or b"", _INTERVAL, len(intervals), 16 * intervals.offset)
    days = parts["months"].astype(np.int64) * 30 + parts["days"]
    microseconds = days * (NANOSECONDS["d"] // 1000) + parts["nanoseconds"] // 1000
    return pa.array(microseconds, pa.duration("us"), mask=intervals.is_null().to_numpy(zero_copy_only=False))
