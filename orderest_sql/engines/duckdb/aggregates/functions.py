"""The Python side of the aggregates. DuckDB calls these with many groups, on its own threads."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.arrays.jit import Array
from orderest_sql.core.estimators.methods import METHODS, Estimate, Scores
from orderest_sql.core.options import Options
from orderest_sql.engines.duckdb.aggregates.arguments import check_argument
from orderest_sql.engines.duckdb.aggregates.lines import read_lines
from orderest_sql.engines.duckdb.values import to_column, to_options
from orderest_sql.layout import Layout
from orderest_sql.pipeline.arrow import to_series
from orderest_sql.pipeline.frames import analyse_lists

_MOST_GROUPS = 2048  # in one call


def orderest_order(groups: pa.ChunkedArray, call: pa.ChunkedArray, options: pa.ChunkedArray) -> pa.Array:
    method = call[0]["method"].as_py()
    column = next(iter(METHODS[method].schema))
    return _run(groups, call, options, partial(Estimate, methods=(method,), only=column)).to_arrow()


def orderest_estimate(groups: pa.ChunkedArray, call: pa.ChunkedArray, options: pa.ChunkedArray) -> pa.Array:
    return _run(groups, call, options, Estimate).to_arrow()


def orderest_scores(groups: pa.ChunkedArray, call: pa.ChunkedArray, options: pa.ChunkedArray) -> pa.Array:
    return _run(groups, call, options, Scores).to_arrow()


def _run(
    groups: pa.ChunkedArray,
    calls: pa.ChunkedArray,
    options: pa.ChunkedArray,
    make: Callable[[Options], Analysis],
) -> pl.Series:
    call, settings = calls[0].as_py(), to_options(options)
    gap = settings.pop("gap")
    analysis = make(Options(**settings))
    for argument in ("state", "order_by", "session"):
        check_argument(argument, call[argument]["sql"], call[argument]["type"])
    # Many groups make many calls, which DuckDB runs side by side. A few large ones may make just one.
    threads = 1 if len(groups) >= _MOST_GROUPS else call["threads"]
    if pa.types.is_struct(groups.type):
        rows, sizes = read_lines(groups, call["order_by"]["type"], threads)
    else:
        rows, sizes = _read_lists(groups, call)
    keys, sessions = (
        [name for name in rows.columns if name.startswith(role)] for role in ("order_by", "session")
    )
    layout = Layout.parse("state", None, keys, sessions, gap)
    return analyse_lists(rows, sizes, layout, analysis, threads)


def _read_lists(groups: pa.ChunkedArray, call: dict[str, Any]) -> tuple[pl.DataFrame, Array]:
    """The rows, in columns that are named after the arguments, and each group's number of them."""
    state, order_by, session = pc.list_flatten(groups).flatten()
    keys = _parts("order_by", order_by)
    sessions = [] if call["session"]["type"] == '"NULL"' else _parts("session", session)
    if re.match(r"(TUPLE\()?UUID", call["order_by"]["type"]):  # which Arrow turns into text
        keys[0] = keys[0].cast(pl.Binary)
    rows = pl.DataFrame([to_series("state", state), *keys, *sessions])
    return rows, pc.list_value_length(groups).fill_null(0).to_numpy()


def _parts(argument: str, column: pa.ChunkedArray) -> list[pl.Series]:
    """One column, or each column of a tuple such as (ts, event_id)."""
    parts = {argument: column}
    if pa.types.is_struct(column.type):
        parts = {f"{argument}[{place}]": part for place, part in enumerate(column.flatten(), 1)}
    return [to_column(name, part) for name, part in parts.items()]
