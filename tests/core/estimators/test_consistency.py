"""The two theorems, by simulation."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import orderest_sql as oe


@pytest.mark.parametrize("method", ["bic", "chi"])
def test_estimates_settle_on_the_true_order(method):
    def share_right(n):
        clicks = oe.simulate(order=[0, 1, 2, 3], n_states=3, n_groups=16, n_events=n, seed=n)
        users = oe.estimate_order(clicks, "page", by=["user_id", "true_order"], order_by="ts", methods=method)
        return (users[f"{method}_order"] == users["true_order"]).mean()

    assert share_right(50) < 0.8
    assert share_right(20_000) == share_right(400_000) == 1


def climbing_chain(n, rng):
    """First order on all whole numbers: a step up, or a fall to a height that has no bound."""
    falls = np.r_[True, rng.random(n - 1) < 0.4]
    last_fall = np.maximum.accumulate(np.where(falls, np.arange(n), 0))
    return np.minimum(rng.zipf(2.0, n), 2**40)[last_fall] + np.arange(n) - last_fall


def test_chi_settles_on_an_unbounded_alphabet():
    rng = np.random.default_rng(0)
    results = pl.concat(
        oe.estimate_order(climbing_chain(n, rng), methods="chi") for n in (10**5, 10**6, 4 * 10**6)
    )
    assert all(fewer < more for fewer, more in pairwise(results["n_states"]))
    assert results["chi_order"].to_list() == [1, 1, 1]


def test_chi_keeps_rising_where_there_is_no_finite_order():
    draws = np.random.default_rng(0).integers(2, size=2_000_000)
    ones_in_pairs = np.repeat(draws, draws + 1)
    lengths = (3_000, 30_000, 300_000, 3_000_000)
    chi = [
        oe.estimate_order(ones_in_pairs[:n], methods="chi", max_order=1)["chi_order"].item() for n in lengths
    ]
    assert all(earlier < later for earlier, later in pairwise(chi)), chi
    assert chi[-1] > 15
