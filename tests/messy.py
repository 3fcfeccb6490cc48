"""Seeded messy tables, and a way to compare any route's result with the oracle's.

`case(seed)` goes round the column types in turn, so `EVERY_TYPE` seeds try each type in each role.
"""

import math
import random
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa

from orderest_sql.engines.duckdb.quoting import quote_name
from orderest_sql.layout import NANOSECONDS, ROW_ORDER

WORDS = ["b", "B", "", "é", "a'b", "a\0", "a", "a word too long to be inlined"]
NEW_YEAR = datetime(2025, 1, 1)
VALUES = [
    pl.Series(WORDS),
    pl.Series(WORDS, dtype=pl.Categorical),
    pl.Series(WORDS[:5], dtype=pl.Enum(WORDS[:5])),
    pl.Series([word.encode() for word in WORDS] + [b"\xff", b"\x01"]),
    pl.Series([True, False]),
    pl.Series([127, -128, 0, -1, 1], dtype=pl.Int8),
    pl.Series([255, 0, 128, 1], dtype=pl.UInt8),
    pl.Series([10, 9, 100, -5, 0], dtype=pl.Int32),
    pl.Series([2**63 - 1, 2**63 - 2, -(2**63), 0]),
    pl.Series([2**64 - 1, 2**64 - 2, 2**63, 0], dtype=pl.UInt64),
    pl.Series([0.0, -0.0, math.nan, -math.nan, math.inf, -1.5, 0.1]),
    pl.Series([0.0, -0.0, math.nan, -math.inf, 0.1], dtype=pl.Float32),
    pl.Series([Decimal("0.10"), Decimal("-0.10"), Decimal("10.00"), Decimal("9.99")], dtype=pl.Decimal(9, 2)),
    pl.Series([date(2025, 1, 1), date(1969, 12, 31), date(9999, 12, 31)]),
    pl.Series([time(0), time(23, 59, 59), time(12, 0, 0, 1)]),
    pl.Series([timedelta(0), timedelta(days=1), timedelta(microseconds=-1)]),
    pl.Series([NEW_YEAR, NEW_YEAR + timedelta(hours=1)]).dt.replace_time_zone("Asia/Kolkata"),
    pl.Series([10**18, 10**18 + 1, 10**18 + 2]).cast(pl.Datetime("ns")),
]


def quote_text(text):
    return "'" + text.replace("'", "''") + "'"


class Clock(NamedTuple):
    """A first order key: it starts at `low`, ticks by `step` and stops at `high`, in physical units."""

    dtype: pl.DataType
    low: float
    step: float
    high: float


HOUR = 3600 * 10**6
BEFORE_CLOCKS_CHANGE = int(datetime(2025, 10, 24, tzinfo=UTC).timestamp()) * 10**6
CLOCKS = [
    Clock(pl.Int64, -(2**63), 1, 2**63 - 1),
    Clock(pl.Int64, 2**62, 1, 2**63 - 1),
    Clock(pl.Int8, -128, 1, 127),
    Clock(pl.UInt8, 0, 1, 255),
    Clock(pl.Int16, -(2**15), 100, 2**15 - 1),
    Clock(pl.UInt64, 2**63 - 20, 1, 2**64 - 1),
    Clock(pl.Float64, -1.0, 0.1, math.inf),
    Clock(pl.Float32, -1.0, 0.1, math.inf),
    Clock(pl.Decimal(18, 2), 10**17, 10, 10**18 - 1),
    Clock(pl.Date, -20, 1, 2_932_896),
    Clock(pl.Time, 0, 10**9, 86_399 * 10**9),
    Clock(pl.Duration("us"), -HOUR, 8 * HOUR, 10**15),
    Clock(pl.Datetime("ms"), -5, 1, 253_402_214_400_000),
    Clock(pl.Datetime("us"), 0, HOUR, 10**16),
    Clock(pl.Datetime("us", "Europe/Berlin"), BEFORE_CLOCKS_CHANGE, 8 * HOUR, 2 * 10**15),
    Clock(pl.Datetime("ns"), 10**18, 1000, 2 * 10**18),
    Clock(pl.Datetime("ns"), 10**18, 501, 2 * 10**18),
]
EVERY_TYPE = max(len(VALUES), len(CLOCKS))

NAMES = [
    *(
        "user id",
        'say "hi"',
        "it's",
        "case:concept:name",
        "a.b",
        "straße",
        "{state}",
        "#",
        "$$",
        "*",
        "^a.*$",
    ),
    *("select", "order", "group", "user", "by", "session", "row", "rank", "code", "place", "key0", "by1"),
    *("k", "k_by", "state", "context", "Count", "frequency", "n_events", "bic_order", "delta", "source"),
]


@dataclass(frozen=True)
class Case:
    frame: pl.DataFrame
    state: str
    by: list
    order_by: list
    session: list
    gap: object  # as a caller would pass it
    plain_gap: object  # in the units of `plain`
    options: dict

    @property
    def layout(self):
        return {"by": self.by, "order_by": self.order_by, "session": self.session, "gap": self.gap}

    def expected(self, function, **options):
        """The result of a function of `naive`."""
        # As an order key, an enum is its place in the declared order.
        columns = [
            c.to_physical() if c.name in self.order_by and c.dtype == pl.Enum else c for c in self.frame
        ]
        return function(
            plain(pl.DataFrame(columns)), self.state, **self.layout | {"gap": self.plain_gap} | options
        )

    def connect(self):
        """A database with this table as `events`, and with settings that a careless query would trip over."""
        con = duckdb.connect(config={"threads": 2})
        con.execute("SET default_order = 'desc'; SET default_null_order = 'nulls_first'")
        con.execute("SET TimeZone = 'Europe/Berlin'; SET integer_division = true")
        columns = []
        for place, (name, dtype) in enumerate(self.frame.schema.items(), 1):
            cast = " COLLATE NOCASE" if dtype == pl.String else ""
            if isinstance(dtype, pl.Enum):
                cast = f"::ENUM({', '.join(map(quote_text, dtype.categories))})"
            columns.append(f"#{place}{cast} AS {quote_name(name)}")
        con.register("arrow", self.frame.to_arrow())
        con.execute(f"CREATE TABLE events AS SELECT {', '.join(columns)} FROM arrow")
        con.unregister("arrow")
        return con

    @property
    def sql_order_by(self):
        return ["rowid" if key is ROW_ORDER else key for key in self.order_by]

    @property
    def sql_gap(self):
        if isinstance(self.gap, str | timedelta):
            return f"to_microseconds({int(self.plain_gap) // 1000})"
        return "NULL" if self.gap is None else str(self.gap)


def _states(rng, length, n_states):
    """Noise, a cycle, a sticky chain or a second-order one."""
    period, noise = rng.choice([(1, 1), (1, 0.2), (2, 0.1), (2, 0), (3, 0), (3, 0.05), (7, 0)])
    states = []
    for _ in range(length):
        is_fresh = len(states) < period or rng.random() < noise
        states.append(rng.randrange(n_states) if is_fresh else states[-period])
    return states


def _clock_column(clock, physical):
    if isinstance(clock.dtype, pl.Decimal):
        return pl.Series([None if v is None else Decimal(v).scaleb(-2) for v in physical], dtype=clock.dtype)
    storage = pl.Int64 if clock.dtype.is_temporal() else clock.dtype
    return pl.Series(physical, dtype=storage).cast(clock.dtype)


def _gap(rng, clock):
    """A gap of about three ticks, for the caller and for the oracle."""
    ticks = rng.choice([3, 3, Fraction(5, 2)])
    if clock.dtype.is_temporal():
        # Whole microseconds, which is all that an INTERVAL holds.
        microseconds = int(ticks * clock.step * _nanoseconds(clock.dtype)) // 1000
        return rng.choice([f"{microseconds}us", timedelta(microseconds=microseconds)]), microseconds * 1000
    if isinstance(clock.dtype, pl.Decimal):
        gap = float(Fraction(ticks * clock.step, 100))
        return gap, Decimal(str(gap))
    return (ticks * clock.step if ticks == 3 else float(ticks * clock.step),) * 2


@cache
def case(seed):
    rng = random.Random(seed)
    clock = CLOCKS[seed % len(CLOCKS)]
    state, by, session, tiebreak = (VALUES[(seed + shift) % len(VALUES)] for shift in (0, 5, 9, 14))
    pools = {"state": state, "by": by, "session": session, "tiebreak": tiebreak}
    pools |= {"by2": rng.choice(VALUES), "session2": rng.choice(VALUES)}
    # The first round of types leaves no role out, and later rounds leave out any.
    roles = [role for role in pools if role == "state" or seed < EVERY_TYPE or rng.random() < 0.6]
    roles = [role for role in roles if not role.endswith("2") or rng.random() < 0.4]
    mess = rng.choice([0.02, 0.02, 0.15] if seed < EVERY_TYPE else [0, 0.02, 0.15, 0.5])

    def pick(role, chance_of_null):
        return None if rng.random() < chance_of_null else rng.randrange(len(pools[role]))

    rows = []
    for group in range(rng.randint(2, 7)):
        keys, tick = {"by": pick("by", 0.2), "by2": pick("by2", 0.2)}, 0
        for _ in range(1 if group == 0 else rng.randint(1, 3)):
            keys |= {"session": pick("session", 0.05), "session2": pick("session2", 0.05)}
            tick = rng.choice([0, 1, tick]) if "session" in roles else tick
            length = 1 if group == 0 else rng.choice([2, 5, 30, 120])
            for step, x in enumerate(_states(rng, length, rng.randint(2, len(state))), 1):
                tick += 0 if rng.random() < mess else rng.choices([1, 3, 4], [30, 3, 1])[0]
                now = min(clock.low + tick * clock.step, clock.high)
                now = clock.high if step == length and rng.random() < 0.3 else now
                if rng.random() < mess / 2:
                    now = rng.choice([None, math.nan]) if clock.dtype.is_float() else None
                row = keys | {"clock": now, "tiebreak": pick("tiebreak", mess / 2)}
                rows.append(row | {"state": None if rng.random() < mess / 2 else x})
    if rng.random() < 0.75:
        rng.shuffle(rows)

    columns = {
        role: pools[role].gather(pl.Series([r[role] for r in rows], dtype=pl.UInt32)) for role in roles
    }
    columns["clock"] = _clock_column(clock, [row["clock"] for row in rows])
    names = dict(zip(columns, rng.sample(NAMES, len(columns)), strict=True))
    frame = pl.DataFrame([columns[role].alias(names[role]) for role in rng.sample(list(names), len(names))])

    def named(*wanted):
        return [names[role] for role in wanted if role in names]

    order_by = named("clock", "tiebreak") + [ROW_ORDER] * (rng.random() < 0.25)
    gap = _gap(rng, clock) if seed < EVERY_TYPE or rng.random() < 0.4 else (None, None)
    if gap[0] is None and rng.random() < 0.15:
        order_by = [ROW_ORDER]
    keys = named("by", "by2"), order_by, named("session", "session2")
    return Case(frame, names["state"], *keys, *gap, _options(rng))


def _options(rng):
    max_order = rng.choice([1, 2, 3, 3, 5, 8])
    options = {
        "common_sample": True,
        "parameters": "observed",
        "alpha": rng.choice([0.05, 0.5, 3.0]),
        "prior": [rng.choice([0, 0.5, 4]) for _ in range(max_order)] + [1],
        "gamma": rng.choice([0.4, 0.8]),
        "beta": 0.09,
    }
    return {"max_order": max_order} | {name: value for name, value in options.items() if rng.random() < 0.3}


def _nanoseconds(dtype):
    return NANOSECONDS["d" if dtype == pl.Date else getattr(dtype, "time_unit", "ns")]


def _plain_values(column):
    dtype = column.dtype.inner if column.dtype == pl.List else column.dtype
    if not dtype.is_temporal():
        return column.to_list()

    def scaled(value):
        if isinstance(value, list):
            return [scaled(item) for item in value]
        return None if value is None else value * _nanoseconds(dtype)

    return scaled(column.alias("").to_physical().to_list())


def plain(table):
    """Any kind of table as a list of dicts. Times become nanoseconds, which Python's own types would lose."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    elif isinstance(table, duckdb.DuckDBPyRelation):
        # Polars cannot read DuckDB's intervals.
        casts = {"INTERVAL": "epoch_ns(#{})", "INTERVAL[]": "[epoch_ns(x) FOR x IN #{}]"}
        columns = [
            f"{casts.get(str(kind), '#{}').format(place)} AS {quote_name(name)}"
            for place, (name, kind) in enumerate(zip(table.columns, table.types, strict=True), 1)
        ]
        table = table.select(", ".join(columns)).to_arrow_table()
    elif isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table)
    if isinstance(table, pa.Table):
        table = pl.DataFrame([pl.Series(name, table[name]) for name in table.column_names])
    columns = [_plain_values(column) for column in table.iter_columns()]
    return [dict(zip(table.columns, values, strict=True)) for values in zip(*columns, strict=True)]


def _same(actual, expected):
    if isinstance(actual, float) and isinstance(expected, float):
        both_nan = math.isnan(actual) and math.isnan(expected)
        return both_nan or math.isclose(actual, expected, rel_tol=1e-7, abs_tol=1e-7)
    return actual == expected


def assert_rows(actual, expected, extra=()):
    """The same rows and columns, in the same order. `actual` may also have the columns in `extra`."""
    actual = actual if isinstance(actual, list) else plain(actual)
    for place, (got, wanted) in enumerate(zip(actual, expected, strict=False)):
        assert [name for name in got if name in wanted or name not in extra] == list(wanted)
        wrong = {name: (got[name], wanted[name]) for name in wanted if not _same(got[name], wanted[name])}
        assert not wrong, f"row {place} has (actual, expected) {wrong}, in {wanted}"
    assert len(actual) == len(expected)
