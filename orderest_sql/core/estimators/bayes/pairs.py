"""Evidence that the state at lag k acts on the next state alike in every context.

Pairs (a, x) of the state at lag k and the next state are pooled over the contexts, and compared with what the
totals of each context lead one to expect. Three things can show in them:

    pair    each pair has odds of its own
    echo    the pairs that are favoured at lag 1 are favoured at lag k too
    return  the chain goes back to a, or avoids it

Contexts of k - 1 states may be too rare to tell, so the same is asked given the last state alone, or nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Integers, Reals, inlined, kernel, signed, summing, unsigned
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.counting.steps import Step
from orderest_sql.core.counting.windows import Windows
from orderest_sql.core.estimators.bayes.bins import MOST_BINS, Bins
from orderest_sql.core.estimators.bayes.returns import N_SUMS, return_factors

PAIR_SHAPE = 2.0  # a pair's odds are scaled by a gamma variable with mean 1 and this shape
ECHO_STRENGTH = 0.5


class _Work(NamedTuple):
    """One group's sums by pair, at `a * n_bins + x`, and one context's totals by bin."""

    expected: Reals
    variance: Reals
    rows: Reals
    columns: Reals
    counts: Reals  # [table, pair]


def _work(n_tables: int) -> _Work:
    tables = np.zeros((4 + n_tables, MOST_BINS**2))
    return _Work._make([*tables[:4], tables[4:]])


class Pairs:
    """Log Bayes factors for the groups of `bins`, each as [kind, group]."""

    def __init__(self, windows: Windows, bins: Bins) -> None:
        self._bins, self._first_pair = bins, offsets_of(bins.n_bins**2)
        self._favour = np.zeros(self._first_pair[-1])  # by how much each pair is favoured at lag 1
        n_lags, n_groups = windows.n_scored.shape[1], len(bins.groups)
        self._pair, self._returns = np.zeros((n_lags, n_groups)), np.zeros((n_lags, 2, n_groups, N_SUMS))
        _score_lags(windows, bins, _work(2 * n_lags), self._pair, self._returns)

    def given_context(self, step: Step) -> Reals:
        """Pair, echo, avoid and return, given the k - 1 states between. Step 1 must come first."""
        factors, returns = np.zeros((2, len(self._bins.groups))), np.zeros((len(self._bins.groups), N_SUMS))
        _score_step(step, self._bins, _work(1), self._first_pair, self._favour, factors, returns)
        return np.vstack([factors, return_factors(returns)])

    def given_less(self, k: int) -> Reals:
        """From lag 2, pair, avoid and return given nothing. From lag 3, avoid and return given lag 1."""
        return np.vstack([self._pair[k], *map(return_factors, self._returns[k])])


@inlined
def _clear(values: Reals, size: int) -> None:
    for i in range(size):
        values[i] = 0.0


@inlined
def _expect_pairs(work: _Work, a: int, row_total: float, total: float, n_bins: int) -> None:
    """Add the hypergeometric means and variances of one row of a context."""
    share, expected, variance = row_total / total, work.expected[a * n_bins :], work.variance[a * n_bins :]
    spread = share * (1 - share) / (total - 1)
    for x in range(n_bins):
        column_total = work.columns[x]
        expected[x] += share * column_total
        variance[x] += spread * column_total * (total - column_total)


@summing
def _expect_returns(
    rows: Reals, columns: Reals, total: float, worth: Reals, n_bins: int, sums: Reals
) -> None:
    """Add one context to the sums of `return_factors`. Moments are exact for a shuffle of its next states."""
    per_event, mean, squares, spread, by_worth, by_miss = 1 / total, 0.0, 0.0, 0.0, 0.0, 0.0
    for a in range(n_bins):
        term = worth[a] * rows[a] * columns[a] * per_event
        miss = (1 - rows[a] * per_event) * (1 - columns[a] * per_event)
        own = worth[a] * term * miss
        mean, squares, spread = mean + term, squares + term * term, spread + own
        by_worth, by_miss = by_worth + own * worth[a], by_miss + own * miss
    sums[0] -= mean
    sums[1] += (spread * total + mean * mean - squares) / (total - 1)
    sums[2] += spread
    sums[3] += by_worth
    sums[4] += by_miss


@summing
def _score_pairs(work: _Work, observed: Reals, n_bins: int, total: float, worth: Reals, sums: Reals) -> float:
    """Add the returns to `sums`. The result is a rational fit to the gamma-Poisson Bayes factor, in logs."""
    for a in range(n_bins):
        sums[0] += worth[a] * observed[unsigned(a * n_bins + a)]
    twice = 0.0
    for pair in range(n_bins * n_bins):
        seen, mean, variance = observed[pair], work.expected[pair] + 1e-30, work.variance[pair]
        gain, cost = (seen - mean) ** 2 * mean - seen * variance, variance * mean
        under_gain = mean * (PAIR_SHAPE + 0.75 * mean + 0.25 * seen)
        under_cost = (PAIR_SHAPE + mean) * (2 * PAIR_SHAPE + 0.4 * mean)
        twice += (gain * under_cost - cost * under_gain) / (under_gain * under_cost)
    # The fitted cost of a pair levels off, where it should go on growing with the log of its count.
    return (twice - math.log(1 + total / (8 * n_bins * n_bins))) / 2


@summing
def _score_echo(observed: Reals, expected: Reals, favour: Reals, size: int) -> float:
    score = variance = 0.0
    for pair in range(size):
        score += favour[pair] * (observed[pair] - expected[pair])
        variance += favour[pair] ** 2 * expected[pair]
    return ECHO_STRENGTH * score - ECHO_STRENGTH**2 * variance / 2


@kernel
def _score_step(
    step: Step, bins: Bins, work: _Work, first_pair: Integers, favour: Reals, out: Reals, returns: Reals
) -> None:
    observed = work.counts[0]
    for at in range(len(bins.groups)):
        group, n_bins, bin_of = bins.groups[at], bins.n_bins[at], bins.of_state[bins.first_state[at] :]
        worth, sums, favoured, pooled = bins.worth[at], returns[at], favour[first_pair[at] :], 0.0
        for table in range(step.group_tables[group], step.group_tables[group + 1]):
            first_row, stop_row = step.table_rows[table], step.table_rows[table + 1]
            first_column, stop_column = step.table_columns[table], step.table_columns[table + 1]
            if stop_row - first_row == 1 or stop_column - first_column == 1:
                continue
            total = step.table_total[table]
            for column in range(first_column, stop_column):
                work.columns[bin_of[unsigned(step.column_state[column])]] += step.column_total[column]
            for row in range(first_row, stop_row):
                a = signed(bin_of[unsigned(step.row_state[row])])
                work.rows[a] += step.row_total[row]
                for cell in range(step.row_cells[row], step.row_cells[row + 1]):
                    x = bin_of[unsigned(step.column_state[step.cell_column[cell]])]
                    observed[unsigned(a * n_bins + x)] += step.cell_count[cell]
                if a:
                    _expect_pairs(work, a, step.row_total[row], total, n_bins)
            if work.rows[0]:
                _expect_pairs(work, signed(0), work.rows[0], total, n_bins)
            _expect_returns(work.rows, work.columns, total, worth, n_bins, sums)
            _clear(work.rows, MOST_BINS)
            _clear(work.columns, MOST_BINS)
            pooled += total
        if pooled:
            out[0, at] = _score_pairs(work, observed, n_bins, pooled, worth, sums)
            if step.k > 1:
                out[1, at] = _score_echo(observed, work.expected, favoured, n_bins * n_bins)
            for pair in range(n_bins * n_bins if step.k == 1 else 0):
                seen, mean = observed[pair], work.expected[pair]
                favoured[pair] = (seen - mean) / (1 + (seen + mean) / 2)
            _clear(observed, n_bins * n_bins)
            _clear(work.expected, n_bins * n_bins)
            _clear(work.variance, n_bins * n_bins)


@summing
def _add_up(table: Reals, n_bins: int, rows: Reals, columns: Reals) -> None:
    _clear(columns, MOST_BINS)
    for a in range(n_bins):
        row, row_total = table[a * n_bins :], 0.0
        for x in range(n_bins):
            row_total += row[x]
            columns[x] += row[x]
        rows[a] = row_total


@kernel
def _score_lags(windows: Windows, bins: Bins, work: _Work, out: Reals, returns: Reals) -> None:
    # Counts of the pairs (lag k, next state), and of (lag 1, lag k).
    tape, with_next, with_last = windows.tape, work.counts[: len(out)], work.counts[len(out) :]
    for at in range(len(bins.groups)):
        group, n_bins, bin_of = bins.groups[at], bins.n_bins[at], bins.of_state[bins.first_state[at] :]
        worth, n_lags = bins.worth[at], 1
        while n_lags < len(out) and windows.n_scored[group, n_lags] > 1:
            _clear(with_next[n_lags], n_bins * n_bins)
            _clear(with_last[n_lags], n_bins * n_bins)
            n_lags += 1
        for i in range(windows.spans[windows.groups[group]], windows.spans[windows.groups[group + 1]]):
            end, weight = windows.ends[i], np.float64(windows.weights[i])
            x, last = bin_of[unsigned(tape[end])], bin_of[unsigned(max(0, tape[unsigned(end - 1)]))]
            gain = weight * worth[x] * (last > 0)  # bin 0 is no one state, so it is no context
            for k in range(1, n_lags):
                if tape[unsigned(end - k)] < 0:
                    break
                a = bin_of[unsigned(tape[unsigned(end - k)])]
                with_next[unsigned(k), unsigned(a * n_bins + x)] += weight
                if k > 2:
                    with_last[unsigned(k), unsigned(last * n_bins + a)] += weight
                    returns[unsigned(k), 1, at, 0] += gain * (a == x)

        _add_up(with_next[1], n_bins, work.rows, work.columns)
        for last in range(1, n_bins):
            for k in range(3, n_lags if work.rows[last] > 1 else 0):
                rows, columns = with_last[k, last * n_bins :], with_next[1, last * n_bins :]
                _expect_returns(rows, columns, work.rows[last], worth, n_bins, returns[k, 1, at])
        for k in range(2, n_lags):
            observed, total, sums = with_next[k], windows.n_scored[group, k], returns[k, 0, at]
            _add_up(observed, n_bins, work.rows, work.columns)
            _clear(work.expected, n_bins * n_bins)
            _clear(work.variance, n_bins * n_bins)
            for a in range(n_bins):
                _expect_pairs(work, a, work.rows[a], total, n_bins)
            _expect_returns(work.rows, work.columns, total, worth, n_bins, sums)
            out[k, at] = _score_pairs(work, observed, n_bins, total, worth, sums)
