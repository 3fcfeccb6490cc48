"""Events in two stages, for a group too large for memory or for several analyses of one reading.

Each part of the sessions is cut into runs on its own, which leaves four bytes an event and one row a
session. The parts are then lined up and analysed like any other group, so every number stays exact.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.arrays.jit import Codes, Integers
from orderest_sql.core.arrays.memory import offsets_of, page_out, stored_apart
from orderest_sql.core.arrays.numbering import recode
from orderest_sql.core.counting.runs import Lineup, Sessions, cut_runs, line_up, session_order
from orderest_sql.layout import Layout
from orderest_sql.pipeline import encoding
from orderest_sql.pipeline.frames import analyse_frame, analyse_groups, arrange


class CutPart(NamedTuple):
    """Whole sessions, cut into runs."""

    firsts: pl.DataFrame  # the row of each session's first event
    sessions: Sessions
    labels: pl.Series  # the state that each code on the tape stands for


def cut_part(frame: pl.DataFrame, layout: Layout, threads: int) -> CutPart:
    """The first stage. Row order must have been made a column."""
    assert not layout.row_order
    if frame.is_empty():
        nothing = np.zeros((3, 0), np.int64)
        sessions = Sessions(np.zeros(0, np.int32), np.zeros(1, np.int64), *nothing)
        return CutPart(frame, sessions, frame.get_column(layout.state))
    arranged = arrange(frame, layout, threads, numbered=True)
    rows = arranged.rows
    sessions = cut_runs(rows._replace(keys=rows.keys[:-1]), arranged.gap)
    return CutPart(
        encoding.rows_at(frame, layout.columns, rows.keys[-1, sessions.first_rows]),
        sessions,
        arranged.labels(),
    )


class Joined(NamedTuple):
    """The parts as one, with one set of codes."""

    firsts: pl.DataFrame
    members: Integers  # the session that each row of `firsts` stands for
    sessions: Sessions
    n_codes: int
    labels: Callable[[], pl.Series]

    def only(self, rows: Integers) -> "Joined":
        firsts = encoding.rows_at(self.firsts, self.firsts.columns, rows)
        return self._replace(firsts=firsts, members=self.members[rows])


def join_parts(parts: Iterable[CutPart], threads: int) -> Joined:
    firsts, labels, sizes, tallies = [], [], [], []

    def tapes() -> Iterable[Codes]:
        for part in parts:
            firsts.append(part.firsts)
            labels.append(part.labels)
            sizes.append(np.diff(part.sessions.offsets))
            tallies.append(np.stack([part.sessions.n_tied, part.sessions.n_skipped]))
            yield part.sessions.tape

    tape = stored_apart(tapes(), np.int32)
    all_labels = pl.concat(labels)
    codes, n_codes = encoding.state_codes(all_labels, threads, ordered=True)
    tape_ends, label_ends = (
        np.cumsum([part.sum() for part in sizes]),
        np.cumsum([len(part) for part in labels]),
    )
    for piece, new_codes in zip(
        np.split(tape, tape_ends[:-1]), np.split(codes, label_ends[:-1]), strict=True
    ):
        recode(piece, new_codes)
    n_tied, n_skipped = np.concatenate(tallies, axis=1)
    sessions = Sessions(tape, offsets_of(np.concatenate(sizes)), n_tied, n_skipped, np.zeros(0, np.int64))
    members = np.arange(len(n_tied))
    return Joined(
        pl.concat(firsts),
        members,
        sessions,
        n_codes,
        lambda: encoding.state_labels(all_labels, codes, n_codes),
    )


@dataclass(frozen=True)
class Cut:
    """The second stage, as often as it is needed. The events are read when they are first asked about."""

    read: Callable[[], Joined]
    layout: Layout
    threads: int

    @cached_property
    def joined(self) -> Joined:
        return self.read()

    @cached_property
    def grouping(self) -> tuple[Integers, Integers]:
        """The rows of `firsts` by group and then by time, and each group's offset among them."""
        # Each session is one row now, so arranging those rows sorts sessions into groups.
        arranged = arrange(self.joined.firsts, self.layout, self.threads)
        order = session_order(arranged.rows.keys[:, arranged.rows.offsets[:-1]], arranged.groups)
        return arranged.examples[order].astype(np.int64), arranged.groups

    def analyse(self, analysis: Analysis) -> pl.DataFrame:
        """The `by` columns and the analysis's own, in order of `by`."""
        firsts, members, sessions, n_codes, labels = self.joined
        if firsts.is_empty():
            return analyse_frame(firsts, self.layout, analysis, self.threads)
        rows, groups = self.grouping
        order = members[rows]

        def load(start: int, stop: int) -> Lineup:
            chosen = groups[start : stop + 1]
            lineup = line_up(sessions, order[chosen[0] : chosen[-1]], chosen - chosen[0], n_codes)
            page_out(sessions.tape)
            return lineup

        offsets = offsets_of(np.diff(sessions.offsets)[order] + 1)[groups]
        keys = encoding.rows_at(firsts, self.layout.by, rows[groups[:-1]])
        return analyse_groups(analysis, self.layout, keys, offsets, load, labels, self.threads)


def analyse_parts(parts: Iterable[CutPart], layout: Layout, analysis: Analysis, threads: int) -> pl.DataFrame:
    return Cut(lambda: join_parts(parts, threads), layout, threads).analyse(analysis)
