"""The part of a lineup that transitions are made of."""

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Integers, kernel
from orderest_sql.core.arrays.memory import offsets_of, scratch
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import CUT, VISIT, Lineup


def without_lone_events(source: Source, groups: Integers | None = None, longest: int = 2**62) -> Lineup:
    """The runs of two events or more, of these groups or all, with states numbered afresh as they appear.

    Blocks above order 0 stay as they were. Tied events are lone, and they alone lie in no particular order,
    so the new tape is the same whatever the order of the rows and the names of the states.
    Only the first `longest` places of each group are read.
    """
    assert isinstance(source, Lineup), "counts have no tape"
    groups = np.arange(len(source.n_events)) if groups is None else groups
    out = Lineup(
        tape=scratch(int(np.minimum(longest, np.diff(source.offsets)[groups]).sum()), np.int32),
        offsets=np.zeros(len(groups) + 1, np.int64),
        alphabet=np.empty_like(source.alphabet),
        n_events=np.zeros_like(groups),
        n_states=np.zeros_like(groups),
        n_tied=source.n_tied[groups],
        n_skipped=source.n_skipped[groups],
    )
    new_state = np.empty(source.n_states.max(initial=0), np.int32)
    _keep_linked(source, groups, longest, offsets_of(source.n_states), new_state, out)
    return out._replace(tape=out.tape[: out.offsets[-1]])


def count_visits(lineup: Lineup, groups: Integers) -> Integers:
    """How many visits with a transition each of `groups` has."""
    counts = np.zeros_like(groups)
    _count_visits(lineup, groups, counts)
    return counts


@kernel
def _keep_linked(
    lineup: Lineup, groups: Integers, longest: int, first_letters: Integers, new_state: Codes, out: Lineup
) -> None:
    """Copy the runs. A visit's mark passes to the first of its runs that is kept."""
    tape, size, n_letters = lineup.tape, 0, 0
    for i, group in enumerate(groups):
        for state in range(lineup.n_states[group]):
            new_state[state] = -1
        stop = min(lineup.offsets[group + 1], lineup.offsets[group] + longest)
        n_events, n_states, mark = 0, 0, VISIT
        for at in range(lineup.offsets[group], stop):
            state = tape[at]
            if state < 0:
                mark = VISIT if state == VISIT else mark
                continue
            if tape[at - 1] < 0:
                if at + 1 == stop or tape[at + 1] < 0:
                    continue
                out.tape[size], size, mark = mark, size + 1, CUT
            if new_state[state] < 0:
                new_state[state] = n_states
                out.alphabet[n_letters + n_states] = lineup.alphabet[first_letters[group] + state]
                n_states += 1
            out.tape[size] = new_state[state]
            size, n_events = size + 1, n_events + 1
        out.offsets[i + 1], out.n_events[i], out.n_states[i] = size, n_events, n_states
        n_letters += n_states


@kernel
def _count_visits(lineup: Lineup, groups: Integers, counts: Integers) -> None:
    """A visit is counted at its first transition."""
    for i, group in enumerate(groups):
        is_new, count = True, 0
        for at in range(np.uint64(lineup.offsets[group] + 1), np.uint64(lineup.offsets[group + 1])):
            is_transition = (lineup.tape[at] >= 0) & (lineup.tape[at - np.uint64(1)] >= 0)
            count += is_new & is_transition
            is_new = (is_new & ~is_transition) | (lineup.tape[at] == VISIT)
        counts[i] = count
