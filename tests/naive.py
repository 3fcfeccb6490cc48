"""The definitions, in slow and plain Python. Every fast route is tested against these.

A table is a list of dicts. Results are lists of dicts too, in the public functions' column and row order.
`gap` must be comparable with the difference of two first order keys: a number, or a `timedelta`.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import product

from scipy.stats import chi2

from orderest_sql.layout import ROW_ORDER, key_names
from tests import naive_bayes

ROUNDING = 1e-9
CRITERIA = ("log_likelihood", "n_parameters", "aic", "bic", "log_evidence")


# From rows to runs


@dataclass
class Group:
    """A run is a list of (state, whether the event is in the second half)."""

    key: list
    runs: list = field(default_factory=list)
    n_tied: int = 0
    n_skipped: int = 0

    @property
    def states(self):
        return [state for run in self.runs for state, _ in run]


def listed(columns):
    return [] if columns is None else list(columns) if isinstance(columns, list | tuple) else [columns]


def is_missing(value):
    return value is None or value != value


def comparable(value):
    """Python compares times of one zone by the wall clock, and we need elapsed time."""
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value


def sort_key(values):
    """Values in order, then NaN, then null."""
    return tuple((2,) if v is None else (1,) if v != v else (0, comparable(v)) for v in values)


def groups(rows, state, by=None, order_by=None, session=None, gap=None):
    members = defaultdict(list) if listed(by) else {(): []}
    for position, row in enumerate(rows):
        members[sort_key(row[name] for name in listed(by))].append({**row, ROW_ORDER: position})
    return [
        cut_into_runs(members[key], state, listed(by), listed(order_by), listed(session), gap)
        for key in sorted(members)
    ]


def cut_into_runs(rows, state, by, order_by, session, gap):
    group = Group([rows[0][name] for name in by])
    sessions = defaultdict(list)
    for row in rows:
        has_place = not any(is_missing(row[name]) for name in order_by + session)
        if has_place:
            key = tuple(comparable(row[name]) for name in order_by)
            sessions[sort_key(row[name] for name in session)].append((key, row[state]))
        group.n_skipped += not has_place or is_missing(row[state])

    event_keys = {name: [key for key, x in steps if not is_missing(x)] for name, steps in sessions.items()}
    n = sum(map(len, event_keys.values())) - 1
    in_earlier_sessions = 0
    for _, name in sorted((min(keys), name) for name, keys in event_keys.items() if keys):
        rows_at = Counter(key for key, _ in sessions[name])
        before = {key: rank for rank, key in reversed(list(enumerate(sorted(event_keys[name]))))}
        previous = None  # The order key of the last row, if a run can go on from it.
        for key, x in sorted(sessions[name], key=lambda step: step[0]):
            if is_missing(x):
                previous = None
                continue
            tied = rows_at[key] > 1
            group.n_tied += tied
            if tied or previous is None or (gap is not None and key[0] - previous[0] > gap):
                group.runs.append([])
            group.runs[-1].append((x, in_earlier_sessions + before[key] >= math.ceil(n / 2)))
            previous = None if tied else key
        in_earlier_sessions += len(event_keys[name])
    return group


# Counts


def blocks(group, k, second_half=None, history=0):
    """How often each k + 1 states follow one another, in one half or in all.

    Only blocks whose last event has `history` events before it in its run are counted.
    """
    counts = Counter()
    for run in group.runs:
        for last in range(max(k, history), len(run)):
            states, halves = zip(*run[last - k : last + 1], strict=True)
            if second_half is None or set(halves) == {second_half}:
                counts[states] += 1
    return counts


def contexts(counts):
    totals = Counter()
    for block, count in counts.items():
        totals[block[:-1]] += count
    return totals


def frequencies(counts):
    totals = contexts(counts)
    return {block: count / totals[block[:-1]] for block, count in counts.items()}


# Likelihood criteria


def fit(counts, k, s, parameters, alpha):
    """The five criteria of order k, on the one sample that `counts` were taken from."""
    totals = contexts(counts)
    likelihood = math.fsum(count * math.log(count / totals[block[:-1]]) for block, count in counts.items())
    p = float(s**k * (s - 1) if parameters == "full" else len(counts) - len(totals))
    evidence = math.fsum(math.lgamma(count + alpha) - math.lgamma(alpha) for count in counts.values())
    evidence += math.fsum(math.lgamma(s * alpha) - math.lgamma(s * alpha + n) for n in totals.values())
    aic, bic = -2 * likelihood + 2 * p, -2 * likelihood + p * math.log(counts.total())
    return dict(zip(CRITERIA, (likelihood, p, aic, bic, evidence), strict=True))


def corrected_p_value(counts, ratio):
    """The chi-square tail of the ratio, scaled by its exact mean given each table's totals."""
    tables = defaultdict(Counter)
    for block, count in counts.items():
        tables[block[1:-1]][block[0], block[-1]] = count
    freedom = mean = variance = 0
    for rows, columns, n in map(naive_bayes.totals, filter(naive_bayes.is_open, tables.values())):
        freedom += (len(rows) - 1) * (len(columns) - 1)
        for r, c in product(rows.values(), columns.values()):
            variance += naive_bayes.cell_variance(r, c, n)
            for count in range(max(1, r + c - n), min(r, c) + 1):
                chance = math.exp(naive_bayes.log_chance(count, r, c, n))
                mean += 2 * chance * count * math.log(count * n / (r * c))
    freedom = min(freedom, mean)
    return float(chi2.sf(ratio * freedom / mean, freedom)) if variance >= 4 - ROUNDING else None


def likelihood_scores(group, max_order=5, common_sample=False, parameters="full", alpha=1.0, prior=None):
    s = len(set(group.states))
    table = []
    for k in range(max_order + 1):
        history = max_order if common_sample else k
        sample = blocks(group, k, history=history)
        row = {"k": k, "n_scored": sample.total()}
        row |= dict.fromkeys([*CRITERIA[:-1], "lr", "p_value", "log_evidence", "dirichlet_posterior"])
        if sample and k == 0:
            row |= fit(sample, 0, s, parameters, alpha)
        elif sample:
            longer = fit(sample, k, s, parameters, alpha)
            shorter = fit(blocks(group, k - 1, history=history), k - 1, s, parameters, alpha)
            step = {name: longer[name] - shorter[name] for name in CRITERIA}
            row |= {name: table[-1][name] + step[name] for name in CRITERIA}
            row["lr"] = 2 * step["log_likelihood"]
            row["p_value"] = corrected_p_value(sample, row["lr"])
        table.append(row)

    prior = [1] * len(table) if prior is None else prior
    scored = [row for row in table if row["n_scored"]]
    logs = [
        row["log_evidence"] + math.log(prior[row["k"]]) if prior[row["k"]] else -math.inf for row in scored
    ]
    if logs and max(logs) > -math.inf:
        weights = [math.exp(log - max(logs)) for log in logs]
        for row, weight in zip(scored, weights, strict=True):
            row["dirichlet_posterior"] = weight / sum(weights)
    return table


def lowest_best(table, column, best):
    """The lowest order whose score is the `best` (min or max), to within rounding."""
    scores = {row["k"]: row[column] for row in table if row[column] is not None}
    if not scores:
        return None
    top = best(scores.values())
    return min(k for k in scores if math.isclose(scores[k], top, rel_tol=ROUNDING, abs_tol=ROUNDING))


# Morvai and Weiss's χ_n


def frequent_blocks(group, k, gamma):
    n = len(group.states) - 1
    first, second = blocks(group, k, second_half=False), blocks(group, k, second_half=True)
    return [block for block in first if second[block] > n ** (1 - gamma) + ROUNDING]


def deltas(group, gamma):
    """Δ_0, Δ_1, ... up to the longest frequent context. All later ones are 0."""
    starts_no_run = Counter((x,) for run in group.runs for x, second_half in run[1:] if second_half)
    conditional = frequencies(starts_no_run)
    largest = [0.0]
    # A frequent block's suffixes are frequent too, so the first level without one is the last.
    while frequent := frequent_blocks(group, len(largest), gamma):
        conditional |= frequencies(blocks(group, len(largest), second_half=True))
        for k in range(len(largest)):
            changes = (abs(conditional[block[-k - 1 :]] - conditional[block]) for block in frequent)
            largest[k] = max(largest[k], *changes)
        largest.append(0.0)
    return largest


def threshold(group, gamma, beta):
    n = len(group.states) - 1
    if n < 1:
        return None
    return n**-beta if beta else max(n ** (-0.475 * (1 - gamma)), 0.55 * n ** (-0.25 * (1 - gamma)))


def chi_order(group, gamma=0.6, beta=None):
    if len(group.states) < 2:
        return 0 if group.states else None
    limit = threshold(group, gamma, beta) + ROUNDING
    return next(k for k, delta in enumerate(deltas(group, gamma)) if delta <= limit)


# The public functions


def posterior(group, max_order):
    return naive_bayes.posterior([[state for state, _ in run] for run in group.runs], max_order)


def per_group(rows_of, rows, state, by, order_by, session, gap):
    return [
        dict(zip(key_names(listed(by), row), group.key, strict=True)) | row
        for group in groups(rows, state, by, order_by, session, gap)
        for row in rows_of(group)
    ]


def block_counts(rows, state, *, by=None, order_by, session=None, gap=None, max_order=5, halves=False):
    def rows_of(group):
        for k in range(max_order + 1):
            first, second = blocks(group, k, second_half=False), blocks(group, k, second_half=True)
            for block, count in sorted(blocks(group, k).items()):
                row = {"k": k, "context": list(block[:-1]), "state": block[-1], "count": count}
                yield row | {"count_first": first[block], "count_second": second[block]} if halves else row

    return per_group(rows_of, rows, state, by, order_by, session, gap)


def conditional_frequencies(rows, state, *, by=None, order_by, session=None, gap=None, max_order=5):
    def rows_of(group):
        for k in range(max_order + 1):
            counts = blocks(group, k)
            totals = contexts(counts)
            for block, count in sorted(counts.items()):
                row = {"k": k, "context": list(block[:-1]), "state": block[-1], "count": count}
                yield row | {"context_count": totals[block[:-1]], "frequency": count / totals[block[:-1]]}

    return per_group(rows_of, rows, state, by, order_by, session, gap)


def scores(rows, state, *, by=None, order_by, session=None, gap=None, gamma=0.6, beta=None, **options):
    """`order_scores`, without `heldout_bits`."""

    def rows_of(group):
        delta = dict(enumerate(deltas(group, gamma)))
        table = likelihood_scores(group, **options)
        for row, probability in zip(table, posterior(group, len(table) - 1), strict=True):
            row["delta"] = delta.get(row["k"], 0.0) if group.states else None
            row["threshold"] = threshold(group, gamma, beta)
            yield row | {"posterior": probability}

    return per_group(rows_of, rows, state, by, order_by, session, gap)


def estimate(
    rows,
    state,
    *,
    by=None,
    order_by,
    session=None,
    gap=None,
    methods=("bic", "chi"),
    gamma=0.6,
    beta=None,
    **options,
):
    """`estimate_order`, without `status` and `at_least`."""

    def rows_of(group):
        table = likelihood_scores(group, **options)
        orders = {
            "bic": lowest_best(table, "bic", min),
            "aic": lowest_best(table, "aic", min),
            "dirichlet": lowest_best(table, "dirichlet_posterior", max),
            "chi": chi_order(group, gamma, beta),
        }
        columns = {method: {f"{method}_order": order} for method, order in orders.items()}
        if "bayes" in methods:
            by_order = posterior(group, len(table) - 1)
            best = None if by_order[0] is None else max(by_order)
            columns["bayes"] = {"best_order": best and by_order.index(best), "probability": best}
        yield {
            "n_events": len(group.states),
            "n_states": len(set(group.states)),
            "n_tied": group.n_tied,
            "n_skipped": group.n_skipped,
        } | {name: value for method in methods for name, value in columns[method].items()}

    return per_group(rows_of, rows, state, by, order_by, session, gap)
