"""Order keys as numbers or times, and a gap that fits them."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Final

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import FileFrames
from orderest_sql.files.formats import TYPED_FORMATS, format_of
from orderest_sql.files.scratch import Scratch
from orderest_sql.files.times.formats import DIGIT_DATES, digits_pattern, digits_width, looks_like_time
from orderest_sql.files.times.parsing import TIME_FORMAT, bad_value, parse_times
from orderest_sql.layout import NANOSECONDS, Duration, Layout, column_named, is_text

EPOCH_UNITS: Final = {f"epoch_{unit}": NANOSECONDS[unit] for unit in ("s", "ms", "us", "ns")}
_EPOCH_SECONDS: Final = (631_152_000, 4_102_444_800)  # 1990 to 2100: narrow enough to fit one unit only
_EXCEL_DAYS_TO_1970: Final = 25_569
_SAMPLE: Final = 1000


def check_time_format(time_format: str | None) -> None:
    if time_format is not None and "%" not in time_format and time_format not in [*EPOCH_UNITS, "excel"]:
        raise OrderestError(
            f"Cannot read the time format {time_format!r}. Write a strftime format such as "
            f"'%d/%m/%Y %H:%M', or one of {', '.join(EPOCH_UNITS)}, excel."
        )


def parse_key(
    parts: FileFrames, name: str, first_key: bool, time_format: str | None, scratch: Scratch
) -> FileFrames:
    """Read an order key wherever it is text. A key after the first stays text if it is a label."""
    strftime = time_format if first_key and time_format and "%" in time_format else None
    text = column_named(name).cast(pl.String).str.strip_chars().replace("", None)
    if width := digits_width(strftime or ""):
        # As a number, 01022025 has lost its first zero, and as a float it has gained a last one.
        text = text.str.strip_suffix(".0").str.zfill(width)
    todo = {}
    for path, frame in parts.items():
        dtype = frame.collect_schema()[name]
        if is_text(dtype) or (strftime and dtype.is_numeric()):
            todo[path] = frame.with_columns(text)
    samples = (
        frame.select(column_named(name)).drop_nulls().head(_SAMPLE).collect() for frame in todo.values()
    )
    sample = next((found.to_series() for found in samples if found.height), pl.Series(dtype=pl.String))
    times = [value for value in sample if looks_like_time(value)]
    n_numbers = sample.cast(pl.Float64, strict=False).count()

    if strftime and len(sample):
        parts = {**parts, **parse_times(todo, name, sample[0], strftime, scratch)}
    elif len(times) > (n_numbers if first_key else len(sample) / 2):
        parts = {**parts, **parse_times(todo, name, times[0], None, scratch)}
    elif n_numbers < len(sample) and all(f.collect_schema()[name] == pl.Enum for f in parts.values()):
        return parts  # its labels have an order of their own
    elif first_key or n_numbers > len(sample) / 2:
        # Text in a typed file is meant as text, and only the first key cannot be.
        todo = {p: f for p, f in todo.items() if first_key or format_of(p) not in TYPED_FORMATS}
        parts = {**parts, **{path: _parse_numbers(frame, name, path) for path, frame in todo.items()}}
    if first_key and not time_format:
        # Typed files are spared the extra pass.
        _refuse_mixed_epochs({p: f for p, f in parts.items() if format_of(p) not in TYPED_FORMATS}, name)
    if first_key and time_format == "excel":
        return {path: _from_excel_days(frame, name) for path, frame in parts.items()}
    return parts


def _parse_numbers(frame: pl.LazyFrame, name: str, path: Path) -> pl.LazyFrame:
    text = column_named(name)
    real = text.cast(pl.Float64, strict=False)
    bad, whole, grouped, plain = (
        frame.select(
            bad=text.filter(text.is_not_null() & (real.is_null() | real.is_infinite())).first(),
            whole=text.cast(pl.Int64, strict=False).count() == text.count(),
            grouped=text.str.contains(r"^(0|[1-9]\d{0,2}(\.\d{3})?)$").all(),
            plain=text.str.contains(r"^[1-9]\d*$").any(),
        )
        .collect()
        .row(0)
    )
    if bad is not None:
        problem = (
            f"which is not a plain number or a known kind of time. Mend or empty it, or pass {TIME_FORMAT}."
        )
        raise bad_value(path, name, bad, problem)
    if grouped and plain and not whole:
        value = frame.select(text.filter(text.str.contains(".", literal=True)).first()).collect().item()
        raise bad_value(
            path, name, value, "whose point may mark thousands. Save the column as plain numbers."
        )
    return frame.with_columns(text.cast(pl.Int64) if whole else real)


def _refuse_mixed_epochs(parts: FileFrames, name: str) -> None:
    """An export in seconds beside one in milliseconds would sort without complaint, and wrongly."""
    numeric = {path: frame for path, frame in parts.items() if frame.collect_schema()[name].is_numeric()}
    ends = [(end, path) for path, frame in numeric.items() for end in _ends(frame, name) if end is not None]
    if not ends:
        return
    (low, low_path), (high, high_path) = min(ends), max(ends)
    if len({_unit_of(low), _unit_of(high)} - {None}) == 2:
        problem = f"and {low_path} has {low}: epoch times in different units. Export them alike."
        raise bad_value(high_path, name, high, problem)


def _ends(frame: pl.LazyFrame, name: str) -> tuple[Any, ...]:
    return frame.select(low=column_named(name).min(), high=column_named(name).max()).collect().row(0)


def _unit_of(epoch: float) -> int | None:
    """The nanoseconds in a step of a number that looks like an epoch time."""
    earliest, latest = _EPOCH_SECONDS
    return next(
        (unit for unit in EPOCH_UNITS.values() if earliest <= float(epoch) * unit / 1e9 < latest), None
    )


def _from_excel_days(frame: pl.LazyFrame, name: str) -> pl.LazyFrame:
    if not frame.collect_schema()[name].is_numeric():
        return frame
    milliseconds = (column_named(name).cast(pl.Float64).fill_nan(None) - _EXCEL_DAYS_TO_1970) * 86_400_000
    return frame.with_columns(milliseconds.round().cast(pl.Int64).cast(pl.Datetime("ms")))


def fit_gap(events: pl.LazyFrame, layout: Layout, time_format: str | None, source: str) -> Layout:
    """On epoch numbers, restate a duration in their unit. The column stays as it is, at no cost."""
    if not layout.order_by or not events.collect_schema()[layout.order_by[0]].is_numeric():
        return layout
    if time_format is None:
        _refuse_digit_dates(events, layout, source)
    if not isinstance(layout.gap, Duration):
        return layout
    unit = EPOCH_UNITS.get(time_format or "") or _epoch_unit(events, layout.order_by[0], source)
    gap = Fraction(layout.gap.nanoseconds, unit)
    return replace(layout, gap=int(gap) if gap.denominator == 1 else float(gap))


def _refuse_digit_dates(events: pl.LazyFrame, layout: Layout, source: str) -> None:
    """As numbers, dates such as 20251231 have the wrong gaps, and 31122025 also the wrong order."""
    name = layout.order_by[0]
    column = events.select(column_named(name).cast(pl.Int64, strict=False).cast(pl.String)).drop_nulls()
    # Without a gap, the year must come last to do harm, and have four digits for this to be sure.
    formats = [f for f in DIGIT_DATES if layout.gap is not None or "%Y" in f[2:]]
    for rows in (column.head(_SAMPLE).collect().lazy(), column):
        spells = {
            f: pl.first().str.zfill(digits_width(f)).str.contains(digits_pattern(f)).all() & (pl.len() > 0)
            for f in formats
        }
        formats = [f for f, fits in rows.select(**spells).collect().row(0, named=True).items() if fits]
        if not formats:
            return
    raise OrderestError(
        f"{source}: every number in column {name!r} spells a date, such as "
        f"{column.head(1).collect().item()}. Pass {TIME_FORMAT} as {' or '.join(map(repr, formats))}. "
        "To keep them numbers, pass their unit, such as epoch_s."
    )


def _epoch_unit(events: pl.LazyFrame, name: str, source: str) -> int:
    low, high = _ends(events, name)
    if low is None:
        return 1
    if (unit := _unit_of(low)) and unit == _unit_of(high):
        return unit
    raise OrderestError(
        f"{source}: the gap is a duration, but column {name!r} runs from {low} to {high}, which are not "
        f"epoch times in one unit. Give the gap as a number in the column's own unit, or pass {TIME_FORMAT} "
        f"as one of {', '.join(EPOCH_UNITS)}, excel or a strftime format."
    )
