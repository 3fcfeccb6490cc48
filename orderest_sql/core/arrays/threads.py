"""Running kernels side by side."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

SMALLEST_SHARE = 1 << 17


def in_parallel(work: Callable[[Task], Result], tasks: Sequence[Task], threads: int) -> Iterator[Result]:
    """`map` on several threads. After an error or Ctrl-C, no further task starts."""
    if threads <= 1 or len(tasks) <= 1:
        yield from map(work, tasks)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="orderest")
    try:
        yield from pool.map(work, tasks)
    finally:
        pool.shutdown(cancel_futures=True)


def shares(length: int, threads: int) -> list[slice]:
    """Equal slices of `length` items, one for each thread that it pays to start."""
    count = max(1, min(threads, length // SMALLEST_SHARE))
    return [slice(*ends) for ends in pairwise(length * i // count for i in range(count + 1))]
