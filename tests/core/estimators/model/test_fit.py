import polars as pl

import orderest_sql as oe
from orderest_sql.core.estimators.model import fit

LAYOUT = {"by": "user_id", "order_by": "ts"}


def test_settings_chosen_on_some_groups_of_a_large_table_predict_as_well_as_those_of_all(monkeypatch):
    events = oe.simulate(order=[0, 1, 2], n_groups=900, n_events=120)
    is_late = pl.col("ts").rank().over("user_id") > 90

    def bits():
        model = oe.fit(events.filter(~is_late), "page", **LAYOUT)
        return oe.surprise(events, "page", **LAYOUT, model=model).filter(is_late)["bits"].mean()

    by_all = bits()
    monkeypatch.setattr(fit, "MOST_TRIALS", 4000)  # every fourth group
    assert by_all != bits() < 1.005 * by_all
