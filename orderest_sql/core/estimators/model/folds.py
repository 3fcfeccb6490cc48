"""Dealing transitions into folds, to hold each out in turn."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Indices, Integers, Reals, inlined, kernel
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.counting.runs import CUT, VISIT, Lineup
from orderest_sql.core.estimators.model.tree import Tree, working
from orderest_sql.core.estimators.model.tuning import Trials, Tuned, tune

N_FOLDS = 10
# A larger group's settings are chosen on about this many of its transitions, from this many places or more.
MOST_TRIALS, N_PLACES = 1 << 17, 64

# Multiples of the golden ratio spread evenly, and keep step with no cycle in the data.
_GOLDEN = (5**0.5 - 1) / 2
_ANY_STATE = 2**31 - 1


class Hand(NamedTuple):
    """Some of the transitions."""

    groups: Integers  # offsets
    ends: Indices  # places on the tape
    fold: Codes

    def owners(self) -> Indices:
        return np.repeat(np.arange(len(self.groups) - 1, dtype=np.uint32), np.diff(self.groups))


def deal(lineup: Lineup, longest: Integers) -> Array:
    """Each transition's ticket, in order: a number from 0 up to N_FOLDS, whose whole part is the fold.

    Whole visits share a ticket where a group has many, or else whole runs, or else nothing does. No more
    transitions share one than the group's `longest`.
    """
    tickets = working(int(lineup.n_events.sum()), np.float32)
    _deal(lineup, longest, tickets)
    return tickets


def draw(lineup: Lineup, tickets: Array, low: float, high: Reals) -> Hand:
    """The transitions whose tickets are from `low` up to their group's `high`."""
    most = len(tickets) + 1
    hand = Hand(np.zeros_like(lineup.offsets), working(most, np.uint32), working(most, np.int32))
    _draw(lineup, tickets, float(low), high, hand)
    return Hand(hand.groups, hand.ends[: hand.groups[-1]], hand.fold[: hand.groups[-1]])


def sample(lineup: Lineup) -> Hand:
    """The transitions to choose the settings on, in order of group and fold."""
    n = lineup.n_transitions
    # Long visits are dealt in pieces, or a small share of the tickets could miss them all.
    tickets = deal(lineup, np.where(n > MOST_TRIALS, MOST_TRIALS // N_PLACES, n))
    hand = draw(lineup, tickets, 0, N_FOLDS * MOST_TRIALS / np.maximum(1, n))
    order = np.argsort(hand.owners().astype(np.int64) * N_FOLDS + hand.fold, kind="stable")
    return Hand(hand.groups, hand.ends[order], hand.fold[order])


def latest(lineup: Lineup, shares: Reals) -> Hand:
    """The transitions in the last share of each group, as one fold."""
    lengths = np.ceil(np.diff(lineup.offsets) * shares).astype(np.int64)
    offsets = offsets_of(lengths)
    places = np.arange(offsets[-1]) + np.repeat(lineup.offsets[1:] - offsets[1:], lengths)
    is_transition = np.minimum(lineup.tape[places - 1], lineup.tape[places]) >= 0
    ends = places[is_transition].astype(np.uint32)
    return Hand(offsets_of(is_transition)[offsets], ends, np.zeros(len(ends), np.int32))


def tune_levels(tree: Tree, hand: Hand, chance: Reals, shared: bool = False) -> list[Tuned]:
    """Every level's settings, for each group or `shared` by all.

    `chance` holds each transition's target in level 0, and is left with its held-out chance.
    """
    groups = hand.groups[[0, -1]] if shared else hand.groups
    trials = Trials(groups, hand.fold, np.ones(len(chance)), hand.owners(), chance, chance.copy())
    tuned = []
    for k, level in enumerate(tree.levels):
        tree.descend(k, hand.ends, trials.cell)
        tuned.append(tune(level, tree.levels[k - 1] if k else None, trials))
    return tuned


@inlined
def _are_many(tape: Codes, boundary: int) -> bool:
    """Whether the stretches between marks up to `boundary` are worth one of equal length for each fold."""
    total = squares = size = 0.0
    for at in range(1, len(tape)):
        if tape[at] <= boundary:
            total, squares, size = total + size, squares + size * size, 0.0
        size += min(tape[at - 1], tape[at]) >= 0
    return (total + size) ** 2 >= N_FOLDS * (squares + size * size)


@kernel
def _deal(lineup: Lineup, longest: Integers, out: Array) -> None:
    """See `deal`."""
    size = 0
    for group in range(len(lineup.n_events)):
        tape, most = lineup.tape[lineup.offsets[group] : lineup.offsets[group + 1]], longest[group]
        boundary = VISIT if _are_many(tape, VISIT) else CUT if _are_many(tape, CUT) else _ANY_STATE
        ticket, first = _GOLDEN, size
        for at in range(1, len(tape)):
            if size > first and (tape[at] <= boundary or size - first == most):
                ticket, first = ticket + (_GOLDEN - (ticket + _GOLDEN >= 1)), size
            if min(tape[at - 1], tape[at]) >= 0:
                out[size] = min(N_FOLDS * ticket, N_FOLDS - 1e-5)
                size += 1


@kernel
def _draw(lineup: Lineup, tickets: Array, low: float, high: Reals, out: Hand) -> None:
    """See `draw`."""
    tape, size, n_passed = lineup.tape, np.uint64(0), np.uint64(0)
    for group in range(len(high)):
        for at in range(np.uint64(lineup.offsets[group] + 1), np.uint64(lineup.offsets[group + 1])):
            # Which transitions are drawn is a coin toss, so the loop writes either way and does not branch.
            is_transition = min(tape[at - np.uint64(1)], tape[at]) >= 0
            ticket = tickets[n_passed]
            out.ends[size], out.fold[size] = at, ticket
            size += np.uint64(is_transition & (low <= ticket) & (ticket < high[group]))
            n_passed += np.uint64(is_transition)
        out.groups[group + 1] = size
