"""Several files as one table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

import polars as pl

from orderest_sql.errors import OrderestError
from orderest_sql.files.columns import THE_REST, FileFrames
from orderest_sql.files.formats import format_of
from orderest_sql.layout import column_named, is_text

_EXACT_BELOW: Final[dict[object, int]] = {pl.Float16: 2**11, pl.Float32: 2**24, pl.Float64: 2**53}
"""Where each type of float starts to skip whole numbers."""
_FIX: Final = "Export the files alike, or read them apart."


def with_same_columns(parts: FileFrames, names: Sequence[str]) -> FileFrames:
    """The named columns. THE_REST are null in the files that lack them, and are text if any file's are."""
    if THE_REST not in names:
        return {path: frame.select(map(column_named, names)) for path, frame in parts.items()}
    schemas = {path: frame.collect_schema() for path, frame in parts.items()}
    every = dict.fromkeys(name for schema in schemas.values() for name in schema)
    texts = {name for schema in schemas.values() for name in schema if schema[name] == pl.String} - set(names)

    def column(name: str, schema: pl.Schema) -> pl.Expr:
        if name not in schema:
            return pl.lit(None).alias(name)
        is_cast = name in texts and schema[name].is_numeric()
        return column_named(name).cast(pl.String) if is_cast else column_named(name)

    return {
        path: frame.select(column(name, schemas[path]) for name in every) for path, frame in parts.items()
    }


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
            path: frame.select(value=column_named(name))
            for path, frame in parts.items()
            if not frame.select(column_named(name)).drop_nulls().head(1).collect().is_empty()
        }
        dtype = _common_type(name, filled) if filled else first[name]
        frames = {path: frame.with_columns(column_named(name).cast(dtype)) for path, frame in frames.items()}
    return pl.concat(frame.select(map(column_named, first)) for frame in frames.values())


def _common_type(name: str, columns: FileFrames) -> pl.DataType:
    dtypes = {path: column.collect_schema()["value"] for path, column in columns.items()}
    kinds = set(dtypes.values())
    if len(kinds) > 1 and any(map(is_text, kinds)) and all(is_text(k) or k.is_integer() for k in kinds):
        _refuse_respelled(name, columns, dtypes)
        return pl.String()
    if len(kinds) > 1 and any(k.is_float() for k in kinds) and all(k.is_numeric() for k in kinds):
        _refuse_rounded(name, columns, dtypes)
        return pl.Float64()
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
    raise OrderestError(f"Column {name!r} is {found}. {_FIX}")


def _refuse_rounded(name: str, columns: FileFrames, dtypes: dict[Path, pl.DataType]) -> None:
    """Floats merge long ids: those that a file has as floats already, or those that would become floats."""
    if all(dtype.is_float() for dtype in dtypes.values()):
        return
    for path, column in columns.items():
        limit = _EXACT_BELOW.get(dtypes[path].base_type(), _EXACT_BELOW[pl.Float64])
        size = pl.col("value").cast(pl.Float64).fill_nan(None).abs()
        if (long := column.filter(size >= limit).head(1).collect()).height:
            other = next(p for p, dtype in dtypes.items() if dtype.is_float() != dtypes[path].is_float())
            raise OrderestError(
                f"Column {name!r} is {dtypes[path]} in {path} and {dtypes[other]} in {other}, and a float "
                f"cannot tell {long.item()} from its neighbours. {_FIX}"
            )


def _refuse_respelled(name: str, columns: FileFrames, dtypes: dict[Path, pl.DataType]) -> None:
    """An id that is 7 in a file of integers, and 007 or 7.0 in a file of text, would split in two."""

    def numbers(paths: list[Path]) -> pl.LazyFrame:
        text = pl.col("value").cast(pl.String)
        values = (
            columns[path].select(text.unique(maintain_order=True), path=pl.lit(str(path))) for path in paths
        )
        # One file at a time: there may be too many for one query.
        stacked = pl.concat(
            each.with_columns(number=text.cast(pl.Float64, strict=False)).drop_nulls().collect()
            for each in values
        )
        return stacked.unique("value", maintain_order=True).lazy()

    integers = [path for path, dtype in dtypes.items() if dtype.is_integer()]
    texts = numbers([path for path in dtypes if path not in integers])
    # Text that has both 007 and 7 shows that they differ.
    respelled = texts.filter(~pl.col("value").str.contains(r"^(0|-?[1-9]\d*)$").any().over("number"))
    if not integers or respelled.collect().is_empty():
        return
    clashes = respelled.join(numbers(integers), on="number", maintain_order="left").head(2).collect().rows()
    for value, path, _, integer, other in clashes:
        # Text files may well hold one such pair as written. More are zeros that a spreadsheet dropped.
        if len(clashes) > 1 or not value.isdigit() or format_of(Path(other)) != "CSV":
            raise OrderestError(
                f"Column {name!r} has {value!r} in {path} and {integer} in {other}, "
                f"which may be one value. {_FIX}"
            )
