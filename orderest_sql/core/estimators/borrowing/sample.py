"""A bounded sample of the groups: those whose keys have the lowest hashes, whatever order they come in."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from orderest_sql.core.analysis import Arrays, Kind, Names, Result
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.numbering import number
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import Lineup, Sessions, line_up
from orderest_sql.core.counting.transitions import without_lone_events
from orderest_sql.core.estimators.borrowing.site import LONGEST

SAMPLE_SIZE = 400_000  # places of tape


@dataclass
class Sampling:
    """A row for each place on the tapes of some groups. Sorted, the first rows are the sample."""

    min_events: int

    def __post_init__(self) -> None:
        # The lowest hashes so far, one for each place. A race between threads can only give more rows.
        self._lowest = np.zeros(0, np.int64)

    @property
    def schema(self) -> Mapping[str, Kind]:
        return dict.fromkeys(("group_hash", "place", "state_hash"), Kind.COUNT)

    def __call__(self, source: Source) -> Result:
        return Result(dict.fromkeys(self.schema, np.zeros(0, np.int64)), np.zeros(0, np.int64))

    def with_names(self, lineup: Lineup, names: Names) -> Result:
        lowest = self._lowest
        is_low = names.groups <= (lowest[-1] if len(lowest) > SAMPLE_SIZE else np.iinfo(np.int64).max)
        groups = np.flatnonzero(is_low & (lineup.n_events >= self.min_events))
        linked = without_lone_events(lineup, groups, LONGEST)
        owners = np.repeat(np.arange(len(groups)), np.diff(linked.offsets))
        hashes = names.groups[groups[owners]]
        self._lowest = np.sort(np.r_[self._lowest, hashes], kind="stable")[: SAMPLE_SIZE + 1]
        is_event = linked.tape >= 0
        states = linked.tape.astype(np.int64)  # marks stay as they are, and hashes are never negative
        states[is_event] = names.states[
            linked.alphabet[(offsets_of(linked.n_states)[owners] + states)[is_event]]
        ]
        places = np.arange(len(owners)) - linked.offsets[owners]
        return Result({"group_hash": hashes, "place": places, "state_hash": states}, groups[owners])


def sample_of(rows: Arrays) -> tuple[Lineup, Names]:
    """From the first `SAMPLE_SIZE` + 1 rows of `Sampling`, in order."""
    starts = np.flatnonzero(rows["place"] == 0)
    offsets = starts if len(rows["place"]) > SAMPLE_SIZE else np.r_[starts, len(rows["place"])]
    values, groups = rows["state_hash"][: offsets[-1]], np.arange(len(offsets))
    codes, state_hashes = number(values)
    tape = np.where(values < 0, values, codes).astype(np.int32)
    sessions = Sessions(tape, offsets, *np.zeros((3, len(groups) - 1), np.int64))
    return line_up(sessions, groups[:-1], groups, len(state_hashes)), Names(
        rows["group_hash"][offsets[:-1]], state_hashes
    )
