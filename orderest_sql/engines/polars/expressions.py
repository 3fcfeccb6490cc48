"""An analysis as a Polars expression: each group is gathered into a list, and the core takes many at once."""

from functools import partial

import polars as pl

from orderest_sql.core.analysis import Analysis
from orderest_sql.layout import Layout, column_named
from orderest_sql.pipeline.frames import analyse_lists
from orderest_sql.pipeline.results import packed_type


def aggregate(layout: Layout, analysis: Analysis) -> pl.Expr:
    fields = [column_named(name).alias(str(place)) for place, name in enumerate(layout.columns)]
    lists = pl.struct(fields).implode()
    return lists.map_batches(partial(_analyse, layout, analysis), packed_type(analysis), is_elementwise=True)


def _analyse(layout: Layout, analysis: Analysis, lists: pl.Series) -> pl.Series:
    columns = lists.explode(empty_as_null=False, keep_nulls=False).struct.unnest()
    rows = pl.DataFrame([column.alias(name) for column, name in zip(columns, layout.columns, strict=True)])
    sizes = lists.list.len().fill_null(0).to_numpy()
    return analyse_lists(rows, sizes, layout, analysis, pl.thread_pool_size())
