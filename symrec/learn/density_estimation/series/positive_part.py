"""The positive part of a polynomial, as a density."""

from typing import Any

import sympy as sp

from symrec.calculus.roots import enumerate_sign_cases, find_sign_pattern
from symrec.core.errors import ModelError
from symrec.core.threads import lazy, precision_lock
from symrec.distributions import Piece, Univariate
from symrec.distributions.formula_input import parse_user_formula
from symrec.notation import scalar
from symrec.orthogonal.system import X
from symrec.symbolic.exact_numbers import T


class PositivePart(Univariate):
    """The density ``max(polynomial, 0)`` between finite ``low`` and ``high``, normalised to mass 1. ``polynomial`` is
    in x.
    """

    @precision_lock
    def __init__(self, polynomial: Any, low: Any, high: Any) -> None:
        self.polynomial = parse_user_formula(polynomial, [X.name], "The polynomial")
        self.low, self.high = scalar(low, "The lower end"), scalar(high, "The upper end")
        is_bounded = (self.high - self.low).is_finite and (self.high - self.low).is_positive
        if self.polynomial.free_symbols - {X} or not self.polynomial.is_polynomial(X) or not is_bounded:
            raise ModelError("PositivePart needs a polynomial in x without parameters, and finite ends in order.")

    @lazy
    def free_symbols(self) -> frozenset[sp.Symbol]:
        """The empty set: x is the variable, not a parameter."""
        return frozenset()

    @lazy
    def pieces(self) -> tuple[Piece, ...]:
        formula = self.polynomial.xreplace({X: T})
        ((_, signs),) = enumerate_sign_cases(
            (), lambda assumptions: find_sign_pattern(formula, self.low, self.high, assumptions)
        )
        intervals = [(low, high) for low, high, sign in signs.iterate_intervals(self.low, self.high) if sign != -1]
        if formula == 0 or not intervals:
            raise ModelError("The series is nowhere positive, so it has no positive part. Raise its degree.")
        antiderivative = sp.Poly(formula, T).integrate().as_expr()
        endpoint_values = [
            (antiderivative.xreplace({T: low}), antiderivative.xreplace({T: high})) for low, high in intervals
        ]
        masses = [upper_value - lower_value for lower_value, upper_value in endpoint_values]
        scale = 1 / sp.Add(*masses)
        return tuple(
            Piece(
                *interval,
                sp.Mul(scale, formula),
                scale * sp.Add(*masses[:index], antiderivative, -lower_value),
                scale * sp.Add(*masses[index + 1 :], upper_value, -antiderivative),
            )
            for index, (interval, (lower_value, upper_value)) in enumerate(zip(intervals, endpoint_values, strict=True))
        )
