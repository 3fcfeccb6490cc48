import numpy as np
import pytest

from orderest_sql.core.arrays.grouping import MOST_AT_ONCE, group_rows


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("n_codes", [2, 5000, MOST_AT_ONCE + 1, 3 * MOST_AT_ONCE])
@pytest.mark.parametrize("crowded", [0, 0.8])
def test_rows_come_together_in_their_stored_order(n_codes, threads, crowded):
    rng, n = np.random.default_rng(n_codes), 500_000
    codes = np.where(rng.random(n) < crowded, n_codes // 2, rng.integers(n_codes, size=n)).astype(np.int32)
    states, keys = rng.integers(9, size=n, dtype=np.int32), rng.integers(2**62, size=(2, n))
    grouped, order = group_rows(codes, n_codes, states, list(keys), threads), np.argsort(codes, kind="stable")
    used, sizes = np.unique(codes, return_counts=True)
    assert np.array_equal(grouped.states, states[order])
    assert np.array_equal(grouped.keys, keys[:, order])
    assert np.array_equal(np.diff(grouped.offsets), sizes)
    assert np.array_equal(codes[grouped.examples], used)
