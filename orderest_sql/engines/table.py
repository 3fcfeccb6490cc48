"""What the public functions need from an engine."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import polars as pl

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.estimators.order_mix import OrderMix
from orderest_sql.layout import Layout
from orderest_sql.pipeline.model_table import Model
from orderest_sql.pipeline.sessions import Cut


class Table(Protocol):
    """A caller's table. Calls arrive checked, and results go back in the table's own kind."""

    @property
    def schema(self) -> Mapping[str, pl.DataType]: ...

    def collect(self, names: Sequence[str]) -> pl.DataFrame:
        """These columns, in memory."""

    def scan(self) -> pl.LazyFrame | None:
        """The rows, unless they belong to a database or a cluster."""

    def cut(self, layout: Layout) -> Cut | None:
        """The events for several analyses of one reading, unless they belong to a cluster."""

    def unlisted(self, layout: Layout) -> "Table":
        """A row for each state in the lists, to fit a layout from `Layout.of_lists`."""

    def analyse(self, layout: Layout, analysis: Analysis) -> Any: ...

    def order_mix(self, layout: Layout, mix: OrderMix) -> Any: ...

    def analyse_counts(self, by: Sequence[str], analysis: Analysis, max_order: int) -> Any: ...

    def block_counts(self, layout: Layout, max_order: int, halves: bool) -> Any: ...

    def conditional_frequencies(self, layout: Layout, max_order: int) -> Any: ...

    def surprise(self, layout: Layout, model: Model) -> Any: ...

    def predict_next(self, layout: Layout, model: Model, top: int) -> Any: ...
