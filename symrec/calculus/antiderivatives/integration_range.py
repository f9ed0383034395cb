"""The range of an integral, and the antiderivative terms that are evaluated at its limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from symrec.calculus.roots import Assumptions
from symrec.symbolic.balls.evaluation import approximate_as_float
from symrec.symbolic.exact_numbers import T
from symrec.symbolic.real_symbols import get_real_dummies
from symrec.symbolic.size_limits import factor_if_small
from symrec.symbolic.substitution import substitute_unevaluated

UNBOUNDED = sp.Dummy("endless")
"""The placeholder for the value of a divergent antiderivative."""
LOG_UNBOUNDED = sp.Dummy("log_endless")
"""``ln |x|`` at an infinite limit, which may cancel between terms."""


class UndecidedCase(Exception):
    """The closed form differs according to whether an expression in the parameters is zero."""


class AntiderivativeTerm(NamedTuple):
    """A term ``coefficient * formula`` of an antiderivative."""

    coefficient: sp.Expr
    formula: sp.Expr
    limits: Mapping[sp.Expr, sp.Expr] = {}
    """The formula's value at the points where it cannot be substituted."""


def select_interior_point(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """Return a representative point between ``low`` and ``high``, which may be infinite."""
    if low is -sp.oo:
        return sp.S.Zero if high is sp.oo else high - 1
    return low + 1 if high is sp.oo else (low + high) / 2


@dataclass(frozen=True)
class IntegrationRange:
    """An integration variable and its limits, which may be linear in ``T`` on ``parameter_range``."""

    x: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    conditions: tuple[sp.Basic, ...]
    parameter_range: tuple[sp.Expr, sp.Expr] | None

    @property
    def infinite_limits(self) -> list[sp.Expr]:
        """The infinite limits."""
        return [end for end in (self.low, self.high) if end in (sp.oo, -sp.oo)]

    def find_sign(self, constant: sp.Expr) -> int | None:
        """Return the sign of ``constant``, or None if the conditions do not determine it."""
        return Assumptions(self.conditions).get_known_sign(constant)

    def find_linear_sign(self, linear: sp.Expr) -> int | None:
        """Return the sign of ``linear`` between the limits, or None unless it is the same for all ``x`` and ``T``."""
        values = _evaluate_at_endpoints(linear, self.x, (self.low, self.high))
        if self.parameter_range:
            values = [corner for value in values for corner in _evaluate_at_endpoints(value, T, self.parameter_range)]
        signs = {self.find_sign(value) for value in values} - {0}
        return signs.pop() if len(signs) == 1 else None

    def compute_square_root(self, square: sp.Expr) -> sp.Expr:
        """Return the square root of ``square``, simplified for the symbols that the conditions make positive."""
        positive = {symbol: sp.Dummy(positive=True) for symbol in square.free_symbols if self.find_sign(symbol) == 1}
        dummies = get_real_dummies(square) | positive
        return sp.sqrt(factor_if_small(square).xreplace(dummies)).xreplace({dummy: s for s, dummy in dummies.items()})

    def evaluate_at_interior_point(self, formula: sp.Expr) -> float | None:
        """Return the value of ``formula`` at a representative point, or None if it is symbolic."""
        value = substitute_unevaluated(formula, {self.x: select_interior_point(self.low, self.high)})
        value = (
            substitute_unevaluated(value, {T: select_interior_point(*self.parameter_range)})
            if self.parameter_range
            else value
        )
        return None if value.free_symbols else approximate_as_float(value)

    def evaluate_increment(self, term: AntiderivativeTerm) -> sp.Expr:
        """Return the contribution of ``term`` to the integral."""
        lower_value, upper_value = (
            term.limits[end] if end in term.limits else substitute_unevaluated(term.formula, {self.x: end})
            for end in (self.low, self.high)
        )
        # Logarithms may cancel between terms, but not between the two ends. Other infinities never cancel.
        lower_value = lower_value.xreplace({LOG_UNBOUNDED: LOG_UNBOUNDED**2})
        lower_value, upper_value = (
            value.xreplace({UNBOUNDED: UNBOUNDED * sp.Dummy()}) for value in (lower_value, upper_value)
        )
        return term.coefficient * (upper_value - lower_value)


def _evaluate_at_endpoints(linear: sp.Expr, x: sp.Symbol, ends: tuple[sp.Expr, sp.Expr]) -> list[sp.Expr]:
    """Return expressions with the signs of ``linear`` at the two ``ends``, which may be infinite."""
    if not linear.has(x):
        return [linear]
    signs_at_infinity = {sp.oo: linear.diff(x), -sp.oo: -linear.diff(x)}
    return [
        sp.expand_mul(signs_at_infinity[end] if end in signs_at_infinity else linear.xreplace({x: end})) for end in ends
    ]
