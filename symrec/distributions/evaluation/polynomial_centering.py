"""Re-expansion of polynomials about a center, to reduce cancellation inside an interval."""

from functools import reduce
from operator import add, mul

import sympy as sp
from flint import fmpq, fmpq_poly

from symrec.symbolic.exact_numbers import T


def center_polynomials(formula: sp.Expr, center: float) -> sp.Expr:
    """Return ``formula`` with each polynomial in ``T`` of degree 2 or more expanded about ``center``."""
    if not formula.has(T) or not isinstance(formula, sp.Add | sp.Mul | sp.Pow):
        return formula
    if formula.is_Add and (polynomial := _to_flint_polynomial(formula)) is not None and polynomial.degree() > 1:
        offset = sp.UnevaluatedExpr(T - sp.Rational(center))
        coefficients = polynomial(fmpq_poly([fmpq(*center.as_integer_ratio()), 1])).coeffs()
        return _expand_estrin(
            [sp.Rational(int(coefficient.p), int(coefficient.q)) for coefficient in coefficients], offset
        )
    arguments = tuple(center_polynomials(argument, center) for argument in formula.args)
    return formula if arguments == formula.args else formula.func(*arguments)


def _expand_estrin(coefficients: list[sp.Expr], x: sp.Expr) -> sp.Expr:
    """Build the polynomial by Estrin's scheme. Horner's nests as deep as the degree and exceeds the recursion limit."""
    if len(coefficients) == 1:
        return coefficients[0]
    split = 1 << (len(coefficients) - 1).bit_length() - 1
    return _expand_estrin(coefficients[:split], x) + x**split * _expand_estrin(coefficients[split:], x)


def _to_flint_polynomial(formula: sp.Expr) -> fmpq_poly | None:
    if formula.is_Rational or formula == T:
        return fmpq_poly([0, 1] if formula == T else [fmpq(formula.p, formula.q)])
    if formula.is_Pow and formula.base == T and formula.exp.is_Integer and formula.exp > 0:
        return fmpq_poly([0, 1]) ** int(formula.exp)
    if not (formula.is_Add or formula.is_Mul):
        return None
    parts = [_to_flint_polynomial(part) for part in formula.args]
    return None if any(part is None for part in parts) else reduce(add if formula.is_Add else mul, parts)
