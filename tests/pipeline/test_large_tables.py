"""Paths that only large tables take: batches, threads, Arrow's text views, and spilling to disk."""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orderest_sql as oe
from orderest_sql import progress
from orderest_sql.core import driver
from orderest_sql.core.arrays import memory, threads
from orderest_sql.pipeline import partitions, text
from tests import messy

LAYOUT = {"by": "user_id", "order_by": "ts"}


@pytest.fixture
def small_memory(monkeypatch, tmp_path):
    """Room for 40 rows. Gives the folder of temporary files."""
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 40)
    monkeypatch.setattr(partitions, "FAN_OUT", 3)
    monkeypatch.setattr(memory, "SPILL_LENGTH", 300)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def in_slices(frame):
    return pl.concat([part.lazy() for part in frame.iter_slices(37)])


@pytest.mark.parametrize("seed", range(30))
def test_spilling_changes_no_answer(seed, small_memory):
    case = messy.case(seed)
    options = case.layout | {"max_order": 3}
    functions = [oe.estimate_order, oe.order_scores, oe.key_histories, *([oe.order_mix] if case.by else [])]
    function = functions[seed % len(functions)]
    expected = messy.plain(function(case.frame, case.state, **options))
    messy.assert_rows(function(in_slices(case.frame), case.state, **options), expected)
    messy.assert_rows(function(case.connect().table("events"), case.state, **options), expected)
    assert not list(small_memory.iterdir())


@pytest.mark.parametrize("order_by", ["ts", oe.ROW_ORDER])
@pytest.mark.parametrize("function", [oe.estimate_order, oe.order_scores, oe.key_histories])
def test_a_pooled_group_that_spills_keeps_every_number(function, order_by, small_memory, monkeypatch):
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 3000)
    clicks = oe.simulate(n_states=3, n_groups=200, n_events=60).sort("ts")
    clicks = clicks.with_columns(page=pl.col("page") + (pl.col("user_id") % 50 == 0).cast(pl.String))
    options = {"order_by": order_by, "session": "user_id"}
    expected = function(clicks, "page", **options)
    assert expected.height
    assert_frame_equal(function(clicks.lazy(), "page", **options).collect(), expected)


def test_stored_counts_spill_too(small_memory):
    counts = oe.block_counts(
        oe.simulate(n_groups=12, n_events=60), "page", max_order=2, halves=True, **LAYOUT
    )
    spilled = oe.estimate_from_counts(in_slices(counts), by="user_id", max_order=2).collect()
    assert_frame_equal(spilled, oe.estimate_from_counts(counts, by="user_id", max_order=2))


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_temporary_files_go_when_the_work_is_cut_short(error, small_memory):
    relation = duckdb.connect().from_arrow(oe.simulate(n_groups=20, n_events=10).to_arrow())

    def interrupt(*_):
        assert list(small_memory.iterdir())
        raise error

    with pytest.raises(error), progress.watched_by(interrupt):
        oe.estimate_order(relation, "page", **LAYOUT)
    assert not list(small_memory.iterdir())


@pytest.mark.parametrize("spills", ["rows", "working arrays"])
def test_a_disk_that_takes_no_more_gives_a_clear_error(spills, small_memory):
    clicks = oe.simulate(n_groups=4)
    events = duckdb.connect().from_arrow(clicks.to_arrow()) if spills == "rows" else clicks
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(oe.OrderestError, match="set TMPDIR") as failure:
            oe.estimate_order(events, "page", **LAYOUT)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(small_memory) in str(failure.value)
    assert not list(small_memory.iterdir())


ENDLESS = """
import duckdb, polars as pl, orderest_sql as oe
from orderest_sql.pipeline import partitions
partitions.ROWS_IN_MEMORY = 100_000
clicks = oe.simulate(n_groups=200)
if {lazy}:
    oe.estimate_order(pl.concat([clicks.lazy()] * 1000), "page", by="user_id", order_by="ts").collect()
else:
    oe.estimate_order(duckdb.sql("FROM clicks, range(1000)"), "page", by="user_id", order_by="ts")
"""


@pytest.mark.parametrize("lazy", [True, False], ids=["LazyFrame", "relation"])
def test_ctrl_c_stops_a_long_run_and_leaves_no_files(lazy, tmp_path):
    command = [sys.executable, "-c", ENDLESS.format(lazy=lazy)]
    with subprocess.Popen(
        command, env=os.environ | {"TMPDIR": str(tmp_path)}, stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None and not any(tmp_path.rglob("*.arrow")):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.stderr.read()
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def clicks():
    """Enough rows for threads, with one group far larger than the rest."""
    many = oe.simulate(order=[0, 1, 2], n_groups=3000, n_events=70)
    huge = oe.simulate(n_groups=1, n_events=90_000).with_columns(
        user_id=pl.lit(1500, pl.Int64), ts=pl.col("ts").dt.offset_by("9d")
    )
    return pl.concat([many, huge]).sample(fraction=1, shuffle=True, seed=0)


def test_batches_threads_and_row_order_change_nothing(clicks, monkeypatch):
    expected = oe.order_scores(clicks.sort("user_id", "ts"), "page", **LAYOUT)
    for batch, n_threads in [(999, 1), (20_000, 5)]:
        monkeypatch.setattr(driver, "LARGEST_BATCH", batch)
        monkeypatch.setattr(driver, "HUGE_BATCH", 50_000)
        relation = duckdb.connect(config={"threads": n_threads}).from_arrow(clicks.to_arrow())
        assert_frame_equal(oe.order_scores(relation, "page", **LAYOUT).pl(), expected, check_exact=True)


@pytest.mark.parametrize(
    "function",
    [oe.estimate_order, oe.order_scores, oe.order_tests, oe.recommend_order, oe.fit, oe.key_histories],
)
def test_one_pooled_group_is_shared_among_threads_and_gives_the_same(clicks, function, monkeypatch):
    pools, results = [], []

    def pool(size, **options):
        pools.append(threads.lent())
        return ThreadPoolExecutor(size, **options)

    monkeypatch.setattr(threads, "ThreadPoolExecutor", pool)
    monkeypatch.setattr(threads, "SMALLEST_SHARE", 7)
    for n_threads in (1, 2, 3):
        relation = duckdb.connect(config={"threads": n_threads}).from_arrow(clicks.to_arrow())
        results.append(function(relation, "page", session="user_id", order_by="ts", max_order=3).pl())
        assert max(pools, default=1) == n_threads
        assert_frame_equal(results[-1], results[0], check_exact=True)


def test_row_order_holds_inside_a_large_polars_aggregation(clicks):
    in_order = clicks.sort("ts").lazy().group_by("user_id")
    both = in_order.agg(
        a=oe.markov_estimate("page", order_by="ts"), b=oe.markov_estimate("page", order_by=oe.ROW_ORDER)
    )
    assert both.filter(pl.col("a") != pl.col("b")).collect().is_empty()


def test_calls_from_several_threads_and_cursors_agree(clicks):
    con = duckdb.connect()
    con.from_arrow(clicks.to_arrow()).create("clicks")
    expected = oe.estimate_order(clicks, "page", **LAYOUT)

    def estimate(turn):
        with con.cursor() as cursor:
            oe.register(cursor)
            if turn % 3 == 0:
                return oe.estimate_order(clicks, "page", **LAYOUT)
            if turn % 3 == 1:
                return oe.estimate_order(cursor.table("clicks"), "page", **LAYOUT).pl()
            query = "SELECT user_id, markov_estimate(page, ts) AS e FROM clicks GROUP BY 1 ORDER BY 1"
            return cursor.sql(query).pl().unnest("e")

    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(estimate, range(9)):
            assert_frame_equal(result, expected)


@pytest.mark.parametrize("n_distinct", [7, 100_000])
@pytest.mark.parametrize("dtype", [pl.String, pl.Binary])
def test_long_text_columns_are_coded_by_value(n_distinct, dtype):
    rng = np.random.default_rng(0)
    words = pl.Series([None, "", "\0", *(f"{'x' * (i % 20)}{i}" for i in range(n_distinct))]).cast(dtype)
    shared = words.gather(rng.integers(len(words), size=150_000))
    column = pl.concat([shared[3:], pl.Series(shared.to_list()), shared[:0]], rechunk=False)
    codes, labels = text.dictionary(column, threads=2)
    assert labels.is_unique().all()
    assert labels.gather(codes).equals(column)


def test_a_group_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(driver, "LARGEST_GROUP", 100)
    with pytest.raises(oe.OrderestError, match=r"more than 100 rows.*estimate_from_counts"):
        oe.estimate_order(np.zeros(101, int))
