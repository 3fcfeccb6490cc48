"""Analysing events that are in memory. Every engine brings its rows here, as Polars columns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from orderest_sql.core.analysis import Analysis, Names, names_states
from orderest_sql.core.arrays.grouping import already_grouped, group_rows
from orderest_sql.core.arrays.jit import Array, Indices, Integers
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.counting.runs import NO_PLACE, NO_STATE, GapRule, Lineup, Rows, line_up_rows
from orderest_sql.core.driver import analyse
from orderest_sql.layout import Layout
from orderest_sql.pipeline import encoding
from orderest_sql.pipeline.lists import unlisted
from orderest_sql.pipeline.results import collect_values, packed, result_schema, value_schema, with_keys


class Arranged(NamedTuple):
    """A table's rows by group and then by session, each in the order of its values."""

    rows: Rows
    examples: Indices  # a row of the table from each session
    groups: Integers  # offsets into the sessions
    gap: GapRule
    n_codes: int
    labels: Callable[[], pl.Series]  # the state that each code stands for

    def line_up(self, start: int, stop: int) -> Lineup:
        groups = self.groups[start : stop + 1]
        return line_up_rows(
            self.rows.sessions(groups[0], groups[-1]), groups - groups[0], self.gap, self.n_codes
        )


def analyse_frame(frame: pl.DataFrame, layout: Layout, analysis: Analysis, threads: int) -> pl.DataFrame:
    """The `by` columns and the analysis's own, in order of `by`."""
    if frame.is_empty():
        if layout.by:
            keys = {name: frame.schema[name] for name in layout.by}
            return result_schema(analysis, keys, frame.schema[layout.state]).to_frame()
        return _values_of_nothing(analysis, frame.schema[layout.state])
    arranged = arrange(frame, layout, threads, ordered=names_states(analysis))
    group_keys = encoding.rows_at(frame, layout.by, arranged.examples[arranged.groups[:-1]])
    offsets = arranged.rows.offsets[arranged.groups]
    return analyse_groups(analysis, layout, group_keys, offsets, arranged.line_up, arranged.labels, threads)


def analyse_groups(
    analysis: Analysis,
    layout: Layout,
    keys: pl.DataFrame,
    offsets: Integers,
    load: Callable[[int, int], Lineup],
    labels: Callable[[], pl.Series],
    threads: int,
) -> pl.DataFrame:
    """`driver.analyse` for groups whose `keys` are known, with those put first."""

    def names() -> Names:
        return Names(encoding.hashes(keys), encoding.hashes([labels()]))

    values, groups = collect_values(analysis, analyse(analysis, offsets, load, threads, names), labels)
    if "status" in values.columns and layout.by and not layout.session:
        absent = [mask for column in keys if (mask := encoding.missing(column.alias(""))) is not None]
        if len(absent) == keys.width:
            values = values.with_columns(
                values["status"].scatter(np.flatnonzero(np.all(absent, axis=0)), "no_id")
            )
    return with_keys(keys, values, groups)


def analyse_lists(
    rows: pl.DataFrame, sizes: Array, layout: Layout, analysis: Analysis, threads: int
) -> pl.Series:
    """For an aggregate, where `rows` holds groups of these sizes in turn: each group's value, as `packed`."""
    if layout.has_lists(rows.schema):
        layout = layout.of_lists(rows.schema)
        rows, row_offsets = unlisted(rows.lazy(), layout).collect(), offsets_of(sizes)
        sizes = np.diff(np.searchsorted(rows[layout.list_number].to_numpy(), row_offsets))
    layout.check(rows.schema)
    has_rows, parts = sizes > 0, []
    if rows.height:
        arranged = arrange(rows, layout, threads, offsets_of(sizes[has_rows]))
        results = analyse(analysis, arranged.rows.offsets[arranged.groups], arranged.line_up, threads)
        parts.append(packed(analysis, collect_values(analysis, results, arranged.labels)[0]))
        if has_rows.all():
            return parts[0]
    nothing = packed(analysis, _values_of_nothing(analysis, rows.schema[layout.state]))
    return pl.concat([nothing, *parts]).gather(np.cumsum(has_rows) * has_rows)


def arrange(
    frame: pl.DataFrame,
    layout: Layout,
    threads: int,
    offsets: Integers | None = None,
    numbered: bool = False,
    ordered: bool = False,
) -> Arranged:
    """Encode a table that has rows. With `offsets`, those mark its groups, in place of `by`.

    If `numbered`, each row's number in the table is carried along as a last key. If `ordered`, the states'
    codes sort as they do.
    """
    column = encoding.unnamed(frame, layout.state)
    codes, n_codes = encoding.state_codes(column, threads, ordered)
    keys, gap = encoding.order_keys(frame, layout, threads)
    if numbered:
        keys.append(np.arange(frame.height))
    states = codes
    for name in (*layout.order_by, *layout.session):
        if (absent := encoding.missing(encoding.unnamed(frame, name))) is not None:
            states = np.where(absent, np.int32(NO_PLACE), states)

    if offsets is not None and not layout.session:
        grouped, groups = already_grouped(offsets, states, keys), np.arange(len(offsets))
    else:
        if offsets is None:
            by = encoding.joint_ranks(frame, layout.by, threads)
        else:
            owners = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
            by = encoding.Ranks(owners, len(offsets))
        sessions = encoding.joint_ranks(frame, layout.session, threads, by)
        grouped = group_rows(*sessions, states, keys, threads)
        groups = np.arange(len(grouped.offsets))
        if layout.session:
            groups = groups[np.diff(by.codes[grouped.examples], prepend=-1, append=-1) != 0]
    rows = Rows(grouped.offsets, grouped.states, grouped.keys)
    return Arranged(
        rows, grouped.examples, groups, gap, n_codes, lambda: encoding.state_labels(column, codes, n_codes)
    )


def _values_of_nothing(analysis: Analysis, state: pl.DataType) -> pl.DataFrame:
    """The answer for one group that has no rows."""
    rows = Rows(np.arange(2), np.full(1, NO_STATE, np.int32), np.zeros((1, 1), np.int64))
    lineup = line_up_rows(rows, np.arange(2), GapRule(), 1)
    lineup.n_skipped[:] = 0
    values, _ = collect_values(analysis, [(0, analysis(lineup))], lambda: pl.Series(dtype=state))
    return values.cast(value_schema(analysis, state))
