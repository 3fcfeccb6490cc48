"""An excerpt of a huge group, on which shuffles and other checks cost a bounded time and memory."""

import numpy as np

from orderest_sql.core.arrays.jit import Codes
from orderest_sql.core.counting.runs import CUT, VISIT, Lineup

LONGEST_CHECKED = 1 << 21
N_STRETCHES = 128


def excerpt(lineup: Lineup) -> Lineup:
    """Evenly spaced stretches of a huge group, which always has a batch to itself. Others stay whole."""
    if len(lineup.n_events) != 1 or lineup.n_events[0] <= LONGEST_CHECKED:
        return lineup
    stretches: list[Codes] = []
    length, stop = LONGEST_CHECKED // N_STRETCHES, 0
    for start in np.linspace(0, len(lineup.tape) - length, N_STRETCHES).astype(int):
        passed_a_visit = start == 0 or VISIT in lineup.tape[stop:start]
        stop = start + length
        stretch = lineup.tape[start:stop]
        # Every run has one mark, at its start.
        stretches += [np.array([VISIT if passed_a_visit or stretch[0] == VISIT else CUT], np.int32)]
        stretches += [stretch[int(stretch[0] < 0) : length - int(stretch[-1] < 0)]]
    tape = np.concatenate(stretches)
    return lineup._replace(
        tape=tape, offsets=np.array([0, len(tape)]), n_events=np.array([(tape >= 0).sum()])
    )
