"""A fast proof that one normal or exponential term dominates another, without solving for their crossings."""

from collections.abc import Sequence

import sympy as sp
from flint import arb

from symrec.calculus.roots.term_sum import get_ball_sign
from symrec.calculus.roots.terms import ONE, Term
from symrec.symbolic.balls.evaluation import enclose_number, working_precision
from symrec.symbolic.exact_numbers import T

_QUADRATIC_BASIS = (ONE, T, T**2)


def find_constant_sign(terms: Sequence[Term], low: sp.Expr, high: sp.Expr) -> int | None:
    """Return the sign of a difference of two ``terms`` with quadratic exponents if constant on the interval."""
    if len(terms) != 2 or any(term.factor is not ONE or term.exponent.keys() - _QUADRATIC_BASIS for term in terms):
        return None
    parts = (low, high, *(part for term in terms for part in (term.coefficient, *term.exponent.values())))
    if not all(part.is_Rational or part.is_number for part in parts):
        return None
    first, second = terms
    with working_precision(64):
        c, b, a = (
            enclose_number(first.exponent.get(k, sp.S.Zero) - second.exponent.get(k, sp.S.Zero))
            for k in _QUADRATIC_BASIS
        )
        weight = enclose_number(first.coefficient)
        c += (-weight / enclose_number(second.coefficient)).log()

        def evaluate_quadratic(endpoint: sp.Expr) -> arb:
            if endpoint is sp.oo or endpoint is -sp.oo:
                return a if not a.is_zero() else b if endpoint is sp.oo else -b
            point = enclose_number(endpoint)
            return (a * point + b) * point + c

        values = [evaluate_quadratic(low), evaluate_quadratic(high)]
        vertex = -b / (2 * a)
        if not (a.is_zero() or vertex < enclose_number(low) or vertex > enclose_number(high)):
            values.append(c + b * vertex / 2)
        signs = {get_ball_sign(value * weight) for value in values}
    return signs.pop() if len(signs) == 1 and c.is_finite() else None
