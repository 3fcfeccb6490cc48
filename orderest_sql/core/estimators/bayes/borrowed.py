"""A group's own evidence on its order, together with what the other groups lend it."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Integers, Reals

# A group's own factors lean high by a hair in a short group, which thousands of groups would add up.
OWN_BIAS = 0.03
LEAST_EVIDENCE = np.log(1.5)  # that a group itself must give for a lag, before it is said to have it
_N_ROUNDS = 200


class Borrowed(NamedTuple):
    """For each lag up to the deepest that the groups share."""

    log_e_values: Reals  # [lag, group]
    own_weights: Reals
    shares: Reals  # of orders 0 to that lag

    def log_factors(self, own: Reals) -> Reals:
        """Each lag's factor, given the groups' own `leads`. Lags that are not shared have only those."""
        weights, factors = self.own_weights[:, None], own.copy()
        factors[: len(weights)] = np.logaddexp(
            np.log(1 - weights) + self.log_e_values, np.log(weights) + own[: len(weights)]
        )
        return factors

    def log_weights(self, own: Reals, costs: Reals, alone: Reals) -> Reals:
        """The log posterior of each order, but for a constant.

        A group may always go its own way, at the `costs` that it pays for a lag when `alone`.
        """
        weights, n_shared = alone.copy(), len(self.own_weights)
        stopping, going_on = np.log(self.shares), np.log(self.shares[::-1].cumsum()[::-1])
        factors, reach = self.log_factors(own), -stopping[0]
        for k in range(1, len(weights)):
            own_way = own[k - 1] - costs[k - 1]
            if k <= n_shared:
                reach += np.maximum(factors[k - 1] + going_on[k], own_way + stopping[k - 1]) - going_on[k - 1]
                weights[k] = np.maximum(alone[k], reach + stopping[k] - going_on[k])
            else:
                weights[k] = np.maximum(alone[k], weights[k - 1] + own_way)
        return weights

    def at_least(self, certainty: float) -> Integers:
        """From the e-values alone, which differences between visits cannot move."""
        weights = built_up(self.log_e_values) + np.log(self.shares)[:, None]
        below = np.exp(weights - weights.max(axis=0)).cumsum(axis=0)
        is_shown = (below[:-1] <= (1 - certainty) * below[-1]) & (self.log_e_values > LEAST_EVIDENCE)
        deepest: Integers = (is_shown * np.arange(1, len(below))[:, None]).max(axis=0)
        return deepest


def leads(log_likelihoods: Reals) -> Reals:
    """By how much each order from 1 beats the best lower one. Both are [order, group]."""
    lead: Reals = log_likelihoods[1:] - np.maximum.accumulate(log_likelihoods)[:-1] - OWN_BIAS
    return lead


def likeliest_shares(log_likelihoods: Reals, n_groups: Reals) -> Reals:
    """The shares of the orders, by expectation and maximisation."""
    likelihoods = np.exp(np.maximum(-50, log_likelihoods - log_likelihoods.max(axis=0)))
    shares: Reals = np.exp2(-np.arange(len(likelihoods), dtype=np.float64))
    for _ in range(_N_ROUNDS):
        # Unlike a matrix product, einsum adds in the same order on any number of threads.
        shares = shares * np.einsum(
            "kg,g->k", likelihoods, n_groups / np.einsum("k,kg->g", shares, likelihoods)
        )
        shares /= shares.sum()
    return shares


def built_up(log_factors: Reals) -> Reals:
    """From lags 1, 2, ... to orders 0, 1, 2, ..."""
    return np.vstack([np.zeros_like(log_factors[0]), log_factors.cumsum(axis=0)])
