"""The types that tell an editor that a result is of the same kind as the table given."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np
import polars as pl

from orderest_sql.files import Files


class Series(Protocol):
    def to_list(self) -> list[Any]: ...


Plain: TypeAlias = str | os.PathLike[str] | Files | Sequence[Any] | np.ndarray[Any, Any] | Series
"""Files and sequences, which are no kind of table."""

# In `(events: Frame | Plain) -> Frame`, a plain argument leaves Frame at its default.
if TYPE_CHECKING:
    import typing_extensions  # type checkers bring it; Python's own TypeVar takes a default from 3.13

    Frame = typing_extensions.TypeVar("Frame", default=pl.DataFrame)
else:
    Frame = TypeVar("Frame")
