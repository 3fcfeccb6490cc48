"""Text with a session on each line, and no header."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import stored_names
from orderest_sql.files.formats import format_of
from orderest_sql.files.readers.delimited import SEPARATORS
from orderest_sql.files.scratch import Scratch
from orderest_sql.files.source import LINE, Files

_FEWEST_LINES: Final = 10
_LINES_TO_COMPARE: Final = 10_000


def read_lines(path: Path, names: Sequence[str], files: Files, scratch: Scratch) -> pl.LazyFrame:
    if format_of(path) != "CSV":
        raise OrderestError(
            f"{path} is {format_of(path)}, which has columns. Name the one to split with --state."
        )
    if others := [name for name in stored_names(names, [LINE], path) if name != LINE]:
        raise OrderestError(
            f"Without --state each line of {path} is a session, so it has no column {others[0]!r}. "
            "If it has a header, name the column to split with --state."
        )
    with scratch.plain_text(path, files.encoding) as text:
        lines = pl.scan_lines(text, name=LINE, glob=False).select(
            pl.all().str.strip_chars().str.normalize("NFC")
        )
        lines = scratch.keep(lines.filter(pl.col(LINE) != ""))
    _refuse_header(lines.head(_LINES_TO_COMPARE).collect()[LINE].to_list(), str(files.split), path)
    return lines


def _refuse_header(lines: list[str], separator: str, path: Path) -> None:
    """A first line that has fields, and shares no state with many others, names the columns of a table."""
    if len(lines) < _FEWEST_LINES or not separator or not set(SEPARATORS) & set(lines[0]):
        return
    first, *others = ({state.strip() for state in line.split(separator)} - {""} for line in lines)
    if not first & set().union(*others):
        raise OrderestError(
            f"{path} seems to start with a header: {lines[0][:100]!r}. Pass --state with the column of "
            "paths, or with a range such as FIRST..LAST. If that line is a session, move it further down."
        )
