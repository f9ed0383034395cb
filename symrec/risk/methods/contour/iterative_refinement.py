"""Iterative refinement of the float64 results for two normal densities, using residuals computed to 90 bits."""

import math
from functools import partial

import numpy as np
from flint import arb

from symrec.distributions.multivariate.covariance import invert_cholesky
from symrec.distributions.multivariate.elliptical import Elliptical
from symrec.risk.methods.contour.double_double import (
    ENTRY_ERROR,
    ROUNDING,
    DoubleDouble,
    bound_product_error,
    round_up_to_power_of_two,
)
from symrec.risk.methods.contour.integral import QuadraticForm
from symrec.risk.methods.contour.quadratic_forms import compute_entry_sensitivities, propagate_entry_errors

_LONG_DOUBLE = np.longdouble
"""On platforms where this is float64, the error bounds are wider, and Arb is used sooner."""
_LONG_DOUBLE_EPSILON = float(np.finfo(_LONG_DOUBLE).eps)
_MAX_ITERATIONS = 3
_MAX_COUPLING = 1e-8


class RefinedPair:
    """A more accurate ``NormalPair``. Its axes are float64, so they leave small off-diagonal entries, which it accounts
    for.

    These entries change the determinants only to second order, and the distance between the means to first order.
    """

    def __init__(self, first: Elliptical, second: Elliptical) -> None:
        self.densities = first, second
        with np.errstate(all="ignore"):
            equilibrated = _equilibrate(first, second), _equilibrate(second, first)
            whitening, factor = first.whitening, second.cholesky
            axes = np.eye(first.dimension)
            for _ in range(_MAX_ITERATIONS):
                # Singular values span only half as many orders of magnitude as the variances do.
                axes = axes @ (whitening.T @ np.linalg.svd(whitening @ factor)[0])
                first_covariance, second_covariance = (
                    _project_covariance(axes, augmented.select_rows(slice(-1)), feature_scales)
                    for augmented, feature_scales in equilibrated
                )
                self._couplings = [_compute_coupling(first_covariance.high), _compute_coupling(second_covariance.high)]
                if not _MAX_COUPLING**2 < sum(self._couplings) < math.inf:
                    break
                whitening = invert_cholesky(np.linalg.cholesky(first_covariance.high))
                factor = np.linalg.cholesky(second_covariance.high)
            (augmented, feature_scales), difference = equilibrated[0], second_covariance.subtract(first_covariance)
            projected_shift = augmented.select_rows(slice(-1, None)).multiply(
                DoubleDouble(axes * feature_scales[:, None])
            )
            squared_norms = _get_long_double_diagonal(first_covariance)
            self.excess = _get_long_double_diagonal(difference) / squared_norms
            self.variances = _get_long_double_diagonal(second_covariance) / squared_norms
            self.shifts = (projected_shift.high.astype(_LONG_DOUBLE) + projected_shift.low)[0] / np.sqrt(squared_norms)
            self._log_variances = np.where(abs(self.excess) < 0.5, np.log1p(self.excess), np.log(self.variances))
            scales = 1 / np.sqrt(first_covariance.high.diagonal())
            self._off_diagonals = [
                _zero_diagonal(matrix.high) * scales * scales[:, None] for matrix in (first_covariance, difference)
            ]
            self._axes = axes * scales

    def build_log_ratio_form(self, log_weight_ratio: arb, class_index: int) -> QuadraticForm:
        """See ``NormalPair.build_log_ratio_form``."""
        drift = (
            self._log_variances.sum() / 2 + float(log_weight_ratio) + float(log_weight_ratio - float(log_weight_ratio))
        )
        slopes, noncentralities = self.excess, self.shifts * self.shifts / 2
        if class_index == 0:
            slopes, noncentralities, drift = -slopes / self.variances, noncentralities / self.variances, -drift
        drift_error = _LONG_DOUBLE_EPSILON * float(
            2 * abs(self._log_variances).sum() + abs(float(log_weight_ratio))
        ) + float(log_weight_ratio.rad())
        estimate_error = partial(self._estimate_error, class_index, drift_error)
        coupling = partial(self._compute_coupling_term, class_index)
        return QuadraticForm(slopes, noncentralities, drift, 1, estimate_error, coupling)

    def _compute_coupling_term(self, class_index: int, s: np.ndarray) -> np.ndarray:
        t = (s if class_index else 1 - s).astype(complex)
        scaled_shifts = self.shifts.astype(float) / self._compute_factors(t)
        first_part, difference = (
            np.einsum("ij,ij->i", scaled_shifts @ off_diagonal, scaled_shifts) for off_diagonal in self._off_diagonals
        )
        return t * (1 - t) / 2 * (first_part + t * difference)

    def _compute_factors(self, t: np.ndarray) -> np.ndarray:
        return 1 + t[:, None] * self.excess.astype(float)

    def _estimate_error(self, class_index: int, drift_error: float, s: np.ndarray) -> np.ndarray:
        t = (s if class_index else 1 - s).astype(complex)
        excess, variances, shifts = (part.astype(float) for part in (self.excess, self.variances, self.shifts))
        inverse, magnitude, complement = 1 / abs(self._compute_factors(t)), abs(t), abs(1 - t)
        first_part, difference = (
            np.einsum("ij,ij->i", inverse @ (off_diagonal * off_diagonal), inverse)
            for off_diagonal in self._off_diagonals
        )
        squared = (np.sqrt(first_part) + magnitude * np.sqrt(difference)) ** 2
        distance = magnitude * complement * (inverse @ (shifts * shifts))
        second_order = (
            squared + 4 * ROUNDING * np.sqrt(squared) / inverse.min(axis=1) * inverse.max(axis=1)
        ) * distance
        second_order += squared + complement * self._couplings[0] + magnitude * self._couplings[1]
        # The bound on products is for the worst case, in which all roundings agree in sign.
        error = bound_product_error(len(shifts)) / math.sqrt(len(shifts))
        entry_error = error * propagate_entry_errors(
            t, excess, variances, shifts, compute_entry_sensitivities(self.densities, self._axes)
        )
        return second_order + entry_error + abs(s).astype(float) * drift_error


def enclose_separation_from_float64(first: Elliptical, second: Elliptical) -> arb:
    """Return a certified enclosure of ``δ'C⁻¹δ`` for the covariance of ``first``. It is infinite if float64 is
    insufficient.

    For any x, with ``r = δ - Cx``, the value is ``δ'x + x'r + r'C⁻¹r``, and the last term is tiny if r is small.
    """
    with np.errstate(all="ignore"):
        dimension, (augmented, feature_scales) = first.dimension, _equilibrate(first, second)
        shift, offset = augmented.high[-1], ((abs(first.mean_array) + abs(second.mean_array)) / feature_scales).max()
        whitening = first.whitening * feature_scales
        summation_error = 2 * (dimension + 4) * ROUNDING
        error = bound_product_error(dimension)
        whitening_norm = np.linalg.norm(abs(whitening).sum(axis=1))
        # Below 1/2, this makes r'C⁻¹r at most twice the squared length of the whitened r.
        defect = (
            np.linalg.norm(whitening @ augmented.high[:-1] @ whitening.T - np.eye(dimension))
            + 2 * summation_error * whitening_norm**2
        )
        max_shift, scale_list = abs(shift).max(), feature_scales.tolist()
        if not (defect < 0.4 and min(max_shift, *scale_list) > 1e-100 and max(offset, *scale_list) < 1e100):
            return arb(0, math.inf)
        solution, residual = 0, shift
        for _ in range(_MAX_ITERATIONS):
            solution = solution + whitening @ residual @ whitening
            high, low = (part[:, 0] for part in augmented.multiply(DoubleDouble(solution[:, None])))
            residual = (shift - high[:-1]) + (augmented.low[-1] - low[:-1])
            magnitudes = abs(solution)
            residual_error = (
                2 * error * magnitudes.max() + 4 * ENTRY_ERROR * offset + summation_error * abs(residual).max()
            )
            quadratic_term = 2 * (np.linalg.norm(whitening @ residual) + whitening_norm * residual_error) ** 2
            if quadratic_term < 2.0**-75 * high[-1]:
                break
        bound = quadratic_term + magnitudes.sum() * residual_error + error * magnitudes.max() * max_shift
        return arb(high[-1], 1.01 * bound) + low[-1] + solution @ residual


def _equilibrate(density: Elliptical, other: Elliptical) -> tuple[DoubleDouble, np.ndarray]:
    """Return the scaled covariance of ``density``, with the shift to the mean of ``other`` as a last row, and the
    feature scales that make its variances less than 1.
    """
    feature_scales = round_up_to_power_of_two(np.sqrt(density.covariance_array.diagonal()))
    augmented = DoubleDouble.from_parameters(
        density.covariance_entries, other.mean_entries, density.mean_entries
    ).scale(1 / feature_scales)
    augmented.high[-2], augmented.low[-2] = augmented.select_rows(slice(-2, -1)).subtract(
        augmented.select_rows(slice(-1, None))
    )
    return augmented.select_rows(slice(-1)).scale(1 / np.append(feature_scales, 1)[:, None]), feature_scales


def _project_covariance(axes: np.ndarray, covariance: DoubleDouble, feature_scales: np.ndarray) -> DoubleDouble:
    scaled = axes * feature_scales[:, None]
    return DoubleDouble(scaled.T).multiply(covariance.multiply(DoubleDouble(scaled)))


def _get_long_double_diagonal(matrix: DoubleDouble) -> np.ndarray:
    return matrix.high.diagonal().astype(_LONG_DOUBLE) + matrix.low.diagonal()


def _zero_diagonal(matrix: np.ndarray) -> np.ndarray:
    return matrix - np.diag(matrix.diagonal())


def _compute_coupling(covariance: np.ndarray) -> float:
    """Return the sum of the squared correlations of ``covariance``."""
    weights = 1 / abs(covariance.diagonal())
    return float(weights @ _zero_diagonal(covariance) ** 2 @ weights)
