"""Columns of any type as the integers that the core works on. Every engine's data passes through here."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from orderest_sql.core.arrays.jit import Array, Codes, Integers
from orderest_sql.core.arrays.numbering import first_rows, inverse, number, recode
from orderest_sql.core.counting.runs import NO_STATE, GapRule, float_key
from orderest_sql.layout import NANOSECONDS, Layout, is_text
from orderest_sql.pipeline.text import dictionary

_PLAIN = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32)


class Ranks(NamedTuple):
    """Codes below `size` that sort as the rows do, nulls last. Some codes may go unused."""

    codes: Codes
    size: int


def missing(column: pl.Series) -> Array | None:
    """Which values are null or NaN, or None if none is."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    return column.is_null().to_numpy() if column.has_nulls() else None


def unnamed(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column without its name, since some Series methods read a name such as "^a.*$" as a pattern."""
    return frame.get_column(name).alias("")


def rows_at(frame: pl.DataFrame, names: Sequence[str], rows: Array) -> pl.DataFrame:
    return pl.DataFrame([unnamed(frame, name).gather(rows).alias(name) for name in names])


def state_codes(column: pl.Series, threads: int, ordered: bool = False) -> tuple[Codes, int]:
    """Each state's code, or NO_STATE, and a bound on the codes. If `ordered`, they sort as the states do."""
    codes, size = _ranks(column, threads, ordered)
    if (absent := missing(column)) is not None:
        codes[absent] = NO_STATE
    return codes, size


def state_labels(column: pl.Series, codes: Codes, n_codes: int) -> pl.Series:
    """The state that each code stands for."""
    return column.gather(np.maximum(1, first_rows(codes, n_codes)) - 1)


def hashes(columns: Iterable[pl.Series]) -> Integers:
    """Of each row's values, the same in whichever types an engine has handed them over."""

    def plain(column: pl.Series) -> pl.Series:
        if is_text(column.dtype):
            return column.cast(pl.String).cast(pl.Binary)
        if isinstance(column.dtype, pl.Datetime | pl.Duration):
            unit = pl.Series([NANOSECONDS[column.dtype.time_unit]], dtype=pl.Int128)
            return column.to_physical().cast(pl.Int128) * unit
        if column.dtype.is_float():
            return column.cast(pl.Float64)
        return (
            column if column.dtype == pl.Binary else column.to_physical().cast(pl.Int128, wrap_numerical=True)
        )

    frame = pl.DataFrame([plain(column.alias(str(place))) for place, column in enumerate(columns)])
    halved: Integers = (frame.hash_rows().to_numpy() >> 1).view(np.int64)
    return halved


def joint_ranks(frame: pl.DataFrame, names: Sequence[str], threads: int, outer: Ranks | None = None) -> Ranks:
    """Ranks by `outer`, if given, then by each of the named columns."""
    outer = outer or _one_rank(frame.height)
    for name in names:
        inner = _ranks(unnamed(frame, name), threads)
        if outer.size == 1:
            outer = inner
        elif inner.size > 1:
            outer = _integer_ranks([outer.codes.astype(np.int64) * inner.size + inner.codes])
    return outer


def _one_rank(length: int) -> Ranks:
    return Ranks(np.zeros(length, np.int32), 1)


def order_keys(frame: pl.DataFrame, layout: Layout, threads: int) -> tuple[list[Integers], GapRule]:
    """Integers that sort as the order keys do, and the gap in the first's units. Nulls get any value."""
    keys: list[Integers] = []
    gap = GapRule()
    for name in layout.order_by:
        column = unnamed(frame, name)
        column = column.to_physical() if column.dtype == pl.Enum else column  # in its declared order
        values = _integers(column)
        if layout.gap is not None and not keys:
            units = layout.gap_in_units(column.dtype)
            if values is None:
                # Too wide for 64 bits: floats measure the gap, and the ranks below settle the order.
                keys.append(float_key(column.to_physical().cast(pl.Float64).to_numpy()))
            if values is None or column.dtype.is_float():
                gap = GapRule(on_floats=True, real=float(units))
            else:
                gap = GapRule(whole=np.uint64(min(int(units), 2**64 - 1)))
        keys.append(_ranks(column, threads).codes.astype(np.int64) if values is None else values)
    if layout.row_order:
        keys.append(np.arange(frame.height))
    return keys, gap


def _integers(column: pl.Series) -> Integers | None:
    """64-bit integers in the column's order and, floats aside, its units. None if there are no such."""
    if column.dtype.is_float():
        return float_key(column.cast(pl.Float64).fill_nan(np.nan).to_numpy())
    if is_text(column.dtype) or column.dtype == pl.Binary:
        return None
    column = column.to_physical()
    if column.dtype == pl.UInt64:
        flipped: Integers = column.fill_null(0).to_numpy().view(np.int64) ^ np.int64(-(2**63))
        return flipped
    narrow = column.cast(pl.Int64, strict=False)
    if narrow.null_count() > column.null_count():
        return None
    return _array(narrow.fill_null(strategy="min").fill_null(0) if narrow.has_nulls() else narrow)


def _array(column: pl.Series) -> Array:
    """NumPy joins chunks several times quicker than `to_numpy` does, as it asks for huge pages."""
    if column.n_chunks() <= 1:
        return column.to_numpy()
    return np.concatenate([chunk.to_numpy() for chunk in column.get_chunks()])


def _ranks(column: pl.Series, threads: int, ordered: bool = True) -> Ranks:
    if is_text(column.dtype) or column.dtype == pl.Binary:
        codes, labels = (
            dictionary(column, threads) if column.dtype in (pl.String, pl.Binary) else _categories(column)
        )
        if ordered:
            recode(codes, inverse(labels.arg_sort().to_numpy()))
        ranks = Ranks(codes, max(1, len(labels)))
    elif column.dtype in _PLAIN and not column.has_nulls():
        ranks = _integer_ranks([chunk.to_numpy() for chunk in column.get_chunks()], ordered)
    else:
        values = _integers(column)
        if values is None:
            values = column.rank("dense").fill_null(1).cast(pl.Int64).to_numpy()
        ranks = _integer_ranks([values], ordered)
    if column.has_nulls():
        ranks.codes[column.is_null().to_numpy()] = ranks.size
        return Ranks(ranks.codes, ranks.size + 1)
    return ranks


def _categories(column: pl.Series) -> tuple[Codes, pl.Series]:
    """As `dictionary`, for categoricals, whose own codes are shared between columns and need not be dense."""
    codes, size = _integer_ranks([column.to_physical().fill_null(0).to_numpy()], ordered=False)
    if column.has_nulls():
        codes[column.is_null().to_numpy()] = NO_STATE
    return codes, state_labels(column, codes, size).cast(pl.String)


def _integer_ranks(chunks: list[Array], ordered: bool = True) -> Ranks:
    chunks = [chunk for chunk in chunks if len(chunk)]
    low, high = min(int(chunk.min()) for chunk in chunks), max(int(chunk.max()) for chunk in chunks)
    if low == high:
        return _one_rank(sum(map(len, chunks)))
    if high - low < sum(map(len, chunks)) + 1024:
        codes = np.concatenate(chunks, dtype=np.int32, casting="unsafe")
        codes -= np.array(low).astype(np.int32)  # both may have wrapped around, but not their difference
        return Ranks(codes, high - low + 1)
    codes, distinct = number(np.concatenate(chunks, dtype=np.int64))
    if ordered:
        recode(codes, inverse(np.argsort(distinct)))
    return Ranks(codes, len(distinct))
