"""Results to files, whole or not at all, with users' text kept as text."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Final

import polars as pl
import polars.selectors as cs

from orderest_sql.errors import OrderestError, import_extra

_EXCEL_ROWS: Final = 1_048_575
_EXCEL_CHARACTERS: Final = 32_767
_EXCEL_EXACT: Final = 10**15
_FORMULA: Final = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
_NUMBER: Final = r"^[+\-][0-9]+(\.[0-9]+)?$"


def check_output(path: Path, extensions: Collection[str], inputs: Sequence[Path] = ()) -> None:
    """Refuse, before any work, an output that could not or must not be written."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise OrderestError(f"The output {path} is also an input. Pick another name.")
    if path.suffix.lower() not in extensions:
        raise OrderestError(f"Cannot tell what to write to {path}. End it in {', '.join(extensions)}.")
    if not path.resolve().parent.is_dir():
        raise OrderestError(
            f"Cannot write {path}: there is no folder {path.resolve().parent}. Make it first."
        )
    if path.is_dir():
        raise OrderestError(f"The output {path} is a folder. Name a file.")
    if not os.access(path.resolve().parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise OrderestError(f"Cannot write {path}: permission denied. Pick another place.")
    if path.suffix.lower() == ".xlsx":
        import_extra("xlsxwriter", "excel")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only if the block succeeds."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".orderest-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise OrderestError(f"Cannot write {path}: {error}") from error


def write_table(table: pl.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        WRITERS[path.suffix.lower()](table, draft)


def write_exact_csv(table: pl.DataFrame, stream: IO[bytes]) -> None:
    """CSV for another program to read."""
    for start in range(0, max(table.height, 1), 100_000):
        text = flattened(table.slice(start, 100_000)).write_csv(include_header=start == 0)
        stream.write(text.encode())
    stream.flush()


def flattened(table: pl.DataFrame) -> pl.DataFrame:
    """Text in place of what a cell cannot hold. A context becomes a JSON list."""
    return pl.DataFrame([_flat(_without_bytes(series)) for series in table])


def _without_bytes(series: pl.Series) -> pl.Series:
    if series.dtype == pl.List(pl.Binary):
        return series.list.eval(pl.element().bin.encode("hex"))
    return series.bin.encode("hex") if series.dtype == pl.Binary else series


def _flat(series: pl.Series) -> pl.Series:
    if series.dtype.is_nested():
        try:
            encoded = series.alias("x").to_frame().to_struct(series.name).struct.json_encode()
        except pl.exceptions.ComputeError as error:  # a map whose keys are not text
            raise OrderestError(
                f"Column {series.name!r} has no form as text. Write a .parquet file."
            ) from error
        return encoded.str.strip_prefix('{"x":').str.strip_suffix("}")
    if series.dtype == pl.Duration:
        return series.dt.to_string("iso")
    return series.cast(pl.String) if series.dtype in (pl.Categorical, pl.Enum) else series


def _defused(text: pl.Expr) -> pl.Expr:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(risky).then("'" + text).otherwise(text).name.keep()


def _write_delimited(table: pl.DataFrame, path: Path, separator: str) -> None:
    header = pl.DataFrame({"name": table.columns}).select(_defused(pl.col("name"))).to_series()
    safe = flattened(table).with_columns(_defused(cs.string().as_expr()))
    safe.rename(dict(zip(table.columns, header, strict=True))).write_csv(path, separator=separator)


def _write_json_lines(table: pl.DataFrame, path: Path) -> None:
    pl.DataFrame([_without_bytes(series) for series in table]).write_ndjson(path)


def _write_excel(table: pl.DataFrame, path: Path) -> None:
    """Cell by cell: a fifth quicker than `write_excel`, which also rounds long ids and drops long URLs."""
    xlsxwriter = import_extra("xlsxwriter", "excel")
    if table.height > _EXCEL_ROWS:
        raise OrderestError(
            f"The result has {table.height:,} rows, and a sheet holds {_EXCEL_ROWS:,}. Write .parquet."
        )
    cells = flattened(table).with_columns((~(cs.integer() | cs.float() | cs.boolean())).cast(pl.String))
    if any((series.str.len_chars() > _EXCEL_CHARACTERS).any() for series in cells.select(cs.string())):
        raise OrderestError(f"A cell holds {_EXCEL_CHARACTERS:,} characters at most. Write .parquet or .csv.")
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as workbook:
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            bold = workbook.add_format({"bold": True})
            for position, name in enumerate(cells.columns):
                sheet.set_column(position, position, max(len(name) + 2, 12))
                sheet.write_string(0, position, name, bold)
            for row, values in enumerate(cells.iter_rows(), start=1):
                for position, value in enumerate(values):
                    if isinstance(value, bool):
                        sheet.write_boolean(row, position, value)
                    elif _fits_number_cell(value):
                        sheet.write_number(row, position, value)
                    elif value is not None:
                        sheet.write_string(row, position, str(value))
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(str(error)) from error


def _fits_number_cell(value: object) -> bool:
    """Excel keeps 15 digits, so a longer id must be text."""
    return (
        math.isfinite(value)
        if isinstance(value, float)
        else isinstance(value, int) and abs(value) < _EXCEL_EXACT
    )


WRITERS: Final[dict[str, Callable[[pl.DataFrame, Path], None]]] = {
    ".parquet": pl.DataFrame.write_parquet,
    ".csv": lambda table, path: _write_delimited(table, path, ","),
    ".tsv": lambda table, path: _write_delimited(table, path, "\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".xlsx": _write_excel,
}
