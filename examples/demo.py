"""Simulate events whose order is known, and print the decision and the estimates beside the truth."""

import textwrap

import polars as pl

import orderest_sql as oe


def estimates_beside_truth(n_events):
    clicks = oe.simulate(order=[0, 1, 2, 3], n_states=5, n_groups=400, n_events=n_events)
    estimates = oe.estimate_order(clicks, "page", by="user_id", order_by="ts")
    return clicks.select("user_id", "true_order").unique().join(estimates, on="user_id").sort("user_id")


def share_right(column):
    return (pl.col(column) == pl.col("true_order")).mean().alias(column)


pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, float_precision=2, tbl_rows=-1)

# One second-order chain, cut into short visits.
visits = oe.simulate(order=2, n_groups=1, n_events=30_000).with_columns(visit=pl.int_range(pl.len()) // 10)
print("3,000 visits of 10 pages, to a site whose true order is 2:")
print(textwrap.fill(oe.report(visits, "page", session="visit", order_by="ts").summary, 100))

users = pl.concat(estimates_beside_truth(n_events) for n_events in (30, 100, 300, 1000, 3000))

print("\nTen simulated users with 300 events each:")
shown = ["user_id", "true_order", "best_order", "probability", "status", "bic_order", "chi_order"]
print(users.filter(n_events=300).select(shown).head(10))

print("\nThe share of 400 users whose true order each method names, and how far to trust 'ok':")
is_ok = pl.col("status") == "ok"
print(
    users.group_by("n_events", maintain_order=True).agg(
        *map(share_right, ["best_order", "bic_order", "chi_order"]),
        said_ok=is_ok.mean(),
        right_when_ok=(pl.col("best_order") == pl.col("true_order")).filter(is_ok).mean(),
    )
)
