"""Keeping compiled kernels on disk, for exactly as long as the core's source stays the same.

Numba looks only at a kernel's own file, though it bakes in constants and helpers from the others.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _sources(entry)
        elif entry.name.endswith(".py"):
            yield entry.read_bytes()


DIGEST = hashlib.sha256(b"\0".join(_sources(files("orderest_sql.core")))).hexdigest()[:16]


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, with the digest in each file's name. Whatever fails here only costs a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        name = function.__qualname__
        function.__qualname__ = f"{name}.{DIGEST}"  # Numba names the files after it
        try:
            super().__init__(function)
        finally:
            function.__qualname__ = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            # Wherever the cache lies, each folder of source has a folder to itself.
            for file in Path(self.cache_path).glob("*.nb[ic]"):
                if DIGEST not in file.name:
                    file.unlink(missing_ok=True)
        with suppress(Exception):  # a full or read-only disk, or a damaged index that cannot be replaced
            super().save_overload(signature, compiled)
