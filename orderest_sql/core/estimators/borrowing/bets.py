"""Bets on the draws from the urns, learnt from other groups.

A bet tilts the urn by log odds. The tilted chance of what came, over its fair chance, multiplies up to an
e-value: its mean is exactly 1 if the lag does nothing in this group, however wrong the bets are.
"""

import math
from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import (
    Array,
    Indices,
    Integers,
    Reals,
    inlined,
    kernel,
    signed,
    summing,
    unsigned,
)
from orderest_sql.core.arrays.numbering import number
from orderest_sql.core.arrays.threads import in_parallel
from orderest_sql.core.estimators.borrowing.urns import HABIT, NO_DRAW, NO_HABIT, WIDEST, Urns

N_FOLDS = 4  # a group is scored by bets that were learnt without its fold
PRECISIONS = np.array([4.0, 8.0, 12.0])  # of the prior on the log odds of a habit, a pair and a block
_NEGLIGIBLE = 0.01  # in log odds. Dropping such bets keeps the table small on a large alphabet.
_EXACT = np.array([0.5, 1, 2, 4])  # the strengths, or multiples of the log odds, that the sample is scored at


class Bets(NamedTuple):
    """A hash table of features. An empty slot has the key 0 and log odds of 0."""

    keys: Integers
    log_odds: Array  # [fold, slot]
    varies: bool  # whether half of the groups are taken to follow the bets twice as strongly

    def log_e_values(self, urns: Urns, folds: Integers) -> Reals:
        slots, scores = (
            _slots(self.keys, urns.features, adding=False),
            np.zeros((1 + self.varies, len(folds))),
        )
        _score(urns, slots, self.log_odds, folds, 1.0, _table(), scores)
        return mean_of_logs(scores)


def mean_of_logs(logs: Reals) -> Reals:
    mean: Reals = np.logaddexp.reduce(logs) - np.log(len(logs))
    return mean


class Bettor:
    """Learns one lag's bets from a sample, as often as the groups' weights change."""

    def __init__(self, urns: Urns, folds: Integers, threads: int) -> None:
        self._urns, self._folds, self._threads = urns, folds, threads
        numbers, self._features = number(urns.features.ravel())
        self._numbers = numbers.view(np.uint32).reshape(urns.features.shape)
        self._log_odds = np.zeros((N_FOLDS, 0), np.float32)
        self._scores = np.zeros((len(_EXACT), len(folds)))

    def learn(self, weights: Reals) -> None:
        def without(fold: int) -> Array:
            beliefs = np.zeros((len(self._features), 2), np.float32)
            _learn(self._urns, self._numbers, weights * (self._folds != fold), _table(), beliefs)
            return beliefs[:, 0] * (np.abs(beliefs[:, 0]) > _NEGLIGIBLE)

        self._log_odds = np.array(list(in_parallel(without, range(N_FOLDS), self._threads)))
        self._scores[:] = 0
        _score(self._urns, self._numbers, self._log_odds, self._folds, _EXACT[0], _table(), self._scores)

    def log_e_values(self, strength: float, varies: bool) -> Reals:
        """About what `bets(strength, varies)` would give for the sample."""
        # A log e-value is nearly a parabola through 0, so divided by its strength it is nearly a line.
        strengths = strength * np.array([1, 2][: 1 + varies])
        mixes = np.array([np.interp(strengths, _EXACT, unit) for unit in np.eye(len(_EXACT))])
        return mean_of_logs(np.einsum("es,eg->sg", mixes * strengths / _EXACT[:, None], self._scores))

    def bets(self, strength: float, varies: bool) -> Bets:
        kept = np.flatnonzero(self._log_odds.any(axis=0))
        keys = np.zeros(2 << (2 * len(kept)).bit_length(), np.int64)
        log_odds = np.zeros((N_FOLDS, len(keys)), np.float32)
        log_odds[:, _slots(keys, self._features[kept], adding=True)] = strength * self._log_odds[:, kept]
        return Bets(keys, log_odds, varies)


def _slots(keys: Integers, features: Array, adding: bool) -> Indices:
    slots = np.empty(features.shape, np.uint32)
    _find(keys, features.ravel(), adding, slots.ravel())
    return slots


@kernel
def _find(keys: Integers, features: Integers, adding: bool, out: Indices) -> None:
    """Each feature's slot, or else an empty one, which it takes if `adding`."""
    last = unsigned(len(keys) - 1)
    for i, feature in enumerate(features):
        slot = unsigned(unsigned(feature ^ (feature >> 32)) & last)
        while keys[slot] != feature and keys[slot] != 0:
            slot = unsigned((slot + 1) & last)
        if adding:
            keys[slot] = feature
        out[i] = slot


class _Table(NamedTuple):
    """One urn as it is played. All but the first and the last are by column."""

    log_odds: Reals  # of each cell
    n_left: Reals
    to_come: Reals  # the sum of the log odds in the rows of the turns still to come
    lean: Reals
    tilt: Reals
    owed: Reals  # what earlier draws say against the log odds of each turn still to come
    product: Reals  # by strength: the factors of an e-value whose log is not taken yet


def _table() -> _Table:
    return _Table(*np.empty((len(_Table._fields), WIDEST**2)))


@inlined
def _open(urns: Urns, urn: int, slots: Indices, log_odds: Array, table: _Table) -> int:
    """Lay the urn out on the table. Returns how many columns it has."""
    first, width = urns.urn_cells[urn], signed(urns.n_columns[urn])
    for cell in range(first, urns.urn_cells[urn + 1]):
        total = 0.0
        for feature in range(slots.shape[1]):
            total += log_odds[slots[cell, feature]]
        table.log_odds[unsigned(cell - first)] = total
    for column in range(width):
        table.n_left[column] = table.to_come[column] = table.owed[column] = 0.0
    for turn in range(urns.urn_turns[urn], urns.urn_turns[urn + 1]):
        if urns.turn_column[turn] != NO_DRAW:
            table.n_left[urns.turn_column[turn]] += 1
        row = table.log_odds[urns.turn_row[turn] * width :]
        for column in range(width):
            table.to_come[column] += row[column]
    return width


@inlined
def _lean(urns: Urns, urn: int, turn: int, width: int, table: _Table) -> float:
    """A turn favours a column by its log odds less those of the turns to come, which would get it otherwise.

    Returns the weight of each of those turns in that mean.
    """
    weight = urns.is_whole[urn] / max(1, urns.urn_turns[urn + 1] - turn - 1)
    row = table.log_odds[urns.turn_row[turn] * width :]
    for column in range(width):
        table.to_come[column] -= row[column]
        table.lean[column] = row[column] - weight * table.to_come[column]
    return float(weight)


@summing
def _tilt(table: _Table, width: int, strength: float, base: float) -> None:
    """Set each `tilt` to exp(strength (lean - base)), as a series to the 256th power: twice as quick."""
    for column in range(width):
        x = strength * (table.lean[column] - base) * (1 / 256)
        tail = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
        value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * tail)))
        table.tilt[column] = value**256 if table.n_left[column] else 0.0


@summing
def _tilted_then_doubled(table: _Table, width: int) -> float:
    tilted = 0.0
    for column in range(width):
        tilted += table.n_left[column] * table.tilt[column]
        table.tilt[column] *= table.tilt[column]
    return tilted


@kernel
def _score(
    urns: Urns, slots: Indices, log_odds: Array, folds: Integers, weakest: float, table: _Table, out: Reals
) -> None:
    """The log of each group's e-value at the `weakest` strength, and in each later row at twice the last."""
    for group, fold in enumerate(folds):
        for strength in range(len(out)):
            table.product[strength] = 1.0
        for urn in range(urns.group_urns[group], urns.group_urns[group + 1]):
            width, size = _open(urns, urn, slots, log_odds[fold], table), 0.0
            for column in range(width):
                size += table.n_left[column]
            for turn in range(urns.urn_turns[urn], urns.urn_turns[urn + 1]):
                drawn = signed(urns.turn_column[turn])
                if drawn == NO_DRAW:
                    break
                _lean(urns, urn, turn, width, table)
                _tilt(table, width, weakest, table.lean[drawn])
                for strength in range(len(out)):
                    table.product[strength] *= size / _tilted_then_doubled(table, width)
                    if not 1e-50 < table.product[strength] < 1e50:
                        out[strength, group] += math.log(table.product[strength])
                        table.product[strength] = 1.0
                table.n_left[drawn], size = table.n_left[drawn] - 1, size - 1
        for strength in range(len(out)):
            out[strength, group] += math.log(table.product[strength])


@kernel
def _learn(urns: Urns, slots: Indices, weights: Reals, table: _Table, beliefs: Array) -> None:
    """One Newton step for each turn. `beliefs` has each feature's log odds, and the information on them."""
    for group, weight in enumerate(weights):
        for urn in range(urns.group_urns[group], urns.group_urns[group + 1] if weight > 1e-3 else 0):
            width = _open(urns, urn, slots, beliefs[:, 0], table)
            for turn in range(urns.urn_turns[urn], urns.urn_turns[urn + 1]):
                drawn, share, tilted = (
                    signed(urns.turn_column[turn]),
                    _lean(urns, urn, turn, width, table),
                    1e-300,
                )
                for column in range(width):
                    table.tilt[column] = table.n_left[column] and table.n_left[column] * math.exp(
                        table.lean[column]
                    )
                    tilted += table.tilt[column]
                for column in range(width):
                    chance, cell = (
                        table.tilt[column] / tilted,
                        urns.urn_cells[urn] + urns.turn_row[turn] * width + column,
                    )
                    surprise = (column == drawn) - chance
                    for feature in range(urns.features[cell, HABIT] == NO_HABIT, slots.shape[1]):
                        slot = slots[cell, feature]
                        beliefs[slot, 1] += weight * chance * (1 - chance)
                        step = weight * (surprise - table.owed[column])
                        beliefs[slot, 0] += step / (beliefs[slot, 1] + PRECISIONS[feature])
                    table.owed[column] += share * surprise
                if drawn != NO_DRAW:
                    table.n_left[drawn] -= 1
