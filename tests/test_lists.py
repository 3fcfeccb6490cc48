"""A list is a session: every route gives what the same events give as a long table."""

import random

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import orderest_sql as oe
from tests import messy

LONG = {"session": "number", "order_by": "place"}
FUNCTIONS = [
    (oe.estimate_order, {}),
    (oe.order_scores, {}),
    (oe.key_histories, {}),
    (oe.order_mix, {}),
    (oe.block_counts, {"halves": True}),
    (oe.conditional_frequencies, {}),
]


def journeys(seed=0, states=("home", "cart", "help")):
    """Second-order paths with missing states, and with empty and null lists among them."""
    rng = random.Random(seed)
    paths = []
    for _ in range(120):
        path = []
        for step in range(rng.randrange(12)):
            path.append(path[-2] if step > 1 and rng.random() < 0.6 else rng.choice([*states * 9, None]))
        paths.append(path)
    paths[5] = None
    # These names are the ones that the new columns would have.
    days = [rng.randrange(40) for _ in paths]
    return pl.DataFrame({"Session": [rng.choice("xy") for _ in paths], "step": days, "path": paths})


def long_of(table):
    rows = [
        row | {"path": state, "number": number, "place": place}
        for number, row in enumerate(table.rows(named=True))
        for place, state in enumerate(row["path"] or [])
    ]
    return pl.DataFrame(rows)


def as_kind(table, kind, folder):
    if kind in ("parquet", "ndjson"):
        for part, rows in enumerate(table.iter_slices(50)):
            getattr(rows, f"write_{kind}")(folder / f"{part}.{kind}")
        return folder
    return {
        "frame": table.clone,
        "lazy": table.lazy,
        "arrow": table.to_arrow,
        "pandas": table.to_pandas,
        "relation": lambda: duckdb.connect().from_arrow(table.to_arrow()),
    }[kind]()


@pytest.mark.parametrize("kind", ["frame", "lazy", "arrow", "pandas", "relation", "parquet", "ndjson"])
def test_each_function_on_each_kind_of_table(kind, tmp_path):
    table = journeys()
    events = as_kind(table, kind, tmp_path)
    for function, options in FUNCTIONS:
        result = function(events, "path", by="Session", max_order=3, **options)
        expected = function(long_of(table), "path", by="Session", **LONG, max_order=3, **options)
        assert expected.height
        assert isinstance(result, pl.DataFrame if events is tmp_path else type(events))
        messy.assert_rows(result, messy.plain(expected))


@pytest.mark.parametrize(
    ("given", "long"),
    [
        ({"order_by": "step"}, {"session": "number", "order_by": ["step", "place"]}),
        ({"session": "step"}, {"session": ["step", "number"], "order_by": "place"}),
        ({"order_by": oe.ROW_ORDER}, {"session": "number", "order_by": oe.ROW_ORDER}),
    ],
)
def test_order_by_and_session_only_line_the_lists_up(given, long):
    table = journeys(1, states=(7, 8, 9))
    expected = oe.block_counts(long_of(table), "path", **long, halves=True)
    assert oe.block_counts(table, "path", **given, halves=True).equals(expected)


def test_expressions_and_aggregates():
    table = journeys()
    expected = oe.estimate_order(long_of(table), "path", by="Session", **LONG)
    assert (
        table.group_by("Session")
        .agg(oe.markov_estimate("path"))
        .sort("Session")["markov_estimate"]
        .struct.unnest()
        .equals(expected.drop("Session"))
    )

    con = duckdb.connect()
    oe.register(con)
    con.register("paths", table.to_arrow())
    query = "SELECT bic_order(path, step) FROM paths GROUP BY Session ORDER BY Session"
    assert [order for (order,) in con.sql(query).fetchall()] == expected["bic_order"].to_list() == [2, 2]


def test_a_group_of_empty_lists_has_no_events_in_an_expression():
    table = pl.DataFrame({"user": [1, 2, 2, 3], "path": [["a"], [], None, ["a", "b"]]})
    result = table.group_by("user").agg(oe.markov_estimate("path")).sort("user").unnest("markov_estimate")
    assert result["n_events"].to_list() == [1, 0, 2]


@pytest.mark.parametrize("states", [("home", "cart", "help"), (7, 8, 9)])
def test_the_table_macros(states):
    table, con = journeys(states=states), duckdb.connect()
    oe.register(con)
    con.register("paths", table.to_arrow())
    result = con.sql("FROM markov_block_counts('paths', 'path', by := 'Session', halves := true)")
    expected = oe.block_counts(long_of(table), "path", by="Session", **LONG, halves=True)
    messy.assert_rows(result, messy.plain(expected))


def test_spark(spark):
    table = journeys()
    events = spark.createDataFrame(table.rows(), "Session string, step long, path array<string>")
    result = oe.order_scores(events, "path", by="Session").orderBy("Session", "k")
    expected = oe.order_scores(long_of(table), "path", by="Session", **LONG)
    messy.assert_rows([row.asDict() for row in result.collect()], messy.plain(expected))


GRID = np.random.default_rng(0).integers(3, size=(30, 8))


@pytest.mark.parametrize(
    "sessions",
    [
        GRID,
        GRID.T.copy().T,
        GRID.astype(str),
        GRID.astype(object),
        GRID.tolist(),
        list(GRID),
        tuple(map(tuple, GRID.tolist())),
        [pl.Series(row) for row in GRID],
        [pd.Series(row, index=range(5, 13)) for row in GRID],
        pl.Series(GRID.tolist()),
        pd.Series(GRID.tolist()),
        pa.array(GRID.tolist()),
    ],
)
def test_plain_sessions(sessions):
    number, place = np.indices(GRID.shape).reshape(2, -1)
    long = pl.DataFrame({"state": GRID.ravel(), "number": number, "place": place})
    messy.assert_rows(oe.order_scores(sessions), messy.plain(oe.order_scores(long, "state", **LONG)))


@pytest.mark.parametrize("name", ["*", "^a.*$", "a.b", 'say "hi"', "step"])
def test_any_name_and_a_fixed_width(name):
    table = pl.DataFrame({"other": range(30), name: GRID})
    expected = messy.plain(oe.block_counts(GRID))
    messy.assert_rows(oe.block_counts(table, name), expected)
    messy.assert_rows(oe.block_counts(duckdb.connect().from_arrow(table.to_arrow()), name), expected)


@pytest.mark.parametrize("empty", [[[]], [[], None], np.zeros((0, 3)), np.zeros((3, 0))])
def test_sessions_without_events(empty):
    assert oe.estimate_order(empty)["n_events"].to_list() == [0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oe.estimate_order(journeys(), "path", order_by="step", gap=1), "no times. Drop gap"),
        (lambda: oe.estimate_order(journeys(), "path", by="path"), "one plain value per row"),
        (lambda: oe.estimate_order([[["a"]]]), "one plain value per row"),
        (lambda: oe.estimate_order(np.zeros((2, 2, 2))), "one plain value per row"),
        (lambda: oe.estimate_order([{"a", "b"}]), "no order"),
        (lambda: oe.estimate_order([["a"], "b"]), "one type"),
        (lambda: oe.estimate_order(pl.DataFrame({"path": ["a > b"]}), "path"), "str.split"),
        (lambda: journeys().select(oe.bic_order("Session")), "order_by is required"),
    ],
)
def test_a_wrong_call(call, message):
    with pytest.raises(oe.OrderestError, match=message):
        call()
