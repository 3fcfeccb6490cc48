"""Sessions shuffled so that each keeps its own blocks of some order, and loses any longer memory.

A session is a path through its contexts that takes each of its events once, and any other such path has the
same blocks. One is drawn uniformly by the method of Kandel, Matias, Unger and Winkler.
"""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Integers, inlined, kernel
from orderest_sql.core.arrays.memory import scratch
from orderest_sql.core.counting.runs import CUT, SESSION, Lineup

# A session is shuffled this many places at a time, which bounds the time and memory that it takes.
_PIECE = 1024
_MULTIPLIER, _INCREMENT = 6364136223846793005, 1442695040888963407  # Knuth's 64-bit generator


class _Graph(NamedTuple):
    """Part of a session. A context goes by the first place that ends it, and an exit by its event's."""

    state: Integers
    context: Integers
    hash: Integers
    by_hash: Integers
    exits: Integers  # one context's after another
    first_exit: Integers
    n_exits: Integers
    last_exit: Integers
    in_tree: Integers
    seed: Integers


def shuffled_sessions(lineup: Lineup, groups: Integers, orders: Integers) -> Lineup:
    """These groups, each keeping every session's blocks of its own order.

    The draws depend on a group's own events alone. Lone events are left out, since tied ones have no order.
    """
    out = lineup._replace(
        tape=scratch(int(np.diff(lineup.offsets)[groups].sum()), np.int32),
        offsets=np.zeros(len(groups) + 1, np.int64),
        n_events=lineup.n_events[groups],
        n_states=lineup.n_states[groups],
    )
    _shuffle(lineup, groups, orders, _Graph(*np.empty((len(_Graph._fields), 2 * _PIECE), np.int64)), out)
    return out._replace(tape=out.tape[: out.offsets[-1]])


@inlined
def _below(n: int, bits: int) -> int:
    return ((bits >> 32) & 0xFFFFFFFF) * n >> 32


@inlined
def _draw(n: int, seed: Integers) -> int:
    seed[0] = seed[0] * _MULTIPLIER + _INCREMENT
    return _below(n, seed[0])


@inlined
def _list_exits(graph: _Graph, size: int, order: int) -> None:
    for slot in range(2 * size):
        graph.by_hash[slot] = -1
    for at in range(size):
        code = 0
        for back in range(at, max(-1, at - order), -1):
            code = ((code ^ (code >> 29)) + graph.state[back] + 2) * _MULTIPLIER
            if graph.state[back] < 0:
                break
        graph.hash[at], slot = code, _below(2 * size, code)
        while graph.by_hash[slot] >= 0 and graph.hash[graph.by_hash[slot]] != code:
            slot = (slot + 1) % (2 * size)
        if graph.by_hash[slot] < 0:
            graph.by_hash[slot] = at
        graph.context[at], graph.n_exits[at] = graph.by_hash[slot], 0
        graph.n_exits[graph.context[at]] += at + 1 < size
    n_listed = 0
    for context in range(size):
        n_listed += graph.n_exits[context]
        graph.first_exit[context] = n_listed
    for at in range(1, size):
        graph.first_exit[graph.context[at - 1]] -= 1
        graph.exits[graph.first_exit[graph.context[at - 1]]] = at


@inlined
def _choose_last_exits(graph: _Graph, size: int) -> None:
    """They must form a tree that leads to the path's end, which Wilson's walks draw. Each is listed first."""
    exits = graph.exits
    for context in range(size):
        graph.in_tree[context] = graph.n_exits[context] == 0 or context == graph.context[size - 1]
    for start in range(size):
        context = start
        while not graph.in_tree[context]:
            graph.last_exit[context] = graph.first_exit[context] + _draw(graph.n_exits[context], graph.seed)
            context = graph.context[exits[graph.last_exit[context]]]
        context = start
        while not graph.in_tree[context]:
            first, last, graph.in_tree[context] = graph.first_exit[context], graph.last_exit[context], True
            exits[first], exits[last] = exits[last], exits[first]
            context = graph.context[exits[first]]


@inlined
def _walk(graph: _Graph, piece: Codes) -> None:
    at = 0
    for place in range(len(piece) - 1):
        piece[place], context = graph.state[at], graph.context[at]
        first, n_left = graph.first_exit[context], graph.n_exits[context]
        n_saved = int(n_left > 1 and context != graph.context[len(piece) - 1])
        taken = first + n_saved + _draw(n_left - n_saved, graph.seed)
        at, graph.exits[taken] = graph.exits[taken], graph.exits[first + n_left - 1]
        graph.n_exits[context] -= 1
    piece[-1] = graph.state[at]


@kernel
def _shuffle(lineup: Lineup, groups: Integers, orders: Integers, graph: _Graph, out: Lineup) -> None:
    tape, n_written = lineup.tape, 0
    for i in range(len(groups)):
        size, stop, graph.seed[0] = 0, lineup.offsets[groups[i] + 1], 0
        for at in range(lineup.offsets[groups[i]], stop):
            first = at + (tape[at] < 0)  # this event, or the one that this mark opens
            if tape[first - 1] >= 0 or (first + 1 < stop and tape[first + 1] >= 0):
                graph.state[size] = max(CUT, tape[at])
                size += 1
            if size == _PIECE or (size and (at + 1 == stop or tape[at + 1] == SESSION)):
                _list_exits(graph, size, orders[i])
                _choose_last_exits(graph, size)
                _walk(graph, out.tape[n_written : n_written + size])
                size, n_written = 0, n_written + size
        out.offsets[i + 1] = n_written
