"""Damaged counts are refused or answered. With NUMBA_BOUNDSCHECK=1, a stray index fails these too."""

import numpy as np
import polars as pl
import pytest

import orderest_sql as oe


@pytest.fixture(scope="module")
def counts():
    clicks = oe.simulate(order=2, n_states=4, n_groups=2, n_events=60)
    return oe.block_counts(clicks, "page", by="user_id", order_by="ts", max_order=3, halves=True)


def test_counts_without_a_state_are_refused(counts):
    for state in counts["state"].unique():
        with pytest.raises(oe.OrderestError, match="never by k, state or count"):
            oe.estimate_from_counts(counts.filter(pl.col("state") != state), max_order=3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(["a"], "b", 1)], "more often than its own ending"),
        ([([], "a", 2), ([], "b", 1), (["a"], "b", 2)], "more often than its own ending"),
        ([([], "b", 1), (["a"], "b", 1)], "a context has no row of its own"),
        ([([], "a", 1), ([], "b", 2), (["a"], "b", 2)], "more often than its own context"),
        ([([], "a", 2**53), ([], "b", 2)], "add up to more than"),
    ],
)
def test_each_contradiction_is_named(rows, message):
    table = pl.DataFrame(rows, {"context": pl.List(str), "state": str, "count": int}, orient="row")
    with pytest.raises(oe.OrderestError, match=message):
        oe.estimate_from_counts(table.with_columns(k=pl.col("context").list.len()), max_order=1)


def damaged(counts, rng):
    some = pl.Series(rng.random(counts.height) < rng.choice([0.01, 0.1, 0.9]))
    number = str(rng.choice(["count", "count_first", "count_second"]))
    renamed = pl.col("context").list.eval(pl.element() + "?")
    return [
        counts.filter(~some),
        counts.filter(~some | (pl.col("k") < 3)),
        pl.concat([counts, counts.filter(some)]),
        counts.with_columns(pl.col(number) + some.cast(pl.Int64) * int(rng.choice([1, 2**33, 2**60]))),
        counts.with_columns(context=pl.when(some).then(renamed).otherwise("context")),
        counts.with_columns(state=pl.when(some).then(pl.lit("other")).otherwise("state")),
        counts.with_columns(user_id=pl.col("user_id") + some),
    ][rng.integers(7)]


@pytest.mark.parametrize("seed", range(5))
def test_damage_is_refused_or_gives_an_estimate(counts, seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        table = damaged(counts, rng)
        options = {"by": "user_id", "max_order": int(rng.integers(1, 4)), "common_sample": bool(seed % 2)}
        try:
            estimates = oe.estimate_from_counts(table, **options)
        except oe.OrderestError:
            continue
        assert estimates["n_events"].sum() == table.filter(k=0)["count"].sum()
        assert oe.scores_from_counts(table, **options)["posterior"].drop_nulls().is_between(0, 1.0001).all()
