"""The formats that are read, by the end of a file's name."""

from pathlib import Path
from typing import Final

from orderest_sql.errors import OrderestError

_TEXT_FORMATS: Final = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], "CSV"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "JSON Lines"),
    ".xes": "XES",
}
_PLAIN_FORMATS: Final = {
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls"], "Excel"),
    **dict.fromkeys([".duckdb", ".ddb", ".db"], "DuckDB"),
    **_TEXT_FORMATS,
}
FORMATS: Final = _PLAIN_FORMATS | {
    extension + packed: name for extension, name in _TEXT_FORMATS.items() for packed in (".gz", ".zst")
}
TYPED_FORMATS: Final = ("Parquet", "DuckDB")


def extension_of(path: Path) -> str:
    """Empty if it is none of `FORMATS`."""
    name = path.name.lower()
    return next((extension for extension in FORMATS if name.endswith(extension)), "")


def format_of(path: Path) -> str:
    if extension := extension_of(path):
        return FORMATS[extension]
    raise OrderestError(
        f"Cannot tell the format of {path} from its name. Unpack, convert or rename it to end in one of "
        f"{', '.join(_PLAIN_FORMATS)}; text may add .gz or .zst. If it is not data, pass a glob without it."
    )
