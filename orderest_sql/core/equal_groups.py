"""Answering once for groups that are the same but for the names of their states.

Most visitors of a real site have a handful of events, and there are few ways to arrange a handful.
"""

import numpy as np

from orderest_sql.core.analysis import Analysis, Kind, Result
from orderest_sql.core.arrays.jit import Integers, kernel
from orderest_sql.core.arrays.memory import offsets_of
from orderest_sql.core.arrays.numbering import number_words
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.runs import VISIT, Lineup, Sessions, line_up

# Four bits hold a mark or a state of a tape this short, and the tape with two small tallies fits a word.
SHORT = 12
FEW_GROUPS = 64


def once_for_equal_groups(analysis: Analysis, source: Source) -> Result:
    """The same as `analysis(source)`."""
    n_groups, names_states = len(source.n_events), Kind.STATE in analysis.schema.values()
    if not isinstance(source, Lineup) or names_states or n_groups < FEW_GROUPS:
        return analysis(source)
    shapes, shape_of = np.empty(n_groups, np.int64), np.empty(n_groups, np.int32)
    _pack_shapes(source, shapes)
    firsts = number_words(shapes[:, np.newaxis], shape_of, n_groups)
    if firsts is None or 4 * len(firsts) > 3 * n_groups:
        return analysis(source)

    # The alphabet that this makes is of no use, but nothing reads it.
    groups = Sessions(source.tape, source.offsets, source.n_tied, source.n_skipped, shapes)
    n_codes = int(source.n_states.max())
    result = analysis(line_up(groups, firsts.astype(np.int64), np.arange(len(firsts) + 1), n_codes))
    rows, owners = shape_of.astype(np.int64), None
    if result.groups is not None:
        sizes = np.bincount(result.groups, minlength=len(firsts))
        owners = np.repeat(np.arange(n_groups), sizes[shape_of])
        shifts = offsets_of(sizes)[shape_of] - offsets_of(sizes[shape_of])[:-1]
        rows = np.arange(len(owners)) + shifts[owners]
    return Result({name: values[rows] for name, values in result.columns.items()}, owners)


@kernel
def _pack_shapes(lineup: Lineup, shapes: Integers) -> None:
    """All that is known of a short group, as one number. Each other group gets a number of its own."""
    for group in range(len(shapes)):
        start, stop, shape = lineup.offsets[group], lineup.offsets[group + 1], -1 - group
        if stop - start <= SHORT and lineup.n_skipped[group] < 256:
            shape = 0
            for at in range(start, stop):
                shape = 16 * shape + 1 + lineup.tape[at] - VISIT
            shape = (16 * shape + lineup.n_tied[group]) * 256 + lineup.n_skipped[group]
        shapes[group] = shape
