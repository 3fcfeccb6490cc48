"""What the groups of a table share, learnt from a sample of them."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.analysis import Names
from orderest_sql.core.arrays.jit import Reals
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.counting.transitions import without_lone_events
from orderest_sql.core.estimators.bayes.borrowed import Borrowed, built_up, leads, likeliest_shares
from orderest_sql.core.estimators.bayes.within_visits import likelihoods_within_visits
from orderest_sql.core.estimators.borrowing.bets import N_FOLDS, Bets, Bettor
from orderest_sql.core.estimators.borrowing.urns import urns_of

LONGEST = 2048  # places of a group's tape that are bet on. A longer group can speak for itself.
FEWEST_GROUPS = 50
# The log-likelihood that the bets must gain for the sample. The folds teach each other, which doubles it, so
# chance gives this less than once in a thousand.
LEAST_GAIN = 12.0

# What is tried for each lag. A group that has the lag follows the bets at some strength, or its own way.
_STRENGTHS = {False: np.geomspace(0.5, 4, 10), True: np.geomspace(0.5, 2, 9)}  # by whether they vary
_OWN_WEIGHTS = np.array([0.02, 0.5])
_CONTINUATIONS = (np.arange(12) + 0.5) / 12  # the share of the groups with lag k - 1 that have lag k too


class Site(NamedTuple):
    """For each lag up to the deepest that is shared: the bets, and the weight of a group's own evidence."""

    bets: list[Bets]
    own_weights: Reals
    shares: Reals  # of orders 0 to that lag, the last with all higher ones

    def lend(self, lineup: Lineup, names: Names) -> Borrowed:
        linked, folds = without_lone_events(lineup, longest=LONGEST), names.groups % N_FOLDS
        blocks = Blocks(linked, np.full(len(folds), len(self.bets) - 2))
        log_e_values = [
            bets.log_e_values(urns_of(linked, blocks, names.states, k), folds)
            for k, bets in enumerate(self.bets, 1)
        ]
        # A group that never moves offers no bet, but the longer it is the less room it leaves for memory.
        log_e_values[0] += (lineup.n_states == 1) * np.log(4 / np.maximum(4, lineup.n_events))
        return Borrowed(np.array(log_e_values), self.own_weights, self.shares)


def learn_site(sample: Lineup, names: Names, max_order: int, threads: int) -> Site | None:
    """None if the groups are too few, or share nothing."""
    n_groups, folds = len(sample.n_events), names.groups % N_FOLDS
    if n_groups < FEWEST_GROUPS:
        return None
    own, blocks = (
        leads(likelihoods_within_visits(sample, max_order)),
        Blocks(sample, np.full(n_groups, max_order - 2)),
    )
    bets, log_e_values, own_weights, deepest = [], [], [], 0
    reach = np.ones(n_groups)  # the chance that each group has the lag before
    for k in range(1, max_order + 1):
        if k > deepest + 3:  # memory seldom hides behind more idle lags
            break
        bettor = Bettor(urns_of(sample, blocks, names.states, k), folds, threads)
        bettor.learn(reach)
        fit = _fit(bettor, own[k - 1], reach, k)
        if fit.is_shared:
            # The groups that lack the lag only water the bets down, so learn again from the others.
            bettor.learn(np.minimum(1, fit.reach / np.quantile(fit.reach, 0.9)))
            fit, deepest = _fit(bettor, own[k - 1], reach, k), k
            reach = fit.reach
        bets.append(bettor.bets(fit.strength, fit.varies))
        log_e_values.append(fit.log_e_values)
        own_weights.append(fit.own_weight)
    if not deepest:
        return None
    borrowed = Borrowed(np.array(log_e_values[:deepest]), np.array(own_weights[:deepest]), np.ones(0))
    shares = likeliest_shares(built_up(borrowed.log_factors(own[:deepest])), np.ones(n_groups))
    # No order is ruled out: each is given one more group.
    return Site(bets[:deepest], borrowed.own_weights, shares + 1 / n_groups)


class _Fit(NamedTuple):
    is_shared: bool
    strength: float
    varies: bool
    own_weight: float
    log_e_values: Reals
    reach: Reals


def _fit(bettor: Bettor, own: Reals, reach: Reals, k: int) -> _Fit:
    """The posterior means over a grid.

    A weak effect in all groups looks much like a strong one in a few. Where the data cannot tell them apart
    the prior decides, and beyond lag 2 it leans to the few. So strengths vary only where that is plain.
    """
    # Only groups that had a draw to bet on can weigh the bets against their own evidence.
    has_bet = bettor.log_e_values(1, varies=False) != 0
    chances = (_CONTINUATIONS[:, None] * reach[has_bet]).astype(np.float32)

    def gains(factors: Reals) -> Reals:
        logs = np.log(1 + chances * (factors[has_bet].astype(np.float32) - 1))
        by_continuation: Reals = logs.sum(axis=1, dtype=np.float64)
        return by_continuation

    def grid(varies: bool) -> Reals:
        shared = [_factors(bettor.log_e_values(strength, varies)) for strength in _STRENGTHS[varies]]
        return np.array([[gains((1 - w) * factors + w * own) for factors in shared] for w in _OWN_WEIGHTS])

    own = _factors(own)
    gain = max(gains(_factors(bettor.log_e_values(strength, varies=False))).max() for strength in (1, 2, 4))
    is_shared, even = bool(gain > max(LEAST_GAIN, gains(own).max() / 2)), grid(varies=False)
    varied = grid(varies=True) if is_shared else even
    varies = bool(varied.max() > even.max() + LEAST_GAIN)
    logs = varied if varies else even
    posterior = np.exp(logs - logs.max()) * (1 - _CONTINUATIONS) ** (k > 2)
    posterior /= posterior.sum()
    own_weight = float(posterior.sum(axis=(1, 2)) @ _OWN_WEIGHTS)
    strength = float(np.exp(posterior.sum(axis=(0, 2)) @ np.log(_STRENGTHS[varies])))
    log_e_values = bettor.log_e_values(strength, varies)
    chance = reach * (posterior.sum(axis=(0, 1)) @ _CONTINUATIONS)
    with_lag = chance * ((1 - own_weight) * _factors(log_e_values) + own_weight * own)
    return _Fit(is_shared, strength, varies, own_weight, log_e_values, with_lag / (with_lag + 1 - chance))


def _factors(logs: Reals) -> Reals:
    factors: Reals = np.exp(logs.clip(-30, 30))
    return factors
