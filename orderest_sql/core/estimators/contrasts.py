"""Which rows of a step differ from the rest of their table by more than chance.

If lag k does not matter, a row is a draw without replacement from its table's events. Two tests ask that,
and neither leans on a large sample: the hypergeometric tail of each cell, for a row that favours one state,
and a likelihood ratio for the whole row, which exceeds 1 / p with probability at most p.
"""

import math

import numpy as np

from orderest_sql.core.arrays.factorials import log_choose
from orderest_sql.core.arrays.jit import Array, Indices, Reals, inlined, kernel
from orderest_sql.core.arrays.memory import scratch
from orderest_sql.core.arrays.threads import shared_out
from orderest_sql.core.counting.steps import Step

# The chance that a group lists any false history. Order k gets 1 / k(k + 1) of it, shared among rows by size.
FALSE_ALARMS = 0.05
# The alternatives: a row is a Dirichlet draw around its table, worth this many events for each of its own.
_PRIOR_RATIOS = 4.0 ** np.arange(-2, 2)


def bits_saved_beyond_chance(step: Step) -> tuple[Array, Reals]:
    """The rows that differ, ascending, and the bits that each saves by having its own frequencies."""
    can_differ = np.minimum(np.diff(step.table_rows), np.diff(step.table_columns)) > 1
    owners = np.repeat(np.arange(len(step.n_states)), np.diff(step.group_tables))
    n_tested = np.where(can_differ, np.bincount(owners, step.table_total * can_differ)[owners], 0.0)

    def search(part: slice) -> tuple[Array, Reals]:
        rows, bits = (scratch(part.stop - part.start, kind) for kind in (np.uint32, np.float64))
        n_found = _find_contrasts(step, n_tested, part.start, part.stop, rows, bits)
        return rows[:n_found], bits[:n_found]

    rows, bits = zip(*shared_out(search, step.row_cells), strict=True)
    return np.concatenate(rows), np.concatenate(bits)


@inlined
def _nats_saved(step: Step, table: int, row: int) -> float:
    nats, scale = 0.0, step.table_total[table] / step.row_total[row]
    for cell in range(step.row_cells[row], step.row_cells[row + 1]):
        count = step.cell_count[cell]
        nats += count * math.log(count * scale / step.column_total[step.cell_column[cell]])
    return nats


@inlined
def _log_p_of_cells(step: Step, table: int, row: int) -> float:
    """The least upper tail among the row's cells, with the table's chances shared among columns."""
    n_table, n_row, least = step.table_total[table], step.row_total[row], 0.0
    for cell in range(step.row_cells[row], step.row_cells[row + 1]):
        count, n_column = step.cell_count[cell], step.column_total[step.cell_column[cell]]
        if count * n_table > n_row * n_column:
            rest = n_table - n_column
            # Each further term of the tail is at most this fraction of the one before.
            decay = (n_column - count) * (n_row - count) / ((count + 1) * (rest - n_row + count + 1))
            log_ways = log_choose(n_column, count) + log_choose(rest, n_row - count)
            least = min(least, log_ways - log_choose(n_table, n_row) - math.log1p(-decay))
    return least + math.log(step.table_columns[table + 1] - step.table_columns[table])


@inlined
def _log_p_of_row(step: Step, table: int, row: int) -> float:
    n_table, n_row = step.table_total[table], step.row_total[row]
    # Both probabilities are of the row's events in one particular order.
    log_null = math.lgamma(n_table - n_row + 1) - math.lgamma(n_table + 1)
    for cell in range(step.row_cells[row], step.row_cells[row + 1]):
        n_column = step.column_total[step.cell_column[cell]]
        log_null += math.lgamma(n_column + 1) - math.lgamma(n_column - step.cell_count[cell] + 1)
    best = -math.inf
    for concentration in _PRIOR_RATIOS:
        mass = concentration * n_row
        log_other = math.lgamma(mass) - math.lgamma(mass + n_row)
        for cell in range(step.row_cells[row], step.row_cells[row + 1]):
            base = mass * step.column_total[step.cell_column[cell]] / n_table
            log_other += math.lgamma(base + step.cell_count[cell]) - math.lgamma(base)
        best = max(best, log_other)
    return log_null - best + math.log(len(_PRIOR_RATIOS))


@kernel
def _find_contrasts(step: Step, n_tested: Reals, start: int, stop: int, rows: Indices, bits: Reals) -> int:
    """Test these rows, each at its share of `FALSE_ALARMS`, and list those that differ. Returns how many.

    `n_tested` has, for each table that can differ, its group's events in all such tables.
    """
    n_found, n_tests, table = 0, 2, 0
    for row in range(start, stop):
        while step.table_rows[table + 1] <= row:
            table += 1
        n_row, n_table = step.row_total[row], step.table_total[table]
        if n_row == 1 or not n_tested[table]:
            continue
        log_level = math.log(FALSE_ALARMS / (step.k * (step.k + 1) * n_tests) * n_row / n_tested[table])
        nats = _nats_saved(step, table, row)
        # Most rows are too near their table to be worth the tests.
        if 2 * nats * n_table / (n_table - n_row) < -log_level:
            continue
        if _log_p_of_cells(step, table, row) < log_level or _log_p_of_row(step, table, row) < log_level:
            rows[n_found], bits[n_found] = row, nats / math.log(2)
            n_found += 1
    return n_found
