"""Tidying events before they are analysed, as one lazy Polars plan."""

from dataclasses import dataclass
from functools import partial
from typing import Final

import polars as pl

from orderest_sql.core.options import check_flag, check_whole
from orderest_sql.errors import OrderestError
from orderest_sql.layout import Layout, column_named, free_name, key_names
from orderest_sql.pipeline.runs import differs, own_columns, pauses, sort_rows

OTHER: Final = "(other)"
MOST_EVENTS: Final = 100_000_000
"""How far weights may grow a table. That many rows take about 3 GB."""

_STATE, _VISIT, _WEIGHT = pl.col("state"), pl.col("visit"), pl.col("weight")


@dataclass(frozen=True)
class Preparation:
    """The options of `prepare`, checked."""

    merge_repeats: bool = False
    top_states: int | None = None
    end: str | int | None = None
    weight: str | None = None

    def __post_init__(self) -> None:
        check_flag("merge_repeats", self.merge_repeats)
        if self.top_states is not None:
            check_whole("top_states", self.top_states, 1)
        if isinstance(self.end, bool) or not isinstance(self.end, str | int | None) or self.end == "":
            raise OrderestError(f'end must name the state that closes a session, as "END"; got {self.end!r}.')
        if not isinstance(self.weight, str | None):
            raise OrderestError(f'weight must name a column of counts, as weight="n"; got {self.weight!r}.')

    @property
    def columns(self) -> list[str]:
        return [] if self.weight is None else [self.weight]


def prepared_table(prepared: pl.LazyFrame, layout: Layout) -> pl.LazyFrame:
    """What `prepare` returns, from what `prepared_events` does."""
    own = ["session", "step", "state"]
    names = zip([*layout.by, *layout.order_by, layout.state], [*key_names(layout.by, own), *own], strict=True)
    return prepared.select(column_named(old).alias(new) for old, new in names)


def prepared_events(
    events: pl.LazyFrame, layout: Layout, preparation: Preparation
) -> tuple[pl.LazyFrame, Layout]:
    """The tidied rows and their layout, with the caller's own names and sessions."""
    ids = {name: own for own, name in (_named("session", layout.session) | _named("by", layout.by)).items()}
    state = free_name(layout.state, ids)
    session, step = (free_name(name, [*ids, state]) for name in ("session", "step"))
    names = ids | {session: "session", step: "step", state: "state"}
    rows = _prepare(events, layout, preparation).select(
        pl.col(own).alias(name) for name, own in names.items()
    )
    return rows, Layout(
        state,
        layout.by,
        order_by=(session, step),
        session=(*layout.session, session) if preparation.weight else layout.session,
        gap=None if layout.gap is None else 0,  # a pause starts a new number
    )


def _prepare(events: pl.LazyFrame, layout: Layout, preparation: Preparation) -> pl.LazyFrame:
    """Under our own names: by0.., session0.., session, step and state."""
    by, session = [*_named("by", layout.by)], [*_named("session", layout.session)]
    keys = [f"key{i}" for i in range(len(layout.order_by) + layout.row_order)]
    rows = _renamed(events, layout, preparation)
    dtype = _state_type(rows.collect_schema()["state"], preparation)
    has_place = pl.all_horizontal(pl.col(*session, *keys).is_not_null())
    placed = _visits(
        sort_rows(rows.filter(has_place), [*by, *session, *keys, "state"]), layout, by, session, keys
    )
    if preparation.merge_repeats:
        placed = placed.filter(~_is_repeat())
    placed = _with_steps(placed).cache()
    visits = _lined_up(placed, preparation, keys)

    state = _STATE.cast(dtype)
    strays = rows.filter(~has_place)
    if preparation.top_states:
        common = _commonest(placed, preparation.top_states)
        placed, strays = (
            part.join(common, "state", "left", maintain_order="left") for part in (placed, strays)
        )
        state = pl.when(pl.col("is_common") | _STATE.is_null()).then(state).otherwise(pl.lit(OTHER))
    steps = placed.select(*by, *session, "visit", "step", state=state)
    if preparation.end is not None:
        ends = steps.group_by("visit").agg(pl.first(*by, *session) if by or session else [], pl.max("step"))
        ends = ends.drop_nulls("step").with_columns(
            pl.col("step") + 1, state=pl.lit(preparation.end).cast(dtype)
        )
        steps = pl.concat([steps, ends], how="diagonal")
    first_copy = _WEIGHT.cum_sum() - _WEIGHT
    copies = visits.select("visit", session=pl.int_ranges(first_copy, first_copy + _WEIGHT))
    table = copies.explode("session", empty_as_null=False).join(steps, "visit", maintain_order="left_right")
    return pl.concat([table.drop("visit"), strays.select(*by, *session, state=state)], how="diagonal")


def _named(prefix: str, names: tuple[str, ...]) -> dict[str, str]:
    return {f"{prefix}{i}": name for i, name in enumerate(names)}


def _renamed(events: pl.LazyFrame, layout: Layout, preparation: Preparation) -> pl.LazyFrame:
    schema = events.collect_schema()
    columns = own_columns(schema, layout)
    if preparation.weight is None:
        return events.select(**columns, weight=1.0)
    # Text, as a file may have it, is read as a number. What is none is refused with the missing ones.
    weight = column_named(preparation.weight)
    if not schema[preparation.weight].is_numeric():
        weight = weight.cast(pl.String)
    return events.select(**columns, weight=weight.cast(pl.Float64, strict=False))


def _state_type(dtype: pl.DataType, preparation: Preparation) -> pl.DataType:
    """A type that holds the states, and those that are added."""
    if preparation.top_states is None:
        if preparation.end is None:
            return dtype
        if isinstance(preparation.end, int) and dtype.is_integer():
            return pl.select(pl.lit(None, dtype).fill_null(pl.lit(preparation.end, pl.Int64))).dtypes[0]
    if dtype in (pl.Binary, pl.Duration):
        raise OrderestError(
            f"top_states and end make the states text, but they are {dtype}. Cast them first."
        )
    return pl.String()


def _visits(
    rows: pl.LazyFrame, layout: Layout, by: list[str], session: list[str], keys: list[str]
) -> pl.LazyFrame:
    """Number the sorted rows' groups, sessions and visits. A pause ends a visit, as a session's end does."""
    new_group, new_session = pl.col("new_group"), pl.col("new_session")
    new_visit = new_session
    if layout.gap is not None:
        dtype = rows.collect_schema()["key0"]
        new_visit |= pauses(pl.col("key0"), dtype, layout.gap_in_units(dtype)).fill_null(False)
    return (
        rows.with_columns(new_group=differs(by))
        .with_columns(new_session=new_group | differs(session))
        .with_columns(
            new_place=new_session | differs(keys),
            group=new_group.cum_sum(),
            whole_session=new_session.cum_sum(),
            visit=new_visit.cum_sum(),
        )
    )


def _is_repeat() -> pl.Expr:
    """Whether an event has the state of the one before it, and no cut or tie lies between them."""
    new_place = pl.col("new_place")
    untied = new_place & new_place.shift(-1, fill_value=True)
    same = (_STATE.shift() == _STATE) & (_VISIT.shift() == _VISIT)
    return (same & untied & untied.shift()).fill_null(False)


def _with_steps(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Each visit's first event is step 0. Missing states before it cut nothing, and get no step."""
    place, step = pl.col("place"), pl.col("step")
    return (
        rows.with_columns(place=pl.col("new_place").cum_sum().cast(pl.Int64))
        .with_columns(step=place - pl.when(_STATE.is_not_null()).then(place).min().over("visit"))
        .with_columns(pl.when(step >= 0).then(step))
    )


def _lined_up(rows: pl.LazyFrame, preparation: Preparation, keys: list[str]) -> pl.LazyFrame:
    """Each visit and its weight, in the order in which the estimators would have met them."""
    is_end = pl.lit(False) if preparation.end is None else _STATE.cast(pl.String) == str(preparation.end)
    visits = rows.group_by("visit").agg(
        pl.first("group", "whole_session", "weight"),
        n_weights=_WEIGHT.n_unique(),
        n_rows=pl.len(),
        has_end=is_end.any(),
    )
    visits = visits.map_batches(partial(_checked, preparation), projection_pushdown=False)
    openings = rows.drop_nulls("state").filter(pl.col("whole_session").is_first_distinct())
    visits = visits.join(openings.select("whole_session", *keys), "whole_session", "left")
    return sort_rows(visits, ["group", *keys, "visit"]).select("visit", _WEIGHT.cast(pl.Int64))


def _checked(preparation: Preparation, visits: pl.DataFrame) -> pl.DataFrame:
    """Runs inside the plan, before any session is repeated."""
    if visits["has_end"].any():
        raise OrderestError(f"{preparation.end!r} is a state already. Close sessions with another name.")
    name = preparation.weight
    is_count = (_WEIGHT.is_finite() & (_WEIGHT >= 0) & (_WEIGHT.floor() == _WEIGHT)).fill_null(False)
    if (wrong := visits.filter(~is_count).sort("visit")["weight"]).len():
        found = "a value that is missing or no number" if wrong[0] is None else f"{wrong[0]:g}"
        raise OrderestError(
            f"The weight column {name!r} has {found}. A weight says how often a session occurred, "
            "so it must be a whole number, 0 or more. Pass a column of counts."
        )
    if (visits["n_weights"] > 1).any():
        raise OrderestError(
            f"The weight column {name!r} changes within a session, but whole sessions are repeated. "
            "Name the column that tells the sessions apart, with session= or --session."
        )
    n_rows, n_events = visits.select(pl.sum("n_rows"), (_WEIGHT * pl.col("n_rows")).sum()).row(0)
    if n_events > max(MOST_EVENTS, n_rows):
        raise OrderestError(
            f"The weights in {name!r} make {n_events:,.0f} events, and the limit is {MOST_EVENTS:,}. "
            "Check that they count sessions. If so, take a shorter period or a sample."
        )
    return visits


def _commonest(rows: pl.LazyFrame, n: int) -> pl.LazyFrame:
    """The `n` states with the most events. Among equals, the first in order wins."""
    totals = rows.drop_nulls("state").group_by("state").agg(rarity=-_WEIGHT.sum())
    return sort_rows(totals, ["rarity", "state"]).head(min(n, 2**31)).select("state", is_common=True)
