"""Analysing a table that arrives in batches, in memory if it fits and part by part if not."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

import numpy as np
import polars as pl

from orderest_sql.core.analysis import Analysis, Learner
from orderest_sql.layout import Layout
from orderest_sql.pipeline import encoding
from orderest_sql.pipeline.frames import analyse_frame
from orderest_sql.pipeline.partitions import Part, partitions
from orderest_sql.pipeline.sessions import Cut, Joined, cut_part, join_parts
from orderest_sql.pipeline.stored import analyse_counts


def analyse_stream(
    batches: Iterable[pl.DataFrame], layout: Layout, analysis: Analysis, threads: int
) -> pl.DataFrame:
    """As `analyse_frame`. There must be a batch, even if it is empty."""
    apart = () if isinstance(analysis, Learner) else layout.by

    def analyse_part(part: Part) -> pl.DataFrame:
        if part.fits or not (layout.session or (layout.by and not apart)):
            return analyse_frame(part.collect(), layout, analysis, threads)
        return cut_stream(part.batches, layout, threads).analyse(analysis)

    with closing(partitions(batches, apart)) as parts:
        return _merged(list(map(analyse_part, parts)), len(layout.by), threads)


def analyse_counts_stream(
    batches: Iterable[pl.DataFrame], by: Sequence[str], analysis: Analysis, max_order: int, threads: int
) -> pl.DataFrame:
    with closing(partitions(batches, by)) as parts:
        results = [analyse_counts(part.collect(), by, analysis, max_order, threads) for part in parts]
    return _merged(results, len(by), threads)


def cut_stream(batches: Iterable[pl.DataFrame], layout: Layout, threads: int) -> Cut:
    if layout.row_order:
        layout = layout.with_row_column()
        batches = _numbered(batches, layout.order_by[-1])

    def read() -> Joined:
        with closing(partitions(batches, [*layout.by, *layout.session], seed=1 << 16)) as parts:
            return join_parts((cut_part(part.collect(), layout, threads) for part in parts), threads)

    return Cut(read, layout, threads)


def _numbered(batches: Iterable[pl.DataFrame], name: str) -> Iterator[pl.DataFrame]:
    start = 0
    for batch in batches:
        yield batch.hstack([pl.Series(name, np.arange(start, start + batch.height))])
        start += batch.height


def _merged(results: list[pl.DataFrame], n_keys: int, threads: int) -> pl.DataFrame:
    merged = pl.concat(results)
    if len(results) == 1 or merged.is_empty():
        return merged
    ranks = encoding.joint_ranks(merged, merged.columns[:n_keys], threads)
    return encoding.rows_at(merged, merged.columns, np.argsort(ranks.codes, kind="stable"))
