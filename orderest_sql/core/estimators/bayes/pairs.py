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
from orderest_sql.core.counting.bins import MOST_BINS, Bins
from orderest_sql.core.counting.steps import Step
from orderest_sql.core.counting.windows import Windows
from orderest_sql.core.estimators.bayes.returns import (
    EXCESS,
    N_SUMS,
    expect_returns,
    return_factors,
    worth_of,
)

PAIR_SHAPE = 1.5  # a pair's odds are scaled by a gamma variable with mean 1 and this shape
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


class _Skipping(NamedTuple):
    """What lag k shows without the lags between, each as [k, group, ...]."""

    pair: Reals
    returns: Reals
    returns_given_last: Reals


class Pairs:
    """Log Bayes factors for the groups of `bins`."""

    def __init__(self, windows: Windows, bins: Bins) -> None:
        self._bins, self._first_pair = bins, offsets_of(bins.n_bins**2)
        self._worths = worth_of(bins.share)
        self._favour = np.zeros(self._first_pair[-1])  # by how much each pair is favoured at lag 1
        shape = windows.n_scored.shape[1], len(bins.groups)
        self._skipping = _Skipping(np.zeros(shape), *np.zeros((2, *shape, N_SUMS)))
        _score_lags(windows, bins, self._worths, _work(2 * shape[0]), self._skipping)

    def given_context(self, step: Step) -> dict[str, Reals]:
        """Given the k - 1 states between. Step 1 must come first."""
        (pair, echo), returns = (
            np.zeros((2, len(self._bins.groups))),
            np.zeros((len(self._bins.groups), N_SUMS)),
        )
        _score_step(
            step, self._bins, self._worths, _work(1), self._first_pair, self._favour, pair, echo, returns
        )
        return {"pair": pair, "echo": echo} | return_factors(returns)

    def given_nothing(self, k: int) -> dict[str, Reals]:
        """From lag 2 on."""
        return {"pair": self._skipping.pair[k]} | return_factors(self._skipping.returns[k])

    def given_last(self, k: int) -> dict[str, Reals]:
        """From lag 3 on."""
        return return_factors(self._skipping.returns_given_last[k])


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
def _score_pairs(work: _Work, observed: Reals, n_bins: int, total: float, worth: Reals, sums: Reals) -> float:
    """Add the returns to `sums`, and give the log factor of "pair", which docs/bayes.md derives."""
    for a in range(n_bins):
        sums[EXCESS] += worth[a] * observed[unsigned(a * n_bins + a)]
    gain = cost = all_variances = 0.0
    # A sum of logs is taken as the log of a product, of as many terms as cannot overflow.
    n_terms = n_bins * n_bins if total < 700 * PAIR_SHAPE else 16
    for first in range(0, n_bins * n_bins, n_terms):
        product, seens, means, variances = 1.0, observed[first:], work.expected[first:], work.variance[first:]
        for pair in range(n_terms):
            seen, mean, variance = seens[pair], means[pair] + 1e-30, variances[pair]
            term, scale = 1 + mean * (1 / PAIR_SHAPE), mean * (PAIR_SHAPE + (2 * mean + seen) * (1 / 3))
            inverse = 1 / (term * scale)
            gain += ((seen - mean) ** 2 * mean - seen * variance) * term * inverse
            cost += scale * inverse - 1
            product, all_variances = product * term, all_variances + variance
        cost += math.log(product)
    return (gain - all_variances / total * cost) / 2


@summing
def _score_echo(observed: Reals, expected: Reals, favour: Reals, size: int) -> float:
    score = variance = 0.0
    for pair in range(size):
        score += favour[pair] * (observed[pair] - expected[pair])
        variance += favour[pair] ** 2 * expected[pair]
    return ECHO_STRENGTH * score - ECHO_STRENGTH**2 * variance / 2


@kernel
def _score_step(
    step: Step,
    bins: Bins,
    worths: Reals,
    work: _Work,
    first_pair: Integers,
    favour: Reals,
    pair_factors: Reals,
    echo_factors: Reals,
    returns: Reals,
) -> None:
    """Pool each group's pairs over the tables, and score them. Step 1 fills in `favour`."""
    observed = work.counts[0]
    for at in range(len(bins.groups)):
        group, n_bins, bin_of = bins.groups[at], bins.n_bins[at], bins.of_state[bins.first_state[at] :]
        worth, sums, favoured, pooled = worths[at], returns[at], favour[first_pair[at] :], 0.0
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
            expect_returns(work.rows, work.columns, total, worth, n_bins, sums)
            _clear(work.rows, MOST_BINS)
            _clear(work.columns, MOST_BINS)
            pooled += total
        if pooled:
            pair_factors[at] = _score_pairs(work, observed, n_bins, pooled, worth, sums)
            if step.k > 1:
                echo_factors[at] = _score_echo(observed, work.expected, favoured, n_bins * n_bins)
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
def _score_lags(windows: Windows, bins: Bins, worths: Reals, work: _Work, out: _Skipping) -> None:
    """Count the pairs (lag k, next state) and (lag 1, lag k) from the windows, and score every lag."""
    tape, with_next, with_last = windows.tape, work.counts[: len(out.pair)], work.counts[len(out.pair) :]
    for at in range(len(bins.groups)):
        group, n_bins, bin_of = bins.groups[at], bins.n_bins[at], bins.of_state[bins.first_state[at] :]
        worth, n_lags = worths[at], 1
        while n_lags < len(out.pair) and windows.n_scored[group, n_lags] > 1:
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
                    out.returns_given_last[unsigned(k), at, EXCESS] += gain * (a == x)

        _add_up(with_next[1], n_bins, work.rows, work.columns)
        for last in range(1, n_bins):
            for k in range(3, n_lags if work.rows[last] > 1 else 0):
                rows, columns = with_last[k, last * n_bins :], with_next[1, last * n_bins :]
                expect_returns(rows, columns, work.rows[last], worth, n_bins, out.returns_given_last[k, at])
        for k in range(2, n_lags):
            observed, total, sums = with_next[k], windows.n_scored[group, k], out.returns[k, at]
            _add_up(observed, n_bins, work.rows, work.columns)
            _clear(work.expected, n_bins * n_bins)
            _clear(work.variance, n_bins * n_bins)
            for a in range(n_bins):
                _expect_pairs(work, a, work.rows[a], total, n_bins)
            expect_returns(work.rows, work.columns, total, worth, n_bins, sums)
            out.pair[k, at] = _score_pairs(work, observed, n_bins, total, worth, sums)
