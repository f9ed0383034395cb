"""Decomposition of an integrand into a sum of products, with the factors classified for the integration rules."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import sympy as sp
from sympy.simplify.fu import TR8

from symrec.symbolic.exact_numbers import T
from symrec.symbolic.size_limits import factor_if_small
from symrec.symbolic.substitution import power, split_base_exponent

_MAX_TERMS = 400
_MAX_EXPANDED_POWER = 6
_MAX_POLYNOMIAL_POWER = 40


class ProductTerm(NamedTuple):
    """``constant * polynomial * exp(exponent) * Π base**order * Π other_factors``."""

    constant: sp.Expr
    polynomial: sp.Expr
    degree: int
    exponent: sp.Expr
    powers: tuple[tuple[sp.Expr, sp.Expr], ...]
    other_factors: tuple[sp.Expr, ...]

    @property
    def variable_part(self) -> sp.Expr:
        """The product without its constant."""
        return sp.Mul(
            self.polynomial, sp.exp(self.exponent), *(power(*pair) for pair in self.powers), *self.other_factors
        )


def split_into_products(formula: sp.Expr, x: sp.Symbol) -> list[ProductTerm] | None:
    """Return the terms of ``formula``, with polynomials unexpanded, or None if there are more than ``_MAX_TERMS``."""
    terms = []
    for term in _iterate_terms(TR8(formula) if formula.has(sp.sin, sp.cos) else formula, x):
        terms.append(_classify_factors(term, x))
        if len(terms) > _MAX_TERMS:
            return None
    return terms


def _iterate_terms(formula: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    if not formula.has(x) or formula.is_polynomial(x):
        yield formula
    elif formula.is_Add:
        for part in formula.args:
            yield from _iterate_terms(part, x)
    elif formula.is_Mul or (formula.is_Pow and formula.exp.is_Integer and 1 < formula.exp <= _MAX_EXPANDED_POWER):
        factors = formula.args if formula.is_Mul else [formula.base] * int(formula.exp)
        for combination in product(*(_iterate_terms(factor, x) for factor in factors)):
            term = sp.Mul(*combination)
            has_sinusoid_products = term != formula and term.has(sp.sin, sp.cos) and (linearised := TR8(term)) != term
            yield from _iterate_terms(linearised, x) if has_sinusoid_products else [term]
    else:
        yield formula


def _classify_factors(term: sp.Expr, x: sp.Symbol) -> ProductTerm:
    constant, varying = term.as_independent(x, as_Add=False)
    polynomial, degree, exponent, powers, other_factors = sp.S.One, 0, sp.S.Zero, [], []
    for factor in sp.Mul.make_args(varying):
        base, order = split_base_exponent(factor)
        if not base.has(x):
            exponent += order * sp.log(base)
        elif base.is_polynomial(x) and order.is_Integer and 0 < order <= _MAX_POLYNOMIAL_POWER:
            polynomial, degree = polynomial * factor, degree + bound_degree(base, x) * int(order)
        elif not order.has(x) and (order != 1 or isinstance(base, sp.log)):
            powers.append((base, order))
        else:
            other_factors.append(factor)
    return ProductTerm(constant, polynomial, degree, exponent, tuple(powers), tuple(other_factors))


def bound_degree(polynomial: sp.Expr, x: sp.Symbol) -> int:
    """Return an upper bound on the degree of ``polynomial`` in ``x``, without expanding it."""
    if not polynomial.has(x) or polynomial == x:
        return int(polynomial == x)
    if polynomial.is_Pow:
        return bound_degree(polynomial.base, x) * int(polynomial.exp)
    degrees = [bound_degree(part, x) for part in polynomial.args]
    return sum(degrees) if polynomial.is_Mul else max(degrees)


@lru_cache(maxsize=1)  # Consecutive rules expand the same exponent.
def expand_polynomial(polynomial: sp.Expr, x: sp.Symbol) -> sp.Poly:
    """Return ``Poly(polynomial, x)``, without SymPy's slow ``expand`` if it has only rationals, ``x`` and ``T``."""
    variables = list(dict.fromkeys([x, T] if polynomial.has(T) else [x]))
    with suppress(ValueError):
        terms = sp.ring(variables, sp.QQ)[0].from_expr(polynomial)
        expanded = sp.Poly.from_dict(dict(terms), *variables, domain=sp.QQ)
        return expanded.eject(T) if len(variables) > 1 else expanded
    return sp.Poly(polynomial, x)


def factor_formula(formula: sp.Expr) -> sp.Expr:
    """Return ``factor_if_small(formula)``, with a fast path for a polynomial in ``T`` with rational coefficients."""
    if formula.free_symbols != {T} or not formula.is_polynomial(T):
        return factor_if_small(formula)
    if (polynomial := expand_polynomial(formula, T)).domain != sp.QQ:
        return factor_if_small(formula)
    constant, factors = polynomial.factor_list()
    product = sp.Mul(*(factor.as_expr() ** order for factor, order in factors))
    return sp.Mul(constant, product, evaluate=False) if product.is_Add and abs(constant) != 1 else constant * product


def extract_coefficients(formula: sp.Expr, x: sp.Symbol, degree: int) -> list[sp.Expr] | None:
    """Return the ascending coefficients of ``formula``, zero-padded; None unless it is a polynomial of at most
    ``degree``.
    """
    if not formula.is_polynomial(x) or bound_degree(formula, x) > max(degree, 4):
        return None
    if not formula.has(x):
        return [formula] + [sp.S.Zero] * degree
    if bound_degree(formula, x) == 1:
        coefficient_list = [formula.xreplace({x: sp.S.Zero}), formula.diff(x)]
    else:
        coefficient_list = expand_polynomial(formula, x).all_coeffs()[::-1]
    while len(coefficient_list) > 1 and coefficient_list[-1] == 0:
        coefficient_list.pop()
    return (
        coefficient_list + [sp.S.Zero] * (degree + 1 - len(coefficient_list))
        if len(coefficient_list) <= degree + 1
        else None
    )
