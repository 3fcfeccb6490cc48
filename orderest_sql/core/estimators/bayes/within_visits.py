"""Each order's likelihood, without what differences between visits could explain."""

import numpy as np

from orderest_sql.core.arrays.jit import Array, Reals
from orderest_sql.core.counting.batch import Batch
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.excerpt import excerpt
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.counting.transitions import count_visits, without_lone_events
from orderest_sql.core.estimators.bayes.evidence import LOG_LIKELIHOOD
from orderest_sql.core.estimators.shuffle_test import deepest_shown
from orderest_sql.core.options import Options


def likelihoods_within_visits(lineup: Lineup, max_order: int) -> tuple[Reals, Array]:
    """Logs as [order, group], and which groups have several visits.

    In those, an order that the shuffles do not show is at best as likely as the lower ones.
    """
    log_likelihoods = Batch(lineup, Options(max_order), [LOG_LIKELIHOOD]).measured[LOG_LIKELIHOOD].T.copy()
    is_pooled, best = (
        count_visits(lineup, np.arange(len(lineup.n_events))) > 1,
        log_likelihoods.argmax(axis=0),
    )
    groups = np.flatnonzero(is_pooled & (best > 0))
    if len(groups):
        linked, own = without_lone_events(excerpt(lineup), groups), log_likelihoods[:, groups]
        is_shown = np.arange(max_order + 1)[:, None] <= deepest_shown(
            linked, Blocks(linked, best[groups] - 1), best[groups]
        )
        log_likelihoods[:, groups] = np.minimum(own, np.where(is_shown, own, -np.inf).max(axis=0))
    return log_likelihoods, is_pooled
