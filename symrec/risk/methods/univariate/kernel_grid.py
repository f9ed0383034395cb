"""Univariate outcomes in float64 for kernel estimates of many samples, where certified root isolation would take
minutes.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb

from symrec.core.derivation import Derivation, make_step
from symrec.core.registry import Inapplicable
from symrec.core.threads import lazy
from symrec.decision.partition.analytic_intervals import has_many_kernels
from symrec.decision.problem import Problem
from symrec.decision.rule import Rule
from symrec.risk.outcomes import Method, Outcomes, Weights
from symrec.symbolic.balls.evaluation import working_precision
from symrec.symbolic.estimate import Accuracy, Estimate, get_accuracy_warnings
lazy from symrec.decision.classifier import classifier
lazy from symrec.program.decision_changes import locate_changes
lazy from symrec.program.operations import Thresholds
lazy from symrec.risk.multivariate.scores import build_weight_table

_MAX_DIGITS, _RELATIVE_ROUNDING_ERROR = 10, 1e-11
_KERNEL_RADIUS, _POINTS_PER_BANDWIDTH = 38, 32
"""The distance, in bandwidths, beyond which a kernel underflows; and the number of grid points per bandwidth."""


def prepare_outcomes(
    rule: Rule, problem: Problem, accuracy: Accuracy, method: Method | None
) -> Outcomes | Inapplicable:
    """Return float64 outcomes if ``rule`` and ``problem`` have too many kernels for exact boundaries."""
    if problem.dimension != 1:
        return Inapplicable("needs one feature")
    densities = (rule.problem or problem).densities
    if not has_many_kernels({id(density): density for density in (*problem.densities, *densities)}.values()):
        return Inapplicable("needs kernel estimates of many samples")
    if (accuracy.digits or 0) > _MAX_DIGITS:
        return Inapplicable(f"reaches at most {_MAX_DIGITS} digits")
    classify = classifier(rule)
    decision = classify.program.decision
    boundaries = decision.cuts if isinstance(decision, Thresholds) else None
    if boundaries is None and not rule.is_bayes:
        return Inapplicable("needs a Bayes rule or a rule with exact boundaries")
    if boundaries is None:
        points = np.concatenate([build_grid(density) for density in densities])
    else:
        points = np.concatenate([[0.0], boundaries, np.nextafter(boundaries, -np.inf)])
    return _KernelOutcomes(rule, problem, accuracy, classify, np.unique(points), boundaries is None)


def build_grid(density: Any) -> np.ndarray:
    """Return a grid that resolves the univariate ``density``."""
    if not density.kernel_count:
        points = np.concatenate([density.quantile(np.linspace(0, 1, 2049)), density.landmarks])
        grid = np.unique(points[np.isfinite(points)])
        # Quantiles skip troughs, so cells are bisected until the trapezoidal rule reproduces their masses.
        for _ in range(8):
            with np.errstate(all="ignore"):
                masses, pdf_values = np.diff(density.cdf(grid)), density.pdf(grid)
                is_coarse = (
                    np.abs((pdf_values[1:] + pdf_values[:-1]) / 2 * np.diff(grid) - masses) > 0.01 * masses + 1e-14
                )
            grid = np.union1d(grid, (grid[1:] / 2 + grid[:-1] / 2)[is_coarse])
        return grid
    (bandwidth,), (origin,) = density.bandwidth_array, density.samples[0]
    cells = np.unique(
        np.unique(np.round((density.samples - origin) / bandwidth))[:, None]
        + np.arange(-_KERNEL_RADIUS, _KERNEL_RADIUS + 1)
    )
    return origin + bandwidth * (cells[:, None] + np.arange(_POINTS_PER_BANDWIDTH) / _POINTS_PER_BANDWIDTH).ravel()


def compute_resolution(grid: np.ndarray) -> float:
    """Return the absolute interval width at which bisection on ``grid`` stops, even near 0."""
    return float(np.median(np.diff(grid))) * 1e-15


def compute_tail_pairs(density: Any, points: np.ndarray) -> np.ndarray:
    """Return, for each interval delimited by ``points``, two tail probabilities whose difference is its mass."""
    tail_values = zip([0, *density.cdf(points), 1], [1, *density.sf(points), 0], strict=True)
    # The smaller tail is used, to avoid cancellation.
    return np.array([(b[0], a[0]) if b[0] < a[1] else (a[1], b[1]) for a, b in pairwise(tail_values)])


class _KernelOutcomes(Outcomes):
    def __init__(
        self, rule: Rule, problem: Problem, accuracy: Accuracy, classify: Any, grid: np.ndarray, is_search: bool
    ) -> None:
        super().__init__(rule, problem, accuracy)
        self._classify, self._grid, self._is_search = classify, grid, is_search

    def compute_weighted_sum(self, weights: Weights) -> Estimate:
        weight_matrix = build_weight_table(weights, len(self.problem.classes), len(self.rule.decisions))
        (fine, rounding_error), (coarse, _) = (
            (float((weight_matrix * m).sum()), float((abs(weight_matrix) * e).sum()))
            for m, e in self._fine_and_coarse_masses
        )
        with working_precision(64):
            ball = arb(fine, abs(fine - coarse) + rounding_error + 1e-300)
        digits = self.accuracy.digits or _MAX_DIGITS
        method_step = make_step(
            "Sum the kernels' tails",
            f"The rule was run at {len(self._grid):,} points, and each change of decision was narrowed down to "
            "neighbouring floats. The masses between them are differences of distribution functions.",
        )
        return Estimate(
            ball,
            guarantee="estimated",
            method="distribution functions between boundaries found in floats",
            digits=digits,
            notes=get_accuracy_warnings(ball, digits),
            derivation=Derivation(method_step),
        )

    @lazy
    def _fine_and_coarse_masses(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The masses on the full grid and, for an error estimate, on every second grid point."""
        decisions = self._classify(self._grid)
        return [self._compute_masses(self._grid[::stride], decisions[::stride]) for stride in (1, 1 + self._is_search)]

    def _compute_masses(self, grid: np.ndarray, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ``P(decision | class)`` and the rounding error of each entry."""
        resolution = compute_resolution(self._grid) if self._is_search else 0.0
        lows, highs, next_decisions = locate_changes(self._classify, grid, decisions, resolution)
        interval_decisions, outcome_count = [decisions[0], *next_decisions], len(self.rule.decisions) + 1
        masses, errors = [], []
        densities: Any = self.problem.densities
        for density in densities:
            pairs = compute_tail_pairs(density, highs)
            bracket_errors = np.array([0, *(density.pdf(highs) * (highs - lows) * 4), 0])
            masses.append(np.bincount(interval_decisions, pairs[:, 0] - pairs[:, 1], outcome_count))
            errors.append(
                np.bincount(
                    interval_decisions,
                    pairs[:, 0] * _RELATIVE_ROUNDING_ERROR + bracket_errors[1:] + bracket_errors[:-1],
                    outcome_count,
                )
            )
        return np.array(masses), np.array(errors)
