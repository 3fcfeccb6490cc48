"""The figures in docs/explaining.md: python -m benchmarks.explanations

The chains are the families that the "bayes" method was not fitted to.
"""

import itertools

import numpy as np
import polars as pl

import orderest_sql as oe
from benchmarks import families

USERS = {"state": "page", "by": "user", "order_by": "t"}
ALPHABETS = (3, 8, 20)
N_USERS = 500


def heldout_error(rng):
    """The worst relative error against the entropy rate, at 100,000 events."""
    for s, k in itertools.product(ALPHABETS, (1, 2, 3)):
        errors = []
        for family in families.HELD_OUT:
            weights = np.broadcast_to(family(s, k, rng), (s,) * (k + 1))
            path = families.walk(weights, 100_000, rng)
            blocks = np.lib.stride_tricks.sliding_window_view(path, k + 1)
            rate = -np.log2(families.shares(weights)[tuple(blocks.T)]).mean()
            errors.append(oe.order_scores(path)["heldout_bits"][k] / rate - 1)
        yield {"states": s, "order": k, "worst error": max(errors, key=abs)}


def histories_found(rng):
    """How often a history is too long, and how often a planted one comes first."""
    planted = np.ones((5, 5, 5))
    planted[4, 1, 2] = 16
    kinds = list(itertools.product(families.HELD_OUT, ALPHABETS, (0, 1, 2, 3))) * 10
    chains, orders = [families.chain(*kind, rng) for kind in kinds], pl.Series([k for *_, k in kinds])
    for n in (100, 300, 1000, 3000):
        events = families.table([families.walk(chain, n, rng) for chain in chains])
        found = oe.key_histories(events, **USERS, top=10_000)
        too_long = found.filter(found["k"] > orders.gather(found["user"]))["user"].n_unique()
        events = families.table([families.walk(planted, n, rng) for _ in range(N_USERS)])
        first = oe.key_histories(events, **USERS, top=1)["context"].to_list().count([4, 1])
        yield {"events": n, "lists one too long": too_long / len(kinds), "planted first": first / N_USERS}


def main():
    rng = np.random.default_rng(0)
    with pl.Config(tbl_rows=-1, float_precision=3, tbl_hide_dataframe_shape=True):
        print(pl.DataFrame(heldout_error(rng)).pivot("order", index="states"))
        print(pl.DataFrame(histories_found(rng)))


if __name__ == "__main__":
    main()
