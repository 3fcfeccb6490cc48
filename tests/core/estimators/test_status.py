"""Each status, and the checks behind `mixed`."""

import itertools
from collections import Counter
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import chisquare

import orderest_sql as oe
from benchmarks import accuracy, families, mixtures
from orderest_sql.core.counting.runs import CUT, SESSION, TIE, Lineup
from orderest_sql.core.estimators.bayes import excerpt
from orderest_sql.core.estimators.bayes.shuffle import shuffled_sessions


def answer(pages, times=None, **options):
    events = pl.DataFrame({"page": pages, "t": times or range(len(pages))})
    return oe.estimate_order(events, "page", order_by="t", **options).row(0, named=True)


def shuffle(tape, order):
    tape, one = np.array(tape, np.int32), np.ones(1, int)
    lineup = Lineup(tape, np.array([0, len(tape)]), tape[:0].copy(), one, one + tape.max(), one, one)
    return shuffled_sessions(lineup, one - 1, one * order).tape.tolist()


@pytest.mark.parametrize(
    ("pages", "times", "options", "status", "order"),
    [
        ([1, 2, 3], [0, 0, 1], {}, "tied", None),
        ([1, 2, 1, 1], [0, 0, 1, 2], {}, "inconclusive", 0),
        ([1], None, {}, "too_short", None),
        ([1, None, 1], None, {}, "too_short", None),
        ([None, None], None, {}, "too_short", None),
        ([1] * 50, None, {}, "single_state", 0),
        ([1, 2, 3] * 50, None, {"max_order": 1}, "at_max_order", 1),
        ([1, 2, 3] * 50, None, {}, "ok", 1),
        ([1] * 500 + [2] + [1] * 500, None, {}, "inconclusive", 0),
    ],
)
def test_the_first_status_that_applies(pages, times, options, status, order):
    found = answer(pl.Series(pages, dtype=pl.Int64), times, **options)
    assert (found["status"], found["best_order"]) == (status, order)
    assert (found["probability"] is None) == (order is None)


def test_a_lag_that_no_run_can_test_leaves_doubt():
    first = np.random.default_rng(0).integers(0, 4, 500)
    events = families.table(np.c_[first, (first + 1) % 4])
    found = oe.estimate_order(events, "page", session="user", order_by="t")
    assert found["best_order"].item() == 1
    assert found["status"].item() == "inconclusive"


def test_most_runs_of_a_thousand_fair_tosses_are_ok():
    events = families.table(np.random.default_rng(1).integers(0, 2, (300, 1000)))
    found = oe.estimate_order(events, "page", by="user", order_by="t", methods="bayes")
    assert found.select((accuracy.OK & (pl.col("best_order") == 0)).mean()).item() > 0.5


@pytest.mark.parametrize("stay", [0.4, 0.7])
def test_short_sticky_users_are_right_when_ok(data_dir, stay):
    rng = np.random.default_rng(2)
    lengths = pl.read_parquet(data_dir / "msnbc.parquet").group_by("user").len().sort("user")["len"]
    stops = np.cumsum(rng.choice(lengths.to_numpy(), 100_000)).astype(int)
    path = families.walk(stay * np.eye(17) + (1 - stay) * accuracy.zipf(17), stops[-1], rng)
    events = families.table(np.split(path, stops[:-1]))
    sure = oe.estimate_order(events, "page", by="user", order_by="t", methods="bayes").filter(accuracy.OK)
    assert sure.height > 20
    assert (sure["best_order"] == 1).mean() >= 0.9


@pytest.mark.parametrize("name", [name for name, (order, _) in accuracy.MIXTURES.items() if order == 1])
def test_a_mixture_of_first_order_chains_is_seldom_ok_at_a_higher_order(name):
    order, group_of = accuracy.MIXTURES[name]
    shares = accuracy.statuses(group_of, order, 80, np.random.default_rng(3))
    assert shares["too_high"] > 0.2
    assert shares["ok_too_high"] <= 0.05


@pytest.mark.parametrize(
    ("order", "group_of"),
    [
        (1, partial(mixtures.steady, 1000, 1)),
        (2, partial(mixtures.steady, 1000, 2)),
        (1, partial(mixtures.pool, 100, 30, 1, 1)),
        (2, partial(mixtures.pool, 100, 30, 2, 1)),
    ],
)
def test_real_memory_is_ok(order, group_of):
    assert accuracy.statuses(group_of, order, 80, np.random.default_rng(4))["ok_right"] >= 0.8


@pytest.mark.parametrize("n_visitors", [1000, 3000, 1_000_000])
def test_pooled_msnbc_is_mixed(data_dir, n_visitors):
    events = pl.read_parquet(data_dir / "msnbc.parquet").filter(pl.col("user") <= n_visitors)
    found = oe.estimate_order(events, "page", session="user", order_by="pos", methods="bayes")
    assert found["status"].item() == "mixed"


@pytest.mark.parametrize(
    ("order", "n_chains", "session_length", "status"),
    [(2, 1, 10**6, "ok"), (2, 1, 50, "ok"), (1, 3, 10**6, "mixed"), (1, 2000, 60, "mixed")],
    ids=["one chain", "like sessions", "switches", "unlike sessions"],
)
def test_a_huge_group_is_checked_on_an_excerpt(order, n_chains, session_length, status, monkeypatch):
    monkeypatch.setattr(excerpt, "LONGEST_CHECKED", 40_000)
    clicks = oe.simulate(order, n_groups=n_chains, n_events=120_000 // n_chains).with_row_index("t")
    clicks = clicks.with_columns(visit=pl.col("t") // session_length)
    assert oe.estimate_order(clicks, "page", order_by="t", session="visit")["status"].item() == status


def test_memory_too_faint_for_the_excerpt_is_not_vouched_for(monkeypatch):
    rng = np.random.default_rng(0)
    pages = np.cumsum(rng.random(400_000) < 0.51) % 2
    assert oe.estimate_order(pages).select("status", "best_order").row(0) == ("ok", 1)
    monkeypatch.setattr(excerpt, "LONGEST_CHECKED", 2000)
    assert oe.estimate_order(pages).select("status", "best_order").row(0) == ("inconclusive", 1)


def test_status_does_not_depend_on_the_order_of_tied_rows():
    rng = np.random.default_rng(5)
    events = mixtures.table([mixtures.pool(12, 30, 1, 2, rng) for _ in range(150)])
    events = events.with_columns(t=pl.col("t") - (pl.col("t") % 11 == 0))
    call = {"by": "group", "session": "user", "order_by": "t", "methods": "bayes"}
    found = oe.estimate_order(events, "page", **call)
    assert {"mixed", "ok"} <= set(found["status"])
    assert_frame_equal(oe.estimate_order(events.reverse(), "page", **call), found, rel_tol=1e-9)


@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_a_shuffle_keeps_each_sessions_blocks(order):
    def blocks(session):
        return Counter(tuple(session[at : at + order + 1]) for at in range(len(session) - order))

    sessions = np.random.default_rng(6).integers(0, 3, (20, 60)).tolist()
    tape = shuffle([place for session in sessions for place in (SESSION, *session)], order)
    shuffled = np.reshape(tape, (20, 61))[:, 1:].tolist()
    assert shuffled != sessions
    assert list(map(blocks, shuffled)) == list(map(blocks, sessions))


def test_a_shuffle_draws_every_path_equally_often():
    session = (0, 1, 2, 0, 1, 1, 0, 2, 1)
    transitions = Counter(itertools.pairwise(session))
    orders = set(itertools.permutations(session[1:]))
    paths = {rest for rest in orders if Counter(itertools.pairwise((0, *rest))) == transitions}
    drawn = Counter(
        map(tuple, np.reshape(shuffle([SESSION, *session] * 5000, 1), (5000, -1))[:, 2:].tolist())
    )
    assert set(drawn) == paths
    assert chisquare(list(drawn.values())).pvalue > 0.001


def test_a_shuffle_leaves_out_lone_events_and_takes_sessions_of_any_length():
    assert shuffle([SESSION, 4, TIE, 5, CUT, 0, 1, CUT, 3, SESSION, 2], 1) == [CUT, 0, 1]
    there_and_back = [*range(3000), *range(3000, -1, -1)]
    assert shuffle([SESSION, *there_and_back], 2) == [CUT, *there_and_back]
