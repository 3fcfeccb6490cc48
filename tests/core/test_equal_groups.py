import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orderest_sql as oe
from orderest_sql.core import equal_groups


@pytest.mark.parametrize("function", [oe.estimate_order, oe.order_scores, oe.key_histories, oe.order_mix])
def test_sharing_answers_between_short_groups_changes_nothing(function, monkeypatch):
    rng = np.random.default_rng(0)
    users = np.arange(4000).repeat(rng.choice([1, 1, 1, 2, 3, 3, 4, 6, 11, 12, 40], 4000))
    n = len(users)
    events = pl.DataFrame(
        {
            "user": users,
            "visit": rng.random(n) < 0.05,
            "t": (rng.random(n) > 0.05).cumsum(),
            "page": np.where(rng.random(n) < 0.05, np.nan, rng.integers(1 + users % 13)),
        }
    )
    layout = {"by": "user", "order_by": "t", "session": "visit", "max_order": 2}
    shared = function(events, "page", **layout)
    monkeypatch.setattr(equal_groups, "FEW_GROUPS", n)
    assert_frame_equal(shared, function(events, "page", **layout), rel_tol=1e-12)
