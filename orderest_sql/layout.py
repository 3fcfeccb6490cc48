"""Which columns of a table describe its events, checked once for every engine."""

import enum
import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from fractions import Fraction
from typing import Final, TypeAlias

import numpy as np
import polars as pl

from orderest_sql.errors import OrderestError, unknown_name


class RowOrder(enum.Enum):
    ROW_ORDER = "ROW_ORDER"

    def __repr__(self) -> str:
        return "ROW_ORDER"


ROW_ORDER: Final = RowOrder.ROW_ORDER
"""In `order_by`, alone or last: the order of the rows as stored."""

ColumnNames: TypeAlias = str | Sequence[str] | None
OrderBy: TypeAlias = str | RowOrder | Sequence[str | RowOrder] | None
Gap: TypeAlias = timedelta | str | float | None

NANOSECONDS: Final = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
    "d": 86400 * 10**9,
    "w": 7 * 86400 * 10**9,
}
_SPELT_OUT = {
    "ns": ["nanosecond"],
    "us": ["microsecond", "usec"],
    "ms": ["millisecond", "msec"],
    "s": ["second", "sec"],
    "m": ["minute", "min"],
    "h": ["hour", "hr"],
    "d": ["day"],
    "w": ["week"],
}

# The grammar of a duration, which the SQL macros are given too. A clock, as in "1 day 02:00:00", is first
# rewritten in units. A lone capital M is no unit, as it often stands for months.
_WORDS = {
    word + end: NANOSECONDS[unit] for unit in _SPELT_OUT for word in _SPELT_OUT[unit] for end in ("s", "")
}
DURATION_UNITS: Final = _WORDS | NANOSECONDS
DURATION_PART: Final = rf"\s*(\d+(?:\.\d+)?)\s*((?i:{'|'.join(_WORDS)})|{'|'.join(NANOSECONDS)})\s*"
CLOCK: Final = r"(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*$"
CLOCK_IN_UNITS: Final = r"\1h\2m0\3s"
DURATION_HELP: Final = (
    'gap must be a duration such as "30m", "1h30m" or "30 minutes", or a number, and not negative. '
    "Months and years vary in length, so give those in days."
)


@dataclass(frozen=True)
class Duration:
    """Elapsed time. Unlike `timedelta`, it keeps nanoseconds."""

    nanoseconds: int


@dataclass(frozen=True)
class Layout:
    """The event-describing arguments of a call. With `row_order`, stored order is the last order key."""

    state: str
    by: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()
    row_order: bool = False
    session: tuple[str, ...] = ()
    gap: Duration | float | None = None

    @classmethod
    def parse(
        cls, state: str | None, by: ColumnNames, order_by: OrderBy, session: ColumnNames, gap: Gap
    ) -> "Layout":
        if not isinstance(state, str):
            raise OrderestError(f'state must name the column of states, as in state="page"; got {state!r}.')
        keys = (
            [] if order_by is None else list(order_by) if isinstance(order_by, list | tuple) else [order_by]
        )
        row_order = bool(keys) and keys[-1] is ROW_ORDER
        named_keys = keys[:-1] if row_order else keys
        if any(key is ROW_ORDER for key in named_keys):
            raise OrderestError("ROW_ORDER leaves no ties for later keys. Put it last in order_by.")
        if gap is not None and row_order and not named_keys:
            raise OrderestError("gap is measured on the first order_by column. Put one before ROW_ORDER.")
        return cls(
            state,
            column_names("by", by),
            column_names("order_by", named_keys),
            row_order,
            column_names("session", session),
            parse_gap(gap),
        )

    @property
    def columns(self) -> list[str]:
        """Every column that is read, once each."""
        return list(dict.fromkeys([*self.by, *self.session, *self.order_by, self.state]))

    def with_row_column(self) -> "Layout":
        """Row order as a last `order_by` column, whose name is too long to be one of the others."""
        name = "row" + "_" * max(map(len, self.columns))
        return replace(self, order_by=(*self.order_by, name), row_order=False)

    def has_lists(self, schema: Mapping[str, pl.DataType]) -> bool:
        """Whether each row is a session, with a list of its states."""
        return isinstance(schema.get(self.state), pl.List | pl.Array)

    def of_lists(self, schema: Mapping[str, pl.DataType]) -> "Layout":
        """The layout of such a table once it is long, with two new columns: `list_number` and `list_step`."""
        check_columns([*self.by, *self.session, *self.order_by], schema)
        if self.gap is not None:
            raise OrderestError(
                f"Each row of {self.state!r} is a whole session, whose steps have no times. Drop gap."
            )
        number, step = free_name("session", schema), free_name("step", schema)
        order_by = (*self.order_by, *[number] * self.row_order, step)
        return replace(self, order_by=order_by, row_order=False, session=(*self.session, number))

    @property
    def list_number(self) -> str:
        """After `of_lists`, the column of each list's row number, from 0."""
        return self.session[-1]

    @property
    def list_step(self) -> str:
        """After `of_lists`, the column of each state's place in its list, from 0."""
        return self.order_by[-1]

    def check(self, schema: Mapping[str, pl.DataType]) -> None:
        """Refuse a table that this layout does not fit."""
        check_columns(self.columns, schema)
        if self.row_order and not self.order_by:
            return
        if not self.order_by:
            raise OrderestError(
                'order_by is required, because a table has no order of its own. Pass order_by="ts" '
                "with your time column, or order_by=oe.ROW_ORDER if the rows are stored in order. "
                f"If each row is a whole path, make it a list: pl.col({self.state!r}).str.split(' > ')."
            )
        name, dtype = self.order_by[0], schema[self.order_by[0]]
        if is_text(dtype) and dtype != pl.Enum:
            raise OrderestError(
                f"The first order_by column, {name!r}, is text, and times sorted as text come out wrong. "
                f"Parse it first: pl.col({name!r}).str.to_datetime() in Polars, "
                "or CAST(... AS TIMESTAMP) in SQL."
            )
        if self.gap is None or dtype == pl.Null:
            return
        if dtype.is_temporal():
            if not isinstance(self.gap, Duration):
                raise OrderestError(
                    f"gap={self.gap!r} has no unit, but {name!r} holds times. "
                    'Pass a duration: gap="30m", or gap := INTERVAL 30 MINUTE in SQL.'
                )
        elif not dtype.is_numeric():
            raise OrderestError(f"gap needs times or numbers in {name!r}, which is {dtype}. Drop gap.")
        elif isinstance(self.gap, Duration):
            raise OrderestError(
                f"gap is a duration, but {name!r} holds plain numbers. "
                "Pass gap as a number in the column's own unit, or cast the column to a time."
            )

    def gap_in_units(self, dtype: pl.DataType) -> float:
        """`gap` in the physical units of a first order key of this type, rounded down if those are whole."""
        assert self.gap is not None
        if isinstance(self.gap, Duration):
            unit = "d" if dtype == pl.Date else getattr(dtype, "time_unit", "ns")
            return self.gap.nanoseconds // NANOSECONDS[unit]
        if dtype.is_float():
            return float(self.gap)
        scale = dtype.scale if isinstance(dtype, pl.Decimal) else 0
        return math.floor(Fraction(str(self.gap)) * Fraction(10) ** scale)


def column_names(argument: str, columns: object) -> tuple[str, ...]:
    """A column name, a list of them or None, as a tuple without repeats."""
    names = [] if columns is None else columns if isinstance(columns, list | tuple) else [columns]
    if not all(isinstance(name, str) for name in names):
        raise OrderestError(f"{argument} must be a column name or a list of column names; got {columns!r}.")
    return tuple(dict.fromkeys(map(str, names)))


def check_columns(names: Sequence[str], schema: Mapping[str, pl.DataType]) -> None:
    """Refuse names that are not scalar columns of `schema`."""
    for name in names:
        if name not in schema:
            raise unknown_name("column", name, schema)
        if schema[name].is_nested() or schema[name] == pl.Object:
            raise OrderestError(
                f"Column {name!r} is {schema[name]}, but one plain value per row is needed. "
                "Select a field of it, explode it or cast it first."
            )


def present_columns(names: Sequence[object], wanted: Sequence[str]) -> list[str]:
    """Those of `wanted` that a table has. Refuses a name that it has twice."""
    for name in wanted:
        if names.count(name) > 1:
            raise OrderestError(f"More than one column is named {name!r}. Rename or drop the others.")
    return [name for name in wanted if name in names]


def parse_gap(gap: object) -> Duration | float | None:
    if gap is None:
        return None
    if isinstance(gap, str):
        text = re.sub(CLOCK, CLOCK_IN_UNITS, gap)
        if not re.fullmatch(f"(?:{DURATION_PART})+", text):
            raise OrderestError(f"Cannot read gap={gap!r}. {DURATION_HELP}")
        parts = re.findall(DURATION_PART, text)
        return Duration(sum(int(Fraction(amount) * DURATION_UNITS[unit.lower()]) for amount, unit in parts))
    if isinstance(gap, np.timedelta64):
        return parse_gap(f"{gap // np.timedelta64(1, 'ns')}ns" if gap.dtype.str[-2] not in "MY" else str(gap))
    if isinstance(gap, timedelta) and gap >= timedelta(0):
        finer = getattr(gap, "nanoseconds", 0)  # as pandas' has
        return Duration(gap // timedelta(microseconds=1) * 1000 + finer)
    if isinstance(gap, numbers.Real) and not isinstance(gap, bool) and 0 <= float(gap) < math.inf:
        return int(gap) if isinstance(gap, numbers.Integral) else float(gap)
    raise OrderestError(
        f'gap must be a duration such as "30m", a timedelta or a number, and not negative; got {gap!r}.'
    )


def column_named(name: str) -> pl.Expr:
    """`pl.col`, for a name that Polars might take for a pattern."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$") if is_pattern else pl.col(name)


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def free_name(name: str, taken: Iterable[str]) -> str:
    """`name`, with underscores after it until it is none of those taken, in any case."""
    lowered = {other.lower() for other in taken}
    while name.lower() in lowered:
        name += "_"
    return name


def key_names(by: Sequence[str], result_columns: Collection[str]) -> list[str]:
    """The names of the `by` columns in a result: one that clashes gets the suffix `_by`."""
    # DuckDB and Spark ignore case in names, so clashes do too.
    results = {name.lower() for name in result_columns}
    taken = results | {name.lower() for name in by}
    names = []
    for name in by:
        if name.lower() in results:
            while name.lower() in taken:
                name += "_by"
            taken.add(name.lower())
        names.append(name)
    return names
