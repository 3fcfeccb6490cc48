from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import chisquare

from orderest_sql.core.counting.shuffles import LONGEST_WITH_NEW_TREE
from tests.core.tapes import shuffles


def blocks(run, length):
    return Counter(tuple(run[at : at + length]) for at in range(len(run) - length + 1))


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_a_shuffle_keeps_each_runs_blocks(k):
    rng = np.random.default_rng(6)
    runs = [rng.integers(0, 3, n).tolist() for n in (1, 2, 3, 4, 5, 60, 60, LONGEST_WITH_NEW_TREE + 50)]
    for draw in shuffles(runs, k, 3):
        shuffled = [run.tolist() for run in np.split(draw, np.cumsum([*map(len, runs)])[:-1])]
        assert all(new != old for new, old in zip(shuffled[5:], runs[5:], strict=True))
        assert [blocks(run, k) for run in shuffled] == [blocks(run, k) for run in runs]


@pytest.mark.parametrize(("run", "k"), [("01120", 1), ("012011021", 2), ("000101100", 3)])
def test_every_path_is_drawn_equally_often(run, k):
    run = tuple(map(int, run))
    orders = {run[: k - 1] + rest for rest in permutations(run[k - 1 :])}
    drawn = Counter(map(tuple, shuffles([run], k, 5000).tolist()))
    assert set(drawn) == {order for order in orders if blocks(order, k) == blocks(run, k)}
    assert chisquare(list(drawn.values())).pvalue > 1e-5


def test_a_path_that_has_no_other_order_stays():
    there_and_back = [*range(3000), *range(3000, -1, -1)]
    assert shuffles([there_and_back], 3, 1)[0].tolist() == there_and_back
