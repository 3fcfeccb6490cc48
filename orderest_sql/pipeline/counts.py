"""Block counts as lazy Polars expressions.

Each event opens a *window*: its own state and the next `max_order` of its run. The blocks that start at an
event are its window's prefixes. So once the distinct windows are sorted, equal blocks are neighbours at every
order, and counting them takes a running sum instead of a hash table per order.
"""

from collections.abc import Sequence
from functools import reduce

import polars as pl

from orderest_sql.layout import Layout, key_names
from orderest_sql.pipeline.count_columns import BLOCK, FREQUENCIES, HALVES
from orderest_sql.pipeline.runs import cut_runs, differs, numbered, sort_rows, sortable


def block_counts(events: pl.LazyFrame, layout: Layout, max_order: int, halves: bool) -> pl.LazyFrame:
    windows = _windows(events, layout, max_order, halves)
    levels = [_blocks(windows, k, halves) for k in range(max_order + 1)]
    return _stack(levels, layout, ["count", *(HALVES if halves else ())])


def conditional_frequencies(events: pl.LazyFrame, layout: Layout, max_order: int) -> pl.LazyFrame:
    windows = _windows(events, layout, max_order, halves=False)
    levels = [
        _blocks(windows, k, halves=False)
        .with_columns(context_id=differs(["group", *numbered("code", k)]).cum_sum())
        .with_columns(context_count=pl.col("count").sum().over("context_id"))
        .with_columns(frequency=pl.col("count") / pl.col("context_count"))
        for k in range(max_order + 1)
    ]
    return _stack(levels, layout, ["count", *FREQUENCIES])


def _with_first_half(runs: pl.LazyFrame, layout: Layout, max_order: int) -> pl.LazyFrame:
    """Add `in_first`: how many places of each event's window lie in its group's first half."""
    if layout.session:
        keys = numbered("key", len(layout.order_by) + layout.row_order)
        by_opening = runs.with_columns(pl.col(keys).first().over("session"))
        runs = sort_rows(by_opening, ["group", *keys, "place"])
    row = pl.row_index().cast(pl.Int64)
    group_start, place_start = (pl.when(differs([n])).then(row).forward_fill() for n in ("group", "place"))
    half = pl.len().over("group").cast(pl.Int64) // 2
    return runs.with_columns(in_first=(half - (place_start - group_start)).clip(0, max_order + 1))


def _windows(events: pl.LazyFrame, layout: Layout, max_order: int, halves: bool) -> pl.LazyFrame:
    """Each group's distinct windows, sorted, and how often each occurs. Code 0 pads a short one."""
    runs = cut_runs(events, layout).drop_nulls("state")
    runs = _with_first_half(runs, layout, max_order) if halves else runs
    dtype = runs.collect_schema()["state"]

    # Integer codes, numbered in the states' order, group and sort much faster than text does.
    run, state, code0 = pl.col("run"), pl.col("state"), pl.col("code0")
    alphabet = sortable(state.unique(), dtype).sort().cast(dtype)
    code = state.replace_strict(alphabet, pl.int_range(1, alphabet.len() + 1, dtype=pl.UInt32))
    ahead = {
        f"code{j}": pl.when(run.shift(-j) == run).then(code0.shift(-j)).otherwise(pl.lit(0, pl.UInt32))
        for j in range(1, max_order + 1)
    }
    windows = runs.with_columns(code0=code).with_columns(**ahead)
    codes = ["code0", *ahead]
    digits = [*codes, *(["in_first"] if halves else [])]

    # Every state opens some window, so the alphabet is the same after the tally, and turns the codes back.
    states = {
        f"state{j}": alphabet.gather(pl.when(pl.col(name) > 0).then(pl.col(name) - 1))
        for j, name in enumerate(codes)
    }
    return _tally(windows, digits, ["state", *numbered("by", len(layout.by))]).with_columns(**states).cache()


def _tally(rows: pl.LazyFrame, digits: Sequence[str], carried: Sequence[str]) -> pl.LazyFrame:
    """One row for each group and value of `digits`, in order, with its number of rows `n`.

    If these fit in one integer they are sorted as one, which is several times quicker. Only the data can tell
    whether they do, so the plan has both routes, and all rows take the same one.
    """
    keys, base, n = ["group", *digits], pl.col("base"), pl.col("n")
    fits = (pl.col("last_group") + 1).log(2) + len(digits) * base.log(2) < 63
    packed = reduce(lambda high, digit: high * base + pl.col(digit), digits, pl.col("group"))
    rows = (
        rows.select(*keys, *carried)
        .with_columns(base=pl.max_horizontal(digits).max().cast(pl.Int64) + 1, last_group=pl.max("group"))
        .cache()
    )
    narrow = (
        rows.filter(fits)
        .select(*keys, *carried, packed=packed)
        .sort("packed")
        .with_row_index("n", 1)
        .filter(differs(["packed"], offset=-1))
        .select(*keys, *carried, n - n.shift(1, fill_value=0))
    )
    wide = rows.filter(~fits).group_by(keys).agg(pl.first(*carried), n=pl.len()).sort(keys)
    return pl.concat([narrow, wide]).with_columns(n.cast(pl.Int64))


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
        .filter(differs(["group", *numbered("code", k + 1)], offset=-1))
        .with_columns(sums - sums.shift(1, fill_value=0))
        .filter(state.is_not_null())
        .with_columns(
            k=pl.lit(k, pl.Int32),
            context=pl.list(numbered("state", k)) if k else pl.list(state).list.head(0),
            state=state,
        )
    )


def _stack(levels: Sequence[pl.LazyFrame], layout: Layout, measures: Sequence[str]) -> pl.LazyFrame:
    """One table of all orders. Each level is sorted already, so a stable sort by group finishes the job."""
    columns = [*BLOCK, *measures]
    by = numbered("by", len(layout.by))
    stacked = pl.concat(level.select("group", *by, *columns) for level in levels)
    if by:
        stacked = stacked.sort("group", maintain_order=True)
    return stacked.drop("group").rename(dict(zip(by, key_names(layout.by, columns), strict=True)))
