"""Bisection of the points on a grid at which a classifier's decision changes."""

from collections.abc import Callable

import numpy as np


def locate_changes(
    classify: Callable[[np.ndarray], np.ndarray], grid: np.ndarray, decisions: np.ndarray, resolution: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the lower and upper bracket of each decision change, and the decision that follows it.

    ``decisions`` holds the decision at each point of the sorted ``grid``. Brackets are bisected until they are at most
    ``resolution`` wide, which may reveal further changes.
    """
    while True:
        changes = np.flatnonzero(decisions[1:] != decisions[:-1])
        lows, highs = grid[changes], grid[changes + 1]
        midpoints = lows / 2 + highs / 2
        is_unresolved = (lows < midpoints) & (midpoints < highs) & (highs - lows > resolution)
        if not is_unresolved.any():
            return lows, highs, decisions[changes + 1]
        grid = np.insert(grid, changes[is_unresolved] + 1, midpoints[is_unresolved])
        decisions = np.insert(decisions, changes[is_unresolved] + 1, classify(midpoints[is_unresolved]))
