"""Run the speed benchmarks: python -m benchmarks [SUITE ...]. Nothing else should be running."""

import sys
import tempfile
from pathlib import Path

from benchmarks.large import large
from benchmarks.matrix import functions, interfaces, shapes
from benchmarks.suites import aggregates, counts, repeats, rivals, startup

SUITES = {
    suite.__name__: suite
    for suite in (rivals, functions, interfaces, shapes, aggregates, repeats, counts, startup, large)
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(SUITES)
    if not set(names) <= set(SUITES):
        sys.exit(f"The suites are: {', '.join(SUITES)}.")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="orderest-benchmark-") as folder:
            SUITES[name](Path(folder))
