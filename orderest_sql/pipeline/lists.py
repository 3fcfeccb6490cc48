"""Sessions held as lists, as a long table."""

import polars as pl

from orderest_sql.layout import Layout, column_named


def unlisted(rows: pl.LazyFrame, layout: Layout) -> pl.LazyFrame:
    """A row for each element of the state column, with the two columns that `Layout.of_lists` adds."""
    lists = column_named(layout.state)
    if isinstance(rows.collect_schema()[layout.state], pl.Array):
        lists = lists.arr.to_list()
    return rows.with_columns(
        lists,
        pl.row_index().cast(pl.Int64).alias(layout.list_number),
        pl.int_ranges(lists.list.len(), dtype=pl.Int32).alias(layout.list_step),
    ).explode(
        pl.selectors.by_index([*rows.collect_schema()].index(layout.state), -1),
        empty_as_null=False,
        keep_nulls=False,
    )
