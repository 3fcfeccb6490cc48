"""Which files to read, and how."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Final, TypeAlias

from orderest_sql.files.finding import find_files

PathLike: TypeAlias = str | os.PathLike[str]

PIPED_STEM: Final = "standard input"
"""The name of the temporary copy of a stream."""

LINE: Final = "state on a line"
"""The state column of files that are split without naming one."""


@dataclass(frozen=True)
class Files:
    """Files of events, with the reading options of the command line.

    Args:
        paths: A file, a folder, a glob, or a list of them. The extension names the format.
            "-" is standard input.
        table: The table of a DuckDB database, or the sheet of a workbook, where there are several.
        encoding: The encoding of CSV and JSON Lines files.
        time_format: How the first `order_by` column is written, where it does not show:
            a strftime format, "epoch_s", "epoch_ms", "epoch_us", "epoch_ns" or "excel".
        where: Conditions on the rows to keep, each "column=value" or "column!=value".
        drop_duplicates: Keep one of the rows that agree in every column that the call uses.
        null: The text, or several, that stands for a missing state or order key. "" says that none does.
        quotes: Whether a double quote in CSV opens a quoted value, where the file reads both ways.
        split: The text between the states of a path, such as " > ". Without `state`, each line is a path.
        merge_repeats, top_states, end, weight: Tidy the events first, as `prepare` does.
    """

    paths: PathLike | Sequence[PathLike]
    _: KW_ONLY
    table: str | None = None
    encoding: str = "utf-8"
    time_format: str | None = None
    where: str | Sequence[str] = ()
    drop_duplicates: bool = False
    null: str | Sequence[str] = ()
    quotes: bool | None = None
    split: str | None = None
    merge_repeats: bool = False
    top_states: int | None = None
    end: str | int | None = None
    weight: str | None = None

    def find(self) -> list[Path]:
        """Each file once, in the order of reading."""
        patterns = [self.paths] if isinstance(self.paths, str | os.PathLike) else self.paths
        return find_files([os.path.expanduser(pattern) for pattern in patterns])


def describe(paths: Sequence[Path]) -> str:
    first, others = PIPED_STEM if paths[0].stem == PIPED_STEM else paths[0], len(paths) - 1
    return str(first) + (f" and {others:,} more file{'s' * (others > 1)}" if others else "")
