import math
from collections import Counter
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import orderest_sql as oe
from benchmarks import families
from tests import naive

USERS = {"state": "page", "by": "user", "order_by": "t"}


def heldout(paths, **options):
    scores = oe.order_scores(families.table(paths), **USERS, **options)
    return scores["heldout_bits"].to_numpy().reshape(len(paths), -1)


def test_tiny_groups():
    bits = heldout([[7], [7, 7, 7]], max_order=3)
    np.testing.assert_array_equal(bits, [[0, np.nan, np.nan, np.nan], [0, 0, 0, np.nan]])


@pytest.mark.parametrize("family", [families.unrelated, families.linked_pages, families.revisits])
@pytest.mark.parametrize(("s", "k"), [(3, 3), (8, 2), (20, 1)])
def test_is_near_the_entropy_rate_from_the_true_order_on(family, s, k):
    rng = np.random.default_rng(s)
    weights = np.broadcast_to(family(s, k, rng), (s,) * (k + 1))
    path = families.walk(weights, 100_000, rng)
    blocks = np.lib.stride_tricks.sliding_window_view(path, k + 1)
    rate = -np.log2(families.shares(weights)[tuple(blocks.T)]).mean()
    [bits] = heldout([path])
    assert bits[k:] == pytest.approx(rate, rel=0.02)
    assert bits[k - 1] > bits[k] + 0.01


@pytest.mark.parametrize("s", [2, 20, 500])
def test_shows_no_gain_on_noise(s):
    bits = heldout(np.random.default_rng(s).integers(s, size=(100, 1000)))
    assert (np.diff(bits.mean(axis=0)) >= 0).all()
    assert (bits[:, 0] - bits.min(axis=1)).max() < 0.01


def test_landing_pages_are_no_gain():
    pages = np.random.default_rng(0).integers(1, 5, size=(5000, 4))
    pages[:, 0] = 0
    bits = oe.order_scores(families.table(pages), "page", session="user", order_by="t")["heldout_bits"]
    assert bits[0] - bits.min() < 0.001


def test_is_the_same_from_counts_however_large():
    events = oe.simulate(order=[0, 1, 2], n_groups=6, n_events=300)
    layout = {"by": "user_id", "order_by": "ts", "gap": "110s"}
    counts = oe.block_counts(events, "page", **layout, max_order=3)
    from_counts = oe.scores_from_counts(counts, by="user_id", max_order=3)
    from_events = oe.order_scores(events, "page", **layout, max_order=3)
    assert from_counts["heldout_bits"].to_list() == pytest.approx(from_events["heldout_bits"].to_list())

    # With so many events, leaving one out changes nothing.
    huge = counts.with_columns(pl.col("count").cast(pl.Int64) * 10**9)
    scores = oe.scores_from_counts(huge, by="user_id", max_order=3)
    groups = naive.groups(events.rows(named=True), "page", **layout | {"gap": timedelta(seconds=110)})
    fitted = [bits_with_hindsight(group, k) for group in groups for k in range(4)]
    assert scores["heldout_bits"].to_list() == pytest.approx(fitted, rel=1e-5)


def bits_with_hindsight(group, k):
    """By raw frequencies. A run's start is a step of history, which its first event knows in any order."""
    runs = [("start", *(state for state, _ in run)) for run in group.runs]
    blocks = Counter((at == 1, *run[max(0, at - k) : at + 1]) for run in runs for at in range(1, len(run)))
    totals = naive.contexts(blocks)
    return sum(n * math.log2(totals[block[:-1]] / n) for block, n in blocks.items()) / blocks.total()
