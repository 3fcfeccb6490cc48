"""Event tables to time: text states, rows in time order, users interleaved."""

import numba
import numpy as np
import polars as pl


@numba.njit(cache=True, nogil=True)
def _browse(users, history, n_states, rng):
    """Each user's next page. A third of users each have order 0, 1 and 2, and pages are long-tailed."""
    pages = np.empty(len(users), np.int32)
    for i, user in enumerate(users):
        order, page = user % 3, int((n_states + 1) ** rng.random()) - 1
        if order and rng.random() < 0.6:
            page = (
                5 * history[user, 0] + 11 * (order - 1) * history[user, 1] + rng.integers(1, 3)
            ) % n_states
        history[user, 1], history[user, 0], pages[i] = history[user, 0], page, page
    return pages


def clicks(users, n_states, rng, history=None, start=0, page_name="/page/{}"):
    """One event a millisecond, by each of `users` in turn. `history` carries on from an earlier call."""
    if history is None:
        history = np.zeros((users.max() + 1, 2), np.int32)
    names = pl.Series([page_name.format(page) for page in range(n_states)])
    times = pl.Series(1_735_689_600_000_000 + 1000 * np.arange(start, start + len(users)))
    pages = names.gather(_browse(users, history, n_states, rng))
    return pl.DataFrame({"user": users, "ts": times.cast(pl.Datetime("us")), "page": pages})


def uneven_users(n_events, rng, mean_length=100):
    """Whose each event is, when some users are far busier than others."""
    activity = rng.lognormal(0, 1, max(1, n_events // mean_length))
    return rng.permutation(
        np.arange(len(activity)).repeat(rng.multinomial(n_events, activity / activity.sum()))
    )


def plain(n_events, seed=0):
    rng = np.random.default_rng(seed)
    return clicks(uneven_users(n_events, rng), 20, rng)


def write_large(folder, n_events, n_users, n_states=20, seed=0):
    """Parquet files that are never in memory together."""
    rng, history, per_file = np.random.default_rng(seed), np.zeros((n_users, 2), np.int32), 10_000_000
    for start in range(0, n_events, per_file):
        users = rng.integers(n_users, size=min(per_file, n_events - start))
        clicks(users, n_states, rng, history, start).write_parquet(folder / f"{start:012}.parquet")


def saved(folder, frame):
    frame.write_parquet(path := folder / "events.parquet")
    return path
