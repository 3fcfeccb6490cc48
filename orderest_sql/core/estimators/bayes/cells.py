"""Evidence that lag k acts on a few cells of the tables, as everyday habits do.

one cell    one history leads to one state, as the last step of a funnel does
streak      having stayed in a state for k events makes staying likelier; `restless` makes it less likely
detour      the chain goes back to the state of k steps ago, other than by staying there
"""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.factorials import log_choose
from orderest_sql.core.arrays.jit import Codes, Integers, Reals, inlined, kernel, signed, unsigned
from orderest_sql.core.counting.steps import Step

# The log odds that a habit adds for each point of its score are normal, with this mean and deviation.
STRENGTH, STRENGTH_SPREAD = 0.8, 0.3
# A detour back to a state that has this share of its table scores DETOUR_SCALE / (share + DETOUR_RATE).
DETOUR_SCALE, DETOUR_RATE = 0.3, 0.1


class _Sums(NamedTuple):
    """For each group: two scores less their means, their variances, and the log factor of the best cell."""

    streak: Reals
    streak_variance: Reals
    detour: Reals
    detour_variance: Reals
    one_cell: Reals


def cell_factors(step: Step, tape: Codes, groups: Integers) -> dict[str, Reals]:
    """Log Bayes factors for `groups`, from step 2 on."""
    sums = _Sums(*np.zeros((len(_Sums._fields), len(groups))))
    _add_cells(step, tape, groups, np.zeros(step.n_states.max(initial=0)), sums)
    return {
        "one cell": sums.one_cell,
        "streak": _log_factor(sums.streak, sums.streak_variance),
        "restless": _log_factor(-sums.streak, sums.streak_variance),
        "detour": _log_factor(sums.detour, sums.detour_variance),
    }


def _log_factor(excess: Reals, variance: Reals) -> Reals:
    """The log of the mean of exp(θ excess - θ² variance / 2) over the strengths θ."""
    precision = STRENGTH_SPREAD**-2
    gain = (excess + STRENGTH * precision) ** 2 / (variance + precision) - STRENGTH**2 * precision
    log_factor: Reals = (gain - np.log1p(variance / precision)) / 2
    return log_factor


@inlined
def _best_cell(step: Step, table: int, row: int, best: float) -> float:
    """The greater of `best` and the row's best cell: its log factor, plus the log of its prior weight."""
    total, size = step.table_total[table], step.row_total[row]
    for cell in range(step.row_cells[row], step.row_cells[row + 1]):
        count, column = step.cell_count[cell], step.column_total[step.cell_column[cell]]
        if count > 1 and count * total > size * column:
            # The alternative makes all the counts that the totals allow equally likely.
            n_counts = min(size, column) - max(0, size + column - total) + 1
            n_columns = step.table_columns[table + 1] - step.table_columns[table]
            log_ways = log_choose(column, count) + log_choose(total - column, size - count)
            best = max(best, log_choose(total, size) - log_ways + math.log(size / (n_counts * n_columns)))
    return best


@inlined
def _only_state(tape: Codes, end: int, length: int) -> int:
    """The state that the `length` events before `end` all have, or -1."""
    for back in range(2, length + 1):
        if tape[end - back] != tape[end - 1]:
            return -1
    return signed(tape[end - 1])


@kernel
def _add_cells(step: Step, tape: Codes, groups: Integers, total_of: Reals, out: _Sums) -> None:
    """Add up the scores over each group's tables. Their moments are exact, given a table's totals."""
    for at, group in enumerate(groups):
        best, n_open = -math.inf, 0.0
        for table in range(step.group_tables[group], step.group_tables[group + 1]):
            rows = step.table_rows[table], step.table_rows[table + 1]
            columns = step.table_columns[table], step.table_columns[table + 1]
            if rows[1] - rows[0] == 1 or columns[1] - columns[0] == 1:
                continue
            total, stayed_in = (
                step.table_total[table],
                _only_state(tape, signed(step.table_end[table]), step.k - 1),
            )
            for column in range(*columns):
                total_of[unsigned(step.column_state[column])] = step.column_total[column]
            mean = squares = spread = 0.0
            for row in range(*rows):
                state, size = step.row_state[row], step.row_total[row]
                if size > 1:
                    best = _best_cell(step, table, row, best)
                if total_of[unsigned(state)] == 0:
                    continue
                share, n_returns = total_of[unsigned(state)] / total, 0.0
                for cell in range(step.row_cells[row], step.row_cells[row + 1]):
                    n_returns += step.cell_count[cell] * (step.column_state[step.cell_column[cell]] == state)
                expected, miss = size * share, (1 - size / total) * (1 - share)
                if state == stayed_in:
                    out.streak[at] += n_returns - expected
                    out.streak_variance[at] += expected * miss * total / (total - 1)
                else:
                    worth = DETOUR_SCALE / (share + DETOUR_RATE)
                    out.detour[at] += worth * (n_returns - expected)
                    mean, squares = mean + worth * expected, squares + (worth * expected) ** 2
                    spread += worth**2 * expected * miss
            out.detour_variance[at] += (spread * total + mean**2 - squares) / (total - 1)
            for column in range(*columns):
                total_of[unsigned(step.column_state[column])] = 0.0
            n_open += total
        out.one_cell[at] = best - math.log(max(1.0, n_open))
