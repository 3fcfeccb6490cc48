"""Run the speed benchmarks: python -m benchmarks [SUITE ...]. Nothing else should be running."""

import sys
import tempfile
from pathlib import Path

from benchmarks.large import large
from benchmarks.suites import counts, functions, interfaces, repeats, rivals, shapes, startup

SUITES = {
    suite.__name__: suite
    for suite in (rivals, functions, shapes, repeats, counts, startup, interfaces, large)
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(SUITES)
    if not set(names) <= set(SUITES):
        sys.exit(f"The suites are: {', '.join(SUITES)}.")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="orderest-benchmark-") as folder:
            SUITES[name](Path(folder))
