"""Exact arithmetic on formulas, as rational functions of the symbols and irrational numbers that they contain.

SymPy's fraction fields do the same, but take minutes to cancel common factors that FLINT cancels immediately.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx

from symrec.core.errors import LimitError
from symrec.symbolic.matrices import fmpq_to_rational

MAX_TERM_COUNT = 3000
_MAX_GCD_DEGREE = 5000
_MAX_FACTORED_DEGREE = 300
"""Powers such as exp(6.218018) are monomials of degree 3109009, and FLINT factors dense polynomials."""


class RationalFunction:
    """A quotient in lowest terms of two polynomials in the ``generators``."""

    def __init__(self, numerator: Any, denominator: Any, generators: Sequence[sp.Expr]) -> None:
        _check_gcd_degree(numerator, denominator)
        common_factor = numerator.gcd(denominator)
        common_factor *= (denominator / common_factor).leading_coefficient()
        self.numerator, self.denominator, self.generators = (
            numerator / common_factor,
            denominator / common_factor,
            generators,
        )
        self.term_count = len(self.numerator) + len(self.denominator)
        if self.term_count > MAX_TERM_COUNT:
            raise LimitError(
                f"The exact formulas grow beyond {MAX_TERM_COUNT:,} terms, "
                "since they hold symbols or irrational numbers. "
                "Lower the degree, or give fractions."
            )

    def _split_operand(self, other: Any) -> tuple[Any, Any]:
        return (other.numerator, other.denominator) if isinstance(other, RationalFunction) else (other, 1)

    def __add__(self, other: Any) -> RationalFunction:
        numerator, denominator = self._split_operand(other)
        return RationalFunction(
            self.numerator * denominator + numerator * self.denominator, self.denominator * denominator, self.generators
        )

    def __sub__(self, other: Any) -> RationalFunction:
        return self + other * -1

    def __mul__(self, other: Any) -> RationalFunction:
        numerator, denominator = self._split_operand(other)
        return RationalFunction(self.numerator * numerator, self.denominator * denominator, self.generators)

    def __truediv__(self, other: RationalFunction) -> RationalFunction:
        return self * other**-1

    def __pow__(self, power: int) -> RationalFunction:
        numerator, denominator = (
            (self.numerator, self.denominator) if power >= 0 else (self.denominator, self.numerator)
        )
        return RationalFunction(numerator ** abs(power), denominator ** abs(power), self.generators)

    def is_zero(self) -> bool:
        """Return whether this is identically 0."""
        return self.numerator.is_zero()

    def extract_coefficients(self) -> list[RationalFunction]:
        """Return the coefficients of the powers of the first generator, which must not occur in the denominator."""
        by_power: dict[int, dict[tuple[int, ...], fmpq]] = defaultdict(dict)
        for (power, *other_powers), coefficient in self.numerator.terms():
            by_power[power][(0, *other_powers)] = coefficient
        polynomials = (self.numerator.context().from_dict(by_power[power]) for power in range(max(by_power) + 1))
        return [RationalFunction(polynomial, self.denominator, self.generators) for polynomial in polynomials]

    def to_expression(self) -> sp.Expr:
        """Return this as a factored SymPy expression."""
        return self._to_factored_expression(self.numerator) / self._to_factored_expression(self.denominator)

    def _to_factored_expression(self, polynomial: Any) -> sp.Expr:
        constant, factors = _factorize(polynomial)
        if any(generator.is_number and generator.is_Pow for generator in self.generators):
            # π - 4 reads better than (√π - 2)(√π + 2).
            sums = [factor**power for factor, power in factors if len(factor) > 1]
            factors = [pair for pair in factors if len(pair[0]) == 1] + ([(math.prod(sums), 1)] if sums else [])
        parts = (
            sp.Add(
                *(
                    fmpq_to_rational(c) * sp.Mul(*map(sp.Pow, self.generators, map(int, powers), strict=False))
                    for powers, c in factor.terms()
                )
            )
            ** power
            for factor, power in factors
        )
        return sp.Mul(fmpq_to_rational(constant), *parts)


def _check_gcd_degree(first: Any, second: Any) -> None:
    """FLINT's gcd is dense in each variable, after it divides the exponents by their common stride."""
    if min(len(first), len(second)) < 2 or max(first.total_degree(), second.total_degree()) <= _MAX_GCD_DEGREE:
        return
    for columns in zip(*(zip(*part.monoms(), strict=True) for part in (first, second)), strict=True):
        offsets = [int(exponent - least) for column in columns for least in [min(column)] for exponent in column]
        if max(offsets) > _MAX_GCD_DEGREE * math.gcd(*offsets):
            raise LimitError(
                f"The exact formulas have a degree above {_MAX_GCD_DEGREE:,} in an irrational number. "
                "Give parameters with fewer digits, and numbers for the symbols."
            )


def _factorize(polynomial: Any) -> tuple[fmpq, list[tuple[Any, int]]]:
    """Return the constant and the factors with their multiplicities. At a high degree only monomials are extracted."""
    if polynomial.is_zero():
        return polynomial.factor()
    monomial = polynomial.term_content()
    cofactor = polynomial / monomial
    if cofactor.total_degree() <= _MAX_FACTORED_DEGREE:
        return polynomial.factor()
    constant, factors = monomial.factor()
    return constant, [*factors, (cofactor, 1)]


def to_rational_functions(formulas: Sequence[sp.Expr]) -> list[RationalFunction]:
    """Convert ``formulas`` to rational functions over common generators, ordered by first occurrence."""
    formulas = [_reduce_gamma_arguments(_rewrite_erfc_as_erf(formula)) for formula in formulas]
    root_orders: dict[sp.Expr, int] = {}
    for base, power in (leaf for formula in formulas for leaf in _iterate_leaves(formula)):
        root_orders[base] = math.lcm(root_orders.get(base, 1), power.q)
    generators = [base ** sp.Rational(1, root_order) for base, root_order in root_orders.items()]
    context = fmpq_mpoly_ctx.get(("g", max(1, len(root_orders))))
    one = RationalFunction(context.constant(1), context.constant(1), generators)
    variables = {base: one * variable for base, variable in zip(root_orders, context.gens(), strict=False)}

    def convert_expression(part: sp.Expr) -> RationalFunction:
        if part.is_Rational:
            return one * fmpq(part.p, part.q)
        if part.is_Add:
            return sum(map(convert_expression, part.args), one * 0)
        if part.is_Mul:
            return math.prod(map(convert_expression, part.args), start=one)
        if part.is_Pow and part.exp.is_Integer:
            return convert_expression(part.base) ** int(part.exp)
        base, power = _split_rational_power(part)
        return variables[base] ** int(power * root_orders[base])

    return list(map(convert_expression, formulas))


def _rewrite_erfc_as_erf(formula: sp.Expr) -> sp.Expr:
    """Rewrite erfc with erf and expand.

    ``erfc(z)`` and ``erfc(-z)`` are not independent generators, nor are the accompanying roots of 2 and π.
    """
    return formula.replace(sp.erfc, lambda z: 1 - sp.erf(z)).expand() if formula.has(sp.erfc) else formula


def _reduce_gamma_arguments(formula: sp.Expr) -> sp.Expr:
    """Rewrite gamma functions whose arguments differ by integers as multiples of a single one."""
    without_beta = formula.replace(sp.beta, lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b))
    return without_beta.replace(sp.gamma, lambda argument: sp.expand_func(sp.gamma(argument)))


def _iterate_leaves(part: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Rational]]:
    if part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer):
        for argument in part.args:
            yield from _iterate_leaves(argument)
    elif not part.is_Rational:
        yield _split_rational_power(part)


def _split_rational_power(part: sp.Expr) -> tuple[sp.Expr, sp.Rational]:
    """Return a base and its rational exponent, so that π and its root, or the powers of e, share a generator."""
    base, exponent = part.as_base_exp()
    power, remaining_exponent = exponent.as_coeff_Mul(rational=True)
    return base**remaining_exponent, power
