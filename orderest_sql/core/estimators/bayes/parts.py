"""Evidence that the parts of a group, its periods or its sessions, behave differently."""

from collections.abc import Callable

import numpy as np

from orderest_sql.core.arrays.jit import Codes, Integers, Reals, kernel
from orderest_sql.core.arrays.memory import offsets_of, scratch
from orderest_sql.core.counting.runs import SESSION, Lineup
from orderest_sql.core.counting.steps import steps
from orderest_sql.core.counting.windows import Spans, Windows, windows_of
from orderest_sql.core.estimators.bayes.rows import row_evidence

PartFinder = Callable[[Lineup, Integers], Spans]


def part_evidence(lineup: Lineup, groups: Integers, orders: Integers, parts_of: PartFinder) -> Reals:
    """For each of `groups`, the log Bayes factor for "the part adds to a context of the group's order"."""
    evidence = np.empty(len(groups))
    for order in np.unique(orders[groups]).tolist():
        chosen = orders[groups] == order
        # Lone events are left out, since tied ones lie in no particular order.
        windows = windows_of(lineup, order, max(1, order), parts_of(lineup, groups[chosen]))
        evidence[chosen] = _as_oldest_lag(windows, order, groups[chosen])
    return evidence


def _as_oldest_lag(windows: Windows, order: int, groups: Integers) -> Reals:
    """Weigh each window's part as if it were the state that came before its context."""
    n_parts = np.diff(windows.groups)
    labels = scratch(len(windows.tape), np.int32)
    _label(windows, order + 1, labels)
    pooled = windows._replace(
        spans=windows.spans[windows.groups],
        groups=np.arange(len(windows.groups), dtype=np.uint32),
        n_states=np.maximum(windows.n_states, n_parts),
        n_scored=windows.n_scored[:, [*range(order + 1), order]],
    )
    *_, last_step = steps(pooled, labels)
    rows = row_evidence(last_step, groups)
    factors = [*rows.all_tables, rows.one_table]
    mean: Reals = np.logaddexp.reduce(factors) - np.log(len(factors))
    return mean


def periods(lineup: Lineup, groups: Integers, scale: float) -> Spans:
    """Equal stretches, `scale` times as many as the cube root of the number of events."""
    n_periods = np.zeros_like(lineup.n_events)
    n_periods[groups] = np.maximum(2, scale * np.cbrt(lineup.n_events[groups] + 0.5))
    first = offsets_of(n_periods)
    group = np.repeat(groups, n_periods[groups])
    period, length = np.arange(first[-1]) - first[group], np.diff(lineup.offsets)[group]
    starts, stops = (lineup.offsets[group] + length * at // n_periods[group] for at in (period, period + 1))
    return Spans(starts, stops, first)


def count_sessions(lineup: Lineup, groups: Integers) -> Integers:
    counts = np.empty_like(groups)
    _find_sessions(lineup, groups, counts, counts[:0], counts[:0])
    return counts


def sessions(lineup: Lineup, groups: Integers) -> Spans:
    counts = np.zeros_like(lineup.n_events)
    counts[groups] = count_sessions(lineup, groups)
    first = offsets_of(counts)
    spans = Spans(scratch(first[-1], np.int64), scratch(first[-1], np.int64), first)
    _find_sessions(lineup, groups, np.empty_like(groups), spans.starts, spans.stops)
    return spans


@kernel
def _find_sessions(
    lineup: Lineup, groups: Integers, counts: Integers, starts: Integers, stops: Integers
) -> None:
    """Count each group's sessions, and list them too if there is room."""
    tape, latest = lineup.tape, -1
    for i in range(len(groups)):
        start, stop, count = np.uint64(lineup.offsets[groups[i]]), np.uint64(lineup.offsets[groups[i] + 1]), 0
        for at in range(start, stop):
            count += tape[at] == SESSION
        counts[i] = count
        for at in range(start, stop if len(starts) else start):
            if tape[at] == SESSION:
                latest += 1
                starts[latest] = at
            stops[latest] = at + np.uint64(1)


@kernel
def _label(windows: Windows, lag: int, labels: Codes) -> None:
    for group in range(len(windows.n_states)):
        for part in range(windows.groups[group], windows.groups[group + 1]):
            for i in range(windows.spans[part], windows.spans[part + 1]):
                labels[windows.ends[i] - lag] = part - windows.groups[group]
