"""Tables for docs/performance.md. Each suite takes a folder to keep its inputs in."""

import importlib.util
import os
import subprocess
import sys
import time

import numpy as np
import polars as pl

from benchmarks import workloads
from benchmarks.calls import AGGREGATES, COUNTS, FROM_COUNTS, measure
from benchmarks.measure import table
from benchmarks.workloads import saved

N = 10_000_000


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


def aggregates(folder):
    paths = [folder / f"{n}.parquet" for n in (1000, N)]
    for n, path in zip((1000, N), paths, strict=True):
        workloads.plain(n).write_parquet(path)
    row = table("Aggregates and stored counts", "call", "1,000 events", f"{N:,} events", "bytes an event")
    for name in [*FROM_COUNTS, *(f"{engine} {name}" for engine in ("Polars", "SQL") for name in AGGREGATES)]:
        small, large = (measure(name, path) for path in paths)
        row(name, f"{1000 * small.seconds:,.0f} ms", f"{large.seconds:.1f} s", f"{large.bytes / N:.0f}")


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
