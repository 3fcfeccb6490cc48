"""A model as the rows of a table. docs/model.md defines the format."""

import numpy as np

from orderest_sql.core.analysis import NULL, Arrays, Kind, Result
from orderest_sql.core.arrays.jit import Array, Codes, Integers
from orderest_sql.core.arrays.sorting import sort_segments
from orderest_sql.core.estimators.model.pruning import Layer
from orderest_sql.core.estimators.model.tree import START, Level, group_cells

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


def model_rows(
    layers: list[tuple[Layer, Array]], starts: Layer, alphabet: Codes, unseen: float | None = None
) -> Result:
    """The cells of the rows that stay, in order. The pooled model has a chance for an `unseen` state."""
    levels, width = [layer.level for layer, _ in layers], len(layers) - 1
    parts = [_cells(starts, np.flatnonzero(starts.level.cell_count), [], width, alphabet)]
    parts[0]["at_start"][:] = True
    for k, (layer, kept) in enumerate(layers):
        cells = np.flatnonzero(kept[layer.level.cell_row])
        parts.append(_cells(layer, cells, levels[k:0:-1], width, alphabet))
    if unseen is not None:
        row = {"context": [[NULL] * width], "state": [NULL], "probability": [unseen], "own": [unseen]}
        parts.append({name: np.array(row.get(name, [0]), like.dtype) for name, like in parts[0].items()})
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    columns["pooled"] = np.full(len(columns["k"]), unseen is not None)

    last_if_null = columns["state"].view(np.uint32)
    keys = np.stack(
        [columns["group"], columns["k"], columns["at_start"], *columns["context"].T, last_if_null]
    )
    order = sort_segments(keys, np.array([0, keys.shape[1]]))
    rows = slice(None) if order is None else order
    return Result({name: columns[name][rows] for name in MODEL}, columns["group"][rows])


def _cells(layer: Layer, cells: Integers, spelling: list[Level], width: int, alphabet: Codes) -> Arrays:
    """`spelling` is the levels from the layer's down to 1, which hold its contexts' states, oldest first."""
    rows = ancestors = layer.level.cell_row[cells]
    context = np.full((len(cells), width + 1), NULL, np.int32)
    at_start = np.zeros(len(cells), np.bool_)
    for place, level in enumerate(spelling):
        oldest, ancestors = level.row_state[ancestors], level.row_parent[ancestors]
        at_start |= oldest == START
        context[:, place] = alphabet[oldest]
    return {
        "group": np.searchsorted(group_cells(layer.level), cells, side="right") - 1,
        "k": (len(spelling) - at_start).astype(np.int32),
        "at_start": at_start,
        "context": np.where(at_start[:, None], context[:, 1:], context[:, :-1]),
        "state": alphabet[layer.level.cell_state[cells]],
        "count": layer.level.cell_count[cells],
        "probability": layer.chance[cells],
        "own": layer.own[cells],
        "backoff": layer.backoff[rows],
    }
