"""Polars frames as tables, and the kinds of table that Polars does the work for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import polars as pl

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.estimators.order_mix import OrderMix
from orderest_sql.layout import Layout, column_named
from orderest_sql.pipeline import counts, lists, scoring
from orderest_sql.pipeline.borrowing import informed
from orderest_sql.pipeline.frames import analyse_frame
from orderest_sql.pipeline.model_table import Model, prediction_keys
from orderest_sql.pipeline.preparing import Preparation, prepared_events, prepared_table
from orderest_sql.pipeline.results import mix_frame, result_schema, value_schema
from orderest_sql.pipeline.sessions import Cut
from orderest_sql.pipeline.stored import analyse_counts, counts_columns
from orderest_sql.pipeline.streams import analyse_counts_stream, analyse_stream, cut_stream


class LazyTable:
    """Nothing runs until the result is collected."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame = frame
        self.schema: Mapping[str, pl.DataType] = frame.collect_schema()

    def unlisted(self, layout: Layout) -> Self:
        long = copy(self)
        long.frame = lists.unlisted(self.frame, layout)
        long.schema = {**self.schema, **long.frame.collect_schema()}
        return long

    def prepare(self, layout: Layout, preparation: Preparation | None) -> Any:
        """None says that the rows are `prepared_events` already."""
        prepared = prepared_events(self.frame, layout, preparation) if preparation else (self.frame, layout)
        return self._planned(prepared_table(*prepared), layout.by)

    def analyse(self, layout: Layout, analysis: Analysis) -> Any:
        schema = result_schema(analysis, self._types(layout.by), self.schema[layout.state])
        return self._computed(lambda: self._all_passes(layout, analysis), schema, layout.by)

    def order_mix(self, layout: Layout, mix: OrderMix) -> Any:
        return self._computed(
            lambda: mix_frame(mix, self._all_passes(layout, mix.per_group)), value_schema(mix), ()
        )

    def analyse_counts(self, by: Sequence[str], analysis: Analysis, max_order: int) -> Any:
        schema = result_schema(analysis, self._types(by), pl.Null())
        return self._computed(lambda: self._analyse_counts(by, analysis, max_order), schema, by)

    def block_counts(self, layout: Layout, max_order: int, halves: bool) -> Any:
        return self._planned(
            counts.block_counts(self._columns(layout.columns), layout, max_order, halves), layout.by
        )

    def conditional_frequencies(self, layout: Layout, max_order: int) -> Any:
        return self._planned(
            counts.conditional_frequencies(self._columns(layout.columns), layout, max_order), layout.by
        )

    def surprise(self, layout: Layout, model: Model) -> Any:
        return self._planned(scoring.surprise(self.frame, layout, model.tree), ())

    def predict_next(self, layout: Layout, model: Model, top: int) -> Any:
        plan = scoring.predict_next(self._columns(layout.columns), layout, model.tree, top)
        return self._planned(plan, prediction_keys(layout))

    def collect(self, names: Sequence[str]) -> pl.DataFrame:
        return self._columns(names).collect()

    def scan(self) -> pl.LazyFrame:
        return self.frame

    def cut(self, layout: Layout) -> Cut:
        return cut_stream(self._batches(layout.columns), layout, pl.thread_pool_size())

    def _types(self, names: Sequence[str]) -> dict[str, pl.DataType]:
        return {name: self.schema[name] for name in names}

    def _columns(self, names: Sequence[str]) -> pl.LazyFrame:
        return self.frame.select(map(column_named, names))

    def _batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        plan = self._columns(names)
        yield plan.collect_schema().to_frame()
        yield from plan.collect_batches(lazy=True)

    def _all_passes(self, layout: Layout, analysis: Analysis) -> pl.DataFrame:
        run = partial(self._analyse, layout)
        return run(informed(analysis, run, pl.thread_pool_size()))

    def _analyse(self, layout: Layout, analysis: Analysis) -> pl.DataFrame:
        return analyse_stream(self._batches(layout.columns), layout, analysis, pl.thread_pool_size())

    def _analyse_counts(self, by: Sequence[str], analysis: Analysis, max_order: int) -> pl.DataFrame:
        batches = self._batches(counts_columns(self.schema, by))
        return analyse_counts_stream(batches, by, analysis, max_order, pl.thread_pool_size())

    def _computed(self, compute: Callable[[], pl.DataFrame], schema: pl.Schema, by: Sequence[str]) -> Any:
        return pl.defer(compute, schema=schema)

    def _planned(self, plan: pl.LazyFrame, by: Sequence[str]) -> Any:
        return plan


class ScanTable(LazyTable):
    """A scan whose results are wanted now, as a DataFrame."""

    def _computed(self, compute: Callable[[], pl.DataFrame], schema: pl.Schema, by: Sequence[str]) -> Any:
        return self._in_kind(compute(), by)

    def _planned(self, plan: pl.LazyFrame, by: Sequence[str]) -> Any:
        return self._in_kind(plan.collect(), by)

    def _in_kind(self, result: pl.DataFrame, by: Sequence[str]) -> Any:
        return result


class CutTable(ScanTable):
    """Events that are kept only as runs, under the layout that they were cut by."""

    def __init__(self, kept: Cut, schema: Mapping[str, pl.DataType]) -> None:
        self.kept, self.schema = kept, schema

    def _analyse(self, layout: Layout, analysis: Analysis) -> pl.DataFrame:
        return self.kept.analyse(analysis)


class FrameTable(ScanTable):
    """A table that is in memory already."""

    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__(frame.lazy())
        self.in_memory = frame

    def unlisted(self, layout: Layout) -> Self:
        long = super().unlisted(layout)
        long.in_memory = long._columns(layout.columns).collect()
        return long

    def _analyse(self, layout: Layout, analysis: Analysis) -> pl.DataFrame:
        return analyse_frame(self.in_memory, layout, analysis, pl.thread_pool_size())

    def _analyse_counts(self, by: Sequence[str], analysis: Analysis, max_order: int) -> pl.DataFrame:
        table = self._columns(counts_columns(self.schema, by)).collect()
        return analyse_counts(table, by, analysis, max_order, pl.thread_pool_size())
