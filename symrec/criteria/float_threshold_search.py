"""Float64 search for likelihood-ratio tests between two univariate classes, where certifying each trial is too slow."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import brentq
from scipy.special import expit, logsumexp

from symrec.decision.partition.partition import Partition
from symrec.decision.problem import Problem
from symrec.program.decision_changes import locate_changes
from symrec.risk.methods.univariate.kernel_grid import (
    build_grid,
    compute_resolution,
    compute_tail_pairs,
)
from symrec.symbolic.balls.evaluation import approximate_as_float

_MAX_LOG_THRESHOLD = 1e6
_MAX_ATOMS = 10**6
_BISECTION_STEPS = 64
_RELATIVE_TOLERANCE = 1e-10


class FloatThresholdSearch:
    """The float64 search over the tests of a problem for ``Σ weights[i, j] P(j | i) = target``."""

    def __init__(self, problem: Problem, weights: Mapping[tuple[int, int], sp.Expr], target: sp.Expr) -> None:
        self._densities: Any = problem.densities
        self._loss = np.array([[approximate_as_float(cost) for cost in row] for row in problem.loss])
        self._undecided = len(problem.decisions)
        self._weights = np.zeros((2, self._undecided + 1))
        for cell, weight in weights.items():
            self._weights[cell] = approximate_as_float(weight)
        self._target = approximate_as_float(target)

    def guess_tied_atom(self) -> tuple[int, int, int] | None:
        """For discrete classes, return the integer at which the solution probably ties, and the two tied decisions."""
        landmarks = [landmark for density in self._densities for landmark in density.landmarks]
        if not max(landmarks) - min(landmarks) < _MAX_ATOMS:
            return None
        atoms = np.arange(np.floor(min(landmarks)), max(landmarks) + 1)
        log_masses = self._compute_log_densities(atoms)
        low, high = -_MAX_LOG_THRESHOLD, _MAX_LOG_THRESHOLD
        for _ in range(_BISECTION_STEPS):
            middle = (low + high) / 2
            weights = self._weights[:, self._compute_decisions(log_masses, middle)]
            _, residual_sign = logsumexp(
                [*log_masses.ravel(), 0], b=[*weights.ravel(), -self._target], return_sign=True
            )
            low, high = (middle, high) if residual_sign < 0 else (low, middle)
        low_decisions, high_decisions = (self._compute_decisions(log_masses, end) for end in (low, high))
        changed_indices = np.flatnonzero(low_decisions != high_decisions)
        return next(((int(atoms[i]), int(low_decisions[i]), int(high_decisions[i])) for i in changed_indices), None)

    def find_test(self) -> tuple[sp.Rational, Partition] | None:
        """For continuous classes, return the log threshold and its partition, or None if no deterministic test
        satisfies the constraint.
        """
        grid = np.unique(np.concatenate([build_grid(density) for density in self._densities]))
        log_densities = self._compute_log_densities(grid)

        def compute_residual(log_threshold: float) -> float:
            terms = self._compute_weighted_masses(*self._find_boundaries(grid, log_densities, log_threshold))
            return float(terms.sum() - self._target)

        limit = 1.0
        while not compute_residual(-limit) < 0 < compute_residual(limit):
            if (limit := 4 * limit) > _MAX_LOG_THRESHOLD:
                return None
        log_threshold = brentq(compute_residual, -limit, limit, xtol=1e-15, disp=False)
        points, decisions = self._find_boundaries(grid, log_densities, log_threshold)
        terms = self._compute_weighted_masses(points, decisions)
        if not abs(terms.sum() - self._target) < _RELATIVE_TOLERANCE * abs(terms).sum():
            return None
        interval_decisions = tuple(map(int, decisions))
        exact_points = tuple(sp.Rational(repr(float(point))) for point in points)
        point_decisions = tuple(map(min, pairwise(interval_decisions)))
        partition = Partition(exact_points, interval_decisions, point_decisions, self._undecided)
        return sp.Rational(repr(log_threshold)), partition

    def _compute_log_densities(self, points: np.ndarray) -> np.ndarray:
        return np.array([density.log_pdf(points) for density in self._densities])

    def _compute_decisions(self, log_densities: np.ndarray, log_threshold: float) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            log_odds = log_densities[0] - log_densities[1] - log_threshold
        risks = self._loss.T @ expit([log_odds, -log_odds])
        return np.where(np.isnan(log_odds), self._undecided, risks.argmin(axis=0))

    def _find_boundaries(
        self, grid: np.ndarray, log_densities: np.ndarray, log_threshold: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the boundaries of the test at ``log_threshold``, and the decisions between them."""
        decisions = self._compute_decisions(log_densities, log_threshold)
        _, points, next_decisions = locate_changes(
            lambda midpoints: self._compute_decisions(self._compute_log_densities(midpoints), log_threshold),
            grid,
            decisions,
            compute_resolution(grid),
        )
        return points, np.array([decisions[0], *next_decisions])

    def _compute_weighted_masses(self, points: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        tails = np.array([compute_tail_pairs(density, points) for density in self._densities])
        return self._weights[:, decisions] * (tails[..., 0] - tails[..., 1])
