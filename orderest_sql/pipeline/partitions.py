"""Splitting a stream of rows that is too long for memory into parts that keep equal keys together."""

import math
import shutil
import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from orderest_sql import progress
from orderest_sql.core.arrays.memory import temporary_space

ROWS_IN_MEMORY = 1 << 24
FAN_OUT = 64
# A partition this many times the usual size holds a key that no further hashing would split.
LOPSIDED = 4


class Part(NamedTuple):
    """Rows in their stored order, to be read once, before the next part is asked for."""

    batches: Iterable[pl.DataFrame]
    fits: bool

    def collect(self) -> pl.DataFrame:
        return pl.concat(self.batches, rechunk=False)


def partitions(
    batches: Iterable[pl.DataFrame], keys: Sequence[str], seed: int = 0
) -> Generator[Part, None, None]:
    """Parts that fit in memory, as far as `keys` allow. Close the iterator to remove its files early."""
    rest = iter(batches)
    held = deque(_take(rest, ROWS_IN_MEMORY + 1))
    fits = sum(map(len, held)) <= ROWS_IN_MEMORY
    everything = chain((held.popleft() for _ in range(len(held))), rest)
    if fits or not keys:
        yield Part(everything, fits)
        return

    with temporary_space():
        directory = tempfile.TemporaryDirectory(prefix="orderest-")
    with directory as name:
        folders = [Path(name, str(partition)) for partition in range(FAN_OUT)]
        sizes = _spill(everything, keys, seed, folders)
        for partition in np.flatnonzero(sizes):
            size, stored = sizes[partition], _read(folders[partition])
            if ROWS_IN_MEMORY < size <= LOPSIDED * np.median(sizes):
                yield from partitions(stored, keys, seed + 1)
            else:
                # One bar for the whole job, in place of one for each part.
                with progress.watched_by(None):
                    yield Part(stored, size <= ROWS_IN_MEMORY)
            progress.report("Estimating", int(sizes[: partition + 1].sum()), int(sizes.sum()))
            shutil.rmtree(folders[partition])


def _take(batches: Iterator[pl.DataFrame], n_rows: int) -> list[pl.DataFrame]:
    """The next batches, until they have `n_rows` between them."""
    taken = []
    while n_rows > 0 and (batch := next(batches, None)) is not None:
        taken.append(batch)
        n_rows -= batch.height
    return taken


def _spill(
    batches: Iterator[pl.DataFrame], keys: Sequence[str], seed: int, folders: list[Path]
) -> np.ndarray:
    """Write a slab at a time, so that Ctrl-C leaves no query writing. Returns the rows in each folder.

    Arrow's stream format takes a third less time than its file format.
    """
    sizes, n_slabs = np.zeros(len(folders), np.int64), 0
    while slab := _take(batches, math.ceil(ROWS_IN_MEMORY / 8)):
        frame = pl.concat(slab, rechunk=True)
        numbered = pl.DataFrame([frame.get_column(key).alias(str(place)) for place, key in enumerate(keys)])
        name = "_" + "".join(frame.columns)  # longer than any column's
        hashed = frame.hstack([(numbered.hash_rows(seed) % len(folders)).alias(name)])
        parts = hashed.partition_by(name, as_dict=True, include_key=False)
        with temporary_space():
            for (partition,), rows in parts.items():
                folders[partition].mkdir(exist_ok=True)
                rows.write_ipc_stream(folders[partition] / f"{n_slabs:09}.arrow")
                sizes[partition] += rows.height
        n_slabs += 1
    return sizes


def _read(folder: Path) -> Iterator[pl.DataFrame]:
    for file in sorted(folder.iterdir()):
        yield pl.read_ipc_stream(file)
