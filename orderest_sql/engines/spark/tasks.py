"""Running Polars code on the executors, on many keys at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf
from pyspark.sql import types as st

from orderest_sql.engines.spark.columns import Types, arrow_schema, bytewise
from orderest_sql.pipeline.arrow import to_frame

# Far below what one machine would take at a time, since an executor runs a Python process on every core.
PART_BYTES = 1 << 24
ROWS_IN_BATCH = 1 << 16
_HASH = "key_hash"

Work = Callable[[Iterator[pl.DataFrame], int], pl.DataFrame]
"""Takes the batches of one part, and the number of threads to use."""


def map_parts(rows: DataFrame, keys: Sequence[str], work: Work, types: Types) -> DataFrame:
    """Stack what `work` gives for each part of the rows. Rows with equal keys are in the same part.

    Text is returned as bytes. No batch is empty, except that without keys there is always one part.
    """
    types = {name: bytewise(kind) for name, kind in types.items()}
    given = arrow_schema({field.name: field.dataType for field in rows.schema})
    returned, part_bytes = arrow_schema(types), PART_BYTES

    def as_frame(batch: pa.RecordBatch) -> pl.DataFrame:
        return to_frame(pa.table(batch.drop_columns(_HASH)).cast(given))

    def parts(batches: Iterable[pa.RecordBatch]) -> Iterator[Iterator[pl.DataFrame]]:
        number = None
        for number, part in groupby(_numbered_by_part(batches, part_bytes), itemgetter(0)):  # noqa: B007
            yield (as_frame(batch) for _, batch in part)
        if number is None and not keys:
            yield iter([to_frame(given.empty_table())])

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        assert context is not None
        for part in parts(batches):
            for result in work(part, context.cpus()).iter_slices(ROWS_IN_BATCH):
                yield from result.to_arrow().cast(returned).to_batches()

    schema = st.StructType([st.StructField(name, kind) for name, kind in types.items()])
    return _gathered(rows, keys).mapInArrow(task, schema)


def on_whole_part(work: Callable[[pl.DataFrame, int], pl.DataFrame]) -> Work:
    return lambda batches, threads: work(pl.concat(batches, rechunk=True), threads)


def _gathered(rows: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Equal keys side by side, so that Spark does the spilling and a task can take a few at a time."""
    if keys:
        # One integer sorts faster than the keys would. Keys that share a hash merely share a part.
        return rows.repartition(*keys).withColumn(_HASH, sf.xxhash64(*keys)).sortWithinPartitions(_HASH)
    # Spark starts no task for an empty table, so add a row, which its null hash marks as ours.
    filler = rows.sparkSession.range(1).select(sf.lit(None).cast("long").alias(_HASH))
    hashed = rows.withColumn(_HASH, sf.lit(0).cast("long"))
    return hashed.unionByName(filler, allowMissingColumns=True).repartition(1)


def _numbered_by_part(
    batches: Iterable[pa.RecordBatch], part_bytes: int
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Once a part is full, it ends where its last key does."""
    part = size = last_hash = 0
    for batch in batches:
        if batch[_HASH].null_count:
            batch = batch.filter(batch[_HASH].is_valid())
        hashes = batch[_HASH].to_numpy()
        if not len(hashes):
            continue
        if size >= part_bytes and hashes[-1] != last_hash:
            if n_same := int(np.searchsorted(hashes, last_hash, side="right")):
                yield part, batch[:n_same]
            part, size, batch = part + 1, 0, batch[n_same:]
        yield part, batch
        size, last_hash = size + batch.nbytes, hashes[-1]
