"""Definite integration by a short list of identities, without heuristic search."""

from collections.abc import Sequence

import sympy as sp

from symrec.calculus.antiderivatives import exponential_rules as exponentials
from symrec.calculus.antiderivatives import power_rules as powers
from symrec.calculus.antiderivatives.integration_range import LOG_UNBOUNDED, UNBOUNDED, IntegrationRange, UndecidedCase
from symrec.calculus.antiderivatives.product_terms import ProductTerm, bound_degree, split_into_products
from symrec.calculus.quadrature.certified_integrals import build_integral
from symrec.calculus.quadrature.tail_bounds import is_divergent
from symrec.core.errors import LimitError
from symrec.core.timeout import enforce_timeout
from symrec.symbolic.exact_numbers import T
from symrec.symbolic.substitution import substitute_unevaluated

MAX_DEGREE = 60
"""The maximum degree of a polynomial that is expanded."""
_MAX_DENOMINATOR_DEGREE = 12
_RULES = (
    exponentials.integrate_polynomial,
    exponentials.integrate_exponential,
    exponentials.integrate_gaussian,
    powers.integrate_linear_power,
    powers.integrate_gamma_kernel,
    powers.integrate_beta_kernel,
    powers.integrate_quadratic_denominator,
    powers.integrate_by_substitution,
)


def integrate_definite(
    integrand: sp.Expr,
    x: sp.Symbol,
    low: sp.Expr,
    high: sp.Expr,
    conditions: Sequence[sp.Basic] = (),
    parameter_range: tuple[sp.Expr, sp.Expr] | None = None,
) -> sp.Expr:
    """Integrate an ``integrand`` that is analytic between the limits, to a closed form or else an ``Integral``.

    The limits may be linear in ``T``; the result then holds for all ``T`` in ``parameter_range``.
    """
    closed_integral = integrate_closed_form(integrand, x, low, high, conditions, parameter_range)
    return build_integral(integrand, x, low, high) if closed_integral is None else closed_integral


def integrate_closed_form(
    integrand: sp.Expr,
    x: sp.Symbol,
    low: sp.Expr,
    high: sp.Expr,
    conditions: Sequence[sp.Basic] = (),
    parameter_range: tuple[sp.Expr, sp.Expr] | None = None,
) -> sp.Expr | None:
    """Return the integral in closed form, ``oo`` if it provably diverges, or None if no rule applies.

    >>> x = sp.Symbol("x")
    >>> integrate_closed_form(x**2 * sp.exp(-x**2), x, -sp.oo, sp.oo)
    sqrt(pi)/2
    """
    if integrand == 0:
        return sp.S.Zero
    bounds = IntegrationRange(x, low, high, tuple(conditions), parameter_range)
    try:
        total = _integrate_terms(integrand, bounds)
    except UndecidedCase as case:
        (rate,) = case.args
        unknown = next((s for s in sorted(rate.free_symbols, key=str) if rate.diff(s).is_Rational), None)
        if unknown is None:
            return None
        substitution = {unknown: sp.expand_mul(unknown - rate / rate.diff(unknown))}
        cases = [
            integrate_closed_form(integrand, x, low, high, (*conditions, sp.Ne(rate, 0)), parameter_range),
            integrate_closed_form(
                substitute_unevaluated(integrand, substitution),
                x,
                low,
                high,
                [condition.xreplace(substitution) for condition in conditions],
                parameter_range,
            ),
        ]
        return None if None in cases else sp.Piecewise((cases[0], sp.Ne(*substitution.popitem())), (cases[1], True))
    if total is None and (low, high) == (-sp.oo, sp.oo):
        half_integrals = [
            integrate_closed_form(integrand, x, *ends, conditions) for ends in ((low, sp.S.Zero), (sp.S.Zero, high))
        ]
        return sp.oo if sp.oo in half_integrals else None if None in half_integrals else sp.Add(*half_integrals)
    if total is None:
        return sp.oo if _is_divergent(integrand, bounds) else None
    if not total.has(UNBOUNDED, LOG_UNBOUNDED):
        return total
    if not total.has(UNBOUNDED):
        return total.xreplace({LOG_UNBOUNDED: 0}) if sp.cancel(total.diff(LOG_UNBOUNDED)) == 0 else sp.oo
    # Several terms that grow without bound might still cancel.
    return sp.oo if len(split_into_products(integrand, x) or ()) == 1 or _is_divergent(integrand, bounds) else None


def _is_divergent(integrand: sp.Expr, bounds: IntegrationRange) -> bool:
    if (integrand.free_symbols - {bounds.x}) or bounds.low.free_symbols or bounds.high.free_symbols:
        return False
    formula = substitute_unevaluated(integrand, {bounds.x: T})
    return is_divergent(formula, bounds.low, 1) or is_divergent(formula, bounds.high, -1)


def _integrate_terms(integrand: sp.Expr, bounds: IntegrationRange, may_split: bool = True) -> sp.Expr | None:
    terms = split_into_products(integrand, bounds.x)
    if terms is None:
        return None
    values = []
    for term in terms:
        if term.degree > MAX_DEGREE:
            return None
        antiderivative_terms = next(filter(None, (rule(term, bounds) for rule in _RULES)), None)
        if antiderivative_terms is not None:
            value = sp.Add(*(bounds.evaluate_increment(part) for part in antiderivative_terms if part.coefficient != 0))
        elif (
            not may_split
            or (fractions := _expand_partial_fractions(term, bounds.x)) is None
            or (value := _integrate_terms(fractions, bounds, may_split=False)) is None
        ):
            return None
        values.append(term.constant * value)
    return sp.Add(*values)


def _expand_partial_fractions(term: ProductTerm, x: sp.Symbol) -> sp.Expr | None:
    if term.exponent != 0 or term.other_factors or not all(b.is_polynomial(x) and p.is_Integer for b, p in term.powers):
        return None
    if sum(abs(order) * bound_degree(base, x) for base, order in term.powers) > _MAX_DENOMINATOR_DEGREE:
        return None
    numerator, denominator = term.variable_part.as_numer_denom()
    is_tractable = sp.Poly(numerator * denominator, x).domain in (sp.ZZ, sp.QQ) or len(term.powers) == 1
    return sp.apart(term.variable_part, x) if is_tractable and not term.variable_part.has(sp.Function) else None


def compute_one_sided_limit(formula: sp.Expr, end: sp.Expr, direction: int) -> sp.Expr | None:
    """Return the limit of ``formula`` as ``T`` tends to ``end`` if substitution is singular there, and otherwise None.

    A limit that SymPy does not find in time is returned as 0, since a density may take any value at one point.
    """
    value = substitute_unevaluated(formula, {T: end})
    if not value.has(sp.nan, sp.zoo, sp.oo):
        return None
    if not value.has(sp.nan) and not formula.has(sp.exp, sp.sin, sp.cos):
        return sp.oo
    try:
        with enforce_timeout(1):
            value = sp.limit(formula, T, end, "+" if direction > 0 else "-")
    except LimitError, NotImplementedError, sp.PoleError:
        return sp.S.Zero
    return sp.S.Zero if value.has(sp.Limit, sp.AccumBounds, sp.nan, sp.zoo) else value
