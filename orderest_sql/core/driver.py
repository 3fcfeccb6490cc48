"""Running an analysis over all groups, a batch at a time, on several threads."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import cast

import numpy as np

from orderest_sql import progress
from orderest_sql.core.analysis import Analysis, Learner, Names, NeedsNames, Result
from orderest_sql.core.arrays.jit import Integers
from orderest_sql.core.arrays.threads import SMALLEST_SHARE, in_parallel, lending
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.equal_groups import once_for_equal_groups
from orderest_sql.errors import OrderestError

# In rows. A batch is large enough to hide Python's overhead, and small enough to stay in cache.
SMALLEST_BATCH, LARGEST_BATCH = 1 << 15, 1 << 18
# A batch this large runs alone, which bounds memory, and shares its own work among the threads.
HUGE_BATCH = 1 << 22
# Places on a tape, which can be twice as long as its group, are 32-bit.
LARGEST_GROUP = 10**9


def analyse(
    analysis: Analysis,
    offsets: Integers,
    load: Callable[[int, int], Source],
    threads: int,
    names: Callable[[], Names] | None = None,
) -> Iterator[tuple[int, Result]]:
    """Each batch's first group and result, in order.

    Group g has rows `offsets[g]` to `offsets[g + 1]`, and `load(start, stop)` prepares those groups.
    """
    n_rows = int(offsets[-1])
    size = min(max(n_rows // (2 * threads), SMALLEST_BATCH), LARGEST_BATCH)
    # Cutting on both sides of every group that holds a boundary keeps a huge group to itself.
    holders = np.searchsorted(offsets, np.arange(size, n_rows, size), side="right")
    large = holders[offsets[holders] - offsets[holders - 1] > size]
    batches = list(pairwise(np.unique(np.r_[0, holders, large - 1, len(offsets) - 1]).tolist()))

    known = names() if names and isinstance(analysis, NeedsNames) else None

    def rows_in(batch: tuple[int, int]) -> int:
        return int(offsets[batch[1]] - offsets[batch[0]])

    def runs_alone(batch: tuple[int, int]) -> bool:
        return rows_in(batch) > (HUGE_BATCH if len(batches) > 1 else SMALLEST_SHARE)

    def run(batch: tuple[int, int]) -> tuple[tuple[int, int], Result]:
        with lending(threads if runs_alone(batch) else 1):
            if known and isinstance(analysis, NeedsNames):
                own = known._replace(groups=known.groups[slice(*batch)])
                return batch, analysis.with_names(cast(Lineup, load(*batch)), own)
            return batch, per_batch(load(*batch))

    if max(map(rows_in, batches), default=0) > LARGEST_GROUP:
        raise OrderestError(
            f"A group has more than {LARGEST_GROUP:,} rows. Split it with by, "
            "or count it with block_counts and pass those to estimate_from_counts."
        )
    per_batch: Callable[[Source], Result] = partial(once_for_equal_groups, analysis)
    if isinstance(analysis, Learner):
        if n_rows > LARGEST_GROUP:
            raise OrderestError(f"Groups can be pooled up to {LARGEST_GROUP:,} rows. Pass a sample of them.")
        # What was learnt may tell states apart, so groups that differ only in those are no longer equal.
        per_batch, pooled_rows = analysis.learn(cast(Lineup, load(0, len(offsets) - 1)))
        if pooled_rows:
            yield 0, pooled_rows
    for alone, alike in groupby(batches, runs_alone):
        for (start, stop), result in in_parallel(run, list(alike), 1 if alone else threads):
            progress.report("Estimating", int(offsets[stop]), n_rows)
            yield start, result
