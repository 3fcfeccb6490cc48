"""Reading and writing files."""

from orderest_sql.files.reading import Origin, open_events, open_table
from orderest_sql.files.source import Files

__all__ = ["Files", "Origin", "open_events", "open_table"]
