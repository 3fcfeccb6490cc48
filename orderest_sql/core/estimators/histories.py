"""Key histories: the contexts after which the next state differs from what the shorter context predicts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from orderest_sql.core.analysis import NULL, Arrays, Kind, Result
from orderest_sql.core.arrays.jit import Array, Integers, kernel
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import TIE, VISIT, Lineup
from orderest_sql.core.counting.steps import Step, steps
from orderest_sql.core.counting.transitions import without_lone_events
from orderest_sql.core.counting.windows import windows_of
from orderest_sql.core.estimators.contrasts import bits_saved_beyond_chance
from orderest_sql.core.options import Options, check_whole


@dataclass(frozen=True)
class KeyHistories:
    """Up to `top` rows a group, by the bits that they save. Among equals, the shorter context comes first."""

    options: Options
    top: int = 10
    min_order: int = 1

    def __post_init__(self) -> None:
        check_whole("top", self.top, 1)
        check_whole("min_order", self.min_order, 1, self.options.max_order)

    @property
    def schema(self) -> Mapping[str, Kind]:
        return {
            "k": Kind.ORDER,
            "context": Kind.CONTEXT,
            "context_count": Kind.COUNT,
            "bits_saved": Kind.REAL,
            "state": Kind.STATE,
            "frequency": Kind.REAL,
            "shorter_frequency": Kind.REAL,
            "end_share": Kind.REAL,
            "shorter_end_share": Kind.REAL,
        }

    def __call__(self, source: Source) -> Result:
        assert isinstance(source, Lineup), "counts have no tape"
        lineup = without_lone_events(source)
        found = [
            self._of_step(step, lineup)
            for step in steps(windows_of(lineup, self.options.max_order))
            if step.k >= self.min_order
        ]
        columns = {name: np.concatenate([part[name] for part in found]) for name in found[0]}
        best = self._best(columns["group"], columns["bits_saved"])
        columns = {name: values[best] for name, values in columns.items()}
        ends, shorter_ends = _count_endings(source, columns["group"], columns["k"], columns["context"])
        columns["end_share"] = ends / (ends + columns["context_count"])
        columns["shorter_end_share"] = shorter_ends / (shorter_ends + columns["shorter_count"])
        return Result({name: columns[name] for name in self.schema}, columns["group"])

    def _best(self, groups: Array, bits: Array) -> Array:
        """The places of each group's `top` histories. Savings equal to within rounding keep their order."""
        order = np.lexsort((-bits.astype(np.float32), groups))
        ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        best: Array = order[ranks < min(self.top, len(order))]
        return best

    def _of_step(self, step: Step, lineup: Lineup) -> Arrays:
        rows, bits = bits_saved_beyond_chance(step)
        tables = np.searchsorted(step.table_rows, rows, side="right") - 1
        groups = np.searchsorted(step.group_tables, tables.astype(np.uint32), side="right") - 1
        best = self._best(groups, bits)
        rows, bits, tables, groups = rows[best].astype(np.int64), bits[best], tables[best], groups[best]

        first_letters = offsets_of(lineup.n_states)[groups]
        states = lineup.tape[step.table_end[tables, None] + np.arange(-step.k, 0)]
        states[:, 0] = step.row_state[rows]
        context = np.full((len(rows), self.options.max_order), NULL, np.int32)
        context[:, : step.k] = lineup.alphabet[first_letters[:, None] + states]
        columns, counts = _most_moved(step, tables, rows)
        return {
            "group": groups,
            "k": np.full(len(rows), step.k),
            "context": context,
            "context_count": step.row_total[rows],
            "bits_saved": bits,
            "state": lineup.alphabet[first_letters + step.column_state[columns]],
            "frequency": counts / step.row_total[rows],
            "shorter_frequency": step.column_total[columns] / step.table_total[tables],
            "shorter_count": step.table_total[tables],
        }


def _count_endings(lineup: Lineup, groups: Integers, lengths: Integers, contexts: Array) -> Array:
    """How many visits end in each context, and how many would if its oldest state were any other."""
    tape, counts = lineup.tape, np.zeros((2, len(groups)))
    if not len(groups):
        return counts
    places = np.append(np.flatnonzero(tape == VISIT)[1:], len(tape)) - 1
    places = places[tape[places - 1] != TIE]  # which of the tied events came last is unknown
    suffixes = np.searchsorted(lineup.offsets, places, side="right") - 1
    first_letters = offsets_of(lineup.n_states)[suffixes]
    # Going back a state at a time, visits and contexts that still agree share the number of their suffix.
    rows, wanted, base = np.arange(len(groups)), groups, 1 << 31
    for k in range(1, lengths.max() + 1):
        reach = tape[places] >= 0
        places, suffixes, first_letters = places[reach], suffixes[reach], first_letters[reach]
        counts[1, rows] = np.bincount(suffixes, minlength=wanted.max() + 1)[wanted]
        known, wanted = np.unique(wanted * base + contexts[rows, lengths[rows] - k], return_inverse=True)
        longer = suffixes * base + lineup.alphabet[first_letters + tape[places]]
        suffixes = np.minimum(np.searchsorted(known, longer), len(known) - 1)
        agree = known[suffixes] == longer
        places, suffixes, first_letters = places[agree] - 1, suffixes[agree], first_letters[agree]
        counts[0, rows] = np.bincount(suffixes, minlength=len(known))[wanted]
        rows, wanted = rows[lengths[rows] > k], wanted[lengths[rows] > k]
    return counts


def _most_moved(step: Step, tables: Integers, rows: Integers) -> tuple[Integers, Array]:
    """For each row, the column whose frequency is furthest from its table's, and the row's count there."""
    # That can be a state which never follows the row: then it is the first such in order of frequency.
    distinct, table_of = np.unique(tables, return_inverse=True)
    first_columns = step.table_columns[distinct].astype(np.int64)
    sizes = step.table_columns[distinct + 1] - first_columns
    offsets = offsets_of(sizes)
    columns = np.arange(offsets[-1]) + np.repeat(first_columns - offsets[:-1], sizes)
    keys = step.column_state[columns], -step.column_total[columns], np.repeat(distinct, sizes)
    moved, counts = np.empty(len(rows), np.int64), np.empty(len(rows))
    seen = np.full(step.n_states.max(initial=0), -1)
    _find_most_moved(step, tables, rows, columns[np.lexsort(keys)], offsets[table_of], seen, moved, counts)
    return moved, counts


@kernel
def _find_most_moved(
    step: Step,
    tables: Integers,
    rows: Integers,
    commonest: Integers,
    starts: Integers,
    seen: Integers,
    moved: Integers,
    counts: Array,
) -> None:
    """Look through each row's cells, and then at the commonest state that it lacks."""
    for i in range(len(rows)):
        table, row = tables[i], rows[i]
        n_row, n_table = step.row_total[row], step.table_total[table]
        # Moves are compared as whole numbers. A rise beats an equal fall, and then the state seen first wins.
        best = (-1.0, 0.0, 0)
        for cell in range(step.row_cells[row], step.row_cells[row + 1]):
            column = step.cell_column[cell]
            seen[step.column_state[column]] = i
            move = step.cell_count[cell] * n_table - step.column_total[column] * n_row
            merit = (abs(move), move, -np.int64(step.column_state[column]))
            if merit > best:
                best, moved[i], counts[i] = merit, column, step.cell_count[cell]  # type: ignore[assignment]
        for at in range(starts[i], starts[i] + step.table_columns[table + 1] - step.table_columns[table]):
            if seen[step.column_state[commonest[at]]] != i:
                if step.column_total[commonest[at]] * n_row > best[0]:
                    moved[i], counts[i] = commonest[at], 0.0
                break
