import itertools

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orderest_sql as oe
from benchmarks import families, sites
from tests import messy

USERS = {"state": "page", "by": "user", "order_by": "t"}


def population(orders, lengths, kinds, alphabets, seed=0):
    """Users who take the orders in turn, and their true shares."""
    rng = np.random.default_rng(seed)
    paths = [
        families.walk(families.chain(rng.choice(kinds), rng.choice(alphabets), k, rng), n, rng)
        for k, n in zip(itertools.cycle(orders), lengths)
    ]
    return families.table(paths), np.bincount(orders, minlength=6) / len(orders)


def holds(mix, shares):
    low, high, at_least = (mix[name].to_numpy() for name in ("share_low", "share_high", "at_least_low"))
    return (np.r_[shares - low, high - shares, shares[::-1].cumsum()[::-1] - at_least] > -1e-9).all()


@pytest.mark.parametrize("orders", [(0, 2), (0, 1), (1, 2), (0, 1, 2, 3)])
def test_shares_are_close_at_300_events(orders):
    events, shares = population(orders, [300] * 500, families.HELD_OUT, [3, 8])
    mix = oe.order_mix(events, **USERS)
    assert mix["k"].to_list() == [0, 1, 2, 3, 4, 5]
    assert mix["share"].sum() == pytest.approx(1)
    assert np.abs(mix["share"].to_numpy() - shares).sum() / 2 < 0.1
    assert holds(mix, shares)
    assert holds(mix, mix["share"].to_numpy())


@pytest.mark.parametrize(
    "lengths", [[30] * 300, [100] * 300, np.random.default_rng(0).zipf(1.7, 300) % 500 + 1]
)
def test_intervals_hold_the_truth_on_short_users(lengths):
    mixes = [(0,), (1,), (2,), (0, 1), (1, 2), (2, 3)]
    held = []
    for orders, kind in itertools.product(mixes, families.HELD_OUT):
        events, shares = population(orders, lengths, [kind], [5], seed=len(held))
        held.append(holds(oe.order_mix(events, **USERS), shares))
    assert np.mean(held) >= 0.9


def test_two_unlike_first_order_populations_are_first_order():
    rng = np.random.default_rng(0)
    chains = [families.first_order(8, rng), families.first_order(8, rng) + np.eye(8)]
    mix = oe.order_mix(families.table([families.walk(chain, 300, rng) for chain in chains * 250]), **USERS)
    assert mix["share"][1] > 0.95
    assert mix["share_low"][1] > 0.7


def test_only_groups_with_enough_events_are_described():
    events, shares = population((1,), [4] * 3000 + [300] * 100, [families.sticky], [5])
    assert oe.order_mix(events, **USERS)["n_groups"].to_list() == [100] * 6
    everyone = oe.order_mix(events, **USERS, min_events=1)
    assert everyone["n_groups"][0] == 3100
    assert holds(everyone, shares)


def test_users_who_share_a_site_are_placed_at_100_events():
    rng, errors = np.random.default_rng(0), []
    for site in sites.SITES:
        events, orders = sites.visitors(2000, 100, site, [0.2, 0.3, 0.3, 0.2], rng)
        mix, shares = oe.order_mix(events, **USERS), np.bincount(orders, minlength=6) / len(orders)
        errors.append(np.abs(mix["share"].to_numpy() - shares).sum() / 2)
        assert mix["at_least_low"][1] > 0.6
    assert np.mean(errors) < 0.12


@pytest.mark.parametrize("cut", [{"session": "visit"}, {"gap": 100}])
def test_a_new_interest_each_visit_is_not_memory(cut):
    rng = np.random.default_rng(0)
    visits = families.table([families.walk(rng.dirichlet(np.full(8, 0.3)), 10, rng) for _ in range(15_000)])
    events = visits.with_columns(
        visit="user", user=pl.col("user") // 30, t=pl.col("t") + 1000 * pl.col("user")
    )
    mix = oe.order_mix(events, **USERS, **cut)
    assert mix["share"][0] > 0.9
    assert mix["at_least_low"][1] == 0


def test_short_users_are_not_taken_to_be_like_long_ones():
    events, shares = population((0, 2), [2, 1000] * 200, [families.noisy_rule], [4])
    mix = oe.order_mix(events, **USERS, min_events=1)
    assert holds(mix, shares)
    assert mix["share_low"][2] > 0.25


@pytest.mark.parametrize("run_length", [2, 3])
def test_runs_too_short_for_an_order_do_not_rule_it_out(run_length):
    events = oe.simulate(order=3, n_groups=1, n_events=60_000).with_row_index("t")
    events = events.with_columns(user=pl.col("t") // 120, visit=pl.col("t") // run_length)
    assert holds(oe.order_mix(events, **USERS, session="visit"), np.eye(6)[3])


def test_bots_are_placed():
    mix = oe.order_mix(families.table([[0] * 300, [0, 1, 2] * 100] * 200), **USERS)
    assert mix["share"].to_list() == pytest.approx([0.5, 0.5, 0, 0, 0, 0], abs=0.05)


def test_the_last_order_takes_in_all_higher_ones():
    events, _ = population((2,), [1000] * 100, [families.linked_pages], [5])
    assert oe.order_mix(events, **USERS, max_order=1)["share"].to_list() == pytest.approx([0, 1], abs=0.02)


def test_no_groups_give_nulls_and_one_group_says_little():
    events = families.table([[0, 1] * 50])
    nothing = oe.order_mix(events.clear(), **USERS, max_order=1)
    assert nothing.rows() == [(k, None, None, None, None, 0) for k in (0, 1)]
    one = oe.order_mix(events, **USERS, max_order=1)
    assert one.select("share_low", "share_high", "n_groups").rows() == [(0, 1, 1)] * 2


def test_row_order_names_and_engine_change_nothing():
    events, _ = population((0, 1, 2), [200] * 300, families.DEVELOPMENT, [3, 8])
    # Every user starts with tied events, which lie on the tape in any order.
    events = events.with_columns(pl.col("t").clip(lower_bound=pl.col("user") * 200 + 5))
    expected = oe.order_mix(events, **USERS)
    assert expected["at_least_low"][2] > 0
    other = events.with_columns(pl.format("p{}", 9 - pl.col("page")).alias("page"))
    other = other.sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(oe.order_mix(other, **USERS), expected, check_exact=True)
    assert_frame_equal(oe.order_mix(duckdb.from_arrow(other.to_arrow()), **USERS).pl(), expected)


@pytest.mark.parametrize("seed", range(messy.EVERY_TYPE))
def test_messy_tables_give_proper_intervals(seed):
    case = messy.case(seed)
    mix = oe.order_mix(
        case.frame, case.state, **case.layout, max_order=case.options["max_order"], min_events=1
    )
    sizes = oe.estimate_order(case.frame, case.state, **case.layout, methods="bic")["n_events"]
    assert mix["n_groups"][0] == (sizes > 0).sum()
    assert (mix["share_low"] >= 0).all()
    assert (mix["share_low"] <= mix["share_high"]).all()
    assert mix["share_low"].sum() <= 1 <= mix["share_high"].fill_null(1).sum()


@pytest.mark.parametrize("orders", [[0, 1], [0, 2]])
def test_plain_memory_in_some_users_is_not_imagined_in_the_rest(orders):
    events = oe.simulate(orders, n_states=2, n_groups=500, n_events=300)
    shares = np.bincount(events["true_order"], minlength=6) / len(events)
    mix = oe.order_mix(events, "page", by="user_id", order_by="ts")
    assert np.abs(mix["share"].to_numpy() - shares).sum() / 2 < 0.1


def test_faint_memory_in_everyone_is_not_taken_for_plain_memory_in_a_few():
    events, shares = population((1,), [300] * 500, [families.momentum], [20])
    assert holds(oe.order_mix(events, **USERS), shares)
