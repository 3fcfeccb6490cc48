import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orderest_sql as oe
from benchmarks import families
from tests import messy, naive

USERS = {"state": "page", "by": "user", "order_by": "t"}


def histories(paths, **options):
    return oe.key_histories(families.table(paths), **USERS, **options)


def planted(s, history, row, n, rng):
    """Independent draws, except after one history."""
    weights = np.ones((s,) * (len(history) + 1))
    weights[tuple(history)] = row
    return families.walk(weights, n, rng)


def test_a_case_worked_by_hand():
    # Of 60 transitions, 30 lead from a to b and 30 back. Knowing the last state saves one bit on each.
    assert oe.key_histories(list("ab" * 30 + "a")).rows() == [
        (1, ["a"], 30, pytest.approx(30), "b", 1.0, 0.5, 1 / 31, 1 / 61),
        (1, ["b"], 30, pytest.approx(30), "a", 1.0, 0.5, 0, 1 / 61),
    ]


def check_row(row, groups):
    *key, k, context, n, bits, state, frequency, shorter_frequency, _, _ = row.values()
    group, context = groups[naive.sort_key(key)], tuple(context)
    own = {b[-1]: c for b, c in naive.blocks(group, k).items() if b[:-1] == context}
    shorter = {b[-1]: c for b, c in naive.blocks(group, k - 1, history=k).items() if b[:-1] == context[1:]}
    total = sum(shorter.values())
    moves = {x: abs(Fraction(own.get(x, 0), n) - Fraction(c, total)) for x, c in shorter.items()}
    assert n == sum(own.values())
    assert bits == pytest.approx(sum(c * math.log2(c / n * total / shorter[x]) for x, c in own.items()))
    assert moves[state] == max(moves.values())
    assert (frequency, shorter_frequency) == pytest.approx((own.get(state, 0) / n, shorter[state] / total))


def test_rows_equal_the_definitions_on_messy_tables():
    orders = []
    for case in map(messy.case, range(2 * messy.EVERY_TYPE)):
        groups = {naive.sort_key(group.key): group for group in case.expected(naive.groups)}
        for row in messy.plain(oe.key_histories(case.frame, case.state, **case.layout, top=1000)):
            check_row(row, groups)
            orders.append(row["k"])
    assert {1, 2, 3} <= set(orders)


def test_end_shares_count_the_visits_that_end_there():
    rng = np.random.default_rng(0)
    chains = [
        planted(3, [1, 0, 2], [1, 20, 1], 4000, rng),
        families.walk(rng.random((3,) * 3) ** 4, 4000, rng),
    ]
    visits = [
        [list(visit) for visit in np.split(chain, np.unique(rng.integers(1, 4000, 600)))] for chain in chains
    ]
    rows = [
        (user, 1000 * number + step, page)
        for user in (0, 1)
        for number, visit in enumerate(visits[user])
        for step, page in enumerate(visit)
    ]
    # Neither a tie nor a missing state says that a visit ended.
    rows += [(0, -2000, 0), (0, -2000, 1), (1, -2000, 1), (1, -1999, None), (1, -1998, 2), (1, -1998, 2)]
    events = pl.DataFrame(rows, ["user", "t", "page"], orient="row")
    found = oe.key_histories(events, **USERS, gap=500, top=1000)
    assert {1, 2, 3} <= set(found["k"])
    for row in found.rows(named=True):
        k, context = row["k"], row["context"]
        for column, known in (("end_share", 0), ("shorter_end_share", 1)):
            ended = [
                stop == len(visit)
                for visit in visits[row["user"]]
                for stop in range(k, len(visit) + 1)
                if visit[stop - k + known : stop] == context[known:]
            ]
            assert row[column] == pytest.approx(np.mean(ended))


def test_most_sepsis_cases_end_at_their_release(data_dir):
    found = oe.key_histories(
        data_dir / "sepsis.parquet", "activity", session="case_id", order_by="row", top=50
    )
    [row] = [row for row in found.rows(named=True) if row["context"] == ["Release A"]]
    assert row["state"] == "Return ER"
    assert row["frequency"] * (1 - row["end_share"]) == pytest.approx(0.41, abs=0.005)


@pytest.mark.parametrize("history", [[3], [4, 1], [2, 0, 3]])
def test_a_planted_history_comes_first(history):
    rng = np.random.default_rng(len(history))
    found = histories([planted(5, history, [1, 1, 16, 1, 1], 10_000, rng) for _ in range(20)], top=1)
    assert found["context"].to_list() == [history] * 20
    assert found["state"].to_list() == [2] * 20


def test_the_state_that_moves_most_may_never_follow():
    [first] = histories(
        [planted(6, [4, 1], [1, 1, 1, 0, 1, 1], 20_000, np.random.default_rng(0))], top=1
    ).to_dicts()
    assert (first["context"], first["state"], first["frequency"]) == ([4, 1], 3, 0)


def test_a_row_that_differs_a_little_everywhere_is_found():
    rng = np.random.default_rng(0)
    found = histories([planted(40, [7], [1, 4] * 20, 16_000, rng) for _ in range(10)], top=1)
    assert found["context"].to_list() == [[7]] * 10


@pytest.mark.parametrize("n", [30, 300, 3000])
@pytest.mark.parametrize("k", [0, 1, 2])
def test_lists_nothing_beyond_the_true_order(n, k):
    rng = np.random.default_rng(n + k)
    chains = [families.chain(family, s, k, rng) for family in families.DEVELOPMENT for s in (2, 3, 8, 20) * 4]
    found = histories([families.walk(chain, n, rng) for chain in chains], top=1000)
    assert found.filter(pl.col("k") > k)["user"].n_unique() <= 0.05 * len(chains)


def test_top_keeps_the_best_of_each_group():
    events = oe.simulate(order=2, n_groups=8, n_events=2000)
    everything = oe.key_histories(events, "page", by="user_id", order_by="ts", top=10**30)
    assert everything.group_by("user_id").len()["len"].min() > 3
    assert everything.select((pl.col("bits_saved").diff() < 1e-4).all().over("user_id"))["bits_saved"].all()
    best = oe.key_histories(events, "page", by="user_id", order_by="ts", top=3)
    assert_frame_equal(best, everything.group_by("user_id", maintain_order=True).head(3))


def test_equal_histories_keep_their_order_whatever_the_names_and_rows():
    # Each history saves the same, and is followed by two states equally. The first four events are tied.
    pages = list("abcd") + list("acbdadbc" * 40 + "a")
    events = pl.DataFrame({"page": pages, "t": [0] * 4 + list(range(1, 322))})
    expected = oe.key_histories(events, "page", order_by="t", max_order=1)
    assert expected["context"].to_list() == [["a"], ["c"], ["b"], ["d"]]
    assert expected["state"].to_list() == ["c", "a", "c", "a"]
    for seed in range(6):
        names = dict(zip("abcd", np.random.default_rng(seed).permutation(list("wxyz")), strict=True))
        renamed = events.with_columns(pl.col("page").replace(names)).sample(
            fraction=1, shuffle=True, seed=seed
        )
        actual = oe.key_histories(renamed, "page", order_by="t", max_order=1)
        context, state = (
            pl.col("context").list.eval(pl.element().replace(names)),
            pl.col("state").replace(names),
        )
        assert_frame_equal(actual, expected.with_columns(context, state))


@pytest.mark.parametrize("paths", [[[1]], [[1] * 100, [2]], [range(100)]])
def test_groups_with_nothing_to_show_give_no_rows(paths):
    found = histories(paths)
    assert found.is_empty()
    assert found.schema["context"] == pl.List(pl.Int64)
