"""Running kernels side by side."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import TypeVar

import numpy as np

from orderest_sql.core.arrays.jit import Array

Task = TypeVar("Task")
Result = TypeVar("Result")

SMALLEST_SHARE = 1 << 17
# Each task on one group holds working arrays as long as the group.
MOST_FOR_ONE_GROUP = 4

_lent = ContextVar("lent", default=1)


def in_parallel(
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int, wait: bool = True
) -> Iterator[Result]:
    """`map` on several threads. After an error or Ctrl-C, no further task starts."""
    if threads <= 1 or len(tasks) <= 1:
        yield from map(work, tasks)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="orderest")
    try:
        yield from pool.map(work, tasks)
    finally:
        pool.shutdown(wait, cancel_futures=True)


@contextmanager
def lending(threads: int) -> Iterator[None]:
    """Around the analysis of one large group, which would leave these threads idle."""
    token = _lent.set(min(threads, MOST_FOR_ONE_GROUP))
    try:
        yield
    finally:
        _lent.reset(token)


def lent() -> int:
    return _lent.get()


def side_by_side(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`map` on the threads that are lent. Tasks can be long, so Ctrl-C does not wait for them."""
    threads = lent()

    def run(task: Task) -> Result:
        with lending(threads):
            return work(task)

    return list(in_parallel(run if threads > 1 else work, tasks, threads, wait=False))


def shared_out(work: Callable[[slice], Result], offsets: Array) -> list[Result]:
    """`side_by_side` over slices of some items, of about equal size. Item i starts at `offsets[i]`."""
    # Equal sizes can take unequal times, so each thread gets several.
    inner = [share.start for share in shares(int(offsets[-1]), 8 * lent() if lent() > 1 else 1)[1:]]
    bounds = [0, *np.searchsorted(offsets, np.array(inner, offsets.dtype)).tolist(), len(offsets) - 1]
    return side_by_side(work, [slice(*ends) for ends in pairwise(bounds)])


def shares(length: int, threads: int) -> list[slice]:
    """Equal slices of `length` items, one for each thread that it pays to start."""
    count = max(1, min(threads, length // SMALLEST_SHARE))
    return [slice(*ends) for ends in pairwise(length * i // count for i in range(count + 1))]
