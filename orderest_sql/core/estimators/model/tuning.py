"""Choosing a level's settings, as those that best predict events which are taken out of its counts."""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Indices, Integers, Reals, inlined, kernel
from orderest_sql.core.estimators.model.smoothing import (
    BLEND,
    DISCOUNT,
    STRENGTH,
    WAYS_DISCOUNT,
    WAYS_STRENGTH,
    Tally,
    smoothed,
    tally,
    ways,
)
from orderest_sql.core.estimators.model.tree import NO_CELL, Level, working

ALONE = -1
"""In place of a fold: each of the trial's events is taken out by itself."""

N_SETTINGS = 5
# The search is over the logs of the strengths and the log odds of the rest. Each has a normal prior around 0.
PRIOR_VARIANCE = 9.0
LONGEST_STEP, MOST_STEPS, NEGLIGIBLE_NATS = 2.0, 40, 0.02
# Akaike's criterion charges one nat. Here any two events of a row predict each other, so luck counts twice.
LUCK_PER_SETTING = 2.0

# What the search knows of a trial.
_N, _TOTAL, _DISTINCT, _WAYS, _WAYS_TOTAL, _WAYS_DISTINCT, _CHANCE, _BACKING, _WEIGHT, _WIDTH = range(10)


class Trials(NamedTuple):
    """Events to predict. Neighbours of the same fold are taken out together, and a group shares settings."""

    groups: Integers  # offsets
    fold: Codes
    weight: Reals
    cell: Indices  # NO_CELL once longer contexts can make no difference
    chance: Reals  # by the levels so far
    backing: Reals  # the target that the last of them had


class Tuned(NamedTuple):
    settings: Reals  # [group, setting]
    saved: Reals  # the nats that the level saves on each group's trials
    luck: Reals  # how many of those it is expected to owe to the settings' being chosen on them


class _Search(NamedTuple):
    point: Reals
    step: Reals
    slope: Reals  # one trial's
    gradient: Reals
    curvature: Reals  # [setting, setting]


def tune(level: Level, shorter: Level | None, trials: Trials) -> Tuned:
    """Also moves the trials' `chance` and `backing` on to this level."""
    n_groups, most = len(trials.groups) - 1, int(np.diff(trials.groups).max(initial=0))
    count = working(len(level.cell_count))
    count[:] = level.cell_count
    counted = tally(level, count)
    n_ways = ways(shorter, level, count) if shorter else Tally(*np.zeros((3, 0)))
    search = _Search._make([*np.zeros((4, N_SETTINGS)), np.zeros((N_SETTINGS, N_SETTINGS))])
    facts = working(most * _WIDTH).reshape(most, _WIDTH)
    tuned = Tuned(np.empty((n_groups, N_SETTINGS)), np.zeros(n_groups), np.zeros(n_groups))
    _tune(level, counted, n_ways, trials, facts, search, tuned)
    return tuned


@inlined
def _add(counted: Tally, cell: int, row: int, change: float) -> float:
    """Returns the change in the number of cells that have a count."""
    appeared: float = 1.0 * (counted.cell_count[cell] + change > 0) - (counted.cell_count[cell] > 0)
    counted.cell_count[cell] += change
    counted.total[row] += change
    counted.distinct[row] += appeared
    return appeared


@inlined
def _add_events(level: Level, counted: Tally, n_ways: Tally, cells: Indices, change: float) -> None:
    for cell in cells:
        if cell != NO_CELL:
            row = level.cell_row[cell]
            appeared = _add(counted, cell, row, change)
            if appeared and len(n_ways.cell_count):
                _add(n_ways, level.cell_parent[cell], level.row_parent[row], appeared)


@inlined
def _gather(level: Level, counted: Tally, n_ways: Tally, trials: Trials, group: int, facts: Reals) -> int:
    """The counts that each of a group's trials meets while its fold is out. Returns how many trials."""
    start, end, size = trials.groups[group], trials.groups[group + 1], 0
    while start < end:
        stop = start + 1
        while stop < end and trials.fold[stop] == trials.fold[start] != ALONE:
            stop += 1
        _add_events(level, counted, n_ways, trials.cell[start:stop], -1.0)
        for trial in range(start, stop):
            cell = trials.cell[trial]
            if cell == NO_CELL:
                continue
            row, fact = level.cell_row[cell], facts[size]
            fact[_N], fact[_TOTAL] = counted.cell_count[cell], counted.total[row]
            fact[_DISTINCT], fact[_WAYS_TOTAL] = counted.distinct[row], 0.0
            if len(n_ways.cell_count):
                parent = level.row_parent[row]
                fact[_WAYS], fact[_WAYS_TOTAL] = (
                    n_ways.cell_count[level.cell_parent[cell]],
                    n_ways.total[parent],
                )
                fact[_WAYS_DISTINCT] = n_ways.distinct[parent]
            fact[_CHANCE], fact[_BACKING] = trials.chance[trial], trials.backing[trial]
            fact[_WEIGHT] = trials.weight[trial]
            size += 1
        _add_events(level, counted, n_ways, trials.cell[start:stop], 1.0)
        start = stop
    return size


@inlined
def _predict(fact: Reals, settings: Reals) -> tuple[float, float, float]:
    """A trial's chance by ways, its backing and its chance."""
    by_ways = smoothed(
        fact[_WAYS],
        fact[_WAYS_TOTAL],
        fact[_WAYS_DISTINCT],
        fact[_BACKING],
        settings[WAYS_DISCOUNT],
        settings[WAYS_STRENGTH],
    )
    backing = settings[BLEND] * fact[_CHANCE] + (1 - settings[BLEND]) * by_ways
    chance = smoothed(
        fact[_N], fact[_TOTAL], fact[_DISTINCT], backing, settings[DISCOUNT], settings[STRENGTH]
    )
    return by_ways, backing, chance


@inlined
def _slopes(
    n: float, total: float, distinct: float, target: float, chance: float, discount: float, strength: float
) -> tuple[float, float, float]:
    """The derivatives of `smoothed` by the discount's log odds, the strength's log and the target."""
    if total == 0:
        return 0.0, 0.0, 1.0
    scale = 1 / (total + strength * distinct)
    return (
        (distinct * target - (n > 0)) * discount * (1 - discount) * scale,
        distinct * (target - chance) * strength * scale,
        (strength + discount) * distinct * scale,
    )


@inlined
def _evaluate(facts: Reals, settings: Reals, search: _Search) -> float:
    """The log posterior of the search's point, with its gradient and Fisher's estimate of its curvature."""
    slope, gradient, curvature, height = search.slope, search.gradient, search.curvature, 0.0
    for i in range(N_SETTINGS):
        value = math.exp(search.point[i])
        settings[i] = value if i in (STRENGTH, WAYS_STRENGTH) else value / (1 + value)
        height -= search.point[i] ** 2 / (2 * PRIOR_VARIANCE)
        gradient[i] = -search.point[i] / PRIOR_VARIANCE
        for j in range(N_SETTINGS):
            curvature[i, j] = (i == j) / PRIOR_VARIANCE
    blend = settings[BLEND]
    for trial in range(len(facts)):
        fact = facts[trial]
        by_ways, backing, chance = _predict(fact, settings)
        slope[DISCOUNT], slope[STRENGTH], by_backing = _slopes(
            fact[_N], fact[_TOTAL], fact[_DISTINCT], backing, chance, settings[DISCOUNT], settings[STRENGTH]
        )
        by_discount, by_strength, _ = _slopes(
            fact[_WAYS],
            fact[_WAYS_TOTAL],
            fact[_WAYS_DISTINCT],
            fact[_BACKING],
            by_ways,
            settings[WAYS_DISCOUNT],
            settings[WAYS_STRENGTH],
        )
        slope[WAYS_DISCOUNT] = by_backing * (1 - blend) * by_discount
        slope[WAYS_STRENGTH] = by_backing * (1 - blend) * by_strength
        slope[BLEND] = by_backing * (1 - blend) * blend * (fact[_CHANCE] - by_ways)
        height += fact[_WEIGHT] * math.log(chance)
        inverse = 1 / chance
        for i in range(N_SETTINGS):
            pull = fact[_WEIGHT] * inverse * slope[i]
            gradient[i] += pull
            for j in range(i + 1):
                curvature[i, j] += pull * inverse * slope[j]
    return height


@inlined
def _invert(matrix: Reals) -> None:
    """In place, by Gauss and Jordan, a positive definite matrix of which the lower half is given."""
    for i in range(N_SETTINGS):
        for j in range(i):
            matrix[j, i] = matrix[i, j]
    for pivot in range(N_SETTINGS):
        scale, matrix[pivot, pivot] = 1 / max(matrix[pivot, pivot], 1 / PRIOR_VARIANCE), 1.0
        for j in range(N_SETTINGS):
            matrix[pivot, j] *= scale
        for i in range(N_SETTINGS):
            if i != pivot:
                factor, matrix[i, pivot] = matrix[i, pivot], 0.0
                for j in range(N_SETTINGS):
                    matrix[i, j] -= factor * matrix[pivot, j]


@inlined
def _find_best(facts: Reals, settings: Reals, search: _Search) -> float:
    """Newton's method, which halves a step that went down. Returns how many settings the trials settled."""
    point, step, best = search.point, search.step, -math.inf
    for i in range(N_SETTINGS):
        point[i] = step[i] = 0.0
    for _ in range(MOST_STEPS):
        height = _evaluate(facts, settings, search)
        _invert(search.curvature)
        if height < best - NEGLIGIBLE_NATS:
            for i in range(N_SETTINGS):
                step[i] /= 2
                point[i] -= step[i]
            continue
        promise, longest = 0.0, LONGEST_STEP
        for i in range(N_SETTINGS):
            step[i] = 0.0
            for j in range(N_SETTINGS):
                step[i] += search.curvature[i, j] * search.gradient[j]
            promise, longest = promise + step[i] * search.gradient[i] / 2, max(longest, abs(step[i]))
        if min(promise, height - best) < NEGLIGIBLE_NATS:
            break
        best = height
        for i in range(N_SETTINGS):
            step[i] *= LONGEST_STEP / longest
            point[i] += step[i]
    settled = 0.0
    for i in range(N_SETTINGS):
        settled += 1 - search.curvature[i, i] / PRIOR_VARIANCE
    return settled


@kernel
def _tune(
    level: Level, counted: Tally, n_ways: Tally, trials: Trials, facts: Reals, search: _Search, out: Tuned
) -> None:
    """Search for each group's settings, and predict its trials with them."""
    for group in range(len(out.saved)):
        size, settings = _gather(level, counted, n_ways, trials, group, facts), out.settings[group]
        out.luck[group] = LUCK_PER_SETTING * _find_best(facts[:size], settings, search)
        size = 0
        for trial in range(trials.groups[group], trials.groups[group + 1]):
            if trials.cell[trial] != NO_CELL:
                fact, size = facts[size], size + 1
                _, trials.backing[trial], trials.chance[trial] = _predict(fact, settings)
                out.saved[group] += fact[_WEIGHT] * math.log(trials.chance[trial] / fact[_CHANCE])
                if fact[_TOTAL] <= 1:
                    trials.cell[trial] = NO_CELL
