"""Temporary files, in which slow formats are kept as Parquet after being parsed once."""

import gzip
import io
import itertools
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Final, cast

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.source import PIPED_STEM

if TYPE_CHECKING:
    import duckdb

_MEGABYTES_A_THREAD: Final = 256
_START_BYTES: Final = 1024
_STARTS: Final = {
    "parquet": rb"PAR1",
    "jsonl": rb'(\xef\xbb\xbf)?[\s\[]*\{\s*["}]',
    "xes": rb"(\xef\xbb\xbf)?\s*<(\?xml|log)\s",
    "csv": rb"",
}


class Scratch(ExitStack):
    """Makes nothing until it is used, and removes everything on exit."""

    def __init__(self) -> None:
        super().__init__()
        self._numbers = itertools.count()

    @cached_property
    def _folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="orderest-")))

    @cached_property
    def duckdb(self) -> "duckdb.DuckDBPyConnection":
        import duckdb

        # Left alone, DuckDB keeps the text that it has read until most of the machine's memory is full.
        threads = pl.thread_pool_size()
        limits: dict[str, Any] = {
            "threads": threads,
            "memory_limit": f"{_MEGABYTES_A_THREAD * max(threads, 2)}MB",
        }
        connection = duckdb.connect(config={**limits, "temp_directory": str(self.new_path("spill"))})
        self.callback(connection.close)
        return connection.execute("SET enable_progress_bar = false")

    def new_path(self, extension: str) -> Path:
        return self._folder / f"{next(self._numbers)}.{extension}"

    def keep(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Run `frame` now, and scan its rows from disk afterwards."""
        path = self.new_path("parquet")
        frame.sink_parquet(path, compression="lz4")
        return pl.scan_parquet(path, glob=False)

    def keep_query(self, query: str, **parameters: object) -> pl.LazyFrame:
        """Likewise for a DuckDB query."""
        path = self.new_path("parquet")
        copy = f"COPY ({query}) TO $target (FORMAT parquet, COMPRESSION lz4, ROW_GROUP_SIZE 32768)"
        self.duckdb.execute(copy, {**parameters, "target": str(path)})
        return pl.scan_parquet(path, glob=False)

    def keep_stream(self, path: Path) -> Path:
        """A stream as a file, which can be read twice. It has no name, so its start gives the extension."""
        is_stdin = str(path) == "-"
        if is_stdin and (sys.stdin is None or sys.stdin.isatty()):
            raise OrderestError("Nothing is piped to standard input. Pipe the events in, or name a file.")
        folder = self.new_path("stream")
        folder.mkdir()
        try:
            stream = sys.stdin.buffer if is_stdin else self.enter_context(path.open("rb"))
            start = stream.read(_START_BYTES)
            extension = next(name for name, pattern in _STARTS.items() if re.match(pattern, start))
            with (copy := folder / f"{PIPED_STEM}.{extension}").open("wb") as target:
                target.write(start)
                shutil.copyfileobj(stream, target)
        except OSError as error:
            raise OrderestError(f"Cannot copy {PIPED_STEM} to {folder}: {error.strerror}.") from error
        return copy

    @contextmanager
    def plain_text(self, path: Path, encoding: str) -> Iterator[Path]:
        """A copy of a text file in the one form that DuckDB takes: UTF-8, with one kind of line end."""
        copy = self.new_path("txt")
        try:
            with (
                unpacked(path) as data,
                io.TextIOWrapper(data, encoding) as source,
                copy.open("w", encoding="utf-8") as target,
            ):
                target.write(source.read(1).removeprefix("\N{BYTE ORDER MARK}"))
                shutil.copyfileobj(source, target)
        except UnicodeError as error:
            raise OrderestError(
                f"{path} is not {encoding} text ({error}). Name its encoding with --encoding "
                "(encoding= in oe.Files), such as cp1252 or utf-16, or save it as UTF-8."
            ) from error
        except LookupError as error:
            raise OrderestError(f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from error
        if copy.stat().st_size == 0:
            raise OrderestError(f"{path} is empty. Export it again, or leave it out.")
        yield copy
        copy.unlink()


def unpacked(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".zst":
        import pyarrow as pa

        return cast(IO[bytes], pa.input_stream(path, compression="zstd"))
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")
