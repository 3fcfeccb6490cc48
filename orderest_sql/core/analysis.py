"""What the core hands back: NumPy columns, and how an engine should read each."""

import enum
from collections.abc import Mapping
from typing import NamedTuple, Protocol, TypeAlias

from orderest_sql.core.arrays.jit import Array
from orderest_sql.core.counting.batch import Source

Arrays: TypeAlias = dict[str, Array]

NULL = -1
"""In a column of whole numbers. A column of reals has NaN."""

STATUSES = (
    "no_id",
    "tied",
    "too_short",
    "single_state",
    "mixed",
    "short_sessions",
    "at_max_order",
    "ok",
    "inconclusive",
)


class Kind(enum.Enum):
    ORDER = enum.auto()
    COUNT = enum.auto()
    REAL = enum.auto()
    STATUS = enum.auto()  # places in STATUSES
    STATE = enum.auto()  # the table's codes, as in `Lineup.alphabet`
    CONTEXT = enum.auto()  # a row of `max_order` codes, oldest first, then NULLs


class Result(NamedTuple):
    columns: Arrays
    groups: Array | None = None
    """The batch's group that each row belongs to, ascending. None means one row for each."""


class Analysis(Protocol):
    """A question to ask of every group. Engines run it on batches, on any thread or machine."""

    @property
    def schema(self) -> Mapping[str, Kind]: ...

    def __call__(self, source: Source) -> Result: ...
