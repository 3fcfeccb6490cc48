"""The bits per event that each order needs on events that it was not fitted to.

Each event is predicted from the counts of all the others. A context's counts are smoothed toward the shorter
context's prediction by some number of pseudo-events, the concentration, fitted to each group and order.
Like the other scores, the bits are built up in steps, so that every order is charged for the same events:
step k subtracts what order k saves over order k - 1 on sample k.
"""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.analysis import Arrays
from orderest_sql.core.arrays.jit import Codes, Indices, Reals, inlined, kernel
from orderest_sql.core.arrays.memory import scratch
from orderest_sql.core.counting.batch import Batch, Measure
from orderest_sql.core.counting.steps import Step
from orderest_sql.core.counting.windows import Windows

PSEUDO_EVENTS = 3.0 ** np.arange(-3, 11)


class _Smoothing(NamedTuple):
    """How one step's rows were smoothed, kept for the next step, whose tables they are."""

    concentration: Reals  # each group's
    row_cells: Indices
    cell_state: Codes
    cell_target: Reals  # the probability that the cell was smoothed toward


def heldout_bits(batch: Batch) -> Arrays:
    uniform = np.log(np.maximum(1, batch.n_states))[:, None]
    saved = batch.measured[SAVINGS].cumsum(axis=1) / np.maximum(1, batch.n_events)[:, None]
    bits = np.maximum(0, uniform - saved) / math.log(2)
    return {"heldout_bits": np.where(batch.n_scored[SAVINGS] > 0, bits, np.nan)}


def _prepare(windows: Windows) -> list[_Smoothing]:
    """Room for two steps, which take turns."""
    most_cells, kinds = int(windows.spans[-1]) + 1, (np.uint32, np.int32, np.float64)
    return [
        _Smoothing(np.ones(len(windows.n_states)), *(scratch(most_cells, kind) for kind in kinds))
        for _ in range(2)
    ]


def _savings(step: Step, smoothings: list[_Smoothing]) -> Reals:
    by_state, by_concentration = np.empty(step.n_states.max(initial=0)), np.empty(len(PSEUDO_EVENTS))
    saved = np.empty(len(step.n_states))
    _add_savings(step, smoothings[1 - step.k % 2], smoothings[step.k % 2], by_state, by_concentration, saved)
    return saved


SAVINGS = Measure(_savings, prepare=_prepare)


@inlined
def _add_events(savings: Reals, count: float, support: float, n_others: float) -> None:
    """`support` is how many of the row's other events agree with these, over the shorter prediction."""
    for i in range(len(savings)):
        savings[i] += count * math.log((support + PSEUDO_EVENTS[i]) / (n_others + PSEUDO_EVENTS[i]))


@inlined
def _average(savings: Reals) -> tuple[float, float]:
    """The saving and the concentration, averaged over the grid. Taking the best would find gains in noise."""
    best, total, log_concentration = savings[0], 0.0, 0.0
    for saving in savings:
        best = max(best, saving)
    for i in range(len(savings)):
        # Any two events of a row predict each other, so the savings count their agreement twice.
        weight = math.exp((savings[i] - best) / 2)
        total += weight
        log_concentration += weight * math.log(PSEUDO_EVENTS[i])
    return best + 2 * math.log(total / len(savings)), math.exp(log_concentration / total)


@kernel
def _add_savings(
    step: Step, before: _Smoothing, after: _Smoothing, target_of: Reals, savings: Reals, out: Reals
) -> None:
    """The nats that each group's rows save over their tables, or in step 0 over equally likely states."""
    after.row_cells[0] = 0
    for group in range(len(out)):
        out[group], concentration = 0.0, before.concentration[group]
        if step.group_tables[group] == step.group_tables[group + 1]:
            continue
        for i in range(len(savings)):
            savings[i] = 0.0
        for table in range(step.group_tables[group], step.group_tables[group + 1]):
            if step.k:
                parent = step.table_parent[table]
                for cell in range(before.row_cells[parent], before.row_cells[parent + 1]):
                    target_of[before.cell_state[cell]] = before.cell_target[cell]
            for row in range(step.table_rows[table], step.table_rows[table + 1]):
                after.row_cells[row + 1] = step.row_cells[row + 1]
                n_others, n_alone = step.row_total[row] - 1, 0.0
                if n_others == 0:
                    continue
                for cell in range(step.row_cells[row], step.row_cells[row + 1]):
                    column, count = step.cell_column[cell], step.cell_count[cell]
                    state, target = step.column_state[column], 1 / step.n_states[group]
                    if step.k:
                        target = step.column_total[column] - 1 + concentration * target_of[state]
                        target /= step.table_total[table] - 1 + concentration
                    after.cell_state[cell], after.cell_target[cell] = state, target
                    if count > 1:
                        _add_events(savings, count, (count - 1) / target, n_others)
                    else:
                        n_alone += 1
                if n_alone:
                    _add_events(savings, n_alone, 0.0, n_others)
        out[group], after.concentration[group] = _average(savings)
