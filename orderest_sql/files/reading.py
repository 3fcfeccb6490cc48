"""Files of any format as one lazy table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Final, NamedTuple

import polars as pl

from orderest_sql import progress
from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import THE_REST, FileFrames, with_folder_keys
from orderest_sql.files.conditions import keep_matching, parse_conditions
from orderest_sql.files.finding import is_stream
from orderest_sql.files.formats import TYPED_FORMATS, format_of
from orderest_sql.files.nulls import with_nulls
from orderest_sql.files.paths import split_paths, with_range_joined, without_padding
from orderest_sql.files.read_errors import naming_damaged_file, naming_file
from orderest_sql.files.readers.delimited import read_delimited
from orderest_sql.files.readers.excel import read_excel
from orderest_sql.files.readers.json_lines import AbsentField, read_json_lines
from orderest_sql.files.readers.lines import read_lines
from orderest_sql.files.readers.typed import (
    parquet_schema,
    read_database,
    read_parquet,
    scan_parquet,
    select_columns,
)
from orderest_sql.files.readers.xes import read_xes
from orderest_sql.files.scratch import Scratch
from orderest_sql.files.source import LINE, PIPED_STEM, Files, describe
from orderest_sql.files.stacking import stack, with_same_columns
from orderest_sql.files.times.order_keys import check_time_format, fit_gap, parse_key
from orderest_sql.layout import Layout, check_columns, column_named, is_text
from orderest_sql.pipeline.advice import on_paths
from orderest_sql.pipeline.lists import unlisted
from orderest_sql.pipeline.preparing import Preparation, prepared_events

_MOST_SCANS: Final = 200  # Polars gives each scan a thread; on 1,000 files, a copy saves a third of the time
_TYPED_READERS: Final = {"Parquet": read_parquet, "DuckDB": read_database}
_READERS: Final = {
    **_TYPED_READERS,
    "CSV": read_delimited,
    "JSON Lines": read_json_lines,
    "Excel": read_excel,
    "XES": read_xes,
}


class Origin(NamedTuple):
    """The files that a table of events was read from."""

    files: Files
    paths: list[Path]
    unprepared: tuple[pl.LazyFrame, Layout] | None  # the rows as the user has them, if `files` tidied them

    @property
    def lacks_types(self) -> bool:
        return any(format_of(path) not in TYPED_FORMATS for path in self.paths)


@contextmanager
def _found(files: Files) -> Iterator[tuple[list[Path], Scratch]]:
    """The paths, with a copy in place of each stream. Errors inside the block name the user's file."""
    with Scratch() as scratch:
        paths = [scratch.keep_stream(path) if is_stream(path) else path for path in files.find()]
        try:
            with naming_damaged_file(paths):
                yield paths, scratch
        except OrderestError as error:
            for copy in (path for path in paths if path.stem == PIPED_STEM):
                error.args = (str(error).replace(str(copy), PIPED_STEM),)
            raise


@contextmanager
def open_events(
    files: Files, layout: Layout, extra: Sequence[str] = ()
) -> Iterator[tuple[pl.LazyFrame, Layout, Origin]]:
    """The layout's and any `extra` columns as a long table, with order keys parsed, and its layout."""
    preparation = Preparation(files.merge_repeats, files.top_states, files.end, files.weight)
    columns = list(dict.fromkeys([*layout.columns, *extra, *preparation.columns]))
    with _found(files) as (paths, scratch):
        events = _parse(paths, layout, columns, files, scratch)
        if layout.has_lists(schema := events.collect_schema()):
            layout = layout.of_lists(schema)
            events = unlisted(events, layout)
        _refuse_unordered(events, layout)
        layout = fit_gap(events, layout, files.time_format, describe(paths))
        layout.check(events.collect_schema())
        if preparation == Preparation():
            yield events, layout, Origin(files, paths, None)
        else:
            prepared, fitted = prepared_events(events, layout, preparation)
            yield scratch.keep(prepared), fitted, Origin(files, paths, (events, layout))


def _refuse_unordered(events: pl.LazyFrame, layout: Layout) -> None:
    if not (layout.order_by or layout.row_order):
        raise OrderestError(
            "Events need an order. Pass --order-by with your time column, or --row-order if the rows are "
            "stored in order (order_by= in Python). "
            + (on_paths(events, layout.state, in_files=True) or "If each row is a whole path, pass --split.")
        )


def _parse(
    paths: list[Path], layout: Layout, columns: list[str], files: Files, scratch: Scratch
) -> pl.LazyFrame:
    check_time_format(files.time_format)
    if files.drop_duplicates and not layout.order_by:
        raise OrderestError("Without a time, every repeated event looks like a duplicate. Order by a column.")
    conditions = parse_conditions(files.where)
    state = layout.state
    names = list(dict.fromkeys([state, *columns, *(condition.name for condition in conditions)]))
    parts = _read_as_one(paths, names, layout, files) or _read_each(paths, names, files, scratch)
    for path, frame in parts.items():
        _check_scalars(frame, [condition.name for condition in conditions], path)
    parts = with_same_columns(keep_matching(parts, conditions), columns)
    if files.split is not None:
        parts = split_paths(parts, state, files.split)
    parts = {path: with_nulls(frame, layout, files.null, path) for path, frame in parts.items()}
    if ".." in state:
        parts = {path: without_padding(frame, state) for path, frame in parts.items()}
    for index, name in enumerate(layout.order_by):
        parts = parse_key(parts, name, index == 0, files.time_format, scratch)
    events = stack(parts)
    if files.drop_duplicates:
        events = scratch.keep(
            events.unique(
                [column_named(name) for name in columns if name != THE_REST],
                keep="first",
                maintain_order=True,
            )
        )
    elif len(parts) > _MOST_SCANS:
        events = scratch.keep(events)
    progress.report("Reading", len(paths), len(paths))
    return events


@contextmanager
def open_table(files: Files) -> Iterator[pl.LazyFrame]:
    """A stored table, such as block counts or a model, with all its columns."""
    with _found(files) as (paths, scratch):
        parts = {}
        for path in paths:
            reader = _TYPED_READERS.get(format_of(path))
            if reader is None:
                raise OrderestError(
                    f"{path} does not keep the types of counts or of a model. Use Parquet or DuckDB."
                )
            with naming_file(path):
                parts[path] = reader(path, None, files, scratch)
        yield stack(parts)


def _read_as_one(paths: list[Path], names: Sequence[str], layout: Layout, files: Files) -> FileFrames:
    """One scan of alike Parquet files, unless it has times to parse: a bad one's error names its file.

    On 400 files that saves a quarter of the time, and a temporary copy.
    """
    if len(paths) == 1 or files.table or files.time_format or set(map(format_of, paths)) != {"Parquet"}:
        return {}
    if layout.state == LINE or THE_REST in names or ".." in layout.state:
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
    frame = _checked(frame, names, paths[0])
    return {} if any(is_text(frame.collect_schema()[name]) for name in layout.order_by) else {paths[0]: frame}


def _checked(frame: pl.LazyFrame, names: Sequence[str], path: Path) -> pl.LazyFrame:
    """Only the state, which is named first, may hold lists."""
    _check_scalars(frame, [name for name in names[1:] if name != THE_REST], path)
    if frame.collect_schema()[names[0]] == pl.Array:
        return frame.with_columns(column_named(names[0]).arr.to_list())
    return frame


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
                reader = read_lines if names[0] == LINE else _READERS[format_of(path)]
                frame = reader(path, names, files, scratch)
            except AbsentField as absence:
                frame = absence.rest
                absences.append(absence)
        frame = with_range_joined(frame, names, path)
        parts[path] = _checked(with_folder_keys(frame, names, path), names, path)
    for name in names:
        if sum(name in absence.errors for absence in absences) == len(paths):
            raise absences[0].errors[name]
    return parts
