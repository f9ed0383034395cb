"""Conversion of exact constants to float64."""

import math

import sympy as sp

from symrec.core.errors import UnsupportedError
from symrec.core.threads import precision_lock
from symrec.symbolic.balls.evaluation import approximate_as_float
from symrec.symbolic.signs import compute_sign


@precision_lock
def round_to_float(constant: sp.Basic) -> float:
    """Return the float64 nearest to ``constant``: NaN if it is not real, and 1 or 0 for a Boolean."""
    if constant.is_Rational:
        try:
            return int(constant.p) / int(constant.q)
        except OverflowError:
            return math.inf if constant > 0 else -math.inf
    if constant in (sp.true, sp.false):
        return float(bool(constant))
    if constant.is_Number:
        return float(constant)
    if isinstance(constant, sp.Rel):
        return float(bool(constant.func(sp.S(round_to_float(constant.lhs - constant.rhs)), 0)))
    if not isinstance(constant, sp.Expr):
        return round_to_float(constant.func(*(bool(round_to_float(part)) for part in constant.args)))
    try:
        return approximate_as_float(constant)
    except UnsupportedError:
        return evaluate_with_sympy(constant)


def evaluate_with_sympy(constant: sp.Expr) -> float:
    """Evaluate ``constant`` with SymPy's ``evalf``, for constants that Arb does not support."""
    real, imaginary = constant.evalf(30).as_real_imag()
    if not real.is_Number:
        raise UnsupportedError(f"{constant} has no numerical value. Replace it with a formula in known functions.")
    return float(real) if imaginary.is_Number and abs(complex(imaginary)) <= 1e-25 * abs(float(real)) else math.nan


def find_first_float_above(bound: sp.Expr, inclusive: bool) -> float:
    """Return the smallest float64 above ``bound``, or at or above it if ``inclusive``. It may be infinite.

    >>> find_first_float_above(sp.Rational(1, 10), True)
    0.1
    >>> find_first_float_above(sp.S.Half, True), find_first_float_above(sp.S.Half, False)
    (0.5, 0.5000000000000001)
    """
    nearest = round_to_float(bound)
    if math.isinf(nearest):
        return nearest
    # A bound that is indistinguishable from a float64 at 8,000 bits is treated as equal to it.
    rounding_sign = compute_sign(sp.Rational(nearest) - bound) or 0
    return nearest if rounding_sign > 0 or (rounding_sign == 0 and inclusive) else math.nextafter(nearest, math.inf)
