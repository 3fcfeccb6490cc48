"""Logs of factorials and binomial coefficients, for kernels."""

import math

import numpy as np

from orderest_sql.core.arrays.jit import inlined, unsigned

_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(2048)])


@inlined
def _log_factorial(n: float) -> float:
    return float(_LOG_FACTORIALS[unsigned(n)]) if n < len(_LOG_FACTORIALS) else math.lgamma(n + 1)


@inlined
def log_choose(n: float, k: float) -> float:
    """For whole numbers with 0 ≤ k ≤ n."""
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)
