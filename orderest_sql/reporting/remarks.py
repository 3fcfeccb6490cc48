"""What in the rows needs the user's attention, and its fix."""

from collections.abc import Iterator
from typing import Final

import polars as pl

from orderest_sql.layout import Layout, column_named
from orderest_sql.pipeline.advice import on_states
from orderest_sql.reporting.survey import Survey, lacks_id
from orderest_sql.reporting.words import SHELL, Terms, counted, percent

_MANY_TIED: Final = 0.01
_MOSTLY: Final = 0.9
_ROWS_TO_DIAGNOSE: Final = 2_000_000


def remarks_on_rows(survey: Survey, sizes: pl.DataFrame, terms: Terms) -> list[str]:
    """`sizes` starts as a result of `estimate_order` does."""
    n_events, n_tied, n_skipped = sizes.select("n_events", "n_tied", "n_skipped").sum().row(0)
    rows, layout, origin = survey.table.scan(), survey.layout, survey.origin
    remarks = [] if rows is None else on_states(rows, layout.state, terms is SHELL)
    if origin and origin.unprepared:  # a fault is named as the user's own rows have it
        rows, layout = origin.unprepared
    if n_skipped:
        remarks.append(_on_skipped(n_skipped, n_events + n_skipped, rows, layout, terms))
    if n_tied > _MANY_TIED * n_events:
        remarks.append(_on_ties(n_tied, n_events, rows, layout, terms))
    if origin and origin.lacks_types and rows is not None:
        remarks += _on_look_alikes(rows, layout)
    if layout.by and sizes.height > 1:
        remarks += _on_missing_ids(sizes, layout, terms)
    return remarks


def _on_missing_ids(sizes: pl.DataFrame, layout: Layout, terms: Terms) -> Iterator[str]:
    nameless = sizes["n_events"].filter(lacks_id(sizes, sizes.columns[: len(layout.by)]))
    if n_events := int(nameless.sum()):
        yield (
            f"{counted(n_events, 'event')} ({percent(n_events / int(sizes['n_events'].sum()))}) with no "
            f"{' or '.join(map(repr, layout.by))} form {counted(len(nameless), 'group')}, which pooled "
            "figures leave out. If they are from several users, fill in the ids or leave them out with "
            f"{terms.where}."
        )


def _on_look_alikes(rows: pl.LazyFrame, layout: Layout) -> Iterator[str]:
    """Ids and states stay as written, so a slip of the keyboard makes a new one."""
    for name in dict.fromkeys([*layout.by, layout.state]):
        if rows.collect_schema()[name] != pl.String:
            continue
        look = pl.col("value").str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .")
        values = rows.select(value=column_named(name)).unique().with_columns(look=look).collect()
        alike = values.filter(pl.col("look").is_duplicated()).sort("look", "value")["value"]
        if len(alike):
            yield (
                f"Column {name!r} has {len(alike):,} values that look like another, such as {alike[0]!r} "
                f"and {alike[1]!r}. They count as different. If they are the same, spell them alike."
            )


def _on_skipped(n_skipped: int, n_rows: int, rows: pl.LazyFrame | None, layout: Layout, terms: Terms) -> str:
    needed = {name: column_named(name) for name in [layout.state, *layout.order_by, *layout.session]}
    causes = f"they have no {' or '.join(map(repr, needed))}"
    if rows is not None:
        schema = rows.collect_schema()
        values = (
            value.fill_nan(None) if schema[name].is_float() else value for name, value in needed.items()
        )
        missing = rows.select(value.null_count() for value in values).collect().row(0, named=True)
        causes = " and ".join(f"{count:,} with no {name!r}" for name, count in missing.items() if count)
    return (
        f"Skipped {counted(n_skipped, 'row')} ({percent(n_skipped / n_rows)}): {causes}. "
        f"Fill those in, or leave out rows that are not events with {terms.where}."
    )


def _on_ties(n_tied: int, n_events: int, rows: pl.LazyFrame | None, layout: Layout, terms: Terms) -> str:
    text = (
        f"{counted(n_tied, 'event')} ({percent(n_tied / n_events)}) are tied: they share their "
        f"{', '.join(map(repr, layout.order_by))} with another, so they take no part in any step. "
    )
    fix = (
        f"add a finer column to {terms.order_by}, or pass {terms.row_order} if the rows are stored in order."
    )
    if rows is None:
        return text + f"Drop any duplicated rows, then {fix}"
    copies = _share_of_copies(n_events, rows, layout)
    if copies >= _MOSTLY:
        return text + f"They look like duplicated rows: {terms.drop_duplicates}."
    if layout.by or layout.session:
        text += f"The times are too coarse: {fix}"
    else:
        text += f"If they are from several users, name that column with {terms.session}. If not, {fix}"
    if copies >= 1 - _MOSTLY:
        text += (
            f" In {percent(copies)} of the ties the state repeats too. "
            f"If those are duplicated rows, also {terms.drop_duplicates}."
        )
    return text


def _share_of_copies(n_events: int, rows: pl.LazyFrame, layout: Layout) -> float:
    """The share of ties whose rows all have one state."""
    keys = [column_named(name) for name in dict.fromkeys([*layout.by, *layout.session, *layout.order_by])]
    rows = rows.filter(column_named(name).is_not_null() for name in [*layout.session, *layout.order_by])
    # Sampling by key keeps the rows of a tie together.
    if (step := n_events // _ROWS_TO_DIAGNOSE) > 1:
        rows = rows.filter(pl.struct(keys).hash() % step == 0)
    moments = rows.select(key=pl.struct(keys), state=column_named(layout.state)).group_by("key")
    ties = moments.agg(size=pl.len(), states=pl.col("state").n_unique()).filter(pl.col("size") > 1)
    return ties.select((pl.col("states") == 1).mean()).collect().item() or 0.0
