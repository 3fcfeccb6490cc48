"""An aggregate gives the same whether its rows are gathered as lines of text or as a list."""

import duckdb
import numpy as np
import polars as pl
import pytest

import orderest_sql as oe

STATES = [
    "",
    " ",
    "!",
    "\n",
    "\n!",
    "\n\n",
    "a\n",
    "a\n!",
    "a",
    "A",
    "a\0",
    "é",
    "1F b\n2F c",
    "long " * 9,
    None,
]
TIMES = ["infinity", "-infinity", "1969-12-31 23:59:59", "1970-01-01", None]
NUMBERS = ["2147483647", "-2147483648", "-1", "0", None]
KEYS = {
    "TIMESTAMP": (TIMES, "make_timestamp(tick)", "'2us'"),
    "TIMESTAMPTZ": (TIMES, "make_timestamptz(tick)", "'2us'"),
    "TIMESTAMP_NS": (TIMES, "make_timestamp_ns(tick)", "'2ns'"),
    "BIGINT": ([str(2**63 - 1), str(-(2**63)), *NUMBERS], "tick", "2"),
    "INTEGER": (NUMBERS, "tick", "2"),
}


@pytest.fixture(scope="module")
def con():
    con = duckdb.connect()
    con.execute("SET TimeZone = 'Europe/Berlin'")
    oe.register(con)
    return con


@pytest.mark.parametrize("key_type", KEYS)
def test_odd_states_and_extreme_keys(con, key_type):
    (extremes, usual, gap), rng, n = KEYS[key_type], np.random.default_rng(0), 3000
    rows = {
        "id": rng.integers(6, size=n),
        "page": pl.Series(STATES).gather(rng.integers(len(STATES), size=n)),
        "tick": rng.integers(-300, 300, size=n),
        "extreme": pl.Series(extremes).gather(rng.integers(len(extremes), size=n)),
        "is_extreme": rng.random(n) < 0.02,
    }
    con.register("drawn", pl.DataFrame(rows).to_arrow())
    con.execute(f"""
        CREATE OR REPLACE TABLE events AS SELECT
            id, page COLLATE NOCASE AS page, if(is_extreme, extreme::{key_type}, {usual}::{key_type}) AS ts
        FROM drawn
    """)
    query = """
        SELECT markov_estimate({0}, ts, gap := {1}), markov_scores({0}, ts)
        FROM events GROUP BY id ORDER BY id
    """
    as_lines, as_list = query.format("page", gap), query.format("encode(page)", gap)
    for text, used, unused in ((as_lines, "string_agg(", "list("), (as_list, "list(", "string_agg(")):
        plan = con.sql(f"EXPLAIN (FORMAT JSON) {text}").fetchall()[0][1].replace('\\"', "")
        assert used in plan
        assert unused not in plan
    results = con.sql(as_lines).fetchall()
    assert results == con.sql(as_list).fetchall()
    assert {estimate["n_states"] for estimate, _ in results} == {len(STATES) - 1}


def test_volatile_arguments_are_computed_once_for_each_row(con):
    con.execute("CREATE SEQUENCE pages; CREATE SEQUENCE times")
    con.execute(
        "SELECT bic_order((nextval('pages') % 3)::VARCHAR, nextval('times')) FROM range(50)"
    ).fetchall()
    assert con.sql("SELECT currval('pages'), currval('times')").fetchall() == [(50, 50)]
