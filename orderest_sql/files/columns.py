"""Finding the caller's columns among a file's, and typing those that were read as text."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Final

import polars as pl

from orderest_sql.errors import OrderestError, unknown_name
from orderest_sql.files.finding import folder_keys
from orderest_sql.layout import column_named

FileFrames = Mapping[Path, pl.LazyFrame]
"""The rows of each file."""

HEADER_ROWS: Final = 100
"""How far down a file its header may be."""

THE_REST: Final = "\0the rest"
"""Among the names to read, all the other columns."""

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


def stored_names(names: Sequence[str], header: Iterable[str], path: Path) -> list[str]:
    """The columns to look for in the file itself: `names`, less what only its folders' names hold.

    A range among the names stands for its columns, in the file's order.
    """
    header = list(header)
    given = [name for name in names if name != THE_REST]
    columns = list(dict.fromkeys(column for name in given for column in _spelt_out(name, header, path)))
    names = _with_the_rest(columns, header, in_order=columns == given) if THE_REST in names else columns
    only_keys = set(map(folded, folder_keys(path))) - set(map(folded, header))
    return [name for name in names if folded(name) not in only_keys] or list(names)


def _with_the_rest(names: list[str], header: Sequence[str], in_order: bool) -> list[str]:
    """Add the other columns that have a name to themselves. A range has to stay in front."""
    cells, named = list(map(folded, header)), set(map(folded, names))
    rest = [cell for cell in header if folded(cell) not in {"", *named} and header.count(cell) == 1]
    places = {cell: place for place, cell in enumerate(cells)}
    return sorted([*names, *rest], key=lambda name: places.get(folded(name), len(cells)) * in_order)


def range_ends(name: str, header: Iterable[str]) -> tuple[str, str] | None:
    """FIRST and LAST, if `name` is FIRST..LAST and no column itself. Prefers ends that are columns."""
    if ".." not in name or folded(name) in (cells := set(map(folded, header))):
        return None
    readings = [(name[: dots.start()], name[dots.start() + 2 :]) for dots in re.finditer(r"(?=\.\.)", name)]
    return max(readings, key=lambda ends: sum(folded(end) in cells for end in ends))


def _spelt_out(name: str, header: Sequence[str], path: Path) -> list[str]:
    if not (ends := range_ends(name, header)):
        return [name]
    first, last = (find_column(end, header, path) for end in ends)
    if first >= last:
        raise OrderestError(f"{path}: the range {name!r} needs {ends[0]!r} to come before {ends[1]!r}.")
    return [ends[0], *header[first + 1 : last], ends[1]]


def with_folder_keys(frame: pl.LazyFrame, names: Sequence[str], path: Path) -> pl.LazyFrame:
    """Add the columns that `stored_names` left out."""
    stored = frame.collect_schema()
    keys = {folded(key): value for key, value in folder_keys(path).items()}
    names = [name for name in names if name != THE_REST] + [
        key
        for key in folder_keys(path)
        if THE_REST in names and folded(key) not in map(folded, [*names, *stored])
    ]
    if not (added := {name: keys[folded(name)] for name in names if name not in stored}):
        return frame
    row = with_whole_numbers(pl.LazyFrame([added], dict.fromkeys(added, pl.String)), added).collect()
    return frame.with_columns(pl.lit(key.item(), key.dtype).alias(key.name) for key in row)


def unknown_column(name: str, header: Iterable[str], path: Path) -> OrderestError:
    known = [cell.strip() for cell in header if cell.strip()]
    if not known:
        return OrderestError(f"{path} has no columns, so {name!r} is not among them. Export it again.")
    return OrderestError(f"{path}: {unknown_name('column', name, [*known, *folder_keys(path)])}")


def find_header(rows: Sequence[Sequence[str]], names: Collection[str]) -> int:
    """The first row with all the names. Failing one, the likeliest header, for the error to list."""
    cells = [[folded(cell) for cell in row if cell.strip()] for row in rows]
    found = [count_names(row, names) for row in rows]
    most = max(found)
    best = [index for index, count in enumerate(found) if count == most]
    if most == len(names):
        return best[0]
    # A title is narrow, and a row of data may be a little wider than the first.
    widest = max(len(cells[index]) for index in best)
    return next(index for index in best if 3 * len(cells[index]) > 2 * widest or not widest)


def count_names(row: Sequence[str], names: Collection[str]) -> int:
    cells = {folded(THE_REST), *map(folded, row)}
    return sum(any(folded(end) in cells for end in range_ends(name, row) or [name]) for name in names)


def header_positions(names: Sequence[str], header: Sequence[str], path: Path) -> dict[str, int]:
    """Where each of the `stored_names` is in a row that was taken for the header."""
    wanted = stored_names(names, header, path)
    names = stored_names([name for name in names if name != THE_REST], header, path)
    is_data = any(re.fullmatch(r"[-+]?\d[-+\d.,:/ TZ]*", cell.strip()) for cell in header)
    # One name may be among a row's values by chance.
    if is_data and count_names(header, names) < min(len(names), 2):
        missing = next(name for name in names if not count_names(header, [name]))
        raise OrderestError(
            f"{path} seems to have no header: no line names {missing!r}, and {', '.join(header)[:200]!r} "
            "looks like data. Put the names of the columns on the first line, or check that name."
        )
    return {name: find_column(name, header, path) for name in wanted}


def with_whole_numbers(frame: pl.LazyFrame, names: Collection[str]) -> pl.LazyFrame:
    """Turn text, or lists of it, into integers if no value would be written differently, as 007 would."""
    if not names:
        return frame
    schema, numbers, checks = frame.collect_schema(), {}, []
    for name in names:
        text = column_named(name)
        numbers[name] = text.cast(pl.List(pl.Int64) if schema[name] == pl.List else pl.Int64, strict=False)
        checks.append(numbers[name].cast(schema[name]).eq_missing(text).all())
    whole = frame.select(checks).collect().row(0, named=True)
    return frame.with_columns(numbers[name] for name in names if whole[name])
