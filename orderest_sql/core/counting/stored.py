"""A stored table of block counts, turned back into the windows that it stands for."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Integers
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.numbering import number
from orderest_sql.core.counting.runs import CUT, Sessions, line_up
from orderest_sql.core.counting.windows import Windows
from orderest_sql.errors import OrderestError

_HEAVIEST = 2**32 - 1
_USE_WHOLE_TABLE = (
    "Pass the whole block_counts table: filter it by group or by day, never by k, state or count."
)


class CountRows(NamedTuple):
    """The rows of a counts table, one group after another, with states as the table's codes."""

    offsets: Integers
    order: Array
    context_stops: Integers  # where each row's context ends in `contexts`
    contexts: Codes
    state: Codes
    counts: Array  # [row, column]: count, then count_first and count_second if the table has them

    def groups(self, start: int, stop: int) -> "CountRows":
        rows = slice(self.offsets[start], self.offsets[stop])
        offsets = self.offsets[start : stop + 1] - rows.start
        return CountRows(
            offsets,
            self.order[rows],
            self.context_stops[rows],
            self.contexts,
            self.state[rows],
            self.counts[rows],
        )


class StoredCounts:
    """The distinct blocks of some groups, by ascending order. Rows of the same block are summed.

    A block's `parent` is the block without its oldest state. Blocks with the same `context` share a number.
    """

    def __init__(self, rows: CountRows, n_codes: int, max_order: int) -> None:
        if rows.counts.sum(dtype=np.float64) > 2**53:  # beyond it, sums of floats are not exact
            raise OrderestError("The counts add up to more than 2**53. Pass them as block_counts made them.")
        self.max_order, n_groups = max_order, len(rows.offsets) - 1
        row_group = np.repeat(np.arange(n_groups), np.diff(rows.offsets))
        block, self.parent, self.oldest, self.order, self.group = _link(rows, row_group, n_codes)
        n_blocks = len(self.parent)
        sums = [np.bincount(block, column, n_blocks).astype(np.int64) for column in rows.counts.T]
        self.count, self.count_first, self.count_second = (
            sums if len(sums) == 3 else [sums[0], *[0 * sums[0]] * 2]
        )
        # The halves of separate tables do not add up to the halves of the whole.
        self.has_halves = np.full(n_groups, len(sums) == 3)
        self.has_halves[self.group[np.bincount(block, minlength=n_blocks) > 1]] = False

        self.levels = np.searchsorted(self.order, np.arange(max_order + 2))
        self.context = self._number_contexts(n_codes)
        samples = np.bincount(
            self.group * (max_order + 1) + self.order, self.count, n_groups * (max_order + 1)
        )
        self.n_scored = samples.reshape(n_groups, max_order + 1).astype(np.float64)
        self.n_events = self.n_scored[:, 0].astype(np.int64)
        self.n_states = np.bincount(self.group[: self.levels[1]], minlength=n_groups)
        # What no longer block accounts for started a run, or is of the highest order.
        longer = slice(self.levels[1], None)
        self.n_whole = self.count - np.bincount(self.parent[longer], self.count[longer], n_blocks).astype(
            np.int64
        )
        self.n_codes = n_codes
        self._check()

    def _number_contexts(self, n_codes: int) -> Integers:
        context, n_contexts = self.group.copy(), len(self.has_halves)
        for start, stop in zip(self.levels[1:-1], self.levels[2:], strict=True):
            codes, distinct = number(context[self.parent[start:stop]] * n_codes + self.oldest[start:stop])
            context[start:stop] = codes + n_contexts
            n_contexts += len(distinct)
        return context

    def _beginnings(self) -> Integers:
        """For each block above order 0, the block without its newest state. Refuses counts that lack it."""
        beginning, holder = np.full(len(self.parent), -1), self.group
        for low, start, stop in zip(self.levels, self.levels[1:], self.levels[2:], strict=False):
            inner = beginning[self.parent[start:stop]] if low else self.group[start:stop]
            listed = holder[low:start] * self.n_codes + self.oldest[low:start]
            codes, distinct = number(np.r_[listed, inner * self.n_codes + self.oldest[start:stop]])
            if len(distinct) > len(listed):
                raise OrderestError(f"In the counts, a context has no row of its own. {_USE_WHOLE_TABLE}")
            beginning[start:stop], holder = low + codes[len(listed) :], self.parent
        return beginning[self.levels[1] :]

    def _check(self) -> None:
        """Refuse what no sequence could have given. The kernels size their arrays on trust."""
        longer = slice(self.levels[1], None)

        def exceeds(shorter: Integers, count: Integers) -> bool:
            return bool((np.bincount(shorter, count[longer], len(count)) > count).any())

        if (self.n_whole < 0).any():
            raise OrderestError(
                f"In the counts, a block occurs more often than its own ending. {_USE_WHOLE_TABLE}"
            )
        if exceeds(self._beginnings(), self.count):
            raise OrderestError(
                f"In the counts, a block occurs more often than its own context. {_USE_WHOLE_TABLE}"
            )
        halves = self.count_first, self.count_second
        if (sum(halves) > self.count).any() or any(exceeds(self.parent[longer], half) for half in halves):
            raise OrderestError(
                "count_first and count_second do not fit the counts. Drop them, or count again."
            )
        # A run has one block fewer at each order, so the drop from order to order can never grow.
        n_runs = -np.diff(self.n_scored, axis=1)
        if (np.diff(n_runs, axis=1) > 0).any():
            deepest = int(self.order.max())
            if deepest < self.max_order:
                raise OrderestError(
                    f"The counts stop at order {deepest}, below max_order={self.max_order}. "
                    f"Pass max_order={deepest}, or count again with a higher one."
                )
            raise OrderestError(
                f"Some of the counts stop below max_order={self.max_order}, or rows are missing. "
                f"Pass the lowest max_order that any of them was made with. {_USE_WHOLE_TABLE}"
            )

    def windows(self, min_depth: int) -> Windows:
        blocks = np.flatnonzero((self.n_whole > 0) & (self.order >= min_depth))
        blocks = blocks[np.argsort(self.group[blocks], kind="stable")]
        ends = np.cumsum(self.order[blocks] + 2) - 1
        tape = np.full(ends[-1] + 1 if len(ends) else 0, CUT, np.int32)
        ancestor, at = blocks, ends - self.order[blocks]
        while len(ancestor):
            tape[at] = self.oldest[ancestor]
            goes_on = self.order[ancestor] > 0
            ancestor, at = self.parent[ancestor[goes_on]], at[goes_on] + 1

        # A count too large for one window's weight is spread over several.
        n_full, rest = np.divmod(self.n_whole[blocks] - 1, _HEAVIEST)
        starts = offsets_of(n_full + 1)
        weights = np.full(starts[-1], _HEAVIEST, np.uint32)
        weights[starts[:-1]] = rest + 1
        groups = np.arange(len(self.n_events) + 1)
        first_blocks = np.searchsorted(self.group[blocks], groups)
        sessions = Sessions(tape, np.r_[0, ends + 1][first_blocks], *np.zeros((3, len(groups) - 1), np.int64))
        return Windows(
            tape=line_up(sessions, groups[:-1], groups, self.n_codes).tape,
            ends=np.repeat(ends, n_full + 1).astype(np.uint32),
            weights=weights,
            spans=starts[first_blocks].astype(np.uint32),
            groups=groups.astype(np.uint32),
            n_states=self.n_states,
            n_scored=np.minimum(self.n_scored, self.n_scored[:, [min_depth]]),
        )


def _link(rows: CountRows, row_group: Integers, n_codes: int) -> list[Integers]:
    """Read the rows from the newest state back.

    Returns each row's block, then each block's parent, oldest state, order and group.
    """
    block, distinct = number(row_group * n_codes + rows.state)
    group, oldest = np.divmod(distinct, n_codes)
    levels = [(np.full(len(group), -1), oldest, np.zeros_like(group), group)]
    n_earlier, unread = 0, np.arange(len(block))
    while len(unread := unread[rows.order[unread] >= len(levels)]):
        older = rows.contexts[rows.context_stops[unread] - len(levels)]
        codes, distinct = number(block[unread].astype(np.int64) * n_codes + older)
        parent, oldest = np.divmod(distinct, n_codes)
        n_earlier, group = n_earlier + len(group), group[parent - n_earlier]
        block[unread] = codes + n_earlier
        levels.append((parent, oldest, np.full(len(group), len(levels)), group))
    return [block.astype(np.int64), *map(np.concatenate, zip(*levels, strict=True))]
