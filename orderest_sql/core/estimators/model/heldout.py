"""The bits per event that each order needs when every event is predicted from the counts of all others."""

import math

import numpy as np

from orderest_sql.core.analysis import Arrays
from orderest_sql.core.arrays.jit import Indices, Reals, kernel
from orderest_sql.core.counting.batch import Batch
from orderest_sql.core.estimators.model.smoothing import chances, tally, uniform_over
from orderest_sql.core.estimators.model.tree import NO_CELL, Level, Tree, group_cells, working
from orderest_sql.core.estimators.model.tuning import ALONE, Trials, Tuned, tune


def heldout_bits(batch: Batch) -> Arrays:
    windows = batch.windows()
    tree = Tree(windows)
    root, uniform = tree.levels[0], uniform_over(tree.n_states)
    trials = _each_cell(root, uniform, uniform)
    tuned = [tune(root, None, trials)]
    for shorter, level in zip(tree.levels, tree.levels[1:], strict=False):
        trials = _each_cell(level, trials.chance, trials.backing, trials.cell)
        tuned.append(tune(level, shorter, trials))
    saved = np.stack([level.saved - level.luck for level in tuned], axis=1)

    # Every order predicts the first events of runs alike, so that landing pages are not taken for a gain.
    at_root = chances(root, tally(root, root.cell_count), tuned[0].settings, uniform).cell
    starts = tune_starts(tree, at_root)
    by_root = tree.starts.cell_count * np.log(at_root / uniform[root.cell_parent])
    saved[:, 0] += np.bincount(root.cell_parent, by_root, len(uniform)) + starts.saved - starts.luck

    nats = -np.log(uniform)[:, None] - saved.cumsum(axis=1) / np.maximum(1, batch.n_events)[:, None]
    return {"heldout_bits": np.where(windows.n_scored > 0, np.maximum(0, nats) / math.log(2), np.nan)}


def tune_starts(tree: Tree, at_root: Reals, shared: bool = False) -> Tuned:
    """The settings for the first events of runs, whose targets are the chances `at_root`."""
    trials = _each_cell(tree.starts, at_root, at_root)
    return tune(tree.starts, None, trials._replace(groups=trials.groups[[0, -1]]) if shared else trials)


def _each_cell(level: Level, chance: Reals, backing: Reals, parents: Indices | None = None) -> Trials:
    """A trial for each cell, which carries on from its parent's."""
    n = len(level.cell_count)
    trials = Trials(
        group_cells(level),
        working(n, np.int32, ALONE),
        level.cell_count,
        working(n, np.uint32),
        working(n),
        working(n),
    )
    parents = np.zeros(len(chance), np.uint32) if parents is None else parents
    _inherit(level.cell_parent, parents, chance, backing, trials)
    return trials


@kernel
def _inherit(cell_parent: Indices, parents: Indices, chance: Reals, backing: Reals, out: Trials) -> None:
    """See `_each_cell`."""
    for cell in range(len(cell_parent)):
        parent = cell_parent[cell]
        out.cell[cell] = cell if parents[parent] != NO_CELL and out.weight[cell] > 0 else NO_CELL
        out.chance[cell], out.backing[cell] = chance[parent], backing[parent]
