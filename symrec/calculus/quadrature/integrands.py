"""Decomposition of an integral into halves ``∫ u**p g(u) du`` that start at 0 and can be singular only there."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import sympy as sp
from flint import acb, arb

from symrec.calculus.roots.implicit_numbers import ImplicitNumber
from symrec.core.errors import UnsupportedError
from symrec.symbolic.balls.evaluation import Ball, CompiledExpression, compile_ball_function, working_precision
from symrec.symbolic.interfaces import BallCompiler, BallEvaluable
from symrec.symbolic.signs import compute_sign
from symrec.symbolic.substitution import power, split_base_exponent, substitute_unevaluated

U = sp.Dummy("distance", positive=True)

_MAX_ZERO_ORDER = 6
_BRANCH_POINT_FUNCTIONS = (sp.betainc_regularized, sp.lowergamma, sp.uppergamma, sp.asin, sp.acos, sp.expint, sp.Ei)
_NON_ANALYTIC_FUNCTIONS = (
    sp.floor,
    sp.ceiling,
    sp.sign,
    sp.LambertW,
    sp.erfinv,
    sp.erfcinv,
    sp.hyper,
    sp.polygamma,
    sp.betainc,
)


class IntegrationHalf(NamedTuple):
    """``∫ U**exponent * cofactor dU`` over ``0 < U < upper_limit``. ``original_variable`` is x in terms of ``U``."""

    exponent: sp.Expr
    cofactor: sp.Expr
    upper_limit: sp.Rational
    original_variable: sp.Expr
    endpoint: sp.Expr
    inward_sign: int


def split_integral(integrand: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Iterator[IntegrationHalf]:
    """Split the integral at its midpoint, and yield each half parametrized from its endpoint."""
    if low is -sp.oo and high is sp.oo:
        yield from split_integral(integrand, x, low, sp.S.Zero)
        yield from split_integral(integrand, x, sp.S.Zero, high)
        return
    is_bounded = not (low is -sp.oo or high is sp.oo)
    for endpoint, opposite_endpoint, inward_sign in (low, high, 1), (high, low, -1):
        if endpoint in (sp.oo, -sp.oo):
            replacement, jacobian = opposite_endpoint - inward_sign / U, U**-2
        else:
            jacobian = high - low if is_bounded else sp.S.One
            replacement = endpoint + inward_sign * jacobian * U
        exponent, cofactor = split_power(change_variable(integrand, x, replacement) * jacobian, U)
        yield IntegrationHalf(
            exponent, cofactor, sp.S.Half if is_bounded else sp.S.One, replacement, endpoint, inward_sign
        )


def change_variable(formula: sp.Expr, x: sp.Symbol, replacement: sp.Expr) -> sp.Expr:
    """Substitute ``replacement``, a formula in ``U``, for ``x``, and factor powers of ``U`` out of polynomials."""
    if x not in formula.free_symbols:
        return formula
    if formula.is_Add and formula.is_polynomial(x) and replacement.is_polynomial(U):
        shifted = substitute_unevaluated(formula, {x: replacement})
        # Placeholders prevent SymPy from repeatedly evaluating irrational constants.
        placeholders = {part: sp.Dummy() for part in shifted.atoms(ImplicitNumber)}
        polynomial = sp.Poly(shifted.xreplace(placeholders), U)
        terms = [
            term.xreplace({placeholder: part for part, placeholder in placeholders.items()})
            for term in polynomial.all_coeffs()[::-1]
        ]
        order = next((k for k, term in enumerate(terms) if not _is_zero_constant(term)), 0)
        if order or len(terms) <= 2:
            factored_terms = (term if term.is_number else sp.factor_terms(term) for term in terms[order:])
            return U**order * sp.Add(*(term * U**k for k, term in enumerate(factored_terms)))
    if isinstance(formula, sp.Pow | power) and x not in formula.args[1].free_symbols:
        base = change_variable(formula.args[0], x, replacement)
        is_analytic = formula.args[1].is_Integer and formula.args[1] > 0
        order, cofactor = split_power(
            base if is_analytic or not replacement.is_polynomial(U) else _deflate_zero(base), U
        )
        return U ** (order * formula.args[1]) * power(cofactor, formula.args[1])
    if isinstance(formula, sp.Add | sp.Mul | sp.Function) and not isinstance(formula, sp.Piecewise | sp.erfc):
        return formula.func(*(change_variable(part, x, replacement) for part in formula.args))
    return substitute_unevaluated(formula, {x: replacement})


def _deflate_zero(base: sp.Expr) -> sp.Expr:
    """Rewrite a sum ``base`` that vanishes at ``U = 0``, such as ``1 - cos(U)``, as a power of U times a nonzero
    factor.
    """
    if (
        not base.is_Add
        or base.free_symbols != {U}
        or base.has(sp.Integral, _Deflated, *_BRANCH_POINT_FUNCTIONS, *_NON_ANALYTIC_FUNCTIONS)
    ):
        return base
    with working_precision(64):
        origin_enclosure = compile_ball_function(base, [U])(acb(arb(0, 2.0**-40), arb(0, 2.0**-40)))
    if not (origin_enclosure.is_finite() and origin_enclosure.contains(0)):
        return base
    derivative = base
    for order in range(_MAX_ZERO_ORDER + 1):
        value = substitute_unevaluated(derivative, {U: sp.S.Zero})
        if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds) or (derivative_sign := compute_sign(value)) is None:
            break
        if derivative_sign:
            return U**order * _Deflated(base, derivative, sp.Integer(order)) if order else base
        derivative = derivative.diff(U)
    return base


class _Deflated(BallEvaluable, sp.Expr):
    """``f(U) / U**order`` where f has a zero of that order at 0. The arguments are f, that derivative and the order."""

    is_commutative = True

    def ball_function(self, compile: BallCompiler) -> CompiledExpression:
        order = int(self.args[2])
        function, derivative = (compile_ball_function(part, [U]) for part in self.args[:2])
        variable = compile(U)

        def enclose_quotient(values: Any) -> Ball:
            u = variable(values)
            # By Taylor's theorem the quotient is a mean of the derivative between 0 and u, which does not cancel.
            mean = derivative(u.union(0 * u)) / math.factorial(order)
            candidates = (ball for ball in (mean, function(u) / u**order) if ball.is_finite())
            return min(candidates, key=lambda ball: ball.rad(), default=mean)

        return enclose_quotient


def _is_zero_constant(constant: sp.Expr) -> bool:
    return constant == 0 or (not constant.is_Rational and sp.count_ops(constant) < 60 and sp.expand(constant) == 0)


def split_power(formula: sp.Expr, u: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """Return the exponent p of the factor ``u**p`` of ``formula``, and the product of the other factors."""
    exponent, other_factors = sp.S.Zero, []
    for factor in sp.Mul.make_args(formula):
        base, order = split_base_exponent(factor)
        if base == u and not order.has(u):
            exponent += order
        else:
            other_factors.append(factor)
    return exponent, sp.Mul(*other_factors)


def build_analytic_continuation(formula: sp.Expr) -> sp.Expr:
    """Rewrite ``formula`` so that its value on a complex ball is finite only where it is analytic."""
    if non_analytic_call := next((part for part in formula.atoms(*_NON_ANALYTIC_FUNCTIONS) if part.has(U)), None):
        raise UnsupportedError(
            f"Integrals of {non_analytic_call.func} cannot be bounded. Write the integrand without it."
        )
    return formula.replace(
        lambda part: isinstance(part, _BRANCH_POINT_FUNCTIONS) and bool(part.args[-1].free_symbols), _Monotone
    )


class _Monotone(BallEvaluable, sp.Expr):
    """A function with branch points that is monotone in its last argument, and for which Arb's enclosures are wide."""

    is_commutative = True

    def ball_function(self, compile: BallCompiler) -> CompiledExpression:
        (call,), z = self.args, sp.Dummy("z")
        generic_call = sp.Function.__new__(call.func, *call.args[:-1], z, evaluate=False)
        other_symbols = sorted(generic_call.free_symbols - {z}, key=str)
        function, derivative = (
            compile_ball_function(part, [z, *other_symbols])
            for part in (generic_call, generic_call.fdiff(len(call.args)))
        )
        inputs = [compile(part) for part in (call.args[-1], *other_symbols)]
        domain_min = -1 if isinstance(call, sp.asin | sp.acos) else None if isinstance(call, sp.Ei) else 0
        domain_max = 1 if isinstance(call, sp.asin | sp.acos | sp.betainc_regularized) else None

        def enclose_call(values: Any) -> Ball:
            argument, *parameters = (part(values) for part in inputs)
            if isinstance(argument, acb):
                # The derivative is elementary, and is not finite on a ball that contains a branch point.
                deviation = derivative(argument, *parameters) * (argument - argument.mid())
                return function(argument.mid(), *parameters) + deviation if deviation.is_finite() else deviation
            if not isinstance(argument, arb) or domain_min is None:
                return function(argument, *parameters)
            low, high = (
                argument.lower().max(domain_min),
                argument.upper() if domain_max is None else argument.upper().min(domain_max),
            )
            return function(low.mid(), *parameters).union(function(high.mid(), *parameters))

        return enclose_call
