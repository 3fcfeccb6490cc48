"""Each status, and the checks behind `mixed`."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orderest_sql as oe
from benchmarks import accuracy, families, mixtures
from orderest_sql.core.counting import excerpt
from tests import messy


def answer(pages, times=None, **options):
    events = pl.DataFrame({"page": pages, "t": times or range(len(pages))})
    return oe.estimate_order(events, "page", order_by="t", **options).row(0, named=True)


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


def test_paths_of_three_steps_are_not_held_back_by_lags_that_they_cannot_test():
    rng = np.random.default_rng(0)
    route, strays = rng.integers(2, size=(2, 1000))
    paths = np.c_[route, np.full(1000, 2), 3 + np.where(rng.random(1000) < 0.8, route, strays)]
    for table in (families.table(paths), families.table([*paths, [0, 2, 3, 2]])):
        found = oe.estimate_order(table, "page", session="user", order_by="t").row(0, named=True)
        assert (found["best_order"], found["status"], found["at_least"]) == (2, "short_sessions", 1)
        assert found["probability"] >= 0.99


def test_numbered_paths_cannot_drift():
    rng = np.random.default_rng(0)
    chain = families.first_order(5, rng)
    paths = sorted(families.walk(chain, 12, rng).tolist() for _ in range(2000))
    found = oe.estimate_order(families.table(paths), "page", session="user", order_by="t")
    assert found.select("best_order", "status").row(0) == (1, "ok")


@pytest.mark.parametrize("name", ["helpdesk", "traffic_fines"])
def test_one_chain_with_short_cases_is_not_mixed(data_dir, name):
    cases = (
        pl.read_parquet(data_dir / f"{name}.parquet")
        .sort("pos")
        .group_by("case")
        .agg("activity")
        .sort("case")
    )
    exits, rng = {}, np.random.default_rng(0)
    for case in cases["activity"].to_list():
        for at, state in enumerate([*case, None]):
            exits.setdefault(tuple(case[max(0, at - 3) : at]), []).append(state)

    def drawn(path=()):
        state = (choices := exits[path[-3:]])[rng.integers(len(choices))]
        return drawn((*path, state)) if state else path

    events = mixtures.table([[drawn() for _ in range(cases.height)] for _ in range(5)])
    found = oe.estimate_order(events, "page", by="group", session="user", order_by="t", methods="bayes")
    assert "mixed" not in found["status"]
    assert "short_sessions" in found["status"]


def test_visits_count_alike_however_they_are_cut():
    rng = np.random.default_rng(1)
    events = mixtures.table([mixtures.pool(200, 10, 1, 2, rng) for _ in range(100)])
    events = events.with_columns(t=pl.col("t") + 1000 * pl.col("user"))
    call = {"by": "group", "order_by": "t", "methods": "bayes"}
    found = oe.estimate_order(events, "page", gap=100, **call)
    assert_frame_equal(found, oe.estimate_order(events, "page", session="user", **call), check_exact=True)
    assert (found["best_order"] > 1).mean() > 0.7
    assert found.filter(accuracy.OK, pl.col("best_order") > 1).height <= 5


@pytest.mark.parametrize("kind", [lambda frame: frame, pl.DataFrame.lazy, pl.DataFrame.to_arrow])
def test_a_group_without_any_id_may_be_many_people(kind):
    events = pl.DataFrame({"user": [1, None, None], "site": [None, "a", None]}).join(
        pl.DataFrame({"t": range(300), "page": [0, 1, 2] * 100, "visit": 0}), how="cross"
    )

    def statuses(**columns):
        found = oe.estimate_order(kind(events), "page", order_by="t", **columns)
        return [row["status"] for row in messy.plain(found)]

    assert statuses(by=["user", "site"]) == ["ok", "ok", "no_id"]
    assert statuses(by="user") == ["ok", "no_id"]
    assert statuses(by=["user", "site"], session="visit") == ["ok"] * 3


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
