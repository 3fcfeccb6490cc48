"""`order_tests`, and `at_least`."""

from collections import Counter
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import xlogy

import orderest_sql as oe
from benchmarks import accuracy, families, mixtures
from orderest_sql.core.arrays.threads import lending
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.runs import GapRule, Rows, line_up_rows
from orderest_sql.core.estimators.shuffle_test import deepest_shown
from tests.core.tapes import shuffles
from tests.naive_bayes import sample

BY_USER = {"by": "user", "order_by": "t"}
POOLS = {"by": "group", "session": "user", "order_by": "t"}


def rejected(tests, k):
    return (tests.filter(k=k)["p_value"].drop_nulls() <= 0.05).mean()


def fit(paths, k):
    """The gain in log-likelihood of order k over k - 1, for each row of `paths`."""
    s, windows = paths.max() + 1, np.lib.stride_tricks.sliding_window_view(paths, k + 1, axis=1)

    def term(part):
        codes = (part @ s ** np.arange(part.shape[-1])).astype(int)
        counts = np.array([np.bincount(row, minlength=s ** part.shape[-1]) for row in codes])
        return xlogy(counts, counts).sum(axis=1)

    return term(windows) - term(windows[..., :-1]) - term(windows[..., 1:]) + term(windows[..., 1:-1])


def scores(paths, k):
    """The score of docs/shuffles.md for each of `paths`, which are all the shuffles of the first."""
    steps, counts = sample([paths[0].tolist()], k - 1), Counter(paths[0].tolist())
    states, n_contexts = sorted(counts), Counter(block[:-1] for block in steps)
    bins = [[state] for state in states if counts[state] > 1] + [
        [state for state in states if counts[state] == 1]
    ]
    pairs, streaks, returns = [], [], []
    for path in paths.tolist():
        blocks = sample([path], k)
        pairs.append([sum(b[0] in a and b[-1] in x for b in blocks) for a in bins for x in bins])
        streaks.append(sum(len(set(block)) == 1 for block in blocks))
        back = [block[1:] for block in blocks if block[0] == block[-1] and len(set(block)) > 1]
        returns.append(sum(np.log1p(0.4 * n_contexts[block[:-1]] / steps.count(block)) for block in back))
    roots = np.sqrt(np.array(pairs) + 3 / 8)
    values = np.array(
        [fit(paths, k), 2 * ((roots - roots.mean(axis=0)) ** 2).sum(axis=1), streaks, returns]
    ).T
    ratios = np.exp(2.5 * (values - values.mean(axis=0)) / np.sqrt(values.var(axis=0) + 0.01))
    return ratios @ [0.7, 0.1, 0.06, 0.06] + 1 / ratios @ [0, 0, 0.04, 0.04]


@pytest.mark.parametrize(
    ("run", "k"), [("00001111", 1), ("0101201", 1), ("001100110", 2), ("010202010", 2), ("000101100", 3)]
)
def test_a_tiny_case_agrees_with_counting_all_its_shuffles(run, k):
    run = tuple(map(int, run))
    orders = {run[: k - 1] + rest for rest in set(permutations(run[k - 1 :]))} - {run}
    kept = sorted(sample([run], k - 1))
    paths = np.array([run, *(path for path in orders if sorted(sample([path], k - 1)) == kept)])
    all_scores, fits = scores(paths, k), fit(paths, k)
    _, p_value, excess_bits = oe.order_tests(list(run)).row(k - 1)
    # The draws only estimate each statistic's moments, so scores that nearly tie may fall on either side.
    low, high = (np.mean(all_scores >= all_scores[0] * factor) for factor in (1.1, 0.9))
    assert 0.7 * low - 0.01 <= p_value <= 1.3 * high + 0.01
    per_event = 1 / (len(run) - k) / np.log(2)
    assert excess_bits == pytest.approx(
        (fits[0] - fits.mean()) * per_event, abs=0.4 * fits.std() * per_event + 1e-9
    )


def test_it_is_null_where_no_shuffle_differs():
    assert oe.order_tests(list("abacd"), max_order=3)["p_value"].is_null().to_list() == [False, True, True]
    for nothing in (list("aaaa"), ["a"], [None]):
        assert oe.order_tests(nothing, max_order=2).rows() == [(1, None, None), (2, None, None)]


@pytest.mark.parametrize("n", [30, 150])
@pytest.mark.parametrize("order", [0, 1, 2])
def test_a_true_null_is_seldom_rejected(order, n):
    rng = np.random.default_rng(order)
    kinds = [(family, s) for family in families.DEVELOPMENT for s in (2, 3, 8)]
    paths = [families.walk(families.chain(*kind, order, rng), n * 60, rng).reshape(60, n) for kind in kinds]
    tests = oe.order_tests(families.table(np.concatenate(paths)), "page", max_order=order + 1, **BY_USER)
    assert 0.02 < rejected(tests, order + 1) <= 0.065  # 0.05, and four standard errors


def test_unlike_visitors_are_not_taken_for_memory():
    rng = np.random.default_rng(1)
    events = mixtures.table([mixtures.pool(30, 12, 1, 3, rng) for _ in range(1000)])
    tests = oe.order_tests(events, "page", max_order=3, **POOLS)
    assert rejected(tests, 1) > 0.8
    assert max(rejected(tests, 2), rejected(tests, 3)) <= 0.075
    found = oe.estimate_order(events, "page", methods="bayes", **POOLS)
    assert (found["best_order"] > 1).mean() > 0.5
    assert (found["at_least"] > 1).mean() <= 0.05


@pytest.mark.parametrize(
    ("family", "n", "least_gain"),
    [(families.unrelated, 40, -0.03), (families.revisits, 100, 0.1), (families.streaks, 300, 0.1)],
)
def test_it_is_as_powerful_as_the_plain_likelihood(family, n, least_gain):
    rng = np.random.default_rng(2)
    paths = [families.walk(family(5, 2, rng), n, rng) for _ in range(300)]
    fits = [fit(np.vstack([path, shuffles([path], 2, 159)]), 2) for path in paths]
    plain = np.mean([np.mean(each >= each[0] - 1e-9) <= 0.05 for each in fits])
    assert 0.1 < plain < 0.9
    assert (
        rejected(oe.order_tests(families.table(paths), "page", max_order=2, **BY_USER), 2)
        > plain + least_gain
    )


def test_plain_memory_gets_a_tiny_p_value_and_about_the_bits_that_it_saves():
    path = np.cumsum(np.random.default_rng(3).random(100_000) < 0.1) % 2
    _, p_value, excess_bits = oe.order_tests(path).row(0)
    assert p_value < 1e-6
    assert excess_bits == pytest.approx(1 + 0.1 * np.log2(0.1) + 0.9 * np.log2(0.9), abs=0.02)


def test_there_are_enough_draws_to_allow_for_many_lags():
    path = np.cumsum(np.random.default_rng(3).random(60) < 0.12) % 2
    assert oe.order_tests(path, max_order=20)["p_value"][0] <= 0.05 / 20


def test_names_row_order_and_neighbours_change_nothing():
    rng = np.random.default_rng(4)
    events = mixtures.table([mixtures.pool(5, 40, 2, 2, rng) for _ in range(20)])
    events = events.with_columns(t=pl.col("t") - (pl.col("t") % 11 == 0))
    expected = oe.order_tests(events, "page", **POOLS)
    other = events.with_columns(page=(pl.col("page") * 37 % 101).cast(pl.String)).reverse()
    assert_frame_equal(oe.order_tests(other, "page", **POOLS), expected, check_exact=True)
    each = [oe.order_tests(group, "page", **POOLS) for group in events.partition_by("group")]
    assert_frame_equal(pl.concat(each), expected, check_exact=True)


def test_at_least_is_seldom_too_high_and_with_enough_events_is_the_order():
    for events, truth in accuracy.users(families.DEVELOPMENT, 3, [30, 3000], np.random.default_rng(5)):
        found = truth.hstack(oe.estimate_order(events, "page", methods="bayes", **BY_USER))
        assert (found["at_least"] > found["k"]).mean() <= 0.02
    assert (found["at_least"] == found["k"]).mean() >= 0.85


@pytest.mark.parametrize(
    ("name", "columns", "least"),
    [
        ("msnbc", ("page", "user", "pos"), 3),
        ("sepsis", ("activity", "case_id", "row"), 3),
        ("helpdesk", ("activity", "case", "pos"), 1),
        ("traffic_fines", ("activity", "case", "pos"), 1),
    ],
)
def test_real_logs_have_memory_within_their_cases(data_dir, name, columns, least):
    state, session, order_by = columns
    found = oe.estimate_order(data_dir / f"{name}.parquet", state, session=session, order_by=order_by)
    assert found["at_least"].item() >= least


@pytest.mark.parametrize("order", [0, 1, 3, None])
def test_lags_tried_ahead_on_idle_threads_change_nothing(order):
    """With `None` the sequence has a period of six, so the deep lags have no shuffle to try."""
    for seed in range(8):
        pages = oe.simulate(order=order or 0, n_groups=1, n_events=400, n_states=3, seed=seed)["page"]
        states = np.resize([0, 0, 1, 0, 2, 1], 400) if order is None else pages.rank("dense").to_numpy() - 1
        rows = Rows(np.arange(0, 401, 40), states.astype(np.int32), np.arange(400)[None])
        lineup, deepest = line_up_rows(rows, np.array([0, 10]), GapRule(), 3), np.array([6])
        shown = []
        for threads in (1, 2, 4):
            with lending(threads):
                shown += deepest_shown(lineup, Blocks(lineup, deepest - 1), deepest).tolist()
        assert shown == shown[:1] * 3
