"""The core's columns as a Polars table."""

from collections.abc import Callable, Iterable, Mapping
from typing import Final

import numpy as np
import polars as pl

from orderest_sql.core.analysis import NULL, STATUSES, Analysis, Kind, Result, names_states
from orderest_sql.core.arrays.jit import Array
from orderest_sql.core.estimators.methods import Scores
from orderest_sql.core.estimators.order_mix import OrderMix
from orderest_sql.layout import key_names

# Such a chance is only noise to read, and puts its whole column into scientific notation in pandas.
_NO_CHANCE: Final = 1e-12
_CHANCES: Final = {"posterior", "dirichlet_posterior", "p_value", "share", "share_low", "share_high"}


def value_schema(analysis: Analysis | OrderMix, state: pl.DataType | None = None) -> pl.Schema:
    """The analysis's own columns, given the type of the states if it names any."""
    state = state or pl.Null()
    dtypes: dict[Kind, pl.DataType] = {
        Kind.ORDER: pl.Int32(),
        Kind.COUNT: pl.Int64(),
        Kind.REAL: pl.Float64(),
        Kind.FLAG: pl.Boolean(),
        Kind.STATUS: pl.String(),
        Kind.STATE: state,
        Kind.CONTEXT: pl.List(state),
    }
    return pl.Schema({name: dtypes[kind] for name, kind in analysis.schema.items()})


def result_schema(analysis: Analysis, keys: Mapping[str, pl.DataType], state: pl.DataType) -> pl.Schema:
    """The `by` columns, then the analysis's own."""
    named_keys = zip(key_names(list(keys), analysis.schema), keys.values(), strict=True)
    return pl.Schema([*named_keys, *value_schema(analysis, state).items()])


def collect_values(
    analysis: Analysis, results: Iterable[tuple[int, Result]], labels: Callable[[], pl.Series]
) -> tuple[pl.DataFrame, Array | None]:
    """All batches' rows, and the group of each (None if there is one a group). `labels` decodes states."""
    parts: dict[str, list[pl.Series]] = {name: [] for name in analysis.schema}
    groups = []
    states = labels() if names_states(analysis) else pl.Series()
    for first_group, result in results:
        for name, kind in analysis.schema.items():
            parts[name].append(_series(name, result.columns[name], kind, states))
        if result.groups is not None:
            groups.append((result.groups + first_group).astype(np.int32))
    values = pl.DataFrame([pl.concat(series, rechunk=False).alias(name) for name, series in parts.items()])
    return values, np.concatenate(groups) if groups else None


def with_keys(keys: pl.DataFrame, values: pl.DataFrame, groups: Array | None) -> pl.DataFrame:
    """Put each group's `by` values before its rows."""
    rows = None if groups is None else _with_nulls(groups)
    columns = (column if rows is None else column.alias("").gather(rows) for column in keys)
    names = key_names(keys.columns, values.columns)
    return pl.DataFrame([*(column.alias(name) for column, name in zip(columns, names, strict=True)), *values])


def mix_frame(mix: OrderMix, per_group: pl.DataFrame) -> pl.DataFrame:
    """The shares, from a table with the columns of `mix.per_group`, and `n_groups` if it is a tally."""
    names = list(mix.per_group.schema)
    is_tallied = per_group.columns == [*names, "n_groups"]
    values = per_group if is_tallied else per_group[:, -len(names) :]
    tally = values.group_by(names).agg(n_groups=pl.sum("n_groups") if is_tallied else pl.len()).sort(names)
    columns = {
        name: (tally[name] if kind is Kind.REAL else tally[name].fill_null(NULL)).to_numpy()
        for name, kind in mix.per_group.schema.items()
    }
    shares = mix.summarise(columns, tally["n_groups"].cast(pl.Int64).to_numpy())
    return pl.DataFrame(
        {name: _series(name, shares[name], kind, pl.Series()) for name, kind in mix.schema.items()}
    )


def packed(analysis: Analysis, values: pl.DataFrame) -> pl.Series:
    """One value a group: the only column, or a struct of all, or a list of structs with one for each k."""
    if values.width == 1:
        return values.to_series()
    if not isinstance(analysis, Scores):
        return values.to_struct()
    n_orders = analysis.options.max_order + 1
    return values.to_struct().reshape((values.height // n_orders, n_orders)).arr.to_list()


def packed_type(analysis: Analysis) -> pl.DataType:
    return packed(analysis, value_schema(analysis).to_frame()).dtype


def _series(name: str, values: Array, kind: Kind, states: pl.Series) -> pl.Series:
    if kind is Kind.REAL:
        values = np.where(values < _NO_CHANCE, 0, values) if name in _CHANCES else values
        return pl.Series(values, dtype=pl.Float64, nan_to_null=True)
    if kind is Kind.COUNT:
        return pl.Series(values.astype(np.int64, copy=False))
    if kind is Kind.FLAG:
        return pl.Series(values, dtype=pl.Boolean)
    if kind is Kind.STATUS:
        return pl.Series(STATUSES).gather(values)
    if kind is Kind.STATE:
        return states.gather(_with_nulls(values))
    if kind is Kind.CONTEXT:
        # Not by `in_lists`: Polars deadlocks on pickling such lists, and PyArrow reserves a gigabyte.
        padded = pl.DataFrame({"codes": pl.Series(values), "k": (values != NULL).sum(axis=1)})
        codes = padded.select(pl.col("codes").arr.head(pl.col("k"))).to_series()
        return codes.list.eval(pl.element().map_batches(states.gather, states.dtype, is_elementwise=True))
    return _with_nulls(values)


def _with_nulls(values: Array) -> pl.Series:
    numbers, nulls = pl.Series(values.astype(np.int32, copy=False)), np.flatnonzero(values == NULL)
    return numbers.scatter(nulls, None) if len(nulls) else numbers
