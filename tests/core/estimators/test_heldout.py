import math

import numpy as np
import polars as pl
import pytest

import orderest_sql as oe
from benchmarks import families
from orderest_sql.core.estimators.heldout import PSEUDO_EVENTS
from tests import messy, naive

USERS = {"state": "page", "by": "user", "order_by": "t"}


def heldout(paths, **options):
    scores = oe.order_scores(families.table(paths), **USERS, **options)
    return scores["heldout_bits"].to_numpy().reshape(len(paths), -1)


def leave_one_out(group, max_order):
    """The definition, a block at a time."""
    s, n = len(set(group.states)), len(group.states)
    nats, bits, targets, concentration = math.log(s or 1), [], {}, None
    for k in range(max_order + 1):
        blocks, shorter = naive.blocks(group, k), naive.blocks(group, k - 1, history=k) if k else None
        if not blocks:
            bits.append(None)
            continue
        totals, shorter_totals = naive.contexts(blocks), naive.contexts(shorter or {})
        for block in blocks:
            targets[block] = (
                (shorter[block[1:]] - 1 + concentration * targets[block[1:]])
                / (shorter_totals[block[1:-1]] - 1 + concentration)
                if k
                else 1 / s
            )
        savings = sum(
            count
            * np.log(
                ((count - 1) / targets[block] + PSEUDO_EVENTS) / (totals[block[:-1]] - 1 + PSEUDO_EVENTS)
            )
            for block, count in blocks.items()
        )
        weights = np.exp(savings / 2)
        concentration = np.exp(np.average(np.log(PSEUDO_EVENTS), weights=weights))
        nats -= 2 * math.log(weights.mean()) / n
        bits.append(max(0, nats) / math.log(2))
    return bits


@pytest.mark.parametrize("seed", range(30))
def test_equals_the_definition_on_messy_tables(seed):
    case = messy.case(seed)
    max_order = case.options["max_order"]
    expected = [bits for group in case.expected(naive.groups) for bits in leave_one_out(group, max_order)]
    actual = oe.order_scores(case.frame, case.state, **case.layout, **case.options)["heldout_bits"]
    assert actual.to_list() == pytest.approx(expected, abs=1e-9)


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
    fitted = -scores["log_likelihood"] / (300 * 10**9 * math.log(2))
    assert scores["heldout_bits"].to_list() == pytest.approx(fitted.to_list(), rel=1e-5)
