"""Lineups and shuffles of plain lists, for tests of the kernels."""

import numba
import numpy as np

from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.runs import VISIT, Lineup
from orderest_sql.core.counting.shuffles import paths_of, shuffle_run


def lineup(groups):
    """Of groups that are lists of runs, whose states are small whole numbers."""
    tapes = [np.concatenate([[VISIT, *run] for run in runs]).astype(np.int32) for runs in groups]
    tape, offsets = np.concatenate(tapes), np.cumsum([0, *map(len, tapes)])
    n_events, n_states = np.array([[(tape >= 0).sum(), tape.max() + 1] for tape in tapes], int).T.copy()
    return Lineup(tape, offsets, tape[:0].copy(), n_events, n_states, 0 * n_events, 0 * n_events)


@numba.njit
def _shuffle(paths, tape, out, seed):
    next_exit, spare, order = paths.exits.copy(), paths.exits.copy(), paths.exits.copy()
    for draw in range(len(out)):
        for run in range(paths.group_runs[1]):
            seed = shuffle_run(paths, run, next_exit, spare, order, seed)
        for edge in range(paths.run_edges[paths.group_runs[1]]):
            out[draw, paths.edge_place[edge]] = tape[paths.edge_place[order[edge]]]


def shuffles(runs, k, n_draws, seed=0):
    """The runs' events in a row, for each of `n_draws` shuffles that test lag k."""
    one = lineup([runs])
    out = np.tile(one.tape, (n_draws, 1))
    _shuffle(paths_of(one, Blocks(one, np.array([k])), np.arange(1), k), one.tape, out, seed)
    return out[:, one.tape >= 0]
