"""Telling from the states themselves that they are not yet steps, and what mends that."""

import shlex
from typing import Final

import polars as pl

from orderest_sql.layout import column_named, is_text

_SAMPLE_ROWS: Final = 100_000
_SEPARATORS: Final = (" -> ", "->", " → ", "→", " > ", ">", " | ", "|", "; ", ";", ", ", ",", " - ", "-", " ")
_FEWEST_ROWS: Final = 50  # in fewer, any states may all differ
_NEARLY_ALL: Final = 0.8


def on_states(rows: pl.LazyFrame, state: str, in_files: bool) -> list[str]:
    """A remark if the states look like whole paths, or else if nearly all of them differ."""
    remark = on_paths(rows, state, in_files) or _on_distinct(_sample(rows, state), state, in_files)
    return [remark] if remark else []


def on_paths(rows: pl.LazyFrame, state: str, in_files: bool) -> str | None:
    values = _sample(rows, state).unique(maintain_order=True)
    if not is_text(values.dtype):
        return None
    values = values.cast(pl.String)
    separator = next((each for each in _SEPARATORS if _are_paths(values, each)), None)
    if separator is None:
        return None
    example = values.filter(values.str.contains(separator, literal=True))[0]
    if example.startswith("["):
        fix = "They are lists written as text. Keep them as lists, in Parquet or JSON Lines."
    elif in_files:
        fix = f"If so, pass --split {shlex.quote(separator)} (split= in oe.Files)."
    else:
        fix = f"If so, make lists of them: pl.col({state!r}).str.split({separator!r})."
    return f"Column {state!r} seems to hold whole paths, such as {example[:100]!r}. {fix}"


def _sample(rows: pl.LazyFrame, state: str) -> pl.Series:
    return rows.select(state=column_named(state)).drop_nulls().head(_SAMPLE_ROWS).collect().to_series()


def _are_paths(values: pl.Series, separator: str) -> bool:
    """Paths arrange few parts in many ways. Titles have many parts, and breadcrumbs' keep their places."""
    paths = values.str.split(separator).to_frame("part")
    parts = paths.with_columns(place=pl.int_ranges(pl.col("part").list.len())).explode("part", "place")
    return 0 < 2 * parts["part"].n_unique() <= min(parts.n_unique(), 2 * len(values))


def _on_distinct(values: pl.Series, state: str, in_files: bool) -> str | None:
    if len(values) < _FEWEST_ROWS or (n_states := values.n_unique()) < _NEARLY_ALL * len(values):
        return None
    if values.dtype.is_numeric():
        merge = f"put them in bins, as pl.col({state!r}).qcut(5) does"
    else:
        merge = f"take out ids and queries, as pl.col({state!r}).str.replace_all('[?#].*|[0-9]+', '') does"
    return (
        f"Nearly every state in {state!r} is distinct: {n_states:,} in {len(values):,} events, such as "
        f"{str(values[0])[:100]!r}. Memory shows only in states that recur, so merge them: {merge}. "
        f"Or keep the commonest, with {'--top-states 50' if in_files else 'oe.prepare(..., top_states=50)'}."
    )
