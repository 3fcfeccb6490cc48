"""The part of a lineup that transitions are made of."""

import numpy as np

from orderest_sql.core.arrays.jit import Codes, kernel
from orderest_sql.core.arrays.memory import scratch
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import CUT, Lineup


def without_lone_events(source: Source) -> Lineup:
    """The runs of two events or more, with their states numbered afresh as they appear.

    Blocks above order 0 stay as they were. Tied events are lone, and they alone lie in no particular order,
    so the new tape is the same whatever the order of the rows and the names of the states.
    """
    assert isinstance(source, Lineup), "counts have no tape"
    out = source._replace(
        tape=scratch(len(source.tape), np.int32),
        offsets=np.zeros_like(source.offsets),
        alphabet=np.empty_like(source.alphabet),
        n_events=np.zeros_like(source.n_events),
        n_states=np.zeros_like(source.n_states),
    )
    _keep_linked(source, np.empty(source.n_states.max(initial=0), np.int32), out)
    return out._replace(tape=out.tape[: out.offsets[-1]])


@kernel
def _keep_linked(lineup: Lineup, new_state: Codes, out: Lineup) -> None:
    tape, size, old_letters, new_letters = lineup.tape, 0, 0, 0
    for group in range(len(lineup.n_states)):
        for state in range(lineup.n_states[group]):
            new_state[state] = -1
        stop, n_events, n_states = lineup.offsets[group + 1], 0, 0
        for at in range(lineup.offsets[group], stop):
            state = tape[at]
            if state < 0:
                continue
            if tape[at - 1] < 0:
                if at + 1 == stop or tape[at + 1] < 0:
                    continue
                out.tape[size] = CUT
                size += 1
            if new_state[state] < 0:
                new_state[state] = n_states
                out.alphabet[new_letters + n_states] = lineup.alphabet[old_letters + state]
                n_states += 1
            out.tape[size] = new_state[state]
            size, n_events = size + 1, n_events + 1
        out.offsets[group + 1], out.n_events[group], out.n_states[group] = size, n_events, n_states
        old_letters, new_letters = old_letters + lineup.n_states[group], new_letters + n_states
