"""Evaluation of an expensive positive function at many points, by Chebyshev interpolation of its logarithm."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

_NODES = chebyshev.chebpts1(20)
_INITIAL_EDGES = np.array([2.0, 4, 8, 16, 40, 750])
_TOLERANCE = 4e-13
_NOISE_LEVEL = 4e-12
"""Coefficients that plateau below this are rounding noise, which subdivision cannot remove."""


class LogInterpolant:
    """Interpolates in the logarithm of the distance to the endpoints, where a power law at an endpoint is linear.

    Panels are built on demand and bisected until their trailing coefficients vanish. In a panel with fewer points than
    nodes, the points are evaluated directly. Logarithms below ``min_log_value`` need not be accurate.
    """

    def __init__(
        self,
        compute_logs: Callable[[np.ndarray], np.ndarray],
        low: float,
        high: float,
        landmarks: Iterable[float],
        min_log_value: float,
    ) -> None:
        self._compute_logs, self._low, self._high, self._min_log_value = compute_logs, low, high, min_log_value
        transformed_landmarks = self._transform_points(
            np.array([landmark for landmark in landmarks if low < landmark < high])
        )
        self._edges = np.unique([*-_INITIAL_EDGES, 0, *_INITIAL_EDGES, *transformed_landmarks])
        self._panels: dict[tuple[float, float], Any] = {}

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the logarithm of the function at ``points``."""
        transformed = self._transform_points(points)
        logs = np.full(len(points), np.nan)
        if leaves := self._find_leaf_panels(np.unique(transformed)):
            # Small integers sort much faster than the points would.
            panel_indices = np.searchsorted([start for start, _ in leaves[1:]], transformed, side="right")
            order = np.argsort(panel_indices.astype(np.min_scalar_type(len(leaves))), kind="stable")
            groups = np.split(order, np.cumsum(np.bincount(panel_indices, minlength=len(leaves)))[:-1])
            for (start, stop), rows in zip(leaves, groups, strict=True):
                local = (transformed[rows] - (start + stop) / 2) / ((stop - start) / 2)
                is_inside = np.abs(local) <= 1
                logs[rows[is_inside]] = chebyshev.chebval(local[is_inside], self._panels[start, stop])
        if (is_missing := np.isnan(logs)).any():
            distinct, inverse_indices = np.unique(points[is_missing], return_inverse=True)
            logs[is_missing] = self._compute_logs(distinct)[inverse_indices]
        return logs

    def _find_leaf_panels(self, sorted_points: np.ndarray) -> list[tuple[float, float]]:
        """Return the panels that contain any of the transformed ``sorted_points``, fitting them on demand."""
        leaves, panels = [], list(pairwise(self._edges))
        while panels:
            counts = dict(zip(panels, np.diff(np.searchsorted(sorted_points, panels)).ravel(), strict=True))
            self._fit_panels([panel for panel in panels if counts[panel] > len(_NODES) and panel not in self._panels])
            panels = []
            for start, stop in (panel for panel, count in counts.items() if count and panel in self._panels):
                if self._panels[start, stop] is not None:
                    leaves.append((start, stop))
                elif start < (middle := (start + stop) / 2) < stop:
                    panels += [(start, middle), (middle, stop)]
        return sorted(leaves)

    def _fit_panels(self, panels: list[tuple[float, float]]) -> None:
        if not panels:
            return
        starts, stops = np.array(panels).T[:, :, None]
        midpoints = (starts + stops) / 2
        points = self._inverse_transform_points(midpoints + (stops - midpoints) * _NODES)
        # Rounding displaces the nodes, which matters near an endpoint.
        nodes = (self._transform_points(points) - midpoints) / (stops - midpoints)
        is_usable = (np.abs(nodes - _NODES) < 0.01).all(axis=1)
        values = np.full(points.shape, np.nan)
        values[is_usable] = self._compute_logs(points[is_usable].ravel()).reshape(-1, len(_NODES))
        for panel, panel_nodes, logs in zip(panels, nodes, values, strict=True):
            self._panels[panel] = None
            if logs.max() < self._min_log_value - 200:
                self._panels[panel] = np.array([self._min_log_value])
            elif np.isfinite(logs).all():
                coefficients = np.linalg.solve(chebyshev.chebvander(panel_nodes, len(panel_nodes) - 1), logs)
                trailing_magnitude, preceding_magnitude = (
                    np.abs(coefficients[-4:]).max(),
                    np.abs(coefficients[-10:-6]).max(),
                )
                scale = 1 + np.abs(logs).min() / 50
                if (
                    trailing_magnitude < _TOLERANCE * scale
                    or max(trailing_magnitude, preceding_magnitude) < _NOISE_LEVEL * scale
                ):
                    self._panels[panel] = chebyshev.chebtrim(coefficients, 4e-15)

    def _transform_points(self, x: np.ndarray) -> np.ndarray:
        low, high = self._low, self._high
        if np.isinf(low) and np.isinf(high):
            return np.arcsinh(x)
        if np.isinf(low) or np.isinf(high):
            return np.log(x - low) if np.isinf(high) else -np.log(high - x)
        return np.log(x - low) - np.log(high - x)

    def _inverse_transform_points(self, u: np.ndarray) -> np.ndarray:
        low, high = self._low, self._high
        if np.isinf(low) or np.isinf(high):
            return low + np.exp(u) if np.isfinite(low) else high - np.exp(-u) if np.isfinite(high) else np.sinh(u)
        distance = (high - low) / (1 + np.exp(np.abs(u)))
        return np.where(u < 0, low + distance, high - distance)
