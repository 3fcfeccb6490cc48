"""Spark gives what Polars gives, however the rows are spread, and leaves the events on the executors."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import orderest_sql as oe
from benchmarks import sites
from tests import messy, naive

pytest.importorskip("pyspark", reason="needs the spark extra")

from pyspark.errors import PythonException
from pyspark.sql import functions as sf
from pyspark.sql import types
from pyspark.sql.pandas.types import from_arrow_schema

from orderest_sql.engines.spark import tables, tasks
from orderest_sql.engines.spark.columns import arrow_schema, to_arrow

METHODS = ["bayes", "bic", "chi", "aic", "dirichlet"]
PER_USER = {"by": "user_id", "order_by": "ts"}
POOLED = {"session": "user_id", "order_by": "ts"}


@contextmanager
def partitioned(spark, n_partitions, rows_in_batch, part_bytes):
    wanted = {
        "spark.sql.shuffle.partitions": n_partitions,
        "spark.sql.execution.arrow.maxRecordsPerBatch": rows_in_batch,
    }
    before = {name: spark.conf.get(name) for name in wanted}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "PART_BYTES", part_bytes)
        try:
            for name, value in wanted.items():
                spark.conf.set(name, value)
            yield
        finally:
            for name, value in before.items():
                spark.conf.set(name, value)


def to_spark(spark, frame):
    table = frame.to_arrow().rename_columns([f"x{place}" for place in range(frame.width)])
    # Spark 3.5 takes neither large lists nor Arrow tables.
    fields = (
        f.with_type(pa.list_(f.type.value_type)) if pa.types.is_large_list(f.type) else f
        for f in table.schema
    )
    table = table.cast(pa.schema(fields))
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    if spark.version < "4":
        batches = table.cast(arrow_schema({field.name: field.dataType for field in schema})).to_batches()
        return spark.range(1, numPartitions=1).mapInArrow(lambda _: batches, schema).toDF(*frame.columns)
    return spark.createDataFrame(table, schema).toDF(*frame.columns)


def assert_same(result, expected):
    """The same columns and rows. Spark's come in no order."""
    assert result.columns == expected.columns

    def in_order(rows):
        def key(row):
            # Exact values come first, so rounding cannot change the order.
            lists = (value if isinstance(value, list) else [value] for value in row.values())
            return [naive.sort_key(values) for values in lists]

        return sorted(rows, key=key)

    messy.assert_rows(in_order(messy.plain(to_arrow(result))), in_order(messy.plain(expected)))


def assert_as_polars(function, events, frame, *arguments, **options):
    expected = function(frame, *arguments, **options)
    assert_same(function(events, *arguments, **options), expected)
    return expected


def in_spark_types(case):
    """Spark has no unsigned integers, enums or nanoseconds, and no order of rows."""

    def nearest(dtype):
        if isinstance(dtype, pl.Datetime):
            return pl.Datetime("us", dtype.time_zone)
        if dtype == pl.Time and not hasattr(types, "TimeType"):
            return pl.Duration("us")
        if isinstance(dtype, pl.Categorical | pl.Enum):
            return pl.String
        return {pl.UInt8: pl.Int16, pl.UInt64: pl.Decimal(20, 0)}.get(dtype.base_type(), dtype)

    columns = [column.alias("").cast(nearest(column.dtype)).alias(column.name) for column in case.frame]
    frame = pl.DataFrame([*columns, pl.Series("`nth` row", range(case.frame.height))])
    order_by = ["`nth` row" if key is oe.ROW_ORDER else key for key in case.order_by]
    return replace(case, frame=frame, order_by=order_by)


@pytest.fixture(scope="module")
def clicks():
    return oe.simulate(order=[0, 1, 2], n_states=3, n_groups=30, n_events=300)


@pytest.mark.parametrize("seed", range(messy.EVERY_TYPE + 6))
def test_messy_tables(spark, seed):
    case = in_spark_types(messy.case(seed))
    # The first round has every type in every role, and always a session. Later seeds leave roles out.
    layout = case.layout | ({"session": None} if seed % 5 == 4 else {})
    events = to_spark(spark, case.frame)
    depth = {"max_order": case.options["max_order"]}
    function, options = [
        (oe.order_scores, case.options),
        (oe.block_counts, depth),
        (oe.conditional_frequencies, depth),
        (oe.block_counts, depth | {"halves": True}),
    ][seed % 4]
    with partitioned(spark, *[(1, 20, 1), (3, 10_000, 1 << 24), (2, 50, 2000)][seed % 3]):
        assert_as_polars(
            oe.estimate_order, events, case.frame, case.state, **layout, **case.options, methods=METHODS
        )
        assert_as_polars(function, events, case.frame, case.state, **layout, **options)


@pytest.mark.parametrize("seed", [0, 3, 4, 10, 12, 16, 19, 21])
def test_a_model_of_a_messy_table(spark, seed):
    case = in_spark_types(messy.case(seed))
    layout = case.layout | ({"session": None} if seed % 5 == 4 else {})
    events, earlier = to_spark(spark, case.frame), case.frame.head(case.frame.height // 2)
    with partitioned(spark, 2, 50, 2000):
        model = assert_as_polars(oe.fit, to_spark(spark, earlier), earlier, case.state, **layout, max_order=2)
        assert_as_polars(oe.predict_next, events, case.frame, case.state, **layout, model=model)
        scored = oe.surprise(events, case.state, **layout, model=to_spark(spark, model))
        assert_same(scored, oe.surprise(case.frame, case.state, **layout, model=model))


def test_surprise_keeps_repeated_rows_and_columns_of_any_type(spark, clicks):
    rows, model = pl.concat([clicks.head(30), clicks.head(2)]), oe.fit(clicks, "page", **POOLED)
    events = to_spark(spark, rows).withColumn("extra", sf.struct("page"))
    scored = oe.surprise(events, "page", **POOLED, model=model).select("page", "extra", "bits").collect()
    expected = oe.surprise(rows, "page", **POOLED, model=model)["bits"].sort().to_list()
    assert sorted(row["bits"] for row in scored) == pytest.approx(expected)
    assert all(row["extra"]["page"] == row["page"] for row in scored)


@pytest.mark.parametrize("layout", [PER_USER, POOLED, {"by": "true_order", **POOLED}], ids=str)
def test_key_histories(spark, clicks, layout):
    with partitioned(spark, 2, 1000, 20_000):
        histories = assert_as_polars(
            oe.key_histories, to_spark(spark, clicks), clicks, "page", **layout, top=3
        )
    assert histories["k"].max() >= 2


def test_borrowing(spark):
    frame, _ = sites.visitors(1000, 20, sites.SITES[0], [0.3, 0.4, 0.3], np.random.default_rng(0))
    frame = frame.with_columns(pl.format("u{}", "user").alias("user"), pl.format("p{}", "page").alias("page"))
    layout = {"by": "user", "order_by": "t", "methods": "bayes"}
    with partitioned(spark, 3, 1000, 20_000):
        found = assert_as_polars(
            oe.estimate_order, to_spark(spark, frame), frame, "page", **layout, borrow=True
        )
    assert found["at_least"].sum() > oe.estimate_order(frame, "page", **layout)["at_least"].sum()


def test_order_mix(spark, clicks):
    assert_as_polars(oe.order_mix, to_spark(spark, clicks), clicks, "page", **PER_USER, max_order=3)


@pytest.mark.parametrize(
    ("layout", "by"), [(PER_USER, "user_id"), (POOLED, None)], ids=["per_user", "pooled"]
)
def test_from_counts(spark, clicks, layout, by):
    counts = oe.block_counts(clicks, "page", **layout, max_order=3, halves=True)
    for function in (oe.estimate_from_counts, oe.scores_from_counts):
        assert_as_polars(function, to_spark(spark, counts), counts, by=by, max_order=3)


@pytest.mark.parametrize("partitioning", [(1, 10_000, 1 << 24), (5, 1000, 50_000)], ids=str)
def test_msnbc(spark, data_dir, tmp_path, partitioning):
    frame = pl.read_parquet(data_dir / "msnbc.parquet", n_rows=40_000).sample(
        fraction=1, shuffle=True, seed=0
    )
    frame.write_parquet(tmp_path / "msnbc.parquet")
    events = spark.read.parquet(str(tmp_path / "msnbc.parquet")).repartition(partitioning[0])
    with partitioned(spark, *partitioning):
        assert_as_polars(oe.estimate_order, events, frame, "page", by="user", order_by="pos")
        assert_as_polars(oe.order_scores, events, frame, "page", session="user", order_by="pos")


@pytest.mark.parametrize(
    ("function", "layout", "n_rows"),
    [
        (oe.estimate_order, PER_USER, 0),
        (oe.estimate_order, {"order_by": "ts"}, 1),
        (oe.order_scores, POOLED, 6),
        (oe.key_histories, POOLED, 0),
        (oe.order_mix, PER_USER, 6),
        (oe.block_counts, {"order_by": "ts"}, 0),
    ],
)
def test_no_rows(spark, clicks, function, layout, n_rows):
    events = to_spark(spark, clicks).limit(0)
    assert assert_as_polars(function, events, clicks.clear(), "page", **layout).height == n_rows


@pytest.mark.parametrize("dtype", [pl.Null, pl.Int64])
def test_no_states(spark, clicks, dtype):
    frame = clicks.with_columns(page=pl.lit(None, dtype))
    pooled = assert_as_polars(oe.estimate_order, to_spark(spark, frame), frame, "page", **POOLED)
    assert pooled["n_skipped"].to_list() == [frame.height]


def test_names_that_spark_would_misread(spark, clicks):
    names = {"user_id": "Page", "ts": "a.`b` c", "true_order": "N_Events"}
    frame = clicks.rename(names).with_columns(c0=0, key_hash=1)
    layout = {"by": ["Page", "N_Events", "key_hash"], "order_by": "a.`b` c", "session": "c0"}
    estimates = assert_as_polars(oe.estimate_order, to_spark(spark, frame), frame, "page", **layout)
    assert estimates.columns[:4] == ["Page", "N_Events_by", "key_hash", "n_events"]


@pytest.mark.skipif(not hasattr(sf, "collate"), reason="this Spark has no collations")
def test_collated_text_is_compared_by_bytes_and_keeps_its_type(spark):
    frame = pl.DataFrame(
        {"user": list("aaaAAA"), "visit": list("xXxxXx"), "ts": range(6), "page": list("pPpPpp")}
    )
    collated = {name: sf.collate(name, "UTF8_LCASE") for name in ("user", "visit", "page")}
    events = to_spark(spark, frame).withColumns(collated)
    layout = {"by": "user", "session": "visit", "order_by": "ts"}
    assert_as_polars(oe.conditional_frequencies, events, frame, "page", **layout)
    estimates = oe.estimate_order(events, "page", **layout)
    assert estimates.schema["user"].dataType == events.schema["user"].dataType
    assert sorted(map(tuple, estimates.select("user", "n_states").collect())) == [("A", 2), ("a", 2)]


def test_text_that_is_not_utf8(spark):
    frame = pl.DataFrame(
        {"user": [b"\xff", b"\xfe"] * 4, "ts": range(8), "page": [b"\xc3", b"\xc3", b"\xc4", b"a"] * 2}
    )
    events = to_spark(spark, frame).withColumns(
        {name: sf.col(name).cast("string") for name in ("user", "page")}
    )
    layout = {"by": "user", "order_by": "ts"}
    estimates = oe.estimate_order(events, "page", **layout)
    assert dict(estimates.dtypes)["user"] == "string"
    assert_same(
        estimates.withColumn("user", sf.col("user").cast("binary")),
        oe.estimate_order(frame, "page", **layout),
    )


def test_the_call_reads_nothing(spark, clicks):
    events = to_spark(spark, clicks).withColumn(
        "page", sf.raise_error(sf.col("page").cast("string")).cast("int")
    )
    functions = (
        oe.estimate_order,
        oe.order_scores,
        oe.key_histories,
        oe.order_tests,
        oe.conditional_frequencies,
    )
    results = [function(events, "page", by="true_order", **POOLED) for function in functions]
    counts = oe.block_counts(events, "page", **POOLED)
    assert all(result.columns for result in [*results, oe.estimate_from_counts(counts, max_order=5)])
    with pytest.raises(Exception, match="USER_RAISED_EXCEPTION"):
        results[0].collect()


def test_a_task_takes_a_few_whole_keys_at_a_time(spark):
    rows = spark.range(10_000).select((sf.col("id") % 97).alias("key"))

    def describe(part, threads):
        return part.group_by("key").len().with_columns(part_size=part.height, threads=threads)

    types = dict.fromkeys(["key", "len", "part_size", "threads"], rows.schema["key"].dataType)
    with partitioned(spark, 2, 64, 8000):
        seen = pl.DataFrame(to_arrow(tasks.map_parts(rows, ["key"], tasks.on_whole_part(describe), types)))
    assert sorted(seen["key"]) == list(range(97))
    assert seen["len"].sum() == 10_000
    assert 400 < seen["part_size"].max() < 800
    assert set(seen["threads"]) == {1}


def test_the_rows_of_a_pooled_group_never_meet(spark, clicks, monkeypatch):
    """Not even if half of them have no session."""
    cut_pieces = tables.cut_pieces

    def cut_few_rows(part, *arguments):
        assert part.height < 2000
        return cut_pieces(part, *arguments)

    monkeypatch.setattr(tables, "cut_pieces", cut_few_rows)
    frame = clicks.with_columns(user_id=pl.when(pl.col("user_id") % 2 == 0).then("user_id"))
    with partitioned(spark, 2, 200, 20_000):
        pooled = assert_as_polars(oe.estimate_order, to_spark(spark, frame), frame, "page", **POOLED)
    assert pooled["n_skipped"].to_list() == [4500]


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (None, {"order_by": oe.ROW_ORDER}, "Spark keeps no order of rows"),
        (None, {"order_by": ["ts", oe.ROW_ORDER]}, "Spark keeps no order of rows"),
        (None, {"by": "User_ID"}, "Did you mean 'user_id'"),
        (None, {"gap": 30}, "has no unit"),
        (lambda events: events.withColumn("ts", sf.col("ts").cast("string")), {}, "is text"),
        (lambda events: events.withColumn("page", sf.array(sf.array("page"))), {}, "one plain value per row"),
        (lambda events: events.withColumn("page", sf.struct("page")), {}, "Select a field of it"),
        (lambda events: events.withColumn("page", sf.make_ym_interval()), {}, "interval year to month"),
        (lambda events: events.select("*", "page"), {}, "More than one column is named 'page'"),
        (lambda events: events.sparkSession.readStream.format("rate").load(), {}, "streaming"),
    ],
)
def test_wrong_calls_fail_at_the_call(spark, clicks, change, arguments, message):
    events = to_spark(spark, clicks.head())
    for function in (oe.estimate_order, oe.block_counts):
        with pytest.raises(oe.OrderestError, match=message):
            function(change(events) if change else events, "page", **PER_USER | arguments)


def test_unused_columns_may_be_of_any_type_and_name(spark, clicks):
    odd = sf.make_ym_interval().alias("odd")
    assert_as_polars(
        oe.estimate_order, to_spark(spark, clicks).select("*", odd, odd), clicks, "page", **PER_USER
    )


def test_bad_counts_fail_with_our_message(spark, clicks):
    counts = oe.block_counts(to_spark(spark, clicks), "page", **POOLED, max_order=2)
    with pytest.raises(PythonException, match="The counts stop at order 2"):
        oe.estimate_from_counts(counts, max_order=4).collect()
