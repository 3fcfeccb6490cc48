"""The p-value of lag k: the rank of a group's data among its shuffles."""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Indices, Integers, Reals, inlined, kernel
from orderest_sql.core.counting.bins import MOST_BINS, Bins
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.counting.shuffles import Paths, paths_of, shuffle_run
from orderest_sql.core.estimators.shuffle_test.statistics import (
    FIT,
    N_STATISTICS,
    PAIRS,
    RETURNS,
    STREAKS,
    Edges,
    Tape,
    edges_for,
    follow,
    load,
    measure,
    measure_pairs,
)

# The statistics add up to one score, the likelihood ratio for "one of them is shifted by SHIFT deviations".
SHIFT = 2.5
WEIGHTS = np.zeros((N_STATISTICS, 2))  # of a shift up, and down
WEIGHTS[[FIT, PAIRS, STREAKS, RETURNS]] = (0.7, 0), (0.1, 0), (0.06, 0.04), (0.06, 0.04)
FIRST_DRAWS = 10  # with the data as one of them. Each further round doubles the draws.


class Effort(NamedTuple):
    """When to stop shuffling each group."""

    most_draws: Integers
    hopeless_rank: Integers  # the p-value is too high to matter once this many draws reach the data's score
    small_enough: Reals  # and a tail formula may stand in for more draws once it gives less than this


class Tested(NamedTuple):
    """NaN for a group whose shuffles all equal its data."""

    p_value: Reals
    excess_bits: Reals


class _Draws(NamedTuple):
    """Room for one group at a time. Draw 0 is the data."""

    statistics: Reals  # [draw, statistic]
    pairs: Array
    centre: Reals
    scores: Reals
    order: Indices  # the latest draw's edges
    free_runs: Indices
    next_exit: Indices
    spare: Indices


def p_values(lineup: Lineup, blocks: Blocks, bins: Bins, groups: Integers, k: int, effort: Effort) -> Tested:
    """Test lag k in each of `groups`, which must all have bins."""
    paths, most = paths_of(lineup, blocks, groups, k), int(effort.most_draws.max(initial=0))
    draws = _Draws(
        statistics=np.empty((most, N_STATISTICS)),
        pairs=np.empty(most * MOST_BINS**2, np.float32),
        centre=np.empty(MOST_BINS**2),
        scores=np.empty(most),
        order=np.arange(len(paths.exits), dtype=np.uint32),
        free_runs=np.empty_like(paths.exits),
        next_exit=np.empty_like(paths.exits),
        spare=np.empty_like(paths.exits),
    )
    edges = edges_for(paths, int(np.diff(lineup.offsets)[groups].max(initial=0)))
    tape, tested = (
        Tape(k, lineup.tape, blocks[k - 1], blocks[k - 2]),
        Tested(*np.full((2, len(groups)), np.nan)),
    )
    _test(tape, paths, bins, np.searchsorted(bins.groups, groups), effort, edges, draws, tested)
    return tested


@inlined
def _moments(values: Reals) -> tuple[float, float]:
    mean = variance = 0.0
    for value in values:
        mean += value / len(values)
    for value in values:
        variance += (value - mean) ** 2 / (len(values) - 1)
    return mean, variance


@inlined
def _rank(statistics: Reals, scores: Reals) -> int:
    """How many draws, the data among them, score as high as the data. All are treated alike."""
    for draw in range(len(statistics)):
        scores[draw] = 0.0
    for statistic in range(N_STATISTICS):
        mean, variance = _moments(statistics[:, statistic])
        scale = SHIFT / math.sqrt(variance + 0.01)  # so that rounding never passes for a difference
        for draw in range(len(statistics)):
            ratio = math.exp(scale * (statistics[draw, statistic] - mean))
            scores[draw] += WEIGHTS[statistic, 0] * ratio + WEIGHTS[statistic, 1] / ratio
    rank = 0
    for draw in range(len(statistics)):
        rank += scores[draw] >= scores[0] * (1 - 1e-5)
    return rank


@inlined
def _tail(statistics: Reals) -> float:
    """A cautious p-value for data beyond all the shuffles.

    It is Bernstein's bound for a tail as heavy as a chi-square's, widened as Student's t widens the normal
    law, because the variance comes from few shuffles.
    """
    freedom, exponent = len(statistics) - 2, 0.0
    for statistic in range(N_STATISTICS):
        mean, variance = _moments(statistics[1:, statistic])
        excess = statistics[0, statistic] - mean
        if excess > 0 or WEIGHTS[statistic, 1]:
            exponent = max(exponent, (math.sqrt(variance / 2 + abs(excess)) - math.sqrt(variance / 2)) ** 2)
    return float(N_STATISTICS * (1 + 2 * exponent / freedom) ** (-freedom / 2))


@inlined
def _has_choice(paths: Paths, edges: Edges, run: int) -> bool:
    """Whether the run leaves any context in two ways."""
    for context in range(paths.run_contexts[run], paths.run_contexts[run + 1]):
        for at in range(paths.context_exits[context] + 1, paths.context_exits[context + 1]):
            if edges.block[paths.exits[at]] != edges.block[paths.exits[at - 1]]:
                return True
    return False


@kernel
def _test(
    tape: Tape,
    paths: Paths,
    bins: Bins,
    binned: Integers,
    effort: Effort,
    edges: Edges,
    draws: _Draws,
    out: Tested,
) -> None:
    """Shuffle each group in rounds until its `effort` is spent. `binned` is its place among the bins."""
    for i in range(len(binned)):
        runs = paths.group_runs[i], paths.group_runs[i + 1]
        first, stop, n_bins = paths.run_edges[runs[0]], paths.run_edges[runs[1]], bins.n_bins[binned[i]]
        n_blocks = load(edges, paths, first, stop, tape, bins.of_state[bins.first_state[binned[i]] :], n_bins)
        n_free, size = 0, n_bins * n_bins
        for run in range(*runs):
            draws.free_runs[n_free] = run
            n_free += _has_choice(paths, edges, run)
            follow(edges, draws.order, paths.run_edges[run], paths.run_edges[run + 1])

        seed, n_draws, goal, differs = 0, 0, FIRST_DRAWS, False
        while n_free:
            for draw in range(n_draws, goal):
                for run in draws.free_runs[: n_free if draw else 0]:
                    seed = shuffle_run(paths, run, draws.next_exit, draws.spare, draws.order, seed)
                    differs |= follow(edges, draws.order, paths.run_edges[run], paths.run_edges[run + 1])
                pairs = draws.pairs[draw * size : (draw + 1) * size]
                measure(edges, stop - first, n_blocks, pairs, draws.statistics[draw])
            n_draws, goal, statistics = goal, 2 * goal, draws.statistics[:goal]
            measure_pairs(draws.pairs, size, draws.centre, statistics)
            rank = _rank(statistics, draws.scores)
            tail = _tail(statistics) if rank == 1 else 1.0
            if differs:
                n_scored = stop - first - (runs[1] - runs[0])
                out.p_value[i] = min(rank / n_draws, tail)
                excess = statistics[0, FIT] - _moments(statistics[1:, FIT])[0]
                out.excess_bits[i] = excess / (n_scored * math.log(2))
            if (
                rank >= effort.hopeless_rank[i]
                or tail < effort.small_enough[i]
                or goal > effort.most_draws[i]
            ):
                break
