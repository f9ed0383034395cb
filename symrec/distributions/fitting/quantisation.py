"""Estimation of the step to which samples were rounded, which limits the resolution of a density estimate."""

import numpy as np

_MIN_REPEATED_VALUES = 3


def estimate_steps(samples: np.ndarray) -> np.ndarray:
    """Return, for each column, the median gap between adjacent distinct values, or 0 if no value repeats."""
    return np.array([_estimate_step(column) for column in samples.T])


def _estimate_step(column: np.ndarray) -> float:
    values, counts = np.unique(column, return_counts=True)
    if len(values) in (1, len(column)):
        return 0.0
    # Where most samples are rounded, the unrounded ones between them must not hide the step.
    is_repeated = counts > 1
    if is_repeated.sum() >= _MIN_REPEATED_VALUES and 2 * counts[is_repeated].sum() > len(column):
        values = values[is_repeated]
    return float(np.quantile(np.diff(values), 0.5, method="lower"))
