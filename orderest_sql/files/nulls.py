"""The `null` option: text that stands for a missing state or order key."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Final

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import with_whole_numbers
from orderest_sql.files.conditions import is_among
from orderest_sql.files.formats import format_of
from orderest_sql.layout import Layout, column_named

_USUAL_NULLS: Final = r"^(NA|N/A|n/a|#N/A|<NA>|NULL|[Nn]ull|\(null\)|NaN|nan|None|\\N)$"
_FORMATS_WITHOUT_NULL: Final = ("CSV", "Excel")
_TEXT: Final = (pl.String(), pl.List(pl.String))


def with_nulls(frame: pl.LazyFrame, layout: Layout, null: str | Sequence[str], path: Path) -> pl.LazyFrame:
    """Empty the states and order keys that `null` names. Without it, refuse a state that may be missing."""
    values = [null] if isinstance(null, str) else null
    only_text = format_of(path) in _FORMATS_WITHOUT_NULL
    if not values and only_text:
        _refuse_usual_nulls(frame, layout.state, path)
    if not any(values):
        return frame
    ids = {*layout.by, *layout.session}
    names = dict.fromkeys([layout.state, *(name for name in layout.order_by if name not in ids)])
    schema = frame.collect_schema()

    def emptied(name: str) -> pl.Expr:
        column, dtype = column_named(name), schema[name]
        if isinstance(dtype, pl.List):
            return column.list.eval(
                pl.when(~is_among(pl.element(), dtype.inner, values, path)).then(pl.element())
            )
        return pl.when(~is_among(column, dtype, values, path)).then(column).alias(name)

    frame = frame.with_columns(map(emptied, names))
    return with_whole_numbers(frame, [name for name in names if only_text and schema[name] in _TEXT])


def _refuse_usual_nulls(frame: pl.LazyFrame, state: str, path: Path) -> None:
    if (dtype := frame.collect_schema()[state]) not in _TEXT:
        return
    states = frame.select(state=column_named(state))
    states = (states.explode("state") if dtype == pl.List else states).unique()
    if found := sorted(states.filter(pl.col("state").str.contains(_USUAL_NULLS)).collect()["state"]):
        options = " ".join(f"--null {shlex.quote(text)}" for text in found)
        raise OrderestError(
            f"{path}: column {state!r} has {', '.join(map(repr, found))}, which may mean no state. "
            f"If so, pass {options} (null= in oe.Files). If it is a state, pass --null ''."
        )
