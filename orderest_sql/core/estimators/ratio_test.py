"""The p-value of the likelihood ratio of order k against k - 1, corrected for sparse tables.

The textbook chi-square law needs every cell to be well filled. Bartlett's correction scales the ratio by its
mean, and given each table's totals that mean is known exactly, because a cell's count is hypergeometric.
"""

import math

import numpy as np

from orderest_sql.core.arrays.jit import Indices, Reals, inlined, kernel, signed
from orderest_sql.core.counting.batch import Batch, Measure
from orderest_sql.core.counting.steps import Step
from orderest_sql.core.options import Options

# With less variance than this in all cells together, the ratio takes too few values for any smooth law.
LEAST_VARIANCE = 4.0
_SERIES_VARIANCE = 100.0  # from here a series gives a cell's mean to six places


def _null_law(step: Step, options: Options) -> Reals:
    law = np.zeros((len(step.n_states), 3))
    if step.k and len(step.table_total):
        rows, columns = (
            _sorted(step.row_total, step.table_rows),
            _sorted(step.column_total, step.table_columns),
        )
        _add_tables(step, rows, columns, law)
    return law


NULL_LAW = Measure(_null_law, follows_common_sample=True)
"""If lag k does nothing: the ratio's degrees of freedom and its mean, and the variance of the cells."""


def p_values(batch: Batch, ratios: Reals) -> Reals:
    """As [group, k]. NaN where the tables are too empty."""
    from scipy.special import chdtrc

    freedom, mean, variance = np.moveaxis(batch.measured[NULL_LAW], -1, 0)
    # Where most cells are nearly always empty, the ratio has only the freedom of the few others.
    freedom = np.minimum(freedom, mean)
    p_value: Reals = chdtrc(
        freedom, ratios * freedom / np.where(variance >= LEAST_VARIANCE - 1e-9, mean, np.nan)
    )
    return p_value


def _sorted(totals: Reals, offsets: Indices) -> Reals:
    """Each table's totals in order, so that equal ones are worked out once."""
    shifts = np.repeat(np.cumsum(np.r_[0, np.add.reduceat(totals, offsets[:-1])])[:-1], np.diff(offsets))
    in_order: Reals = np.sort(totals + shifts) - shifts
    return in_order


@inlined
def _mean_of_cell(row: float, column: float, total: float, variance: float) -> float:
    """The mean of n ln(n / m), where the count n has mean m."""
    mean = row * column / total
    if variance > _SERIES_VARIANCE:
        skew = variance * (total - 2 * row) * (total - 2 * column) / (total * (total - 2))
        return variance / (2 * mean) - skew / (6 * mean**2) + variance**2 / (4 * mean**3)
    if min(row, column) == 1:
        return -mean * math.log(mean)
    # Go down to the least count that matters, then add up the chances relative to that one's.
    rest, count, chance = total - row - column, math.ceil(mean) + 0.0, 1.0
    while count > max(0.0, -rest) and chance > 1e-12:
        chance *= count * (rest + count) / ((row - count + 1) * (column - count + 1))
        count -= 1
    weighted = all_chances = 0.0
    while chance > 1e-12 or count <= mean:
        weighted += chance * count * math.log(count / mean) if count else 0.0
        all_chances += chance
        chance *= (row - count) * (column - count) / ((count + 1) * (rest + count + 1))
        count += 1
    return weighted / all_chances


@inlined
def _after_equals(totals: Reals, start: int, stop: int) -> int:
    end = start + 1
    while end < stop and totals[end] == totals[start]:
        end += 1
    return end


@kernel
def _add_tables(step: Step, rows: Reals, columns: Reals, out: Reals) -> None:
    """Go through each table's pairs of distinct totals, of which there are at most twice its events."""
    for group in range(len(out)):
        freedom = mean = all_variances = 0.0
        for table in range(step.group_tables[group], step.group_tables[group + 1]):
            row, stop_row = signed(step.table_rows[table]), signed(step.table_rows[table + 1])
            first_column, stop_column = (
                signed(step.table_columns[table]),
                signed(step.table_columns[table + 1]),
            )
            total, own_freedom = (
                step.table_total[table],
                (stop_row - row - 1) * (stop_column - first_column - 1),
            )
            freedom += own_freedom
            while own_freedom and row < stop_row:
                next_row, column = _after_equals(rows, row, stop_row), first_column
                while column < stop_column:
                    next_column = _after_equals(columns, column, stop_column)
                    r, c, n_cells = rows[row], columns[column], (next_row - row) * (next_column - column)
                    variance = r * (total - r) * c * (total - c) / (total * total * (total - 1))
                    mean += 2 * n_cells * _mean_of_cell(r, c, total, variance)
                    all_variances += n_cells * variance
                    column = next_column
                row = next_row
        out[group, 0], out[group, 1], out[group, 2] = freedom, mean, all_variances
