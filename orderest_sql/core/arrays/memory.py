"""Working arrays that spill to disk when one group is too large for memory."""

import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike

from orderest_sql.core.arrays.jit import Array
from orderest_sql.errors import OrderestError

SPILL_LENGTH = 1 << 26


def scratch(length: int, dtype: DTypeLike, n_siblings: int = 1) -> Array:
    """An uninitialised array, one of `n_siblings` that are in use together.

    If they are very long, it lies in a nameless file, which the system can page out.
    """
    if length * n_siblings < SPILL_LENGTH:
        return np.empty(length, dtype)
    with temporary_space(), tempfile.TemporaryFile(prefix="orderest-") as file:
        size = file.truncate(length * np.dtype(dtype).itemsize)
        if hasattr(os, "posix_fallocate"):
            # A full disk must raise here, and not kill the process at a later write.
            os.posix_fallocate(file.fileno(), 0, size)
        return np.ndarray(length, dtype, mmap.mmap(file.fileno(), size))


def stored_apart(pieces: Iterable[Array], dtype: DTypeLike) -> Array:
    """The pieces joined in a nameless file, without holding more than one."""
    with temporary_space():
        file = tempfile.TemporaryFile(prefix="orderest-")  # noqa: SIM115
    with file:
        for piece in pieces:
            with temporary_space():
                file.write(piece.data)
                file.flush()
        length = file.tell() // np.dtype(dtype).itemsize
        return np.ndarray(length, dtype, mmap.mmap(file.fileno(), 0) if length else None)


def page_out(array: Array) -> None:
    """Give back the memory of an array that lies in a file. It is read in again if it is needed."""
    if isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.base.madvise(mmap.MADV_DONTNEED)


@contextmanager
def temporary_space() -> Iterator[None]:
    """Around the writing of temporary files, to say what to do if it fails."""
    try:
        yield
    except OSError as error:
        raise OrderestError(
            f"The events do not fit in memory, and temporary files in {tempfile.gettempdir()} could not be "
            f"written ({error.strerror or error}). Free some space there, or set TMPDIR to a larger disk."
        ) from error


def heads(arrays: Iterable[Array], lengths: Iterable[int]) -> list[Array]:
    """The part of each array that a kernel has filled."""
    return [array[:length] for array, length in zip(arrays, lengths, strict=True)]


def offsets_of(sizes: Array) -> Array:
    """Where each of these consecutive ranges starts, and where the last one stops."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets
