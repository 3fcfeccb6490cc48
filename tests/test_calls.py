"""What a call accepts, what it refuses, and what it leaves alone."""

import subprocess
import sys
from datetime import timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import orderest_sql as oe

CLICKS = oe.simulate(n_groups=3, n_events=40).with_columns(n=pl.int_range(pl.len()), tags=[1])
CALL = {"state": "page", "by": "user_id", "order_by": "ts"}
KINDS = {
    "frame": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "arrow": pl.DataFrame.to_arrow,
    "pandas": pl.DataFrame.to_pandas,
    "relation": lambda frame: duckdb.connect().from_arrow(frame.to_arrow()),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"state": "pgae"}, "Unknown column 'pgae'. Did you mean 'page'"),
        ({"by": ["user_id", "USER"]}, "Did you mean 'user_id'"),
        ({"session": "visit"}, "Unknown column 'visit'.*'true_order'"),
        ({"state": None}, "state must name"),
        ({"by": "tags"}, "one plain value per row"),
        ({"by": 3}, "by must be a column name"),
        ({"order_by": None}, "order_by is required"),
        ({"order_by": []}, "order_by is required"),
        ({"order_by": "page"}, r"is text.*str\.to_datetime"),
        ({"order_by": [oe.ROW_ORDER, "ts"]}, "Put it last"),
        ({"order_by": oe.ROW_ORDER, "gap": 5}, "first order_by column"),
        ({"gap": 30}, "has no unit"),
        ({"gap": "1mo"}, "Months and years"),
        ({"gap": timedelta(-1)}, "not negative"),
        ({"gap": "30m", "order_by": "n"}, "plain numbers"),
        ({"max_order": 0}, "from 1 to 32"),
        ({"max_order": 33}, "from 1 to 32"),
        ({"max_order": 2.5}, "whole number"),
        ({"methods": ["bic", "chi2"]}, "Did you mean 'chi'"),
        ({"methods": []}, "methods is empty"),
        ({"parameters": "seen"}, "'full' or 'observed'"),
        ({"common_sample": "yes"}, "true or false"),
        ({"alpha": 0}, "above 0"),
        ({"alpha": float("nan")}, "above 0"),
        ({"prior": [1, 1]}, "6 weights"),
        ({"prior": [0] * 6}, "not all 0"),
        ({"prior": dict.fromkeys(range(6), 1)}, "must list 6 weights"),
        ({"alpha": 1e15}, "at most"),
        ({"method": "bic"}, "Did you mean 'methods'"),
        ({"gap": np.timedelta64(1, "M")}, "Months and years"),
        ({"gamma": 1}, "between 0 and 1"),
        ({"beta": 0.2}, r"\(1 - gamma\) / 2 = 0.2"),
        ({"gama": 0.5}, "Did you mean 'gamma'"),
    ],
)
def test_a_wrong_call_names_its_cause(kind, wrong, message):
    with pytest.raises(oe.OrderestError, match=message):
        oe.estimate_order(KINDS[kind](CLICKS), **CALL | wrong)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oe.estimate_order({"page": [1]}, **CALL), "Cannot read a table from dict"),
        (lambda: oe.estimate_order([1, 2], by="user"), "plain sequence has no columns"),
        (lambda: oe.estimate_order([1, "a"]), "one type"),
        (lambda: oe.estimate_order(np.zeros((3, 2, 2))), "one plain value per row"),
        (
            lambda: oe.estimate_order(pd.DataFrame({"a": [1, "x"]}), "a", order_by=oe.ROW_ORDER),
            "mixes values",
        ),
        (lambda: oe.order_mix(CLICKS, "page", order_by="ts"), "needs by"),
        (lambda: oe.key_histories(CLICKS, **CALL, top=0), "top must be"),
        (lambda: oe.block_counts(CLICKS, **CALL, halves="no"), "true or false"),
        (lambda: CLICKS.select(oe.bic_order("page")), "order_by is required"),
        (lambda: CLICKS.select(oe.bic_order("page", order_by="page")), "is text"),
        (lambda: oe.register(":memory:"), "needs a connection"),
        (lambda: oe.simulate(order=[]), "order must be"),
        (lambda: oe.simulate(n_states=1), "n_states must be"),
        (lambda: oe.simulate(n_groups=10**6, n_events=10**6), "at most"),
    ],
)
def test_other_wrong_calls(call, message):
    with pytest.raises(oe.OrderestError, match=message):
        call()


COUNTS = oe.block_counts(CLICKS, **CALL, max_order=3)


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        (CLICKS, {}, "not block counts"),
        (COUNTS, {"max_order": 4}, "stop at order 3"),
        (COUNTS, {"methods": "chi"}, "halves=True"),
        (COUNTS, {"by": "user"}, "Did you mean 'user_id'"),
        (COUNTS, {"by": "state"}, "state_by"),
        (COUNTS.filter(k=3), {}, "whole block_counts table"),
        (COUNTS.with_columns(pl.col("context").list.join(" ")), {}, "must be a list"),
        (COUNTS.with_columns(pl.col("count") / 2), {}, "fractional"),
        (COUNTS.with_columns(pl.col("k") + 1), {}, "length of context"),
    ],
)
def test_wrong_counts_name_their_cause(counts, options, message):
    with pytest.raises(oe.OrderestError, match=message):
        oe.estimate_from_counts(counts, **{"max_order": 3} | options)


def test_counts_beyond_32_bits_keep_their_likelihood():
    scaled = oe.scores_from_counts(COUNTS.with_columns(pl.col("count") * 10**10), max_order=3)
    plain = oe.scores_from_counts(COUNTS, max_order=3)
    assert scaled["n_scored"].to_list() == (plain["n_scored"] * 10**10).to_list()
    assert scaled["log_likelihood"].to_list() == pytest.approx((plain["log_likelihood"] * 10**10).to_list())


def test_stacked_halves_give_no_chi():
    counts = oe.block_counts(CLICKS, **CALL, halves=True)
    stacked = pl.concat([counts, counts.filter(user_id=0)])
    result = oe.estimate_from_counts(stacked, by="user_id", max_order=5)
    assert result["n_events"].to_list() == [80, 40, 40]
    assert result["chi_at_least"].is_null().to_list() == [True, False, False]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("function", [oe.estimate_order, oe.order_scores, oe.key_histories, oe.block_counts])
def test_an_empty_table_gives_no_rows_and_the_usual_columns(kind, function):
    def as_frame(result):
        return result.collect() if kind == "lazy" else pl.DataFrame(result)

    full, empty = (as_frame(function(KINDS[kind](frame), **CALL)) for frame in (CLICKS, CLICKS.clear()))
    assert (empty.height, empty.columns) == (0, full.columns)
    assert kind == "pandas" or empty.schema == full.schema


def test_no_events_at_all_are_one_group_without_an_order():
    row = oe.estimate_order([]).row(0, named=True)
    assert (row["n_events"], row["n_skipped"], row["status"]) == (0, 0, "too_short")
    assert row["best_order"] is row["bic_order"] is row["chi_order"] is None


@pytest.mark.parametrize(
    "make", [list, tuple, np.array, pl.Series, pd.Series, pd.Index, pd.Categorical, pd.array, pa.array]
)
def test_a_plain_sequence_may_be_of_any_kind(make):
    row = oe.estimate_order(make([1.0, 2.0, float("nan"), 1.0])).row(0, named=True)
    assert (row["n_events"], row["n_states"], row["n_skipped"]) == (3, 2, 1)


@pytest.mark.parametrize(
    "states",
    [
        ["a", pd.NA, "b", "a"],
        ["a", float("nan"), "b", "a"],
        [1, None, 2.5, 1],
        np.array(["2025-01-01", "NaT", "2025-01-02", "2025-01-01"], "datetime64[s]"),
        pd.cut([1, np.nan, 9, 2], 3),
    ],
)
def test_a_plain_sequence_may_have_any_usual_states(states):
    assert oe.estimate_order(states).select("n_events", "n_states", "n_skipped").row(0) == (3, 2, 1)


def test_pandas_bins_and_indexes_are_columns_like_any_other():
    frame = CLICKS.to_pandas().set_index("ts").assign(band=lambda frame: pd.cut(frame["user_id"], [-1, 0, 9]))
    result = oe.estimate_order(frame, "page", by="band", order_by="ts", session="user_id")
    assert result["band"].dtype == frame["band"].dtype
    assert dict(zip(result["band"], result["n_events"], strict=True)) == {
        pd.Interval(-1, 0): 40,
        pd.Interval(0, 9): 80,
    }


@pytest.mark.parametrize("kind", ["pandas", "parquet", "relation"])
def test_a_time_zone_that_polars_does_not_know(kind, tmp_path):
    events = CLICKS.to_pandas()
    events["ts"] = events["ts"].dt.tz_localize("+05:30")
    if kind == "parquet":
        events.to_parquet(events := tmp_path / "clicks[1].parquet")
    elif kind == "relation":
        events = duckdb.connect().execute("SET TimeZone = 'IST'").from_df(events)
    result = oe.estimate_order(events, **CALL, gap=np.timedelta64(100, "s"))
    expected = oe.estimate_order(CLICKS, **CALL, gap="100s")
    assert pl.DataFrame(result)["probability"].to_list() == expected["probability"].to_list()


def test_counts_of_zero_change_nothing():
    padded = pl.concat(
        [COUNTS, COUNTS.head(1).with_columns(state=pl.lit("unseen"), count=pl.lit(0, pl.Int64))]
    )
    assert_frame_equal(*(oe.scores_from_counts(counts, max_order=3) for counts in (padded, COUNTS)))


def test_empty_pandas_counts_give_no_rows():
    counts = oe.block_counts(CLICKS.clear().to_pandas(), **CALL)
    assert oe.scores_from_counts(counts, by="user_id", max_order=5).empty


def test_a_lazy_frame_does_not_run_before_collect():
    ran = []
    events = CLICKS.lazy().map_batches(lambda frame: ran.append(True) or frame)
    result = oe.estimate_order(events, **CALL)
    assert result.collect_schema()["bic_order"] == pl.Int32
    assert not ran
    assert_frame_equal(result.collect(), oe.estimate_order(CLICKS, **CALL))
    assert ran


def test_the_callers_arrays_are_never_written_to():
    rng = np.random.default_rng(0)
    columns = {
        name: rng.integers(50, size=5000, dtype=dtype)
        for name, dtype in [("u", "i4"), ("t", "i8"), ("x", "i4")]
    }
    frame = pl.DataFrame({name: values.copy() for name, values in columns.items()})
    oe.order_scores(frame, "x", by="u", order_by="t")
    oe.order_scores(frame, "x", order_by="t")
    assert_frame_equal(frame, pl.DataFrame(columns))


def test_simulate_is_seeded_and_has_no_ties():
    clicks = oe.simulate(order=[1, 3], n_groups=20, n_events=30, seed=4)
    assert clicks.columns == ["user_id", "ts", "page", "true_order"]
    assert clicks.select("user_id", "ts").n_unique() == clicks.height == 600
    assert set(clicks["true_order"]) == {1, 3}
    assert clicks.equals(oe.simulate(order=[1, 3], n_groups=20, n_events=30, seed=4))
    assert not clicks.equals(oe.simulate(order=[1, 3], n_groups=20, n_events=30, seed=5))


def test_results_with_contexts_can_be_pickled():
    """In a process of its own, since the fault would be a deadlock."""
    script = """
import faulthandler, pickle
import orderest_sql as oe
clicks = oe.simulate(n_groups=400, n_events=200)
results = [f(clicks, "page", order_by="ts", by="user_id") for f in (oe.fit, oe.key_histories)]
faulthandler.dump_traceback_later(60, exit=True)
assert all(pickle.loads(pickle.dumps(result)).equals(result) for result in results)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_importing_loads_no_extra_and_compiles_nothing():
    script = """
import sys
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    import orderest_sql
heavy = {"altair", "duckdb", "fastexcel", "pandas", "pyarrow", "pyspark", "xlsxwriter"}
print(len(compiled.buffer), heavy & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "0 set()"
