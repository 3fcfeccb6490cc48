"""Block counts, one order at a time, in the form that the estimators read.

Step k asks what lag k adds to the k - 1 lags before it. Each order-k block is split into its oldest state a,
the shorter context w and the next state x, and the step holds one table of a against x for each w:

    table    a shorter context w, with all the order-k blocks that share it
    row      a state a in a table, which is to say the order-k context a·w
    column   a state x in a table, which is to say the order k - 1 block w·x, counted on sample k
    cell     an order-k block a·w·x

Only what occurs is listed, so nothing grows with the alphabet. The rows of one step are the tables of the
next, except those that hold a single event: no longer context can predict that event any differently.
Step 0 has one table a group, whose one row is the empty context.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Indices, Integers, Reals, kernel, prefetch, unsigned
from orderest_sql.core.arrays.memory import scratch
from orderest_sql.core.counting.windows import Windows

# A large group's windows are scattered along the tape, so each is fetched this many windows early.
_AHEAD = np.uint64(24)


class Step(NamedTuple):
    """The order-k blocks of many groups. A field named `xs_ys` holds offsets: x i has ys [i] to [i + 1]."""

    k: int
    n_states: Integers
    n_scored: Reals  # each group's order-k blocks, with those whose table is left out
    group_tables: Indices
    table_total: Reals
    table_parent: Indices  # the row of step k - 1 that has this context (the group, in step 0)
    table_end: Indices  # a place on the tape that the context comes just before
    table_rows: Indices
    table_columns: Indices
    row_state: Codes
    row_total: Reals
    row_cells: Indices
    column_state: Codes
    column_total: Reals
    cell_column: Indices
    cell_count: Reals


class _Partition(NamedTuple):
    """Windows in order of context: context c has windows `starts[c]` to `stops[c]`."""

    ends: Indices
    weights: Indices
    starts: Indices
    stops: Indices
    parents: Indices
    groups: Indices


class _ByState(NamedTuple):
    """One past the latest row, column and cell of each state, so that earlier tables need no reset."""

    row: Indices
    column: Indices
    cell: Indices
    place: Indices  # where the state's next window goes


def steps(windows: Windows) -> Iterator[Step]:
    """Steps 0 to `max_order`. Each overwrites the one before, and they use up `windows`."""
    n_groups, n = len(windows.n_states), int(windows.offsets[-1])
    # A context that is carried on stands for two events or more.
    most_tables = max(n_groups, min(n, int(windows.n_scored[:, 0].sum()) // 2)) + 1

    allocate = partial(scratch, n_siblings=6)

    def per_table() -> list[Indices]:
        return [allocate(most_tables, np.uint32) for _ in range(3)]

    groups = np.arange(n_groups + 1, dtype=np.uint32)
    source = _Partition._make([windows.ends, windows.weights, *per_table(), groups])
    target = _Partition._make(
        [allocate(n + 1, np.uint32), allocate(n + 1, np.uint32), *per_table(), np.zeros_like(groups)]
    )
    source.starts[:n_groups], source.stops[:n_groups] = windows.offsets[:-1], windows.offsets[1:]
    source.parents[:n_groups] = groups[:-1]
    blank = Step(
        k=0,
        n_states=windows.n_states,
        n_scored=np.zeros(n_groups),
        group_tables=np.zeros(n_groups + 1, np.uint32),
        table_total=allocate(most_tables, np.float64),
        table_parent=allocate(most_tables, np.uint32),
        table_end=allocate(most_tables, np.uint32),
        table_rows=allocate(most_tables, np.uint32),
        table_columns=allocate(most_tables, np.uint32),
        row_state=allocate(n + 1, np.int32),
        row_total=allocate(n + 1, np.float64),
        row_cells=allocate(n + 1, np.uint32),
        column_state=allocate(n + 1, np.int32),
        column_total=allocate(n + 1, np.float64),
        cell_column=allocate(n + 1, np.uint32),
        cell_count=allocate(n + 1, np.float64),
    )
    for k, n_scored in enumerate(windows.n_scored.T):
        step = blank._replace(k=k, n_scored=n_scored.copy())
        by_state = _ByState(*np.zeros((4, windows.n_states.max(initial=0) + 1), np.uint32))
        _count(windows.tape, source, target, by_state, step)
        yield _trimmed(step)
        source, target = target, source


def _trimmed(step: Step) -> Step:
    n_tables = step.group_tables[-1]
    n_rows, n_columns = step.table_rows[n_tables], step.table_columns[n_tables]
    n_cells = step.row_cells[n_rows]
    return step._replace(
        table_total=step.table_total[:n_tables],
        table_parent=step.table_parent[:n_tables],
        table_end=step.table_end[:n_tables],
        table_rows=step.table_rows[: n_tables + 1],
        table_columns=step.table_columns[: n_tables + 1],
        row_state=step.row_state[:n_rows],
        row_total=step.row_total[:n_rows],
        row_cells=step.row_cells[: n_rows + 1],
        column_state=step.column_state[:n_columns],
        column_total=step.column_total[:n_columns],
        cell_column=step.cell_column[:n_cells],
        cell_count=step.cell_count[:n_cells],
    )


@kernel
def _count(tape: Codes, source: _Partition, target: _Partition, latest: _ByState, step: Step) -> None:
    """Split each context of `source` by the state at lag k, into `target`, and count the blocks."""
    # Whether a state is new to a table is a coin toss, so the loops write either way and do not branch.
    one, k, last = unsigned(1), unsigned(step.k), np.uint64(min(len(source.ends), len(target.ends)) - 1)
    n_tables = n_rows = n_columns = n_cells = n_contexts = n_windows = unsigned(0)
    step.table_rows[0] = step.table_columns[0] = step.row_cells[0] = 0
    for group in range(len(step.n_states)):
        for context in range(source.groups[group], source.groups[group + 1]):
            start, stop = source.starts[context], source.stops[context]
            first_row, first_column = n_rows, n_columns
            if k:
                for i in range(start, stop):
                    prefetch(tape, source.ends[min(i + _AHEAD, last)] - k)
                    oldest = tape[unsigned(source.ends[i] - k)]
                    if oldest >= 0:
                        state = unsigned(oldest)
                        is_new = latest.row[state] <= first_row
                        step.row_state[n_rows] = state
                        n_rows = unsigned(n_rows + is_new)
                        latest.row[state] = max(latest.row[state], n_rows * is_new)
                        latest.place[state] = latest.place[state] * (one - is_new) + one
                low = n_windows
                for row in range(first_row, n_rows):
                    state = unsigned(step.row_state[row])
                    size, latest.place[state] = latest.place[state], n_windows
                    n_windows = unsigned(n_windows + size)
                for i in range(start, stop):
                    oldest = tape[unsigned(source.ends[i] - k)]
                    if oldest >= 0:
                        place = latest.place[unsigned(oldest)]
                        target.ends[place], target.weights[place] = source.ends[i], source.weights[i]
                        latest.place[unsigned(oldest)] = place + one
            else:
                for i in range(start, stop):
                    target.ends[i], target.weights[i] = source.ends[i], source.weights[i]
                low, latest.place[0], step.row_state[n_rows] = start, stop, 0
                n_rows = unsigned(n_rows + (stop > start))
            if n_rows == first_row:
                continue

            step.table_parent[n_tables], step.table_end[n_tables] = source.parents[context], target.ends[low]
            table_total = 0.0
            for row in range(first_row, n_rows):
                high, first_cell, row_total = latest.place[unsigned(step.row_state[row])], n_cells, 0.0
                for i in range(low, high):
                    prefetch(tape, target.ends[min(i + _AHEAD, last)])
                    state, weight = unsigned(tape[target.ends[i]]), np.float64(target.weights[i])
                    # Both are read before any write, which the processor would wait for.
                    column, cell = latest.column[state], latest.cell[state]
                    is_new_column, is_new_cell = column <= first_column, cell <= first_cell
                    column = n_columns if is_new_column else unsigned(column - one)
                    cell = n_cells if is_new_cell else unsigned(cell - one)
                    latest.column[state], latest.cell[state] = column + one, cell + one
                    step.column_state[n_columns], step.column_total[n_columns] = state, 0.0
                    step.cell_column[n_cells], step.cell_count[n_cells] = column, 0.0
                    step.column_total[column] += weight
                    step.cell_count[cell] += weight
                    n_columns, n_cells = unsigned(n_columns + is_new_column), unsigned(n_cells + is_new_cell)
                    row_total += weight
                step.row_total[row], step.row_cells[row + one] = row_total, n_cells
                table_total += row_total
                target.starts[n_contexts], target.stops[n_contexts], target.parents[n_contexts] = (
                    low,
                    high,
                    row,
                )
                n_contexts = unsigned(n_contexts + (row_total > 1))
                low = high
            step.table_total[n_tables] = table_total
            n_tables = unsigned(n_tables + one)
            step.table_rows[n_tables], step.table_columns[n_tables] = n_rows, n_columns
        step.group_tables[group + 1], target.groups[group + 1] = n_tables, n_contexts
