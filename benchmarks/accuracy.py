"""The figures in docs/choosing.md: python -m benchmarks.accuracy [SEED]"""

import sys
from functools import partial
from itertools import product

import numpy as np
import polars as pl
from scipy.stats import chi2

import orderest_sql as oe
from benchmarks import families, mixtures

SIZES, ALPHABETS, ORDERS, MAX_ORDER = (30, 100, 300, 1000, 3000), (3, 8, 20), (0, 1, 2, 3), 4
RULES = ("best_order", "dirichlet_order", "lr_order", "aic_order", "bic_order", "chi_order")
OK, RIGHT = pl.col("status") == "ok", pl.col("best_order") == pl.col("k")


def zipf(s):
    return families.shares(1 / np.arange(1, s + 1))


NOISE = {
    "a fair coin": np.ones(2),
    "4 equally likely states": np.ones(4),
    "500 equally likely states": np.ones(500),
    "1,000 states with a long tail": zipf(1000),
    "one state in twenty is the rare one": np.array([19.0, 1.0]),
}
MIXTURES = {  # name: (the true order, a function of the generator)
    "steady, order 2, 1,000 events": (2, partial(mixtures.steady, 1000, 2)),
    "one switch in 1,000 events": (1, partial(mixtures.switching, 1000)),
    "one switch in 5,000 events": (1, partial(mixtures.switching, 5000)),
    "four switches in 5,000 events": (1, partial(mixtures.switching, 5000, n_changes=4)),
    "two habits, 200 events at a time, in 3,000": (1, partial(mixtures.flipping, 3000, 200)),
    "drift over 5,000 events": (1, partial(mixtures.drifting, 5000)),
    "100 unlike users of 30 events": (1, partial(mixtures.pool, 100, 30, 1, 100)),
    "100 users of two kinds, 30 events": (1, partial(mixtures.pool, 100, 30, 1, 2)),
    "100 like users of order 2, 30 events": (2, partial(mixtures.pool, 100, 30, 2, 1)),
    "100 like users of order 2, 8 events": (2, partial(mixtures.pool, 100, 8, 2, 1)),
}


def users(kinds, repeats, sizes, rng):
    """For each size, the events of new users and their truth. A user's chain is the same at every size."""
    truth = [(family, s, k) for family, s, k, _ in product(kinds, ALPHABETS, ORDERS, range(repeats))]
    paths = [families.walk(families.chain(*user, rng), sum(sizes), rng) for user in truth]
    truth = pl.DataFrame([(s, k) for _, s, k in truth], ["s", "k"], orient="row")
    for n, stop in zip(sizes, np.cumsum(sizes), strict=True):
        yield families.table([path[stop - n : stop] for path in paths]), truth.with_columns(n=n)


def answers(events):
    """Each user's order by every rule. The textbook ratio test names the last lag with p below 0.01."""
    call = {"by": "user", "order_by": "t", "max_order": MAX_ORDER}
    scores = oe.order_scores(events, "page", **call)
    p_value = chi2.sf(scores["lr"], scores.select(pl.col("n_parameters").diff().over("user")).to_series())
    deepest = pl.col("k").filter("rejects").max().fill_null(0)
    tests = scores.with_columns(rejects=p_value < 0.01).group_by("user").agg(lr_order=deepest)
    methods = ["bayes", "dirichlet", "aic", "bic", "chi"]
    return oe.estimate_order(events, "page", methods=methods, **call).join(tests, on="user").sort("user")


def trials(kinds, repeats, rng):
    return pl.concat(truth.hstack(answers(events)) for events, truth in users(kinds, repeats, SIZES, rng))


def accuracy(trials):
    return trials.group_by("n", maintain_order=True).agg(
        *((pl.col(rule) == pl.col("k")).mean() for rule in RULES),
        too_high=(pl.col("best_order") > pl.col("k")).mean(),
        said_ok=OK.mean(),
        right_when_ok=RIGHT.filter(OK).mean(),
        at_least_right=(pl.col("at_least") == pl.col("k")).mean(),
        at_least_too_high=(pl.col("at_least") > pl.col("k")).mean(),
    )


def calibration(trials):
    tenth = (pl.col("probability") * 10).floor().clip(4, 9).replace(4, 0) / 10
    return (
        trials.group_by(at_least=tenth)
        .agg(pl.len(), pl.mean("probability"), right=RIGHT.mean())
        .sort("at_least")
    )


def events_needed(trials):
    shares = trials.group_by("s", "k", "n").agg(right=RIGHT.mean(), ok=(RIGHT & OK).mean()).sort("n")
    enough = [pl.col("n").filter(pl.col(name) >= 0.8).min().alias(name) for name in ("right", "ok")]
    return shares.group_by("s", "k").agg(enough).sort("s", "k")


def false_memory(rng):
    def share(weights, n):
        events = families.table(np.split(families.walk(weights, 1000 * n, rng), 1000))
        found = oe.estimate_order(events, "page", by="user", order_by="t", methods="bayes")
        return (found["best_order"] > 0).mean()

    return pl.DataFrame(
        {"draws": name} | {str(n): share(weights, n) for n in (30, 300, 3000)}
        for name, weights in NOISE.items()
    )


def chi_on_long_sequences():
    def share_right(n, seed):
        clicks = oe.simulate(order=[0, 1, 2], n_states=3, n_groups=10, n_events=n, seed=seed)
        found = oe.estimate_order(clicks, "page", by=["user_id", "true_order"], order_by="ts", methods="chi")
        return (found["chi_order"] == found["true_order"]).mean()

    sizes = (300, 1000, 10_000, 100_000, 1_000_000)
    return pl.DataFrame(
        {"events": n, "right": np.mean([share_right(n, seed) for seed in range(10)])} for n in sizes
    )


def statuses(group_of, order, repeats, rng):
    events = mixtures.table([group_of(rng) for _ in range(repeats)])
    found = oe.estimate_order(events, "page", by="group", session="user", order_by="t", methods="bayes")
    above = pl.col("best_order") > order
    return found.select(
        too_high=above.mean(),
        ok_too_high=(OK & above).mean(),
        ok_right=(OK & (pl.col("best_order") == order)).mean(),
        mixed=(pl.col("status") == "mixed").mean(),
        short_sessions=(pl.col("status") == "short_sessions").mean(),
        at_least_too_high=(pl.col("at_least") > order).mean(),
    ).row(0, named=True)


def main(seed):
    rng = np.random.default_rng(seed)
    held_out, development = trials(families.HELD_OUT, 28, rng), trials(families.DEVELOPMENT, 13, rng)
    tables = {
        "Held-out families": accuracy(held_out),
        "Development families": accuracy(development),
        "Calibration, on the held-out families": calibration(held_out),
        "Calibration, on the development families": calibration(development),
        "Events for 80% to be right, and to be right and ok": events_needed(
            pl.concat([held_out, development])
        ),
        "Independent draws given an order above 0": false_memory(rng),
        "χ_n on long sequences": chi_on_long_sequences(),
        "Mixtures": pl.DataFrame(
            {"group": name} | statuses(group_of, order, 200, rng)
            for name, (order, group_of) in MIXTURES.items()
        ),
    }
    style = {
        "tbl_formatting": "MARKDOWN",
        "tbl_hide_column_data_types": True,
        "tbl_hide_dataframe_shape": True,
    }
    with pl.Config(
        tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=50, float_precision=3, **style
    ):
        for title, table in tables.items():
            print(f"{title}\n\n{table}\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
