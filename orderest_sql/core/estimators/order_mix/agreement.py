"""Whether events that share the state at lag k agree on the next state more often than chance.

In each table this is the unbiased distance covariance, with distances of 0 and 1. If lag k does not matter,
its mean is 0 and its variance follows from the margins, however sparse the table. So faint evidence can be
added up over many groups, without the help of a prior.
"""

import numpy as np

from orderest_sql.core.arrays.jit import Reals, inlined, kernel
from orderest_sql.core.counting.batch import Measure
from orderest_sql.core.counting.steps import Step
from orderest_sql.core.options import Options


def _agreement(step: Step, options: Options) -> Reals:
    sums = np.zeros((len(step.n_states), 3))
    if step.k:
        _add_agreement(step, sums)
    return sums


AGREEMENT = Measure(_agreement)
"""The excess of agreeing pairs, its variance, and how many events the shorter context predicts."""


@inlined
def _margin(totals: Reals, start: int, stop: int, n: float) -> tuple[float, float, float]:
    """The ordered pairs that a margin joins, their sum of squares once centred, and its largest total."""
    pairs = squares = largest = 0.0
    for i in range(start, stop):
        pairs += totals[i] * (totals[i] - 1)
        squares += totals[i] * (totals[i] - 1) ** 2
        largest = max(largest, totals[i])
    # That is 0 if all events but one are alike, which rounding would hide.
    spread = pairs - 2 * squares / (n - 2) + pairs**2 / ((n - 1) * (n - 2)) if largest < n - 1 else 0.0
    return pairs, spread, largest


@kernel
def _add_agreement(step: Step, out: Reals) -> None:
    for group in range(len(out)):
        for table in range(step.group_tables[group], step.group_tables[group + 1]):
            n, rows = step.table_total[table], (step.table_rows[table], step.table_rows[table + 1])
            if n < 4:
                continue
            row_pairs, row_spread, _ = _margin(step.row_total, *rows, n)
            columns = step.table_columns[table], step.table_columns[table + 1]
            column_pairs, column_spread, commonest = _margin(step.column_total, *columns, n)
            out[group, 2] += commonest
            if row_spread <= 0 or column_spread <= 0:
                continue
            pairs = row_pairs * column_pairs / ((n - 1) * (n - 2))
            for row in range(*rows):
                for cell in range(step.row_cells[row], step.row_cells[row + 1]):
                    count, column_total = step.cell_count[cell], step.column_total[step.cell_column[cell]]
                    pairs += count * (
                        count - 1 - 2 * (step.row_total[row] - 1) * (column_total - 1) / (n - 2)
                    )
            out[group, 0] += pairs / 2
            out[group, 1] += row_spread * column_spread / (2 * n * (n - 3))
