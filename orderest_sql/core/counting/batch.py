"""A batch of groups, as the estimators see it, whether it came from events or from a table of counts."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from orderest_sql.core.arrays.jit import Array, Integers, Reals
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.counting.steps import Step, steps
from orderest_sql.core.counting.windows import Windows, windows_of
from orderest_sql.core.options import Options

if TYPE_CHECKING:
    from orderest_sql.core.counting.stored import StoredCounts
    from orderest_sql.core.estimators.bayes.borrowed import Borrowed

Source: TypeAlias = "Lineup | StoredCounts"


class Measure(NamedTuple):
    """Something that an estimator needs from each step: one value, or one row of values, for every group."""

    of_step: Callable[[Step, Any], Array]  # given the options, or else what `prepare` made
    follows_common_sample: bool = False
    prepare: Callable[[Windows], object] | None = None  # reads the windows before the steps use them up


class Batch:
    """Takes all the `measures` in one pass over the block counts."""

    def __init__(
        self,
        source: Source,
        options: Options,
        measures: Iterable[Measure] = (),
        with_status: bool = True,
        borrowed: "Borrowed | None" = None,
    ) -> None:
        self.source, self.options, self.with_status = source, options, with_status
        self.borrowed = borrowed
        self.n_events: Integers = source.n_events
        self.n_states: Integers = source.n_states
        self.measured: dict[Measure, Array] = {}
        """Each measure's values, as [group, k, ...]."""
        self.n_scored: dict[Measure, Reals] = {}
        """The sizes of the samples that each measure was taken on, as [group, k]."""

        by_depth: dict[int, dict[Measure, list[Array]]] = {}
        for measure in measures:
            common = options.common_sample and measure.follows_common_sample
            by_depth.setdefault(options.max_order if common else 0, {})[measure] = []
        for min_depth, taken in by_depth.items():
            windows = self.windows(min_depth)
            given = {measure: measure.prepare(windows) if measure.prepare else options for measure in taken}
            for step in steps(windows):
                for measure, values in taken.items():
                    values.append(measure.of_step(step, given[measure]))
            for measure, values in taken.items():
                self.measured[measure], self.n_scored[measure] = np.stack(values, axis=1), windows.n_scored

    def windows(self, min_depth: int = 0) -> Windows:
        if isinstance(self.source, Lineup):
            return windows_of(self.source, self.options.max_order, min_depth)
        return self.source.windows(min_depth)
