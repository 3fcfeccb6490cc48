"""Finding the caller's columns among a file's, and typing those that were read as text."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Final

import polars as pl

from orderest_sql.errors import OrderestError, unknown_name
from orderest_sql.layout import column_named

FileFrames = Mapping[Path, pl.LazyFrame]
"""The rows of each file."""

HEADER_ROWS: Final = 100
"""How far down a file its header may be."""

PARAMETER_VALUES: Final = ("string_value", "int_value", "float_value", "double_value")
"""GA4 keeps parameters as a list of {key, value}, where the value fills one of these fields."""


def folded(name: str) -> str:
    """What is the same however a header is typed: "User ID " and user_id."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def find_column(name: str, header: Sequence[str], path: Path) -> int:
    """The position of `name` in a file's header. An exact match wins over a loose one."""
    matches = [index for index, cell in enumerate(header) if cell == name] or [
        index for index, cell in enumerate(header) if folded(cell) == folded(name)
    ]
    if not matches:
        raise unknown_column(name, header, path)
    if len(matches) > 1:
        raise OrderestError(f"{path} has {len(matches)} columns named {name!r}. Rename all but one.")
    return matches[0]


def unknown_column(name: str, header: Iterable[str], path: Path) -> OrderestError:
    known = [cell.strip() for cell in header if cell.strip()]
    if not known:
        return OrderestError(f"{path} has no columns, so {name!r} is not among them. Export it again.")
    return OrderestError(f"{path}: {unknown_name('column', name, known)}")


def header_score(row: Sequence[str], names: Collection[str]) -> tuple[int, int]:
    """The header is the first row with the greatest score.

    That is the first to hold all the names. Failing one, it is the likeliest, for the error to list.
    """
    cells = [folded(cell) for cell in row if cell.strip()]
    missing = sum(folded(name) not in cells for name in names)
    return -missing, len(cells) if missing else 0


def with_whole_numbers(frame: pl.LazyFrame, names: Collection[str]) -> pl.LazyFrame:
    """Turn each text column into integers if no value would be written differently, as 007 would."""
    if not names:
        return frame
    text = {name: column_named(name) for name in names}
    checks = [(v.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(v)).all() for v in text.values()]
    whole = frame.select(checks).collect().row(0, named=True)
    return frame.with_columns(text[name].cast(pl.Int64) for name in names if whole[name])
