"""How many past steps does the next one depend on? The Markov order of every group of an event table."""

from orderest_sql.aggregates import (
    bic_order,
    chi_order,
    markov_estimate,
    markov_order,
    markov_scores,
    register,
)
from orderest_sql.api import (
    block_counts,
    conditional_frequencies,
    estimate_from_counts,
    estimate_order,
    key_histories,
    order_mix,
    order_scores,
    order_tests,
    prepare,
    scores_from_counts,
)
from orderest_sql.errors import OrderestError
from orderest_sql.files import Files
from orderest_sql.layout import ROW_ORDER
from orderest_sql.models import fit, predict_next, recommend_order, surprise
from orderest_sql.reporting.charts import plot_histories, plot_mix, plot_scores
from orderest_sql.reporting.page import Report, report
from orderest_sql.simulation import simulate

__all__ = [
    "ROW_ORDER",
    "Files",
    "OrderestError",
    "Report",
    "bic_order",
    "block_counts",
    "chi_order",
    "conditional_frequencies",
    "estimate_from_counts",
    "estimate_order",
    "fit",
    "key_histories",
    "markov_estimate",
    "markov_order",
    "markov_scores",
    "order_mix",
    "order_scores",
    "order_tests",
    "plot_histories",
    "plot_mix",
    "plot_scores",
    "predict_next",
    "prepare",
    "recommend_order",
    "register",
    "report",
    "scores_from_counts",
    "simulate",
    "surprise",
]
