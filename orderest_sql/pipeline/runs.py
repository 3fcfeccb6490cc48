"""Cutting rows into runs, as lazy Polars expressions."""

from collections.abc import Iterable, Sequence

import polars as pl

from orderest_sql.layout import Layout, is_text

INT128_MAX = 2**127 - 1


def own_columns(schema: pl.Schema, layout: Layout) -> dict[str, pl.Expr]:
    """The layout's columns under our own names, in this order: by0.., session0.., key0.. and state."""

    def column(name: str) -> pl.Expr:
        return pl.nth(schema.names().index(name))  # pl.col would read "*" or "^a.*$" as a pattern.

    def nan_as_null(name: str) -> pl.Expr:
        return column(name).fill_nan(None) if schema[name].is_float() else column(name)

    def order_key(name: str) -> pl.Expr:
        return column(name).to_physical() if schema[name] == pl.Enum else nan_as_null(name)

    by = {f"by{i}": column(name) for i, name in enumerate(layout.by)}
    place = {f"session{i}": nan_as_null(name) for i, name in enumerate(layout.session)}
    place |= {f"key{i}": order_key(name) for i, name in enumerate(layout.order_by)}
    if layout.row_order:
        place[f"key{len(layout.order_by)}"] = pl.row_index()
    return by | place | {"state": nan_as_null(layout.state)}


def _sorted_rows(events: pl.LazyFrame, layout: Layout) -> pl.LazyFrame:
    """The rows that have a place, in order, with their `own_columns` and their `row` number."""
    columns = own_columns(events.collect_schema(), layout)
    keys = list(columns)[:-1]
    return sort_rows(events.select(**columns, row=pl.row_index()).drop_nulls(keys[len(layout.by) :]), keys)


def cut_runs(events: pl.LazyFrame, layout: Layout) -> pl.LazyFrame:
    """The sorted rows, with their group, session, place and run numbered in order.

    A row that is tied or has no state is `alone` in its run.
    """
    rows = _sorted_rows(events, layout)
    schema = rows.collect_schema()
    by, session, keys = ([name for name in schema if name.startswith(p)] for p in ("by", "session", "key"))
    new_group, new_session, new_place = pl.col("new_group"), pl.col("new_session"), pl.col("new_place")
    tied = ~new_place | ~new_place.shift(-1, fill_value=True)
    alone = tied | pl.col("state").is_null()
    new_run = new_session | alone | alone.shift(1, fill_value=False)
    if layout.gap is not None:
        gap = layout.gap_in_units(schema["key0"])
        new_run |= pauses(pl.col("key0"), schema["key0"], gap).fill_null(False)
    return (
        rows.with_columns(new_group=differs(by))
        .with_columns(new_session=new_group | differs(session))
        .with_columns(new_place=new_session | differs(keys))
        .with_columns(
            group=new_group.cum_sum(),
            session=new_session.cum_sum(),
            place=new_place.cum_sum(),
            run=new_run.cum_sum(),
            alone=alone,
        )
    )


def pauses(key: pl.Expr, dtype: pl.DataType, gap: float) -> pl.Expr:
    """Whether the key has grown by more than `gap` since the row before."""
    if dtype.is_float():
        return key.cast(pl.Float64).diff().fill_nan(0) > gap
    # Differences wrap around silently, so take them in the widest type, where a wrapped one is negative.
    step = key.to_physical().cast(pl.Int128, wrap_numerical=True).diff()
    return ~step.is_between(0, pl.lit(min(gap, INT128_MAX), pl.Int128))


def numbered(prefix: str, n: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(n)]


def differs(names: Iterable[str], offset: int = 1) -> pl.Expr:
    """Whether any of these columns differs from the row before (or after, with an offset of -1)."""
    changes = [pl.col(name).ne_missing(pl.col(name).shift(offset)) for name in names]
    return pl.any_horizontal(changes or [pl.repeat(False, pl.len())])


def sortable(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Text sorts by its bytes, whatever an enum's declared order."""
    return values.cast(pl.String) if is_text(dtype) else values


def sort_rows(frame: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
    """A stable sort for each column, from the last to the first, takes half as long as one by them all."""
    schema = frame.collect_schema()
    for name in reversed(names):
        # Without the cache between them, Polars would merge the sorts again.
        frame = frame.cache().sort(sortable(pl.col(name), schema[name]), nulls_last=True, maintain_order=True)
    return frame
