"""A group too large for memory, in two stages.

Each part of its sessions is cut into runs on its own, which leaves four bytes an event and one row a
session. The parts are then lined up and analysed like any other group, so every number stays exact.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.arrays.jit import Codes
from orderest_sql.core.arrays.memory import offsets_of, page_out, stored_apart
from orderest_sql.core.arrays.numbering import recode
from orderest_sql.core.counting.runs import Lineup, Sessions, cut_runs, line_up, session_order
from orderest_sql.core.driver import analyse
from orderest_sql.layout import Layout
from orderest_sql.pipeline import encoding
from orderest_sql.pipeline.frames import arrange
from orderest_sql.pipeline.results import collect_values, with_keys


class CutPart(NamedTuple):
    """Whole sessions, cut into runs."""

    firsts: pl.DataFrame  # the row of each session's first event
    sessions: Sessions
    labels: pl.Series  # the state that each code on the tape stands for


def cut_part(frame: pl.DataFrame, layout: Layout, threads: int) -> CutPart:
    """The first stage, for a table that has rows. Row order must have been made a column."""
    assert not layout.row_order
    arranged = arrange(frame, layout, threads, numbered=True)
    rows = arranged.rows
    sessions = cut_runs(rows._replace(keys=rows.keys[:-1]), arranged.gap)
    return CutPart(
        encoding.rows_at(frame, layout.columns, rows.keys[-1, sessions.first_rows]),
        sessions,
        arranged.labels(),
    )


def analyse_parts(parts: Iterable[CutPart], layout: Layout, analysis: Analysis, threads: int) -> pl.DataFrame:
    """The second stage: the `by` columns and the analysis's own, in order of `by`."""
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
    codes, n_codes = encoding.state_codes(all_labels, threads)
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

    # Each session is one row now, so arranging those rows sorts sessions into groups.
    table = pl.concat(firsts)
    arranged = arrange(table, layout, threads)
    groups = arranged.groups
    session_of = arranged.examples.astype(np.int64)
    order = session_of[session_order(arranged.rows.keys[:, arranged.rows.offsets[:-1]], groups)]

    def load(start: int, stop: int) -> Lineup:
        chosen = groups[start : stop + 1]
        lineup = line_up(sessions, order[chosen[0] : chosen[-1]], chosen - chosen[0], n_codes)
        page_out(tape)
        return lineup

    offsets = offsets_of(np.diff(sessions.offsets)[order] + 1)[groups]
    results = analyse(analysis, offsets, load, threads)
    values = collect_values(analysis, results, lambda: encoding.state_labels(all_labels, codes, n_codes))
    return with_keys(encoding.rows_at(table, layout.by, session_of[groups[:-1]]), *values)
