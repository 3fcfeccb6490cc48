"""The order that is worth using: each order's model, scored on transitions that it was not fitted to."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import NamedTuple

import numpy as np

from orderest_sql.core.analysis import NULL, Arrays, Kind, Result
from orderest_sql.core.arrays.jit import Codes, Indices, Integers, Reals, kernel
from orderest_sql.core.arrays.threads import side_by_side
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import Lineup, Sessions, line_up
from orderest_sql.core.counting.transitions import without_lone_events
from orderest_sql.core.counting.windows import windows_of
from orderest_sql.core.estimators.model.folds import N_FOLDS, Hand, deal, draw, sample, tune_levels
from orderest_sql.core.estimators.model.smoothing import Chances, climb, uniform_over
from orderest_sql.core.estimators.model.tree import NO_CELL, Level, Tree, working
from orderest_sql.core.options import Options
from orderest_sql.errors import OrderestError

# An order must also make a group's events this many times likelier than a lower one does. A share of the
# bits is no guide where they are few, because the group is short or next to certain.
LEAST_ODDS = 20


@dataclass(frozen=True)
class Recommendation:
    """One row a group. It is null for a group with fewer transitions than folds."""

    options: Options
    tolerance: float = 0.03

    def __post_init__(self) -> None:
        if isinstance(self.tolerance, bool) or not (
            isinstance(self.tolerance, Real) and 0 <= self.tolerance < 1
        ):
            raise OrderestError(
                f"tolerance must be a share from 0 up to 1, such as 0.03 for 3%; got {self.tolerance!r}."
            )

    @property
    def schema(self) -> Mapping[str, Kind]:
        reals = ["gain", "bits", "first_order_bits", "accuracy", "first_order_accuracy"]
        return {"useful_order": Kind.ORDER} | dict.fromkeys(reals, Kind.REAL)

    def __call__(self, source: Source) -> Result:
        assert isinstance(source, Lineup), "counts have no sessions to hold out"
        told = np.flatnonzero(source.n_transitions >= N_FOLDS)
        columns = {name: np.full(len(source.n_events), np.nan) for name in self.schema}
        columns["useful_order"] = np.full(len(source.n_events), NULL)
        if len(told):
            lineup = source if len(told) == len(source.n_events) else _only(source, told)
            for name, values in self._recommend(lineup).items():
                columns[name][told] = values
        return Result(columns)

    def _recommend(self, lineup: Lineup) -> Arrays:
        nats, hits = _cross_validate(lineup, self.options.max_order)
        order, n = _useful_order(nats, float(self.tolerance)), lineup.n_transitions
        chosen = np.arange(len(order)), order
        bits, first_order_bits = nats[chosen] / n / math.log(2), nats[:, 1] / n / math.log(2)
        return {
            "useful_order": order,
            "gain": (first_order_bits - bits) / np.where(first_order_bits > 0, first_order_bits, 1),
            "bits": bits,
            "first_order_bits": first_order_bits,
            "accuracy": hits[chosen] / n,
            "first_order_accuracy": hits[:, 1] / n,
        }


@dataclass(frozen=True)
class EachOrder:
    """What `Recommendation` chooses among, as a row for each group and order. Null where it is."""

    options: Options

    @property
    def schema(self) -> Mapping[str, Kind]:
        return {"k": Kind.ORDER, "useful_order": Kind.ORDER, "bits": Kind.REAL, "accuracy": Kind.REAL}

    def __call__(self, source: Source) -> Result:
        assert isinstance(source, Lineup), "counts have no sessions to hold out"
        nats, hits = _cross_validate(source, self.options.max_order)
        is_told, (groups, k) = source.n_transitions >= N_FOLDS, np.indices(nats.shape).reshape(2, -1)
        n = np.where(is_told, source.n_transitions, np.nan)[groups]
        order = np.where(is_told, _useful_order(nats, Recommendation.tolerance), NULL)
        values = k, order[groups], nats.ravel() / n / math.log(2), hits.ravel() / n
        return Result(dict(zip(self.schema, values, strict=True)), groups)


def _useful_order(nats: Reals, tolerance: float) -> Integers:
    best = nats.min(axis=1, keepdims=True)
    order: Integers = (nats <= best + np.maximum(tolerance * best, math.log(LEAST_ODDS))).argmax(axis=1)
    return order


def _only(lineup: Lineup, groups: Integers) -> Lineup:
    as_sessions = Sessions(lineup.tape, lineup.offsets, lineup.n_tied, lineup.n_skipped, groups)
    return line_up(as_sessions, groups, np.arange(len(groups) + 1), int(lineup.n_states.max()))


class _Guesses(NamedTuple):
    """Each row's likeliest state."""

    state: Codes
    chance: Reals


def _cross_validate(source: Lineup, max_order: int) -> tuple[Reals, Reals]:
    """The nats and the right guesses in all, as [group, k]."""
    n, lineup = source.n_transitions, without_lone_events(source)
    tree, uniform = Tree(windows_of(lineup, max_order)), uniform_over(lineup.n_states)
    trials, tickets = sample(lineup), deal(lineup, n)
    tuned = tune_levels(tree, trials, uniform[trials.owners()])
    settings = [level.settings for level in tuned]

    nothing = _Guesses(np.full(len(uniform), -1, np.int32), np.zeros(len(uniform)))

    def held_out(fold: int) -> Reals:
        """What each level adds to the one before."""
        nats, hits = added = np.zeros((2, len(tuned), len(uniform)))
        counts = _without(tree, draw(lineup, tickets, fold, np.full(len(uniform), fold + 1.0)))
        before, guessed_before, fallback = uniform, nothing, nothing
        for k, (backing, own, count) in enumerate(climb(tree.levels, counts, settings, uniform)):
            level = tree.levels[k]
            if backing:
                fallback = _guesses(tree.levels[k - 1], backing, fallback)
            guessed = _guesses(level, own, fallback)
            _score(level, count, own.cell, before, guessed.state, guessed_before.state, nats[k], hits[k])
            before, guessed_before = own.cell, guessed
        return added

    nats, hits = reduce(np.add, side_by_side(held_out, range(N_FOLDS)))
    nats += [level.luck for level in tuned]
    nats[0] -= n * np.log(uniform)
    return np.maximum(0, nats.cumsum(axis=0).T), hits.cumsum(axis=0).T


def _without(tree: Tree, hand: Hand) -> Iterator[Reals]:
    """Each level's counts, less these transitions."""
    cells = hand.owners()
    for k, level in enumerate(tree.levels):
        tree.descend(k, hand.ends, cells)
        count = working(len(level.cell_count))
        count[:] = level.cell_count
        _take_out(cells, count)
        yield count


def _guesses(level: Level, chances: Chances, parents: _Guesses) -> _Guesses:
    guesses = _Guesses(working(len(level.row_parent), np.int32), working(len(level.row_parent)))
    _guess(level, chances, parents, guesses)
    return guesses


@kernel
def _take_out(cells: Indices, count: Reals) -> None:
    """See `_without`."""
    for cell in cells:
        if cell != NO_CELL:
            count[cell] -= 1


@kernel
def _guess(level: Level, chances: Chances, parents: _Guesses, out: _Guesses) -> None:
    """The likeliest state is in one of the row's cells, or else is its parent's likeliest."""
    for row in range(len(level.row_parent)):
        parent = level.row_parent[row]
        state, best = parents.state[parent], chances.backoff[row] * parents.chance[parent]
        for cell in range(level.row_cells[row], level.row_cells[row + 1]):
            if chances.cell[cell] > best:
                state, best = level.cell_state[cell], chances.cell[cell]
        out.state[row], out.chance[row] = state, best


@kernel
def _score(
    level: Level,
    count: Reals,
    chance: Reals,
    parent_chance: Reals,
    guess: Codes,
    parent_guess: Codes,
    nats: Reals,
    hits: Reals,
) -> None:
    """Add what the level changes for the events that are missing from `count`."""
    for group in range(len(nats)):
        first, stop = level.group_rows[group], level.group_rows[group + 1]
        for cell in range(level.row_cells[first], level.row_cells[stop]):
            held_out = level.cell_count[cell] - count[cell]
            if held_out:
                row, state = level.cell_row[cell], level.cell_state[cell]
                nats[group] -= held_out * math.log(chance[cell] / parent_chance[level.cell_parent[cell]])
                hits[group] += held_out * (guess[row] == state)
                hits[group] -= held_out * (parent_guess[level.row_parent[row]] == state)
