"""Appell's function F1, evaluated by Euler's integral, and the integrals that reduce to it."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symrec.calculus.antiderivatives.product_terms import bound_degree
from symrec.calculus.quadrature.certified_integrals import build_integral
from symrec.distributions.special import beta
from symrec.symbolic.balls.evalf import BallEvalfMixin
from symrec.symbolic.balls.evaluation import CompiledExpression
from symrec.symbolic.exact_numbers import T
from symrec.symbolic.substitution import power, split_base_exponent, substitute_unevaluated
lazy from symrec.distributions.evaluation.log_quadrature import LogFormula

_UNIT_VARIABLE = sp.Dummy("share", real=True)


class appellf1(BallEvalfMixin, sp.appellf1):
    """``F1(a; b1, b2; c; x, y)`` for ``c > a > 0`` and ``x, y < 1``, also where the double series diverges.

    >>> half = sp.S.Half
    >>> appellf1(half, 3 * half, 5 * half, 3 * half, -3, sp.Rational(995, 1000)).evalf(10)
    120.8313046
    """

    @classmethod
    def eval(cls, *arguments: sp.Expr) -> sp.Expr | None:
        x, y = arguments[4:]
        if x.has(sp.zoo, sp.nan) or y.has(sp.zoo, sp.nan):
            return sp.nan
        return sp.S.One if x == y == 0 else None

    def fdiff(self, argindex: int = 5) -> sp.Expr:
        return super().fdiff(argindex).replace(sp.appellf1, appellf1)

    def ball_function(self, compile: Callable[[sp.Basic], CompiledExpression]) -> CompiledExpression:
        return compile(_build_euler_integral(*self.args))

    @staticmethod
    def array_function(*arguments: Any) -> np.ndarray:
        """Evaluate on arrays by quadrature in float64."""
        columns = np.broadcast_arrays(*(np.asarray(argument, dtype=float) for argument in arguments))
        flat = [column.ravel() for column in columns]
        return np.exp(_get_array_quadrature()(flat, np.empty((len(flat[0]), 0)))).reshape(columns[0].shape)


def _build_euler_integral(a: sp.Expr, b1: sp.Expr, b2: sp.Expr, c: sp.Expr, x: sp.Expr, y: sp.Expr) -> sp.Expr:
    u = _UNIT_VARIABLE
    integrand = power(u, a - 1) * power(1 - u, c - a - 1) * power(1 - x * u, -b1) * power(1 - y * u, -b2)
    return build_integral(integrand, u, 0, 1, certified=True) / beta(a, c - a)


@cache
def _get_array_quadrature() -> Any:
    symbols = sp.symbols("a b1 b2 c x y", real=True)
    return LogFormula(_build_euler_integral(*symbols), symbols)


class EulerIntegral(NamedTuple):
    """``scale * ∫ u**(a-1) (1-u)**(b-1) remainder Π (start + (stop - start) u)**order du`` over (0, 1)."""

    scale: sp.Expr
    a: sp.Expr
    b: sp.Expr
    linear_factors: tuple[tuple[sp.Expr, sp.Expr, sp.Expr], ...]
    remainder: sp.Expr

    @classmethod
    def from_integrand(cls, integrand: sp.Expr, t: sp.Symbol, low: sp.Expr, high: sp.Expr) -> EulerIntegral:
        """Convert an integral to this form by substituting ``t = high - (high - low) u``."""
        width = sp.expand_mul(high - low)
        scale, varying = integrand.as_independent(t, as_Add=False)
        scale, a, b, linear_factors, remainder = scale * width, sp.S.One, sp.S.One, [], sp.S.One
        for factor in sp.Mul.make_args(varying):
            base, order = split_base_exponent(factor)
            if order.has(t) or not base.is_polynomial(t) or bound_degree(base, t) != 1:
                remainder *= substitute_unevaluated(factor, {t: high - width * _UNIT_VARIABLE})
                continue
            start, stop = (sp.expand_mul(base.xreplace({t: end})) for end in (high, low))
            if start == 0:
                scale, a = scale * power(stop, order), a + order
            elif stop == 0:
                scale, b = scale * power(start, order), b + order
            else:
                linear_factors.append((start, stop, order))
        return cls(scale, a, b, tuple(linear_factors), remainder)

    @property
    def is_hypergeometric(self) -> bool:
        """Whether ``to_closed_form`` applies."""
        return self.remainder == 1 and len(self.linear_factors) <= 2

    @property
    def endpoint_orders(self) -> list[sp.Expr]:
        """Those of a and b that determine convergence at their endpoint, because ``remainder`` is finite and nonzero
        there.
        """
        values = (substitute_unevaluated(self.remainder, {_UNIT_VARIABLE: end}) for end in (sp.S.Zero, sp.S.One))
        ends = zip((self.a, self.b), values, strict=True)
        return [endpoint_order for endpoint_order, value in ends if value != 0 and not value.has(sp.nan, sp.zoo, sp.oo)]

    def to_closed_form(self) -> sp.Expr:
        """Return a Beta function, Gauss's 2F1 or Appell's F1, for zero, one or two ``linear_factors``."""
        a, c = self.a, self.a + self.b
        scale = sp.Mul(self.scale, beta(a, self.b), *(power(start, order) for start, _, order in self.linear_factors))
        if not c.is_number:
            scale = sp.powsimp(scale, combine="exp")
        orders = [-order for _, _, order in self.linear_factors]
        points = [sp.factor(1 - stop / start) for start, stop, _ in self.linear_factors]
        if len(points) == 2:
            return scale * appellf1(a, *orders, c, *points)
        return scale * sp.hyper([*orders, a], [c], *points) if points else scale

    def to_integral(self, probe_point: sp.Expr) -> sp.Expr:
        """Return an integral, which is finite where an argument of F1 is not. ``probe_point`` is a value of ``T``."""
        u = _UNIT_VARIABLE
        linear_factors = (
            power(start + sp.expand_mul(stop - start) * u, order) for start, stop, order in self.linear_factors
        )
        integrand = sp.Mul(
            power(u, self.a - 1), power(1 - u, self.b - 1), _combine_exponentials(self.remainder), *linear_factors
        )
        probes = (
            ()
            if self.remainder == 1
            else build_integral(substitute_unevaluated(integrand, {T: probe_point}), u, 0, 1).atoms(sp.Integral)
        )
        return self.scale * build_integral(integrand, u, 0, 1, all(probe.is_certified for probe in probes))


def _combine_exponentials(formula: sp.Expr) -> sp.Expr:
    """Merge the exponentials that are linear in ``_UNIT_VARIABLE``, whose separate Arb enclosures would not cancel."""
    factors = sp.Mul.make_args(formula)
    linear = [
        factor
        for factor in factors
        if isinstance(factor, sp.exp) and not factor.exp.diff(_UNIT_VARIABLE).has(_UNIT_VARIABLE)
    ]
    exponent = sp.Add(*(factor.exp for factor in linear))
    start, rate = (
        sp.expand_mul(part) for part in (exponent.xreplace({_UNIT_VARIABLE: 0}), exponent.diff(_UNIT_VARIABLE))
    )
    return sp.Mul(sp.exp(start), sp.exp(rate * _UNIT_VARIABLE), *(factor for factor in factors if factor not in linear))
