"""Which files a path, a folder or a glob stands for. No data is passed over, and none is read twice."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final
from urllib.parse import unquote

from orderest_sql.errors import OrderestError
from orderest_sql.files.formats import extension_of, format_of

_NOT_DATA: Final = re.compile(
    r"""
      (\.|~\$).*  # hidden, or Excel's lock
    | _SUCCESS | _(common_|spark_)?metadata | _(committed|started)_.* | _temporary | __MACOSX | .*_\$folder\$
    | (readme|licen[cs]e)(\.txt)? | makefile | .*manifest | thumbs\.db
    | .*\.(md|rst|pdf|html?|docx?|pptx?|png|jpe?g|svg)
    | .*\.(py|pyc|ipynb|r|rmd|sh|sql|ya?ml|toml|ini|crc|md5|sha256|wal)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_TABLE_LOGS: Final = {
    "_delta_log": ("a Delta", "pl.scan_delta"),
    "metadata/*.metadata.json*": ("an Iceberg", "pl.scan_iceberg"),
    ".hoodie": ("a Hudi", "Spark"),
}


def find_files(patterns: Sequence[str]) -> list[Path]:
    """Each file once, in the order of reading."""
    if not patterns:
        raise OrderestError("The list of files is empty. Pass at least one path.")
    matches = [_matches(pattern) for pattern in patterns]
    if len(patterns) > 1:  # the shell may have expanded a glob
        _refuse_table_logs(path for paths in matches for path in paths)
    found: dict[Path, Path] = {}
    for paths in matches:
        for path in paths:
            found.setdefault(path.resolve(), path)
    return list(found.values())


def is_stream(path: Path) -> bool:
    """Standard input, or what the shell makes of <(command)."""
    return str(path) in ("-", "/dev/stdin") or path.parent == Path("/dev/fd")


def folder_keys(path: Path) -> dict[str, str | None]:
    """The columns that Hive, Spark and DuckDB write as folder names, such as day=2025-01-01."""
    pairs = (part.split("=", 1) for part in path.absolute().parent.parts if "=" in part)
    return {
        unquote(key): None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        for key, value in pairs
    }


def _matches(pattern: str) -> list[Path]:
    # A name that exists is never a pattern, so brackets in it are plain.
    named = Path(pattern)
    if os.path.isdir(pattern):
        paths = list(_walk(named, set()))
    elif os.path.exists(pattern) or is_stream(named):
        return [named]
    else:
        found = [Path(name) for name in glob.glob(pattern, recursive=True)]
        paths = [file for path in found for file in _walk(path, set()) if _may_be_data(path)]
    paths = sorted(set(paths), key=_counting_order)
    _refuse_table_logs(paths)
    if os.path.isdir(pattern):
        paths = _without_underscored(paths, named)
    # An empty file of no format is a marker, such as DONE.
    paths = [path for path in paths if extension_of(path) or not path.exists() or path.stat().st_size]
    if not paths:
        raise OrderestError(f"No data file matches {pattern!r}. Check the path.")
    _refuse_strangers_and_copies(paths)
    return paths


def _may_be_data(path: Path) -> bool:
    # A folder such as site=example.md is no document.
    return not _NOT_DATA.fullmatch(path.name) or (path.is_dir() and path.name[0] not in "._")


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    """Unlike `rglob`, this follows links, and stops at a folder that it cannot list."""
    if not path.is_dir():
        yield path
    elif path.resolve() not in seen:
        seen.add(path.resolve())
        try:
            entries = sorted(path.iterdir())
        except OSError as error:
            raise OrderestError(f"Cannot list {path}: {error.strerror}. Mend that, or move it.") from error
        for entry in filter(_may_be_data, entries):
            yield from _walk(entry, seen)


def _refuse_table_logs(paths: Iterable[Path]) -> None:
    folders = {Path(os.path.abspath(path)).parent for path in paths}
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        for log, (kind, reader) in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise OrderestError(
                    f"{folder} is {kind} table, whose files also hold rows that were since deleted or "
                    f"replaced. Read it with {reader}, and pass that table, or save it as Parquet."
                )


def _without_underscored(paths: list[Path], folder: Path) -> list[Path]:
    """A name that starts with _ marks a tool's own notes, unless what it holds looks like the data."""
    marked = {
        path: None
        for path in paths
        if any(part.startswith("_") and "=" not in part for part in path.relative_to(folder).parts)
    }
    rest = [path for path in paths if path not in marked]
    formats = {format_of(path) for path in rest if extension_of(path)}
    for path in marked:
        if extension_of(path) and format_of(path) in formats:
            raise OrderestError(
                f"{path} may be data, or may be set aside by its underscore. "
                "Pass a glob in place of the folder: * takes such names, and [!_]* leaves them out."
            )
    return rest


def _refuse_strangers_and_copies(paths: list[Path]) -> None:
    by_stem: dict[str, Path] = {}
    for path in paths:
        format_of(path)  # refuses an unknown one
        other = by_stem.setdefault(str(path)[: -len(extension_of(path))], path)
        if other.resolve() != path.resolve():
            raise OrderestError(
                f"{other} and {path} may hold the same rows. "
                f"Pass a glob that takes one of them, such as '*{extension_of(path)}', or name them both."
            )


def _counting_order(path: Path) -> list[str | int]:
    """Puts part-2 before part-10, which ROW_ORDER depends on."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
