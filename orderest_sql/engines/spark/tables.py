"""Spark DataFrames as tables. Every result is a plan: nothing runs, or reaches the driver, at the call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import and_, or_

import polars as pl
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sf
from pyspark.sql.types import DoubleType, IntegerType, LongType, NullType

from orderest_sql.core.analysis import Analysis, Learner
from orderest_sql.core.estimators.borrowing.sample import SAMPLE_SIZE
from orderest_sql.core.estimators.order_mix import OrderMix
from orderest_sql.engines.spark.columns import Types, arrow_schema, bytewise, to_arrow, value_types
from orderest_sql.engines.spark.pieces import analyse_pieces, cut_pieces, piece_types
from orderest_sql.engines.spark.tasks import map_parts, on_whole_part
from orderest_sql.errors import OrderestError
from orderest_sql.layout import Layout, key_names, present_columns
from orderest_sql.pipeline import counts, scoring
from orderest_sql.pipeline.arrow import to_frame
from orderest_sql.pipeline.borrowing import informed
from orderest_sql.pipeline.count_columns import COUNTS, FREQUENCIES, HALVES
from orderest_sql.pipeline.frames import analyse_frame
from orderest_sql.pipeline.model_table import PREDICTION, Model, prediction_keys
from orderest_sql.pipeline.results import mix_frame
from orderest_sql.pipeline.stored import analyse_counts, counts_columns

_STRAY_SHARES = 256


class SparkTable:
    """Works under column names of its own, since Spark parses dots and backticks, and ignores case."""

    def __init__(self, frame: DataFrame, wanted: Sequence[str]) -> None:
        if frame.isStreaming:
            raise OrderestError(
                "A streaming DataFrame has no end, so its groups are never whole. "
                "Read the table with spark.read, or make the call inside foreachBatch."
            )
        fields = frame.schema.fields
        self.names = names = [field.name for field in fields]
        wanted = present_columns(names, wanted)
        self.frame = frame.toDF(*(f"c{place}" for place in range(len(names))))
        self.aliases = {name: f"c{place}" for place, name in enumerate(names)}
        types = {field.name: field.dataType for field in fields if field.name in wanted}
        empty = to_frame(arrow_schema(types).empty_table())
        self.schema: Mapping[str, pl.DataType] = dict.fromkeys(names, pl.Null()) | dict(empty.schema)
        # Arrow cannot convert lists of a column that has no type.
        self.types = {name: IntegerType() if kind == NullType() else kind for name, kind in types.items()}

    def unlisted(self, layout: Layout) -> "SparkTable":
        state = self.aliases[layout.state]
        numbered = self.frame.withColumn("number", sf.monotonically_increasing_id())
        rows = numbered.select("*", sf.posexplode(state).alias("step", "state")).withColumn(
            state, sf.col("state")
        )
        added = [layout.list_number, layout.list_step]
        return SparkTable(rows.drop("state").toDF(*self.names, *added), [*self.types, *added])

    def analyse(self, layout: Layout, analysis: Analysis) -> DataFrame:
        values = value_types(analysis.schema, self.types[layout.state])
        return self._in_kind(self._analyse(layout, analysis), layout.by, values)

    def order_mix(self, layout: Layout, mix: OrderMix) -> DataFrame:
        per_group = self._analyse(layout, mix.per_group)
        tally = per_group.groupBy(*mix.per_group.schema).agg(sf.count("*").alias("n_groups"))
        values = value_types(mix.schema)
        shares = map_parts(tally, (), on_whole_part(lambda part, _: mix_frame(mix, part)), values)
        return self._in_kind(shares, (), values)

    def analyse_counts(self, by: Sequence[str], analysis: Analysis, max_order: int) -> DataFrame:
        keys, values = self._key_types(by), value_types(analysis.schema)
        own = [name for name in counts_columns(self.schema, by) if name not in by]
        rows = self._select(by, own)
        work = on_whole_part(
            lambda part, threads: analyse_counts(part, [*keys], analysis, max_order, threads)
        )
        return self._in_kind(map_parts(rows, [*keys], work, keys | values), by, values)

    def block_counts(self, layout: Layout, max_order: int, halves: bool) -> DataFrame:
        values = value_types(COUNTS | (HALVES if halves else {}), self.types[layout.state])
        return self._in_kind(self._block_counts(layout, max_order, halves), layout.by, values)

    def conditional_frequencies(self, layout: Layout, max_order: int) -> DataFrame:
        context = Window.partitionBy(*self._key_types(layout.by), "k", "context")
        frequencies = (
            self._block_counts(layout, max_order, halves=False)
            .withColumn("context_count", sf.sum("count").over(context))
            .withColumn("frequency", sf.col("count") / sf.col("context_count"))
        )
        return self._in_kind(
            frequencies, layout.by, value_types(COUNTS | FREQUENCIES, self.types[layout.state])
        )

    def surprise(self, layout: Layout, model: Model) -> DataFrame:
        rows, ours = self._events(layout)
        tree, types = model.tree.with_text_as_bytes(), self._key_types(layout.columns)

        def work(part: pl.DataFrame, _: int) -> pl.DataFrame:
            return scoring.surprise(part.lazy(), ours, tree).select(*types, "bits").unique([*types]).collect()

        # Other columns may be of any type, so they stay behind. Rows that agree in ours have the same bits.
        bits = map_parts(rows, [*ours.by, *ours.session], on_whole_part(work), types | {"bits": DoubleType()})
        bits = bits.toDF(*(f"read_{name}" for name in types), "bits")
        same = (
            sf.col(name).cast(bytewise(kind)).eqNullSafe(sf.col(f"read_{name}"))
            for name, kind in types.items()
        )
        return (
            self.frame.join(bits, reduce(and_, same), "left")
            .select(*self.frame.columns, "bits")
            .toDF(*self.names, "bits")
        )

    def predict_next(self, layout: Layout, model: Model, top: int) -> DataFrame:
        rows, ours = self._events(layout)
        state, theirs = self.types[layout.state], model.rows.schema["state"]
        if theirs.is_numeric() and theirs != self.schema[layout.state]:
            state = LongType() if theirs.is_integer() else DoubleType()
        tree, keys = model.tree.with_text_as_bytes(), prediction_keys(layout)
        values = value_types(PREDICTION, state)
        types = self._key_types(keys) | values
        work = on_whole_part(
            lambda part, _: scoring.predict_next(part.lazy(), ours, tree, top).select(*types).collect()
        )
        return self._in_kind(map_parts(rows, [*ours.by, *ours.session], work, types), keys, values)

    def collect(self, names: Sequence[str]) -> pl.DataFrame:
        return to_frame(to_arrow(self.frame.select([self.aliases[name] for name in names]).toDF(*names)))

    def scan(self) -> None:
        return None

    def cut(self, layout: Layout) -> None:
        return None

    def _first_rows(self, layout: Layout, sampling: Analysis) -> pl.DataFrame:
        """Only the sample reaches the driver."""
        rows = self._analyse(layout, sampling).select(*sampling.schema)
        return to_frame(to_arrow(rows.orderBy(*sampling.schema).limit(SAMPLE_SIZE + 1)))

    def _analyse(self, layout: Layout, analysis: Analysis) -> DataFrame:
        analysis = informed(analysis, lambda first: self._first_rows(layout, first), pl.thread_pool_size())
        types = self._key_types(layout.by) | value_types(analysis.schema, self.types[layout.state])
        rows, layout = self._events(layout)
        apart = () if isinstance(analysis, Learner) else layout.by
        if not layout.session and apart == layout.by:
            work = on_whole_part(lambda part, threads: analyse_frame(part, layout, analysis, threads))
            return map_parts(rows, layout.by, work, types)
        # Sessions are cut wherever they fall, so no size need be known, and a huge group's rows never meet.
        pieces = map_parts(
            rows,
            [*layout.by, *layout.session],
            on_whole_part(lambda part, threads: cut_pieces(part, layout, threads)),
            piece_types({field.name: field.dataType for field in rows.schema}, layout),
        )
        return map_parts(
            pieces,
            apart,
            lambda batches, threads: analyse_pieces(batches, layout, analysis, threads),
            types,
        )

    def _block_counts(self, layout: Layout, max_order: int, halves: bool) -> DataFrame:
        kinds = COUNTS | (HALVES if halves else {})
        types = self._key_types(layout.by) | value_types(kinds, self.types[layout.state])
        rows, layout = self._events(layout)
        work = on_whole_part(
            lambda part, _: counts.block_counts(part.lazy(), layout, max_order, halves).collect()
        )
        # The counts of sessions add up, but the middle of a group shows only in the whole of it.
        if halves or not layout.session:
            return map_parts(rows, layout.by, work, types)
        partial = map_parts(rows, [*layout.by, *layout.session], work, types)
        return partial.groupBy(*layout.by, "k", "context", "state").agg(sf.sum("count").alias("count"))

    def _events(self, layout: Layout) -> tuple[DataFrame, Layout]:
        """The columns that are read, and their layout, under our names."""
        if layout.row_order:
            raise OrderestError(
                "Spark keeps no order of rows, so ROW_ORDER would differ from run to run. Pass a column in "
                "its place, such as an event id, or number the rows where their order is still known."
            )
        rows = self._select(layout.columns)
        by, order_by, session = (
            tuple(self.aliases[name] for name in names)
            for names in (layout.by, layout.order_by, layout.session)
        )
        if session:
            # Rows with no session are only counted as skipped. Share them out, or one task would get all.
            absent = [sf.isnull(name) for name in session]
            absent += [
                sf.isnan(self.aliases[name]) for name in layout.session if self.schema[name].is_float()
            ]
            share = sf.when(reduce(or_, absent), sf.pmod(sf.hash(*order_by), _STRAY_SHARES)).otherwise(0)
            rows, session = rows.withColumn("share", share), (*session, "share")
        return rows, replace(
            layout, state=self.aliases[layout.state], by=by, order_by=order_by, session=session
        )

    def _select(self, aliased: Sequence[str], named: Sequence[str] = ()) -> DataFrame:
        names = {name: self.aliases[name] for name in aliased} | {name: name for name in named}
        return self.frame.select(
            [
                sf.col(self.aliases[name]).cast(bytewise(self.types[name])).alias(new_name)
                for name, new_name in names.items()
            ]
        )

    def _key_types(self, by: Sequence[str]) -> Types:
        return {self.aliases[name]: self.types[name] for name in by}

    def _in_kind(self, result: DataFrame, by: Sequence[str], values: Types) -> DataFrame:
        """The result with the caller's names and types."""
        types = self._key_types(by) | values
        # By name, since Spark 4.0 drops the collation from a type that is given as an object.
        typed = result.select([sf.col(name).cast(kind.simpleString()) for name, kind in types.items()])
        return typed.toDF(*key_names(by, values), *values)
