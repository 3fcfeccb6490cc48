"""From rows to runs.

Runs are written on a *tape*: the states of consecutive events, with a negative mark before each run.
Whatever looks back along the tape stops at a mark, so no block can cross the end of a run.
"""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Integers, frozen, inlined, kernel, unsigned
from orderest_sql.core.arrays.memory import offsets_of, scratch
from orderest_sql.core.arrays.sorting import sort_segments

# In place of a row's state:
NO_STATE = -1  # the row has a place in the order, so it cuts the run there
NO_PLACE = -2  # an order key or a session value is missing

# Marks on a tape:
CUT = -1
TIE = -2  # the next event is tied with the one before
VISIT = -3  # a session starts, or goes on after a gap


class GapRule(NamedTuple):
    """Cut where the first key grows by more than this. Float keys are stored by `float_key`."""

    on_floats: bool = False
    whole: np.uint64 = np.uint64(2**64 - 1)
    real: float = np.inf


class Rows(NamedTuple):
    """The rows of some sessions, one session after another, each in any order."""

    offsets: Integers
    states: Codes
    keys: Integers  # [key, row]

    def sessions(self, start: int, stop: int) -> "Rows":
        low, high = self.offsets[start], self.offsets[stop]
        return Rows(self.offsets[start : stop + 1] - low, self.states[low:high], self.keys[:, low:high])


class Sessions(NamedTuple):
    """Sessions cut into runs. States still have the codes of the whole table."""

    tape: Codes
    offsets: Integers
    n_tied: Integers
    n_skipped: Integers
    first_rows: Integers  # the row of each session's first event; any of its rows if it has none


class Lineup(NamedTuple):
    """Each group's sessions in order on one tape, with its states numbered from 0 as they appear."""

    tape: Codes
    offsets: Integers
    alphabet: Codes  # the table's code for each group's states 0, 1, ..., one group after another
    n_events: Integers
    n_states: Integers
    n_tied: Integers
    n_skipped: Integers

    @property
    def n_transitions(self) -> Integers:
        """A tape has the events and a mark for each run, whose first event is no transition."""
        return 2 * self.n_events - np.diff(self.offsets)


def float_key(values: np.ndarray) -> Integers:
    """Integers that sort as these floats do."""
    bits = (values + 0.0).view(np.int64)  # adding 0.0 turns -0.0 into 0.0
    key: Integers = bits ^ ((bits >> 63) & (2**63 - 1))
    return key


def line_up_rows(rows: Rows, groups: Integers, gap: GapRule, n_codes: int) -> Lineup:
    """Group g is sessions `groups[g]` to `groups[g + 1]`, which come in order of their session value."""
    sessions = cut_runs(rows, gap)
    order = np.arange(groups[-1])
    if len(order) >= len(groups):
        order = session_order(rows.keys[:, sessions.first_rows], groups)
    return line_up(sessions, order, groups, n_codes)


def session_order(first_keys: Integers, groups: Integers) -> Integers:
    """A group's sessions go by the key of their first event, and otherwise stay as they are."""
    order = sort_segments(first_keys, groups)
    return np.arange(groups[-1]) if order is None else order.astype(np.int64)


def cut_runs(rows: Rows, gap: GapRule) -> Sessions:
    """Sort each session, and cut it at missing states, ties and gaps."""
    order = sort_segments(rows.keys, rows.offsets)
    states, keys = rows.states, rows.keys
    if order is not None:
        states, keys = states.take(order), keys.take(order, axis=1)
    per_session = np.zeros((3, len(rows.offsets) - 1), np.int64)
    cut = Sessions(scratch(2 * len(states), np.int32), np.zeros_like(rows.offsets), *per_session)
    _cut_runs(Rows(rows.offsets, frozen(states), frozen(keys)), gap, cut)
    if order is not None:
        cut.first_rows[:] = order[cut.first_rows]
    return cut._replace(tape=cut.tape[: cut.offsets[-1]])


def line_up(sessions: Sessions, order: Integers, groups: Integers, n_codes: int) -> Lineup:
    """Join sessions into groups: group g is the sessions `order[groups[g]:groups[g + 1]]`."""
    n_groups, length = len(groups) - 1, int((sessions.offsets[order + 1] - sessions.offsets[order]).sum())
    tape, alphabet = scratch(length, np.int32), np.empty(min(length, n_groups * n_codes), np.int32)
    lineup = Lineup(tape, offsets_of(np.zeros(n_groups)), alphabet, *np.zeros((4, n_groups), np.int64))
    _line_up(
        sessions._replace(tape=frozen(sessions.tape)), order, groups, np.zeros(n_codes, np.int32), lineup
    )
    return lineup


@inlined
def _as_float(key: int) -> float:
    return float(np.int64(key ^ ((key >> 63) & (2**63 - 1))).view(np.float64))


@inlined
def _is_pause(before: int, after: int, gap: GapRule) -> bool:
    if gap.on_floats:
        return _as_float(after) - _as_float(before) > gap.real
    return bool(np.uint64(after - before) > gap.whole)


@inlined
def _is_tie(keys: Integers, before: int, row: int) -> bool:
    same = True
    for key in range(len(keys)):
        same &= keys[key, before] == keys[key, row]
    return same


@kernel
def _cut_runs(rows: Rows, gap: GapRule, out: Sessions) -> None:
    """Write sorted rows onto the tape. `mark` is what must come before the next event, or 0."""
    states, keys, tape, size = rows.states, rows.keys, out.tape, 0
    for session in range(len(rows.offsets) - 1):
        row, stop = rows.offsets[session], rows.offsets[session + 1]
        out.first_rows[session], mark, previous_key, start = row, VISIT, 0, size
        n_tied = n_skipped = 0
        while row < stop:
            # The usual row: an event that is later than the one before and earlier than the next.
            while mark == 0 and row + 1 < stop and states[unsigned(row)] >= 0:
                key = keys[0, unsigned(row)]
                if key == keys[0, unsigned(row + 1)] or _is_pause(previous_key, key, gap):
                    break
                tape[unsigned(size)], previous_key = states[unsigned(row)], key
                size, row = size + 1, row + 1
            # Rows `row` to `after` share the full key. Those that have no place are as good as absent.
            key, after, n_placed = keys[0, unsigned(row)], row + 1, int(states[unsigned(row)] != NO_PLACE)
            while after < stop and keys[0, unsigned(after)] == key and _is_tie(keys, row, after):
                n_placed += states[after] != NO_PLACE
                after += 1
            if n_placed:
                if _is_pause(previous_key, key, gap):
                    mark = VISIT
                elif mark == 0 and n_placed > 1:
                    mark = CUT
                previous_key = key
            while row < after:
                state = states[unsigned(row)]
                if state >= 0:
                    if mark:
                        if size == start:
                            out.first_rows[session] = row
                        tape[size] = mark
                        size += 1
                    tape[unsigned(size)] = state
                    size += 1
                    n_tied += n_placed > 1
                    mark = TIE if n_placed > 1 else 0
                else:
                    n_skipped += 1
                    if state == NO_STATE and mark == 0:
                        mark = CUT
                row += 1
            if mark == TIE:
                mark = CUT
        out.offsets[session + 1], out.n_tied[session], out.n_skipped[session] = size, n_tied, n_skipped


@kernel
def _line_up(sessions: Sessions, order: Integers, groups: Integers, letter_of: Codes, out: Lineup) -> None:
    """Copy each group's sessions in turn. `letter_of` is one past a code's latest place in the alphabet."""
    tape, alphabet, size, n_letters = out.tape, out.alphabet, 0, 0
    for group in range(len(groups) - 1):
        first_letter, n_marks = n_letters, 0
        for session in order[groups[group] : groups[group + 1]]:
            for at in range(np.uint64(sessions.offsets[session]), np.uint64(sessions.offsets[session + 1])):
                code = sessions.tape[at]
                if code < 0:
                    tape[size] = code
                    n_marks += 1
                else:
                    if letter_of[unsigned(code)] <= first_letter:
                        alphabet[n_letters] = code
                        n_letters += 1
                        letter_of[code] = n_letters
                    tape[unsigned(size)] = letter_of[unsigned(code)] - 1 - first_letter
                size += 1
            out.n_tied[group] += sessions.n_tied[session]
            out.n_skipped[group] += sessions.n_skipped[session]
        out.offsets[group + 1] = size
        out.n_events[group] = size - out.offsets[group] - n_marks
        out.n_states[group] = n_letters - first_letter
