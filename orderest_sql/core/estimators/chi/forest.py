"""From the frequent blocks to Δ_k and χ_n."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Integers, Reals, kernel
from orderest_sql.core.arrays.memory import offsets_of


class Forest(NamedTuple):
    """The frequent blocks of many groups, each after its parent.

    A node stands for all the blocks above its parent's order and up to its own, which share a `frequency`.
    """

    group: Codes
    order: Codes
    parent: Codes  # -1 at order 0
    frequency: Reals  # C(x | w) in the second half

    @classmethod
    def empty(cls, size: int) -> "Forest":
        return cls._make([*(np.empty(size, np.int32) for _ in range(3)), np.empty(size)])

    def head(self, size: int) -> "Forest":
        return Forest._make(field[:size] for field in self)


def deltas(forest: Forest, threshold: Reals, max_order: int) -> tuple[Integers, Reals]:
    """Each group's χ_n, and its Δ_k up to `max_order`."""
    deepest = np.zeros(len(threshold), np.int32)
    np.maximum.at(deepest, forest.group, forest.order)
    offsets = offsets_of(deepest + 2)
    chi, delta = np.zeros(len(threshold), np.int64), np.zeros((len(threshold), max_order + 1))
    extremes = forest.frequency.copy(), forest.frequency.copy()
    _deltas(forest, *extremes, threshold, offsets, np.zeros(offsets[-1], np.int32), chi, delta)
    return chi, delta


@kernel
def _deltas(
    forest: Forest,
    least: Reals,
    greatest: Reals,
    threshold: Reals,
    offsets: Integers,
    objections: Codes,
    chi: Integers,
    delta: Reals,
) -> None:
    """`objections` holds how many nodes put Δ_k over the threshold, as differences from k to k + 1."""
    for node in range(len(least) - 1, -1, -1):
        group, parent, frequency = forest.group[node], forest.parent[node], forest.frequency[node]
        low, high = 0, forest.order[node] + 1
        if parent >= 0:
            low = forest.order[parent] + 1
            least[parent] = min(least[parent], least[node])
            greatest[parent] = max(greatest[parent], greatest[node])
        spread = max(greatest[node] - frequency, frequency - least[node])
        for k in range(low, min(high, delta.shape[1])):
            delta[group, k] = max(delta[group, k], spread)
        if spread > threshold[group]:
            objections[offsets[group] + low] += 1
            objections[offsets[group] + high] -= 1
    for group in range(len(chi)):
        standing = objections[offsets[group]]
        while standing:
            chi[group] += 1
            standing += objections[offsets[group] + chi[group]]
