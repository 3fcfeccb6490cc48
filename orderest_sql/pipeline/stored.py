"""Analysing a stored table of block counts that is in memory."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.arrays.grouping import group_rows
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.counting.stored import CountRows, StoredCounts
from orderest_sql.core.driver import analyse
from orderest_sql.errors import OrderestError
from orderest_sql.layout import check_columns
from orderest_sql.pipeline import encoding
from orderest_sql.pipeline.count_columns import COUNTS, HALVES
from orderest_sql.pipeline.results import collect_values, result_schema, with_keys


def has_halves(schema: Mapping[str, pl.DataType]) -> bool:
    return all(name in schema for name in HALVES)


def counts_columns(schema: Mapping[str, pl.DataType], by: Sequence[str]) -> list[str]:
    """The columns to read from a counts table. Refuses a table that is not one."""
    if absent := [name for name in COUNTS if name not in schema]:
        raise OrderestError(
            f"These are not block counts: there is no column {absent[0]!r}. Pass a table that block_counts "
            "made, or pass events to estimate_order."
        )
    if own := [name for name in by if name in COUNTS | HALVES]:
        raise OrderestError(
            f"by={own[0]!r} is one of the counts' own columns. A key of that name became '{own[0]}_by'."
        )
    check_columns([*by, "state"], schema)
    numbers = ["k", "count", *(HALVES if has_halves(schema) else ())]
    for name in numbers:
        if not schema[name].is_numeric():
            raise OrderestError(f"The counts' column {name!r} is {schema[name]}. Cast it to an integer.")
    if schema["context"] not in (pl.List, pl.Null):  # pandas has no type for an empty column
        raise OrderestError(
            f"The counts' column 'context' must be a list of states, but is {schema['context']}. "
            "Store counts in a format that has lists, such as Parquet or a DuckDB table."
        )
    return [*by, "context", "state", *numbers]


def analyse_counts(
    counts: pl.DataFrame, by: Sequence[str], analysis: Analysis, max_order: int, threads: int
) -> pl.DataFrame:
    """The `by` columns and the analysis's own, in order of `by`."""
    if counts.is_empty() and by:
        return result_schema(analysis, {name: counts.schema[name] for name in by}, pl.Null()).to_frame()
    try:
        contexts = counts["context"].cast(pl.List(counts.schema["state"]))
    except pl.exceptions.PolarsError as error:
        raise OrderestError(
            "The counts' context and state hold different types. Cast them to one."
        ) from error
    k = _whole_numbers(counts["k"])
    if not np.array_equal(k, contexts.list.len().to_numpy()):
        raise OrderestError(
            "In the counts, k is not the length of context. Pass them as block_counts made them."
        )
    # A table that was filled out, or had a day subtracted, lists blocks that never occurred.
    if not (wanted := (k <= max_order) & (_whole_numbers(counts["count"]) > 0)).all():
        return analyse_counts(counts.filter(wanted), by, analysis, max_order, threads)
    columns = ["count", *(HALVES if has_halves(counts.schema) else ())]
    numbers = np.stack([_whole_numbers(counts[name]) for name in columns])
    if numbers.sum(dtype=np.float64) > 2**53:  # beyond it, sums of floats are not exact
        raise OrderestError("The counts add up to more than 2**53. Pass them as block_counts made them.")

    older = [chunk.explode(empty_as_null=False) for chunk in contexts.get_chunks()]  # all at once would copy
    codes, n_codes = np.zeros(0, np.int32), 1
    order, offsets, examples = np.zeros(0, np.int32), np.zeros(2, np.int64), np.zeros(0, np.uint32)
    if counts.height:
        codes, n_codes = encoding.state_codes(pl.concat([counts["state"], *older], rechunk=False), threads)
        ranks = encoding.joint_ranks(counts, by, threads)
        offsets, examples, order, _ = group_rows(
            *ranks, np.arange(counts.height, dtype=np.int32), [k], threads
        )
    if codes.min(initial=0) < 0:
        raise OrderestError("The counts have a missing state. Pass them as block_counts made them.")
    rows = CountRows(offsets, order, offsets_of(k), codes[counts.height :], codes[: counts.height], numbers)
    results = analyse(
        analysis, offsets, lambda *span: StoredCounts(rows.groups(*span), n_codes, max_order), threads
    )
    keys = encoding.rows_at(counts, by, examples)
    return with_keys(keys, *collect_values(analysis, results, pl.Series))


def _whole_numbers(column: pl.Series) -> np.ndarray:
    numbers = column.cast(pl.Int64, strict=False)
    is_whole = column.dtype.is_integer() or (numbers.cast(column.dtype) == column).all()
    if numbers.has_nulls() or not is_whole or (numbers < 0).any():
        raise OrderestError(
            f"The counts' column {column.name!r} has a missing, negative or fractional value. "
            "Pass whole counts, and stack only tables that have the same columns."
        )
    return numbers.to_numpy()
