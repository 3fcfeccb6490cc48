"""From the likelihood of each order to its posterior probability."""

import numpy as np

from orderest_sql.core.arrays.jit import Reals
from orderest_sql.core.counting.batch import Batch, Measure
from orderest_sql.core.counting.steps import Step
from orderest_sql.core.estimators.bayes.borrowed import Borrowed, built_up, leads
from orderest_sql.core.estimators.bayes.evidence import LOG_LIKELIHOOD
from orderest_sql.core.options import Options

# The prior, as what each lag costs in log odds. Weak data often favour too high an order, though never by
# much, so the costs rise as the data weaken, by just enough to hold false memory down.
LEAST_COST = 0.05
AMPLE_TRANSITIONS = 400  # below this, a lag costs a quarter of the log of the shortfall
SURPLUS_TRANSITIONS = 1000  # and above this a later lag costs a quarter of the log of the surplus
MOST_LATER_COST = 0.3  # but no more than this after the first lag
UNVARIED_COST = 1.8  # added for the first lag, times the chance that two events are in the same state
DEEP_COST = 1.5  # added for each lag beyond the third


def _variety(step: Step, options: Options) -> Reals:
    """In step 0: the events outside the commonest state, and the chance that two events are in one state."""
    variety, counts, firsts = np.zeros((len(step.n_states), 2)), step.column_total, step.table_columns[:-1]
    if step.k == 0 and len(firsts):
        variety[step.n_scored > 0, 0] = step.table_total - np.maximum.reduceat(counts, firsts)
        variety[step.n_scored > 0, 1] = np.add.reduceat(counts**2, firsts) / step.table_total**2
    return variety


VARIETY = Measure(_variety)


def posterior(batch: Batch, borrowed: Borrowed | None = None) -> Reals:
    """As [k, group]. NaN for a group with no transition."""
    n_transitions, log_likelihoods = batch.n_scored[LOG_LIKELIHOOD][:, 1], batch.measured[LOG_LIKELIHOOD].T
    shortfall = np.maximum(LEAST_COST, np.log(AMPLE_TRANSITIONS / np.maximum(1, n_transitions)) / 4)
    surplus = np.log(np.maximum(1, n_transitions / SURPLUS_TRANSITIONS)) / 4
    costs = np.minimum(shortfall + surplus, MOST_LATER_COST) + depth_costs(batch.options.max_order)
    costs[0] = shortfall + UNVARIED_COST * batch.measured[VARIETY][:, 0, 1]
    weights = np.subtract(log_likelihoods, built_up(costs), order="C")
    if borrowed:
        # Where the population's prior has taken the first lag's place, the later ones bear the whole lean.
        weights = borrowed.log_weights(leads(log_likelihoods), np.maximum(costs, shortfall), weights)
    return np.where(n_transitions > 0, normalised(weights), np.nan)


def depth_costs(max_order: int) -> Reals:
    """What lags 1, 2, ... cost in any group, as a column."""
    return np.where(np.arange(max_order) >= 3, DEEP_COST, 0.0)[:, None]


def normalised(log_weights: Reals) -> Reals:
    weights = np.exp(np.maximum(-700, log_weights - log_weights.max(axis=0)))
    shares: Reals = weights / sum(weights)
    return shares
