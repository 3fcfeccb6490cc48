"""Each event as a draw from an urn, which is fair if lag k does nothing, whatever the group's own table.

An urn holds the exits of one context in one run. Given what is in the urns, and the last exit of each context
but the run's final one, every order of the other exits is equally likely (see `counting.shuffles`).

An urn is a small table, whose rows are the states at lag k and whose columns are the exits. Each time that
the run enters the context is a *turn*, which has a row, and draws a column unless its exit is set aside.
"""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Codes, Indices, Integers, inlined, kernel, signed, unsigned
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.counting.shuffles import Paths, paths_of

# A context whose table would be wider, or have more cells for each turn, has its exits dealt round several
# small urns. So a draw costs about the same however large the alphabet.
WIDEST, CELLS_FOR_A_TURN, SMALL_URN = 32, 12, 8
NO_DRAW = -1
# What a bet on a cell can go by: its habit, its pair of states, and from lag 2 its whole block.
HABIT, PAIR, BLOCK = range(3)
NO_HABIT, RETURN, STREAK = 1, 2, 3


class Urns(NamedTuple):
    """The urns that offer a choice. A field named `x_ys` holds offsets: x i has ys [i] to [i + 1]."""

    group_urns: Indices
    urn_turns: Indices
    urn_cells: Indices  # row by row
    n_columns: Indices
    is_whole: Array  # whether it has all its context's turns, so that the rows still to come are known
    turn_row: Array
    turn_column: Array
    features: Array  # [cell, feature]: hashes, which are the same in every group


def urns_of(lineup: Lineup, blocks: Blocks, state_hashes: Integers, k: int) -> Urns:
    """`state_hashes` has a hash of the state that each of the table's codes stands for."""
    n, first_letters = len(lineup.tape) + 1, offsets_of(lineup.n_states)
    offsets = [np.zeros(len(lineup.offsets), np.uint32), *np.zeros((3, n), np.uint32)]
    features = np.empty((CELLS_FOR_A_TURN * n, min(k + 1, 3)), np.int64)
    urns = Urns._make([*offsets, *np.empty((3, n), np.int8), features])
    paths = paths_of(lineup, blocks, np.arange(len(lineup.n_events)), k)
    room = _Room._make([*np.empty((2, WIDEST + 1), np.int32), np.empty(n, np.uint32)])
    hashes = state_hashes[lineup.alphabet[: first_letters[-1]]]
    _fill(lineup.tape, paths, k, hashes, first_letters, room, urns)
    return urns._replace(features=urns.features[: urns.urn_cells[urns.group_urns[-1]]])


class _Room(NamedTuple):
    """One urn's states, and for each of a context's turns the place on the tape that follows it."""

    rows: Codes
    columns: Codes
    places: Indices


@inlined
def _joined(first: int, second: int) -> int:
    """A hash of two hashes in this order."""
    return ((first ^ (first >> 29)) * 0x5851F42D4C957F2D + second) * 0x2545F4914F6CDD1D


@inlined
def _place_of(state: int, states: Codes, n_states: int) -> int:
    """Where it is among the first `n_states`, or else where it has been added."""
    states[n_states], place = state, 0
    while states[place] != state:
        place += 1
    return place


@inlined
def _add_turns(tape: Codes, k: int, places: Indices, n_draws: int, room: _Room, urn: int, out: Urns) -> int:
    """Write the turns at these places, of which the first ones draw. Returns its cells, or -1 if too many."""
    n_rows, n_columns, first = 0, 0, signed(out.urn_turns[urn])
    for turn in range(len(places)):
        row, column = _place_of(tape[places[turn] - k], room.rows, n_rows), NO_DRAW
        if turn < n_draws:
            column = _place_of(tape[places[turn]], room.columns, n_columns)
        n_rows, n_columns = max(n_rows, row + 1), max(n_columns, column + 1)
        if max(n_rows, n_columns) > WIDEST:
            return -1
        out.turn_row[first + turn], out.turn_column[first + turn] = row, column
    out.urn_turns[urn + 1], out.n_columns[urn] = first + len(places), n_columns
    if min(n_rows, n_columns) < 2:
        return 0
    return n_rows * n_columns if n_rows * n_columns <= CELLS_FOR_A_TURN * len(places) else -1


@inlined
def _add_cells(tape: Codes, k: int, n_cells: int, hashes: Integers, room: _Room, urn: int, out: Urns) -> None:
    at, context, is_constant, cell = signed(room.places[0]), 1, True, signed(out.urn_cells[urn])
    for back in range(1, k):
        context = _joined(context, hashes[tape[at - back]])
        is_constant &= tape[at - back] == tape[at - 1]
    for oldest in room.rows[: n_cells // out.n_columns[urn]]:
        habit = STREAK if is_constant and (k == 1 or oldest == tape[at - 1]) else RETURN
        pair, block = _joined(0, hashes[oldest]), _joined(context, hashes[oldest])
        for state in room.columns[: out.n_columns[urn]]:
            out.features[unsigned(cell), HABIT] = habit if state == oldest else NO_HABIT
            out.features[unsigned(cell), PAIR] = _joined(pair, hashes[unsigned(state)])
            if k > 1:
                out.features[unsigned(cell), BLOCK] = _joined(block, hashes[unsigned(state)])
            cell += 1
    out.urn_cells[urn + 1] = cell


@kernel
def _fill(
    tape: Codes, paths: Paths, k: int, hashes: Integers, first_letters: Integers, room: _Room, out: Urns
) -> None:
    """Go through every context of every run. A run's first edge has no lag k, so it is taken as given."""
    urn = 0
    for group in range(len(out.group_urns) - 1):
        for run in range(paths.group_runs[group], paths.group_runs[group + 1]):
            last_edge = paths.run_edges[run + 1] - 1
            for context in range(paths.run_contexts[run], paths.run_contexts[run + 1]):
                n_turns = 0
                for edge in paths.exits[paths.context_exits[context] : paths.context_exits[context + 1]]:
                    room.places[n_turns] = paths.edge_place[edge]
                    n_turns += edge != paths.run_edges[run]
                if context == paths.edge_target[last_edge]:
                    room.places[n_turns], n_turns = paths.edge_place[last_edge] + 1, n_turns + 1
                # So the last turn never draws: its exit is set aside, or the run ends there.
                n_draws, n_parts, part = n_turns - 1, 0, 0
                while n_draws > 1 and part < max(1, n_parts):
                    places = room.places[part : n_turns - (n_parts > 0) : max(1, n_parts)]
                    n_cells = _add_turns(tape, k, places, n_draws, room, urn, out)
                    if n_cells < 0:
                        n_parts = (n_draws - 1) // SMALL_URN + 1
                        continue
                    if n_cells:
                        _add_cells(tape, k, n_cells, hashes[first_letters[group] :], room, urn, out)
                        out.is_whole[urn], urn = n_parts == 0, urn + 1
                    part += 1
        out.group_urns[group + 1] = urn
