"""Letting short groups borrow from the rest. See docs/borrowing.md.

A first pass takes a sample of the groups and learns bets from it. The usual pass then scores every group.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from orderest_sql.core.analysis import Analysis, Arrays, Kind, Names, Result
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.estimators.bayes.borrowed import Borrowed
from orderest_sql.core.estimators.borrowing.sample import sample_of
from orderest_sql.core.estimators.borrowing.site import Site, learn_site
from orderest_sql.core.options import Options


class Borrower(Protocol):
    """An analysis that can use what other groups lend."""

    @property
    def options(self) -> Options: ...

    @property
    def schema(self) -> Mapping[str, Kind]: ...

    def __call__(self, source: Source, borrowed: Borrowed | None = None) -> Result: ...


@dataclass(frozen=True)
class _Wrapped:
    borrower: Borrower

    @property
    def schema(self) -> Mapping[str, Kind]:
        return self.borrower.schema

    def __call__(self, source: Source) -> Result:
        return self.borrower(source)


@dataclass(frozen=True)
class Borrowing(_Wrapped):
    """The engine runs `Sampling(min_events)`, and then the analysis that `informed_by` makes of its rows."""

    min_events: int = 2

    def informed_by(self, rows: Arrays, threads: int) -> Analysis:
        site = learn_site(*sample_of(rows), self.borrower.options.max_order, threads)
        return self.borrower if site is None else _Informed(self.borrower, site)


@dataclass(frozen=True)
class _Informed(_Wrapped):
    site: Site

    def with_names(self, lineup: Lineup, names: Names) -> Result:
        return self.borrower(lineup, self.site.lend(lineup, names))
