"""Dropping the contexts that add next to nothing to their parents.

A context is worth its events times its divergence from its parent, as in Stolcke's pruning. A parent that
keeps longer contexts is a *branch*, and has the chances of its backing. One that keeps none is a *leaf*, and
has its own. So a context can go alone, or with its whole family.
"""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Reals, inlined, kernel
from orderest_sql.core.arrays.threads import side_by_side
from orderest_sql.core.estimators.model.smoothing import Chances, climb
from orderest_sql.core.estimators.model.tree import Level, Tree, working

# The dropped contexts may be expected to cost this share of the bits, or one nat in all if that is more.
AFFORDABLE = 0.002
# A grade is the log of the nats saved for each cell, in whole steps.
N_GRADES, GRADES_PER_DOUBLING = 256, 4
_ROUNDING = 1e-12


class Layer(NamedTuple):
    """A level of the model. A cell's chance is `own`, plus `backoff` times its chance in the parent row."""

    level: Level
    chance: Reals
    own: Reals
    backoff: Reals


class _Choice(NamedTuple):
    """A level's chances. A group's leave out the pooled model's part, whose weight in each row is `lean`."""

    as_leaf: Chances
    as_branch: Chances
    leaf_lean: Reals
    branch_lean: Reals
    pooled: Reals  # each cell's chance in the pooled model


class _Grades(NamedTuple):
    alone: Array
    with_family: Array  # at most `alone`


class Pruner:
    """A tree's chances, and what each of its contexts is worth."""

    def __init__(
        self, tree: Tree, settings: list[Reals], uniform: Reals, pooled: list[Reals] | None = None
    ) -> None:
        """The model rests on `uniform`, or else on each cell's chance in the `pooled` model."""
        self.levels = tree.levels
        climbed = list(climb(self.levels, (level.cell_count for level in self.levels), settings, uniform))
        base = Chances(uniform, np.ones(len(uniform)))
        self.choices = [_Choice(base, base, base.backoff, base.backoff, np.zeros(0))]
        for k, level in enumerate(self.levels):
            parents, leaf, branch = self.choices[k], climbed[k][1], climbed[k][1]
            if k + 1 < len(climbed):
                branch = climbed[k + 1][0] or leaf
            leans = [_lean(level, chances, parents) for chances in (leaf, branch)]
            self.choices.append(
                _Choice(leaf, branch, leans[0], leans[1], pooled[k] if pooled else np.zeros(0))
            )
        self.grades = [
            _Grades(*(working(len(level.row_parent), np.uint8, 0) for _ in range(2))) for level in self.levels
        ]
        worth = np.zeros((len(self.levels), N_GRADES))
        side_by_side(
            lambda k: _grade(self.levels[k], self.choices[k + 1], self.choices[k], self.grades[k], worth[k]),
            range(len(self.levels) - 1, 0, -1),
        )
        self.worth = worth.sum(axis=0)  # the nats that the contexts of each grade save

    def passing_grade(self, nats: float) -> int:
        """The lowest grade to keep, in a model that needs these nats for its events."""
        return int(np.searchsorted(self.worth.cumsum(), max(1.0, AFFORDABLE * nats), side="right"))

    def layers(self, passing_grade: int) -> list[tuple[Layer, Array]]:
        """Each level, and which of its rows stay. The cells of the others get their parents' chances."""
        is_branch = [np.zeros(len(level.row_parent), np.bool_) for level in self.levels]
        kept = [~rows for rows in is_branch]
        for k in range(len(self.levels) - 1, 0, -1):
            parents, grades = self.levels[k].row_parent, self.grades[k]
            is_branch[k - 1][parents[is_branch[k] | (grades.with_family >= passing_grade)]] = True
            kept[k] = is_branch[k] | (is_branch[k - 1][parents] & (grades.alone >= passing_grade))
        layers, before = [], self.choices[0].as_leaf.cell
        for k, level in enumerate(self.levels):
            n_cells = len(level.cell_count)
            layer = Layer(level, working(n_cells), working(n_cells), working(len(kept[k])))
            _settle(self.choices[k + 1], self.choices[k], is_branch[k], kept[k], before, layer)
            layers.append((layer, kept[k]))
            before = layer.chance
        return layers


def _lean(level: Level, chances: Chances, parents: _Choice) -> Reals:
    lean = parents.branch_lean.take(level.row_parent, out=working(len(level.row_parent)), mode="clip")
    lean *= chances.backoff
    return lean


@inlined
def _pooled(choice: _Choice, cell: int) -> float:
    return float(choice.pooled[cell]) if len(choice.pooled) else 0.0


@inlined
def _nats_saved(level: Level, row: int, choice: _Choice, parent: Reals, parent_lean: float) -> float:
    """By the row as a leaf. The states that it has no cell for are taken as one."""
    n_events, divergence, rest, parent_rest = 0.0, 0.0, 1.0, 1.0
    for cell in range(level.row_cells[row], level.row_cells[row + 1]):
        chance = choice.as_leaf.cell[cell] + choice.leaf_lean[row] * _pooled(choice, cell)
        target = parent[level.cell_parent[cell]] + parent_lean * _pooled(choice, cell)
        n_events, rest, parent_rest = n_events + level.cell_count[cell], rest - chance, parent_rest - target
        divergence += chance * math.log(chance / target)
    rest, parent_rest = max(rest, _ROUNDING), max(parent_rest, _ROUNDING)
    return n_events * max(_ROUNDING, divergence + rest * math.log(rest / parent_rest))


@inlined
def _grade_of(nats: float, n_cells: int) -> int:
    grade = N_GRADES // 2 + math.floor(GRADES_PER_DOUBLING * math.log2(nats / n_cells))
    return min(max(grade, 0), N_GRADES - 1)


@kernel
def _grade(level: Level, choice: _Choice, parents: _Choice, out: _Grades, worth: Reals) -> None:
    """Grade each row, and add up what the rows of each grade save."""
    first, n_rows = 0, len(level.row_parent)
    while first < n_rows:
        stop, parent, family_nats = first, level.row_parent[first], 0.0
        while stop < n_rows and level.row_parent[stop] == parent:
            family_nats += _nats_saved(level, stop, choice, parents.as_leaf.cell, parents.leaf_lean[parent])
            stop += 1
        family_grade, left = (
            _grade_of(family_nats, level.row_cells[stop] - level.row_cells[first]),
            family_nats,
        )
        for row in range(first, stop):
            nats = _nats_saved(level, row, choice, parents.as_branch.cell, parents.branch_lean[parent])
            out.alone[row] = grade = _grade_of(nats, level.row_cells[row + 1] - level.row_cells[row])
            out.with_family[row] = min(grade, family_grade)
            if grade < family_grade:
                worth[grade] += nats
                left -= nats
        worth[family_grade] += max(0.0, left)
        first = stop


@kernel
def _settle(
    choice: _Choice, parents: _Choice, is_branch: Array, kept: Array, before: Reals, out: Layer
) -> None:
    """Each row's chances as the leaf or branch that it has become."""
    level = out.level
    for row in range(len(kept)):
        chances = choice.as_branch if is_branch[row] else choice.as_leaf
        lean = choice.branch_lean[row] if is_branch[row] else choice.leaf_lean[row]
        out.backoff[row] = chances.backoff[row]
        for cell in range(level.row_cells[row], level.row_cells[row + 1]):
            parent = level.cell_parent[cell]
            out.own[cell] = max(
                0.0, chances.cell[cell] - chances.backoff[row] * parents.as_branch.cell[parent]
            )
            out.chance[cell] = (
                chances.cell[cell] + lean * _pooled(choice, cell) if kept[row] else before[parent]
            )
