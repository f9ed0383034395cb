"""Antiderivatives of a polynomial times an exponential, a sinusoid or a Gaussian."""

import sympy as sp

from symrec.calculus.antiderivatives.integration_range import (
    UNBOUNDED,
    AntiderivativeTerm,
    IntegrationRange,
    UndecidedCase,
)
from symrec.calculus.antiderivatives.product_terms import (
    ProductTerm,
    expand_polynomial,
    extract_coefficients,
    factor_formula,
)
from symrec.symbolic.exact_numbers import T
from symrec.symbolic.substitution import build_erfc


def integrate_polynomial(term: ProductTerm, bounds: IntegrationRange) -> list[AntiderivativeTerm] | None:
    """Apply ``∫ x**k = x**(k+1)/(k+1)``."""
    if term.powers or term.other_factors or (constant := extract_coefficients(term.exponent, bounds.x, 0)) is None:
        return None
    antiderivative = expand_polynomial(term.polynomial, bounds.x).integrate()
    ends = [end for end in (bounds.low, bounds.high) if end not in bounds.infinite_limits]
    values = {end: antiderivative.compose(expand_polynomial(end, bounds.x)).as_expr() for end in ends}
    return [
        AntiderivativeTerm(
            sp.exp(constant[0]), antiderivative.as_expr(), values | dict.fromkeys(bounds.infinite_limits, UNBOUNDED)
        )
    ]


def integrate_exponential(term: ProductTerm, bounds: IntegrationRange) -> list[AntiderivativeTerm] | None:
    """Apply ``∫ P e^(λx) = e^(λx) Σ (-1)^k P^(k)/λ^(k+1)``, with a complex λ for a sine or cosine."""
    x = bounds.x
    exponent_coefficients = extract_coefficients(term.exponent, x, 1)
    sinusoid = term.other_factors[0] if term.other_factors else sp.cos(0, evaluate=False)
    phase = extract_coefficients(sinusoid.args[0], x, 1) if isinstance(sinusoid, sp.sin | sp.cos) else None
    if term.powers or len(term.other_factors) > 1 or exponent_coefficients is None or phase is None:
        return None
    rate, frequency = exponent_coefficients[1], phase[1]
    direction = bounds.find_sign(rate)
    if direction is None and (bounds.infinite_limits or rate.has(T)):
        return None
    if direction is None and frequency == 0 and sp.Ne(rate, 0) not in bounds.conditions:
        raise UndecidedCase(rate)
    cosine, sine = sp.cos(sinusoid.args[0]), sp.sin(sinusoid.args[0])
    total, derivative, norm = sp.S.Zero, expand_polynomial(term.polynomial, x), rate**2 + frequency**2
    while not derivative.is_zero:
        if frequency == 0:
            cosine /= rate
        else:
            cosine, sine = (rate * cosine + frequency * sine) / norm, (rate * sine - frequency * cosine) / norm
        total += derivative.as_expr() * (sine if isinstance(sinusoid, sp.sin) else cosine)
        derivative = -derivative.diff(x)
    limits = dict.fromkeys(bounds.infinite_limits, UNBOUNDED) | {
        end: sp.S.Zero for end in bounds.infinite_limits if end * direction is -sp.oo
    }
    scale, shape = total.as_independent(x, as_Add=False)
    for end in {bounds.low, bounds.high} - set(bounds.infinite_limits):
        limits[end] = shape.xreplace({x: end}) * sp.exp(sp.expand_mul(rate * end + exponent_coefficients[0]))
    return [AntiderivativeTerm(scale, shape * sp.exp(rate * x + exponent_coefficients[0]), limits)]


def integrate_gaussian(term: ProductTerm, bounds: IntegrationRange) -> list[AntiderivativeTerm] | None:
    """Complete the square: with ``z = k (x - m)``, ``∫ z**n e^(-z²)`` reduces to ``build_erfc`` by parts."""
    x = bounds.x
    if (
        term.powers
        or term.other_factors
        or (exponent_coefficients := extract_coefficients(term.exponent, x, 2)) is None
    ):
        return None
    constant, slope, curvature = exponent_coefficients
    if bounds.find_sign(curvature) != -1:
        return None
    centre, log_peak, inverse_width = (
        -slope / (2 * curvature),
        constant - slope**2 / (4 * curvature),
        bounds.compute_square_root(-curvature),
    )
    centre, log_peak = sp.factor_terms(centre if curvature.is_Rational else sp.cancel(centre)), factor_formula(log_peak)
    offset = sp.Dummy()
    weights = sp.Poly(term.polynomial.xreplace({x: centre + offset}), offset).all_coeffs()[::-1]
    boundary_terms = sp.S.Zero
    for order in range(len(weights) - 1, 0, -1):
        coefficient = weights[order] / (2 * curvature)
        boundary_terms += coefficient * (x - centre) ** (order - 1)
        if order > 1:
            weights[order - 2] -= (order - 1) * coefficient
    is_upper_tail = bounds.low is not -sp.oo and (
        bounds.high is sp.oo or (bounds.evaluate_at_interior_point(x - centre) or 0) > 0
    )
    direction = 1 if is_upper_tail else -1
    tail = build_erfc(inverse_width * (direction * (x - centre)))
    tail_coefficient = -direction * weights[0] * sp.sqrt(sp.pi) / (2 * inverse_width) * sp.exp(log_peak)
    limits = {direction * sp.oo: sp.S.Zero, -direction * sp.oo: sp.Integer(2)}
    for end in {bounds.low, bounds.high} - set(bounds.infinite_limits):
        if len((end - centre).free_symbols) > 1:
            limits[end] = build_erfc(inverse_width * sp.factor_terms(sp.cancel(direction * (end - centre))))
    return [
        AntiderivativeTerm(tail_coefficient, tail, limits),
        AntiderivativeTerm(
            sp.S.One, boundary_terms * sp.exp(term.exponent), dict.fromkeys(bounds.infinite_limits, sp.S.Zero)
        ),
    ]
