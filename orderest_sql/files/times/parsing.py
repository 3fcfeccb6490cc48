"""Text to times, with every value either read or named in an error."""

import re
from pathlib import Path
from typing import Final

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import FileFrames
from orderest_sql.files.scratch import Scratch
from orderest_sql.files.times.formats import (
    UNSURE_DATE,
    UNSURE_DATE_FORMAT,
    TimeFormat,
    date_readings,
    time_format_of,
)
from orderest_sql.layout import column_named

TIME_FORMAT: Final = "--time-format (time_format= in oe.Files)"
_YEARS: Final = (1678, 2261)  # what nanoseconds in 64 bits can hold


def bad_value(path: Path, name: str, value: object, problem: str) -> OrderestError:
    return OrderestError(f"{path}: column {name!r} has the value {str(value)[:200]!r}, {problem}")


def parse_times(
    parts: FileFrames, name: str, first: str, time_format: str | None, scratch: Scratch
) -> dict[Path, pl.LazyFrame]:
    """Read column `name` as times like its `first` value, or in `time_format`."""
    if time_format is None:
        given, date_format = None, _settle_date_order(parts, name)
    elif re.fullmatch(UNSURE_DATE_FORMAT, time_format):
        given, date_format = None, time_format  # the time of day is still read as it comes
    else:
        given, date_format = TimeFormat.given(time_format), ""
    parsed = {}
    for path, frame in parts.items():
        parser = _Parser(path, name, first, given, date_format)
        frame = frame.with_columns(column_named(name).map_batches(parser, parser.dtype, is_elementwise=True))
        parsed[path] = scratch.keep(frame)
        if parser.error:
            raise parser.error
    return parsed


def _settle_date_order(parts: FileFrames, name: str) -> str:
    """The one format that reads every date such as 01/02/2025, in all the files."""
    dates: dict[str, Path] = {}
    for path, frame in parts.items():
        # Ten characters hold any such date, and leave few distinct values.
        starts = frame.select(column_named(name).str.head(10)).drop_nulls().unique(maintain_order=True)
        start = starts.collect().to_series()
        unsure = start.str.extract(UNSURE_DATE)
        if 0 < unsure.null_count() < len(unsure):
            # A spreadsheet leaves such a mix when it has swapped day and month wherever it could.
            problem = f"beside dates like {unsure.drop_nulls()[0]!r}. Write them all in one way."
            raise bad_value(path, name, _first_starting(frame, name, start.filter(unsure.is_null())), problem)
        dates |= dict.fromkeys(unsure.drop_nulls(), path)
    if not dates:
        return ""
    values = pl.Series(list(dates))
    unread = {
        f: values.filter(values.str.to_date(f, strict=False).is_null()) for f in date_readings(values[0])
    }
    fitting = [format for format, left in unread.items() if left.is_empty()]
    if len(fitting) == 1:
        return fitting[0]
    culprits = values if fitting else min(unread.values(), key=len)
    path = dates[culprits[0]]
    value = _first_starting(parts[path], name, culprits)
    if not fitting:
        raise bad_value(path, name, value, "which is no date in the order that the others have. Mend it.")
    choices = " or ".join(map(repr, fitting))
    problem = f"and all its dates read equally well in another order. Pass {TIME_FORMAT} as {choices}."
    raise bad_value(path, name, value, problem)


def _first_starting(frame: pl.LazyFrame, name: str, starts: pl.Series) -> str:
    return str(
        frame.select(column_named(name))
        .filter(column_named(name).str.starts_with(starts[0]))
        .head(1)
        .collect()
        .item()
    )


class _Parser:
    """Reads a batch in one pass for each format in it, taken from the first value still unread."""

    def __init__(self, path: Path, name: str, first: str, given: TimeFormat | None, date_format: str) -> None:
        self.path, self.name, self.first, self.given, self.date_format = path, name, first, given, date_format
        self.model = self._format_of(first)
        zone = "UTC" if self.model.has_zone else None
        self.dtype = pl.Datetime("ns", zone) if self.model.has_date else pl.Time()
        self.error: OrderestError | None = None

    def __call__(self, text: pl.Series) -> pl.Series:
        times = pl.repeat(None, len(text), dtype=self.dtype, eager=True)
        unread = text.is_not_null().arg_true()
        # The error waits for the end of the query, since Polars would add its plan to the message.
        try:
            while len(unread) and not self.error:
                read = self._read_like_first(text.gather(unread))
                times = read if len(read) == len(text) else times.scatter(unread, read)
                unread = unread.filter(read.is_null())
        except OrderestError as error:
            self.error = error
        return times

    def _format_of(self, value: str) -> TimeFormat:
        format = self.given or time_format_of(value, self.date_format)
        if format is None:
            raise self._unreadable(value)
        return format

    def _unreadable(self, value: str) -> OrderestError:
        if self.given:
            problem = f"which does not fit the time format {self.given.pattern!r}. Mend one or the other."
        else:
            problem = f"which is not a known kind of time. Mend or empty it, or pass {TIME_FORMAT}."
        return bad_value(self.path, self.name, value, problem)

    def _read_like_first(self, text: pl.Series) -> pl.Series:
        value = text[0]
        format = self._format_of(value)
        if (format.has_date, format.has_zone) != (self.model.has_date, self.model.has_zone):
            lacking = "time zone" if format.has_date == self.model.has_date else "date"
            problem = f"beside {self.first!r}, and only one of them has a {lacking}. Give all or none one."
            raise bad_value(self.path, self.name, value, problem)
        written = text
        if "," in value:
            text = text.str.replace(r"(:\d\d:\d\d),(\d)", "${1}.${2}")
        try:
            times = self._read(text, format)
        except pl.exceptions.PolarsError as error:
            raise self._unreadable(value) from error
        if times[0] is None:
            raise self._unreadable(value)
        if not format.has_date:
            return times
        outside = ~times.dt.year().is_between(*_YEARS)
        if outside.any():
            problem = f"which is outside the years {_YEARS[0]} to {_YEARS[1]}. Mend or empty it."
            raise bad_value(self.path, self.name, written.filter(outside)[0], problem)
        if text.str.contains(r"\.\d{7}").any():
            return self._read(text, format, exact=True)
        return times.dt.cast_time_unit("ns")

    def _read(self, text: pl.Series, format: TimeFormat, exact: bool = False) -> pl.Series:
        if "%H" in format.pattern and "%M" not in format.pattern:  # Polars wants both or neither
            text, format = text + " 00", format._replace(pattern=f"{format.pattern} %M")
        if not format.has_date:
            return text.str.to_time(format.pattern, strict=False)
        # Microseconds come first, because a year out of range wraps around silently in nanoseconds.
        zone = "UTC" if format.has_zone else None
        return text.str.to_datetime(
            format.pattern, time_unit="ns" if exact else "us", time_zone=zone, strict=False, cache=False
        )
