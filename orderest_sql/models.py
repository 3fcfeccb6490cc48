"""The public functions about a model of the next step: which order to use, and using it."""

from typing import Any

from orderest_sql.core.estimators.model.recommend import Recommendation
from orderest_sql.core.options import Options
from orderest_sql.inputs import events_table
from orderest_sql.layout import ColumnNames, Gap, OrderBy


def recommend_order(
    events: Any,
    state: str | None = None,
    *,
    by: ColumnNames = None,
    order_by: OrderBy = None,
    session: ColumnNames = None,
    gap: Gap = None,
    max_order: int = Options.max_order,
    tolerance: float = Recommendation.tolerance,
) -> Any:
    """Which order a forecast should use, and what it gains, on transitions that it was not fitted to.

    `useful_order` is the lowest order whose bits are within `tolerance` of the best order's, as a share of
    those. The other arguments are those of `estimate_order`.

    Returns:
        One row a group: `useful_order`, its `gain` over first order as a share of the bits, then the `bits`
        per transition and the `accuracy` of the likeliest state, each beside first order's. All are null
        for a group with fewer than 10 transitions.
    """
    analysis = Recommendation(Options(max_order), tolerance)
    with events_table(events, state, by, order_by, session, gap) as (table, layout):
        return table.analyse(layout, analysis)
