"""docs/bayes.md in slow and plain Python. A table is a Counter of (state at lag k, next state)."""

import math
from collections import Counter, defaultdict

WEIGHTS = {  # at lag 1, at later lags
    "unlike rows": (0.25, 0.175),
    "similar rows": (0.22, 0.15),
    "close rows": (0.08, 0.025),
    "nearly equal rows": (0.01, 0.005),
    "one cell": (0, 0.11),
    "pair": (0.19, 0.08),
    "echo": (0, 0.025),
    "avoid": (0.05, 0.015),
    "return": (0.20, 0.01),
    "detour": (0, 0.035),
    "streak": (0, 0.015),
    "restless": (0, 0.005),
    "similar rows, after no memory": (0, 0.08),
    "pair, after no memory": (0, 0.11),
    "avoid, after no memory": (0, 0.02),
    "return, after no memory": (0, 0.07),
    "avoid, after order 1": (0, 0.03),
    "return, after order 1": (0, 0.04),
}
CONCENTRATIONS = {"unlike rows": 3, "similar rows": 10, "close rows": 50, "nearly equal rows": 2000}
SHAPE = 1.5
OTHER = object()  # the bin of the rarer states


def sample(runs, k):
    return [tuple(run[at - k : at + 1]) for run in runs for at in range(k, len(run))]


def tables(runs, k):
    by_context = defaultdict(Counter)
    for block in sample(runs, k):
        by_context[block[1:-1]][block[0], block[-1]] += 1
    return by_context


def totals(table):
    rows, columns = Counter(), Counter()
    for (a, x), count in table.items():
        rows[a] += count
        columns[x] += count
    return rows, columns, table.total()


def is_open(table):
    rows, columns, _ = totals(table)
    return len(rows) > 1 and len(columns) > 1


def log_chance(count, r, c, n):
    """Of a cell's count, given its row's, its column's and its table's totals."""
    above, below = (r, n - r, c, n - c), (n, count, r - count, c - count, n - r - c + count)
    return sum(math.lgamma(m + 1) for m in above) - sum(math.lgamma(m + 1) for m in below)


def cell_variance(r, c, n):
    return r * (n - r) * c * (n - c) / (n * n * (n - 1))


# Rows


def rows_factor(table, concentration):
    rows, columns, n = totals(table)
    if max(len(rows), len(columns)) == n:
        return 0.0
    n_lone = sum(c == 1 for c in columns.values())
    share = {x: (c - 1) * (n - n_lone) / (n * (n - 1)) for x, c in columns.items()}
    log = sum(
        math.log(1 + j / (concentration * share[x]))
        for (_, x), count in table.items()
        for j in range(1, count)
    )
    log -= sum(math.log(1 + j / concentration) for r in rows.values() for j in range(1, r))
    rho = math.sqrt(sum(r * (1 + concentration) / (r + concentration) for r in rows.values()) / n)
    return log + (len(columns) - 1 + n_lone) * (rho - 1 - math.log(rho))


# Cells


def one_cell_factor(open_tables):
    n_open, best = sum(table.total() for table in open_tables), -math.inf
    for table in open_tables:
        rows, columns, n = totals(table)
        for (a, x), count in table.items():
            r, c = rows[a], columns[x]
            if count > 1 and count * n > r * c:
                n_possible = min(r, c) - max(0, r + c - n) + 1
                best = max(
                    best, math.log(r / n_open / len(columns) / n_possible) - log_chance(count, r, c, n)
                )
    return best


def diagonal_score(table, worth):
    """The excess and the variance of Σ worth[a] × table[a, a]."""
    rows, columns, n = totals(table)
    excess = sum(w * (table[a, a] - rows[a] * columns[a] / n) for a, w in worth.items())
    return excess, diagonal_variance(rows, columns, n, worth)


def diagonal_variance(rows, columns, n, worth):
    def covariance(a, b):
        if a == b:
            return cell_variance(rows[a], columns[a], n)
        return rows[a] * columns[a] * rows[b] * columns[b] / (n * n * (n - 1))

    return sum(worth[a] * worth[b] * covariance(a, b) for a in worth for b in worth)


def habit_factor(scores, sign=1):
    excess, variance = sign * sum(e for e, _ in scores), sum(v for _, v in scores)
    mean, precision = 0.8, 1 / 0.3**2
    gain = (excess + mean * precision) ** 2 / (variance + precision) - mean**2 * precision
    return (gain - math.log(1 + variance / precision)) / 2


def habit_factors(by_context):
    streaks, detours = [], []
    for context, table in by_context.items():
        rows, columns, n = totals(table)
        stayed = {a: 1 for a in rows if set(context) == {a}}
        streaks.append(diagonal_score(table, stayed))
        detours.append(
            diagonal_score(table, {a: 0.3 / (columns[a] / n + 0.1) for a in rows if a not in stayed})
        )
    return {
        "streak": habit_factor(streaks),
        "restless": habit_factor(streaks, sign=-1),
        "detour": habit_factor(detours),
    }


# Pairs and returns, on bins


def worths(runs):
    """The worth of a return to each state that has a bin of its own."""
    counts = Counter(state for run in runs for state in run)
    too_rare = max([1, *sorted(counts.values(), reverse=True)[31:32]])
    n = counts.total() + len(counts)
    return {state: math.log(1 + 0.4 * n / count) for state, count in counts.items() if count > too_rare}


def binned(table, worth):
    lumped = Counter()
    for pair, count in table.items():
        lumped[tuple(state if state in worth else OTHER for state in pair)] += count
    return lumped


def pooled_pairs(binned_tables):
    """(observed, expected, variance) of each pair."""
    pairs = defaultdict(lambda: [0, 0, 0])
    for table in binned_tables:
        rows, columns, n = totals(table)
        for a, r in rows.items():
            for x, c in columns.items():
                for i, term in enumerate((table[a, x], r * c / n, cell_variance(r, c, n))):
                    pairs[a, x][i] += term
    return dict(pairs)


def pair_factor(pairs):
    if not pairs:
        return 0.0
    gain = sum(((o - e) ** 2 - o * v / e) / (SHAPE + (2 * e + o) / 3) for o, e, v in pairs.values())
    cost = sum(math.log(1 + e / SHAPE) - e / (SHAPE + e) for _, e, _ in pairs.values())
    freedom = sum(v for *_, v in pairs.values()) / sum(e for _, e, _ in pairs.values())
    return (gain - freedom * cost) / 2


def echo_factor(pairs, at_lag_1):
    favour = {pair: (o - e) / (1 + (o + e) / 2) for pair, (o, e, _) in at_lag_1.items()}
    return sum(
        f / 2 * (o - e) - f * f / 8 * e for pair, (o, e, _) in pairs.items() if (f := favour.get(pair))
    )


def return_factors(score, margins, worth):
    """`margins` has the (rows, columns, n) of each table, and `score` is the worth of all returns."""
    mean = variance = spread = by_worth = by_miss = 0
    for rows, columns, n in margins:
        variance += diagonal_variance(rows, columns, n, {a: worth[a] for a in rows if a in worth})
        for a, w in worth.items():
            expected, miss = rows[a] * columns[a] / n, (1 - rows[a] / n) * (1 - columns[a] / n)
            own = w * w * expected * miss
            mean, spread = mean + w * expected, spread + own
            by_worth, by_miss = by_worth + own * w, by_miss + own * miss
    if spread <= 1e-9:
        return {"avoid": 0.0, "return": 0.0}
    unit, p = by_worth / spread, min(0.5, max(0.001, 1 - by_miss / spread))
    trials = variance / (unit**2 * p * (1 - p))
    return {
        way: tilt * (score - mean) - trials * (math.log(1 - p + p * math.exp(tilt * unit)) - p * tilt * unit)
        for way, tilt in (("avoid", -1.7), ("return", 1.0))
    }


def returns_in(binned_tables, worth):
    score = sum(w * table[a, a] for table in binned_tables for a, w in worth.items())
    return return_factors(score, map(totals, binned_tables), worth)


def returns_given_last(runs, k, worth):
    blocks, margins = [block for block in sample(runs, k) if block[-2] in worth], []
    for last in worth:
        columns = Counter(x for before, x in sample(runs, 1) if before == last)
        if columns.total() > 1:
            margins.append(
                (Counter(block[0] for block in blocks if block[-2] == last), columns, columns.total())
            )
    return return_factors(sum(worth.get(b[0], 0) for b in blocks if b[0] == b[-1]), margins, worth)


# From lags to orders


def factors(runs, k):
    """The log Bayes factor of each way at lag k, before the lag's room is counted."""
    by_context, worth = {w: table for w, table in tables(runs, k).items() if is_open(table)}, worths(runs)
    in_bins = [binned(table, worth) for table in by_context.values()]
    found = {way: sum(rows_factor(t, c) for t in by_context.values()) for way, c in CONCENTRATIONS.items()}
    found |= {"pair": pair_factor(pooled_pairs(in_bins))} | returns_in(in_bins, worth)
    if k == 1:
        return found
    at_lag_1 = pooled_pairs(binned(table, worth) for table in tables(runs, 1).values() if is_open(table))
    found |= {"echo": echo_factor(pooled_pairs(in_bins), at_lag_1)}
    found |= {"one cell": one_cell_factor(by_context.values())} | habit_factors(by_context)

    def skipping(log):
        return min(log, (log + 8) / 2)

    whole = binned(Counter((block[0], block[-1]) for block in sample(runs, k)), worth)
    whole = [whole] if whole.total() > 1 else []
    alone = {"similar rows": found["similar rows"], "pair": pair_factor(pooled_pairs(whole))}
    found |= {
        f"{way}, after no memory": skipping(log) for way, log in (alone | returns_in(whole, worth)).items()
    }
    for way, log in returns_given_last(runs if whole else [], k, worth).items():
        found[f"{way}, after order 1"] = found[way] if k == 2 else skipping(log)
    return found


def log_room(runs, k):
    n_open = sum(table.total() if is_open(table) else 1 for table in tables(runs, k).values())
    return math.log(min(1, 2 * (n_open + 1) / (len(sample(runs, 1)) + 1)))


def log_sum(logs):
    return max(logs) + math.log(sum(math.exp(log - max(logs)) for log in logs))


def log_likelihoods(runs, max_order):
    says_nothing = len({state for run in runs for state in run}) < 2 or len(sample(runs, 1)) < 2
    likelihoods, up_to = [0.0], [0.0]
    for k in range(1, max_order + 1):
        terms = [
            math.log(WEIGHTS[way][k > 1])
            + log
            + up_to[0 if "no memory" in way else 1 if "order 1" in way else -1]
            for way, log in ({} if says_nothing else factors(runs, k)).items()
        ]
        likelihoods.append(log_room(runs, k) + log_sum(terms or [0]))
        up_to.append(log_sum([math.log(0.85) + likelihoods[k], math.log(0.15) + up_to[-1]]))
    return likelihoods


def posterior(runs, max_order):
    """A probability for each order, or Nones if there is no transition."""
    n = len(sample(runs, 1))
    if not n:
        return [None] * (max_order + 1)
    counts = Counter(state for run in runs for state in run)
    shortfall = max(0.05, math.log(400 / n) / 4)
    first = shortfall + 1.8 * sum(count**2 for count in counts.values()) / counts.total() ** 2
    later = min(0.3, shortfall + max(0, math.log(n / 1000)) / 4)
    charges = [0, first, *(later + 1.5 * (k > 3) for k in range(2, max_order + 1))]
    logs = [log - sum(charges[: k + 1]) for k, log in enumerate(log_likelihoods(runs, max_order))]
    return [math.exp(log - log_sum(logs)) for log in logs]
