"""A model as the rows of a table. docs/model.md defines the format."""

from typing import NamedTuple

import numpy as np

from orderest_sql.core.analysis import NULL, Arrays, Kind, Result
from orderest_sql.core.arrays.jit import Array, Codes, Integers
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.sorting import sort_segments
from orderest_sql.core.arrays.threads import shared_out, side_by_side
from orderest_sql.core.estimators.model.pruning import Layer
from orderest_sql.core.estimators.model.tree import START, Level

MODEL = {
    "pooled": Kind.FLAG,
    "k": Kind.ORDER,
    "at_start": Kind.FLAG,
    "context": Kind.CONTEXT,
    "state": Kind.STATE,
    "count": Kind.COUNT,
    "probability": Kind.REAL,
    "own": Kind.REAL,
    "backoff": Kind.REAL,
}


class _Contexts(NamedTuple):
    """The rows of a level that stay, in the table's order."""

    rows: Integers
    groups: Array
    at_start: Array
    states: Codes  # [context, place]: oldest first, then NULLs


def model_rows(
    layers: list[tuple[Layer, Array]], starts: Layer, alphabet: Codes, unseen: float | None = None
) -> Result:
    """The cells of the rows that stay, in order. The pooled model has a chance for an `unseen` state."""
    width, root = len(layers) - 1, layers[0][0]
    n_roots = len(root.level.row_parent)
    no_states = np.full((n_roots, width), NULL, np.int32)
    contexts = _Contexts(np.arange(n_roots), root.level.row_parent, np.zeros(n_roots, np.bool_), no_states)
    parts = _cells(root, contexts, alphabet)
    if unseen is not None:
        row = {"context": [[NULL] * width], "state": [NULL], "probability": [unseen], "own": [unseen]}
        parts.append({name: np.array(row.get(name, [0]), like.dtype) for name, like in parts[0].items()})
    for part in _cells(starts, contexts._replace(at_start=~contexts.at_start), alphabet):
        parts.append({name: values[part["count"] > 0] for name, values in part.items()})
    for layer, kept in layers[1:]:
        contexts = _longer(contexts, layer.level, kept, alphabet)
        parts += _cells(layer, contexts, alphabet)

    groups = np.concatenate([part["group"] for part in parts])
    order = sort_segments(groups[np.newaxis], np.array([0, len(groups)]))
    by_group = slice(None) if order is None else order

    def joined(name: str) -> Array:
        if name == "pooled":
            return np.full(len(groups), unseen is not None)
        return np.concatenate([part.pop(name) for part in parts])[by_group]

    return Result(dict(zip(MODEL, side_by_side(joined, list(MODEL)), strict=True)), groups[by_group])


def _longer(shorter: _Contexts, level: Level, kept: Array, alphabet: Codes) -> _Contexts:
    """Contexts go by their oldest state, with START first, and then as their parents do."""
    place = np.empty(shorter.rows.max(initial=0) + 1, np.int64)
    place[shorter.rows] = np.arange(len(shorter.rows))
    rows = np.flatnonzero(kept)
    keys = np.stack([np.append(alphabet, START)[level.row_state[rows]], place[level.row_parent[rows]]])
    if (order := sort_segments(keys, np.searchsorted(rows, level.group_rows))) is not None:
        rows, keys = rows.take(order), keys.take(order, axis=1)
    oldest, parents = keys
    at_start, newer = oldest == START, shorter.states[parents]
    states = np.column_stack([oldest.astype(np.int32), newer[:, :-1]])
    states[at_start] = newer[at_start]
    return _Contexts(rows, shorter.groups[parents], at_start, states)


def _cells(layer: Layer, contexts: _Contexts, alphabet: Codes) -> list[Arrays]:
    """The table's rows for these contexts, in parts. A context's go by their state."""
    level = layer.level
    n_cells = np.diff(level.row_cells)[contexts.rows].astype(np.int64)

    def of_part(part: slice) -> Arrays:
        rows, groups, at_start, context = (field[part] for field in contexts)
        sizes = n_cells[part]
        offsets = offsets_of(sizes)
        cells = np.arange(offsets[-1]) + (level.row_cells[rows] - offsets[:-1]).repeat(sizes)
        states = alphabet[level.cell_state[cells]]
        if (order := sort_segments(states[np.newaxis].astype(np.int64), offsets)) is not None:
            cells, states = cells.take(order), states.take(order)
        return {
            "group": groups.astype(np.int64).repeat(sizes),
            "k": (context != NULL).sum(axis=1, dtype=np.int32).repeat(sizes),
            "at_start": at_start.repeat(sizes),
            "context": context.repeat(sizes, axis=0),
            "state": states,
            "count": level.cell_count[cells],
            "probability": layer.chance[cells],
            "own": layer.own[cells],
            "backoff": layer.backoff[rows].repeat(sizes),
        }

    return shared_out(of_part, offsets_of(n_cells))
