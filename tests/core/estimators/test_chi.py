"""χ_n on long repeats, where the suffix automaton takes over from the sieve."""

import random

import numpy as np
import polars as pl
import pytest

import orderest_sql as oe
from orderest_sql.core.estimators.chi import sieve
from tests import naive
from tests.messy import assert_rows


def repetitive_rows(seed):
    """A few groups that replay a pattern, with some slips, cuts and ties."""
    rng, rows = random.Random(seed), []
    for group in range(3):
        pattern = [rng.randrange(rng.choice([2, 2, 4])) for _ in range(rng.choice([1, 2, 5, 9]))]
        pattern = rng.choice([pattern, [0] * rng.randint(3, 26) + [1], pattern * 4 + [7]])
        slip, t = rng.choice([0, 0, 0.01, 0.04]), 0
        for i in range(rng.choice([40, 130, 200])):
            t += rng.random() >= slip / 2
            state = rng.choice([None, 0, 1, 2]) if rng.random() < slip else pattern[i % len(pattern)]
            rows.append({"group": group, "t": t, "state": state})
    return rows


@pytest.mark.parametrize("seed", range(40))
def test_repeats_match_the_definition_wherever_the_automaton_starts(seed, monkeypatch):
    rows = repetitive_rows(seed)
    options = {"by": "group", "order_by": "t", "gamma": [0.6, 0.8, 0.95][seed % 3], "max_order": 8}
    expected = naive.estimate(rows, "state", methods=["chi"], **options)
    deltas = [row["delta"] for row in naive.scores(rows, "state", **options)]
    monkeypatch.setattr(sieve, "SHRINKAGE", 1)
    for patience in (0, 2, 1000):
        monkeypatch.setattr(sieve, "PATIENCE", patience)
        assert_rows(oe.estimate_order(pl.DataFrame(rows), "state", methods="chi", **options), expected)
        assert oe.order_scores(pl.DataFrame(rows), "state", **options)["delta"].to_list() == pytest.approx(
            deltas
        )


@pytest.mark.parametrize(
    ("pattern", "order"),
    [([0], 0), ([0, 1, 2], 1), ([0] * 150 + [1], 150), ([*range(300), *range(200), 999], 201)],
    ids=["constant", "cycle", "a long wait", "a long shared stretch"],
)
def test_chi_has_no_limit_on_its_depth(pattern, order):
    states = np.resize(pattern, 600_000)
    assert oe.estimate_order(states, methods="chi", max_order=1)["chi_order"].item() == order


def test_a_count_equal_to_the_bar_is_not_frequent():
    """With n = 32 and γ = 0.8 the bar is 2, which floating point puts just under 2."""
    first = ["a", "b", *range(14)]
    twice = ["a", "b", "a", "b", *range(100, 113)]
    thrice = ["a", "b", "a", "b", "a", "b", *range(100, 111)]
    delta = [oe.order_scores(list(map(str, first + half)), gamma=0.8)["delta"][0] for half in (twice, thrice)]
    assert delta == pytest.approx([0, 1 - 3 / 17])
