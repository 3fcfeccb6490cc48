"""The Python side of the aggregates. DuckDB calls these with up to 2,048 groups, on its own threads."""

import re
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.estimators.methods import METHODS, Estimate, Scores
from orderest_sql.core.options import Options
from orderest_sql.errors import OrderestError
from orderest_sql.layout import Layout
from orderest_sql.pipeline.arrow import to_series
from orderest_sql.pipeline.frames import analyse_lists
from orderest_sql.pipeline.text import joint_dictionary

_PIECE = 1 << 18  # states cut from the joined text at a time, in memory that is then used again
_TEXT = "('(?:[^']|'')*')"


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
    text, *lists = groups.flatten()
    lengths, state, order_by, session = map(pc.list_flatten, lists)
    for argument in ("state", "order_by", "session"):
        _check_argument(argument, call[argument]["sql"], call[argument]["type"])
    keys = _parts("order_by", order_by)
    sessions = [] if pa.types.is_null(session.type) else _parts("session", session)
    if re.match(r"(TUPLE\()?UUID", call["order_by"]["type"]):  # which Arrow turns into text
        keys[0] = keys[0].cast(pl.Binary)
    states = _text_codes(text, lengths, call["threads"]) if len(lengths) else to_series("state", state)
    rows = pl.DataFrame([states, *keys, *sessions])
    layout = Layout.parse("state", None, [key.name for key in keys], [part.name for part in sessions], gap)
    layout.check(rows.schema)
    sizes = pc.list_value_length(lists[2]).fill_null(0).to_numpy()
    # Many groups make many calls, which DuckDB runs side by side. A few large ones may make just one.
    return analyse_lists(rows, sizes, layout, analysis, call["threads"])


def _text_codes(text: pa.ChunkedArray, lengths: pa.ChunkedArray, threads: int) -> pl.Series:
    """Codes for the states in the groups' joined text. A null length is a null state."""
    text = text.cast(pa.large_string())
    joined = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    _, bounds, characters = joined.buffers()
    sizes = (lengths.fill_null(0) if lengths.null_count else lengths).to_numpy()
    pieces = np.split(sizes, range(_PIECE, len(sizes), _PIECE))
    starts = np.frombuffer(bounds, np.int64)[joined.offset] + offsets_of(np.array([*map(np.sum, pieces)]))

    def piece(i: int) -> pl.Series:
        buffers = [None, pa.py_buffer(offsets_of(pieces[i])), characters[int(starts[i]) :]]
        return pl.Series(pa.Array.from_buffers(pa.large_string(), len(pieces[i]), buffers))

    codes = pl.Series("state", joint_dictionary(list(map(len, pieces)), piece, threads)[0])
    return codes.scatter(np.flatnonzero(lengths.is_null()), None) if lengths.null_count else codes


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
    if not pa.types.is_struct(column.type):
        return [to_series(argument, column)]
    return [to_series(f"{argument}[{place}]", part) for place, part in enumerate(column.flatten(), 1)]


def _check_argument(argument: str, sql: str, sql_type: str) -> None:
    """Refuse what would quietly give too few states or sessions."""
    if quoted := re.fullmatch(_TEXT, sql) or re.match(
        rf'"?(?:row|list_value)"?\((?:[^(\']*, )?{_TEXT}[,)]', sql
    ):
        raise OrderestError(
            f"{argument} got the text {quoted[1]}, not a column. Write the column's name without single "
            "quotes, and several columns as (a, b)."
        )
    if "TIME WITH TIME ZONE" in sql_type:
        raise OrderestError(
            f"{argument} is a TIMETZ, whose offset would be lost. Cast it to VARCHAR or TIME."
        )
