"""Any engine's table as a Polars one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from orderest_sql.files import Files, open_events
from orderest_sql.inputs import is_a
from orderest_sql.layout import Layout, column_named


def names_of(table: Any) -> list[str] | None:
    """A table's columns, or None if it is no table."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.collect_schema().names()
    if is_a(table, "pyarrow", "Table"):
        return list(table.column_names)
    kinds = ("duckdb", "DuckDBPyRelation"), ("pandas", "DataFrame"), ("pyspark.sql", "DataFrame")
    return list(table.columns) if any(is_a(table, *kind) for kind in kinds) else None


def collected(table: Any, names: Sequence[str] | None = None) -> pl.DataFrame:
    """These columns, or all of them, in memory. A lazy table runs once."""
    names = names or names_of(table) or []
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy().select(map(column_named, names)).collect()

    import pyarrow as pa

    from orderest_sql.engines.duckdb.quoting import quote_name
    from orderest_sql.pipeline.arrow import to_frame

    if is_a(table, "duckdb", "DuckDBPyRelation"):
        return to_frame(table.select(", ".join(map(quote_name, names))).to_arrow_table())
    if is_a(table, "pandas", "DataFrame"):
        return to_frame(pa.Table.from_pandas(table[list(names)], preserve_index=False))
    if is_a(table, "pyspark.sql", "DataFrame"):
        return to_frame(table.drop(*(name for name in table.columns if name not in names)).toArrow())
    return to_frame(table.select(names))


@contextmanager
def scanned(events: Any, layout: Layout) -> Iterator[tuple[pl.LazyFrame | None, Layout]]:
    """The rows and the layout that fits them. Rows that belong to a database or a cluster stay there."""
    if isinstance(events, Files):
        with open_events(events, layout) as opened:
            yield opened
    elif isinstance(events, pl.DataFrame | pl.LazyFrame):
        yield events.lazy(), layout
    elif is_a(events, "pyarrow", "Table") or is_a(events, "pandas", "DataFrame"):
        yield collected(events, layout.columns).lazy(), layout
    else:
        yield None, layout
