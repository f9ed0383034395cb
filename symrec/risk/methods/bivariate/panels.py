"""Strips of the plane, each with the probabilities of the decisions in it and an estimate of their errors."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from symrec.distributions import Distribution
from symrec.risk.methods.bivariate.comparators import Comparator
from symrec.risk.methods.bivariate.factorization import ConditionalFactorization
from symrec.risk.methods.bivariate.line_scanning import BoundaryScanner, ScannedLines
from symrec.risk.methods.bivariate.subdivision import Subdivision
from symrec.risk.methods.bivariate.support_edges import MIN_RESOLUTION, compute_unresolved_masses, has_pole_at_zero
from symrec.risk.multivariate.scores import BayesScoreFunction, ScoreFunction, compute_log_densities

LINES_PER_PANEL = 17
_NODES = -np.cos(np.linspace(0, np.pi, LINES_PER_PANEL))
"""Clenshaw-Curtis nodes include the endpoints, so no corner of a boundary can lie outside them."""
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, LINES_PER_PANEL - 1))
_WEIGHTS = np.array([0 if n % 2 else 2 / (1 - n * n) for n in range(LINES_PER_PANEL)]) @ _TO_SERIES
_LAST_TERMS = _TO_SERIES[-4:]
_MAX_BLOCK_ELEMENTS = 2**20


class Panels(NamedTuple):
    """Each array has a row for each panel, and most then have axes for class and decision."""

    low: np.ndarray
    high: np.ndarray
    depth: np.ndarray
    """How often the panel's ancestors were split, or -1 if it has not been integrated."""
    values: np.ndarray
    last_terms: np.ndarray
    """The last Chebyshev coefficients of the integrands. They keep their signs, since errors of entries cancel."""
    mass_errors: np.ndarray
    """Further errors: the whole mass of a panel that has not been integrated, and an ill-resolved marginal."""
    biases: np.ndarray
    """The signed effect of rounding errors in the position of the boundary. Splitting does not reduce it."""
    tails: np.ndarray
    """The total size of the tail probabilities whose differences are the values, which sets their rounding error."""

    def compute_errors(self, table: np.ndarray) -> np.ndarray:
        """Return, for each panel, the error of the sum of its values weighted by ``table``."""
        series = np.abs(np.einsum("pijt,ij->pt", self.last_terms, table)).sum(axis=1)
        return series + np.einsum("pij,ij->p", self.mass_errors, np.abs(table))

    def compute_cancellation(self, table: np.ndarray) -> float:
        """The size of the tail probabilities that cancel in the sum of the values times these weights.

        Neighbouring panels share the tail of x at their common end, which cancels but for the change of the decision.
        """
        ordered = self.select(np.argsort(self.low))
        is_integrated = (ordered.depth >= 0)[:, None]
        masses = np.where(is_integrated, ordered.values.sum(axis=2), ordered.mass_errors[:, :, 0])
        means = np.nan_to_num((ordered.values * table).sum(axis=2) / masses)
        x_tails = np.minimum(np.cumsum(masses, axis=0)[:-1], np.cumsum(masses[::-1], axis=0)[-2::-1])
        return float((x_tails * np.abs(np.diff(means, axis=0))).sum() + (self.tails * np.abs(table)).sum())

    def select(self, selected: np.ndarray) -> Panels:
        """Return the panels that the mask or index array ``selected`` specifies."""
        return Panels(*(part[selected] for part in self))

    def concatenate(self, other: Panels) -> Panels:
        """Return these panels followed by those of ``other``."""
        return Panels(*(np.concatenate(parts) for parts in zip(self, other, strict=True)))


class PanelIntegrator:
    """Integrates panels. ``weighted_factorizations`` covers the density of each class and any other that defines the
    boundary.
    """

    def __init__(
        self,
        densities: Sequence[Distribution],
        weighted_factorizations: Mapping[Distribution, Sequence[tuple[float, ConditionalFactorization]]],
        score_function: ScoreFunction,
        comparator: Comparator,
        digits: int,
    ) -> None:
        self.densities = densities
        self.classes = classes = [weighted_factorizations[density] for density in densities]
        self.factorizations = factorizations = [
            factorization for summands in weighted_factorizations.values() for _, factorization in summands
        ]
        self.subdivision = Subdivision(comparator, classes, factorizations, score_function.decision_count)
        y_scale = min(factorization.height for factorization in factorizations)
        resolution = MIN_RESOLUTION if has_pole_at_zero(factorizations) else y_scale * 10.0 ** -(digits + 3)
        self._scanner = BoundaryScanner(score_function, y_scale, resolution)
        poles = [
            sum(w * factorization.compute_pole_mass() for w, factorization in class_factorizations)
            for class_factorizations in classes
        ]
        if (
            isinstance(score_function, BayesScoreFunction)
            and score_function.densities == densities
            and np.count_nonzero(poles) == 1
        ):
            # A bounded density exceeds a pole only in a region where it has at least as much mass.
            poles = [
                sum(w * factorization.compute_corner_mass() for w, factorization in class_factorizations)
                for class_factorizations in classes
            ]
        self.pole_masses = compute_unresolved_masses(classes, resolution) + poles
        """For each class, the mass next to its poles whose decision is not resolved."""
        self.edge_masses = np.array(
            [
                sum(w * factorization.compute_edge_mass(resolution) for w, factorization in class_factorizations)
                for class_factorizations in classes
            ]
        )
        """For each class, the unresolved mass at edges where its density falls to 0, and the far tail of another class
        can dominate.
        """
        self._column_count = score_function.decision_count + 1
        max_centre_count = max(len(factorization.x0) for factorization in factorizations)
        per_line = max((20 + 8 * len(factorizations)) * (self._column_count + len(classes)), 8 * max_centre_count)
        self._block_size = max(1, _MAX_BLOCK_ELEMENTS // (LINES_PER_PANEL * per_line))

    def create_pending_panels(self, low: np.ndarray, high: np.ndarray) -> Panels:
        """Return panels that have not been integrated, so that only their masses are known."""
        masses = np.array(
            [
                sum(w * factorization.compute_strip_mass(low, high)[0] for w, factorization in class_factorizations)
                for class_factorizations in self.classes
            ]
        ).T
        values = np.zeros((*masses.shape, self._column_count))
        last_terms = np.zeros((*values.shape, len(_LAST_TERMS)))
        return Panels(low, high, np.full(len(low), -1), values, last_terms, values + masses[:, :, None], values, values)

    def integrate(self, low: np.ndarray, high: np.ndarray, depth: np.ndarray) -> Panels:
        """Return the integrated panels from ``low`` to ``high``."""
        blocks = (slice(start, start + self._block_size) for start in range(0, len(low), self._block_size))
        parts = [self._integrate(low[block], high[block], depth[block]) for block in blocks]
        return Panels(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def _integrate(self, low: np.ndarray, high: np.ndarray, depth: np.ndarray) -> Panels:
        half_width = (high - low)[:, None] / 2
        x = low[:, None] + half_width * (1 + _NODES)
        # A density may jump at the end of a panel, and it is the value inside that counts.
        inset = np.minimum(np.spacing(np.maximum(np.abs(low), np.abs(high))) * 2, half_width[:, 0] / 200)
        x[:, 0], x[:, -1] = low + inset, high - inset
        lines = self._scan(x.ravel())
        decision_indicators = (lines.decisions[:, :, None] == np.arange(self._column_count)).astype(float)
        values = np.zeros((len(low), len(self.classes), self._column_count))
        last_terms, mass_errors = np.zeros((*values.shape, len(_LAST_TERMS))), 0 * values
        tails = 0 * values
        for index, class_factorizations in enumerate(self.classes):
            for weight, factorization in class_factorizations:
                masses, end_tails = factorization.integrate_lines(x.ravel(), lines.endpoints, self._scanner.resolution)
                slices, sizes = (
                    np.einsum("ns,nsj->nj", part, decision_indicators).reshape(*x.shape, -1)
                    for part in (masses, end_tails[:, :-1] + end_tails[:, 1:])
                )
                mass, tail = (weight * part[:, None] for part in factorization.compute_strip_mass(low, high))
                fractions, terms, mass_error = _compute_decision_fractions(
                    slices * (weight * half_width[:, :, None]), mass, tail
                )
                values[:, index] += mass * fractions
                last_terms[:, index] += mass[:, :, None] * terms
                mass_errors[:, index] += mass_error
                tails[:, index] += np.fmin(weight * half_width * (_WEIGHTS @ sizes), mass)
        biases = np.einsum(
            "n,ipnj->pij", _WEIGHTS, self._compute_biases(x, lines, decision_indicators) * half_width[:, :, None]
        )
        return Panels(low, high, depth, values, last_terms, mass_errors, biases, tails)

    def _scan(self, x: np.ndarray) -> ScannedLines:
        line_indices, heights = self.subdivision.find_heights(x)
        edge_heights = np.hstack([factorization.compute_edge_heights(x) for factorization in self.factorizations])
        edge_indices = np.repeat(np.arange(len(x)), edge_heights.shape[1])
        return self._scanner.scan(x, np.append(line_indices, edge_indices), np.append(heights, edge_heights))

    def _compute_biases(self, x: np.ndarray, lines: ScannedLines, decision_indicators: np.ndarray) -> np.ndarray:
        """Return, for each class, panel, line and decision, the mass that boundary errors transfer to it."""
        line, column = np.nonzero(lines.boundary_errors)
        boundary_densities = np.exp(
            compute_log_densities(self.densities, np.array([x.ravel()[line], lines.endpoints[line, column]]))
        )
        displaced_masses = np.zeros((len(boundary_densities), *lines.boundary_errors.shape))
        displaced_masses[:, line, column] = (
            np.nan_to_num(boundary_densities, posinf=0) * lines.boundary_errors[line, column]
        )
        return np.einsum("ins,nsj->inj", np.diff(displaced_masses), decision_indicators).reshape(
            len(boundary_densities), *x.shape, -1
        )


def _compute_decision_fractions(slices: np.ndarray, mass: np.ndarray, tail: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each decision's fraction of a panel's known ``mass``, with the error terms. The result is exact where the
    fractions do not vary with x.
    """
    marginal = slices.sum(axis=2, keepdims=True)
    total = _WEIGHTS @ marginal
    fractions = np.nan_to_num(_WEIGHTS @ slices / total)
    terms = np.nan_to_num(np.swapaxes(_LAST_TERMS @ (slices - marginal * fractions[:, None]), 1, 2) / total[:, :, None])
    line_fractions = slices / marginal
    fraction_range = np.nan_to_num(
        np.fmax.reduce(line_fractions, axis=1) - np.fmin.reduce(line_fractions, axis=1), nan=1
    )
    mass_discrepancy = np.clip(np.abs(total - mass) - 1e-13 * tail, 0, mass)
    return fractions, terms, np.where(total > 0, mass_discrepancy * np.minimum(fraction_range, 100 * fractions), mass)
