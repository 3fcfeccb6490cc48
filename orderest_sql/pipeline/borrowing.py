"""The first pass of an analysis that borrows."""

from collections.abc import Callable

import polars as pl

from orderest_sql.core.analysis import Analysis
from orderest_sql.core.estimators.borrowing import Borrowing
from orderest_sql.core.estimators.borrowing.sample import SAMPLE_SIZE, Sampling


def informed(analysis: Analysis, run: Callable[[Analysis], pl.DataFrame], threads: int) -> Analysis:
    """What is left to run. `run` analyses the table, and may keep only the rows that sort first."""
    if not isinstance(analysis, Borrowing):
        return analysis
    sampling = Sampling(analysis.min_events)
    names = list(sampling.schema)
    rows = run(sampling).select(names).sort(names).head(SAMPLE_SIZE + 1)
    return analysis.informed_by({name: rows[name].to_numpy() for name in names}, threads)
