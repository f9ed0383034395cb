"""Bounds on the widths of continuous univariate densities, from their masses in shared cells.

The sum over the cells of the maximum mass is a lower bound on the integral of the maximum density. It is inexact only
in the few cells where the dominant density changes, and those are subdivided until the deficit is below the rounding
error.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import sympy as sp
lazy from scipy.special import ndtr

from symrec.cluster.densities.width_bounds import WidthBounder
from symrec.core.errors import LimitError
from symrec.core.registry import Inapplicable
from symrec.distributions.base import Distribution, Univariate
from symrec.symbolic.balls.evaluation import approximate_as_float

_MAX_CELL_MASS = 1 / 32
_MAX_MASS_IMBALANCE = 5e-5
"""A cell is bisected while a density's mass in it, or the difference between its halves, exceeds these limits."""
_MAX_BISECTIONS = 200
_MAX_MASSES = 2**27
_POWERS_OF_TWO = np.outer([-1, 1], 2.0 ** np.arange(-1000, 1000)).ravel()
_SUBCELL_COUNT = 24
_NEGLIGIBLE_MASS = 1e-14
_MAX_SUBDIVIDED_CELLS = 20_000
_CDF_ERROR = 1e-13
"""The error allowed for one density's CDF, summed over all cells in which that density is dominant."""


class _NumericCdf(NamedTuple):
    cdf: Callable[[np.ndarray], np.ndarray]
    breakpoints: np.ndarray
    """Points that locate the mass, and points where the formula changes."""


class CellBounder(WidthBounder):
    """``masses[i, c]`` is the mass of density i in cell c."""

    refinement_levels = (0, 6)
    """The maximum number of times that unresolved cells are subdivided."""
    tabulation_stage = 1
    method = "masses in cells"
    digits = 13

    def __init__(self, densities: Sequence[Univariate]) -> None:
        self._cdfs = list(map(_build_numeric_cdf, densities))
        self._edges, cdf_values = _build_cell_edges(self._cdfs)
        self.masses = np.diff(cdf_values, axis=1)
        lengths = np.diff(self._edges)
        # Edges and parameters are rounded to float64, which matters for a narrow density far from 0.
        rounding_errors = (self.masses * (np.spacing(np.abs(self._edges[:-1]) + lengths) / lengths)).max(axis=1)
        self.mass_errors = _CDF_ERROR + 4 * rounding_errors + cdf_values[:, 0] + np.abs(1 - cdf_values[:, -1])
        height_differences = np.pad(np.abs(np.diff(self.masses / lengths, axis=1)), ((0, 0), (1, 1)))
        self._mass_upper_bounds = (
            self.masses + np.maximum(height_differences[:, :-1], height_differences[:, 1:]) * lengths
        )
        """The mass that each cell would have if the density were constant at its maximum in that cell."""

    def compute_upper_bound(self, members: Sequence[int]) -> float:
        indices = list(members)
        return float(self._mass_upper_bounds[indices].max(axis=0).sum() - 1 + self.mass_errors[indices].sum())

    def compute_interval(self, members: Sequence[int], refinement_level: int) -> tuple[float, float]:
        indices = np.asarray(members)
        mass_error = self.mass_errors[indices].sum()
        edges, masses = self._edges[None], self.masses[indices][:, None]
        total, excess_mass = -1.0, 0.0
        for remaining_levels in range(refinement_level, -1, -1):
            max_masses, excess_bounds = _bound_excess_masses(masses, np.diff(edges, axis=1))
            cell_excess_bounds = excess_bounds.sum(axis=0)
            needs_subdivision = cell_excess_bounds > _NEGLIGIBLE_MASS
            if not remaining_levels or not 0 < needs_subdivision.sum() <= _MAX_SUBDIVIDED_CELLS:
                total, excess_mass = total + max_masses.sum(), excess_mass + cell_excess_bounds.sum()
                break
            total += max_masses[~needs_subdivision].sum()
            excess_mass += cell_excess_bounds[~needs_subdivision].sum()
            is_dominant = masses[:, needs_subdivision] == max_masses[needs_subdivision]
            indices = indices[(is_dominant | (excess_bounds[:, needs_subdivision] > 0)).any(axis=1)]
            edges = np.linspace(
                edges[:, :-1][needs_subdivision], edges[:, 1:][needs_subdivision], _SUBCELL_COUNT + 1, axis=1
            )
            masses = np.diff([self._cdfs[index].cdf(edges.ravel()).reshape(edges.shape) for index in indices], axis=2)
        return float(total - mass_error), float(total + excess_mass + mass_error)


def build_cell_bounder(densities: Sequence[Distribution], seed: int) -> CellBounder | Inapplicable:
    """Return the cell bounder of ``densities``, if they are continuous and univariate."""
    continuous = [density for density in densities if isinstance(density, Univariate) and not density.is_discrete]
    return CellBounder(continuous) if continuous else Inapplicable("needs continuous univariate densities")


def _bound_excess_masses(masses: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the maximum mass in each cell, and a bound on the mass each density adds where it dominates part of it.

    ``masses`` is indexed by density, run of adjacent cells, and cell. The difference between a density and the cell's
    dominant density is assumed to vary no more within the cell than between the cell and a neighbour.
    """
    dominant_indices = masses.argmax(axis=0)[None]
    max_masses = np.take_along_axis(masses, dominant_indices, axis=0)
    heights = np.divide(masses, lengths, out=np.zeros_like(masses), where=lengths > 0)
    height_differences = np.diff(heights, axis=2)
    excess_bounds = np.zeros_like(masses)
    np.abs(
        height_differences - np.take_along_axis(height_differences, dominant_indices[..., :-1], axis=0),
        out=excess_bounds[..., :-1],
    )
    np.maximum(
        excess_bounds[..., 1:],
        np.abs(height_differences - np.take_along_axis(height_differences, dominant_indices[..., 1:], axis=0)),
        out=excess_bounds[..., 1:],
    )
    excess_bounds *= lengths
    excess_bounds += masses - max_masses
    return max_masses[0], np.clip(excess_bounds, 0, np.maximum(masses, 0), out=excess_bounds)


def _build_cell_edges(cdfs: Sequence[_NumericCdf]) -> tuple[np.ndarray, np.ndarray]:
    """Return cell edges between which every density is nearly constant, and the CDF values at those edges."""

    def evaluate_cdfs(points: np.ndarray) -> np.ndarray:
        return np.array([numeric_cdf.cdf(points) for numeric_cdf in cdfs])

    edges = np.unique(np.concatenate([numeric_cdf.breakpoints for numeric_cdf in cdfs]))
    all_edges, all_cdf_values = [edges], [evaluate_cdfs(edges)]
    lows, highs, cdf_at_lows, cdf_at_highs = edges[:-1], edges[1:], all_cdf_values[0][:, :-1], all_cdf_values[0][:, 1:]
    for _ in range(_MAX_BISECTIONS):
        midpoints = lows / 2 + highs / 2
        if (sum(map(len, all_edges)) + len(midpoints)) * len(cdfs) > _MAX_MASSES:
            raise LimitError("There are too many densities for their range of locations and scales. Give fewer.")
        cdf_at_midpoints = evaluate_cdfs(midpoints)
        left_masses, right_masses = cdf_at_midpoints - cdf_at_lows, cdf_at_highs - cdf_at_midpoints
        is_split = (
            (left_masses + right_masses > _MAX_CELL_MASS) | (np.abs(left_masses - right_masses) > _MAX_MASS_IMBALANCE)
        ).any(axis=0)
        is_split &= (lows < midpoints) & (midpoints < highs)
        if not is_split.any():
            break
        midpoints, cdf_at_midpoints = midpoints[is_split], cdf_at_midpoints[:, is_split]
        all_edges.append(midpoints)
        all_cdf_values.append(cdf_at_midpoints)
        lows, highs = np.concatenate([lows[is_split], midpoints]), np.concatenate([midpoints, highs[is_split]])
        cdf_at_lows, cdf_at_highs = (
            np.hstack([cdf_at_lows[:, is_split], cdf_at_midpoints]),
            np.hstack([cdf_at_midpoints, cdf_at_highs[:, is_split]]),
        )
    edges = np.concatenate(all_edges)
    order = np.argsort(edges)
    return edges[order], np.hstack(all_cdf_values).take(order, axis=1)


def _build_numeric_cdf(density: Univariate) -> _NumericCdf:
    """Return the float64 CDF of ``density`` with its initial cell edges."""
    if density.is_normal:
        mean, sd = approximate_as_float(density.mean), approximate_as_float(sp.sqrt(density.variance))
        return _NumericCdf(partial(_evaluate_normal_cdf, mean, sd), mean + sd * np.array([-8.5, -3, 0, 3, 8.5]))
    pieces = () if density.kernel_count else density.pieces
    finite_ends = [end for piece in pieces for end in (piece.low, piece.high) if end.is_finite]
    endpoints = np.array(list(map(approximate_as_float, finite_ends)))
    # A density such as x^0.1 falls to 0 within a tiny interval, so cells shrink geometrically towards each endpoint.
    graded_points = endpoints + np.outer(
        np.append(16.0 ** -np.arange(1, 13), 0), np.median(density.landmarks) - endpoints
    )
    # Heavy tails cross far from the centre, where cells have too little mass to be bisected. Cells there therefore span
    # at most a factor of 2.
    landmarks = np.unique(np.clip(density.landmarks, -1e300, 1e300))
    powers = _POWERS_OF_TWO[(landmarks[0] < _POWERS_OF_TWO) & (landmarks[-1] > _POWERS_OF_TWO)]
    breakpoints = np.concatenate(
        [landmarks, graded_points.ravel(), powers[np.abs(powers) > np.diff(landmarks).min(initial=1e300)]]
    )
    return _NumericCdf(density.cdf, breakpoints[np.abs(breakpoints) < 1e300])


def _evaluate_normal_cdf(mean: float, sd: float, x: np.ndarray) -> np.ndarray:
    """Evaluate the normal CDF directly, because deriving it in SymPy takes longer than all later evaluations."""
    return ndtr((x - mean) / sd)
