"""Evidence that each context has its own row, drawn from a Dirichlet law around its shorter context's row.

The Bayes factor is taken table by table, given the table's totals. When the rows are alike it then averages
about 1 or less, however small the table or rare its states, so many small tables do not add up to memory.
"""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Integers, Reals, inlined, kernel, unsigned
from orderest_sql.core.counting.steps import Step

# How closely rows follow the shorter context's row, in events.
ROW_PRIORS = np.array([3.0, 10.0, 50.0, 2000.0])

_SHORT = 24  # a rising product of more terms is left to lgamma
_LOG_RISING = np.log1p(np.maximum(0, np.arange(-1, 256.0))[:, None] / ROW_PRIORS).cumsum(axis=0)


class RowEvidence(NamedTuple):
    all_tables: Reals  # [concentration, group]: the log Bayes factor for "the rows of every table differ"
    one_table: Reals  # the same for "those of one table do", with the larger tables the likelier
    n_settled: Reals  # events in tables of one row or one column, where lag k has nothing to add


def row_evidence(step: Step, groups: Integers) -> RowEvidence:
    evidence = RowEvidence(np.zeros((len(ROW_PRIORS), len(groups))), *np.zeros((2, len(groups))))
    product, effective, factor = np.ones((3, len(ROW_PRIORS)))
    _add_evidence(step, groups, product, effective, factor, evidence)
    return evidence


@inlined
def _log_rising(count: float, base: float) -> float:
    """The log of (1 + 1/base)(1 + 2/base)..., up to count - 1."""
    return math.lgamma(base + count) - math.lgamma(base) - count * math.log(base)


@inlined
def _add_cell(count: float, share: float, product: Reals, factor: Reals) -> None:
    """Each repeat of a state in a row is likelier than its share of the table, the more so if it is rare."""
    if count > _SHORT:
        for i in range(len(ROW_PRIORS)):
            factor[i] += _log_rising(count, ROW_PRIORS[i] * share)
        return
    for repeat in range(1, int(count)):
        boost = repeat / share
        for i in range(len(ROW_PRIORS)):
            product[i] *= 1 + boost * (1 / ROW_PRIORS[i])
        if product[0] > 1e250:
            _flush(product, factor)


@inlined
def _flush(product: Reals, factor: Reals) -> None:
    for i in range(len(ROW_PRIORS)):
        factor[i] += math.log(product[i])
        product[i] = 1.0


@inlined
def _score_table(step: Step, table: int, product: Reals, effective: Reals, factor: Reals) -> None:
    total, n_lone = step.table_total[table], 0
    first_column, stop_column = step.table_columns[table], step.table_columns[table + 1]
    for column in range(first_column, stop_column):
        n_lone += step.column_total[column] == 1
    # A state's share leaves out the event that is repeated, so states seen once have none.
    share_of_one = (total - n_lone) / (total * (total - 1))
    for i in range(len(ROW_PRIORS)):
        effective[i] = factor[i] = 0.0
    for row in range(step.table_rows[table], step.table_rows[table + 1]):
        size = step.row_total[row]
        for i in range(len(ROW_PRIORS)):
            c = ROW_PRIORS[i]
            effective[i] += size * (1 + c) / (size + c)
            factor[i] -= _LOG_RISING[unsigned(size), i] if size < len(_LOG_RISING) else _log_rising(size, c)
        for cell in range(step.row_cells[row], step.row_cells[row + 1]):
            if step.cell_count[cell] > 1:
                share = (step.column_total[step.cell_column[cell]] - 1) * share_of_one
                _add_cell(step.cell_count[cell], share, product, factor)
    _flush(product, factor)
    # Laplace's correction for taking the shares from these same events, which unlike rows pin down less.
    # A state seen once counts twice, since nothing has been left out for it.
    for i in range(len(ROW_PRIORS)):
        precision = math.sqrt(effective[i] / total)
        factor[i] += (stop_column - first_column - 1 + n_lone) * (precision - 1 - math.log(precision))


@kernel
def _add_evidence(
    step: Step, groups: Integers, product: Reals, effective: Reals, factor: Reals, out: RowEvidence
) -> None:
    for at, group in enumerate(groups):
        best, all_weights = -math.inf, 0.0
        for table in range(step.group_tables[group], step.group_tables[group + 1]):
            total = step.table_total[table]
            n_rows = step.table_rows[table + 1] - step.table_rows[table]
            n_columns = step.table_columns[table + 1] - step.table_columns[table]
            if min(n_rows, n_columns) == 1:
                out.n_settled[at] += total - 1
            elif max(n_rows, n_columns) < total:
                _score_table(step, table, product, effective, factor)
                for i in range(len(ROW_PRIORS)):
                    out.all_tables[i, at] += factor[i]
                best, all_weights = max(best, factor[0] + 2 * math.log(total)), all_weights + total**2
        if all_weights:
            out.one_table[at] = best - math.log(all_weights)
