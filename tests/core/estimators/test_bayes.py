"""The "bayes" method: its parts against exact sums, its invariances, and its accuracy."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orderest_sql as oe
from benchmarks import accuracy, families
from orderest_sql.core.counting.bins import MOST_BINS, bins_of
from orderest_sql.core.counting.steps import steps
from orderest_sql.core.counting.windows import windows_of
from orderest_sql.core.estimators.bayes.evidence import Factors
from tests import naive_bayes
from tests.core.tapes import lineup

BY_USER = {"by": "user", "order_by": "t"}


def estimates(paths, **options):
    return oe.estimate_order(families.table(paths), "page", methods="bayes", **BY_USER, **options)


def windows(groups, max_order):
    return windows_of(lineup(groups), max_order)


def factors(groups, k):
    counted = windows(groups, k)
    source = Factors(counted)
    return [source.of_step(step) for step in steps(counted) if step.k][-1]


@pytest.fixture(scope="module")
def varied():
    """Users of every order and of very different sizes, some with more states than there are bins."""
    rng, paths = np.random.default_rng(1), []
    for family, n in zip(families.DEVELOPMENT * 3, itertools.cycle([1, 2, 5, 40, 300, 4000]), strict=False):
        s, k = [(3, 3), (8, 2), (70, 1), (45, 0)][rng.integers(4)]
        paths.append(families.walk(families.chain(family, s, k, rng), n, rng))
    return families.table(paths).with_columns(visit=pl.col("t") // 90)


def test_a_row_factor_by_hand():
    # Given a -> x twice and b -> y, both x fall in one row, as they would in a third of all shuffles.
    found = factors([[[0, 2], [0, 2], [1, 3]]], 1)["unlike rows"]
    precision = math.sqrt((2 * 4 / 5 + 1) / 3)
    assert found == pytest.approx(
        math.log((1 + 3 / 3) / (1 + 1 / 3)) + 2 * (precision - 1 - math.log(precision))
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [("00001111", "00001111"), ("00011122", "00011222"), ("00000012", "00112234"), ("00112233", "00001123")],
)
def test_a_factor_averages_about_1_or_less_when_the_next_states_are_shuffled(before, after):
    shuffles = set(itertools.permutations(map(int, after)))
    found = factors([list(zip(map(int, before), shuffle, strict=True)) for shuffle in shuffles], 1)
    for way in ("unlike rows", "similar rows", "close rows", "pair", "avoid", "return"):
        assert 0.3 < np.exp(found[way]).mean() < 1.2, way


def test_returns_after_rare_states_are_not_taken_for_memory():
    paths = np.random.default_rng(2).integers(0, 150, (300, 300))
    assert np.mean(factors([[path] for path in paths], 3)["return, after order 1"] > 2) < 0.03


def test_equally_common_states_all_get_a_bin_or_none_does():
    def n_binned(counts):
        bins = bins_of(windows([[np.repeat(np.arange(len(counts)), counts)]], 1))
        return np.count_nonzero(bins.of_state)

    assert n_binned([1, 2, 2, 1]) == 2
    assert n_binned([3] * (MOST_BINS - 1)) == MOST_BINS - 1
    assert n_binned([3] * MOST_BINS) == 0
    assert n_binned([3] * 20 + [9] * 10 + [3] * 20 + [4]) == 11
    assert n_binned(np.random.default_rng(3).permutation(100) + 2) == MOST_BINS - 1


def test_the_pair_factor_is_near_the_gamma_poisson_one_that_it_approximates():
    shape = naive_bayes.SHAPE
    for expected, seen in [(0.2, 0), (0.2, 1), (0.2, 2), (1, 0), (1, 4), (5, 5), (5, 12), (50, 35), (50, 70)]:
        exact = math.lgamma(shape + seen) - math.lgamma(shape) + shape * math.log(shape) + expected
        exact -= (shape + seen) * math.log(shape + expected)
        assert naive_bayes.pair_factor({0: (seen, expected, expected)}) == pytest.approx(
            exact, abs=0.25, rel=0.1
        )


def test_the_posterior_is_the_oracles_on_large_alphabets_too(varied):
    users = varied.filter(pl.len().over("user") <= 300).partition_by("user", maintain_order=True)
    assert max(user["page"].n_unique() for user in users) > MOST_BINS
    for user in [*users, oe.simulate(3, 3, 1, 2500).select("page", visit=0, t="ts")]:
        runs = user.group_by("visit").agg("page")["page"].to_list()
        found = oe.order_scores(user, "page", order_by="t", session="visit")["posterior"]
        assert found.to_list() == pytest.approx(naive_bayes.posterior(runs, 5), abs=1e-9)


@pytest.mark.parametrize(
    ("family", "order"),
    [(families.streaks, 2), (families.streaks, 3), (families.detours, 2), (families.funnel, 2)],
)
def test_everyday_habits_are_found(family, order):
    rng = np.random.default_rng(order)
    paths = np.array([families.walk(family(8, order, rng), 3000, rng) for _ in range(300)])
    assert estimates(paths[:, :1000]).filter(accuracy.OK, pl.col("best_order") < order).height <= 0.1 * 300
    assert estimates(paths).filter(accuracy.OK, best_order=order).height >= 0.8 * 300


def test_best_order_is_the_mode_of_the_posterior(varied):
    scores = oe.order_scores(varied, "page", **BY_USER).drop_nulls("posterior")
    modes = scores.group_by("user").agg(
        best_order=pl.col("k").get(pl.col("posterior").arg_max()),
        probability=pl.max("posterior"),
        total=pl.sum("posterior"),
    )
    assert modes["total"].to_numpy() == pytest.approx(1)
    found = oe.estimate_order(varied, "page", **BY_USER).drop_nulls("best_order")
    assert_frame_equal(found.select("user", "best_order", "probability"), modes.drop("total").sort("user"))


def test_names_row_order_and_neighbours_change_nothing(varied):
    def run(events):
        return oe.estimate_order(events, "page", session="visit", methods="bayes", **BY_USER)

    expected = run(varied)
    assert expected["best_order"].n_unique() >= 4
    renamed = varied.with_columns(page=(pl.col("page") * 37 % 101).cast(pl.String))
    assert_frame_equal(run(renamed.sample(fraction=1, shuffle=True, seed=0)), expected, check_exact=True)
    assert_frame_equal(pl.concat(map(run, varied.partition_by("user"))), expected, check_exact=True)


def test_counts_give_what_events_give(varied):
    counts = oe.block_counts(varied, "page", session="visit", **BY_USER).sample(
        fraction=1, shuffle=True, seed=0
    )
    found = oe.estimate_from_counts(counts, by="user", max_order=5, methods="bayes")
    expected = oe.estimate_order(varied, "page", session="visit", methods="bayes", **BY_USER)
    assert_frame_equal(found, expected.select(found.columns), rel_tol=1e-9)


def test_counts_of_a_hundred_billion():
    events = oe.simulate(order=2, n_groups=1, n_events=1000)
    counts = oe.block_counts(events, "page", order_by="ts", max_order=2)
    found = oe.estimate_from_counts(counts.with_columns(pl.col("count").cast(pl.Int64) * 10**8), max_order=2)
    assert found.select("best_order", "probability").row(0) == (2, 1)


@pytest.mark.parametrize(
    ("cycle", "order"), [("01", 1), ("012", 1), ("001", 2), ("0001", 3), ("01020304", 2)]
)
def test_a_cycle_gets_the_shortest_order_that_explains_it(cycle, order):
    found = estimates([np.array(list(cycle * 100), int)])
    assert found.select("best_order", "status").row(0) == (order, "ok")


def test_a_lag_that_only_mirrors_the_first_is_not_memory():
    # Sides alternate, so every lag says exactly as much as the first.
    paths = 2 * np.random.default_rng(4).integers(0, 3, (50, 2000)) + np.arange(2000) % 2
    assert (estimates(paths)["best_order"] == 1).mean() >= 0.96


def test_one_deep_history_among_thousands_is_found():
    path = np.random.default_rng(5).integers(0, 40, 200_000)
    after = np.flatnonzero((path[1:-2] == 38) & (path[2:-1] == 39)) + 3
    path[after] = path[after - 3] // 2
    assert estimates([path])["best_order"].item() == 3


@pytest.mark.parametrize("n", [30, 300, 3000])
@pytest.mark.parametrize("name", accuracy.NOISE)
def test_independent_draws_seldom_get_memory(name, n):
    n_users = {30: 4000, 300: 1000, 3000: 200}[n]
    draws = families.walk(accuracy.NOISE[name], n * n_users, np.random.default_rng(n))
    assert (estimates(draws.reshape(n_users, n))["best_order"] > 0).mean() <= 0.05


def test_distinct_states_show_no_memory_and_rule_none_out():
    found = estimates([np.arange(n) for n in (30, 300, 3000)])
    assert found.select("best_order", "status").unique().rows() == [(0, "inconclusive")]


def test_accuracy_on_the_development_families():
    floors = {30: 0.42, 100: 0.68, 300: 0.86, 1000: 0.96}
    kinds = [family for family in families.DEVELOPMENT if family not in families.EVERYDAY]  # tested above
    for events, truth in accuracy.users(kinds, 12, list(floors), np.random.default_rng(6)):
        found = truth.hstack(oe.estimate_order(events, "page", max_order=4, methods="bayes", **BY_USER))
        assert found.select(accuracy.RIGHT.mean()).item() >= floors[truth["n"][0]]
        assert (found["best_order"] > found["k"]).mean() <= 0.025
        sure = found.filter(accuracy.OK)
        # Only a handful are ok at 30 events, so a share would hang on the seed.
        assert sure.filter(~accuracy.RIGHT).height <= (0.1 * sure.height if sure.height > 100 else 3)


def test_it_beats_every_other_rule_on_the_held_out_families():
    for events, truth in accuracy.users(families.HELD_OUT, 8, [100, 300, 1000], np.random.default_rng(7)):
        found = accuracy.accuracy(truth.hstack(accuracy.answers(events))).row(0, named=True)
        assert found["best_order"] > 0.08 + max(found[rule] for rule in accuracy.RULES[1:])
        assert found["too_high"] <= 0.025
