"""Parquet files and DuckDB databases, whose columns have their types already."""

import base64
import glob
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Final, cast

import polars as pl

from orderest_sql.errors import OrderestError, unknown_name
from orderest_sql.files.columns import PARAMETER_VALUES, find_column, folded, stored_names, unknown_column
from orderest_sql.files.scratch import Scratch
from orderest_sql.files.source import Files
from orderest_sql.layout import column_named

if TYPE_CHECKING:
    import duckdb

_BATCH_ROWS: Final = 500_000
_SECONDS_BETWEEN_LOOKS: Final = 0.05


def scan_parquet(paths: Sequence[Path]) -> pl.LazyFrame:
    return pl.scan_parquet([path.absolute() for path in paths], glob=False, hive_partitioning=False)


def parquet_schema(path: Path) -> pl.Schema | None:
    """None if a column has a time zone that Polars does not know, such as the +05:30 that pandas writes."""
    with path.open("rb") as file:
        stored = pl.read_parquet_metadata(file).get("ARROW:schema")
    return None if stored and _has_unknown_zone(stored) else scan_parquet([path]).collect_schema()


@lru_cache(maxsize=8)
def _has_unknown_zone(arrow_schema: str) -> bool:
    """Asked before scanning, because Polars would panic, and print that it did."""
    import pyarrow as pa

    types = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(arrow_schema))).types
    try:
        for zone in re.findall(r"timestamp\[\w+, tz=([^]]+)]", " ".join(map(str, types))):
            pl.Series(dtype=pl.Datetime).dt.replace_time_zone(zone)
    except pl.exceptions.ComputeError:
        return True
    return False


def read_parquet(path: Path, names: Sequence[str] | None, files: Files, scratch: Scratch) -> pl.LazyFrame:
    if parquet_schema(path) is None:
        rewritten = scratch.keep_query("FROM read_parquet($path)", path=glob.escape(str(path.absolute())))
        return select_columns(rewritten, names, path)
    return select_columns(scan_parquet([path]), names, path)


def read_database(path: Path, names: Sequence[str] | None, files: Files, scratch: Scratch) -> pl.LazyFrame:
    import duckdb

    with duckdb.connect(path.absolute(), read_only=True) as connection:
        connection.execute("SET enable_progress_bar = false")
        table = _table(connection, files.table, path)
        # Polars cannot take a table with an INTERVAL anywhere in it.
        casts = [
            f"#{number}" + ("::VARCHAR" if "INTERVAL" in str(dtype) else "")
            for number, dtype in enumerate(table.types, start=1)
        ]
        columns = {
            name: duckdb.SQLExpression(c).alias(name) for c, name in zip(casts, table.columns, strict=True)
        }
        empty = table.select(*columns.values()).limit(0).pl()
        # Selecting from the empty table refuses an unknown name with all the columns listed.
        found = select_columns(empty.lazy(), names, path).collect_schema()
        used = [c for c in columns if any(folded(name).startswith(folded(c)) for name in found)]
        # While DuckDB works on a batch it hears no signal, so this thread only waits, and stops it.
        with ThreadPoolExecutor(1) as pool:
            copying = pool.submit(_copy, table.select(*(columns[name] for name in used)), scratch)
            try:
                while wait([copying], _SECONDS_BETWEEN_LOOKS).not_done:
                    pass
            finally:
                while wait([copying], _SECONDS_BETWEEN_LOOKS).not_done:
                    connection.interrupt()
    pieces = copying.result()
    return select_columns(scan_parquet(pieces) if pieces else empty.lazy(), names, path)


def _copy(table: "duckdb.DuckDBPyRelation", scratch: Scratch) -> list[Path]:
    """Through Arrow, since DuckDB's own Parquet would round a HUGEINT."""
    # Arrow does not say that an ENUM's values are in order.
    enums = {
        n: pl.Enum(cast(list[str], dict(t.children)["values"]))
        for n, t in zip(table.columns, table.types, strict=True)
        if t.id == "enum"
    }
    pieces = []
    for batch in table.to_arrow_reader(_BATCH_ROWS):
        pieces.append(scratch.new_path("parquet"))
        frame = pl.DataFrame(batch).with_columns(
            column_named(n).cast(pl.String).cast(t) for n, t in enums.items()
        )
        frame.write_parquet(pieces[-1], compression="lz4")
    return pieces


def _table(
    connection: "duckdb.DuckDBPyConnection", name: str | None, path: Path
) -> "duckdb.DuckDBPyRelation":
    listed = connection.sql(
        """
        SELECT if(table_schema = 'main', '', table_schema || '.') || table_name,
               format('"{}"."{}"."{}"', replace(table_catalog, '"', '""'),
                      replace(table_schema, '"', '""'), replace(table_name, '"', '""'))
        FROM information_schema.tables ORDER BY 1
        """
    )
    tables = dict(listed.fetchall())
    if name is None and len(tables) != 1:
        raise OrderestError(
            f"{path} holds {len(tables)} tables. Pick one with --table (table= in oe.Files): "
            f"{', '.join(map(repr, tables))}."
        )
    wanted = None if name is None else name.casefold().removeprefix("main.")
    matches = [quoted for table, quoted in tables.items() if wanted in (None, table.casefold())]
    if not matches:
        raise OrderestError(f"{path}: {unknown_name('table', name, tables)}")
    return connection.sql(f"FROM {matches[0]}")


def select_columns(frame: pl.LazyFrame, names: Sequence[str] | None, path: Path) -> pl.LazyFrame:
    """The named columns, or all. A dotted name reaches into a struct or a list of parameters."""
    schema = frame.collect_schema()
    if names is None:
        return frame
    fields = [field for name, dtype in schema.items() for field in _fields(name, column_named(name), dtype)]
    header = [name for name, _, _ in fields]
    columns = []
    for name in stored_names(names, header, path):
        parent, _, key = name.rpartition(".")
        lists = [
            (values, dtype) for n, values, dtype in fields if folded(n) == folded(parent) and _is_keyed(dtype)
        ]
        if lists and name not in header:
            columns.append(_parameter(frame, *lists[0], key, name, path))
        else:
            columns.append(fields[find_column(name, header, path)][1].alias(name))
    return frame.select(columns)


def _fields(name: str, values: pl.Expr, dtype: pl.DataType) -> Iterator[tuple[str, pl.Expr, pl.DataType]]:
    if isinstance(dtype, pl.Struct):
        for index, field in enumerate(dtype.fields):
            yield from _fields(f"{name}.{field.name}", values.struct[index], field.dtype)  # type: ignore[arg-type]
    else:
        yield name, values, dtype


def _entry_fields(dtype: object) -> dict[str, object]:
    inner = dtype.inner if isinstance(dtype, pl.List) else dtype
    return dict(inner.to_schema()) if isinstance(inner, pl.Struct) else {}


def _is_keyed(dtype: pl.DataType) -> bool:
    entry = _entry_fields(dtype)
    return "key" in entry and any(kind in _entry_fields(entry.get("value")) for kind in PARAMETER_VALUES)


def _parameter(
    frame: pl.LazyFrame, entries: pl.Expr, dtype: pl.DataType, key: str, name: str, path: Path
) -> pl.Expr:
    """The value, as text, that a list of {key, value} has for `key`."""
    keys = pl.element().struct["key"]
    value = entries.list.filter(keys == key).list.first().struct["value"]
    kinds = [kind for kind in PARAMETER_VALUES if kind in _entry_fields(_entry_fields(dtype)["value"])]
    text = pl.coalesce(value.struct[kind].cast(pl.String) for kind in kinds).alias(name)
    if frame.select(text).drop_nulls().head(1).collect().is_empty():
        known = frame.select(entries.list.eval(keys).explode().drop_nulls().unique().sort()).collect()
        if known.height and key not in known.to_series():
            raise unknown_column(name, [name.removesuffix(key) + k for k in known.to_series()], path)
    return text
