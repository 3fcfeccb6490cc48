"""Each group's commonest states, each in a bin of its own, so that tables of pairs of states stay small."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Array, Integers, Reals, kernel, unsigned
from orderest_sql.core.arrays.memory import offsets_of, scratch
from orderest_sql.core.counting.windows import Windows

MOST_BINS = 32


class Bins(NamedTuple):
    """Bin 0 holds the states that are seen once or are not among the commonest. Ties all fare alike."""

    groups: Integers  # the batch's groups that have any evidence on memory; the other fields follow these
    first_state: Integers
    of_state: Array  # a group's states start at `first_state`
    n_bins: Integers  # with empty ones, to a multiple of 4, for the sake of vector instructions
    share: Reals  # [group, bin]: of the events, but 0 for bin 0


def bins_of(windows: Windows) -> Bins:
    groups = np.flatnonzero((windows.n_states > 1) & (windows.n_scored[:, 1] > 1))
    n_states = windows.n_states[groups]
    first_state, most_states = offsets_of(n_states), int(n_states.max(initial=0))
    bins = Bins(
        groups,
        first_state,
        scratch(first_state[-1], np.uint8),
        np.ones_like(groups),
        np.zeros((len(groups), min(most_states + 4, MOST_BINS))),
    )
    _fill(windows, scratch(most_states, np.float64), np.empty(MOST_BINS), bins)
    return bins._replace(n_bins=(bins.n_bins + 3) // 4 * 4)


@kernel
def _fill(windows: Windows, counts: Reals, greatest: Reals, out: Bins) -> None:
    """Count each group's states, and give a bin to each that is common enough."""
    for at, group in enumerate(out.groups):
        n_states = windows.n_states[group]
        for state in range(n_states):
            counts[state] = 0
        for i in range(windows.offsets[group], windows.offsets[group + 1]):
            counts[unsigned(windows.tape[windows.ends[i]])] += windows.weights[i]

        too_rare = 1.0
        if n_states >= MOST_BINS:
            for place in range(MOST_BINS):
                greatest[place] = too_rare
            for state in range(n_states):  # an insertion sort that keeps the greatest counts, least first
                place = 0
                while place < MOST_BINS and greatest[place] < counts[state]:
                    greatest[max(0, place - 1)] = greatest[place]
                    place += 1
                if place:
                    greatest[place - 1] = counts[state]
            too_rare = greatest[0]

        for state in range(n_states):
            own = out.n_bins[at] if counts[state] > too_rare else 0
            out.of_state[out.first_state[at] + state] = own
            out.share[at, own] = counts[state] / (windows.n_scored[group, 0] + n_states) if own else 0.0
            out.n_bins[at] += own > 0
