"""Each order's likelihood, without what differences between visits could explain."""

import numpy as np

from orderest_sql.core.arrays.jit import Reals
from orderest_sql.core.counting.batch import Batch
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.excerpt import excerpt
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.counting.transitions import count_visits, without_lone_events
from orderest_sql.core.estimators.bayes.evidence import LOG_LIKELIHOOD
from orderest_sql.core.estimators.shuffle_test import deepest_shown
from orderest_sql.core.options import Options

# What passing the shuffles is worth as a likelihood ratio, and failing them. They pass at most one in forty
# groups that lack the lag, so its mean in those is at most 1.
PASSED, FAILED = np.log(20), np.log(1 / 2)


def likelihoods_within_visits(lineup: Lineup, max_order: int) -> Reals:
    """Logs as [order, group]. In a group of several visits, they say no more than the shuffles bear out."""
    logs = Batch(lineup, Options(max_order), [LOG_LIKELIHOOD]).measured[LOG_LIKELIHOOD].T.copy()
    groups = np.flatnonzero(count_visits(lineup, np.arange(len(lineup.n_events))) > 1)
    if len(groups):
        linked, own = without_lone_events(excerpt(lineup), groups), logs[:, groups]
        best, k = own.argmax(axis=0), np.arange(max_order + 1)[:, None]
        shown = deepest_shown(linked, Blocks(linked, best - 1), best)
        own -= own[shown, np.arange(len(groups))]
        own = np.where(k > shown, np.minimum(own, FAILED), np.maximum(own, -PASSED))
        logs[:, groups] = own - own[0]
    return logs
