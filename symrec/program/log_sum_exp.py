"""The logarithm of a sum of exponentials. ``scipy.special.logsumexp`` is several times slower on short axes."""

import sys

import numpy as np


def compute_log_sum_exp(logs: np.ndarray) -> np.ndarray:
    """Return ``ln Σ exp(logs)`` along the first axis. Call it with NumPy's floating-point warnings suppressed."""
    maximum = np.clip(logs.max(axis=0, initial=-np.inf), -sys.float_info.max, sys.float_info.max)
    shifted = logs - maximum
    return maximum + np.log(np.exp(shifted, out=shifted).sum(axis=0))
