import numpy as np
import polars as pl
import pytest

import orderest_sql as oe
from orderest_sql.core.estimators.model import fit, folds

LAYOUT = {"by": "user_id", "order_by": "ts"}


def test_settings_chosen_on_some_groups_of_a_large_table_predict_as_well_as_those_of_all(monkeypatch):
    events = oe.simulate(order=[0, 1, 2], n_groups=900, n_events=120)
    is_late = pl.col("ts").rank().over("user_id") > 90

    def bits():
        model = oe.fit(events.filter(~is_late), "page", **LAYOUT)
        return oe.surprise(events, "page", **LAYOUT, model=model).filter(is_late)["bits"].mean()

    by_all = bits()
    monkeypatch.setattr(fit, "MOST_TRIALS", 4000)  # about a third of the groups
    assert by_all != bits() < 1.005 * by_all


@pytest.mark.parametrize("sizes", [[1, 99] * 450, [1] * 201 + [45_000], [1] * 200_000 + [100] * 450])
def test_groups_of_any_sizes_leave_enough_trials(monkeypatch, sizes):
    users = np.repeat(np.arange(len(sizes)), sizes)
    pages = np.random.default_rng(0).integers(0, 3, len(users)).cumsum() % 7
    events = pl.DataFrame({"user_id": users, "ts": np.arange(len(users)), "page": pages})
    monkeypatch.setattr(fit, "MOST_TRIALS", 4000)
    scored = oe.surprise(events, "page", **LAYOUT, model=oe.fit(events, "page", **LAYOUT))
    assert scored.filter(pl.col("user_id").diff() == 0)["bits"].mean() < 1.02 * np.log2(3)


@pytest.mark.parametrize("n_sessions", [1, 12, 600])
def test_a_large_table_is_pruned_to_its_order_however_long_its_sessions(monkeypatch, n_sessions):
    pages = np.random.default_rng(0).integers(0, 3, 240_000).cumsum() % 7
    monkeypatch.setattr(folds, "MOST_TRIALS", 4000)
    model = oe.fit(pages.reshape(n_sessions, -1))
    assert model.filter(pl.col("k") > 1).height < 20
