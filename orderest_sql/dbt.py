"""A plugin for dbt-duckdb: `plugins: [{module: orderest_sql.dbt}]` in a profile registers everything."""

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

from orderest_sql import register


class Plugin(BasePlugin):  # type: ignore[misc]
    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        """The functions belong to the connection that makes them, and this one outlives every model."""
        register(conn)

    def configure_cursor(self, cursor: DuckDBPyConnection) -> None:
        """Models run on cursors, which do not see the connection's temporary macros."""
        register(cursor)
