"""Memory that differences between visits cannot explain. See docs/shuffles.md.

If every visit is a chain of order below k, each with any table of its own, the data is just one more of the
shuffles that keep each run's blocks of order k - 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from orderest_sql.core.analysis import Kind, Result
from orderest_sql.core.arrays.jit import Integers, Reals
from orderest_sql.core.arrays.threads import lent, side_by_side
from orderest_sql.core.counting.batch import Source
from orderest_sql.core.counting.bins import bins_of
from orderest_sql.core.counting.blocks import Blocks
from orderest_sql.core.counting.excerpt import excerpt
from orderest_sql.core.counting.runs import Lineup
from orderest_sql.core.counting.transitions import without_lone_events
from orderest_sql.core.counting.windows import windows_of
from orderest_sql.core.estimators.shuffle_test.ranking import Effort, p_values
from orderest_sql.core.options import Options

_DRAWS, _DRAWS_IF_TINY, _TINY = 160, 1280, 12
# `deepest_shown` halves the level at each lag that it tests in vain, so that all 32 add up to less than 5%.
_FIRST_LEVEL, _LAST_LEVEL = 80, 1280  # as "one in"


@dataclass(frozen=True)
class OrderTests:
    """One row for each group and lag."""

    options: Options

    @property
    def schema(self) -> Mapping[str, Kind]:
        return {"k": Kind.ORDER, "p_value": Kind.REAL, "excess_bits": Kind.REAL}

    def __call__(self, source: Source) -> Result:
        assert isinstance(source, Lineup), "counts have no tape"
        lineup, max_order = without_lone_events(excerpt(source)), self.options.max_order
        bins, n_groups = bins_of(windows_of(lineup, 1)), len(lineup.n_events)
        blocks = Blocks(lineup, np.full(n_groups, max_order - 1))
        # There are enough draws for a p-value of 5% shared among all the lags.
        n_draws = _DRAWS << ((max_order - 1) // 5).bit_length()
        most_draws = np.where(lineup.n_events[bins.groups] <= _TINY, _DRAWS_IF_TINY, n_draws)
        # A group that stops early has a p-value of 1/16 or more, so every level below that is exact.
        effort = Effort(most_draws, most_draws // 16, np.full(len(most_draws), 1e-6))
        values = np.full((2, n_groups, max_order), np.nan)

        def test(k: int) -> None:
            values[:, bins.groups, k - 1] = p_values(lineup, blocks, bins, bins.groups, k, effort)

        side_by_side(test, range(1, max_order + 1))
        groups, lags = np.indices((n_groups, max_order)).reshape(2, -1)
        return Result({"k": lags + 1, "p_value": values[0].ravel(), "excess_bits": values[1].ravel()}, groups)


def deepest_shown(lineup: Lineup, blocks: Blocks, deepest: Integers) -> Integers:
    """Each group's deepest lag that the shuffles show at 95% confidence, tried from its `deepest` down."""
    bins = bins_of(windows_of(lineup, 1))
    shown, n_in_vain, k = np.zeros_like(deepest), np.zeros_like(deepest), int(deepest.max(initial=0))

    def test(n_skipped: int) -> tuple[Integers, Reals]:
        """The groups that are tested at a lag, and their p-values as multiples of its level."""
        lag = k - n_skipped
        groups = bins.groups[(deepest[bins.groups] >= lag) & (shown[bins.groups] == 0)]
        one_in = np.minimum(_LAST_LEVEL, _FIRST_LEVEL << (n_in_vain[groups] + n_skipped))
        effort = Effort(one_in, np.full(len(groups), 2), 1 / one_in)
        return groups, p_values(lineup, blocks, bins, groups, lag, effort).p_value / effort.small_enough

    while k and not shown[bins.groups].all():
        # Idle threads try the next lags too. Each result stands if all before it were tests in vain.
        for groups, p_value in side_by_side(test, range(min(k, lent()))):
            shown[groups[p_value <= 1]] = k
            n_in_vain[groups] += p_value > 1
            k -= 1
            if (p_value > 1).sum() < len(bins.groups):
                break
    return shown
