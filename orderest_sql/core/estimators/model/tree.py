"""Block counts as a tree of contexts, in which the start of a run counts as a step of history."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Indices, Integers, Reals, inlined, kernel, signed, unsigned
from orderest_sql.core.arrays.memory import heads, scratch
from orderest_sql.core.counting.steps import Step, steps
from orderest_sql.core.counting.windows import Windows

START = -1
"""As a context's oldest state: the run began here."""
NO_CELL = 2**32 - 1


class Level(NamedTuple):
    """The contexts of one length, as rows, with a cell for each state that followed.

    A parent is the same without its oldest state, or in level 0 the group.
    """

    group_rows: Indices
    row_cells: Indices
    row_parent: Indices
    row_state: Codes  # the oldest
    cell_row: Indices
    cell_parent: Indices
    cell_state: Codes
    cell_count: Reals


class Tree:
    """Levels 0 to `max_order` count transitions. A context that was seen once has no longer ones.

    `starts` counts the first events of runs. It has the cells of level 0, which are its parents.
    """

    def __init__(self, windows: Windows) -> None:
        self.tape, self.n_states = windows.tape, windows.n_states
        self.levels: list[Level] = []
        for step in steps(windows):
            self.levels.append(_extended(self.levels[-1], step) if step.k else _root(step))
        root, first = self.levels[:2]
        transitions = np.bincount(first.cell_parent, first.cell_count, len(root.cell_count)).astype(
            np.float64
        )
        self.levels[0] = root._replace(cell_count=transitions)
        self.starts = root._replace(
            row_parent=np.arange(len(root.row_parent), dtype=np.uint32),
            cell_parent=np.arange(len(root.cell_count), dtype=np.uint32),
            cell_count=root.cell_count - transitions,
        )
        self._tables: dict[int, Indices] = {}

    def descend(self, k: int, ends: Indices, cells: Indices) -> None:
        """Replace the parents of the events at `ends` on the tape by their cells in level k, or NO_CELL."""
        oldest = working(len(ends), np.int32)
        _look_back(self.tape, ends, k, oldest)
        self.find(k, oldest, cells)

    def find(self, k: int, oldest: Codes, cells: Indices) -> None:
        """As `descend`, given each block's oldest state."""
        level = self.levels[k]
        if k not in self._tables:
            table = working(2 << len(level.cell_count).bit_length(), np.uint32, NO_CELL)
            _index(level, k, table)
            self._tables[k] = table
        _find(level, k, self._tables[k], oldest, cells)


def working(length: int, dtype: type = np.float64, fill: float | None = None) -> np.ndarray:
    """One of the many arrays that a model holds at once."""
    array = scratch(length, dtype, n_siblings=12)
    if fill is not None:
        array.fill(fill)
    return array


def _root(step: Step) -> Level:
    groups = step.table_parent.copy()
    rows = np.repeat(np.arange(len(groups), dtype=np.uint32), np.diff(step.row_cells))
    return Level(
        step.group_tables.copy(),
        step.row_cells.copy(),
        groups,
        np.zeros(len(groups), np.int32),
        rows,
        groups[rows],
        step.column_state[step.cell_column],
        step.cell_count.copy(),
    )


def _extended(shorter: Level, step: Step) -> Level:
    most_rows = len(step.row_total) + len(shorter.row_parent) + 1
    most_cells = len(step.cell_count) + len(shorter.cell_count)
    level = Level._make(
        [
            np.zeros_like(shorter.group_rows),
            *(working(most_rows, kind) for kind in (np.uint32, np.uint32, np.int32)),
            *(working(most_cells, kind) for kind in (np.uint32, np.uint32, np.int32, np.float64)),
        ]
    )
    most_states = step.n_states.max(initial=0)
    _extend(shorter, step, np.empty(most_states, np.uint32), np.empty(most_states), level)
    n_rows = level.group_rows[-1]
    lengths = [n_rows + 1, n_rows, n_rows] + [level.row_cells[n_rows]] * 4
    return Level._make([level.group_rows, *heads(level[1:], lengths)])


@inlined
def _add_cell(level: Level, row: int, parent: int, state: int, count: float) -> None:
    cell = level.row_cells[row + 1]
    level.cell_row[cell], level.cell_parent[cell] = row, parent
    level.cell_state[cell], level.cell_count[cell] = state, count
    level.row_cells[row + 1] = cell + 1


@inlined
def _open_row(level: Level, row: int, parent: int, state: int) -> None:
    level.row_parent[row], level.row_state[row] = parent, state
    level.row_cells[row + 1] = level.row_cells[row]


@kernel
def _extend(shorter: Level, step: Step, cell_of: Indices, unexplained: Reals, out: Level) -> None:
    """Copy a step's rows. What a shorter context saw beyond them, it saw at the start of a run."""
    n_rows = table = counted_row = out.row_cells[0] = 0
    for group in range(len(step.n_states)):
        for parent in range(shorter.group_rows[group], shorter.group_rows[group + 1]):
            if shorter.row_state[parent] == START:
                continue
            first, stop, total = shorter.row_cells[parent], shorter.row_cells[parent + 1], 0.0
            for cell in range(first, stop):
                state = unsigned(shorter.cell_state[cell])
                cell_of[state], unexplained[state] = cell, shorter.cell_count[cell]
                total += shorter.cell_count[cell]
            left = total
            if table < len(step.table_parent) and step.table_parent[table] == counted_row:
                for row in range(step.table_rows[table], step.table_rows[table + 1]):
                    _open_row(out, n_rows, parent, step.row_state[row])
                    for cell in range(step.row_cells[row], step.row_cells[row + 1]):
                        state = unsigned(step.column_state[step.cell_column[cell]])
                        _add_cell(out, n_rows, cell_of[state], state, step.cell_count[cell])
                        unexplained[state] -= step.cell_count[cell]
                    n_rows += 1
                left -= step.table_total[table]
                table += 1
            counted_row += 1
            if step.k > 1 and total > 1 and left > 0:
                _open_row(out, n_rows, parent, START)
                for cell in range(first, stop):
                    state = unsigned(shorter.cell_state[cell])
                    if unexplained[state] > 0:
                        _add_cell(out, n_rows, cell_of[state], state, unexplained[state])
                n_rows += 1
        out.group_rows[group + 1] = n_rows


@inlined
def _oldest(level: Level, k: int, cell: int) -> int:
    return signed(level.row_state[level.cell_row[cell]] if k else level.cell_state[cell])


@inlined
def _slot(level: Level, k: int, table: Indices, parent: int, oldest: int) -> np.uint64:
    """The place in the hash table of the cell with this parent and oldest state, or a free one."""
    mixed = (np.uint64(parent) << np.uint64(32) | np.uint64(oldest + 1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    mask = np.uint64(len(table) - 1)
    slot = mixed >> np.uint64(30) & mask
    while table[slot] != NO_CELL:
        cell = table[slot]
        if level.cell_parent[cell] == parent and _oldest(level, k, cell) == oldest:
            break
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _index(level: Level, k: int, table: Indices) -> None:
    """Enter every cell in the hash table."""
    for cell in range(len(level.cell_count)):
        table[_slot(level, k, table, level.cell_parent[cell], _oldest(level, k, cell))] = cell


@kernel
def _find(level: Level, k: int, table: Indices, oldest: Codes, cells: Indices) -> None:
    """See `Tree.find`."""
    for i in range(len(cells)):
        if cells[i] != NO_CELL:
            cells[i] = table[_slot(level, k, table, cells[i], oldest[i])]


@kernel
def _look_back(tape: Codes, ends: Indices, k: int, out: Codes) -> None:
    """The states k steps before `ends`. Any mark reads as START."""
    for i in range(len(ends)):
        out[i] = max(START, tape[unsigned(max(0, ends[i] - k))])


def group_cells(level: Level) -> Integers:
    """Offsets: where each group's cells begin."""
    return level.row_cells[level.group_rows].astype(np.int64)
