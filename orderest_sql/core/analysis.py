"""What the core hands back: NumPy columns, and how an engine should read each."""

import enum
from collections.abc import Mapping
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

from orderest_sql.core.arrays.jit import Array, Integers
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import Lineup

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
    FLAG = enum.auto()
    STATUS = enum.auto()  # places in STATUSES
    STATE = enum.auto()  # the table's codes, as in `Lineup.alphabet`, or NULL. They sort as the states do.
    CONTEXT = enum.auto()  # a row of `max_order` codes, oldest first, then NULLs


class Result(NamedTuple):
    columns: Arrays
    groups: Array | None = None
    """The batch's group that each row belongs to, ascending. None means one row for each."""


class Names(NamedTuple):
    """Hashes that tell groups and states apart across batches and machines. None is negative."""

    groups: Integers  # of the keys of a batch's groups
    states: Integers  # of the state that each of the table's codes stands for


@runtime_checkable
class NeedsNames(Protocol):
    """An analysis that the engines call in this way, wherever there are events."""

    def with_names(self, lineup: Lineup, names: Names) -> Result: ...


class Analysis(Protocol):
    """A question to ask of every group. Engines run it on batches, on any thread or machine."""

    @property
    def schema(self) -> Mapping[str, Kind]: ...

    def __call__(self, source: Source) -> Result: ...


class Learnt(NamedTuple):
    per_group: Analysis
    pooled_rows: Result | None = None
    """Rows that come before the groups'. Their `groups` are NULL, and so are their keys."""


@runtime_checkable
class Learner(Protocol):
    """An analysis that first sees all groups at once. Engines bring them together, at four bytes an event."""

    def learn(self, everyone: Lineup) -> Learnt: ...


def names_states(analysis: Analysis) -> bool:
    return Kind.STATE in analysis.schema.values()
