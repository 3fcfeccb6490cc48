"""Excel workbooks, through calamine. Cells are read as text, so no column's type is guessed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from orderest_sql.errors import OrderestError, import_extra, unknown_name
from orderest_sql.files.columns import (
    HEADER_ROWS,
    THE_REST,
    count_names,
    find_header,
    header_positions,
    stored_names,
    with_whole_numbers,
)
from orderest_sql.files.scratch import Scratch
from orderest_sql.files.source import Files


class _Sheet(NamedTuple):
    name: str
    cells: pl.DataFrame
    errors: list[Any]
    header: list[str]
    header_row: int


def read_excel(path: Path, names: Sequence[str], files: Files, scratch: Scratch) -> pl.LazyFrame:
    fastexcel = import_extra("fastexcel", "excel")
    try:
        workbook = fastexcel.read_excel(path)
        if files.table is not None and files.table not in workbook.sheet_names:
            raise OrderestError(f"{path}: {unknown_name('sheet', files.table, workbook.sheet_names)}")
        sheet_names = workbook.sheet_names if files.table is None else [files.table]
        sheets = [_load(workbook, name, names) for name in sheet_names]
    except fastexcel.FastExcelError as error:
        raise OrderestError(
            f"{path} is not a readable Excel workbook ({str(error).splitlines()[0]}). Save it again."
        ) from error

    fitting = [sheet.name for sheet in sheets if _fits(sheet, names, path)]
    if len(fitting) > 1:
        raise OrderestError(
            f"{path} has those columns in several sheets: {', '.join(map(repr, fitting))}. "
            "Pick one with --table (table= in oe.Files)."
        )
    sheet = max(sheets, key=lambda sheet: (count_names(sheet.header, names), len(sheet.header)))
    positions = header_positions(names, sheet.header, path)
    needed = header_positions([name for name in names if name != THE_REST], sheet.header, path)
    name_at = {position: name for name, position in needed.items()}
    for cell in sheet.errors:
        row, position = cell.offset_position
        if row > sheet.header_row and position in name_at:
            raise OrderestError(
                f"{path}: column {name_at[position]!r} has a spreadsheet error in row "
                f"{cell.position[0] + 1} ({cell.detail}). Mend or empty the cell."
            )
    rows = (
        sheet.cells.slice(sheet.header_row + 1)
        .select(pl.all().str.strip_chars(" \N{NO-BREAK SPACE}").str.normalize("NFC").replace("", None))
        .filter(pl.any_horizontal(pl.all().is_not_null()))
        .select(pl.nth(position).alias(name) for name, position in positions.items())
    )
    return with_whole_numbers(rows.lazy(), positions)


def _load(workbook: Any, name: str, names: Sequence[str]) -> _Sheet:
    sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    batch, errors = sheet.to_arrow_with_errors()
    cells = pl.DataFrame(batch)
    top = [[cell or "" for cell in row] for row in cells.head(HEADER_ROWS).rows()] or [[]]
    row = find_header(top, names)
    return _Sheet(name, cells, errors.errors if errors else [], top[row], row)


def _fits(sheet: _Sheet, names: Sequence[str], path: Path) -> bool:
    names = stored_names(names, sheet.header, path)
    return count_names(sheet.header, names) == len(names)
