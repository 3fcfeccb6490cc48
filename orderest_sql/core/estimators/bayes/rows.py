"""Evidence that each context has its own row, drawn from a Dirichlet law around its shorter context's row.

The Bayes factor is taken table by table, given the table's totals. When the rows are alike it then averages
about 1 or less, however small the table or rare its states, so many small tables do not add up to memory.
"""

import math

import numpy as np

from orderest_sql.core.arrays.jit import Integers, Reals, inlined, kernel, signed, unsigned
from orderest_sql.core.counting.steps import Step

# How closely rows follow the shorter context's row, in events.
_PRIOR_OF = {"unlike rows": 3.0, "similar rows": 10.0, "close rows": 50.0, "nearly equal rows": 2000.0}
ROW_PRIORS = np.array(list(_PRIOR_OF.values()))

_SHORT = 24  # a rising product of more terms is left to lgamma
_ROOM = 1e100  # a product above this might overflow at the next step
_LOG_RISING = np.log1p(np.maximum(0, np.arange(-1, 256.0))[:, None] / ROW_PRIORS).cumsum(axis=0)


def row_factors(step: Step, groups: Integers) -> tuple[dict[str, Reals], Reals]:
    """Log Bayes factors for `groups`, and how many events lie in tables where lag k has nothing to add."""
    factors, n_settled = np.zeros((len(ROW_PRIORS), len(groups))), np.zeros(len(groups))
    product, (effective, factor) = np.ones(len(ROW_PRIORS)), np.zeros((2, len(ROW_PRIORS)))
    _add_tables(step, groups, product, effective, factor, factors, n_settled)
    return dict(zip(_PRIOR_OF, factors, strict=True)), n_settled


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
    rarity = 1 / share
    for repeat in range(1, int(count)):
        boost = repeat * rarity
        for i in range(len(ROW_PRIORS)):
            product[i] *= 1 + boost * (1 / ROW_PRIORS[i])
        _flush(product, factor, _ROOM)


@inlined
def _flush(product: Reals, factor: Reals, above: float) -> None:
    """Logs are dear, so a factor's terms wait in `product`, of which the first grows fastest."""
    if product[0] > above:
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
        effective[i] = 0.0
    first_row, stop_row = step.table_rows[table], step.table_rows[table + 1]
    for row in range(first_row, stop_row):
        size = step.row_total[row]
        for i in range(len(ROW_PRIORS)):
            c = ROW_PRIORS[i]
            effective[i] += size * (1 + c) / (size + c)
            factor[i] -= _LOG_RISING[unsigned(size), i] if size < len(_LOG_RISING) else _log_rising(size, c)
    for cell in range(step.row_cells[first_row], step.row_cells[stop_row]):
        if step.cell_count[cell] > 1:
            share = (step.column_total[step.cell_column[cell]] - 1) * share_of_one
            _add_cell(step.cell_count[cell], share, product, factor)
    # Laplace's correction for taking the shares from these same events, which unlike rows pin down less.
    # A state seen once counts twice, since nothing has been left out for it.
    n_shares = signed(stop_column - first_column) - 1 + n_lone
    for i in range(len(ROW_PRIORS)):
        spread = math.sqrt(total / effective[i])
        factor[i] += n_shares * (1 / spread - 1)
        if n_shares > _SHORT:
            factor[i] += n_shares * math.log(spread)
        else:
            product[i] *= spread**n_shares
    _flush(product, factor, _ROOM)


@kernel
def _add_tables(
    step: Step,
    groups: Integers,
    product: Reals,
    effective: Reals,
    factor: Reals,
    out: Reals,
    n_settled: Reals,
) -> None:
    """Add each table's log factors to its group's. One whose rows or columns are all lone says nothing."""
    for at, group in enumerate(groups):
        for table in range(step.group_tables[group], step.group_tables[group + 1]):
            total = step.table_total[table]
            n_rows = step.table_rows[table + 1] - step.table_rows[table]
            n_columns = step.table_columns[table + 1] - step.table_columns[table]
            if min(n_rows, n_columns) == 1:
                n_settled[at] += total - 1
            elif max(n_rows, n_columns) < total:
                _score_table(step, table, product, effective, factor)
        _flush(product, factor, 1.0)
        for i in range(len(ROW_PRIORS)):
            out[i, at], factor[i], product[i] = factor[i], 0.0, 1.0
