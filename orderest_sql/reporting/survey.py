"""Events that are read, encoded and cut into runs once, for all that a page or a command says about them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import Any, Final, TypeVar

import numpy as np
import polars as pl

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.arrays.jit import Array, Integers
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.estimators.methods import Estimate
from orderest_sql.core.options import Options
from orderest_sql.engines.polars.tables import CutTable, FrameTable
from orderest_sql.engines.table import Table
from orderest_sql.files import Origin
from orderest_sql.inputs import Opened, collected, events_table
from orderest_sql.layout import Layout
from orderest_sql.pipeline import encoding
from orderest_sql.pipeline.sessions import Cut, Joined

Result = TypeVar("Result")

_FEWEST_SAMPLED: Final = 100
_MOST_MEANWHILE: Final = 2_000_000  # events. More would add to the peak of memory, and keep Ctrl-C waiting.
# Multiples of the golden ratio spread evenly, and keep step with no cycle in the ids.
_GOLDEN: Final = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Survey:
    """Without a `cut`, as on Spark, each question goes to the table, and nothing is sampled."""

    table: Table
    layout: Layout
    origin: Origin | None
    cut: Cut | None  # four bytes an event, on disk, and a row a session
    named: Layout  # with the user's own columns alone, which lists and prepared files add to

    @property
    def _asked(self) -> Table:
        return CutTable(self.cut, self.table.schema) if self.cut else self.table

    def run(self, function: Callable[..., Any], **options: Any) -> pl.DataFrame:
        """What a public function gives for these events."""
        return collected(function(Opened(self._asked, self.layout, self.origin), **options))

    def analyse(self, analysis: Analysis) -> pl.DataFrame:
        return collected(self._asked.analyse(self.layout, analysis))

    def as_rows(self) -> "Survey":
        """For the functions that need rows in place of runs. They sort them in memory anyway."""
        return replace(self, table=FrameTable(self.table.collect(list(self.table.schema))), cut=None)

    @contextmanager
    def meanwhile(self, work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
        """Start `work` on these events, for the cores that a pooled group leaves idle. Gives its result."""
        if self.cut and self.cut.threads > 1 and _lengths(self.cut.joined).sum() <= _MOST_MEANWHILE:
            with ThreadPoolExecutor(1, thread_name_prefix="orderest") as pool:
                yield pool.submit(work).result
        else:
            yield work

    @cached_property
    def sizes(self) -> pl.DataFrame:
        """The columns of `estimate_order` that come before any method's."""
        return self.analyse(Estimate(Options(), methods=()))

    @cached_property
    def pooled(self) -> "Survey":
        """One group, in which the groups are sessions. Those with no id drop out, as sessions do."""
        by, cut = self.layout.by, self.cut
        if not by:
            return self
        if cut:
            is_absent = lacks_id(cut.joined.firsts, by)
            joined = cut.joined.only(np.flatnonzero(~is_absent)) if is_absent.any() else cut.joined
            cut = Cut(lambda: joined, _as_sessions(cut.layout), cut.threads)
        return replace(self, layout=_as_sessions(self.layout), cut=cut)

    def sample(self, n_events: int) -> "Survey":
        """About that many events, in whole groups, or in whole sessions of each where groups are few."""
        if not self.cut or _lengths(self.cut.joined).sum() <= n_events:
            return self
        joined, (rows, groups) = self.cut.joined, self.cut.grouping
        n_sessions, lengths = np.diff(groups), np.add.reduceat(_lengths(joined)[rows], groups[:-1])
        if len(n_sessions) > _FEWEST_SAMPLED:
            units = np.repeat(np.arange(len(n_sessions)), n_sessions)
            share = max(n_events / lengths.sum(), _FEWEST_SAMPLED / len(n_sessions))
        else:
            units = np.arange(len(rows))
            shares = np.maximum(
                n_events / len(lengths) / np.maximum(1, lengths), _FEWEST_SAMPLED / n_sessions
            )
            share = np.repeat(shares, n_sessions)
        return self._of_sessions(units * _GOLDEN % 1 < share)

    def only(self, is_kept: pl.Series) -> "Survey":
        """These groups, in the order of a result's rows. Without a `cut`, all of them."""
        if not self.cut:
            return self
        return self._of_sessions(np.repeat(is_kept.to_numpy(), np.diff(self.cut.grouping[1])))

    def _of_sessions(self, is_kept: Array) -> "Survey":
        assert self.cut
        if is_kept.all():
            return self
        chosen = self.cut.joined.only(self.cut.grouping[0][is_kept])
        return replace(self, cut=replace(self.cut, read=lambda: chosen))

    def longest_sessions(self, n_events: int, fewest: int, sizes: range) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Of the sessions of such `sizes`, the longest up to `n_events` in all, or else the `fewest`.

        Returns their keys, and their steps: `session`, a row of those keys, and `state`, null at a cut.
        """
        assert self.cut
        joined, (rows, _) = self.cut.joined, self.cut.grouping
        lengths = _lengths(joined)
        rows = rows[(sizes.start <= lengths[rows]) & (lengths[rows] < sizes.stop)]
        rows = rows[np.argsort(-lengths[rows], kind="stable")]
        rows = rows[: max(fewest, int((lengths[rows].cumsum() <= n_events).sum()))]
        sessions = np.repeat(np.arange(len(rows)), lengths[rows])
        shifts = joined.sessions.offsets[joined.members[rows]] + 1 - offsets_of(lengths[rows])[:-1]
        codes = pl.Series(joined.sessions.tape[np.arange(len(sessions)) + shifts[sessions]])
        steps = pl.DataFrame(
            {"session": sessions, "state": joined.labels().gather(codes.set(codes < 0, None))}
        )
        return encoding.rows_at(joined.firsts, self.layout.session, rows), steps


def lacks_id(rows: pl.DataFrame, by: Sequence[str]) -> Array:
    """Where any of the keys is null or NaN."""
    keys = (encoding.unnamed(rows, name) for name in by)
    masks = [(key.fill_nan(None) if key.dtype.is_float() else key).is_null() for key in keys]
    return reduce(or_, masks).to_numpy()


def _as_sessions(layout: Layout) -> Layout:
    return replace(layout, by=(), session=tuple(dict.fromkeys([*layout.by, *layout.session])))


def _lengths(joined: Joined) -> Integers:
    """Each session's events, give or take its cuts."""
    lengths: Integers = np.maximum(0, np.diff(joined.sessions.offsets)[joined.members] - 1)
    return lengths


@contextmanager
def surveyed(
    events: Any, state: str | None, extra: Sequence[str] = (), **description: Any
) -> Iterator[Survey]:
    with events_table(events, state, **description, extra=extra) as (table, layout, origin):
        named = Layout.parse(layout.state if state is None else state, **description)
        yield Survey(table, layout, origin, table.cut(layout), named)
