"""All the longer frequent blocks in linear time, from a suffix automaton over what the sieve has left.

Its symbols are the frequent blocks of one order. A node is the contexts that end at the same places of the
second half, so they share their conditional frequencies, and an edge is the blocks that continue them.
"""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Integers, inlined, kernel, signed
from orderest_sql.core.arrays.memory import heads, scratch
from orderest_sql.core.counting.runs import CUT
from orderest_sql.core.estimators.chi.forest import Forest

RARE = -2
"""On the tape: an event that ends no frequent block."""

_ROOT, _NONE = 0, -1


class Remains(NamedTuple):
    """Where the frequent blocks of one order occur, in the groups that have any."""

    tape: Codes  # a block's number, RARE or CUT
    group: Codes
    halves: Integers  # offsets into the tape, two for each group
    blocks: Integers  # offsets of each group's block numbers
    n_letters: Integers  # each group's frequent states
    letter: Codes  # which of those each block ends with

    @classmethod
    def empty(cls, tape: Codes, n_groups: int, n_blocks: int) -> "Remains":
        offsets = (np.zeros(size, np.int64) for size in (2 * n_groups + 1, n_groups + 1, n_groups))
        return cls._make([tape, np.empty(n_groups, np.int32), *offsets, np.empty(n_blocks, np.int32)])

    def head(self, n_groups: int, n_blocks: int) -> "Remains":
        sizes = (len(self.tape), n_groups, 2 * n_groups + 1, n_groups + 1, n_groups, n_blocks)
        return Remains._make(heads(self, sizes))


# Arrays of the node table. Counts are of the second half; MATCHED is the longest context also in the first.
_LENGTH, _LINK, _LAST_EDGE, _COUNT, _FOLLOWED, _MATCHED = range(6)
# Arrays of the edge table. An edge is chained to the others of its node, and of its hash bucket.
_SOURCE, _SYMBOL, _TARGET, _SIBLING, _CHAIN = range(5)


class _Automaton(NamedTuple):
    nodes: Codes
    edges: Codes
    buckets: Codes
    sizes: Integers  # of nodes and edges


def longer_blocks(remains: Remains, least_count: Integers, symbols: Forest, n_earlier: int) -> Forest:
    """The descendants of `symbols`, which follow `n_earlier` nodes in the whole forest."""
    n = int(np.diff(remains.halves)[1::2].sum()) + 1
    tables = (
        scratch(rows * width, np.int32).reshape(rows, width) for rows, width in ((2 * n, 6), (3 * n, 5))
    )
    automaton = _Automaton._make(
        [*tables, np.full(1 << n.bit_length(), _NONE, np.int32), np.zeros(2, np.int64)]
    )
    _build(remains, automaton)
    by_length = np.argsort(automaton.nodes[: automaton.sizes[0], _LENGTH], kind="stable")
    n_edges = automaton.sizes[1]
    blocks, node_of_edge = Forest.empty(n_edges), np.empty(n_edges, np.int32)
    size = _read_blocks(automaton, by_length, least_count, symbols, n_earlier, node_of_edge, blocks)
    return blocks.head(size)


@inlined
def _bucket(buckets: Codes, node: int, symbol: int) -> int:
    return (node + symbol * 0x9E3779B1) & (len(buckets) - 1)


@inlined
def _find(edges: Codes, buckets: Codes, node: int, symbol: int) -> int:
    edge = signed(buckets[_bucket(buckets, node, symbol)])
    while edge != _NONE and (edges[edge, _SOURCE] != node or edges[edge, _SYMBOL] != symbol):
        edge = edges[edge, _CHAIN]
    return edge


@inlined
def _add_edge(automaton: _Automaton, node: int, symbol: int, target: int) -> None:
    nodes, edges, buckets, sizes = automaton
    edge, bucket = sizes[1], _bucket(buckets, node, symbol)
    edges[edge, _SOURCE], edges[edge, _SYMBOL], edges[edge, _TARGET] = node, symbol, target
    edges[edge, _SIBLING], edges[edge, _CHAIN] = nodes[node, _LAST_EDGE], buckets[bucket]
    nodes[node, _LAST_EDGE] = buckets[bucket] = edge
    sizes[1] += 1


@inlined
def _add_node(automaton: _Automaton, length: int, link: int) -> int:
    nodes, node = automaton.nodes, signed(automaton.sizes[0])
    nodes[node, _LENGTH], nodes[node, _LINK], nodes[node, _LAST_EDGE] = length, link, _NONE
    nodes[node, _COUNT] = nodes[node, _FOLLOWED] = nodes[node, _MATCHED] = 0
    automaton.sizes[0] += 1
    return node


@inlined
def _extend(automaton: _Automaton, last: int, symbol: int) -> int:
    """The node of the run so far, one symbol on from `last`."""
    nodes, edges, buckets, _ = automaton
    node, added, edge = last, _NONE, _find(edges, buckets, last, symbol)
    if edge == _NONE:
        added = _add_node(automaton, signed(nodes[last, _LENGTH]) + 1, signed(_ROOT))
    while edge == _NONE:
        _add_edge(automaton, node, symbol, added)
        if node == _ROOT:
            return added
        node = signed(nodes[node, _LINK])
        edge = _find(edges, buckets, node, symbol)

    target = reached = signed(edges[edge, _TARGET])
    if nodes[target, _LENGTH] > nodes[node, _LENGTH] + 1:
        # Only the shorter contexts of `target` end here too, so they get a node of their own.
        reached = _add_node(automaton, signed(nodes[node, _LENGTH]) + 1, signed(nodes[target, _LINK]))
        nodes[target, _LINK], copied = reached, nodes[target, _LAST_EDGE]
        while copied != _NONE:
            _add_edge(automaton, reached, signed(edges[copied, _SYMBOL]), signed(edges[copied, _TARGET]))
            copied = edges[copied, _SIBLING]
        while edge != _NONE and edges[edge, _TARGET] == target:
            edges[edge, _TARGET], node = reached, signed(nodes[node, _LINK])
            edge = _NONE if node == _NONE else _find(edges, buckets, node, symbol)
    if added == _NONE:
        return reached
    nodes[added, _LINK] = reached
    return added


@kernel
def _build(remains: Remains, automaton: _Automaton) -> None:
    """Read each second half into the automaton, then mark how much of each node the first half matches."""
    tape, halves, nodes, edges = remains.tape, remains.halves, automaton.nodes, automaton.edges
    root = _add_node(automaton, signed(0), signed(_NONE))
    for live in range(len(remains.group)):
        node = root
        for at in range(halves[2 * live + 1], halves[2 * live + 2]):
            nodes[node, _FOLLOWED] += tape[at] != CUT
            node = _extend(automaton, node, signed(tape[at])) if tape[at] >= 0 else root
            nodes[node, _COUNT] += 1

        node, length = root, 0
        for at in range(halves[2 * live], halves[2 * live + 1]):
            if tape[at] < 0:
                node, length = root, 0
                continue
            # Every symbol occurs in the second half, so the root has an edge for it.
            symbol = signed(tape[at])
            edge = _find(edges, automaton.buckets, node, symbol)
            while edge == _NONE:
                node = signed(nodes[node, _LINK])
                edge, length = _find(edges, automaton.buckets, node, symbol), nodes[node, _LENGTH]
            node, length = signed(edges[edge, _TARGET]), length + 1
            nodes[node, _MATCHED] = max(nodes[node, _MATCHED], length)


@kernel
def _read_blocks(
    automaton: _Automaton,
    by_length: Integers,
    least_count: Integers,
    symbols: Forest,
    n_earlier: int,
    node_of_edge: Codes,
    out: Forest,
) -> int:
    """List the frequent blocks that the automaton holds, each after its parent."""
    nodes, edges, size = automaton.nodes, automaton.edges, 0
    for rank in range(len(by_length) - 1, 0, -1):
        node = by_length[rank]
        link = nodes[node, _LINK]
        nodes[link, _COUNT] += nodes[node, _COUNT]
        nodes[link, _FOLLOWED] += nodes[node, _FOLLOWED]
        if nodes[node, _MATCHED]:
            nodes[link, _MATCHED] = nodes[link, _LENGTH]

    for node in by_length:
        edge, link = nodes[node, _LAST_EDGE], signed(nodes[node, _LINK])
        while edge != _NONE:
            symbol, target = signed(edges[edge, _SYMBOL]), edges[edge, _TARGET]
            group, longest = symbols.group[symbol], min(nodes[node, _LENGTH], nodes[target, _MATCHED] - 1)
            if node == _ROOT:
                node_of_edge[edge] = n_earlier + symbol
            elif longest > nodes[link, _LENGTH] and nodes[target, _COUNT] >= least_count[group]:
                out.group[size], out.order[size] = group, symbols.order[symbol] + longest
                out.parent[size] = node_of_edge[_find(edges, automaton.buckets, link, symbol)]
                out.frequency[size] = nodes[target, _COUNT] / nodes[node, _FOLLOWED]
                node_of_edge[edge] = n_earlier + len(symbols.group) + size
                size += 1
            edge = edges[edge, _SIBLING]
    return size
