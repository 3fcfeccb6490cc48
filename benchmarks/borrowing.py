"""The figures in docs/borrowing.md: python -m benchmarks.borrowing [SEED]"""

import sys
from itertools import product

import numpy as np
import polars as pl

import orderest_sql as oe
from benchmarks import accuracy, families, sites

USERS = {"state": "page", "by": "user", "order_by": "t", "max_order": 4}
MIXES = {"orders 0 to 3": [0.2, 0.3, 0.3, 0.2], "all of order 1": [0, 1], "all of order 2": [0, 0, 1]}


def populations(n, rng):
    for (name, shares), site in product(MIXES.items(), sites.SITES):
        yield name, *sites.visitors(3000, n, site, shares, rng)
    for family in families.HELD_OUT:
        orders = np.arange(500) % 4
        paths = [families.walk(families.chain(family, 8, k, rng), n, rng) for k in orders]
        yield "nothing shared", families.table(paths), orders


def trial(events, orders):
    alone, found = (oe.estimate_order(events, methods="bayes", borrow=b, **USERS) for b in (False, True))
    mix, shares = oe.order_mix(events, **USERS), np.bincount(orders, minlength=5) / len(orders)
    return found.with_columns(k=orders).select(
        alone=(alone["best_order"] == orders).mean(),
        borrowing=accuracy.RIGHT.mean(),
        n_ok=accuracy.OK.sum(),
        n_ok_right=(accuracy.OK & accuracy.RIGHT).sum(),
        memory_shown=(pl.col("at_least") > 0).filter(pl.col("k") > 0).mean(),
        at_least_too_high=(pl.col("at_least") > pl.col("k")).mean(),
        mix_error=np.abs(mix["share"].to_numpy() - shares).sum() / 2,
        intervals_hold=((mix["share_low"] <= shares + 1e-9) & (mix["share_high"] >= shares - 1e-9)).mean(),
        width=(mix["share_high"] - mix["share_low"]).head(4).mean(),
    )


if __name__ == "__main__":
    rng = np.random.default_rng(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    trials = pl.concat(
        trial(events, orders).with_columns(users=pl.lit(name), events=n)
        for n in (10, 30, 100)
        for name, events, orders in populations(n, rng)
    )
    means = trials.group_by("users", "events", maintain_order=True).mean().sort("users", "events")
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(means.with_columns(right_when_ok=pl.col("n_ok_right") / pl.col("n_ok")).drop("n_ok_right"))
