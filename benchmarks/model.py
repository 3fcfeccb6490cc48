"""The figures in docs/model.md: python -m benchmarks.model. It reads the reference data."""

import math
import os
from collections import Counter
from pathlib import Path

import polars as pl

import orderest_sql as oe
from benchmarks.measure import table

SESSIONS = {"state": "state", "session": "session", "order_by": "step"}
ORDER = 5


def logs(folder):
    def log(rows, session, state):
        return rows.select(session=pl.col(session).rank("dense"), step=pl.row_index(), state=state)

    pages = pl.read_parquet(folder / "msnbc.parquet").sort("user", "pos")
    yield "a tenth of MSNBC", log(pages.filter(pl.col("user") % 10 == 1), "user", "page")
    yield "sepsis", log(pl.read_parquet(folder / "sepsis.parquet").sort("row"), "case_id", "activity")
    yield "receipt", log(pl.read_csv(folder / "receipt.csv"), "case:concept:name", "concept:name")


def windows(events):
    """Each event after up to ORDER steps of history, of which a session's start is one."""
    for path in events.group_by("session").agg("state")["state"].to_list():
        path = (None, *path)
        yield from (path[max(0, at - ORDER) : at + 1] for at in range(1, len(path)))


def kneser_ney_bits(train, test):
    """Interpolated, with each order's discount from its counts of counts."""
    counts = Counter(windows(train))
    for length in range(ORDER + 1, 1, -1):
        counts.update([block[1:] for block in counts if len(block) == length])
    totals, distinct, rare = Counter(), Counter(), Counter()
    for block, n in counts.items():
        totals[block[:-1]] += n
        distinct[block[:-1]] += 1
        rare[len(block), n] += 1
    bits = 0.0
    for window in windows(test):
        chance = 1 / (distinct[()] + 1)
        for length in range(1, len(window) + 1):
            block, once = window[-length:], rare[length, 1]
            if total := totals[block[:-1]]:
                discount = once / (once + 2 * rare[length, 2]) if once else 0.5
                chance = (max(0, counts[block] - discount) + discount * distinct[block[:-1]] * chance) / total
        bits -= math.log2(chance)
    return bits / test.height


def main():
    columns = "first order", "Kneser and Ney", "`fit`", "rows", "block counts", "gain foretold", "gain seen"
    row = table("Bits an event on every fourth session", "log", *columns)
    for name, events in logs(Path(os.environ["ORDEREST_DATA"])):
        test, train = (events.filter((pl.col("session") % 4 == 3) == is_test) for is_test in (True, False))
        order, gain = oe.recommend_order(train, **SESSIONS).row(0)[:2]
        models = {k: oe.fit(train, **SESSIONS, max_order=k) for k in (1, order, ORDER)}
        scored = {k: oe.surprise(test, **SESSIONS, model=model) for k, model in models.items()}
        first, useful = (
            scored[k].filter(~pl.col("session").is_first_distinct())["bits"].mean() for k in (1, order)
        )
        bits = scored[1]["bits"].mean(), kneser_ney_bits(train, test), scored[ORDER]["bits"].mean()
        sizes = models[ORDER].height, oe.block_counts(train, **SESSIONS).height
        row(
            name,
            *(f"{x:.3f}" for x in bits),
            *(f"{n:,}" for n in sizes),
            f"{gain:.1%}",
            f"{1 - useful / first:.1%}",
        )


if __name__ == "__main__":
    main()
