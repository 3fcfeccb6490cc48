"""How many groups are cleared of a lag, because together they agree too little for it to matter to them.

Memory can be as faint as one likes, so this needs assumptions. The constants state them.
"""

import math

import numpy as np

from orderest_sql.core.arrays.jit import Array, Reals
from orderest_sql.core.estimators.order_mix.signs import TOP_LEVEL, Tally

MARGIN = 1.5  # in standard errors
# One table's events are not quite independent of another's, so the agreement of noise is off 0 by up to this.
AGREEMENT_BIAS = 0.03
# Where no lag shows, memory may still be hiding behind the first few, as a checksum does.
_HIDDEN_LAGS = 3
# A lag that matters makes events agree this much more often, on average over groups. With plenty of data only
# faint memory is left unshown, so that shift is capped, in standard deviations.
_WEAKEST_EFFECT, _LARGEST_SHIFT = 0.3, 2.5
# Where the data show memory to be fainter still, the shift may fall to this fraction.
_FAINTEST = 0.3
# The shift of the groups that only just fail to show a lag.
_BORDERLINE_SHIFT = 2.0


def share_cleared(tally: Tally, shown: range, deepest_seen: int, cautious: bool = True) -> float:
    """The groups that have shown one of these orders, and are cleared of the next lag and later suspects."""
    k, max_order = shown.stop, len(tally.n_shown) - 1
    among = (shown.start <= tally.shown) & (tally.shown < k)
    n_cleared = float(tally.n_shown[shown.start] - tally.n_shown[k])
    for later in range(k, min(max_order, max(k, deepest_seen, _HIDDEN_LAGS)) + 1):
        rows = among & (tally.k == np.where((tally.shown == 0) | (later <= deepest_seen), later, k))
        n_cleared = min(n_cleared, _n_cleared(tally, rows, tally.n_shown[later], cautious))
    return max(0, n_cleared) / tally.n_groups


def _n_cleared(tally: Tally, rows: Array, n_shown: float, cautious: bool) -> float:
    levels = np.arange(TOP_LEVEL, 0, -1)
    counts, agreements = (
        np.bincount(tally.level, weights * rows, TOP_LEVEL + 1)[levels].astype(np.float64)
        for weights in (tally.weight, tally.weight * tally.agreement)
    )
    shifts = 1 / (1 / (_WEAKEST_EFFECT * 2 ** (levels - 1.5)) + 1 / _LARGEST_SHIFT)
    margins = MARGIN * np.sqrt(np.cumsum(counts / shifts**2))
    # Levels with too little data add more to the margin than they can clear.
    last = np.argmax(np.cumsum(counts * (1 - AGREEMENT_BIAS / shifts)) - margins)
    counts, agreements, shifts = (values[: last + 1] for values in (counts, agreements, shifts))
    if not cautious:
        return float(np.maximum(0, counts - agreements / shifts).sum())
    n_hidden = np.minimum(counts, (agreements + AGREEMENT_BIAS * counts) / shifts).sum()
    return float(counts.sum() - max(n_hidden, _n_faint(counts, agreements, shifts, n_shown)) - margins[last])


def _n_faint(counts: Reals, agreements: Reals, shifts: Reals, n_shown: float) -> float:
    """Much agreement, from which few groups stand out, means fainter memory in more groups."""
    n = counts.sum()
    excess = agreements.sum() - AGREEMENT_BIAS * n - MARGIN * math.sqrt(n)
    if excess <= 0:
        return 0.0
    # The shift of the unshown falls short of borderline by about the root of the share that is shown.
    if_borderline = excess / _BORDERLINE_SHIFT
    if_faintest = excess / (_FAINTEST * np.average(shifts, weights=counts))
    return float(min(if_faintest, if_borderline * (1 + if_borderline / max(1, n_shown))))
