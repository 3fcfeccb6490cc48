"""Running the analyses behind the page, and keeping only what it shows."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Final, NamedTuple

import polars as pl

from orderest_sql import api
from orderest_sql.files import Files, parsed_once
from orderest_sql.inputs import collected, open_layout
from orderest_sql.layout import ROW_ORDER, Duration, Layout, column_named
from orderest_sql.report.remarks import remarks_on_rows
from orderest_sql.report.words import counted, group_label, label, percent

# Scores take 600 bytes a group, and an average needs far fewer groups than a table may have.
_GROUPS_TO_SCORE: Final = 50_000

LONG: Final = 50
"""With fewer events, a group's own model learns next to nothing, whatever its memory."""

_GROUPS_TO_LIST: Final = 20
_HISTORIES_TO_LIST: Final = 5
_HISTORIES_TO_SEARCH: Final = 10_000


class Answer(NamedTuple):
    """One group's estimate."""

    group: str
    n_events: int
    order: int | None
    probability: float | None
    status: str


class Share(NamedTuple):
    order: int
    share: float | None
    low: float | None
    high: float | None


class History(NamedTuple):
    group: str
    context: list[str]
    context_count: int
    state: str
    frequency: float
    shorter_frequency: float


@dataclass(frozen=True)
class Pooled:
    """One model for all events. Sequences still end where their groups do."""

    answer: Answer
    n_states: int
    posterior: list[float | None]
    bits: list[float]
    last_steps: list[History]
    longer_histories: list[History]


@dataclass(frozen=True)
class OwnModels:
    """A model for each long group, or for a sample of them."""

    count: int
    bits: list[float]
    histories: list[History]


@dataclass(frozen=True)
class Groups:
    count: int
    median_events: int
    untold: dict[str, int]  # by status, commonest first
    sure: list[int]  # by order
    mix: list[Share]
    answers: list[Answer]  # empty where there are too many to list
    n_long: int
    own: OwnModels | None  # None where few events are in long groups


@dataclass(frozen=True)
class Findings:
    layout: Layout
    max_order: int
    n_events: int
    n_tied: int
    n_skipped: int
    remarks: list[str]
    pooled: Pooled | None  # None without events
    groups: Groups | None  # None with fewer than two


def find(events: Any, layout: Layout, max_order: int) -> Findings:
    with parsed_once(events) if isinstance(events, Files) else nullcontext(events) as events:
        estimates = _run(api.estimate_order, events, layout, max_order, methods="bayes")
        n_events, n_tied, n_skipped = estimates.select("n_events", "n_tied", "n_skipped").sum().row(0)
        remarks = remarks_on_rows(estimates, events, layout)
        pooled, groups = None, None
        if n_events and estimates.height == 1:
            pooled = _pool(events, layout, max_order, estimates)
        elif n_events:
            together = replace(layout, by=(), session=(*layout.by, *layout.session))
            estimate = _run(api.estimate_order, events, together, max_order, methods="bayes")
            pooled = _pool(events, together, max_order, estimate)
            groups = _each_group(events, layout, max_order, estimates)
            remarks += _on_missing_ids(estimates, layout)
    return Findings(layout, max_order, n_events, n_tied, n_skipped, remarks, pooled, groups)


def _run(function: Any, events: Any, layout: Layout, max_order: int, **options: Any) -> pl.DataFrame:
    result = function(
        events,
        layout.state,
        by=layout.by,
        order_by=[*layout.order_by, *[ROW_ORDER] * layout.row_order],
        session=layout.session,
        gap=f"{layout.gap.nanoseconds}ns" if isinstance(layout.gap, Duration) else layout.gap,
        max_order=max_order,
        **options,
    )
    return collected(result)


def _pool(events: Any, layout: Layout, max_order: int, estimate: pl.DataFrame) -> Pooled:
    scores = _run(api.order_scores, events, layout, max_order).sort("k")
    histories = _run(api.key_histories, events, layout, max_order, top=_HISTORIES_TO_SEARCH)
    return Pooled(
        answer=_answers(estimate, ())[0],
        n_states=estimate["n_states"].item(),
        posterior=scores["posterior"].to_list(),
        bits=_mean_bits(scores),
        # Single steps save the most bits, and would crowd out the histories that show memory.
        last_steps=_best(histories.filter(pl.col("k") == 1)),
        longer_histories=_best(histories.filter(pl.col("k") > 1)),
    )


def _each_group(events: Any, layout: Layout, max_order: int, estimates: pl.DataFrame) -> Groups:
    mix = _run(api.order_mix, events, layout, max_order)
    sizes = estimates["n_events"]
    long = sizes.filter(sizes >= LONG)
    statuses = estimates.filter(pl.col("status") != "ok").group_by("status").len()
    sure = estimates.filter(status="ok")["best_order"]
    return Groups(
        count=estimates.height,
        median_events=int(estimates.select(pl.col("n_events").median()).item()),
        untold=dict(statuses.sort("len", "status", descending=[True, False]).rows()),
        sure=[int((sure == order).sum()) for order in range(max_order + 1)],
        mix=[Share(*row) for row in mix.sort("k").select("k", "share", "share_low", "share_high").rows()],
        answers=_answers(estimates, layout.by) if estimates.height <= _GROUPS_TO_LIST else [],
        n_long=len(long),
        own=_own_models(events, layout, max_order, len(sizes)) if 3 * long.sum() > sizes.sum() else None,
    )


def _own_models(events: Any, layout: Layout, max_order: int, n_groups: int) -> OwnModels | None:
    with open_layout(events, layout) as (table, fitted):
        rows = table.scan()
        if rows is not None and (step := n_groups // _GROUPS_TO_SCORE) > 1:
            events, layout = rows.filter(pl.struct(map(column_named, layout.by)).hash() % step == 0), fitted
        scores = _run(api.order_scores, events, layout, max_order)
        top = max(1, _HISTORIES_TO_LIST // n_groups)
        histories = _run(api.key_histories, events, layout, max_order, top=top)
    keys = scores.columns[: len(layout.by)]
    scores = scores.filter(pl.col("n_scored").max().over(map(column_named, keys)) >= LONG)
    if scores.is_empty():
        return None
    return OwnModels(scores.height // (max_order + 1), _mean_bits(scores, keys), _best(histories, layout.by))


def _mean_bits(scores: pl.DataFrame, keys: Sequence[str] = ()) -> list[float]:
    """Each order's bits per event over all groups, up to the last order that any of them has events for."""
    each = pl.struct(map(column_named, keys)) if keys else pl.lit(0)
    scores = scores.select("k", "n_scored", bits="heldout_bits", group=each)
    # A group that is too short for an order gains nothing by it, and must stay in the mean.
    bits = pl.col("bits").forward_fill().over("group", order_by="k")
    filled = scores.with_columns(bits, n_events=pl.col("n_scored").max().over("group"))
    means = filled.group_by("k").agg(
        pl.col("n_scored").sum(), bits=pl.col("bits").dot("n_events") / pl.col("n_events").sum()
    )
    return means.filter(pl.col("n_scored") > 0).sort("k")["bits"].to_list()


def _answers(estimates: pl.DataFrame, by: Sequence[str]) -> list[Answer]:
    # Spark's rows come in any order.
    estimates = estimates.sort(pl.nth(range(len(by))), nulls_last=True) if by else estimates
    values = estimates.select("n_events", "best_order", "probability", "status").rows()
    return [Answer(group_label(by, row), *rest) for row, rest in zip(estimates.rows(), values, strict=True)]


def _best(histories: pl.DataFrame, by: Sequence[str] = ()) -> list[History]:
    best = histories.sort("bits_saved", descending=True, maintain_order=True).head(_HISTORIES_TO_LIST)
    return [
        History(
            group_label(by, list(row.values())),
            [label(state) for state in row["context"]],
            row["context_count"],
            label(row["state"]),
            row["frequency"],
            row["shorter_frequency"],
        )
        for row in best.rows(named=True)
    ]


def _on_missing_ids(estimates: pl.DataFrame, layout: Layout) -> list[str]:
    nameless = estimates.filter(pl.any_horizontal(pl.nth(range(len(layout.by))).is_null()))["n_events"]
    if not (n_events := int(nameless.sum())):
        return []
    return [
        f"{counted(n_events, 'event')} ({percent(n_events / int(estimates['n_events'].sum()))}) with no "
        f"{' or '.join(map(repr, layout.by))} form {counted(len(nameless), 'group')}, which pooled "
        "figures leave out. If they are from several users, fill in the ids or leave them out with --where."
    ]
