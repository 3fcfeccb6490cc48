"""Two segments under one model: does one behave as the other would, and where does it not?"""

import polars as pl

import orderest_sql as oe

VISITS = {"state": "page", "session": "visit", "order_by": "ts"}

desktop = oe.simulate(order=1, n_states=6, n_groups=1, n_events=20_000).with_columns(
    visit=pl.row_index() // 10
)
train, later = desktop.head(10_000), desktop.tail(10_000)
# On phones, one link is broken: the commonest page leads only to itself.
broken = desktop["page"].mode().sort()[0]
before = pl.col("page").shift().over("visit")
phones = later.with_columns(
    page=pl.when(before == broken).then(before).otherwise("page"), visit=-pl.col("visit").cast(int)
)
both = pl.concat(
    [later.with_columns(device=pl.lit("desktop")), phones.with_columns(device=pl.lit("phone"))],
    how="vertical_relaxed",
)

scored = oe.surprise(both, **VISITS, model=oe.fit(train, **VISITS))
print(scored.group_by("device").agg(pl.mean("bits")).sort("device"))
after = scored.with_columns(after=before).drop_nulls("after")
by_page = after.pivot("device", index="after", values="bits", aggregate_function="mean")
print(by_page.with_columns(extra=pl.col("phone") - pl.col("desktop")).sort("extra", descending=True))
