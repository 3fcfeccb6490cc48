"""The share of groups that has each order.

Everything is worked out for the share whose order is *at least* k, and then differenced. The estimate trusts
the "bayes" likelihoods (`fit`). The intervals trust them only where they are decisive (`bounds`).
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from orderest_sql.core.analysis import Analysis, Arrays, Kind
from orderest_sql.core.arrays.jit import Integers
from orderest_sql.core.estimators.order_mix.bounds import exact_lower_bounds, lower_bounds, upper_bounds
from orderest_sql.core.estimators.order_mix.fit import likeliest_shares
from orderest_sql.core.estimators.order_mix.signs import SignsOfMemory, Tally
from orderest_sql.core.options import Options

# No share is given with an interval wider than this. The others then need narrow intervals to be given,
# because the groups that could not be placed have been counted among them.
WIDEST_INTERVAL, NARROW_INTERVAL = 0.9, 0.25


@dataclass(frozen=True)
class OrderMix:
    """Comes in two halves, so that groups can be analysed wherever they are."""

    options: Options

    @property
    def per_group(self) -> Analysis:
        """A few rows a group, of small whole numbers. Only the tally of equal rows is needed."""
        return SignsOfMemory(self.options)

    @property
    def schema(self) -> Mapping[str, Kind]:
        return {"k": Kind.ORDER, "share": Kind.REAL, "share_low": Kind.REAL, "share_high": Kind.REAL}

    def summarise(self, columns: Arrays, n_groups: Integers) -> Arrays:
        """From the distinct rows of `per_group`, sorted, and how many groups gave each."""
        k = np.arange(self.options.max_order + 1)
        if not len(n_groups):
            return {"k": k} | {name: np.full(len(k), np.nan) for name in self.schema if name != "k"}
        tally = Tally.of(columns, n_groups, self.options.max_order)
        low = lower_bounds(tally)
        deepest_seen = int(np.flatnonzero(low)[-1])
        high = np.maximum(low, upper_bounds(tally, deepest_seen))
        # Where memory is stronger than their prior expects, the likelihoods imagine faint cases of it too.
        most = upper_bounds(tally, deepest_seen, cautious=False)
        likeliest = np.maximum(low, np.minimum(most, likeliest_shares(tally)))
        share = likeliest[:-1] - likeliest[1:]
        share_low = np.maximum(low[:-1] - high[1:], exact_lower_bounds(tally, deepest_seen, high))
        share_low, share_high = np.minimum(share, share_low), high[:-1] - low[1:]
        widths = share_high - share_low
        is_known = (widths.max() <= WIDEST_INTERVAL) | (widths <= NARROW_INTERVAL)
        share = np.where(is_known, share, np.nan)
        return {"k": k, "share": share, "share_low": share_low, "share_high": share_high}
