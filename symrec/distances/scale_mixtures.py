"""``∫ f^α g^β`` for two classes of Pearson's type VII, or one and a normal, as one integral in any dimension.

A power of a type VII density is a Gamma mixture of normal shapes: ``(c + D²)^-a = ∫ t^(a-1) exp(-ct - tD²) dt / Γ(a)``.
The product of two such shapes integrates in closed form, and so does their common scale. That leaves the ratio w of
the scales. With the first covariance the identity, the second diagonal with entries λ, and the means δ apart:

    ∫ w^a₂ Π(1 + w/λ)^(-1/2) h(c₂w + Σ δ²w/(λ + w)) dw/w

where h is a power if the first class is of type VII, and an exponential if it is normal.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import arb

from symrec.core.registry import Inapplicable
from symrec.distances.affinity_methods import EXCLUDED, AffinityResult
from symrec.distances.estimate_arithmetic import AccuracyRequest
from symrec.distributions import Distribution
from symrec.distributions.multivariate.normal import to_multivariate_normal
from symrec.distributions.multivariate.pearson import Pearson
from symrec.risk.methods.contour.diagonalization import diagonalise
from symrec.symbolic.balls.evaluation import digits_to_bits, enclose_number, working_precision
from symrec.symbolic.estimate import DEFAULT_DIGITS, Estimate

_MAX_DIGITS = 100
_GUARD_BITS = 256


def compute_scale_mixture_affinity(
    densities: Sequence[Distribution], alphas: Sequence[sp.Expr], request: AccuracyRequest, for_distance: bool
) -> AffinityResult | Inapplicable:
    """Return the distance ``-ln ∫ f^α g^β``, with an absolute error of about ``10^-request.digits``."""
    if request.method not in (None, "quadrature"):
        return EXCLUDED
    pair: list[Any] = [to_multivariate_normal(density) or density for density in densities]
    if len(pair) != 2 or not any(map(_is_type_vii, pair)) or not all(_is_type_vii(f) or f.is_normal for f in pair):
        return Inapplicable("needs two PearsonVII densities, or one and a normal density")
    if any(part.free_symbols for part in (*pair, *alphas)):
        return Inapplicable("needs numeric parameters")
    order, digits = 1 if _is_type_vii(pair[1]) else -1, min((request.digits or DEFAULT_DIGITS) + 3, _MAX_DIGITS)
    ball = arb(0)
    if 0 not in alphas:
        with working_precision(digits_to_bits(digits) + _GUARD_BITS):
            integral = _build_cached_integral(*pair[::order], digits)
            ball = -integral.compute_log_integral(*map(enclose_number, alphas[::order]))
    distance = Estimate(ball, guarantee="estimated", method="quadrature over scales", digits=digits + 2)
    return AffinityResult(distance, True)


def _is_type_vii(density: Distribution) -> bool:
    return isinstance(density, Pearson) and density.has_heavy_tails


class _ScaleMixtureIntegral:
    """The integral for one pair of densities, with the terms that are independent of the exponents cached. Use it
    inside ``working_precision``.
    """

    def __init__(self, first: Any, second: Pearson, digits: int) -> None:
        self.first, self.second, self.digits = first, second, digits
        covariances = [density.covariance_entries.to_arb_matrix() for density in (second, first)]
        shift = second.mean_entries.to_arb_matrix() - first.mean_entries.to_arb_matrix()
        whitening, bits = first.compute_approximate_whitening(), digits_to_bits(digits) + 160
        variances, shifts, error = diagonalise(covariances[0], covariances[1], whitening, shift, bits)
        self.axes = [
            (arb(variance, error), offset * offset) for variance, offset in zip(variances, shifts, strict=True)
        ]
        self.spread = enclose_number(second.spread)
        self._node_cache: dict[float, tuple[arb, arb]] = {}

    def _evaluate_node(self, log_ratio: float) -> tuple[arb, arb]:
        """Return the logarithm of the product over the axes, and the argument of h."""
        if log_ratio not in self._node_cache:
            w, volume, h_argument = arb(log_ratio).exp(), arb(1), self.spread
            for variance, squared_offset in self.axes:
                volume, h_argument = volume * (1 + w / variance), h_argument + squared_offset / (variance + w)
            self._node_cache[log_ratio] = -volume.log() / 2, h_argument * w
        return self._node_cache[log_ratio]

    def compute_log_integral(self, alpha: arb, beta: arb) -> arb:
        """Return ``ln ∫ first^alpha second^beta``."""
        half_dimension, left_slope = arb(len(self.axes)) / 2, beta * enclose_number(self.second.k)
        log_volume = sum(variance.log() for variance, _ in self.axes) / 2
        constant = alpha * enclose_number(self.first.constant).log() + beta * (
            enclose_number(self.second.constant).log() - log_volume
        )
        constant += half_dimension * arb.pi().log() + left_slope * self.spread.log() - left_slope.lgamma()
        if is_first_type_vii := self.first.has_heavy_tails:
            spread, right_slope = enclose_number(self.first.spread), alpha * enclose_number(self.first.k)
            power = right_slope + left_slope - half_dimension
            constant += right_slope * spread.log() - right_slope.lgamma() + power.lgamma()
        else:
            spread, right_slope = 2 / alpha, arb(math.inf)
            constant += (half_dimension - left_slope) * spread.log()

        def compute_log_term(log_ratio: float) -> arb:
            log_product, h_argument = self._evaluate_node(log_ratio)
            log_h = -power * (spread + h_argument).log() if is_first_type_vii else -h_argument / spread
            return left_slope * log_ratio + log_product + log_h

        scale_factors = (
            2 * half_dimension + left_slope + (right_slope if is_first_type_vii else 0),
            spread + 1 / spread,
            self.spread + 1 / self.spread,
        )
        scale = math.prod(scale_factors, start=arb(1)) * sum(
            (1 + squared_offset) * (variance + 1 / variance) for variance, squared_offset in self.axes
        )
        half_range = math.ceil(float(scale.log()) + self.digits * math.log(10)) + 2
        curvature = min(float(left_slope), float(right_slope)) + len(self.axes) / 8
        return constant + _integrate_log_trapezoid(
            compute_log_term, half_range, (left_slope, right_slope), curvature, self.digits
        )


_build_cached_integral = lru_cache(maxsize=4)(_ScaleMixtureIntegral)


def _integrate_log_trapezoid(
    log_term: Callable[[float], arb], half_range: int, slopes: tuple[arb, arb], curvature: float, digits: int
) -> arb:
    """Return ``ln ∫ exp(log_term)`` over the real line, halving the step only around significant nodes.

    Beyond ±``half_range``, ``log_term`` decays linearly with the two ``slopes``. ``curvature`` approximately bounds
    that of every peak, so that no peak is missed between nodes.
    """
    step, previous_total = 1.0, arb(math.inf)
    log_terms = {float(node): log_term(node) for node in range(-half_range, half_range + 1)}
    while True:
        max_log_term = max(value.mid() for value in log_terms.values())
        cutoff = max_log_term - (digits * math.log(10) + 10 + curvature * step * step)
        tails = [
            (log_terms[endpoint] - max_log_term).exp() / (slope * step).expm1()
            for endpoint, slope in zip((-half_range, half_range), slopes, strict=True)
            if endpoint in log_terms and slope.is_finite()
        ]
        log_terms = {node: value for node, value in log_terms.items() if not value < cutoff}
        terms = [(value - max_log_term).exp() for value in log_terms.values()]
        total = max_log_term + (sum([*tails, *terms], arb(0)) * step).log()
        change = abs(total.mid() - previous_total)
        if curvature * step * step < 1 and not change > 10.0**-digits:
            return total + arb(0, change.upper() + 10.0**-digits)
        step, previous_total = step / 2, total.mid()
        for node in [node + offset for node in log_terms for offset in (-step, step)]:
            if abs(node) < half_range and node not in log_terms:
                log_terms[node] = log_term(node)
