"""Pointwise evaluation in ball or exact arithmetic, for points at which float64 is inaccurate."""

import math
from collections.abc import Sequence
from fractions import Fraction

import sympy as sp
from flint import arb

from symrec.core.errors import SymrecError, UnsupportedError
from symrec.core.threads import precision_lock
from symrec.program.float_constants import round_to_float
from symrec.symbolic.balls.evaluation import compile_ball_function, enclose_number, working_precision
from symrec.symbolic.parameter_boundaries import find_interior_point, select_branches
from symrec.symbolic.substitution import substitute_unevaluated

_WIDER_STEP = sp.Rational(1, 10**350)
_PRECISIONS = (128, 512, 2048)
"""In bits. A ball that is still wide after these usually means an exact tie, which no precision decides."""


def convert_to_fraction(value: float) -> Fraction:
    """Return the decimal of at most 15 digits that rounds to ``value`` if there is one, and otherwise ``value``
    exactly.
    """
    decimal = f"{value:.15g}"
    return Fraction(decimal if float(decimal) == value else value)


@precision_lock
def evaluate_exactly(
    formula: sp.Basic, symbols: Sequence[sp.Symbol], points: Sequence[Sequence[float]], conditions: Sequence[sp.Basic]
) -> list[float]:
    """Return the float64 nearest to ``formula`` at each of the finite ``points``; NaN where it has no real value.

    On the boundary of a closable inequality in ``conditions``, the value is the limit from the interior.
    """
    # Ball arithmetic has no constant NaN, which marks the branches where a formula is undefined.
    undefined = sp.Dummy()
    expression = formula if isinstance(formula, sp.Expr) else sp.Piecewise((1, formula), (0, True), evaluate=False)
    try:
        function = compile_ball_function(expression.xreplace({sp.nan: undefined}), (undefined, *symbols))
    except UnsupportedError:
        function = None

    def evaluate_inside(values: dict[sp.Symbol, sp.Expr]) -> float:
        if function is None:
            return _substitute_point(formula, values)
        for bits in _PRECISIONS:
            with working_precision(bits):
                ball = function(arb("nan"), *map(enclose_number, values.values()))
            if ball.is_finite() and (ball.rel_accuracy_bits() > 55 or float(ball.abs_upper()) == 0):
                return float(ball)
        return _substitute_point(formula, values)

    def evaluate_point(point: Sequence[float]) -> float:
        values = {symbol: sp.Rational(convert_to_fraction(value)) for symbol, value in zip(symbols, point, strict=True)}
        if (interior := find_interior_point(conditions, values)) is None:
            return evaluate_inside(values)
        if not math.isnan(limit := _substitute_point(select_branches(formula, interior), values)):
            return limit
        # The branch is singular on the boundary, as log(p) is at 0. Two equal values next to it give the limit.
        limit = evaluate_inside(interior)
        if limit == evaluate_inside(find_interior_point(conditions, values, _WIDER_STEP) or values):
            return limit
        return math.nan

    return list(map(evaluate_point, points))


def _substitute_point(formula: sp.Basic, values: dict[sp.Symbol, sp.Expr]) -> float:
    try:
        return round_to_float(substitute_unevaluated(formula, values))
    except TypeError, SymrecError:  # SymPy raises TypeError on comparing values that are not real.
        return math.nan
