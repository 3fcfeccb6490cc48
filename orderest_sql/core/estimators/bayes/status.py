"""How far each group's answer can be trusted: its `status`, and the order that it has `at_least`."""

import numpy as np

from orderest_sql.core.analysis import NULL, STATUSES, Arrays
from orderest_sql.core.arrays.jit import Array, Integers, Reals
from orderest_sql.core.counting.batch import Batch
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.excerpt import excerpt
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.counting.transitions import count_visits, without_lone_events
from orderest_sql.core.estimators.bayes.evidence import LOG_LIKELIHOOD
from orderest_sql.core.estimators.bayes.posterior import VARIETY, posterior
from orderest_sql.core.estimators.bayes.unlike_parts import explained
from orderest_sql.core.estimators.shuffle_test import deepest_shown
from orderest_sql.core.options import Options

SURE, CERTAIN = 0.9, 0.95
ENOUGH_TRANSITIONS = 550  # set so that `ok` is right nine times in ten in short simulated groups too
ENOUGH_VARIED = 8  # events outside the commonest state


def trust(batch: Batch, lineup: Lineup, by_order: Reals, order: Integers) -> Arrays:
    """The columns `status` and `at_least`, given the posterior as [k, group] and its mode."""
    probability, log_likelihoods = by_order.max(axis=0), batch.measured[LOG_LIKELIHOOD]
    tied, at_max_order = 2 * lineup.n_tied > lineup.n_events, order == batch.options.max_order
    # In a short group the prior leans to low orders, and the events, not that lean, must be what is sure.
    n_transitions = np.maximum(1, batch.n_scored[LOG_LIKELIHOOD][:, 1])
    lean = np.maximum(1, ENOUGH_TRANSITIONS / n_transitions) ** (1 / 4)
    sure = probability * (1 - SURE) >= (1 - probability) * SURE * lean
    ok = sure & (batch.measured[VARIETY][:, 0, 0] >= ENOUGH_VARIED)
    # Doubt needs no second opinion, so only memory that would be vouched for is checked.
    claimed = np.where((ok | at_max_order) & ~tied, order, 0)
    alone = posterior(batch) if batch.borrowed else by_order
    at_least = (alone[:-1].cumsum(axis=0) <= 1 - CERTAIN).sum(axis=0)
    lent = batch.borrowed.at_least(CERTAIN) if batch.borrowed else np.zeros_like(at_least)
    checked = excerpt(lineup)
    if checked is not lineup and claimed[0]:
        # Memory too faint to show in the excerpt cannot be checked, so it is not vouched for.
        log_likelihoods = Batch(checked, Options(int(claimed[0])), [LOG_LIKELIHOOD]).measured[LOG_LIKELIHOOD]
        claimed = log_likelihoods.argmax(axis=1)
        ok &= claimed == order
    at_least, mixed, unshown = _within_visits(checked, claimed, at_least, lent, log_likelihoods)
    applies = {
        "tied": tied,
        "too_short": order == NULL,
        "single_state": lineup.n_states == 1,
        "mixed": mixed,
        "short_sessions": unshown,
        "at_max_order": at_max_order,
        "ok": ok,
    }
    places = [STATUSES.index(name) for name in applies]
    return {
        "status": np.select(list(applies.values()), places, STATUSES.index("inconclusive")),
        "at_least": np.minimum(order, at_least),
    }


def _within_visits(
    lineup: Lineup, claimed: Integers, at_least: Integers, lent: Integers, log_likelihoods: Reals
) -> tuple[Integers, Array, Array]:
    """`at_least` without what unlike visits explain, where `claimed` is mixed, and where it is not shown.

    `lent` is the order that the other groups' bets have shown within visits already.
    """
    at_least, (mixed, unshown) = np.maximum(at_least, lent), np.zeros((2, len(claimed)), np.bool_)
    deepest = np.maximum(claimed, at_least)
    groups = np.flatnonzero(deepest)
    is_pooled = (count_visits(lineup, groups) > 1) & (deepest > lent)[groups]
    is_checked = is_pooled | (claimed[groups] > 0)
    groups, is_pooled = groups[is_checked], is_pooled[is_checked]
    if len(groups):
        linked = without_lone_events(lineup, groups)
        blocks = Blocks(linked, deepest[groups] - 1)
        if is_pooled.any():
            shown = deepest_shown(linked, blocks, deepest[groups] * is_pooled)
            at_least[groups[is_pooled]] = np.maximum(shown, lent[groups])[is_pooled]
        unshown[groups] = is_pooled & (at_least[groups] < claimed[groups])
        by_visits, by_periods = explained(linked, blocks, claimed[groups], log_likelihoods[groups])
        mixed[groups] = by_periods | (by_visits & unshown[groups])
    return at_least, mixed, unshown
