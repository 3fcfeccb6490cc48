"""The sessions that surprise a model most, and the bots that surprise it least."""

import numpy as np
import polars as pl

import orderest_sql as oe

VISITS = {"state": "page", "session": "visit", "order_by": "step"}

pages = oe.simulate(order=2, n_states=8, n_groups=1, n_events=30_000)["page"]
people = pl.DataFrame({"page": pages}).with_columns(visit=(pl.row_index() // 30).cast(pl.String))
crawler = pages.unique().sort().gather(np.random.default_rng(0).integers(8, size=40))
clicks = pl.concat(
    [
        people,
        pl.DataFrame({"page": crawler, "visit": "crawler"}),
        pl.DataFrame({"page": [pages[0]] * 2000, "visit": "reloader"}),
    ]
).with_row_index("step")

model = oe.fit(clicks, **VISITS)
sessions = oe.surprise(clicks, **VISITS, model=model).group_by("visit").agg(pl.len(), pl.mean("bits"))
# The mean of a few events is too noisy to rank by.
ranked = sessions.filter(pl.col("len") >= 10).sort("bits", descending=True)
print("Most surprising:", ranked.head(3), "Least surprising:", ranked.tail(3), sep="\n")
