"""The native counts of both engines, and the table macros, against the oracle."""

import duckdb
import polars as pl
import pytest

import orderest_sql as oe
from orderest_sql.engines.duckdb.counts import macro_script
from tests import messy, naive
from tests.messy import quote_text


def run_on_polars(function, frame, *arguments, **options):
    return function(frame.lazy(), *arguments, **options).collect()


def run_on_duckdb(function, frame, *arguments, **options):
    return function(duckdb.connect().from_arrow(frame.to_arrow()), *arguments, **options).pl()


@pytest.fixture(params=[run_on_polars, run_on_duckdb], ids=["polars", "duckdb"])
def run(request):
    return request.param


def assert_counts(seed, count):
    """`count(case, name, options)` runs the function of that name."""
    case = messy.case(seed)
    name, options = "block_counts", {"halves": True}
    if seed >= messy.EVERY_TYPE and seed % 3:
        name, options = ("block_counts", "conditional_frequencies")[seed % 3 - 1], {}
    options["max_order"] = case.options["max_order"]
    messy.assert_rows(count(case, name, options), case.expected(getattr(naive, name), **options))


@pytest.mark.parametrize("seed", range(4 * messy.EVERY_TYPE))
def test_polars_follows_the_definition(seed):
    def count(case, name, options):
        return getattr(oe, name)(case.frame.lazy(), case.state, **case.layout, **options)

    assert_counts(seed, count)


# Relations share the macros' query. Types of every kind go through them in test_routes.py.
@pytest.mark.parametrize("seed", range(2 * messy.EVERY_TYPE, 2 * messy.EVERY_TYPE + 6))
def test_relations_follow_the_definition(seed):
    def count(case, name, options):
        return getattr(oe, name)(case.connect().table("events"), case.state, **case.layout, **options)

    assert_counts(seed, count)


@pytest.mark.parametrize("seed", range(2 * messy.EVERY_TYPE))
def test_macros_follow_the_definition(seed):
    def count(case, name, options):
        names = {"order_by": case.sql_order_by, "by": case.by, "session": case.session}
        arguments = {key: f"[{', '.join(map(quote_text, columns))}]" for key, columns in names.items()}
        arguments |= {"gap": case.sql_gap, **options}
        named = ", ".join(f"{key} := {value}" for key, value in arguments.items())
        con = case.connect().execute(macro_script())
        return con.sql(f"FROM markov_{name}('events', {quote_text(case.state)}, {named})")

    assert_counts(seed, count)


@pytest.mark.parametrize("values", messy.VALUES, ids=lambda values: str(values.dtype))
def test_types_are_kept(values):
    case = messy.Case(
        pl.DataFrame({"g": values, "x": values}), "x", ["g"], [oe.ROW_ORDER], [], None, None, {}
    )
    counts = oe.block_counts(case.frame, "x", **case.layout, max_order=1, halves=True)
    dtype = values.dtype
    assert counts.dtypes == [dtype, pl.Int32, pl.List(dtype), dtype, pl.Int64, pl.Int64, pl.Int64]

    events = case.connect().table("events")
    counts = oe.conditional_frequencies(events, "x", **case.layout, max_order=1)
    kind = str(events.types[0])
    assert list(map(str, counts.types)) == [kind, "INTEGER", f"{kind}[]", kind, "BIGINT", "BIGINT", "DOUBLE"]


@pytest.mark.parametrize(
    "change",
    [
        pl.all().head(0),
        pl.all().head(1),
        {"x": None},
        {"x": pl.lit(None, pl.String)},
        {"t": None},
        {"t": 1},
        {"s": None},
        {"g": None},
    ],
    ids=["empty", "one row", "untyped state", "no state", "no place", "all tied", "no session", "no key"],
)
def test_degenerate_tables(run, change):
    frame = pl.DataFrame({"g": 1, "s": 1, "t": [1, 2, 3], "x": ["a", "b", "a"]})
    frame = frame.with_columns(**change) if isinstance(change, dict) else frame.select(change)
    call = {"by": "g", "order_by": "t", "session": "s", "gap": 1, "max_order": 2, "halves": True}
    counts = run(oe.block_counts, frame, "x", **call)
    assert counts.columns[-6:] == ["k", "context", "state", "count", "count_first", "count_second"]
    messy.assert_rows(counts, naive.block_counts(frame.to_dicts(), "x", **call))


def test_an_empty_table_without_by(run):
    frame = pl.DataFrame(schema={"t": pl.Int64, "x": pl.String})
    assert run(oe.conditional_frequencies, frame, "x", order_by="t").shape == (0, 6)


def test_one_column_in_every_role(run):
    frame = pl.DataFrame({"x": [2, 1, 1, 3]})
    for call in ({"order_by": "x"}, {"by": "x", "session": "x", "order_by": ["x", oe.ROW_ORDER]}):
        expected = naive.block_counts(frame.to_dicts(), "x", **call, halves=True)
        messy.assert_rows(run(oe.block_counts, frame, "x", **call, halves=True), expected)


def test_the_highest_order_and_many_states(run):
    frame = pl.DataFrame({"t": range(400), "x": [f"/page/{t % 300}" for t in range(400)]})
    call = {"order_by": "t", "max_order": 32, "halves": True}
    messy.assert_rows(
        run(oe.block_counts, frame, "x", **call), naive.block_counts(frame.to_dicts(), "x", **call)
    )


@pytest.mark.parametrize(("n_states", "max_order"), [(7, 19), (7, 20), (8, 20), (511, 6), (512, 6), (600, 6)])
def test_windows_that_just_fit_in_an_integer_or_just_do_not(run, n_states, max_order):
    states = [*range(n_states), *[n_states - 1] * (max_order + 2), *[0] * (max_order + 2)]
    frame = pl.DataFrame({"x": states}).with_row_index("t").join(pl.DataFrame({"g": [1, 2]}), how="cross")
    call = {"by": "g", "order_by": "t", "max_order": max_order}
    messy.assert_rows(
        run(oe.block_counts, frame, "x", **call), naive.block_counts(frame.to_dicts(), "x", **call)
    )


def test_keys_that_clash_in_a_chain(run):
    frame = pl.DataFrame({"K": 1, "k_by": 2, "count_first": 3, "t": [1], "x": "a"})
    counts = run(oe.block_counts, frame, "x", by=["K", "k_by", "count_first"], order_by="t")
    assert counts.columns == ["K_by_by", "k_by", "count_first", "k", "context", "state", "count"]


def test_a_gap_of_nanoseconds(run):
    frame = pl.DataFrame({"t": pl.Series([0, 5, 11]).cast(pl.Datetime("ns")), "x": ["a", "b", "c"]})
    counts = run(oe.block_counts, frame, "x", order_by="t", gap="5ns")
    assert counts.filter(k=1).select("context", "state").rows() == [(["a"], "b")]


@pytest.mark.parametrize("gap", [300, 1e30, 1e300])
def test_a_gap_wider_than_the_key_can_hold(run, gap):
    frame = pl.DataFrame({"t": pl.Series([-128, 127], dtype=pl.Int8), "x": ["a", "b"]})
    assert run(oe.block_counts, frame, "x", order_by="t", gap=gap)["k"].to_list() == [0, 0, 1]


def test_the_engines_agree_across_many_batches():
    clicks = oe.simulate(n_groups=300, n_events=900).with_columns(visit=pl.int_range(pl.len()) % 3)
    clicks = clicks.sample(fraction=1.05, with_replacement=True, shuffle=True, seed=0)
    call = {"by": "user_id", "order_by": "ts", "session": "visit", "max_order": 2, "halves": True}
    counts = run_on_polars(oe.block_counts, clicks, "page", **call)
    assert counts.filter(k=0)["count"].sum() == clicks.height
    assert counts.equals(run_on_duckdb(oe.block_counts, clicks, "page", **call))


def test_no_python_runs_in_the_polars_plan():
    case = messy.case(0)
    for function in (oe.block_counts, oe.conditional_frequencies):
        plan = function(case.frame.lazy(), case.state, **case.layout).explain(optimized=False)
        assert "python" not in plan.lower()


@pytest.mark.parametrize(
    "step",
    [
        lambda counts: counts.filter(k=1),
        lambda counts: counts.filter(pl.col("user_id") == 2, pl.col("count") > 3),
        lambda counts: counts.head(3),
        lambda counts: counts.tail(3),
        lambda counts: counts.select("context"),
        lambda counts: counts.select(pl.len()),
        lambda counts: counts.join(counts, on=["user_id", "context"], maintain_order="left_right"),
    ],
)
def test_later_steps_of_a_lazy_query_change_no_count(step):
    clicks = oe.simulate(n_groups=4, n_events=50).lazy()
    counts = oe.conditional_frequencies(clicks, "page", by="user_id", order_by="ts", max_order=2)
    expected = step(counts.collect())
    assert step(counts).collect().equals(expected)
    assert step(counts).collect(engine="in-memory").equals(expected)
