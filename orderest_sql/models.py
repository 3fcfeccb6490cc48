"""The public functions about a model of the next step: which order to use, and using it."""

# The engines answer in kind, which their own types cannot say.
# mypy: warn-return-any=false

from dataclasses import replace
from typing import Any

from orderest_sql.core.estimators.model.fit import Fit, FitGroups
from orderest_sql.core.estimators.model.recommend import Recommendation
from orderest_sql.core.options import Options, check_whole
from orderest_sql.engines.polars.tables import ScanTable
from orderest_sql.engines.table import Table
from orderest_sql.errors import OrderestError
from orderest_sql.files import Files
from orderest_sql.files.columns import THE_REST
from orderest_sql.inputs import Opened, events_table, model_rows
from orderest_sql.kinds import Frame, Plain
from orderest_sql.layout import ColumnNames, Gap, OrderBy
from orderest_sql.pipeline.model_table import TOP, Model, matched_model, spelled_alike

MOST_RANKS = 2**31 - 1


def recommend_order(
    events: Frame | Plain,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    tolerance: float = Recommendation.tolerance,
) -> Frame:
    """Which order a forecast should use, and what it gains, on transitions that it was not fitted to.

    `useful_order` is the lowest order whose bits are within `tolerance` of the best order's, as a share of
    those. The other arguments are those of `estimate_order`.

    Returns:
        One row a group: `useful_order`, its `gain` over first order as a share of the bits, then the `bits`
        per transition and the `accuracy` of the likeliest state, each beside first order's. All are null
        for a group with fewer than 10 transitions.
    """
    analysis = Recommendation(Options(max_order), tolerance)
    with events_table(events, state, by, order_by, session, gap) as (table, layout, _):
        return table.analyse(layout, analysis)


def fit(
    events: Frame | Plain,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
) -> Frame:
    """A model of the next state, as a plain table of the contexts that matter. There is nothing to tune.

    With `by`, the table holds the pooled model, and one for each group that leans on it. The arguments are
    those of `estimate_order`.

    Returns:
        The `by` columns, then `pooled`, `k`, `at_start`, `context`, `state`, `count` and `probability`, and
        `own` and `backoff` for working out any other chance.
    """
    options = Options(max_order)
    with events_table(events, state, by, order_by, session, gap) as (table, layout, _):
        return table.analyse(layout, FitGroups(options) if layout.by else Fit(options))


def predict_next(
    events: Frame | Plain,
    state: str | None = None,
    *,
    model: Any,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    top: int = TOP,
) -> Frame:
    """The `top` likeliest states to follow the last event of each group and session.

    `model` is what `fit` gave, as any kind of table or a path. A group that it does not know gets the pooled
    model, and so do all events without `by`. The other arguments are those of `estimate_order`.

    Returns:
        The `by` and `session` columns, `rank` from 1, `state` and `probability`.
    """
    check_whole("top", top, 1, MOST_RANKS)
    if isinstance(events, Files):
        events = replace(events, end=None, weight=None)  # open sessions, with one answer each
    with events_table(events, state, by, order_by, session, gap) as opened:
        table, matched = _matched(opened, model)
        return table.predict_next(opened.layout, matched, int(top))


def surprise(
    events: Frame | Plain,
    state: str | None = None,
    *,
    model: Any,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
) -> Frame:
    """The events, in their own order, and `bits`: -log2 of the chance that the model gave each.

    It is null for a row that is skipped. The arguments are those of `predict_next`.
    """
    with events_table(events, state, by, order_by, session, gap, [THE_REST]) as opened:
        if taken := [name for name in opened.table.schema if name.lower() == "bits"]:
            raise OrderestError(f"The events have a column {taken[0]!r} already. Rename it or drop it.")
        table, matched = _matched(opened, model)
        return table.surprise(opened.layout, matched)


def _matched(opened: Opened, model: Any) -> tuple[Table, Model]:
    (events, layout, origin), rows = opened, model_rows(model)
    if origin and origin.lacks_types and (scan := events.scan()) is not None:
        scan, rows = spelled_alike(scan, rows, layout)
        events = ScanTable(scan)
    return events, matched_model(rows, layout, events.schema)
