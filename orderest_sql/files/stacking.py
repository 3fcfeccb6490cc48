"""Several files as one table."""

from pathlib import Path

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import FileFrames
from orderest_sql.layout import column_named, is_text


def stack(parts: FileFrames) -> pl.LazyFrame:
    """One file under another. Types may differ only where no value changes its meaning."""
    schemas = {path: frame.collect_schema() for path, frame in parts.items()}
    first_path, first = next(iter(schemas.items()))
    if all(schema == first for schema in schemas.values()):
        return pl.concat(parts.values())
    for path, schema in schemas.items():
        if set(schema) != set(first):
            raise OrderestError(f"{path} has the columns {list(schema)}, but {first_path} has {list(first)}.")
    frames = dict(parts)
    for name in first:
        if len({schema[name] for schema in schemas.values()}) == 1:
            continue
        # A column without values says nothing about the type.
        filled = {
            path: schemas[path][name]
            for path, frame in parts.items()
            if not frame.select(column_named(name)).drop_nulls().head(1).collect().is_empty()
        }
        dtype = _common_type(name, filled) if filled else first[name]
        frames = {path: frame.with_columns(column_named(name).cast(dtype)) for path, frame in frames.items()}
    return pl.concat(frame.select(map(column_named, first)) for frame in frames.values())


def _common_type(name: str, dtypes: dict[Path, pl.DataType]) -> pl.DataType:
    kinds = set(dtypes.values())
    if len(kinds) > 1 and any(map(is_text, kinds)) and all(is_text(k) or k.is_integer() for k in kinds):
        return pl.String()
    times = [kind for kind in kinds if isinstance(kind, pl.Datetime)]
    if len(times) == len(kinds) and len(zones := {time.time_zone is None for time in times}) == 1:
        unit = min((time.time_unit for time in times), key=["ns", "us", "ms"].index)
        return pl.Datetime(unit, None if True in zones else "UTC")
    if all(k.is_numeric() for k in kinds) or all(isinstance(k, pl.List) for k in kinds) or len(kinds) == 1:
        return pl.concat((pl.DataFrame(schema={"x": kind}) for kind in kinds), how="vertical_relaxed")[
            "x"
        ].dtype
    examples = {dtype: path for path, dtype in dtypes.items()}
    found = " and ".join(f"{dtype} in {path}" for dtype, path in examples.items())
    raise OrderestError(f"Column {name!r} is {found}. Export the files alike, or read them apart.")
