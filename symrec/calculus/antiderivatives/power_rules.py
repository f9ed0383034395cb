"""Antiderivatives of a polynomial times powers: logarithms, incomplete gamma and Beta functions, arc tangents."""

import sympy as sp

from symrec.calculus.antiderivatives.integration_range import (
    LOG_UNBOUNDED,
    UNBOUNDED,
    AntiderivativeTerm,
    IntegrationRange,
)
from symrec.calculus.antiderivatives.product_terms import (
    ProductTerm,
    bound_degree,
    expand_polynomial,
    extract_coefficients,
)
from symrec.symbolic.real_symbols import assume_real
from symrec.symbolic.size_limits import factor_if_small
from symrec.symbolic.special_functions import beta, betainc_regularized, gamma, lowergamma, uppergamma
from symrec.symbolic.substitution import power, split_base_exponent, substitute_unevaluated

_MAX_SPECIAL_TERMS = 12


def _expand_in_powers(linear: sp.Expr, polynomial: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr, list[sp.Expr]]:
    """Return the slope and zero of ``linear``, and the coefficients of ``polynomial`` in powers of it."""
    slope = linear.diff(x)
    zero = sp.expand_mul(-linear.xreplace({x: 0}) / slope)
    # Composed as polynomials, since expanding the substituted formula takes seconds at degree 50.
    return slope, zero, expand_polynomial(polynomial, x).compose(sp.Poly(zero + x / slope, x)).all_coeffs()[::-1]


def _is_linear(base: sp.Expr, x: sp.Symbol) -> bool:
    return bool(base.is_polynomial(x)) and bound_degree(base, x) == 1


def _split_power_sign(base: sp.Expr, order: sp.Expr, bounds: IntegrationRange) -> tuple[sp.Expr, sp.Expr] | None:
    """Return ``base**order`` as a sign and a base that is positive on ``bounds``, or None if its sign is unknown."""
    base_sign = bounds.find_linear_sign(base) if order.is_Integer else 1
    return None if base_sign is None else (sp.Integer(base_sign) ** order, base_sign * base)


def integrate_linear_power(term: ProductTerm, bounds: IntegrationRange) -> list[AntiderivativeTerm] | None:
    """Integrate ``u**p ln(u)**m`` for a linear u, by parts."""
    logs = [pair for pair in term.powers if isinstance(pair[0], sp.log)]
    linear_powers = [pair for pair in term.powers if pair not in logs]
    if term.exponent != 0 or term.other_factors or len(logs) > 1 or len(linear_powers) > 1:
        return None
    base, order = linear_powers[0] if linear_powers else (logs[0][0].args[0], sp.S.Zero)
    log_order = logs[0][1] if logs else sp.S.Zero
    if not (_is_linear(base, bounds.x) and log_order.is_Integer and log_order >= 0) or (
        logs and logs[0][0].args[0] != base
    ):
        return None
    if (signed_base := _split_power_sign(base, order, bounds)) is None:
        return None
    scale, u = signed_base
    slope, zero, weights = _expand_in_powers(u, term.polynomial, bounds.x)
    antiderivative_terms = []
    for new_exponent, weight in ((order + k + 1, weight) for k, weight in enumerate(weights) if weight != 0):
        if (exponent_sign := bounds.find_sign(new_exponent)) is None:
            return None
        if exponent_sign == 0:
            formula = sp.log(u) ** (log_order + 1) / (log_order + 1)
            limit_at_infinity = LOG_UNBOUNDED + sp.log(abs(slope)) if log_order == 0 else UNBOUNDED
        else:
            steps = (
                (-1) ** k * sp.ff(log_order, k) * sp.log(u) ** (log_order - k) / new_exponent ** (k + 1)
                for k in range(log_order + 1)
            )
            formula, limit_at_infinity = (
                power(u, new_exponent) * sp.Add(*steps),
                UNBOUNDED if exponent_sign > 0 else sp.S.Zero,
            )
        limits = {
            zero: sp.S.Zero if exponent_sign > 0 else UNBOUNDED,
            **dict.fromkeys(bounds.infinite_limits, limit_at_infinity),
        }
        antiderivative_terms.append(AntiderivativeTerm(scale * weight / slope, formula, limits))
    return antiderivative_terms


def integrate_gamma_kernel(term: ProductTerm, bounds: IntegrationRange) -> list[AntiderivativeTerm] | None:
    """Apply ``∫ u**p exp(-c u**r) = γ((p+1)/r, c u**r) / (r c**((p+1)/r))`` for a linear u."""
    x = bounds.x
    if term.other_factors or len(term.powers) > 1 or term.degree > _MAX_SPECIAL_TERMS or not term.exponent.has(x):
        return None
    shift, varying = term.exponent.as_independent(x, as_Add=True)
    rate, inner = (-varying).as_independent(x, as_Add=False)
    if inner.is_Mul and inner.is_polynomial(x) and bound_degree(inner, x) <= _MAX_SPECIAL_TERMS:
        rate, inner = factor_if_small(-varying).as_independent(x, as_Add=False)
    inner, degree = split_base_exponent(inner)
    base, order = term.powers[0] if term.powers else (inner, sp.S.Zero)
    if not _is_linear(base, x) or degree.has(x) or (signed_base := _split_power_sign(base, order, bounds)) is None:
        return None
    scale, u = signed_base
    slope, zero, weights = _expand_in_powers(u, term.polynomial, x)
    if (exponent_coefficients := extract_coefficients(term.exponent, x, 1)) is not None:
        rate, shift, degree = (
            -exponent_coefficients[1] / slope,
            exponent_coefficients[0] + exponent_coefficients[1] * zero,
            sp.S.One,
        )
    elif inner == -u and degree.is_Integer:
        rate *= (-1) ** degree
    elif inner != u:
        return None
    if bounds.find_sign(rate) != 1 or not (direction := bounds.find_sign(degree)):
        return None
    z = rate * power(u, degree)
    zero_points, infinite_points = ([zero], bounds.infinite_limits)[::direction]
    is_upper = any(end in infinite_points for end in (bounds.low, bounds.high)) and not any(
        e in zero_points for e in (bounds.low, bounds.high)
    )
    antiderivative_terms = []
    for shape, weight in (((order + k + 1) / degree, weight) for k, weight in enumerate(weights) if weight != 0):
        if bounds.find_sign(shape) != 1:
            return None
        coefficient = scale * weight * sp.exp(shift) * power(rate, -shape) / (slope * degree)
        value_at_zero, value_at_infinity = (-gamma(shape), sp.S.Zero) if is_upper else (sp.S.Zero, gamma(shape))
        formula = -uppergamma(shape, z) if is_upper else lowergamma(shape, z)
        antiderivative_terms.append(
            AntiderivativeTerm(
                coefficient,
                formula,
                dict.fromkeys(zero_points, value_at_zero) | dict.fromkeys(infinite_points, value_at_infinity),
            )
        )
    return antiderivative_terms


def integrate_beta_kernel(term: ProductTerm, bounds: IntegrationRange) -> list[AntiderivativeTerm] | None:
    """Apply ``∫ u**p (1-u)**q = B(p+1, q+1) I_u(p+1, q+1)`` for a linear u."""
    x, scale, powers = bounds.x, sp.S.One, list(term.powers)
    if term.exponent != 0 or term.other_factors or term.degree > _MAX_SPECIAL_TERMS:
        return None
    if (
        len(powers) == 1
        and (quadratic_coefficients := extract_coefficients(powers[0][0], x, 2))
        and bounds.find_sign(quadratic_coefficients[2]) == -1
    ):
        zeros = list(sp.roots(sp.Poly(quadratic_coefficients[::-1], x)))
        if len(zeros) != 2 or not (
            orientation := bounds.find_sign(zeros[1] - zeros[0]) if all(assume_real(z).is_real for z in zeros) else None
        ):
            return None
        order = powers[0][1]
        scale, powers = (
            power(-quadratic_coefficients[2], order),
            [(orientation * (x - zeros[0]), order), (orientation * (zeros[1] - x), order)],
        )
    if len(powers) != 2 or not all(_is_linear(base, x) and bounds.find_sign(order + 1) == 1 for base, order in powers):
        return None
    if sp.expand_mul(powers[1][0].xreplace({x: bounds.low})) == 0 or (
        sp.expand_mul(powers[0][0].xreplace({x: bounds.low})) != 0
        and sp.expand_mul(powers[1][0].xreplace({x: bounds.high})) == 0
    ):
        powers.reverse()
    (first, p), (second, q) = powers
    slope, zero, weights = _expand_in_powers(first, term.polynomial, x)
    if bounds.find_sign(slope * second.diff(x)) != -1:
        return None
    height = sp.expand_mul(second.xreplace({x: zero}))
    width = -height * slope / second.diff(x)
    scale *= power(height, q) / slope
    return [
        AntiderivativeTerm(
            scale * weight * power(width, p + k + 1) * beta(p + k + 1, q + 1),
            betainc_regularized(p + k + 1, q + 1, 0, first / width),
        )
        for k, weight in enumerate(weights)
        if weight != 0
    ]


def integrate_quadratic_denominator(term: ProductTerm, bounds: IntegrationRange) -> list[AntiderivativeTerm] | None:
    """Integrate ``(b x + c)/q**n`` for a quadratic q without real zeros, to a logarithm, ``atan`` and fractions."""
    x = bounds.x
    if term.exponent != 0 or term.other_factors or len(term.powers) != 1 or term.degree > 1:
        return None
    quadratic, order = term.powers[0]
    quadratic_coefficients, numerator_coefficients = (
        extract_coefficients(quadratic, x, 2),
        extract_coefficients(term.polynomial, x, 1),
    )
    if (
        quadratic_coefficients is None
        or numerator_coefficients is None
        or not order.is_Integer
        or order < -_MAX_SPECIAL_TERMS
    ):
        return None
    negative_discriminant, slope = (
        factor_if_small(4 * quadratic_coefficients[0] * quadratic_coefficients[2] - quadratic_coefficients[1] ** 2),
        2 * quadratic_coefficients[2] * x + quadratic_coefficients[1],
    )
    if bounds.find_sign(negative_discriminant) != 1 or bounds.find_sign(quadratic_coefficients[2]) != 1:
        return None
    zero_limits, derivative_coefficient = (
        dict.fromkeys(bounds.infinite_limits, sp.S.Zero),
        numerator_coefficients[1] / (2 * quadratic_coefficients[2]),
    )
    if order == -1:
        antiderivative_terms = [
            AntiderivativeTerm(
                derivative_coefficient,
                sp.log(quadratic),
                dict.fromkeys(zero_limits, 2 * LOG_UNBOUNDED + sp.log(quadratic_coefficients[2])),
            )
        ]
    else:
        antiderivative_terms = [
            AntiderivativeTerm(derivative_coefficient / (order + 1), quadratic ** (order + 1), zero_limits)
        ]
    weight = numerator_coefficients[0] - derivative_coefficient * quadratic_coefficients[1]
    for n in range(-order - 1, 0, -1):
        antiderivative_terms.append(
            AntiderivativeTerm(weight / (n * negative_discriminant), slope / quadratic**n, zero_limits)
        )
        weight *= 2 * (2 * n - 1) * quadratic_coefficients[2] / (n * negative_discriminant)
    root = bounds.compute_square_root(negative_discriminant)
    return [
        *antiderivative_terms,
        AntiderivativeTerm(2 * weight / root, sp.atan(slope / root), {sp.oo: sp.pi / 2, -sp.oo: -sp.pi / 2}),
    ]


def integrate_by_substitution(term: ProductTerm, bounds: IntegrationRange) -> list[AntiderivativeTerm] | None:
    """Integrate ``g' g**p`` and ``g' exp(g)``."""
    x, integrand = bounds.x, term.variable_part
    if len(term.powers) + len(term.other_factors) > 2 or sp.count_ops(integrand) > 60:
        return None
    candidates = [
        (base, power(base, p), power(base, p + 1) / (p + 1)) for base, p in term.powers if bounds.find_sign(p + 1)
    ]
    candidates += [(part, sp.exp(part), sp.exp(part)) for part in sp.Add.make_args(term.exponent) if part.has(x)]
    for inner, factor, formula in candidates:
        ratio = sp.powsimp(sp.factor_terms(sp.powsimp(integrand / factor) / inner.diff(x)))
        values = [substitute_unevaluated(formula, {x: end}) for end in (bounds.low, bounds.high)]
        if not ratio.has(x) and not any(value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds) for value in values):
            return [AntiderivativeTerm(ratio, formula)]
    return None
