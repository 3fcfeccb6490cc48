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

from orderest_sql.core.arrays.jit import (
    Indices,
    Integers,
    Reals,
    inlined,
    kernel,
    prefetch,
    summing,
    unsigned,
)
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
    """Room for one group. A pair is numbered `a * n_bins + x`."""

    pooled: Reals  # [pair]: its count, its mean and its variance
    listed: Indices  # the pairs that have a mean
    seen: Reals  # this and the next two are by place in that list
    means: Reals
    variances: Reals
    rows: Reals  # one context's totals by bin
    columns: Reals
    row_bins: Indices  # the bins that have a total
    column_bins: Indices


def _work() -> _Work:
    n_pairs = MOST_BINS**2 + 1
    return _Work._make(
        [
            np.zeros((n_pairs, 4)),
            np.zeros(n_pairs, np.uint32),
            *np.zeros((3, n_pairs)),
            *np.zeros((2, MOST_BINS)),
            *np.zeros((2, MOST_BINS + 1), np.uint32),
        ]
    )


class _Skipping(NamedTuple):
    """What lag k shows without the lags between, each as [k, group, ...]."""

    pair: Reals
    returns: Reals
    returns_given_last: Reals
    favour: Reals  # [pair]: by how much it is favoured at lag 1
    first_pair: Integers  # where each group's begin


class Pairs:
    """Log Bayes factors for the groups of `bins`."""

    def __init__(self, windows: Windows, bins: Bins) -> None:
        self._bins, self._worths, first_pair = bins, worth_of(bins.share), offsets_of(bins.n_bins**2)
        shape = windows.n_scored.shape[1], len(bins.groups)
        returns, given_last = np.zeros((2, *shape, N_SUMS))
        self._skipping = _Skipping(np.zeros(shape), returns, given_last, np.empty(first_pair[-1]), first_pair)
        _score_lags(
            windows, bins, self._worths, _work(), np.zeros((2, shape[0], MOST_BINS**2)), self._skipping
        )

    def given_context(self, step: Step) -> dict[str, Reals]:
        """Given the k - 1 states between."""
        if step.k == 1:
            return self.given_nothing(1)
        n_groups = len(self._bins.groups)
        (pair, echo), returns = np.zeros((2, n_groups)), np.zeros((n_groups, N_SUMS))
        _score_step(step, self._bins, self._worths, _work(), self._skipping, pair, echo, returns)
        return {"pair": pair, "echo": echo} | return_factors(returns)

    def given_nothing(self, k: int) -> dict[str, Reals]:
        return {"pair": self._skipping.pair[k]} | return_factors(self._skipping.returns[k])

    def given_last(self, k: int) -> dict[str, Reals]:
        """From lag 3 on."""
        return return_factors(self._skipping.returns_given_last[k])


@inlined
def _clear(values: Reals, size: int) -> None:
    for i in range(size):
        values[i] = 0.0


@summing
def _score_pairs(seens: Reals, means: Reals, variances: Reals, n_pairs: int, total: float) -> float:
    """The log factor of "pair", which docs/bayes.md derives."""
    gain = cost = all_variances = 0.0
    # A sum of logs is taken as the log of a product, of as many terms as cannot overflow.
    n_terms = n_pairs if total < 700 * PAIR_SHAPE else 16
    for first in range(0, n_pairs, n_terms):
        product = 1.0
        for pair in range(np.uint64(first), np.uint64(min(n_pairs, first + n_terms))):
            seen, mean, variance = seens[pair], means[pair] + 1e-30, variances[pair]
            term, scale = 1 + mean * (1 / PAIR_SHAPE), mean * (PAIR_SHAPE + (2 * mean + seen) * (1 / 3))
            inverse = 1 / (term * scale)
            gain += ((seen - mean) ** 2 * mean - seen * variance) * term * inverse
            cost += scale * inverse - 1
            product, all_variances = product * term, all_variances + variance
        cost += math.log(product)
    return (gain - all_variances / total * cost) / 2


@inlined
def _add_total(totals: Reals, listed: Indices, n_listed: int, place: int, total: float) -> int:
    listed[unsigned(n_listed)], is_new = place, totals[place] == 0
    totals[place] += total
    return n_listed + int(is_new)


@kernel
def _score_step(
    step: Step,
    bins: Bins,
    worths: Reals,
    work: _Work,
    lags: _Skipping,
    pair_factors: Reals,
    echo_factors: Reals,
    returns: Reals,
) -> None:
    """Pool each group's pairs over the tables, and score those that can occur."""
    pooled = work.pooled
    for at in range(len(bins.groups)):
        group, n_bins, bin_of = bins.groups[at], bins.n_bins[at], bins.of_state[bins.first_state[at] :]
        worth, sums, favoured = worths[at], returns[at], lags.favour[lags.first_pair[at] :]
        n_events, n_pairs = 0.0, 0
        for cache_line in range(0, n_bins * n_bins, 8):
            prefetch(favoured, cache_line)
        for table in range(step.group_tables[group], step.group_tables[group + 1]):
            first_row, stop_row = step.table_rows[table], step.table_rows[table + 1]
            first_column, stop_column = step.table_columns[table], step.table_columns[table + 1]
            if stop_row - first_row == 1 or stop_column - first_column == 1:
                continue
            total, n_rows, n_columns = step.table_total[table], 0, 0
            for column in range(first_column, stop_column):
                x = bin_of[unsigned(step.column_state[column])]
                n_columns = _add_total(
                    work.columns, work.column_bins, n_columns, x, step.column_total[column]
                )
            for row in range(first_row, stop_row):
                a = bin_of[unsigned(step.row_state[row])]
                n_rows = _add_total(work.rows, work.row_bins, n_rows, a, step.row_total[row])
                for cell in range(step.row_cells[row], step.row_cells[row + 1]):
                    x = bin_of[unsigned(step.column_state[step.cell_column[cell]])]
                    pooled[unsigned(a * n_bins + x), 0] += step.cell_count[cell]
            expect_returns(work.rows, work.columns, total, worth, work.row_bins[:n_rows], sums)
            for i in range(n_rows):
                a = work.row_bins[i]
                share, work.rows[a] = work.rows[a] / total, 0.0
                spread = share * (1 - share) / (total - 1)
                for j in range(n_columns):
                    x = work.column_bins[j]
                    pair, size = unsigned(a * n_bins + x), work.columns[x]
                    work.listed[unsigned(n_pairs)] = pair
                    n_pairs += pooled[pair, 1] == 0
                    pooled[pair, 1] += share * size
                    pooled[pair, 2] += spread * size * (total - size)
            for j in range(n_columns):
                work.columns[work.column_bins[j]] = 0.0
            n_events += total
        if n_events:
            for a in range(n_bins):
                sums[EXCESS] += worth[a] * pooled[unsigned(a * n_bins + a), 0]
            score = variance = 0.0
            for i in range(n_pairs):
                pair = work.listed[i]
                seen, mean = pooled[pair, 0], pooled[pair, 1]
                work.seen[i], work.means[i], work.variances[i] = seen, mean, pooled[pair, 2]
                pooled[pair, 0] = pooled[pair, 1] = pooled[pair, 2] = 0.0
                score += favoured[pair] * (seen - mean)
                variance += favoured[pair] ** 2 * mean
            pair_factors[at] = _score_pairs(work.seen, work.means, work.variances, n_pairs, n_events)
            echo_factors[at] = ECHO_STRENGTH * score - ECHO_STRENGTH**2 * variance / 2


@summing
def _add_up(table: Reals, n_bins: int, rows: Reals, columns: Reals) -> None:
    _clear(columns, MOST_BINS)
    for a in range(n_bins):
        row, row_total = table[a * n_bins :], 0.0
        for x in range(n_bins):
            row_total += row[x]
            columns[x] += row[x]
        rows[a] = row_total


@inlined
def _favour(seen: Reals, means: Reals, out: Reals) -> None:
    for pair in range(len(out)):
        out[pair] = (seen[pair] - means[pair]) / (1 + (seen[pair] + means[pair]) / 2)


@kernel
def _score_lags(
    windows: Windows, bins: Bins, worths: Reals, work: _Work, counts: Reals, out: _Skipping
) -> None:
    """Count the pairs (lag k, next state) and (lag 1, lag k) from the windows, and score every lag."""
    tape, with_next, with_last = windows.tape, counts[0], counts[1]
    for at in range(len(bins.groups)):
        group, n_bins, bin_of = bins.groups[at], bins.n_bins[at], bins.of_state[bins.first_state[at] :]
        worth, n_lags = worths[at], 1
        while n_lags < len(out.pair) and windows.n_scored[group, n_lags] > 1:
            _clear(with_next[n_lags], n_bins * n_bins)
            _clear(with_last[n_lags], n_bins * n_bins * (n_lags > 2))
            n_lags += 1
        for i in range(windows.offsets[group], windows.offsets[group + 1]):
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

        for k in range(1, n_lags):
            observed, total, sums = with_next[k], windows.n_scored[group, k], out.returns[k, at]
            _add_up(observed, n_bins, work.rows, work.columns)
            n_pairs, per_event, per_other = 0, 1 / total, 1 / (total - 1)
            for a in range(n_bins):
                share = work.rows[a] * per_event
                n_pairs = (a + 1) * n_bins if share else n_pairs
                spread = share * (1 - share) * per_other
                sums[EXCESS] += worth[a] * observed[unsigned(a * n_bins + a)]
                means, variances = work.means[a * n_bins :], work.variances[a * n_bins :]
                for x in range(n_bins):
                    size = work.columns[x]
                    means[x], variances[x] = share * size, spread * size * (total - size)
            expect_returns(work.rows, work.columns, total, worth, range(n_bins), sums)
            out.pair[k, at] = _score_pairs(observed, work.means, work.variances, n_pairs, total)
            if k == 1:
                _favour(observed, work.means, out.favour[out.first_pair[at] : out.first_pair[at + 1]])
                for last in range(1, n_bins):
                    for lag in range(3, n_lags if work.rows[last] > 1 else 0):
                        rows, columns = with_last[lag, last * n_bins :], observed[last * n_bins :]
                        sums = out.returns_given_last[lag, at]
                        expect_returns(rows, columns, work.rows[last], worth, range(n_bins), sums)
