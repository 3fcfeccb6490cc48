"""The `where` option: which rows are events."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, Final, NamedTuple

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import FileFrames
from orderest_sql.files.formats import TYPED_FORMATS, format_of
from orderest_sql.layout import column_named

_TRUTHS: Final = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_VALUES_SHOWN: Final = 5


class UnmatchedCondition(UserWarning):
    """No row has the value that a condition names. That may be a slip, or a day without such rows."""


class Condition(NamedTuple):
    name: str
    equal: bool
    value: str

    def __str__(self) -> str:
        return f"{self.name}{'=' if self.equal else '!='}{self.value}"


def parse_conditions(where: str | Sequence[str]) -> list[Condition]:
    conditions = []
    for text in [where] if isinstance(where, str) else where:
        match = re.fullmatch(r"(.+?)(!=|==?)(.*)", text, re.DOTALL)
        if not match or match[1].endswith(("<", ">")):
            raise OrderestError(f"Cannot read the condition {text!r}. Write column=value or column!=value.")
        conditions.append(Condition(match[1].strip(), match[2] != "!=", match[3].strip()))
    return conditions


def keep_matching(parts: FileFrames, conditions: Sequence[Condition]) -> FileFrames:
    """A column must have one of its `=` values and none of its `!=` values."""
    unmatched = [c for c in conditions if c.value and not _is_matched(parts, c)]
    # A value may be given in several letter cases, of which the files need have only one.
    matched = {(c.name, c.value.casefold()) for c in conditions if c not in unmatched}
    for condition in unmatched:
        if (condition.name, condition.value.casefold()) not in matched:
            _report_unmatched(parts, condition)
    kept = dict(parts)
    for path, frame in parts.items():
        for name, equal in dict.fromkeys((c.name, c.equal) for c in conditions):
            values = [c.value for c in conditions if (c.name, c.equal) == (name, equal)]
            kept[path] = kept[path].filter(_holds(frame, name, values, path) == equal)
    return kept


def _holds(frame: pl.LazyFrame, name: str, values: Sequence[str], path: Path) -> pl.Expr:
    return is_among(column_named(name), frame.collect_schema()[name], values, path)


def is_among(column: pl.Expr, dtype: Any, values: Sequence[str], path: Path) -> pl.Expr:
    """Whether a column has one of `values`, read as the column's type. The empty one stands for missing."""
    if _has_type(dtype, path):
        typed = [_typed(value, dtype) for value in values]
        tests = [column.eq_missing(pl.lit(value, dtype)) for value in typed if value is not None]
        missing = (column.fill_nan(None) if dtype.is_float() else column).is_null()
        return pl.any_horizontal(*tests, missing & ("" in values))
    spellings = values if format_of(path) in TYPED_FORMATS else [s for v in values for s in _spellings(v)]
    return column.cast(pl.String).fill_null("").is_in(list(spellings))


def _has_type(dtype: pl.DataType, path: Path) -> bool:
    """Integers of a text file are still as written: 007 is not 7 there."""
    known = dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Time, pl.Datetime)
    return known and format_of(path) in TYPED_FORMATS


def _spellings(value: str) -> list[str]:
    """How tools write one value in text: true, True or TRUE, and 7 or 7.0."""
    if value.lower() in ("true", "false"):
        return [value, value.lower(), value.title(), value.upper()]
    if whole := re.fullmatch(r"(-?\d+)(\.0)?", value):
        return [whole[1], f"{whole[1]}.0"]
    return [unicodedata.normalize("NFC", value)]


def _typed(value: str, dtype: pl.DataType) -> object:
    """None if no value of that type is written so."""
    try:
        if dtype == pl.Boolean:
            return _TRUTHS.get(value.lower())
        if dtype == pl.Date:
            return date.fromisoformat(value)
        if dtype == pl.Time:
            return time.fromisoformat(value)
        if isinstance(dtype, pl.Datetime):
            moment = pl.Series([datetime.fromisoformat(value)])
            if moment.item().tzinfo is None:
                return moment.dt.replace_time_zone(dtype.time_zone).item()
            return moment.dt.convert_time_zone(dtype.time_zone).item() if dtype.time_zone else None
        number = Decimal(value)
        held = pl.Series([re.sub(r"\.0*$", "", value)]).cast(dtype, strict=False).item()
        return held if dtype.is_float() or held == number else None
    except (ValueError, ArithmeticError, pl.exceptions.ComputeError):
        return None


def _is_matched(parts: FileFrames, condition: Condition) -> bool:
    name, _, value = condition
    rows = (
        frame.filter(_holds(frame, name, [value], path)).select(column_named(name))
        for path, frame in parts.items()
    )
    return any(found.head(1).collect().height for found in rows)


def _report_unmatched(parts: FileFrames, condition: Condition) -> None:
    """Refuse a value that is surely a slip, and warn of any other."""
    name, _, value = condition
    dtypes = {path: frame.collect_schema()[name] for path, frame in parts.items()}
    text = pl.col("text")
    column = pl.concat(frame.select(text=column_named(name).cast(pl.String)) for frame in parts.values())
    column = column.drop_nulls()
    bare = value.strip("'\"")
    alike = text.str.strip_chars().str.to_lowercase() == bare.lower()
    if re.fullmatch(r"-?\d{1,15}(\.\d+)?", bare):  # a float holds that many digits
        alike |= text.cast(pl.Float64, strict=False) == float(bare)
    problem = f"No row has the value in the condition {str(condition)!r}."
    if (near := column.filter(alike).head(1).collect()).height:
        raise OrderestError(f"{problem} Did you mean {near.item()!r}?")
    if first := column.unique(maintain_order=True).head(_VALUES_SHOWN).collect().to_series().to_list():
        problem += f" Column {name!r} has values such as {', '.join(repr(v[:50]) for v in first)}."
    if all(_has_type(dtype, path) and _typed(value, dtype) is None for path, dtype in dtypes.items()):
        raise OrderestError(f"{problem} Write a value of its type, {next(iter(dtypes.values()))}.")
    warnings.warn(problem, UnmatchedCondition, stacklevel=1)
