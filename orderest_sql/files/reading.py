"""Files of any format as one lazy table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

import polars as pl

from orderest_sql import progress
from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import FileFrames, with_folder_keys
from orderest_sql.files.conditions import keep_matching, parse_conditions
from orderest_sql.files.finding import is_stream
from orderest_sql.files.formats import format_of
from orderest_sql.files.nulls import with_nulls
from orderest_sql.files.read_errors import naming_damaged_file, naming_file
from orderest_sql.files.readers.delimited import read_delimited
from orderest_sql.files.readers.excel import read_excel
from orderest_sql.files.readers.json_lines import AbsentField, read_json_lines
from orderest_sql.files.readers.typed import (
    parquet_schema,
    read_database,
    read_parquet,
    scan_parquet,
    select_columns,
)
from orderest_sql.files.scratch import Scratch
from orderest_sql.files.source import PIPED_STEM, Files, describe
from orderest_sql.files.stacking import stack
from orderest_sql.files.times.order_keys import check_time_format, fit_gap, parse_key
from orderest_sql.layout import Layout, check_columns, column_named, is_text

_MOST_SCANS: Final = 200  # Polars gives each scan a thread; on 1,000 files, a copy saves a third of the time
_TYPED_READERS: Final = {"Parquet": read_parquet, "DuckDB": read_database}
_READERS: Final = {
    **_TYPED_READERS,
    "CSV": read_delimited,
    "JSON Lines": read_json_lines,
    "Excel": read_excel,
}


@dataclass(frozen=True, kw_only=True)
class _Parsed(Files):
    found: list[Path]
    scratch: Scratch
    events: dict[tuple[str, frozenset[str], tuple[str, ...]], pl.LazyFrame] = field(default_factory=dict)
    """By the state, the columns read, and the order keys among them."""

    def find(self) -> list[Path]:
        return self.found


@contextmanager
def parsed_once(files: Files) -> Iterator[_Parsed]:
    """`files`, for several calls that should not each parse the same columns."""
    if isinstance(files, _Parsed):
        yield files
        return
    with Scratch() as scratch:
        found = [scratch.keep_stream(path) if is_stream(path) else path for path in files.find()]
        try:
            yield _Parsed(**vars(files), found=found, scratch=scratch)
        except OrderestError as error:
            for copy in (path for path in found if path.stem == PIPED_STEM):
                error.args = (str(error).replace(str(copy), PIPED_STEM),)
            raise


@contextmanager
def open_events(files: Files, layout: Layout) -> Iterator[tuple[pl.LazyFrame, Layout]]:
    """The layout's columns in stored order, with order keys parsed, and the layout that fits them."""
    with parsed_once(files) as parsed, naming_damaged_file(paths := parsed.find()):
        key = layout.state, frozenset(layout.columns), layout.order_by
        if key not in parsed.events:
            parsed.events[key] = _parse(paths, layout, files, parsed.scratch)
        events = parsed.events[key]
        layout = fit_gap(events, layout, files.time_format, describe(paths))
        layout.check(events.collect_schema())
        yield events, layout


def _parse(paths: list[Path], layout: Layout, files: Files, scratch: Scratch) -> pl.LazyFrame:
    check_time_format(files.time_format)
    if files.drop_duplicates and not layout.order_by:
        raise OrderestError("Without a time, every repeated event looks like a duplicate. Order by a column.")
    conditions = parse_conditions(files.where)
    names = list(dict.fromkeys([*layout.columns, *(condition.name for condition in conditions)]))
    read = _read_as_one(paths, names, layout, files) or _read_each(paths, names, files, scratch)
    parts: FileFrames = {
        path: with_nulls(frame.select(map(column_named, layout.columns)), layout, files.null, path)
        for path, frame in keep_matching(read, conditions).items()
    }
    for index, name in enumerate(layout.order_by):
        parts = parse_key(parts, name, index == 0, files.time_format, scratch)
    events = stack(parts)
    if files.drop_duplicates:
        events = scratch.keep(events.unique(keep="first", maintain_order=True))
    elif len(parts) > _MOST_SCANS:
        events = scratch.keep(events)
    progress.report("Reading", len(paths), len(paths))
    return events


@contextmanager
def open_table(files: Files) -> Iterator[pl.LazyFrame]:
    """A stored table, such as block counts, with all its columns."""
    with parsed_once(files) as parsed, naming_damaged_file(paths := parsed.find()):
        parts = {}
        for path in paths:
            reader = _TYPED_READERS.get(format_of(path))
            if reader is None:
                raise OrderestError(f"{path} does not keep the types of counts. Use Parquet or DuckDB.")
            with naming_file(path):
                parts[path] = reader(path, None, files, parsed.scratch)
        yield stack(parts)


def _read_as_one(paths: list[Path], names: Sequence[str], layout: Layout, files: Files) -> FileFrames:
    """One scan of alike Parquet files, unless it has times to parse: a bad one's error names its file.

    On 400 files that saves a quarter of the time, and a temporary copy.
    """
    if len(paths) == 1 or files.table or files.time_format or set(map(format_of, paths)) != {"Parquet"}:
        return {}
    schemas = []
    for path in paths:
        with naming_file(path):
            schemas.append(parquet_schema(path))
    if any(schema is None or schema != schemas[0] for schema in schemas):
        return {}
    frame = select_columns(scan_parquet(paths), names, paths[0])
    if len(frame.collect_schema()) < len(names):
        return {}  # the rest are in the names of folders
    _check_scalars(frame, names, paths[0])
    return {} if any(is_text(frame.collect_schema()[name]) for name in layout.order_by) else {paths[0]: frame}


def _check_scalars(frame: pl.LazyFrame, names: Sequence[str], path: Path) -> None:
    try:
        check_columns(names, frame.collect_schema())
    except OrderestError as error:
        raise OrderestError(f"{path}: {error}") from None


def _read_each(paths: list[Path], names: Sequence[str], files: Files, scratch: Scratch) -> FileFrames:
    if files.table is not None and not {"DuckDB", "Excel"} & set(map(format_of, paths)):
        raise OrderestError(f"Only a DuckDB database or a workbook has tables, not {paths[0]}. Drop --table.")
    parts, absences = {}, []
    for done, path in enumerate(paths):
        progress.report("Reading", done, len(paths))
        with naming_file(path):
            try:
                parts[path] = _READERS[format_of(path)](path, names, files, scratch)
            except AbsentField as absence:
                parts[path] = absence.rest
                absences.append(absence)
        parts[path] = with_folder_keys(parts[path], names, path)
        _check_scalars(parts[path], names, path)
    for name in names:
        if sum(name in absence.errors for absence in absences) == len(paths):
            raise absences[0].errors[name]
    return parts
