"""From counts to chances.

A context that was followed N times, by D different states and n times by x, gives x the chance

    (n - d [n > 0] + (θ + d) D target) / (N + θ D)

That is a Dirichlet mean around the target, with Kneser and Ney's discount d, and with as many pseudo-events
θ for each different state as Witten and Bell give. The target is the shorter context's *backing*: a blend
of its own chances with the same formula on its *ways*, the number of longer contexts that x followed.
Each level has its own settings, so the model of order k is the first k levels of any higher one.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Indices, Integers, Reals, inlined, kernel
from orderest_sql.core.estimators.model.tree import Level, working

# The columns of a level's settings, which have a row for each group.
DISCOUNT, STRENGTH, WAYS_DISCOUNT, WAYS_STRENGTH, BLEND = range(5)


class Tally(NamedTuple):
    cell_count: Reals
    total: Reals  # of each row
    distinct: Reals


class Chances(NamedTuple):
    """A state without a cell in a row has `backoff` times its chance in the row's parent."""

    cell: Reals
    backoff: Reals


@inlined
def smoothed(
    n: float, total: float, distinct: float, target: float, discount: float, strength: float
) -> float:
    if total == 0:
        return target
    return (n - discount * (n > 0) + (strength + discount) * distinct * target) / (
        total + strength * distinct
    )


def tally(level: Level, count: Reals) -> Tally:
    counted = Tally(count, working(len(level.row_parent), fill=0), working(len(level.row_parent), fill=0))
    _add_up(level.cell_row, counted)
    return counted


def ways(shorter: Level, level: Level, count: Reals) -> Tally:
    """For each cell of `shorter`, how many of the cells that extend it have a count."""
    n_ways = working(len(shorter.cell_count), fill=0)
    _count_ways(level.cell_parent, count, n_ways)
    return tally(shorter, n_ways)


def chances(level: Level, counted: Tally, settings: Reals, targets: Reals) -> Chances:
    """The level's own chances, given those of its cells' parents."""
    out = Chances(working(len(level.cell_count)), working(len(level.row_parent)))
    _smooth(level, counted, settings, targets, out)
    return out


def climb(
    levels: list[Level], counts: Iterable[Reals], settings: list[Reals], uniform: Reals
) -> Iterator[tuple[Chances | None, Chances, Reals]]:
    """For each level: the backing of the level before it, its own chances, and its item of `counts`."""
    targets, before = uniform, None
    for level, count, setting in zip(levels, counts, settings, strict=True):
        backing, used = None, count
        if before:
            shorter, counted, own = before
            used = working(len(count))
            _forget_lone_contexts(level, counted.total, count, used)
            backing = Chances(working(len(own.cell)), working(len(own.backoff)))
            _blend(shorter, ways(shorter, level, used), setting, targets, own, backing)
            targets = backing.cell
        counted = tally(level, used)
        own = chances(level, counted, setting, targets)
        yield backing, own, count
        before = level, counted, own


def uniform_over(n_states: Integers) -> Reals:
    """Each group's target for level 0."""
    return np.reciprocal(np.maximum(1, n_states), dtype=np.float64)


@kernel
def _add_up(cell_row: Indices, out: Tally) -> None:
    """Each row's total, and its number of cells that have a count."""
    for cell in range(len(cell_row)):
        out.total[cell_row[cell]] += out.cell_count[cell]
        out.distinct[cell_row[cell]] += out.cell_count[cell] > 0


@kernel
def _count_ways(cell_parent: Indices, count: Reals, out: Reals) -> None:
    """See `ways`."""
    for cell in range(len(count)):
        out[cell_parent[cell]] += count[cell] > 0


@kernel
def _forget_lone_contexts(level: Level, parent_total: Reals, count: Reals, out: Reals) -> None:
    """With events held out, a context may be left with one, and then the tree would not have extended it."""
    for cell in range(len(count)):
        out[cell] = count[cell] * (parent_total[level.row_parent[level.cell_row[cell]]] > 1)


@kernel
def _smooth(level: Level, counted: Tally, settings: Reals, targets: Reals, out: Chances) -> None:
    """The formula above, for every cell."""
    for group in range(len(settings)):
        discount, strength = settings[group, DISCOUNT], settings[group, STRENGTH]
        for row in range(level.group_rows[group], level.group_rows[group + 1]):
            total, distinct = counted.total[row], counted.distinct[row]
            out.backoff[row] = backoff = smoothed(0.0, total, distinct, 1.0, discount, strength)
            for cell in range(level.row_cells[row], level.row_cells[row + 1]):
                own = smoothed(counted.cell_count[cell], total, distinct, 0.0, discount, strength)
                out.cell[cell] = own + backoff * targets[level.cell_parent[cell]]


@kernel
def _blend(level: Level, n_ways: Tally, settings: Reals, targets: Reals, own: Chances, out: Chances) -> None:
    """The backing of every cell, by the next level's settings. A row that nothing extends keeps its own."""
    for group in range(len(settings)):
        discount, strength = settings[group, WAYS_DISCOUNT], settings[group, WAYS_STRENGTH]
        for row in range(level.group_rows[group], level.group_rows[group + 1]):
            total, distinct = n_ways.total[row], n_ways.distinct[row]
            blend = settings[group, BLEND] if total else 1.0
            backoff = smoothed(0.0, total, distinct, 1.0, discount, strength)
            out.backoff[row] = blend * own.backoff[row] + (1 - blend) * backoff
            for cell in range(level.row_cells[row], level.row_cells[row + 1]):
                target = targets[level.cell_parent[cell]]
                by_ways = smoothed(n_ways.cell_count[cell], total, distinct, target, discount, strength)
                out.cell[cell] = blend * own.cell[cell] + (1 - blend) * by_ways
