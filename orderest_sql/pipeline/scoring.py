"""`surprise` and `predict_next` as lazy joins to a model.

States become integer codes, and each context becomes a *node*, found from its parent by the next older step.
So each step of history costs two joins on one integer: for the node, and for the state in it.
"""

from typing import NamedTuple

import polars as pl

from orderest_sql.layout import Layout, is_text, key_names
from orderest_sql.pipeline.model_table import PREDICTION, Model
from orderest_sql.pipeline.runs import cut_runs, differs, numbered, own_columns

START, UNSEEN, FIRST_STATE = 0, 1, 2
POOLED = pl.lit(0, pl.UInt32)
"""The owner of the pooled model. Groups own theirs from 1 on."""


class _Depth(NamedTuple):
    """The contexts of one number of steps."""

    nodes: pl.LazyFrame  # key, node, backoff
    cells: pl.LazyFrame  # node, code, own, probability


class _Lookup:
    """A model as the tables to join to."""

    def __init__(self, model: Model) -> None:
        self.keys, self.depth = numbered("by", len(model.keys)), model.depth
        self.states = model.rows.select(pl.col("state").drop_nulls().unique().sort()).with_row_index(
            "code", FIRST_STATE
        )
        self.n_codes = FIRST_STATE + self.states.height
        rows = model.rows.with_columns(node=POOLED)
        if self.keys:
            self.owners = rows.filter(~pl.col("pooled")).select(self.keys).unique().with_row_index("owner", 1)
            owned = rows.join(self.owners, self.keys, "left", nulls_equal=True)
            rows = owned.with_columns(node=pl.when("pooled").then("node").otherwise("owner"))

        def code(state: pl.Expr, if_null: int) -> pl.Expr:
            # Polars 2.0 panics where the two branches are of different types.
            unseen, null = pl.lit(UNSEEN, pl.UInt32), pl.lit(if_null, pl.UInt32)
            known = state.replace_strict(self.states["state"], self.states["code"], default=unseen)
            return pl.when(state.is_null()).then(null).otherwise(known)

        rows = rows.with_columns(code=code(pl.col("state"), UNSEEN), depth=pl.col("k") + pl.col("at_start"))
        self.depths = []
        for depth in range(self.depth + 1):
            lag = code(pl.col("context").list.get(-depth, null_on_oob=True), START)
            rows = rows.with_columns(key=self._key(lag) if depth else pl.col("node"))
            rows = rows.with_columns(node=pl.col("key").rank("dense"))
            is_here = pl.col("depth") == depth
            nodes = rows.group_by("key").agg(pl.first("node"), pl.when(is_here).then("backoff").max())
            cells = rows.filter(is_here).select("node", "code", "own", "probability")
            self.depths.append(_Depth(nodes.lazy(), cells.lazy()))
            rows = rows.filter(~is_here)

    def coded(self, runs: pl.LazyFrame) -> pl.LazyFrame:
        """Add each row's `code`, and its `owner`: null, unless its group has a model."""
        runs = _joined(runs, self.states).with_columns(pl.col("code").fill_null(UNSEEN))
        return _joined(runs, self.owners) if self.keys else runs.with_columns(owner=pl.lit(None, pl.UInt32))

    def descend(self, rows: pl.LazyFrame, depth: int, owner: pl.Expr) -> pl.LazyFrame:
        """Move each row on to its `node` of this depth, if there is one, with its `backoff`."""
        keyed = rows.with_columns(key=self._key(pl.col(f"lag{depth}")) if depth else owner)
        return keyed.drop("node", "backoff", strict=False).join(self.depths[depth].nodes, "key", "left")

    def with_chance(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Add the `chance` of `code` after lag1, lag2, ...: by the pooled model, then the owner's."""
        rows, cell = rows.with_columns(chance=0.0), self._key(pl.col("code"))
        chance = pl.col("own").fill_null(0) + pl.col("backoff").fill_null(1) * pl.col("chance")
        for owner in [POOLED, pl.col("owner")] if self.keys else [POOLED]:
            for depth, (_, cells) in enumerate(self.depths):
                keyed = self.descend(rows, depth, owner).with_columns(key=cell)
                found = keyed.join(cells.select("own", key=cell), "key", "left")
                rows = found.with_columns(chance=chance).drop("own")
        return rows

    def candidates(self, histories: pl.LazyFrame, top: int) -> pl.LazyFrame:
        """Each `history` with the codes that could be among its `top`."""
        # A state that is not among the best of any pooled context on the way is beaten by those that are.
        found, reached = [], histories
        for depth, (_, cells) in enumerate(self.depths):
            reached = self.descend(reached, depth, POOLED)
            best = _ranked(cells.filter(pl.col("code") != UNSEEN), "node", "probability", top)
            found.append(reached.join(best, "node"))
        if self.keys:  # a group's model raises only the states that its empty context lists
            found.append(self.descend(histories, 0, pl.col("owner")).join(self.depths[0].cells, "node"))
        return pl.concat(rows.select("history", "code") for rows in found).unique()

    def _key(self, code: pl.Expr) -> pl.Expr:
        return pl.col("node").cast(pl.UInt64) * self.n_codes + code


def surprise(events: pl.LazyFrame, layout: Layout, model: Model) -> pl.LazyFrame:
    """The events, and `bits`."""
    # The rows are read more than once, and must come in the same order each time.
    lookup, events = _Lookup(model), events.cache()
    runs = lookup.coded(cut_runs(events, layout).drop_nulls("state"))
    windows = runs.select("row", "owner", "code", **_lags(lookup.depth, first=1))
    bits = lookup.with_chance(windows).select("row", bits=0 - pl.col("chance").clip(upper_bound=1).log(2))
    columns = list(own_columns(events.collect_schema(), layout).values())[len(layout.by) :]
    skipped = events.select(row=pl.row_index(), is_skipped=pl.any_horizontal(c.is_null() for c in columns))
    # Sorting puts the bits back in place several times quicker than a join does.
    in_order = pl.concat([bits, skipped.filter("is_skipped").select("row")], how="diagonal").sort("row")
    return pl.concat([events, in_order.select("bits")], how="horizontal")


def predict_next(events: pl.LazyFrame, layout: Layout, model: Model, top: int) -> pl.LazyFrame:
    """The `top` states after each session's last row, in order of the keys and then of `rank`."""
    lookup = _Lookup(model)
    lags = _lags(lookup.depth, first=0)
    keys = {f"by{i}": name for i, name in enumerate(layout.by)}
    keys |= {f"session{i}": name for i, name in enumerate(layout.session) if name not in layout.by}
    # What follows a row that is alone starts a run.
    history = {name: pl.when("alone").then(START).otherwise(lag) for name, lag in lags.items()}
    sessions = (
        lookup.coded(cut_runs(events, layout))
        .select("session", "owner", *keys, is_last=differs(["session"], offset=-1), **history)
        .filter("is_last")
        .with_columns(history=pl.col("session").first().over("owner", *lags))
        .cache()
    )
    histories = (
        sessions.filter(pl.col("session") == pl.col("history")).select("history", "owner", *lags).cache()
    )
    scored = lookup.with_chance(lookup.candidates(histories, top).join(histories, "history"))
    ranked = _ranked(scored, "history", "chance", top).join(lookup.states.lazy(), "code")
    names = key_names(list(keys.values()), PREDICTION)
    return (
        sessions.join(ranked.select("history", "rank", "state", probability="chance"), "history")
        .sort("session", "rank")
        .select(*(pl.col(ours).alias(name) for ours, name in zip(keys, names, strict=True)), *PREDICTION)
    )


def _lags(depth: int, first: int) -> dict[str, pl.Expr]:
    """The codes from `first` rows back on, newest first, or START beyond the row's run."""
    run, code = pl.col("run"), pl.col("code")
    return {
        f"lag{lag}": pl.when(run.shift(back) == run).then(code.shift(back)).otherwise(START)
        for lag, back in enumerate(range(first, first + depth), 1)
    }


def _ranked(rows: pl.LazyFrame, within: str, chance: str, top: int) -> pl.LazyFrame:
    """The `top` rows of each `within`, with their `rank`. Among equals, the lower state comes first."""
    place = pl.row_index().cast(pl.Int64)
    first = pl.when(differs([within])).then(place).forward_fill()
    ordered = rows.sort(within, chance, "code", descending=[False, True, False])
    return ordered.with_columns(rank=(place - first + 1).cast(pl.Int32)).filter(pl.col("rank") <= top)


def _joined(rows: pl.LazyFrame, known: pl.DataFrame) -> pl.LazyFrame:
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
    return joined.with_columns(pl.when(is_exact).then(known.columns[0]))
