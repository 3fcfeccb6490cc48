"""Dropping the contexts that add next to nothing to their parents."""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Reals, kernel
from orderest_sql.core.estimators.model.smoothing import Chances, climb
from orderest_sql.core.estimators.model.tree import Level, Tree, working

# The dropped contexts may be expected to cost this share of the bits, or one nat in all if that is more.
AFFORDABLE = 0.002
# A context's grade is the log of what it saves for each of its cells, in whole steps.
N_GRADES, GRADES_PER_DOUBLING = 256, 4


class Layer(NamedTuple):
    """A level of the model. A cell's chance is `own`, plus `backoff` times its chance in the parent row.

    A group's model leans on the pooled one, which comes before its level 0.
    """

    level: Level
    chance: Reals
    own: Reals
    backoff: Reals


class Pruner:
    """A tree's chances, and what each of its contexts is worth."""

    def __init__(self, tree: Tree, settings: list[Reals], uniform: Reals, pooled: list[Reals] | None = None):
        """The model rests on `uniform`, or else on each cell's chance in the `pooled` model."""
        self.levels, self.uniform = tree.levels, uniform
        self.pooled = pooled or [np.zeros(0)] * len(tree.levels)
        climbed = list(climb(tree.levels, (level.cell_count for level in tree.levels), settings, uniform))
        self.as_leaf = [own for _, own, _ in climbed]
        self.as_branch = [*(backing for backing, _, _ in climbed if backing), self.as_leaf[-1]]
        self.pooled_share = [np.ones(len(uniform))]  # of each level's parents
        self.worth = np.zeros(N_GRADES)  # the nats that the contexts of each grade save
        self.grades = []
        for k, level in enumerate(tree.levels):
            self.grades.append(working(len(level.row_parent), np.uint8))
            _grade(level, self.as_branch[k], self._beneath(k), self.grades[k], self.worth)
            self.pooled_share.append(self.pooled_share[k][level.row_parent] * self.as_branch[k].backoff)

    def passing_grade(self, nats: float) -> int:
        """The lowest grade to keep, in a model that needs these nats for its events."""
        return int(np.searchsorted(self.worth.cumsum(), max(1.0, AFFORDABLE * nats), side="right"))

    def layers(self, passing_grade: int) -> list[tuple[Layer, Array]]:
        """Each level, and which of its rows stay. The cells of the others get their parents' chances."""
        stays: list[Array] = []
        is_branch: list[Array] = []
        for k in reversed(range(len(self.levels))):
            is_branch.append(np.zeros(len(self.grades[k]), np.bool_))
            if stays:
                is_branch[-1][self.levels[k + 1].row_parent[stays[-1]]] = True
            stays.append(is_branch[-1] | (self.grades[k] >= passing_grade) | (k == 0))
        layers, before = [], self.uniform
        for k, (level, kept, branches) in enumerate(
            zip(self.levels, stays[::-1], is_branch[::-1], strict=True)
        ):
            n_cells = len(level.cell_count)
            layer = Layer(level, working(n_cells), working(n_cells), working(len(kept)))
            _settle(self.as_leaf[k], self.as_branch[k], branches, kept, self._beneath(k), before, layer)
            layers.append((layer, kept))
            before = layer.chance
        return layers

    def _beneath(self, k: int) -> "_Beneath":
        return _Beneath(
            self.as_branch[k - 1].cell if k else self.uniform, self.pooled_share[k], self.pooled[k]
        )


class _Beneath(NamedTuple):
    """A cell's target is its parent's `chance`, plus the parent row's `share` of its own `pooled` chance."""

    chance: Reals
    share: Reals
    pooled: Reals  # empty in the pooled model itself


@kernel
def _grade(level: Level, chances: Chances, beneath: _Beneath, grades: Array, worth: Reals) -> None:
    """A row is worth its events times its divergence from its parent, as in Stolcke's pruning."""
    for row in range(len(grades)):
        first, stop, backoff = level.row_cells[row], level.row_cells[row + 1], chances.backoff[row]
        n_events, divergence = 0.0, math.log(backoff)
        for cell in range(first, stop):
            leant = (
                beneath.share[level.row_parent[row]] * beneath.pooled[cell] if len(beneath.pooled) else 0.0
            )
            chance, target = (
                chances.cell[cell] + backoff * leant,
                beneath.chance[level.cell_parent[cell]] + leant,
            )
            n_events += level.cell_count[cell]
            divergence += chance * math.log(chance / (backoff * target))
        nats = max(1e-30, n_events * divergence)
        grade = N_GRADES // 2 + math.floor(GRADES_PER_DOUBLING * math.log2(nats / (stop - first)))
        grades[row] = min(max(grade, 0), N_GRADES - 1)
        worth[grades[row]] += nats


@kernel
def _settle(
    as_leaf: Chances,
    as_branch: Chances,
    is_branch: Array,
    kept: Array,
    beneath: _Beneath,
    before: Reals,
    out: Layer,
) -> None:
    """A row that keeps no longer contexts predicts for all of them, so it takes its own chances."""
    level = out.level
    for row in range(len(kept)):
        backoff = out.backoff[row] = as_branch.backoff[row] if is_branch[row] else as_leaf.backoff[row]
        for cell in range(level.row_cells[row], level.row_cells[row + 1]):
            parent = level.cell_parent[cell]
            chance = as_branch.cell[cell] if is_branch[row] else as_leaf.cell[cell]
            out.own[cell] = max(0.0, chance - backoff * beneath.chance[parent])
            if len(beneath.pooled):
                chance += backoff * beneath.share[level.row_parent[row]] * beneath.pooled[cell]
            out.chance[cell] = chance if kept[row] else before[parent]
