"""Morvai and Weiss's decision: is this a Markov chain of order below M? The answer is `chi_order < M`."""

import numpy as np

import orderest_sql as oe

M = 3


def even_process(n, rng):
    """Ones come in pairs, so the next value can depend on any length of past: there is no finite order."""
    draws = rng.integers(2, size=n)
    return np.repeat(draws, draws + 1)[:n]


processes = {
    "a chain of order 2": lambda n: oe.simulate(order=2, n_states=3, n_groups=1, n_events=n)["page"],
    "the even process": lambda n: even_process(n, np.random.default_rng(0)),
}
for name, sample in processes.items():
    print(name)
    for n in (30_000, 300_000, 3_000_000):
        chi = oe.estimate_order(sample(n), methods="chi")["chi_order"].item()
        print(f"  {n:>9,} events: chi_order = {chi:>2}, order below {M}? {'yes' if chi < M else 'no'}")
