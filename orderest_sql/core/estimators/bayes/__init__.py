"""The recommended estimator: a posterior over orders, from Bayes factors for each lag. See docs/bayes.md."""

import numpy as np

from orderest_sql.core.analysis import NULL, Arrays
from orderest_sql.core.counting.batch import Batch
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.estimators.bayes.evidence import LOG_LIKELIHOOD
from orderest_sql.core.estimators.bayes.posterior import VARIETY, posterior
from orderest_sql.core.estimators.bayes.status import trust

__all__ = ["LOG_LIKELIHOOD", "VARIETY", "best_order", "posterior_scores"]


def posterior_scores(batch: Batch) -> Arrays:
    return {"posterior": posterior(batch, batch.borrowed).T}


def best_order(batch: Batch) -> Arrays:
    by_order = posterior(batch, batch.borrowed)
    probability = by_order.max(axis=0)
    order = np.where(np.isnan(probability), NULL, by_order.argmax(axis=0))
    columns = {"best_order": order, "probability": probability}
    if batch.with_status and isinstance(batch.source, Lineup):
        columns |= trust(batch, batch.source, by_order, order)
    return columns
