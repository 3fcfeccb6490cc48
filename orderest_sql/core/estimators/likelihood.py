"""The likelihood criteria: BIC, AIC, the likelihood ratio test and the Dirichlet posterior.

I. P. Cankova, "Estimation the order of Markov chains II. Bayesian information criterion", Serdica.

Two orders can be compared only on the same events, so every score is built up in steps: step k adds the
difference between orders k and k - 1 on sample k.
"""

import math

import numpy as np

from orderest_sql.core.analysis import NULL, Arrays
from orderest_sql.core.arrays.jit import Array, Reals, inlined, kernel, unsigned
from orderest_sql.core.counting.batch import Batch, Measure
from orderest_sql.core.counting.steps import Step
from orderest_sql.core.estimators.ratio_test import p_values
from orderest_sql.core.options import Options

_X_LOG_X = np.arange(2048.0) * np.log(np.maximum(1, np.arange(2048.0)))


def bic_order(batch: Batch) -> Arrays:
    return {"bic_order": _lowest(_bic(batch))}


def aic_order(batch: Batch) -> Arrays:
    return {"aic_order": _lowest(_aic(batch))}


def dirichlet_order(batch: Batch) -> Arrays:
    return {"dirichlet_order": _lowest(-_log_joint(batch))}


def likelihood_scores(batch: Batch) -> Arrays:
    gain, added = batch.measured[FIT][..., 0], batch.measured[FIT][..., 1]
    n_scored = batch.n_scored[FIT]
    lr = np.where(n_scored > 0, np.maximum(0, 2 * gain), np.nan)
    lr[:, 0] = np.nan
    log_joint = _log_joint(batch)
    with np.errstate(invalid="ignore"):
        weights = np.exp(log_joint - np.fmax.reduce(log_joint, axis=1, keepdims=True))
        posterior = weights / np.nansum(weights, axis=1, keepdims=True)
    return {
        "n_scored": n_scored,
        "log_likelihood": _built_up(gain, n_scored),
        "n_parameters": _built_up(added, n_scored),
        "aic": _aic(batch),
        "bic": _bic(batch),
        "lr": lr,
        "p_value": p_values(batch, lr),
        "log_evidence": _built_up(batch.measured[DIRICHLET_EVIDENCE], n_scored),
        "dirichlet_posterior": posterior,
    }


def _built_up(increments: Reals, n_scored: Reals) -> Reals:
    return np.where(n_scored > 0, increments.cumsum(axis=1), np.nan)


def _penalised(batch: Batch, per_parameter: Reals | float) -> Reals:
    fit = batch.measured[FIT]
    return _built_up(-2 * fit[..., 0] + fit[..., 1] * per_parameter, batch.n_scored[FIT])


def _bic(batch: Batch) -> Reals:
    return _penalised(batch, np.log(np.maximum(1, batch.n_scored[FIT])))


def _aic(batch: Batch) -> Reals:
    return _penalised(batch, 2)


def _log_joint(batch: Batch) -> Reals:
    with np.errstate(divide="ignore"):
        log_prior: Reals = np.log(np.array(batch.options.prior or [1], float))
    return _built_up(batch.measured[DIRICHLET_EVIDENCE], batch.n_scored[DIRICHLET_EVIDENCE]) + log_prior


def _lowest(scores: Reals) -> Array:
    """The order with the least score. Scores equal to within rounding go to the lower order."""
    by_order = np.ascontiguousarray(scores.T)
    least = np.fmin.reduce(by_order)
    with np.errstate(invalid="ignore"):
        is_least = by_order <= least + 1e-10 * (1 + np.abs(least))
    return np.where(np.isfinite(least), is_least.argmax(axis=0), NULL)


def _fit(step: Step, options: Options) -> Reals:
    """What this step adds to each group's log-likelihood and to its number of parameters."""
    fit = np.empty((len(step.n_states), 2))
    _add_fit(step, options.parameters == "observed", fit)
    return fit


def _evidence(step: Step, options: Options) -> Reals:
    evidence = np.empty(len(step.n_states))
    _add_evidence(step, float(options.alpha), evidence)
    return evidence


FIT = Measure(_fit, follows_common_sample=True)
DIRICHLET_EVIDENCE = Measure(_evidence, follows_common_sample=True)


@inlined
def _ranges(step: Step, group: int) -> tuple[tuple[int, int], ...]:
    """Where a group's tables, rows, columns and cells start and stop."""
    tables = step.group_tables[group], step.group_tables[group + 1]
    rows = step.table_rows[tables[0]], step.table_rows[tables[1]]
    columns = step.table_columns[tables[0]], step.table_columns[tables[1]]
    return tables, rows, columns, (step.row_cells[rows[0]], step.row_cells[rows[1]])


@inlined
def _sum_x_log_x(counts: Reals, start: int, stop: int) -> float:
    total = 0.0
    for i in range(start, stop):
        count = counts[i]
        total += _X_LOG_X[unsigned(count)] if count < len(_X_LOG_X) else count * math.log(count)
    return total


@inlined
def _sum_log_rising(counts: Reals, start: int, stop: int, base: float) -> float:
    total, log_gamma = 0.0, math.lgamma(base)
    for i in range(start, stop):
        total += math.log(base) if counts[i] == 1 else math.lgamma(base + counts[i]) - log_gamma
    return total


@kernel
def _add_fit(step: Step, observed: bool, out: Reals) -> None:
    """Σ n ln n over the cells less the rows, less the same over the columns less the tables."""
    for group in range(len(out)):
        tables, rows, columns, cells = _ranges(step, group)
        s = float(step.n_states[group])
        gain = _sum_x_log_x(step.cell_count, *cells) - _sum_x_log_x(step.row_total, *rows)
        added = float(cells[1] - cells[0]) - float(rows[1] - rows[0]) if observed else s - 1
        if step.k:
            gain -= _sum_x_log_x(step.column_total, *columns) - _sum_x_log_x(step.table_total, *tables)
            if observed:
                added -= float(columns[1] - columns[0]) - float(tables[1] - tables[0])
            else:
                added *= s ** (step.k - 1) * (s - 1)
        out[group, 0], out[group, 1] = gain, added


@kernel
def _add_evidence(step: Step, alpha: float, out: Reals) -> None:
    """The Dirichlet marginal likelihood of the rows, over that of the tables that they make up."""
    for group in range(len(out)):
        tables, rows, columns, cells = _ranges(step, group)
        mass = max(1, step.n_states[group]) * alpha
        out[group] = _sum_log_rising(step.cell_count, cells[0], cells[1], alpha)
        out[group] -= _sum_log_rising(step.row_total, rows[0], rows[1], mass)
        if step.k:
            out[group] -= _sum_log_rising(step.column_total, columns[0], columns[1], alpha)
            out[group] += _sum_log_rising(step.table_total, tables[0], tables[1], mass)
