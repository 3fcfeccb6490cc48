"""Next-page prediction, measured on visitors that the model never saw."""

import polars as pl

import orderest_sql as oe

VISITS = {"state": "page", "session": "visit", "order_by": "ts"}

clicks = oe.simulate(order=2, n_states=8, n_groups=1, n_events=40_000).with_columns(
    visit=pl.row_index() // 10
)
is_new = pl.col("visit") % 5 == 0
train, test = clicks.filter(~is_new), clicks.filter(is_new)

# Hide each new visit's last page, and see whether the model guesses it.
is_last = pl.col("ts") == pl.col("ts").max().over("visit")
hidden = test.filter(is_last).select("visit", "page")
for max_order in (1, 5):
    model = oe.fit(train, **VISITS, max_order=max_order)
    guesses = oe.predict_next(test.filter(~is_last), **VISITS, model=model, top=3)
    ranks = guesses.join(hidden, left_on=["visit", "state"], right_on=["visit", "page"])["rank"]
    print(
        f"Up to order {max_order}: right {(ranks == 1).sum() / hidden.height:.0%} of the time, "
        f"and in the top three {len(ranks) / hidden.height:.0%}."
    )
