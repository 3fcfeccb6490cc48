"""`surprise` and `predict_next` as lazy look-ups in a model.

Each step of history costs two look-ups by one integer: for the node of its context, and for the state in it.
"""

import polars as pl

from orderest_sql.layout import Layout, is_text, key_names
from orderest_sql.pipeline.model_table import PREDICTION
from orderest_sql.pipeline.model_tree import FIRST_STATE, POOLED, START, UNSEEN, Depth, Tree
from orderest_sql.pipeline.runs import cut_runs, differs, own_columns

OTHERS = START
"""No state follows as START, so among candidates its code is free for all those that were left out."""
_SHORTLIST = 8
"""With groups, how many states of each context `predict_next` tries first, for each that it is to list."""
_MOST_SLOTS_A_ROW = 32
"""Keeps the arrays of `_looked_up` in proportion to the model, whatever the alphabet."""


class _Lookup:
    def __init__(self, tree: Tree) -> None:
        self.states, self.owners, self.depths = tree.states, tree.owners, list(tree.depths)
        self.n_codes, self.depth, self.has_groups = tree.n_codes, tree.depth, tree.owners.width > 1

    @property
    def whose(self) -> list[pl.Expr]:
        """The owners whose models take a turn for a row."""
        pooled = pl.lit(POOLED, pl.UInt32)
        return [pooled, pl.col("owner")] if self.has_groups else [pooled]

    def coded(self, runs: pl.LazyFrame) -> pl.LazyFrame:
        """Add each row's `code` and `owner`."""
        runs = _joined(runs, self.states, UNSEEN)
        return (
            _joined(runs, self.owners, 0)
            if self.has_groups
            else runs.with_columns(owner=pl.lit(0, pl.UInt32))
        )

    def descend(self, rows: pl.LazyFrame, depth: int, owner: pl.Expr) -> pl.LazyFrame:
        """Move each row on to its `node` of this depth."""
        return _looked_up(
            rows, self._key(pl.col(f"lag{depth}")) if depth else owner, self.depths[depth].nodes
        )

    def with_chance(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Add the `chance` of `code` after lag1, lag2, ...: by the pooled model, then the owner's."""
        rows, cell = rows.with_columns(chance=0.0), self._key(pl.col("code"))
        for owner in self.whose:
            for depth, (_, backoffs, cells) in enumerate(self.depths):
                rows = _looked_up(
                    self.descend(rows, depth, owner), cell, cells.select(cell.alias("key"), "own")
                )
                rows = rows.with_columns(
                    chance=pl.col("own") + pl.lit(backoffs).gather("node") * pl.col("chance")
                )
        return rows

    def shortlist(self, histories: pl.LazyFrame, length: int) -> pl.LazyFrame:
        """Each `history` with the best codes of each context on its way.

        In the pooled model, these beat any other. In a group's they need not, so where the group has more
        states, OTHERS is listed too. It joins the model, with the most `own` of those that it stands for.
        """
        lists = []
        for depth, (nodes, backoffs, cells) in enumerate(self.depths):
            states = cells.lazy().filter(pl.col("code") >= FIRST_STATE)
            merits = states.with_columns(merit=pl.when("pooled").then("probability").otherwise("own"))
            ranked = _ranked(merits, "node", "merit").collect()
            left_out = ranked.filter(pl.col("rank") > length).group_by("node", "pooled").agg(pl.max("own"))
            others = left_out.with_columns(code=pl.lit(OTHERS, pl.UInt32))
            self.depths[depth] = Depth(nodes, backoffs, pl.concat([cells, others], how="diagonal"))
            best = ranked.filter(pl.col("rank") <= length)
            lists.append(best if depth else pl.concat([best, others.filter(pooled=False)], how="diagonal"))
        found = []
        for owner in self.whose:
            reached = histories
            for depth, best in enumerate(lists):
                reached = self.descend(reached, depth, owner)
                found.append(reached.join(best.lazy(), "node").select("history", "code"))
        return pl.concat(found).unique().join(histories, "history")

    def owners_states(self, histories: pl.LazyFrame) -> pl.LazyFrame:
        """Each `history` with all the codes that its group's model raises, which its empty context lists."""
        states = self.depths[0].cells.filter(pl.col("code") >= FIRST_STATE).select("node", "code")
        return self.descend(histories, 0, pl.col("owner")).join(states.lazy(), "node")

    def heeded(self, lag: pl.Expr, depth: int) -> pl.Expr:
        """UNSEEN in place of a code that no context has at this depth, so that more histories are equal."""
        codes = (self.depths[depth].nodes["key"] % self.n_codes).cast(pl.UInt32).unique()
        return pl.when(lag.is_in(codes.implode())).then(lag).otherwise(UNSEEN)

    def _key(self, code: pl.Expr) -> pl.Expr:
        return pl.col("node").cast(pl.UInt64) * self.n_codes + code


def surprise(events: pl.LazyFrame, layout: Layout, tree: Tree) -> pl.LazyFrame:
    """The events, and `bits`."""
    # The rows are read more than once, and must come in the same order each time.
    lookup, events = _Lookup(tree), events.cache()
    runs = lookup.coded(cut_runs(events, layout).drop_nulls("state"))
    windows = runs.select("row", "owner", "code", **_lags(lookup.depth, first=1))
    bits = lookup.with_chance(windows).select("row", bits=0 - pl.col("chance").clip(upper_bound=1).log(2))
    columns = list(own_columns(events.collect_schema(), layout).values())[len(layout.by) :]
    skipped = events.select(row=pl.row_index(), is_skipped=pl.any_horizontal(c.is_null() for c in columns))
    # Sorting puts the bits back in place several times quicker than a join does.
    in_order = pl.concat([bits, skipped.filter("is_skipped").select("row")], how="diagonal").sort("row")
    return pl.concat([events, in_order.select("bits")], how="horizontal")


def predict_next(events: pl.LazyFrame, layout: Layout, tree: Tree, top: int) -> pl.LazyFrame:
    """The `top` states after each session's last row, in order of the keys and then of `rank`."""
    lookup = _Lookup(tree)
    lags = _lags(lookup.depth, first=0)
    keys = {f"by{i}": name for i, name in enumerate(layout.by)}
    keys |= {f"session{i}": name for i, name in enumerate(layout.session) if name not in layout.by}
    # What follows a row that is alone starts a run.
    history = {name: pl.when("alone").then(START).otherwise(lag) for name, lag in lags.items()}
    sessions = (
        lookup.coded(cut_runs(events, layout))
        .select("session", "owner", *keys, is_last=differs(["session"], offset=-1), **history)
        .filter("is_last")
        .with_columns(lookup.heeded(pl.col(name), depth) for depth, name in enumerate(lags, 1))
        .with_columns(history=pl.col("session").first().over("owner", *lags))
        .cache()
    )
    histories = (
        sessions.filter(pl.col("session") == pl.col("history")).select("history", "owner", *lags).cache()
    )
    ranked = _likeliest(lookup, histories, top).join(lookup.states.lazy(), "code")
    names = key_names(list(keys.values()), PREDICTION)
    return (
        sessions.join(ranked.select("history", "rank", "state", probability="chance"), "history")
        .sort("session", "rank")
        .select(*(pl.col(ours).alias(name) for ours, name in zip(keys, names, strict=True)), *PREDICTION)
    )


def _likeliest(lookup: _Lookup, histories: pl.LazyFrame, top: int) -> pl.LazyFrame:
    """The `top` codes after each `history`, with their `chance` and `rank`."""

    def scored(candidates: pl.LazyFrame) -> pl.LazyFrame:
        return lookup.with_chance(candidates).select("history", "code", "chance")

    rank, is_others = pl.col("rank"), pl.col("code") == OTHERS
    listed = lookup.shortlist(histories, top * _SHORTLIST if lookup.has_groups else top)
    ranked = _ranked(scored(listed), "history", "chance")
    if lookup.has_groups:
        ranked = ranked.filter(rank - 1 <= top).cache()
        unsettled = histories.join(ranked.filter(is_others, rank <= top), "history", "semi")
        both = pl.concat([ranked.filter(~is_others).drop("rank"), scored(lookup.owners_states(unsettled))])
        ranked = _ranked(both.unique(["history", "code"]), "history", "chance")
    return ranked.filter(rank <= top)


def _lags(depth: int, first: int) -> dict[str, pl.Expr]:
    """The codes from `first` rows back on, newest first, or START beyond the row's run."""
    run, code = pl.col("run"), pl.col("code")
    return {
        f"lag{lag}": pl.when(run.shift(back) == run).then(code.shift(back)).otherwise(START)
        for lag, back in enumerate(range(first, first + depth), 1)
    }


def _ranked(rows: pl.LazyFrame, within: str, chance: str) -> pl.LazyFrame:
    """Add each row's `rank` among those of its `within`. Among equals, the lower code comes first."""
    place = pl.row_index().cast(pl.Int64)
    first = pl.when(differs([within])).then(place).forward_fill()
    ordered = rows.sort(within, chance, "code", descending=[False, True, False])
    return ordered.with_columns(rank=(place - first + 1).cast(pl.Int32))


def _looked_up(rows: pl.LazyFrame, key: pl.Expr, table: pl.DataFrame) -> pl.LazyFrame:
    """Add the second column of `table`, by its `key`, or else 0."""
    keys, values = table.get_columns()
    end = int(keys.to_numpy().max(initial=0)) + 1
    rows = rows.with_columns(key=key).drop(values.name, strict=False)
    if end > _MOST_SLOTS_A_ROW * table.height:
        return rows.join(table.lazy(), "key", "left").with_columns(pl.col(values.name).fill_null(0))
    # Where the keys are dense enough to be places in an array, that is several times quicker than a join.
    slots = pl.zeros(end + 1, values.dtype, eager=True).scatter(keys, values)
    return rows.with_columns(pl.lit(slots).gather(pl.col("key").clip(upper_bound=end)).alias(values.name))


def _joined(rows: pl.LazyFrame, known: pl.DataFrame, default: int) -> pl.LazyFrame:
    """Add the first column of `known`, by the others, which `rows` has too in types of the same kinds."""
    schema, names = rows.collect_schema(), known.columns[1:]
    aliases = [f"their_{name}" for name in names]
    # A value that the model's type cannot hold exactly is none of the model's.
    values, is_exact = {}, pl.lit(True)
    for name, alias in zip(names, aliases, strict=True):
        values[alias] = pl.col(name).cast(known.schema[name], strict=False)
        if schema[name] != known.schema[name] and not is_text(schema[name]):
            is_exact &= values[alias].cast(schema[name], strict=False).eq_missing(pl.col(name))
    joined = rows.with_columns(**values).join(
        known.lazy(), how="left", left_on=aliases, right_on=names, nulls_equal=True, maintain_order="left"
    )
    return joined.with_columns(pl.when(is_exact).then(known.columns[0]).fill_null(default))
