import numpy as np
import pytest

from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.numbering import number
from orderest_sql.core.arrays.sorting import sort_segments

EXTREMES = np.array([-(2**63), -1, 0, 1, 2**63 - 1])


def column(rng, n):
    return [
        rng.integers(3, size=n),
        rng.integers(-(2**63), 2**63 - 1, size=n),
        rng.choice(EXTREMES, n),
        2 ** rng.integers(62, size=n) + rng.integers(40, size=n),
        np.arange(n) // 3,
        np.concatenate([np.sort(part) for part in np.array_split(rng.integers(n // 2 + 1, size=n), 7)]),
    ][rng.integers(6)]


@pytest.mark.parametrize("seed", range(60))
def test_segments_sort_as_numpy_sorts_them(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 24, 25, 300, 9000], size=rng.integers(1, 6))
    keys = np.stack([column(rng, sizes.sum()) for _ in range(rng.integers(1, 4))])
    order = sort_segments(keys, offsets_of(sizes))
    expected = np.lexsort([*keys[::-1], np.arange(len(sizes)).repeat(sizes)])
    assert np.array_equal(np.arange(sizes.sum()) if order is None else order, expected)


@pytest.mark.parametrize("seed", range(10))
def test_values_are_numbered_as_they_appear(seed):
    values = column(np.random.default_rng(seed), 30_000)
    codes, distinct = number(values)
    assert distinct.tolist() == list(dict.fromkeys(values.tolist()))
    assert np.array_equal(distinct[codes], values)
