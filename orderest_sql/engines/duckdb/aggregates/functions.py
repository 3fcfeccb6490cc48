"""The Python side of the aggregates. DuckDB calls these with up to 2,048 groups, on its own threads."""

import re
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.estimators.methods import METHODS, Estimate, Scores
from orderest_sql.core.options import Options
from orderest_sql.engines.duckdb.aggregates.arguments import check_argument
from orderest_sql.errors import OrderestError
from orderest_sql.layout import Layout
from orderest_sql.pipeline.arrow import to_enum, to_series
from orderest_sql.pipeline.frames import analyse_lists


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
    call, settings = calls[0].as_py(), _settings(options)
    gap = settings.pop("gap")
    analysis = make(Options(**settings))
    state, order_by, session = pc.list_flatten(groups).flatten()
    for argument in ("state", "order_by", "session"):
        check_argument(argument, call[argument]["sql"], call[argument]["type"])
    keys = _parts("order_by", order_by)
    sessions = [] if call["session"]["type"] == '"NULL"' else _parts("session", session)
    if re.match(r"(TUPLE\()?UUID", call["order_by"]["type"]):  # which Arrow turns into text
        keys[0] = keys[0].cast(pl.Binary)
    rows = pl.DataFrame([to_series("state", state), *keys, *sessions])
    layout = Layout.parse("state", None, [key.name for key in keys], [part.name for part in sessions], gap)
    sizes = pc.list_value_length(groups).fill_null(0).to_numpy()
    # Many groups make many calls, which DuckDB runs side by side. A few large ones may make just one.
    return analyse_lists(rows, sizes, layout, analysis, call["threads"])


def _settings(options: pa.ChunkedArray) -> dict[str, Any]:
    if not options.slice(1).equals(options.slice(0, len(options) - 1)):
        raise OrderestError("Options such as max_order and gap must be constants, the same for every group.")
    return {name: _plain(value) for name, value in options[0].as_py().items()}


def _plain(value: Any) -> Any:
    if isinstance(value, pa.MonthDayNano):
        if value.months:
            raise OrderestError("Months and years vary in length, so give gap in days: INTERVAL 30 DAY.")
        return timedelta(days=value.days, microseconds=value.nanoseconds // 1000)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value


def _parts(argument: str, column: pa.ChunkedArray) -> list[pl.Series]:
    """One column, or each column of a tuple such as (ts, event_id)."""
    parts = {argument: column}
    if pa.types.is_struct(column.type):
        parts = {f"{argument}[{place}]": part for place, part in enumerate(column.flatten(), 1)}
    # DuckDB does not tell Arrow that an ENUM's order is meant.
    return [
        (to_enum if pa.types.is_dictionary(part.type) else to_series)(name, part)
        for name, part in parts.items()
    ]
