"""The shares under which the groups' likelihoods are greatest, by expectation and maximisation."""

import numpy as np

from orderest_sql.core.arrays.jit import Reals
from orderest_sql.core.estimators.order_mix.signs import Tally

_N_ROUNDS = 300
# In log-likelihood, for each lag of each group. Orders that the data cannot tell apart go to the lower one.
_LAG_COST = 0.02


def likeliest_shares(tally: Tally) -> Reals:
    """The share of order k or higher, for k from 0 to `max_order` + 1."""
    likelihoods, weights = tally.likelihoods()
    orders = np.arange(len(likelihoods))
    likelihoods *= np.exp(-_LAG_COST * orders)[:, None]
    shares = 0.5**orders
    for _ in range(_N_ROUNDS):
        # Unlike a matrix product, einsum adds in the same order on any number of threads.
        shares *= np.einsum("kg,g->k", likelihoods, weights / np.einsum("k,kg->g", shares, likelihoods))
        shares /= shares.sum()
    at_least: Reals = np.r_[shares[::-1].cumsum()[::-1], 0]
    return np.round(at_least, 4)
