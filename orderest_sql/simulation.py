"""Simulated users whose true order is known."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl

from orderest_sql.core.arrays.jit import Codes, Integers, inlined, kernel
from orderest_sql.core.options import HIGHEST_ORDER, check_whole
from orderest_sql.errors import OrderestError

MOST_EVENTS = 10**9
MOST_STATES = 10**7
START = datetime(2025, 1, 1)
# The chances that a history's first or second favourite comes next. Otherwise any state may.
FIRST_CHOICE, SECOND_CHOICE = 0.55, 0.2


def simulate(
    order: int | Sequence[int] = 2, n_states: int = 5, n_groups: int = 100, n_events: int = 500, seed: int = 0
) -> pl.DataFrame:
    """A clickstream of `user_id`, `ts`, `page` and `true_order`, with `n_events` rows for each user.

    Every user follows a chain of their own, in which each history of `order` pages has two favourite next
    pages. Given a list, each user's order is drawn from it.
    """
    orders = list(order) if isinstance(order, list | tuple | range | np.ndarray) else [order]
    for value in orders or [order]:
        check_whole("order", value, 0, HIGHEST_ORDER)
    check_whole("n_states", n_states, 2, MOST_STATES)
    check_whole("n_groups", n_groups, 1)
    check_whole("n_events", n_events, 1)
    check_whole("seed", seed, 0)
    if int(n_groups) * int(n_events) > MOST_EVENTS:
        raise OrderestError(f"n_groups times n_events must be at most {MOST_EVENTS:,}. Simulate in parts.")

    rng = np.random.default_rng(seed)
    true_orders = rng.choice(np.array(orders, np.int64), n_groups)
    pages = rng.integers(n_states, size=(n_groups, n_events), dtype=np.int32)
    _follow_favourites(
        pages, true_orders, rng.integers(2**62, size=n_groups), int(n_states), rng.random(pages.shape)
    )
    pauses = rng.integers(1, 120, pages.shape)
    pauses[:, 0] = rng.integers(0, 86_400, n_groups)
    seconds = pl.Series("ts", pauses.cumsum(axis=1).ravel() * 10**6).cast(pl.Duration("us"))
    return pl.DataFrame(
        {
            "user_id": np.arange(n_groups).repeat(n_events),
            "ts": seconds + START,
            "page": ("page_" + pl.int_range(n_states, eager=True).cast(pl.String)).gather(pages.ravel()),
            "true_order": true_orders.astype(np.int32).repeat(n_events),
        }
    )


@inlined
def _mix(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (value ^ (value >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@kernel
def _follow_favourites(
    pages: Codes, orders: Integers, salts: Integers, n_states: int, draws: np.ndarray
) -> None:
    """Overwrite some of the uniform `pages`. Favourites are hashed, so no table of all histories is made."""
    for user in range(len(pages)):
        order = orders[user]
        for at in range(order, pages.shape[1]):
            if draws[user, at] >= FIRST_CHOICE + SECOND_CHOICE:
                continue
            newer = _mix(np.uint64(salts[user]))
            for lag in range(1, order):
                newer = _mix(newer + np.uint64(pages[user, at - lag]))
            # The oldest page shifts the first favourite, so the order is never less than it is said to be.
            oldest = pages[user, at - order] if order else 0
            page = np.int64(newer >> np.uint64(33)) + oldest
            if draws[user, at] >= FIRST_CHOICE:
                page += 1 + np.int64(_mix(newer + np.uint64(oldest)) >> np.uint64(33)) % (n_states - 1)
            pages[user, at] = page % n_states
