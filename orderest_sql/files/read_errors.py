"""A reader's failure, as an error that names the file."""

import errno
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.formats import format_of
from orderest_sql.files.readers.typed import scan_parquet


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, pl.exceptions.PanicException) as error:
        if isinstance(error, RuntimeError) and str(error).startswith("Query interrupted"):
            raise KeyboardInterrupt from None  # what DuckDB makes of a signal
        readers = (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException)
        if not isinstance(error, readers) and "duckdb" not in type(error).__module__:
            raise
        if os.strerror(errno.ENOSPC) in str(error):
            raise OrderestError(
                f"The disk filled up while reading {path}. Free some space, or set TMPDIR to another disk."
            ) from error
        reason = str(error).strip().partition("\n")[0]
        raise OrderestError(f"Cannot read {path} as {format_of(path)}: {reason}") from error


@contextmanager
def naming_damaged_file(paths: list[Path]) -> Iterator[None]:
    """Parquet is scanned late, so damage shows in the caller's query. Find the file that has it."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        for path in paths:
            if format_of(path) == "Parquet":
                with naming_file(path):
                    scan_parquet([path]).sink_batches(lambda _: None)
        raise
