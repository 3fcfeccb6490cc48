"""Picking the engine for whatever the caller passed as a table."""

import os
import sys
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orderest_sql.engines.polars.tables import FrameTable, LazyTable, ScanTable
from orderest_sql.engines.table import Table
from orderest_sql.errors import OrderestError
from orderest_sql.files import Files, Origin, open_events, open_table
from orderest_sql.files.columns import THE_REST
from orderest_sql.files.source import LINE
from orderest_sql.layout import ROW_ORDER, ColumnNames, Gap, Layout, OrderBy, check_columns
from orderest_sql.pipeline.count_columns import COUNTS, HALVES
from orderest_sql.pipeline.model_table import model_columns


class Opened(NamedTuple):
    """Events with their layout. A public function takes this in place of both, and opens nothing again."""

    table: Table
    layout: Layout
    origin: Origin | None = None  # if they are in files


@contextmanager
def events_table(
    events: Any,
    state: str | None,
    by: ColumnNames,
    order_by: OrderBy,
    session: ColumnNames,
    gap: Gap,
    extra: Sequence[str] = (),
) -> Iterator[Opened]:
    """The events as a long table, and their layout as it fits them. Any `extra` columns are read too."""
    if isinstance(events, Opened):
        yield events
        return
    if state is None and isinstance(events, Files) and events.split is not None:
        state = LINE
    if state is None and _is_sequence(events):
        if not (by is session is gap is None and order_by in (None, ROW_ORDER)):
            raise OrderestError(
                "A plain sequence has no columns for by, order_by, session or gap. "
                "Drop them, or pass a table and name its state column."
            )
        events, state, order_by = _sequence_frame(events), "state", ROW_ORDER
    layout = Layout.parse(state, by, order_by, session, gap)
    if files := _as_files(events):
        with open_events(files, layout, extra) as (scan, fitted, origin):
            yield Opened(ScanTable(scan), fitted, origin)
    else:
        extra = [name for name in extra if name != THE_REST]  # a table keeps all its columns anyway
        table = _as_table(events, list(dict.fromkeys([*layout.columns, *extra])))
        check_columns(extra, table.schema)
        if layout.has_lists(table.schema):
            layout = layout.of_lists(table.schema)
            table = table.unlisted(layout)
        layout.check(table.schema)
        yield Opened(table, layout)


@contextmanager
def counts_table(counts: Any, by: Sequence[str]) -> Iterator[Table]:
    if files := _as_files(counts):
        with open_table(files) as scan:
            yield ScanTable(scan)
    else:
        yield _as_table(counts, list(dict.fromkeys([*by, *COUNTS, *HALVES])))


def model_rows(model: Any) -> pl.DataFrame:
    with open_table(files) if (files := _as_files(model)) else nullcontext(model) as table:
        return collected(table, model_columns(names_of(table)))


def names_of(table: Any) -> list[str]:
    return list(_as_table(table, ()).schema)


def collected(table: Any, names: Sequence[str] | None = None) -> pl.DataFrame:
    """These columns of any engine's table, or all of them, in memory."""
    names = names or names_of(table)
    return _as_table(table, names).collect(names)


def _is_a(value: object, module: str, name: str) -> bool:
    """`isinstance` that imports nothing: a library that is not loaded made no such value."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _as_files(value: object) -> Files | None:
    if isinstance(value, Files):
        return value
    paths: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    return Files(paths) if paths and all(isinstance(path, str | os.PathLike) for path in paths) else None


def _as_table(value: Any, wanted: Sequence[str]) -> Table:
    if isinstance(value, pl.DataFrame):
        return FrameTable(value)
    if isinstance(value, pl.LazyFrame):
        return LazyTable(value)
    if _is_a(value, "duckdb", "DuckDBPyRelation"):
        from orderest_sql.engines.duckdb.relations import RelationTable

        return RelationTable(value, wanted)
    if _is_a(value, "pyarrow", "Table"):
        from orderest_sql.engines.polars.converted import ArrowTable

        return ArrowTable(value, wanted)
    if _is_a(value, "pandas", "DataFrame"):
        from orderest_sql.engines.polars.converted import PandasTable

        return PandasTable(value, wanted)
    if _is_a(value, "pyspark.sql", "DataFrame"):
        from orderest_sql.engines.spark.tables import SparkTable

        return SparkTable(value, wanted)
    hint = " For one plain sequence of states, leave state out." if _is_sequence(value) else ""
    raise OrderestError(
        f"Cannot read a table from {type(value).__name__}. Pass a Polars, pandas or Spark DataFrame, "
        f"a LazyFrame, a DuckDB relation, an Arrow table or a path.{hint}"
    )


def _is_pandas_column(value: object) -> bool:
    kinds = (("pandas", "Series"), ("pandas", "Index"), ("pandas.api.extensions", "ExtensionArray"))
    return any(_is_a(value, *kind) for kind in kinds)


def _is_sequence(value: object) -> bool:
    is_arrow = _is_a(value, "pyarrow", "Array") or _is_a(value, "pyarrow", "ChunkedArray")
    return (
        isinstance(value, list | tuple | range | np.ndarray | pl.Series)
        or is_arrow
        or _is_pandas_column(value)
    )


def _as_list(session: Any) -> Any:
    if isinstance(session, np.ndarray):
        return session.tolist()
    if isinstance(session, list | tuple) or not _is_sequence(session):
        return session
    return _sequence_frame(session).to_series().to_list()


def _sequence_frame(states: Any) -> pl.DataFrame:
    if isinstance(states, pl.Series | range) or (
        isinstance(states, np.ndarray) and states.dtype.kind in "biuf"
    ):
        return pl.Series("state", states).to_frame()

    import pyarrow as pa

    from orderest_sql.engines.polars.converted import from_pandas
    from orderest_sql.pipeline.arrow import to_frame

    if _is_pandas_column(states):
        states = from_pandas(sys.modules["pandas"].Series(states, name="state"))
    elif not isinstance(states, pa.Array | pa.ChunkedArray):
        if len(states) and isinstance(states[0], Set):
            raise OrderestError("A set has no order, so it is no session. Pass lists.")
        if len(states) and _is_sequence(states[0]):  # Arrow takes only lists for sessions
            states = [_as_list(session) for session in states]
        try:
            states = pa.array(states, from_pandas=True)  # takes NaN for missing, also among text
        except (pa.ArrowException, OverflowError) as error:
            raise OrderestError(
                "The states must all be of one type, such as all text or all integers."
            ) from error
    return to_frame(pa.table({"state": states}))
