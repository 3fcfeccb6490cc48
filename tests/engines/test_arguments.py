"""What an order key and a gap mean, whichever engine reads them."""

from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import orderest_sql as oe
from orderest_sql.layout import parse_gap

MONTHS = ["Jan", "Feb", "Mar", "Apr"]
YEAR = pl.DataFrame({"month": pl.Series(MONTHS, dtype=pl.Enum(MONTHS)), "one": 1, "x": list("aabb")})[::-1]


@pytest.fixture(scope="module")
def con():
    con = duckdb.connect()
    oe.register(con)
    con.register("arrow", YEAR.to_arrow())
    con.execute(f"CREATE TABLE year AS SELECT month::ENUM{tuple(MONTHS)} AS month, one, x FROM arrow")
    return con


@pytest.mark.parametrize("keys", [["month"], ["one", "month"]])
def test_an_enum_sorts_as_declared(con, keys):
    expected = oe.order_scores(list("aabb"), max_order=1)["log_likelihood"].to_list()
    for events in (YEAR, YEAR.to_arrow(), YEAR.to_pandas(), con.table("year")):
        counts = oe.block_counts(events, "x", order_by=keys, max_order=1)
        for scores in (
            oe.order_scores(events, "x", order_by=keys, max_order=1),
            oe.scores_from_counts(counts, max_order=1),
        ):
            assert pl.DataFrame(scores)["log_likelihood"].to_list() == pytest.approx(expected)
    query = f"SELECT markov_scores(x, ({', '.join(keys)}), max_order := 1) FROM year"
    assert [row["log_likelihood"] for row in con.sql(query).fetchall()[0][0]] == pytest.approx(expected)


@pytest.mark.parametrize("gap", ["90m", "90 minutes", "1h30m", "1.5 Hours", "1 hr 1800 secs", "01:30:00"])
def test_a_gap_is_spelt_alike_in_python_and_sql(con, gap):
    assert parse_gap(gap).nanoseconds == 5400 * 10**9
    assert con.execute("SELECT markov_nanoseconds(?)", [gap]).fetchall() == [(5400 * 10**9,)]


@pytest.mark.parametrize("gap", ["1500ns", np.timedelta64(1500, "ns"), pd.Timedelta(1500, "ns")])
def test_a_gap_keeps_its_nanoseconds(gap):
    events = pl.DataFrame({"ts": pl.Series([0, 1500, 3001]).cast(pl.Datetime("ns")), "x": list("abc")})
    assert oe.block_counts(events, "x", order_by="ts", gap=gap).filter(k=1)["state"].to_list() == ["b"]


def test_a_volatile_state_is_computed_once(con):
    query = "SELECT markov_estimate(if(random() < 0.1, NULL, repeat('p', i % 3)), i) FROM range(9999) t(i)"
    ((estimate,),) = con.sql(query).fetchall()
    assert (estimate["n_states"], estimate["n_events"] + estimate["n_skipped"]) == (3, 9999)


@pytest.mark.parametrize("function", [oe.estimate_order, oe.block_counts, oe.conditional_frequencies])
def test_row_order_is_refused_where_duckdb_keeps_none(function):
    con = duckdb.connect(config={"preserve_insertion_order": False})
    with pytest.raises(oe.OrderestError, match="preserve_insertion_order"):
        function(con.sql("SELECT 1 AS x"), "x", order_by=oe.ROW_ORDER)


def test_wide_decimals():
    ids = pa.array([Decimal("12.5"), Decimal(7)], pa.decimal256(76, 38))
    result = oe.estimate_order(pa.table({"id": ids}), "id", by="id", order_by="id", methods="bic")
    assert result["id"].to_pylist() == [7, Decimal("12.5")]
    with pytest.raises(oe.OrderestError, match="more than 38 digits"):
        oe.estimate_order(pa.array([Decimal(10**50)], pa.decimal256(76, 0)))
