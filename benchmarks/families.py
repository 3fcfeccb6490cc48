"""Random Markov chains of known order, of many kinds.

A family takes a number of states s, an order k of at least 1 and a generator. It returns the weights of the
next state as an array with one axis for each lag, oldest first, and a last axis for that state. An axis may
have length 1. The weights of the "bayes" method are fitted to `DEVELOPMENT`. None is fitted to
`HELD_OUT`, though its results have been looked at.
"""

import numba
import numpy as np
import polars as pl


def between(low, high, rng):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def shares(weights):
    return weights / weights.sum(axis=-1, keepdims=True)


def popularity(s, rng):
    """From even to long-tailed."""
    return shares(rng.permutation(np.arange(1.0, s + 1) ** -rng.choice([0, 0.5, 1, 1.3])))


def rows_around(centre, concentration, shape, rng):
    """Dirichlet rows, with a floor that keeps the chain from getting trapped."""
    draws = rng.gamma(concentration * centre, size=(*shape, centre.shape[-1]))
    return 0.98 * shares(draws + 1e-30) + 0.02 * centre


def first_order(s, rng):
    return rows_around(popularity(s, rng), s * between(0.15, 1, rng), (s,), rng)


def at_lag(matrix, lag):
    """A matrix from states to next states, applied to the state `lag` steps back."""
    return matrix.reshape(len(matrix), *[1] * (lag - 1), -1)


def unrelated(s, k, rng):
    """Each history has a row of its own."""
    return rows_around(popularity(s, rng), s * between(0.15, 1.5, rng), (s,) * k, rng)


def refined(s, k, rng):
    """Each further lag bends the row of the shorter history."""
    rows, concentration = popularity(s, rng), between(1.5, 10, rng)
    for depth in range(1, k + 1):
        rows = rows_around(rows, concentration, (s,) * depth, rng)
    return rows


def linked_pages(s, k, rng):
    """Pages have a few links, and the whole history decides among them."""
    merit = np.log(popularity(s, rng)) + rng.gumbel(size=(s, s))
    links = merit >= np.sort(merit)[:, [-min(s, rng.integers(2, 6))]]
    links |= np.roll(np.eye(s, dtype=bool), 1, axis=1)
    return links * (rng.gamma(between(0.5, 2, rng), size=(s,) * (k + 1)) + 0.01)


def shared_lags(s, k, rng):
    """Raftery's mixture transition distribution: one matrix, applied at a random lag."""
    matrix = rows_around(popularity(s, rng), s * between(0.1, 0.4, rng), (s,), rng)
    return sum(rng.uniform(1, 2) * at_lag(matrix, lag) for lag in range(1, k + 1))


def separate_lags(s, k, rng):
    """The same, with a matrix for each lag."""
    centre, concentration = popularity(s, rng), s * between(0.08, 0.4, rng)
    return sum(at_lag(rows_around(centre, concentration, (s,), rng), lag) for lag in range(1, k + 1))


def multiplied_lags(s, k, rng):
    """Each lag scales the odds of the next state."""
    spread = between(0.7, 1.6, rng)
    effects = sum(at_lag(rng.normal(0, spread, (s, s)), lag) for lag in range(1, k + 1))
    return popularity(s, rng) * np.exp(effects)


def one_lag(s, k, rng):
    """Only the state k steps back matters."""
    return at_lag(first_order(s, rng), k)


def revisits(s, k, rng):
    """A first-order chain that now and then goes back k steps."""
    return first_order(s, rng) + rng.uniform(0.2, 0.7) * at_lag(np.eye(s), k)


def no_turning_back(s, k, rng):
    """A walk on an undirected graph that avoids where it was k steps ago."""
    edges = (rng.random((s, s)) < 1.5 / s) + np.roll(np.eye(s), 1, axis=1)
    return (edges + edges.T + 0.3 * np.eye(s) + 0.05 / s) * at_lag(1 - 0.85 * np.eye(s), k)


def context_tree(s, k, rng):
    """A variable-length chain: the likeliest history of each length, and some others, look further back."""
    centre = shares(popularity(s, rng) + 0.4 * np.eye(s)[0])
    concentration, share = between(1.5, 5, rng), rng.choice([0, 0.3, 0.6])
    rows, grows = centre, np.array(True)
    for depth in range(1, k + 1):
        deeper = 0.75 * rows_around(centre, concentration, (s,) * depth, rng) + 0.25 * np.eye(s)[0]
        rows = np.where(grows[..., None], deeper, rows)
        grows = grows & (rng.random((s,) * depth) < share)
        grows[(0,) * depth] = True
    return rows


def noisy_rule(s, k, rng):
    """Each history has one favourite next state."""
    centre = popularity(s, rng)
    return centre + between(0.4, 2.5, rng) * np.eye(s)[rng.choice(s, (s,) * k, p=shares(centre + 1 / s))]


def sticky(s, k, rng):
    """The chain often stays where it is."""
    return refined(s, k, rng) + between(0.3, 1.5, rng) * np.eye(s)


def sections(s, k, rng):
    """Pages fall into sections, which the chain seldom leaves."""
    section = np.arange(s) % max(1, s // 4)
    return unrelated(s, k, rng) * np.where(section[:, None] == section, 1, between(0.03, 0.3, rng))


def browsing(s, k, rng):
    """A first-order chain that may linger, spelt out for every history of k states."""
    matrix = shares(first_order(s, rng) + rng.uniform(0, 2) * popularity(s, rng))
    return np.broadcast_to(shares(matrix + rng.uniform(0, 1) * np.eye(s)), (s,) * (k + 1)).copy()


def streaks(s, k, rng):
    """Having stayed on a page for k events makes staying likelier, or less likely."""
    rows = shares(browsing(s, k, rng) + 0.4 * np.eye(s))
    rows[(np.arange(s),) * (k + 1)] *= np.exp(rng.choice([-1, 1]) * rng.uniform(0.6, 1.4))
    return rows


def detours(s, k, rng):
    """Now and then the chain goes back to the page that it left k steps ago: any page, or only the hub."""
    oldest, *between_them, state = np.indices((s,) * (k + 1), sparse=True)
    goes_back = (oldest == state) & (sum(page == oldest for page in between_them) == 0)
    rows = browsing(s, k, rng)
    if rng.random() < 0.5:
        return rows + between(0.08, 0.3, rng) * goes_back
    hub = np.bincount(walk(rows, 500, rng)).argmax()
    return rows + between(0.3, 1, rng) * goes_back * (oldest == hub)


def funnel(s, k, rng):
    """One chain of steps, each of which is likelier after all those before it."""
    rows, steps = browsing(s, k, rng), np.resize(rng.permutation(s), k + 1)
    rows[..., steps[0]] += 0.15
    for n_taken in range(1, k + 1):
        rows[(..., *steps[: n_taken + 1])] += rng.uniform(0.5, 1.5) * n_taken
    return rows


def intents(s, k, rng):
    """Each history points to one of three intents, and each intent has its row."""
    choice = rng.permutation(np.arange(s**k) % 3).reshape((s,) * k)
    return rows_around(popularity(s, rng), 0.4 * s, (3,), rng)[choice]


def recency(s, k, rng):
    """Any of the last k states is more likely to come again."""
    recent = sum(at_lag(np.eye(s), lag) for lag in range(1, k + 1)) > 0
    return popularity(s, rng) * np.where(recent, between(3, 8, rng), 1)


def checksum(s, k, rng):
    """The sum of the last k states, modulo s, with noise."""
    return np.eye(s)[np.indices((s,) * k).sum(axis=0) % s] + between(0.7, 2, rng) * popularity(s, rng)


def two_modes(s, k, rng):
    """Whether the state k steps back is odd decides between two first-order chains."""
    odd = at_lag(np.arange(s)[:, None] % 2 == 1, k)
    return np.where(odd, first_order(s, rng), first_order(s, rng))


def habits(s, k, rng):
    """A first-order chain with a few routines of k + 1 steps, which it finishes once begun."""
    matrix = first_order(s, rng)
    rows = np.broadcast_to(matrix, (s,) * (k + 1)).copy()
    path = walk(matrix, 500, rng)
    for start in rng.integers(0, 490, max(2, s // 2)):
        rows[tuple(path[start : start + k])][rng.integers(s)] += 2
    return rows


def momentum(s, k, rng):
    """States are levels, and the next is near a weighted mean of the last k."""
    levels, weights = np.linspace(-2.5, 2.5, s), rng.uniform(0.3, 0.5, k) * rng.choice([-1, 1], k)
    mean = sum(weight * at_lag(levels[:, None], lag + 1) for lag, weight in enumerate(weights))
    return np.exp(-((levels - mean) ** 2) / 1.5) + 0.01


EVERYDAY = (streaks, detours, funnel)
DEVELOPMENT = (
    unrelated,
    refined,
    linked_pages,
    shared_lags,
    separate_lags,
    multiplied_lags,
    one_lag,
    revisits,
    no_turning_back,
    context_tree,
    noisy_rule,
    sticky,
    sections,
    *EVERYDAY,
)
HELD_OUT = (intents, recency, checksum, two_modes, habits, momentum)


@numba.njit
def _walk(weights, draws):
    path, history = np.empty(len(draws), np.int32), 0
    n_histories, s = weights.shape
    for t, draw in enumerate(draws):
        left, state = draw * weights[history].sum() - weights[history, 0], 0
        while left > 0 and state < s - 1:
            state += 1
            left -= weights[history, state]
        path[t], history = state, (history * s + state) % n_histories
    return path


def walk(weights, n, rng):
    """n events, after a start that is thrown away."""
    s = weights.shape[-1]
    by_history = np.array(np.broadcast_to(weights, (s,) * weights.ndim), float).reshape(-1, s)
    return _walk(by_history, rng.random(n + 100))[100:]


def chain(family, s, k, rng):
    return family(s, k, rng) if k else shares(popularity(s, rng) * rng.gamma(8, size=s))


def table(paths):
    """Events (user, t, page), with one user for each path."""
    lengths = [len(path) for path in paths]
    user = np.repeat(np.arange(len(paths)), lengths)
    return pl.DataFrame({"user": user, "t": np.arange(len(user)), "page": np.concatenate(paths)})
