"""A model's rows as tables by integer keys.

States become codes, and each context becomes a *node*, found from its parent by the next older step.
"""

from typing import Any, Final, NamedTuple

import numpy as np
import polars as pl

from orderest_sql.core.arrays.jit import Array
from orderest_sql.core.arrays.numbering import number
from orderest_sql.pipeline import encoding

START, UNSEEN, FIRST_STATE = 0, 1, 2
POOLED: Final = 1
"""The owner of the pooled model. Groups own theirs from 2 on. Owner 0 and node 0 stand for none."""


class Depth(NamedTuple):
    """The contexts of one number of steps."""

    nodes: pl.DataFrame  # key, node. The key is the parent times `n_codes` plus the step, or else the owner.
    backoffs: pl.Series  # by node
    cells: pl.DataFrame  # node, pooled, code, own, probability


class Tree(NamedTuple):
    states: pl.DataFrame  # code, state
    owners: pl.DataFrame  # owner, by0, by1, ...
    depths: list[Depth]

    @property
    def n_codes(self) -> int:
        return FIRST_STATE + self.states.height

    @property
    def depth(self) -> int:
        """The most steps of history that it uses, of which a run's start is one."""
        return len(self.depths) - 1

    def with_text_as_bytes(self) -> "Tree":
        casts: dict[Any, Any] = {pl.String: pl.Binary}
        return Tree(self.states.cast(casts), self.owners.cast(casts), self.depths)


def tree_of(rows: pl.DataFrame, keys: list[str]) -> Tree:
    """From rows whose contexts each have `k` states, and whose groups are told by these `keys`."""
    states, codes, steps = _coded(rows)
    groups = encoding.joint_ranks(rows, keys, pl.thread_pool_size()).codes.astype(np.int64)
    node_keys = np.where(rows["pooled"].to_numpy(), POOLED, POOLED + 1 + groups)
    owners = pl.DataFrame([pl.Series("owner", node_keys, pl.UInt32), *(rows[key] for key in keys)])
    tree = Tree(states, owners.filter(pl.col("owner") > POOLED).unique("owner"), [])

    k, last_depths = rows["k"].to_numpy(), (rows["k"] + rows["at_start"]).to_numpy()
    cells = rows.select("pooled", "own", "probability", "backoff", code=codes)
    left, ends = np.arange(rows.height), k.cumsum(dtype=np.int64)
    for depth in range(last_depths.max() + 1):
        places, distinct = number(node_keys)
        nodes, is_here = places + np.int64(1), last_depths[left] == depth
        here = cells[left[is_here]].with_columns(node=pl.Series(nodes[is_here], dtype=pl.UInt32))
        backoffs = pl.ones(len(distinct) + 1, eager=True).scatter(here["node"], here["backoff"])
        found = pl.DataFrame({"key": distinct.view(np.uint64)}).with_row_index("node", 1)
        tree.depths.append(Depth(found.select("key", "node"), backoffs, here.drop("backoff")))

        left, nodes = left[~is_here], nodes[~is_here]
        node_keys, has_step = nodes * tree.n_codes + START, k[left] > depth
        node_keys[has_step] += steps[ends[left[has_step]] - depth - 1]
    return tree


def _coded(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series, Array]:
    """The states in order, the code of each row's state, and those of all contexts one after another."""
    values = pl.concat([rows["state"], rows["context"].explode(empty_as_null=False)], rechunk=False)
    ranks, n_ranks = encoding.state_codes(values, pl.thread_pool_size(), ordered=True)
    own = ranks[: rows.height]
    known = np.flatnonzero(np.bincount(own[own >= 0], minlength=n_ranks))
    code_of = np.full(n_ranks + 1, UNSEEN, np.uint32)  # a missing state lands on the extra place
    code_of[known] = FIRST_STATE + np.arange(len(known))
    states = encoding.state_labels(rows["state"], own, n_ranks).gather(known).to_frame()
    return states.with_row_index("code", FIRST_STATE), pl.Series(code_of[own]), code_of[ranks[rows.height :]]
