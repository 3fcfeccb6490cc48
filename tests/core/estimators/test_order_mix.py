import itertools

import duckdb
import numpy as np
import polars as pl
import pytest
from orderest_sql.core.estimators.order_mix.agreement import AGREEMENT
from polars.testing import assert_frame_equal

import orderest_sql as oe
from benchmarks import families
from orderest_sql.core.counting.runs import GapRule, Rows, line_up_rows
from orderest_sql.core.counting.steps import steps
from orderest_sql.core.counting.windows import windows_of
from orderest_sql.core.estimators.order_mix import OrderMix
from orderest_sql.core.options import Options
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
    return ((mix["share_low"].to_numpy() <= shares) & (shares <= mix["share_high"].to_numpy())).all()


def lineup(runs, n_groups):
    """Groups that each have an equal part of these runs, which are equally long."""
    states = np.array(runs, np.int32)
    rows = Rows(np.arange(len(runs) + 1) * states.shape[1], states.ravel(), np.arange(states.size)[None])
    return line_up_rows(rows, np.arange(n_groups + 1) * (len(runs) // n_groups), GapRule(), states.max() + 1)


@pytest.mark.parametrize("after", [[0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 2, 2], [0, 0, 0, 0, 1, 1]])
def test_agreement_has_the_stated_mean_and_variance_over_all_pairings(after):
    pairings = list(itertools.permutations(after))
    runs = [run for pairing in pairings for run in zip([0, 0, 0, 1, 1, 2], pairing, strict=True)]
    *_, step = steps(windows_of(lineup(runs, len(pairings)), 1))
    excess, variance, _ = AGREEMENT.of_step(step, Options()).T
    assert excess.mean() == pytest.approx(0, abs=1e-12)
    assert variance == pytest.approx(excess.var())
    assert excess.var() > 0.1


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


def test_very_short_users_give_no_shares():
    events, shares = population((1,), [4] * 5000, [families.sticky], [5])
    mix = oe.order_mix(events, **USERS)
    assert mix["share"].null_count() == 6
    assert holds(mix, shares)


def test_short_users_are_not_taken_to_be_like_long_ones():
    events, shares = population((0, 2), [2, 1000] * 200, [families.noisy_rule], [4])
    mix = oe.order_mix(events, **USERS)
    assert holds(mix, shares)
    assert mix["share_low"][2] > 0.25


def test_bots_are_placed():
    mix = oe.order_mix(families.table([[0] * 300, [0, 1, 2] * 100] * 200), **USERS)
    assert mix["share"].to_list() == pytest.approx([0.5, 0.5, 0, 0, 0, 0], abs=0.05)


def test_the_last_order_takes_in_all_higher_ones():
    events, _ = population((2,), [1000] * 100, [families.linked_pages], [5])
    assert oe.order_mix(events, **USERS, max_order=1)["share"].to_list() == pytest.approx([0, 1], abs=0.02)


def test_no_groups_give_nulls_and_one_group_says_nothing():
    events = families.table([[0, 1] * 50])
    assert oe.order_mix(events.clear(), **USERS, max_order=1).rows() == [
        (k, None, None, None) for k in (0, 1)
    ]
    assert oe.order_mix(events, **USERS, max_order=1).rows() == [(k, None, 0, 1) for k in (0, 1)]


def test_row_order_names_and_engine_change_nothing():
    events, _ = population((0, 1, 2), [200] * 300, families.DEVELOPMENT, [3, 8])
    # Every user starts with tied events, which lie on the tape in any order.
    events = events.with_columns(pl.col("t").clip(lower_bound=pl.col("user") * 200 + 5))
    expected = oe.order_mix(events, **USERS)
    assert expected["share_low"].sum() > 0
    other = events.with_columns(pl.format("p{}", 9 - pl.col("page")).alias("page"), -pl.col("user"))
    other = other.sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(oe.order_mix(other, **USERS), expected, check_exact=True)
    assert_frame_equal(oe.order_mix(duckdb.from_arrow(other.to_arrow()), **USERS).pl(), expected)


@pytest.mark.parametrize("seed", range(messy.EVERY_TYPE))
def test_messy_tables_give_proper_intervals(seed):
    case = messy.case(seed)
    mix = oe.order_mix(case.frame, case.state, **case.layout, max_order=case.options["max_order"])
    assert (mix["share_low"] >= 0).all()
    assert (mix["share_low"] <= mix["share_high"]).all()
    assert mix["share_low"].sum() <= 1 <= mix["share_high"].sum()


def test_the_tally_is_far_smaller_than_the_groups():
    runs = np.random.default_rng(0).integers(4, size=(20_000, 40))
    rows = pl.DataFrame(OrderMix(Options()).per_group(lineup(runs, len(runs))).columns)
    assert rows.filter(k=0).height == 20_000
    assert rows.n_unique() < 5000


@pytest.mark.parametrize("orders", [[0, 1], [0, 2]])
def test_plain_memory_in_some_users_is_not_imagined_in_the_rest(orders):
    events = oe.simulate(orders, n_states=2, n_groups=500, n_events=300)
    shares = np.bincount(events["true_order"], minlength=6) / len(events)
    mix = oe.order_mix(events, "page", by="user_id", order_by="ts")
    assert np.abs(mix["share"].to_numpy() - shares).sum() / 2 < 0.1


def test_faint_memory_in_everyone_is_not_taken_for_plain_memory_in_a_few():
    events, shares = population((1,), [300] * 500, [families.momentum], [20])
    assert holds(oe.order_mix(events, **USERS), shares)
