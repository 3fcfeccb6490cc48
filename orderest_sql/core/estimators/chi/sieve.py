"""The frequent blocks of a lineup, one order at a time.

A block can be frequent only if the two blocks that overlap in it are. So each round rewrites the tape, with
the number of the order-k block that ends at each place, and drops the stretches where none is frequent.
"""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Indices, Integers, inlined, kernel, signed, unsigned
from orderest_sql.core.arrays.memory import scratch
from orderest_sql.core.counting.runs import CUT, TIE, Lineup
from orderest_sql.core.estimators.chi.automaton import RARE, Remains, longer_blocks
from orderest_sql.core.estimators.chi.forest import Forest

# Past this order, the sieve goes on only while each round drops one part in SHRINKAGE of the tape.
PATIENCE = 20
SHRINKAGE = 32
_N_MARKS = -RARE  # RARE and CUT


class _StateCounts(NamedTuple):
    """One group's counts, by candidate block and by context."""

    first: Indices
    second: Indices
    context: Indices  # in order 0. Later, each block's column among the candidates.
    block: Codes  # the candidate's number if it is frequent, else RARE


def frequent_blocks(lineup: Lineup, least_count: Integers) -> Forest:
    """The blocks that occur in the first half, and `least_count` times or more in the second."""
    n_groups, longest = len(least_count), int(lineup.n_events.max(initial=0))
    blocks = Forest.empty(int(np.minimum(lineup.n_states, lineup.n_events // least_count).sum()))
    remains = Remains.empty(scratch(len(lineup.tape) + 1, np.int32), n_groups, len(blocks.group))
    tally = _state_counts(int(lineup.n_states.max(initial=0)))
    remains = remains.head(*_frequent_states(lineup, least_count, tally, remains, blocks))
    levels, n_earlier, length = [blocks.head(len(remains.letter))], 0, len(lineup.tape)

    while len(remains.group):
        order, n_blocks = len(levels), np.diff(remains.blocks)
        candidates = (n_blocks + _N_MARKS) * (remains.n_letters + _N_MARKS)
        previous_length, length = length, int(remains.halves[-1])
        is_stalled = order > PATIENCE and length > previous_length - previous_length // SHRINKAGE
        if is_stalled or candidates.max() > longest + 4096 or candidates.sum() > 16 * length + (1 << 20):
            blocks = longer_blocks(remains, least_count, levels[-1], n_earlier)
            levels.append(blocks)
            break
        most = np.minimum(candidates, np.diff(remains.halves)[1::2] // least_count[remains.group])
        blocks = Forest.empty(int(most.sum()))
        sifted = Remains.empty(remains.tape, len(remains.group), len(blocks.group))
        remains = sifted.head(
            *_sift(remains, least_count, _state_counts(int(candidates.max())), sifted, blocks)
        )
        blocks = blocks.head(len(remains.letter))
        blocks.order[:] = order
        blocks.parent[:] += n_earlier
        n_earlier += len(levels[-1].group)
        levels.append(blocks)
    return Forest._make(map(np.concatenate, zip(*levels, strict=True)))


def _state_counts(size: int) -> _StateCounts:
    return _StateCounts._make([*(np.zeros(size, np.uint32) for _ in range(3)), np.empty(size, np.int32)])


@inlined
def _second_half(tape: Codes, start: int, stop: int, n_events: int) -> int:
    """Where ⌈n/2⌉ events lie strictly before, for n = n_events - 1."""
    at, missing = start, n_events // 2
    while missing:
        stretch = tape[at : at + missing]
        at += missing
        for entry in stretch:
            missing -= entry >= 0
    while at < stop and tape[at] == TIE:
        at += 2
    return at


@inlined
def _append(tape: Codes, size: int, entry: int, previous: int) -> int:
    """Write an entry, and keep it if it is a frequent block or the first thing after one."""
    tape[unsigned(size)] = entry
    return size + ((entry & previous) >= 0)


@kernel
def _frequent_states(
    lineup: Lineup, least_count: Integers, tally: _StateCounts, out: Remains, blocks: Forest
) -> tuple[int, int]:
    """Find the frequent blocks of order 0, and keep the events that they cover."""
    tape, size, n_live, n_blocks = lineup.tape, 0, 0, 0
    for group in range(len(least_count)):
        start, stop, least = lineup.offsets[group], lineup.offsets[group + 1], least_count[group]
        if lineup.n_events[group] <= least:
            continue
        middle = _second_half(tape, start, stop, lineup.n_events[group])
        # States are numbered as they appear, so those of the first half are the lowest.
        highest, n_followers = -1, 0
        for at in range(unsigned(start), unsigned(middle)):
            highest = max(highest, tape[at])
        for at in range(unsigned(middle), unsigned(stop)):
            if tape[at] >= 0:
                # The empty context leaves out the events that start a run.
                follows = tape[unsigned(at - 1)] >= 0
                tally.second[unsigned(tape[at])] += 1
                tally.context[unsigned(tape[at])] += follows
                n_followers += follows
        first_block = n_blocks
        for state in range(lineup.n_states[group]):
            tally.block[state] = RARE
            if state <= highest and tally.second[state] >= least:
                tally.block[state], out.letter[n_blocks] = n_blocks, n_blocks - first_block
                blocks.group[n_blocks], blocks.order[n_blocks], blocks.parent[n_blocks] = group, 0, -1
                blocks.frequency[n_blocks] = tally.context[state] / max(1, n_followers)
                n_blocks += 1
            tally.second[state] = tally.context[state] = 0
        if n_blocks == first_block:
            continue
        for half, (low, high) in enumerate(((start, middle), (middle, stop))):
            previous = signed(CUT)
            for at in range(unsigned(low), unsigned(high)):
                entry = tally.block[unsigned(tape[at])] if tape[at] >= 0 else signed(CUT)
                size, previous = _append(out.tape, size, entry, previous), entry
            out.halves[2 * n_live + half + 1] = size
        out.group[n_live], out.n_letters[n_live] = group, n_blocks - first_block
        out.blocks[n_live + 1] = n_blocks
        n_live += 1
    return n_live, n_blocks


@kernel
def _sift(
    old: Remains, least_count: Integers, tally: _StateCounts, out: Remains, blocks: Forest
) -> tuple[int, int]:
    """One round, in place. A candidate is a frequent block, as context, and then a frequent state.

    The marks have rows and columns among the candidates too, which spares the loop over the tape a branch.
    """
    tape, column_of, size, n_live, n_blocks = old.tape, tally.context, 0, 0, 0
    for live in range(len(old.group)):
        group, width, base = old.group[live], old.n_letters[live] + _N_MARKS, old.blocks[live]
        n_rows = old.blocks[live + 1] - base + _N_MARKS
        for row in range(n_rows):
            column_of[row] = row if row < _N_MARKS else old.letter[base + row - _N_MARKS] + _N_MARKS
        for half in range(2):
            context, counts = unsigned(CUT + _N_MARKS), tally.second if half else tally.first
            for at in range(unsigned(old.halves[2 * live + half]), unsigned(old.halves[2 * live + half + 1])):
                suffix = tape[at]
                row = unsigned(suffix + _N_MARKS - base * (suffix >= 0))
                candidate, context = unsigned(context * width + column_of[row]), row
                counts[candidate] += 1
                tally.block[candidate], tape[at] = suffix, candidate

        first_block = n_blocks
        for row in range(n_rows):
            total = -signed(tally.second[row * width + CUT + _N_MARKS])
            for candidate in range(row * width, (row + 1) * width):
                total += tally.second[candidate]
            for candidate in range(row * width, (row + 1) * width):
                suffix = tally.block[candidate]
                tally.block[candidate] = CUT if suffix == CUT else RARE
                is_frequent = tally.first[candidate] and tally.second[candidate] >= least_count[group]
                if is_frequent and row >= _N_MARKS and suffix >= 0:
                    tally.block[candidate], out.letter[n_blocks] = n_blocks, old.letter[suffix]
                    blocks.group[n_blocks], blocks.parent[n_blocks] = group, suffix
                    blocks.frequency[n_blocks] = tally.second[candidate] / total
                    n_blocks += 1
                tally.first[candidate] = tally.second[candidate] = 0
        if n_blocks == first_block:
            continue

        for half in range(2):
            previous = signed(CUT)
            for at in range(unsigned(old.halves[2 * live + half]), unsigned(old.halves[2 * live + half + 1])):
                entry = tally.block[unsigned(tape[at])]
                size, previous = _append(tape, size, entry, previous), entry
            out.halves[2 * n_live + half + 1] = size
        out.group[n_live], out.n_letters[n_live], out.blocks[n_live + 1] = (
            group,
            old.n_letters[live],
            n_blocks,
        )
        n_live += 1
    return n_live, n_blocks
