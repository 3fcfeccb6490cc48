"""Adding the aggregates and the table macros to a connection."""

from collections.abc import Callable, Sequence
from functools import cache
from threading import Lock

import duckdb
import polars as pl
from duckdb.func import FunctionNullHandling, PythonUDFType

from orderest_sql.core.estimators.methods import Estimate, Scores
from orderest_sql.core.options import Options
from orderest_sql.engines.duckdb.aggregates import functions
from orderest_sql.engines.duckdb.aggregates.macros import aggregate_script
from orderest_sql.engines.duckdb.counts import as_temporary, macro_script
from orderest_sql.engines.duckdb.quoting import quote_name
from orderest_sql.engines.duckdb.table_macros import QUERY_MACROS, TableMacro
from orderest_sql.pipeline.results import value_schema

_SQL_TYPES = {
    pl.Boolean(): "BOOLEAN",
    pl.Int32(): "INTEGER",
    pl.Int64(): "BIGINT",
    pl.UInt32(): "UINTEGER",
    pl.List(pl.UInt32): "UINTEGER[]",
    pl.Float64(): "DOUBLE",
    pl.String(): "VARCHAR",
}
_IS_IN_MEMORY = """
    SELECT 1 FROM duckdb_databases()
    WHERE database_name = current_database() AND path IS NULL AND type = 'duckdb' AND NOT readonly
"""
_EXISTING = """
    SELECT function_name FROM duckdb_functions()
    WHERE function_name LIKE 'orderest%' AND database_name IN ('system', current_database())
"""
_registering = Lock()
_table_macro = cache(TableMacro)  # kept for good, since DuckDB may call one after its cursor is closed


def register(con: duckdb.DuckDBPyConnection, over_events: Sequence[Callable[..., object]]) -> None:
    """Define the functions for the whole database, and the macros without writing to any file."""
    with _registering:
        macros = [_table_macro(function) for function in over_events]
        script = "".join([macro_script(), aggregate_script(), QUERY_MACROS, *(m.script for m in macros)])
        # Creating what exists could abort the caller's transaction, or clash with another cursor's.
        existing = {name for (name,) in con.sql(_EXISTING).fetchall()}
        _create_functions(con, macros, existing)
        con.execute(as_temporary(script))
        if con.sql(_IS_IN_MEMORY).fetchall() and "orderest_call" not in existing:
            con.execute(script)  # for its cursors, which do not see temporary macros


def _create_functions(con: duckdb.DuckDBPyConnection, macros: list[TableMacro], existing: set[str]) -> None:
    results: dict[Callable[..., object], str] = {
        functions.orderest_order: "INTEGER",
        functions.orderest_estimate: _struct(value_schema(Estimate(Options()))),
        functions.orderest_scores: _struct(value_schema(Scores(Options()))) + "[]",
    }
    results.update((macro, _struct(macro.schema) + "[]") for macro in macros)
    for function, result in results.items():
        if function.__name__ in existing:
            continue
        try:
            _create_function(con, function, result)
        except duckdb.NotImplementedException:
            # `con` made it before, and will not again although a rollback took it away. A cursor will.
            with con.cursor() as cursor:
                _create_function(cursor, function, result)


def _create_function(con: duckdb.DuckDBPyConnection, function: Callable[..., object], result: str) -> None:
    con.create_function(
        function.__name__,
        function,
        None,
        con.sqltype(result),
        type=PythonUDFType.ARROW,
        null_handling=FunctionNullHandling.SPECIAL,
    )


def _struct(schema: pl.Schema) -> str:
    return f"STRUCT({', '.join(f'{quote_name(name)} {_SQL_TYPES[dtype]}' for name, dtype in schema.items())})"
