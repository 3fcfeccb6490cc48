"""A number for the block that ends at each place of a tape, for work that follows the events in time."""

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Integers, kernel
from orderest_sql.core.arrays.numbering import find_slot
from orderest_sql.core.counting.runs import Lineup


class Blocks:
    """`blocks[k][at]` numbers the order-k block that ends at `at`, or is negative if the run is too short.

    Each group's numbers start from 0. Order -1 is the empty block, so the context of order k that an event
    at `at` follows is always `blocks[k - 1][at - 1]`.
    """

    def __init__(self, lineup: Lineup, deepest: Integers) -> None:
        """Each group is numbered up to its `deepest` order."""
        self._by_order = [np.zeros_like(lineup.tape), lineup.tape]
        longest = int(np.diff(lineup.offsets).max(initial=0))
        pairs, space = np.empty((longest, 2), np.int64), np.empty(4 * longest + 2, np.int32)
        for k in range(1, int(deepest.max(initial=0)) + 1):
            self._by_order.append(np.empty_like(lineup.tape))
            _extend(lineup, np.flatnonzero(deepest >= k), self[k - 1], pairs, space, self[k])

    def __getitem__(self, k: int) -> Codes:
        return self._by_order[k + 1]


@kernel
def _extend(
    lineup: Lineup, groups: Integers, shorter: Codes, pairs: Integers, space: Codes, out: Codes
) -> None:
    """Number the pairs of a shorter block and the next state as they appear, through a hash table."""
    for group in groups:
        start, stop, bits, n_blocks = lineup.offsets[group], lineup.offsets[group + 1], 1, 0
        while 1 << bits < 2 * (stop - start):
            bits += 1
        table = space[: 1 << bits]
        table.fill(-1)
        for at in range(start, stop):
            if lineup.tape[at] < 0 or shorter[at - 1] < 0:
                out[at] = -1
                continue
            slot = find_slot(shorter[at - 1], lineup.tape[at], pairs, table, bits)
            if table[slot] < 0:
                pairs[n_blocks, 0], pairs[n_blocks, 1] = shorter[at - 1], lineup.tape[at]
                table[slot], n_blocks = n_blocks, n_blocks + 1
            out[at] = table[slot]
