"""Values on their way from DuckDB to Python, through Arrow."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

import polars as pl
import pyarrow as pa

from orderest_sql.errors import OrderestError
from orderest_sql.pipeline.arrow import to_enum, to_series

# Arrow would lose something of these types, so they travel in a form that casts back.
TRAVEL_AS = {
    "UUID": "{}::BLOB",
    "UHUGEINT": "lpad({}::VARCHAR, 39, '0')",
    **dict.fromkeys(["BIGNUM", "BIT", "TIME WITH TIME ZONE"], "{}::VARCHAR"),
}


def to_column(name: str, column: pa.ChunkedArray) -> pl.Series:
    """With an ENUM as an enum. DuckDB does not tell Arrow that its order is meant."""
    return (to_enum if pa.types.is_dictionary(column.type) else to_series)(name, column)


def to_options(options: pa.ChunkedArray) -> dict[str, Any]:
    """A column of one struct, as keyword arguments."""
    if not options.slice(1).equals(options.slice(0, len(options) - 1)):
        raise OrderestError("Options such as max_order and gap must be constants, the same for every group.")
    return {name: _plain(value) for name, value in options[0].as_py().items()}


def _plain(value: Any) -> Any:
    if isinstance(value, pa.MonthDayNano):
        if value.months:
            raise OrderestError("Months and years vary in length, so give gap in days: INTERVAL 30 DAY.")
        return timedelta(days=value.days, microseconds=value.nanoseconds // 1000)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value
