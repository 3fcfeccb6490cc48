"""`p_value` in `order_scores`."""

import numpy as np
import polars as pl
import pytest

import orderest_sql as oe
from benchmarks import families
from tests import naive


@pytest.mark.parametrize("parameters", ["full", "observed"])
@pytest.mark.parametrize(("s", "n"), [(2, 30), (2, 150), (3, 150), (4, 150), (8, 150), (8, 1000)])
def test_a_true_null_is_seldom_rejected(s, n, parameters):
    events = families.table(np.random.default_rng(s).integers(s, size=(3000, n)))
    scores = oe.order_scores(events, "page", by="user", order_by="t", max_order=3, parameters=parameters)
    rates = scores.drop_nulls("p_value").group_by("k").agg((pl.col("p_value") <= 0.05).mean())["p_value"]
    assert 0.02 < rates.max() <= 0.07


@pytest.mark.parametrize(("s", "exponent", "n"), [(50, 2, 150), (200, 1.5, 1500), (1000, 1, 1500)])
def test_a_long_tail_of_states_is_not_taken_for_memory(s, exponent, n):
    chances = families.shares(np.arange(1.0, s + 1) ** -exponent)
    events = families.table(np.random.default_rng(s).choice(s, (600, n), p=chances))
    scores = oe.order_scores(events, "page", by="user", order_by="t", max_order=2).drop_nulls("p_value")
    assert scores.group_by("k").agg((pl.col("p_value") <= 0.05).mean())["p_value"].max() <= 0.07


def test_the_series_for_large_cells_agrees_with_the_exact_sum():
    path = np.random.default_rng(0).choice(2, 2500, p=[0.4, 0.6]).tolist()
    expected = naive.scores([{"x": x} for x in path], "x", order_by=oe.ROW_ORDER, max_order=1)[1]
    assert oe.order_scores(path, max_order=1)["p_value"][1] == pytest.approx(expected["p_value"], rel=1e-4)


def test_it_is_null_where_the_tables_are_too_empty():
    assert oe.order_scores([0] * 200 + [1, 1] + [0] * 200, max_order=2)["p_value"].null_count() == 3
