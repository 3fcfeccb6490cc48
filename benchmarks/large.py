"""Tables larger than memory, under a cap that the kernel enforces (Linux only)."""

import resource
import time

import orderest_sql as oe
from benchmarks import workloads
from benchmarks.measure import in_new_process, memory, table

CAP = 3 * 10**9
SIZES = (20_000_000, 200_000_000)


def _capped(function, files, role):
    """Seconds and peak resident bytes of the whole process, mapped temporary files included."""
    if function is not oe.report:  # the cap also counts reserved space, of which it has just too much
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    function(oe.simulate(), "page", order_by="ts", **{role: "user_id"})
    start = time.perf_counter()
    function(files, "page", order_by="ts", **{role: "user"})
    return time.perf_counter() - start, memory("VmHWM")


def large(folder):
    for n in SIZES:
        (folder / str(n)).mkdir()
        workloads.write_large(folder / str(n), n, n // 100)
    columns = [f"ns an event at {n:,}" for n in SIZES]
    row = table("Larger than memory", "call", *columns, "ratio", "peak resident GB")
    for name, function, role in [
        ("estimate_order, per user", oe.estimate_order, "by"),
        ("estimate_order, pooled", oe.estimate_order, "session"),
        ("report, per user", oe.report, "by"),
    ]:
        runs = [in_new_process(_capped, function, str(folder / str(n) / "*.parquet"), role) for n in SIZES]
        small, big = (seconds / n * 1e9 for (seconds, _), n in zip(runs, SIZES, strict=True))
        row(name, f"{small:.0f}", f"{big:.0f}", f"{big / small:.2f}", f"{runs[-1][1] / 1e9:.2f}")
