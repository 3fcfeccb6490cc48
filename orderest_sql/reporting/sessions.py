"""The sessions that a model of the others finds most surprising, and least."""

from typing import Any, Final, NamedTuple

import polars as pl

from orderest_sql.layout import ROW_ORDER
from orderest_sql.models import fit, surprise
from orderest_sql.reporting.survey import Survey
from orderest_sql.reporting.words import group_label, label

_SCORED_EVENTS: Final = 300_000
_SIZES: Final = range(10, 100_000)  # a shorter session stands out by chance, and a longer one is a series
_FEWEST_TO_COMPARE: Final = 20
_SESSIONS_TO_LIST: Final = 5
_RUNS_TO_SHOW: Final = 8


class Session(NamedTuple):
    name: str
    n_events: int
    bits: float  # an event
    start: list[tuple[str, int]]  # its first states, each with how often it comes in a row


class Unusual(NamedTuple):
    n_compared: int
    usual_bits: float
    most: list[Session]
    least: list[Session]


def unusual_sessions(pooled: Survey, order: int) -> Unusual | None:
    """Ranked by how far their bits are from the usual, against the noise of a mean of that many events."""
    if not pooled.cut or not pooled.layout.session:
        return None
    keys, steps = pooled.longest_sessions(_SCORED_EVENTS, _FEWEST_TO_COMPARE, _SIZES)
    if keys.height < _FEWEST_TO_COMPARE:
        return None
    # Each half is scored by the other's model, which cannot have learnt an odd session by heart.
    halves = [steps.filter(pl.col("session") % 2 == half) for half in (0, 1)]
    layout: dict[str, Any] = {"state": "state", "session": "session", "order_by": ROW_ORDER}
    scored = pl.concat(
        surprise(half, model=fit(other, max_order=order, **layout), **layout).drop_nulls()
        for half, other in (halves, halves[::-1])
    )
    sessions = scored.group_by("session").agg(pl.len(), pl.mean("bits"))
    usual = sessions.select(pl.median("bits")).item()
    # Rounded, so that equal sessions keep their order however their sums were taken.
    sessions = sessions.with_columns(excess=((pl.col("bits") - usual) * pl.col("len").sqrt()).round(3))

    def listed(excess: pl.Expr) -> list[Session]:
        found = []
        first = sessions.filter(excess >= 1).sort(-excess, "session")
        first = first.unique(["len", "excess"], keep="first", maintain_order=True)  # one of each path
        for number, n_events, bits, _ in first.head(_SESSIONS_TO_LIST).rows():
            runs = scored.filter(session=number)["state"].rle().head(_RUNS_TO_SHOW)
            start = [(label(run["value"], 60), run["len"]) for run in runs]
            found.append(Session(group_label(keys.columns, keys.row(number)), n_events, bits, start))
        return found

    return Unusual(keys.height, usual, listed(pl.col("excess")), listed(-pl.col("excess")))
