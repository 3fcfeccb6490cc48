"""A stored table of block counts, turned back into the windows that it stands for."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Integers, Reals, kernel, signed
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.numbering import find_slot
from orderest_sql.core.counting.runs import CUT, Sessions, line_up
from orderest_sql.core.counting.windows import Windows
from orderest_sql.errors import OrderestError

_HEAVIEST = 2**32 - 1
_USE_WHOLE_TABLE = (
    "Pass the whole block_counts table: filter it by group or by day, never by k, state or count."
)
_OUTNUMBERS_ENDING = f"In the counts, a block occurs more often than its own ending. {_USE_WHOLE_TABLE}"


class CountRows(NamedTuple):
    """A counts table, with states as the table's codes. Group g has `rows[offsets[g]:offsets[g + 1]]`."""

    offsets: Integers
    rows: Codes
    context_offsets: Integers  # where each row's context lies in `contexts`
    contexts: Codes
    state: Codes
    counts: Integers  # [column, row]: count, then count_first and count_second if the table has them

    def groups(self, start: int, stop: int) -> "CountRows":
        return self._replace(offsets=self.offsets[start : stop + 1])


class _Blocks(NamedTuple):
    """What `_link` fills in. Group g has blocks `offsets[g]` to `offsets[g + 1]`."""

    offsets: Integers
    links: Integers  # [block]: its parent, and its oldest state
    order: Codes
    beginning: Codes
    counts: Integers  # [column, block]
    has_repeats: Array  # [group]: whether a block has several rows


class StoredCounts:
    """The distinct blocks of some groups, one group after another. Rows of the same block are summed.

    A block comes after its `parent`, the block without its oldest state. Its `beginning` is the block without
    its newest. Both are -1 at order 0.
    """

    def __init__(self, rows: CountRows, n_codes: int, max_order: int) -> None:
        self.max_order, self.n_codes = max_order, n_codes
        blocks = _blocks_of(rows)
        self.blocks, self.parent, self.order = blocks, blocks.links[:, 0], blocks.order
        with_halves = len(blocks.counts) > 1
        halves = blocks.counts[1:] if with_halves else np.zeros((2, len(self.order)), np.int64)
        self.count, self.count_first, self.count_second = blocks.counts[0], halves[0], halves[1]
        # The halves of separate tables do not add up to the halves of the whole.
        self.has_halves = ~blocks.has_repeats & with_halves

        unpreceded, unfollowed = blocks.counts.copy(), self.count.copy()
        self.n_scored = np.zeros((len(self.has_halves), max_order + 1))
        self.n_states = np.zeros(len(self.has_halves), np.int64)
        _subtract(blocks, unpreceded, unfollowed, self.n_scored, self.n_states)
        self.n_events = self.n_scored[:, 0].astype(np.int64)
        # What no longer block accounts for started a run, or is of the highest order.
        self.n_whole = unpreceded[0]
        self._check(unpreceded[1:], unfollowed)

    @property
    def group(self) -> Integers:
        return np.repeat(np.arange(len(self.n_events)), np.diff(self.blocks.offsets))

    @property
    def context(self) -> Integers:
        """A number that the blocks of a group with the same context share."""
        return np.where(self.order == 0, self.group + len(self.order), self.blocks.beginning)

    def _check(self, unpreceded_halves: Integers, unfollowed: Integers) -> None:
        """Refuse what no sequence could have given. The kernels size their arrays on trust."""
        if (self.n_whole < 0).any():
            raise OrderestError(_OUTNUMBERS_ENDING)
        if ((self.blocks.beginning < 0) & (self.order > 0)).any():
            raise OrderestError(f"In the counts, a context has no row of its own. {_USE_WHOLE_TABLE}")
        if (unfollowed < 0).any():
            raise OrderestError(
                f"In the counts, a block occurs more often than its own context. {_USE_WHOLE_TABLE}"
            )
        if (self.count_first + self.count_second > self.count).any() or (unpreceded_halves < 0).any():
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
        places = offsets_of(self.order[blocks] + 2)
        tape = np.full(places[-1], CUT, np.int32)
        _spell(self.blocks.links, blocks, places, tape)

        # A count too large for one window's weight is spread over several.
        n_full, rest = np.divmod(self.n_whole[blocks] - 1, _HEAVIEST)
        starts = offsets_of(n_full + 1)
        weights = np.full(starts[-1], _HEAVIEST, np.uint32)
        weights[starts[:-1]] = rest + 1
        groups = np.arange(len(self.n_events) + 1)
        first_blocks = np.searchsorted(blocks, self.blocks.offsets)
        sessions = Sessions(tape, places[first_blocks], *np.zeros((3, len(groups) - 1), np.int64))
        return Windows(
            tape=line_up(sessions, groups[:-1], groups, self.n_codes).tape,
            ends=np.repeat(places[1:] - 1, n_full + 1).astype(np.uint32),
            weights=weights,
            offsets=starts[first_blocks].astype(np.uint32),
            n_states=self.n_states,
            n_scored=np.minimum(self.n_scored, self.n_scored[:, [min_depth]]),
        )


def _blocks_of(rows: CountRows) -> _Blocks:
    sizes = np.diff(rows.offsets)
    n_rows = int(sizes.sum())
    blocks = _Blocks(
        np.zeros_like(rows.offsets),
        np.empty((n_rows, 2), np.int64),
        np.empty(n_rows, np.int32),
        np.empty(n_rows, np.int32),
        np.zeros((len(rows.counts), n_rows), np.int64),
        np.zeros(len(sizes), np.bool_),
    )
    # A group's hash table is at most a third full.
    bits = np.log2(3 * sizes + 2).astype(np.int64) + 1
    if not _link(rows, bits, np.empty(1 << bits.max(), np.int32), blocks):
        raise OrderestError(_OUTNUMBERS_ENDING)
    n = blocks.offsets[-1]
    return blocks._replace(
        links=blocks.links[:n],
        order=blocks.order[:n],
        beginning=blocks.beginning[:n],
        counts=np.ascontiguousarray(blocks.counts[:, :n]),
    )


@kernel
def _link(rows: CountRows, bits: Integers, space: Codes, out: _Blocks) -> bool:
    """Find each row's block from its newest state back, in a hash table of its group's own.

    Gives up if a group has more blocks than rows, as some block's ending then has no row.
    """
    links, n_blocks = out.links, 0
    for group in range(len(bits)):
        table, start, stop = space[: 1 << bits[group]], rows.offsets[group], rows.offsets[group + 1]
        table.fill(-1)
        for row in rows.rows[start:stop]:
            block, oldest, context_stop = -1, signed(rows.state[row]), rows.context_offsets[row + 1]
            for k in range(context_stop - rows.context_offsets[row] + 1):
                if k:
                    oldest = signed(rows.contexts[context_stop - k])
                slot = find_slot(block, oldest, links, table, bits[group])
                if table[slot] < 0:
                    if n_blocks - out.offsets[group] == stop - start:
                        return False
                    links[n_blocks, 0], links[n_blocks, 1], out.order[n_blocks] = block, oldest, k
                    table[slot] = n_blocks
                    n_blocks += 1
                block = signed(table[slot])
            out.has_repeats[group] |= out.counts[0, block] > 0
            for column in range(len(rows.counts)):
                out.counts[column, block] += rows.counts[column, row]
        out.offsets[group + 1] = n_blocks
        for block in range(out.offsets[group], n_blocks):
            parent, oldest = links[block, 0], links[block, 1]
            out.beginning[block] = -1
            if parent >= 0:
                inner = signed(out.beginning[parent])
                out.beginning[block] = table[find_slot(inner, oldest, links, table, bits[group])]
    return True


@kernel
def _subtract(
    blocks: _Blocks, unpreceded: Integers, unfollowed: Integers, n_scored: Reals, n_states: Integers
) -> None:
    """Take each block's counts from its parent's and its beginning's, and add up each group's samples."""
    for group in range(len(n_states)):
        for block in range(blocks.offsets[group], blocks.offsets[group + 1]):
            parent, beginning, count = (
                blocks.links[block, 0],
                blocks.beginning[block],
                blocks.counts[0, block],
            )
            n_scored[group, blocks.order[block]] += count
            n_states[group] += parent < 0
            if beginning >= 0:
                unfollowed[beginning] -= count
            if parent >= 0:
                for column in range(len(unpreceded)):
                    unpreceded[column, parent] -= blocks.counts[column, block]


@kernel
def _spell(links: Integers, blocks: Integers, places: Integers, tape: Codes) -> None:
    """Write each block's states on the tape, oldest first, after the mark at its place."""
    for i in range(len(blocks)):
        block = blocks[i]
        for at in range(places[i] + 1, places[i + 1]):
            block, tape[at] = links[block, 0], links[block, 1]
