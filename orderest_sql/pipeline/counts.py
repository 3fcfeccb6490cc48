"""Block counts as lazy Polars expressions.

Each event opens a *window*: its own state and the next `max_order` of its run. The blocks that start at an
event are its window's prefixes. So once the distinct windows are sorted, equal blocks are neighbours at every
order, and counting them takes a running sum instead of a hash table per order.
"""

from collections.abc import Iterable, Sequence

import polars as pl

from orderest_sql.layout import Layout, is_text, key_names
from orderest_sql.pipeline.count_columns import BLOCK, FREQUENCIES, HALVES

INT128_MAX = 2**127 - 1


def block_counts(events: pl.LazyFrame, layout: Layout, max_order: int, halves: bool) -> pl.LazyFrame:
    windows = _windows(events, layout, max_order, halves)
    levels = [_blocks(windows, k, halves) for k in range(max_order + 1)]
    return _stack(levels, layout, ["count", *(HALVES if halves else ())])


def conditional_frequencies(events: pl.LazyFrame, layout: Layout, max_order: int) -> pl.LazyFrame:
    windows = _windows(events, layout, max_order, halves=False)
    levels = [
        _blocks(windows, k, halves=False)
        .with_columns(context_id=differs(["group", *_names("code", k)]).cum_sum())
        .with_columns(context_count=pl.col("count").sum().over("context_id"))
        .with_columns(frequency=pl.col("count") / pl.col("context_count"))
        for k in range(max_order + 1)
    ]
    return _stack(levels, layout, ["count", *FREQUENCIES])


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
    """The rows that have a place, in order, with their `own_columns`."""
    columns = own_columns(events.collect_schema(), layout)
    keys = list(columns)[:-1]
    return sort_rows(events.select(**columns).drop_nulls(keys[len(layout.by) :]), keys)


def _runs(rows: pl.LazyFrame, layout: Layout) -> pl.LazyFrame:
    """The events among the sorted rows, with their group, session, place and run numbered in order."""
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
        )
        .drop_nulls("state")
    )


def pauses(key: pl.Expr, dtype: pl.DataType, gap: float) -> pl.Expr:
    """Whether the key has grown by more than `gap` since the row before."""
    if dtype.is_float():
        return key.cast(pl.Float64).diff().fill_nan(0) > gap
    # Differences wrap around silently, so take them in the widest type, where a wrapped one is negative.
    step = key.to_physical().cast(pl.Int128, wrap_numerical=True).diff()
    return ~step.is_between(0, pl.lit(min(gap, INT128_MAX), pl.Int128))


def _with_first_half(runs: pl.LazyFrame, layout: Layout, max_order: int) -> pl.LazyFrame:
    """Add `in_first`: how many places of each event's window lie in its group's first half."""
    if layout.session:
        keys = _names("key", len(layout.order_by) + layout.row_order)
        by_opening = runs.with_columns(pl.col(keys).first().over("session"))
        runs = sort_rows(by_opening, ["group", *keys, "place"])
    row = pl.row_index().cast(pl.Int64)
    group_start, place_start = (pl.when(differs([n])).then(row).forward_fill() for n in ("group", "place"))
    half = pl.len().over("group").cast(pl.Int64) // 2
    return runs.with_columns(in_first=(half - (place_start - group_start)).clip(0, max_order + 1))


def _windows(events: pl.LazyFrame, layout: Layout, max_order: int, halves: bool) -> pl.LazyFrame:
    """Each group's distinct windows, sorted, and how often each occurs. Nulls pad a short one."""
    runs = _runs(_sorted_rows(events, layout), layout)
    runs = _with_first_half(runs, layout, max_order) if halves else runs
    dtype = runs.collect_schema()["state"]

    # Integer codes, numbered in the states' order, group and sort much faster than text does.
    run, state = pl.col("run"), pl.col("state")
    alphabet = _sortable(state.unique(), dtype).sort().cast(dtype)
    code = state.replace_strict(alphabet, pl.int_range(alphabet.len(), dtype=pl.UInt32))
    ahead = {
        f"code{j}": pl.when(run.shift(-j) == run).then(pl.col("code").shift(-j)) for j in range(max_order + 1)
    }
    return (
        runs.with_columns(code=code)
        .with_columns(**ahead)
        .group_by("group", *ahead, *(["in_first"] if halves else []))
        .agg(pl.first("state", *_names("by", len(layout.by))), n=pl.len().cast(pl.Int64))
        .sort("group", *ahead)
        # Every state opens some window, so the alphabet is the same here, and turns the codes back.
        .with_columns(alphabet.gather(pl.col(name)).alias(f"state{j}") for j, name in enumerate(ahead))
        .cache()
    )


def _blocks(windows: pl.LazyFrame, k: int, halves: bool) -> pl.LazyFrame:
    """The order-k blocks, counted: the last window with each prefix holds the running sum up to it."""
    n, in_first = pl.col("n"), pl.col("in_first")
    tallies = {"count": n}
    if halves:
        tallies |= {"count_first": n * (in_first > k), "count_second": n * (in_first == 0)}
    sums = pl.col(list(tallies))
    state = pl.col(f"state{k}")
    return (
        windows.with_columns(**{name: tally.cum_sum() for name, tally in tallies.items()})
        .filter(differs(["group", *_names("code", k + 1)], offset=-1))
        .with_columns(sums - sums.shift(1, fill_value=0))
        .filter(state.is_not_null())
        .with_columns(
            k=pl.lit(k, pl.Int32),
            context=pl.list(_names("state", k)) if k else pl.list(state).list.head(0),
            state=state,
        )
    )


def _stack(levels: Sequence[pl.LazyFrame], layout: Layout, measures: Sequence[str]) -> pl.LazyFrame:
    """One table of all orders. Each level is sorted already, so a stable sort by group finishes the job."""
    columns = [*BLOCK, *measures]
    by = _names("by", len(layout.by))
    stacked = pl.concat(level.select("group", *by, *columns) for level in levels)
    if by:
        stacked = stacked.sort("group", maintain_order=True)
    return stacked.drop("group").rename(dict(zip(by, key_names(layout.by, columns), strict=True)))


def _names(prefix: str, n: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(n)]


def differs(names: Iterable[str], offset: int = 1) -> pl.Expr:
    """Whether any of these columns differs from the row before (or after, with an offset of -1)."""
    changes = [pl.col(name).ne_missing(pl.col(name).shift(offset)) for name in names]
    return pl.any_horizontal(changes or [pl.repeat(False, pl.len())])


def _sortable(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Text sorts by its bytes, whatever an enum's declared order."""
    return values.cast(pl.String) if is_text(dtype) else values


def sort_rows(frame: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
    schema = frame.collect_schema()
    return frame.sort([_sortable(pl.col(name), schema[name]) for name in names], nulls_last=True)
