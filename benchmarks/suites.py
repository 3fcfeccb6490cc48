"""The tables of docs/performance.md. Each suite takes a folder to keep its inputs in."""

import importlib.util
import os
import subprocess
import sys
import time

import numpy as np
import polars as pl

from benchmarks import workloads
from benchmarks.calls import COUNTS, OURS, measure, measure_command
from benchmarks.measure import table

N = 10_000_000


def saved(folder, frame):
    path = folder / "events.parquet"
    frame.write_parquet(path)
    return path


def rivals(folder):
    theirs = ["hand-written SQL", *["vlmc"] * bool(importlib.util.find_spec("vlmc"))]
    ours = [
        "estimate_order, BIC",
        "estimate_order, relation, BIC",
        "SQL markov_estimate_order, BIC",
        "SQL bic_order",
        "estimate_order",
        "SQL markov_order",
    ]
    row = table("Times as fast as the faster rival, on 10 million events", "shape", *theirs, *ours)
    rng = np.random.default_rng(1)
    for name, users, n_states in [
        ("100,000 users", workloads.uneven_users(N, rng), 20),
        ("1,000 users", rng.integers(1000, size=N), 8),
        ("one sequence", np.zeros(N, np.int64), 8),
    ]:
        path = saved(folder, workloads.clicks(users, n_states, rng))
        times = [measure(call, path).seconds for call in theirs]
        ratios = [min(times) / measure(call, path).seconds for call in ours]
        row(name, *(f"{seconds:.2f} s" for seconds in times), *(f"{ratio:.1f}x" for ratio in ratios))


def functions(folder):
    paths = [folder / f"{n}.parquet" for n in (1000, N)]
    for n, path in zip((1000, N), paths, strict=True):
        workloads.plain(n).write_parquet(path)
    row = table(
        "Each function on a Polars frame", "call", "1,000 events", f"{N:,} events", "peak bytes an event"
    )
    names = ["estimate_order", "estimate_order, borrowing", "order_scores", "order_tests", "recommend_order"]
    for name in [*names, "key_histories", "order_mix", "fit"]:
        small, large = (measure(name, path) for path in paths)
        row(name, f"{1000 * small.seconds:,.0f} ms", f"{large.seconds:.1f} s", f"{large.bytes / N:.0f}")


def interfaces(folder):
    sizes = (1000, 1_000_000, N)
    paths = [folder / f"{n}.parquet" for n in sizes]
    for n, path in zip(sizes, paths, strict=True):
        workloads.plain(n).write_parquet(path)
    row = table("Every interface", "call", *(f"{n:,} events" for n in sizes), "peak bytes an event")

    def show(name, costs):
        row(name, *(f"{1000 * cost.seconds:,.0f} ms" for cost in costs), f"{costs[-1].bytes / N:.0f}")

    for name in OURS:
        show(name, [measure(name, path) for path in paths])
    layout = ["--state", "page", "--by", "user", "--order-by", "ts", "--max-order", 4]
    for command in ("estimate", "scores", "counts", "histories", "mix", "report"):
        output = folder / ("out.html" if command == "report" else "out.parquet")
        show(
            f"orderest {command}",
            [measure_command(command, path, *layout, "--output", output) for path in paths],
        )
    output = ["--n-events", 100, "--output", folder / "out.parquet"]
    show("orderest simulate", [measure_command("simulate", "--n-groups", n // 100, *output) for n in sizes])
    row("orderest sql", f"{1000 * measure_command('sql').seconds:,.0f} ms", "", "", "")


def _shapes():
    rng, plain, user = np.random.default_rng(2), workloads.plain(N), pl.col("user")
    yield "plain", plain, {}
    yield "text user ids", plain.with_columns(pl.format("visitor-{}", user.hash()).alias("user")), {}
    yield "two-column keys", plain.with_columns(site=user % 7, user=user // 7), {"by": ["site", "user"]}
    yield "shuffled rows", plain.sample(fraction=1, shuffle=True, seed=0), {}
    long_url = "https://shop.example/catalogue/products/{}?utm_source=newsletter&utm_medium=email"
    yield "20,000 long URLs", workloads.clicks(plain["user"].to_numpy(), 20_000, rng, page_name=long_url), {}
    visits = plain.with_columns(visit=pl.int_range(pl.len()) * 5 // N)
    yield "sessions and gaps", visits, {"session": "visit", "gap": "5m"}
    yield "everything pooled", plain, {"by": None, "session": "user"}
    yield "one-event groups", plain.with_columns(user=rng.permutation(N)), {}
    half_is_one = np.where(rng.random(N) < 0.5, 0, plain["user"].to_numpy())
    yield "one huge group among small ones", workloads.clicks(half_is_one, 20, rng), {}
    yield "max_order=12", plain, {"max_order": 12}
    if data := os.environ.get("ORDEREST_DATA"):
        msnbc = pl.read_parquet(f"{data}/msnbc.parquet").rename({"pos": "ts"})
        yield "MSNBC, per visitor", msnbc, {}
        yield "MSNBC, pooled", msnbc, {"by": None, "session": "user"}


def shapes(folder):
    row = table(
        "estimate_order on other shapes", "shape", "ns an event", "against plain", "peak bytes an event"
    )
    plain = None
    for name, frame, options in _shapes():
        cost = measure("estimate_order", saved(folder, frame), **options)
        each = cost.seconds / frame.height
        plain = plain or each
        row(name, f"{each * 1e9:.0f}", f"{each / plain:.1f}x", f"{cost.bytes / frame.height:.0f}")


def repeats(folder):
    rng, sizes = np.random.default_rng(3), (200_000, 2_000_000)
    columns = [f"{unit} an event at {n:,}" for unit in ("ns", "peak bytes") for n in sizes]
    row = table("estimate_order on one hard sequence", "sequence", *columns)
    for name, pattern in [
        ("constant", [0]),
        ("periodic", range(7)),
        ("500 random events, replayed", rng.integers(20, size=500)),
        ("50,000 distinct states", rng.integers(50_000, size=max(sizes))),
    ]:
        frames = [pl.DataFrame({"user": 0, "ts": np.arange(n), "page": np.resize(pattern, n)}) for n in sizes]
        costs = [measure("estimate_order", saved(folder, frame)) for frame in frames]
        times = [f"{cost.seconds / n * 1e9:.0f}" for cost, n in zip(costs, sizes, strict=True)]
        row(name, *times, *(f"{cost.bytes / n:.0f}" for cost, n in zip(costs, sizes, strict=True)))


def counts(folder):
    row = table(
        "Native counts beside hand-written queries, on 10 million events",
        "call",
        "times as fast",
        "memory ratio",
    )
    path = saved(folder, workloads.plain(N))
    for name in [*COUNTS, *(f"SQL markov_{name}" for name in COUNTS)]:
        ours, theirs = measure(name, path), measure(f"hand-written {name}", path)
        row(name, f"{theirs.seconds / ours.seconds:.2f}x", f"{ours.bytes / theirs.bytes:.2f}")


def startup(folder):
    row = table("A new process's first answer", "kernels", "seconds")
    script = (
        "import orderest_sql as oe; oe.estimate_order(oe.simulate(), 'page', by='user_id', order_by='ts')"
    )
    for name in ("not compiled yet", "cached"):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", script], check=True, env=os.environ | {"NUMBA_CACHE_DIR": str(folder)}
        )
        row(name, f"{time.perf_counter() - start:.1f}")
