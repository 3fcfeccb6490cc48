"""CSV and TSV, through DuckDB's strict reader.

Nothing is sniffed. The header is the row that holds the caller's columns, which also settles the
separator, and every value is read as text.
"""

import csv
import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import HEADER_ROWS, find_header, header_positions, with_whole_numbers
from orderest_sql.files.scratch import Scratch
from orderest_sql.files.source import Files

SEPARATORS: Final = ",;\t|"
_TOP_CHARACTERS: Final = 2**17  # the longest field that the csv module takes
_MAX_REJECTS: Final = 100_000
_NO_QUOTES: Final = "--no-quotes (quotes=False in oe.Files)"


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    last_line: int


def read_delimited(path: Path, names: Sequence[str], files: Files, scratch: Scratch) -> pl.LazyFrame:
    quote = "" if files.quotes is False else '"'
    with scratch.plain_text(path, files.encoding) as text:
        header = _find_header(text, names, quote)
        _disarm_top(text, header.last_line)
        fields = [f"field_{index}" for index in range(len(header.cells))]
        positions = header_positions(names, header.cells, path)
        wanted = [fields[position] for position in positions.values()]
        values = ", ".join(f"nullif(nfc_normalize(trim({field})), '')" for field in wanted)
        has_content = " OR ".join(f"trim({field}) <> ''" for field in dict.fromkeys([*wanted, *fields]))
        spans_lines = " OR ".join(f"contains({field}, chr(10))" for field in fields)
        whole_row = ", ".join(f"coalesce({field}, '')" for field in fields)
        frame = scratch.keep_query(
            f"""
            SELECT {values},
                if({spans_lines}, concat_ws($separator, {whole_row}), NULL) AS spanning
            FROM read_csv(
                $path, auto_detect = false, header = false, skip = $skip, columns = $columns,
                sep = $separator, quote = $quote, escape = $quote,
                store_rejects = true, rejects_limit = $limit
            )
            WHERE {has_content}
            """,
            path=str(text),
            skip=header.last_line,
            columns=dict.fromkeys(fields, "VARCHAR"),
            separator=header.separator,
            quote=quote,
            limit=_MAX_REJECTS,
        )
    _refuse_bad_rows(path, header, scratch)
    if files.quotes is None:
        _refuse_swallowed_rows(path, header, frame.select(pl.col("spanning").drop_nulls()))
    frame = frame.select(pl.nth(index).alias(name) for index, name in enumerate(positions))
    return with_whole_numbers(frame, positions)


def _find_header(text: Path, names: Sequence[str], quote: str) -> _Header:
    with text.open(encoding="utf-8") as file:
        lines = list(islice(io.StringIO(file.read(_TOP_CHARACTERS)), HEADER_ROWS))

    def row_at(start: int, separator: str) -> _Header:
        reader = csv.reader(
            lines[start:], delimiter=separator, quotechar=quote or None, skipinitialspace=True
        )
        return _Header(next(reader), separator, start + reader.line_num)

    rows = [row_at(start, separator) for start in range(len(lines)) for separator in SEPARATORS]
    return rows[find_header([row.cells for row in rows], names)]


def _disarm_top(text: Path, n_lines: int) -> None:
    """DuckDB heeds quotes in the lines that it skips, so one in a title would make it skip events."""
    with text.open("r+b") as file:
        top = b"".join(islice(file, n_lines))
        file.seek(0)
        file.write(top.replace(b'"', b"'"))


def _refuse_bad_rows(path: Path, header: _Header, scratch: Scratch) -> None:
    """The reader sets aside rows that do not fit the header. Only blank ones may go unread."""
    rejects = scratch.duckdb.sql("SELECT line, error_type, csv_line FROM reject_errors ORDER BY 1").fetchall()
    scratch.duckdb.execute("DROP TABLE reject_errors; DROP TABLE reject_scans")
    for line, kind, row in rejects:
        if not row.replace(header.separator, "").strip():
            continue
        if kind in ("MISSING COLUMNS", "TOO MANY COLUMNS"):
            amount = "fewer" if kind == "MISSING COLUMNS" else "more"
            cause = f"has {amount} fields than the header's {len(header.cells)}"
        else:
            cause = "has a quote that is not closed, or is over 2 MB long"
        raise OrderestError(
            f"{path}: line {line} {cause}: {row.strip()[:200]!r}. Mend or remove it. "
            f"A value that holds {header.separator!r} or a quote goes in quotes, with its own quotes doubled."
            + (f" If no value of this file is quoted, pass {_NO_QUOTES}." if '"' in row else "")
        )
    if len(rejects) >= _MAX_REJECTS:
        raise OrderestError(f"{path} has {_MAX_REJECTS:,} or more lines of nothing but spaces. Remove them.")


def _refuse_swallowed_rows(path: Path, header: _Header, spanning: pl.LazyFrame) -> None:
    """In a file that quotes nothing, two stray quotes make one value of all the rows between them.

    Two lines may look like rows by chance, so they pass if the file shows that its writer does quote:
    by a line too short to be a row, or by a doubled quote where a value opens.
    """
    lines = pl.col("spanning").str.replace_all(r"\n[ \n]*\n", "\n").str.split("\n")
    surplus = lines.list.eval(
        pl.element().str.count_matches(header.separator, literal=True).cast(int) + 1 - len(header.cells)
    )
    like_rows = surplus.list.min() >= 0
    writer_quotes = (~like_rows | lines.list.first().str.contains('"')).any()
    holds_whole_row = (lines.list.len() > 2) & (surplus.list.get(1, null_on_oob=True) == 0)
    suspects = spanning.filter(like_rows & (holds_whole_row | ~writer_quotes))
    if first := suspects.select(lines.first()).collect().row(0)[0]:
        raise OrderestError(
            f"{path}: a quote in the row {first[0][:200]!r} makes one row of {len(first):,} lines that each "
            f"look like a row. If they are rows, pass {_NO_QUOTES}. If they are one, pass --quotes."
        )
