"""A number for the block that ends at each place of a tape, for work that follows the events in time."""

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Integers, kernel, unsigned
from orderest_sql.core.counting.runs import Lineup


class Blocks:
    """`blocks[k][at]` numbers the order-k block that ends at `at`, or is negative if the run is too short.

    Each group's numbers start from 0. Order -1 is the empty block, so the context of order k that an event
    at `at` follows is always `blocks[k - 1][at - 1]`.
    """

    def __init__(self, lineup: Lineup, deepest: Integers) -> None:
        """Each group is numbered up to its `deepest` order."""
        self._by_order = [np.zeros_like(lineup.tape), lineup.tape]
        n_slots = 4 * int(np.diff(lineup.offsets).max(initial=0))
        keys, numbers = np.empty(n_slots, np.int64), np.empty(n_slots, np.int32)
        for k in range(1, int(deepest.max(initial=0)) + 1):
            self._by_order.append(np.empty_like(lineup.tape))
            _extend(lineup, np.flatnonzero(deepest >= k), self[k - 1], keys, numbers, self[k])

    def __getitem__(self, k: int) -> Codes:
        return self._by_order[k + 1]


@kernel
def _extend(
    lineup: Lineup, groups: Integers, shorter: Codes, keys: Array, numbers: Codes, out: Codes
) -> None:
    """Number the pairs of a shorter block and the next state as they appear, through a hash table."""
    for group in groups:
        start, stop, bits, n_blocks = lineup.offsets[group], lineup.offsets[group + 1], 0, 0
        while 1 << bits < 2 * (stop - start):
            bits += 1
        for slot in range(1 << bits if bits else 0):
            keys[slot] = -1
        for at in range(start, stop):
            if lineup.tape[at] < 0 or shorter[at - 1] < 0:
                out[at] = -1
                continue
            key = np.int64(shorter[at - 1]) << 32 | lineup.tape[at]
            slot = unsigned(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits))
            while keys[slot] != key:
                if keys[slot] < 0:
                    keys[slot], numbers[slot], n_blocks = key, n_blocks, n_blocks + 1
                else:
                    slot = unsigned((slot + 1) & ((1 << bits) - 1))
            out[at] = numbers[slot]
