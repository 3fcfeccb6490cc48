"""A model's table, checked, and matched to the events that it is to predict."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from orderest_sql.core.analysis import Kind
from orderest_sql.core.estimators.model.rows import MODEL
from orderest_sql.errors import OrderestError
from orderest_sql.layout import Layout, column_named, is_text, key_names
from orderest_sql.pipeline.model_tree import Depth, Tree, tree_of

TOP = 3
PREDICTION = {"rank": Kind.ORDER, "state": Kind.STATE, "probability": Kind.REAL}
"""The columns of `predict_next`, after the keys."""
USE_WHOLE_MODEL = (
    "Pass the table as fit made it. Filter it only by k, or by group while keeping the pooled rows."
)
# Chances that were stored as 32-bit floats still add up this well.
ROUNDING = 1e-4


class Model(NamedTuple):
    """The format's columns, with text as strings."""

    rows: pl.DataFrame
    keys: list[str]  # the names of the groups' keys, if they are used. In `rows` they are by0, by1, ...
    tree: Tree


def model_columns(names: Sequence[str]) -> list[str]:
    """The keys, which are the columns before `pooled`, and then the format's. Refuses any other table."""
    if absent := [name for name in MODEL if name not in names]:
        raise OrderestError(
            f"This is not a model: it has no column {absent[0]!r}. Pass a table that fit made."
        )
    return [*(name for name in names[: names.index("pooled")] if name not in MODEL), *MODEL]


def matched_model(table: pl.DataFrame, layout: Layout, schema: Mapping[str, pl.DataType]) -> Model:
    """`table` has the `model_columns`. Groups' models are used if both it and the call have `by`."""
    keys = table.columns[: -len(MODEL)]
    used = key_names(layout.by, MODEL) if keys else []
    if used and set(used) != set(keys):
        raise OrderestError(
            f"The model's groups are by {keys}, but by is {list(layout.by)}. "
            "Pass the same by as to fit, or none for the pooled model. Other keys can go in session."
        )
    for theirs, ours in [*zip(layout.by, used, strict=False), (layout.state, "state")]:
        kinds = {_kind_of(schema[theirs]), _kind_of(table.schema[ours])} - {pl.Null}
        if len(kinds) > 1:
            raise OrderestError(
                f"Column {theirs!r} is {schema[theirs]}, but the model's {ours!r} is {table.schema[ours]}. "
                "Cast the events' column to that type, or fit the model to events like these."
            )

    def plain(name: str) -> pl.DataType:
        return pl.String() if is_text(table.schema[name]) else table.schema[name]

    types = {"pooled": pl.Boolean(), "k": pl.Int32(), "at_start": pl.Boolean(), "state": plain("state")}
    types |= {"context": pl.List(plain("state"))} | dict.fromkeys(
        ["probability", "own", "backoff"], pl.Float64()
    )
    try:
        rows = table.select(
            *(column_named(name).cast(plain(name)).alias(f"by{i}") for i, name in enumerate(used)),
            *(pl.col(name).cast(types.get(name, pl.Int64)) for name in MODEL),
        )
    except pl.exceptions.PolarsError as error:
        raise OrderestError(
            "The model's columns have lost their types. Store it in a format that has lists, such as Parquet."
        ) from error
    rows = rows if used else rows.filter("pooled")
    return Model(rows, used, _checked_tree(rows, rows.columns[: len(used)]))


def spelled_alike(
    events: pl.LazyFrame, table: pl.DataFrame, layout: Layout
) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """Events of a file without types, and a model: where one has integers and the other text, both get text.

    Such a file's column is integers only if its values happen to be all digits.
    """
    schema = events.collect_schema()
    for theirs, ours in [*zip(layout.by, key_names(layout.by, MODEL), strict=True), (layout.state, "state")]:
        column, dtype = column_named(theirs), table.schema.get(ours, pl.Null())
        if schema[theirs].is_integer() and is_text(dtype):
            events = events.with_columns(column.cast(pl.String))
        elif schema[theirs] == pl.String and dtype.is_integer():
            # 7.0 or 007 may be the model's 7, and words alone are surely another column.
            numbers = column.filter(column.cast(pl.Float64, strict=False).is_finite())
            is_plain = numbers.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(numbers)
            if events.select(is_plain.any() & is_plain.all()).collect().item():
                table = table.with_columns(column_named(ours).cast(pl.String))
    return events, table


def prediction_keys(layout: Layout) -> list[str]:
    return list(dict.fromkeys([*layout.by, *layout.session]))


def _kind_of(dtype: pl.DataType) -> type[pl.DataType]:
    """Types of one kind can be compared. Bytes go with text, as a relation's UUIDs are either."""
    if is_text(dtype) or dtype == pl.Binary:
        return pl.String
    return pl.Float64 if dtype.is_numeric() else dtype.base_type()


def _checked_tree(rows: pl.DataFrame, keys: list[str]) -> Tree:
    if not rows.select((pl.col("pooled") & pl.col("state").is_not_null()).any()).item():
        raise OrderestError(f"The model lacks its pooled rows, or was fitted to no events. {USE_WHOLE_MODEL}")
    is_sound = pl.all_horizontal(
        pl.col("context").list.len() == pl.col("k"),
        pl.col("own", "backoff") >= 0,
        pl.col("pooled", "at_start").is_not_null(),
    )
    if rows.select(is_sound.fill_null(False).all()).item():
        tree = tree_of(rows, keys)
        if all(map(_adds_up, tree.depths)):
            return tree
    raise OrderestError(f"The model's chances after some context do not add up to 1. {USE_WHOLE_MODEL}")


def _adds_up(depth: Depth) -> bool:
    own = np.bincount(depth.cells["node"], depth.cells["own"], len(depth.backoffs))
    return bool((abs(own + depth.backoffs.to_numpy() - 1) < ROUNDING).all())
