"""Tail probabilities of a quadratic form in normal variables, as one contour integral through a saddle point.

The same code runs on float64, on long doubles, and on object arrays of Arb balls.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from flint import acb, arb, ctx

DOUBLE_DIGITS = 12
"""The target number of digits when the integral is evaluated in float64."""
_PATH_SLOPE = 53 / 128
"""The asymptotic slope of the path, about tan(π/8): midway between the vertical and the direction in which a Gaussian
term stops decaying.
"""
_STRIP_HALF_WIDTH = 0.39
"""The angle of that slope, which is the half-width of the strip in which the integrand is analytic and bounded."""
_MAX_GROWTH = 400
_MAX_SCALAR_TERMS = 12
"""The number of terms up to which scalar Python arithmetic is faster than NumPy calls."""
_TAIL_LENGTH = 200
"""Bounds the integral over the truncated path, continued vertically from the last node, in units of the integrand
there.
"""


class QuadraticForm(NamedTuple):
    """A random variable Q, given by ``ln E exp(sQ) = drift·s - ½ Σ ln D + s(s - lag) Σ noncentralities/D`` with ``D = 1
    + slopes·s``.
    """

    slopes: np.ndarray
    noncentralities: np.ndarray
    drift: Any
    lag: int
    estimate_error: Callable[[np.ndarray], np.ndarray]
    """The uncertainty of that logarithm at each s, from the errors of the coefficients."""
    coupling: Callable[[np.ndarray], np.ndarray] | None = None
    """A small further term of the logarithm, if the squares are not quite independent."""

    @property
    def is_double(self) -> bool:
        """Whether the coefficients are doubles or long doubles."""
        return self.slopes.dtype != object

    def to_float64(self) -> QuadraticForm:
        """Return the form with long double coefficients rounded to float64."""
        return QuadraticForm(
            self.slopes.astype(float), self.noncentralities.astype(float), float(self.drift), *self[3:]
        )

    def negate(self) -> QuadraticForm:
        """Return the form of -Q."""
        coupling = self.coupling
        mirrored = None if coupling is None else lambda s: coupling(-s)
        return QuadraticForm(
            -self.slopes, self.noncentralities, -self.drift, -self.lag, lambda s: self.estimate_error(-s), mirrored
        )

    def evaluate_cumulant(self, s: np.ndarray) -> np.ndarray:
        """Return ``ln E exp(sQ)`` for each element of ``s``."""
        if s.dtype.kind != "c":
            factors = 1 + s[:, None] * self.slopes
            sums, logs = (self.noncentralities / factors).sum(axis=1), np.log(factors).sum(axis=1)
        else:
            # Real arithmetic on long rows is several times as fast as NumPy's complex logarithm and division.
            slopes = self.slopes[:, None]
            real, imaginary = slopes * s.real + 1, slopes * s.imag
            norms, ones = real * real + imaginary * imaginary, np.ones(len(slopes))
            logs = ones @ np.log(norms) / 2 + 1j * (ones @ np.arctan2(imaginary, real))
            inverse = 1 / norms
            sums = self.noncentralities @ inverse + s.conj() * ((self.noncentralities * self.slopes) @ inverse)
        total = s * (self.drift + (s - self.lag) * sums) - logs / 2
        return total if self.coupling is None else total + self.coupling(s)

    def compute_derivatives(self, s: Any) -> tuple[Any, Any]:
        """Return the first two derivatives of the cumulant generating function at ``s``."""
        if self.is_double and len(self.slopes) <= _MAX_SCALAR_TERMS:
            first = second = 0.0
            for slope, noncentrality in zip(self.slopes.tolist(), self.noncentralities.tolist(), strict=True):
                first_term, second_term = _compute_term_derivatives(slope, noncentrality, self.lag, s)
                first, second = first + first_term, second + second_term
        else:
            first, second = (
                terms.sum() for terms in _compute_term_derivatives(self.slopes, self.noncentralities, self.lag, s)
            )
        return self.drift + first, second


def _compute_term_derivatives(slope: Any, noncentrality: Any, lag: int, s: Any) -> tuple[Any, Any]:
    inverse = 1 / (1 + slope * s)
    rate, scaled_noncentrality = slope * inverse, noncentrality * inverse
    return scaled_noncentrality * (
        s + (s - lag) * inverse
    ) - rate / 2, rate * rate / 2 + 2 * scaled_noncentrality * inverse * (inverse + lag * rate)


class Saddle(NamedTuple):
    """Where the path crosses the real axis, and the width of the integrand's peak there."""

    point: Any
    width: Any


def compute_upper_tail(form: QuadraticForm, digits: int, *, capped: bool = False) -> arb:
    """Return ``P(Q > 0)``, or the mean of ``min(1, exp(Q))`` if ``capped``. The ball is infinite if the method fails.

    These are ``(1/2πi) ∫ E exp(sQ) ds/s`` and the same with ``s(1 - s)`` as denominator. Call this inside
    ``precision``.
    """
    with np.errstate(all="ignore"):
        saddle = find_saddle(form, capped)
        if saddle is not None:
            unit = 1j if form.is_double else acb(0, 1)
            # Curve the path in the direction in which the integrand decays. Terms of very different scales can make
            # this estimate wrong.
            direction = -1 if form.compute_derivatives(saddle.point + 8 * unit * saddle.width)[0].real > 0 else 1
            for slope_factor, refinement in (
                (direction, 1),
                (-direction, 1),
                (direction / 4, 4),
                (-direction / 4, 4),
                (direction / 16, 16),
            ):
                if (
                    ball := _integrate_path(form, capped, saddle, slope_factor * _PATH_SLOPE, digits, refinement)
                ) is not None:
                    return ball
    return arb(0, math.inf)


def find_saddle(form: QuadraticForm, capped: bool) -> Saddle | None:
    """Approximate the minimum of the integrand on the real axis by bracketed Newton iteration, or return None."""
    with suppress(ZeroDivisionError, OverflowError):
        return _solve_saddle_equation(form, capped)
    return None


def _solve_saddle_equation(form: QuadraticForm, capped: bool) -> Saddle | None:
    one = 1.0 if form.is_double else arb(1)
    min_slope = -one if capped else _get_midpoint(form.slopes.min())
    low, high = 0 * one, -1 / min_slope if min_slope < 0 else None
    s = one / 2 if capped else _get_midpoint(form.compute_derivatives(0 * one)[1] ** -0.5)
    if high is not None and not s < high:
        s = _get_midpoint(high / 2)
    for _ in range(200 if form.is_double else 4 * ctx.prec):
        first, second = form.compute_derivatives(s)
        first, second = first - 1 / s, second + 1 / (s * s)
        if capped:
            first, second = first + 1 / (1 - s), second + 1 / ((1 - s) * (1 - s))
        if not second > 0:
            break
        if first * first < second / 25:
            return Saddle(s, _get_midpoint(second**-0.5))
        low, high = (low, s) if first > 0 else (s, high)
        s = _get_midpoint(s - first / second)
        if high is not None and not low < s < high:
            s = _get_midpoint((low + high) / 2)
    return None


def _get_midpoint(number: Any) -> Any:
    return number.mid() if isinstance(number, arb) else float(number.real)


def _build_path(start: int, stop: int, step: Any, path_slope: float) -> tuple[np.ndarray, np.ndarray]:
    """Return nodes on the hyperbola ``i sinh u + path_slope (cosh u - 1)``, and its derivative at them."""
    unit = acb(0, 1) if isinstance(step, arb) else 1j
    growth = np.exp(np.array([index * step for index in range(start, stop)]))
    sinh, cosh = (growth - 1 / growth) / 2, (growth + 1 / growth) / 2
    return sinh * unit + (cosh - 1) * path_slope, cosh * unit + sinh * path_slope


_build_cached_path = lru_cache(maxsize=64)(_build_path)


def _integrate_path(
    form: QuadraticForm, capped: bool, saddle: Saddle, path_slope: float, digits: int, refinement: int
) -> arb | None:
    """Apply the trapezoid rule on the upper half of the path, whose conjugate is the lower half. Return None if the
    path is unsuitable.
    """
    is_double = form.is_double
    nodes_per_unit = refinement * math.ceil(math.log(10) * (digits + 9) / (2 * math.pi * _STRIP_HALF_WIDTH))
    step, path = (1 / nodes_per_unit, _build_cached_path) if is_double else (1 / arb(nodes_per_unit), _build_path)
    origin = np.array([saddle.point], dtype=form.slopes.dtype)
    ten = 10.0 if is_double else arb(10)
    blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    # With fewer terms, the integrand decays more slowly.
    start, stop = 0, round(nodes_per_unit * (max(4, 10 - math.log2(len(form.slopes))) if is_double else 4))
    while True:
        offsets, tangents = path(start, stop, step, path_slope)
        s = origin + offsets * saddle.width
        logs = form.evaluate_cumulant(s)
        if not blocks:
            peak, unit = _get_midpoint(logs[0].real), 1 / (saddle.point * (1 - capped * saddle.point))
            negligible = ten ** -(digits + 3) * unit
        terms = np.exp(logs - peak) * tangents / (s - s * s if capped else s)
        terms = terms.astype(complex, copy=False) if is_double else terms
        # After becoming negligible, the integrand can grow again along the path, and even overflow.
        magnitudes = np.fmin(abs(terms), math.inf) if is_double else np.array([term.abs_upper() for term in terms])
        end = int(magnitudes.argmin())
        truncation_error = magnitudes[end] * _TAIL_LENGTH
        has_converged = truncation_error < negligible and (
            not truncation_error or truncation_error * arb(_bound_log_growth(form, s[end])).exp() < negligible
        )
        retained = slice(end + 1 if has_converged else None)
        if not magnitudes[retained].max() < _MAX_GROWTH * unit or start * step > 5 * (digits + 6):
            return None
        blocks.append((terms[retained], s[retained], magnitudes[retained]))
        if has_converged:
            break
        start, stop = stop, stop + max(2 * nodes_per_unit, stop // 2)

    terms, nodes, magnitudes = blocks[0] if len(blocks) == 1 else map(np.concatenate, zip(*blocks, strict=True))
    imaginary_parts = terms.imag.tolist() if is_double else [term.imag for term in terms]
    even, odd = sum(imaginary_parts[::2]) - imaginary_parts[0] / 2, sum(imaginary_parts[1::2])
    total, gap = even + odd, abs(even - odd)
    # Halving the step squares the error; counting on less than half of those digits is safe.
    discretisation = gap * (ten ** (-(digits + 9) / 5) + gap / abs(total))
    # A subsample of the nodes suffices to sum the effect of errors in the integrand.
    stride = nodes_per_unit // 4
    sampled_nodes = nodes[::stride]
    uncertainty = form.estimate_error(sampled_nodes)
    if is_double:
        uncertainty += abs(sampled_nodes) * (_estimate_cumulant_rounding(form, saddle.point) / saddle.point)
    if not uncertainty[0] < 0.01:
        return arb(0, math.inf)
    if not discretisation < ten ** -(digits + 2) * abs(total):
        return _integrate_path(form, capped, saddle, path_slope, digits, 2 * refinement) if refinement < 16 else None
    error = discretisation + magnitudes[::stride] @ uncertainty * stride + negligible * nodes_per_unit
    return (total + arb(0, error)) * (saddle.width * step) / arb.pi() * arb(peak).exp()


def _bound_log_growth(form: QuadraticForm, s: Any) -> float:
    """Bound the increase of the log integrand vertically above ``s``, due to poles that the path has passed."""
    s = complex(s) if form.is_double else s
    terms = zip(form.slopes.tolist(), form.noncentralities.tolist(), strict=True)
    crossed_poles = [(slope, noncentrality) for slope, noncentrality in terms if slope * s.real < -1]
    return -float(
        sum(
            noncentrality * (1 + form.lag * slope) / (slope * slope * (1 + slope * s))
            for slope, noncentrality in crossed_poles
        ).real
    )


def _estimate_cumulant_rounding(form: QuadraticForm, s: float) -> float:
    """Estimate the floating-point error of the cumulant generating function at the saddle point ``s``."""
    increments = form.slopes * s
    factors = 1 + increments
    quadratic = abs(s * (s - form.lag)) * form.noncentralities / factors
    magnitude = (
        abs(form.drift * s) + (0.5 + quadratic) @ (abs(increments) / factors) + (quadratic + abs(np.log(factors))).sum()
    )
    return float(np.finfo(factors.dtype).epsneg * (3 * magnitude + 3 * math.sqrt(len(factors)))) + 16 * 2.0**-53
