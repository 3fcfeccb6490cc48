"""The two stages of `pipeline.sessions`, with a table between them that Spark can shuffle.

A *piece* is one row of that table: the sessions of one group that were in one part, cut into runs.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from pyspark.sql import types as st

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.numbering import recode
from orderest_sql.core.counting.runs import Sessions, line_up
from orderest_sql.engines.spark.columns import Types
from orderest_sql.layout import Layout
from orderest_sql.pipeline import encoding
from orderest_sql.pipeline.arrow import in_lists
from orderest_sql.pipeline.sessions import CutPart, analyse_parts, cut_part


def piece_types(events: Types, layout: Layout) -> Types:
    """The `by` values, then lists: each session's first row and size, the tape, and the states on it."""
    return {
        **{
            name: events[name] if name in layout.by else st.ArrayType(events[name]) for name in layout.columns
        },
        "sizes": st.ArrayType(st.IntegerType()),
        "tape": st.ArrayType(st.IntegerType()),
        "labels": st.ArrayType(events[layout.state]),
        "n_tied": st.LongType(),
        "n_skipped": st.LongType(),
    }


def cut_pieces(frame: pl.DataFrame, layout: Layout, threads: int) -> pl.DataFrame:
    """The first stage, on whole sessions."""
    firsts, sessions, labels = cut_part(frame, layout, threads)
    by = encoding.joint_ranks(firsts, layout.by, threads)
    groups = np.flatnonzero(np.diff(by.codes, prepend=-1, append=-1))
    # Lining up numbers each group's states afresh, so that a piece carries only the labels that it uses.
    lineup = line_up(sessions, np.arange(firsts.height), groups, len(labels))
    alphabets = offsets_of(lineup.n_states)
    columns = {
        column.name: column.gather(groups[:-1]) if column.name in layout.by else in_lists(column, groups)
        for column in firsts
    }
    return pl.DataFrame(
        {
            **columns,
            "sizes": in_lists(pl.Series(np.diff(sessions.offsets)), groups),
            "tape": in_lists(pl.Series(lineup.tape), lineup.offsets),
            "labels": in_lists(labels.gather(lineup.alphabet[: alphabets[-1]]), alphabets),
            "n_tied": lineup.n_tied,
            "n_skipped": lineup.n_skipped,
        }
    )


def analyse_pieces(
    batches: Iterator[pl.DataFrame], layout: Layout, analysis: Analysis, threads: int
) -> pl.DataFrame:
    """The second stage, on all the pieces of some groups."""
    return analyse_parts((_as_part(pieces, layout, threads) for pieces in batches), layout, analysis, threads)


def _as_part(pieces: pl.DataFrame, layout: Layout, threads: int) -> CutPart:
    def flat(name: str) -> pl.Series:
        return pieces[name].explode(empty_as_null=False)

    def lengths(name: str) -> np.ndarray:
        return pieces[name].list.len().to_numpy()

    n_sessions = lengths("sizes")
    piece_of = np.repeat(np.arange(pieces.height), n_sessions)
    firsts = pl.DataFrame(
        [pieces[name].gather(piece_of) if name in layout.by else flat(name) for name in layout.columns]
    )

    # The null stands in for the states of pieces that have no events.
    labels = flat("labels").extend_constant(None, 1)
    codes, n_codes = encoding.state_codes(labels, threads)
    tape = flat("tape").to_numpy(writable=True)
    first_labels = offsets_of(lengths("labels"))[:-1].astype(np.int32)
    np.add(tape, np.repeat(first_labels, lengths("tape")), out=tape, where=tape >= 0)
    recode(tape, codes)

    # Only a group's totals matter, so each piece's go to its first session.
    tallies = np.zeros((2, firsts.height), np.int64)
    tallies[:, offsets_of(n_sessions)[:-1]] = pieces["n_tied"].to_numpy(), pieces["n_skipped"].to_numpy()
    sessions = Sessions(
        tape, offsets_of(flat("sizes").to_numpy()), tallies[0], tallies[1], np.zeros(0, np.int64)
    )
    return CutPart(firsts, sessions, encoding.state_labels(labels, codes, n_codes))
