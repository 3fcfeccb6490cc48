"""How far each group's answer can be trusted."""

import numpy as np

from orderest_sql.core.analysis import NULL, STATUSES
from orderest_sql.core.arrays.jit import Array, Integers, Reals
from orderest_sql.core.counting.batch import Batch
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.estimators.bayes.evidence import LOG_LIKELIHOOD
from orderest_sql.core.estimators.bayes.excerpt import excerpt, is_huge
from orderest_sql.core.estimators.bayes.posterior import VARIETY, short_group_cost
from orderest_sql.core.estimators.bayes.unlike_parts import is_mixed
from orderest_sql.core.options import Options

SURE = 0.9
ENOUGH_VARIED = 8  # events outside the commonest state


def status(batch: Batch, lineup: Lineup, order: Integers, probability: Reals) -> Array:
    """Places in STATUSES."""
    checked, log_likelihoods = lineup, batch.measured[LOG_LIKELIHOOD]
    tied, at_max_order = 2 * lineup.n_tied > lineup.n_events, order == batch.options.max_order
    # The prior leans to order 0 in a short group. The events, and not that lean, must be what is sure.
    lean = np.where(order == 0, np.exp(short_group_cost(batch.n_scored[LOG_LIKELIHOOD][:, 1])), 1)
    sure = probability * (1 - SURE) >= (1 - probability) * SURE * lean
    ok = sure & (batch.measured[VARIETY][:, 0, 0] >= ENOUGH_VARIED)
    # Doubt needs no second opinion, so only memory that would be vouched for is checked.
    claimed = np.where((ok | at_max_order) & ~tied, order, 0)
    if is_huge(lineup) and claimed[0] > 0:
        # Memory too faint to show in the excerpt has not been checked, so it is not vouched for.
        checked = excerpt(lineup)
        log_likelihoods = Batch(checked, Options(int(claimed[0])), [LOG_LIKELIHOOD]).measured[LOG_LIKELIHOOD]
        claimed = log_likelihoods.argmax(axis=1)
        ok &= claimed == order
    applies = {
        "tied": tied,
        "too_short": order == NULL,
        "single_state": lineup.n_states == 1,
        "mixed": is_mixed(checked, claimed, log_likelihoods),
        "at_max_order": at_max_order,
        "ok": ok,
    }
    places = [STATUSES.index(name) for name in applies]
    return np.select(list(applies.values()), places, STATUSES.index("inconclusive"))
