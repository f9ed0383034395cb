"""Arithmetic on the operands of a tape that is being recorded."""

import math
from collections.abc import Sequence
from functools import reduce

from symrec.program.tape import Operand, Recorder


class TapeArithmetic:
    """Emits instructions, and folds those with constant operands."""

    def __init__(self, recorder: Recorder) -> None:
        self.emit = recorder.emit

    def add(self, *terms: Operand) -> Operand:
        """Return the sum of ``terms``."""
        constant = sum((term for term in terms if isinstance(term, float)), 0.0)
        slots: list[Operand] = [term for term in terms if isinstance(term, int)]
        return self._fold("add", slots + [constant] * (constant != 0), 0.0)

    def multiply(self, *factors: Operand) -> Operand:
        """Return the product of ``factors``; 0 if one is the constant 0."""
        if any(is_zero(factor) for factor in factors):
            return 0.0
        constant = math.prod((factor for factor in factors if isinstance(factor, float)), start=1.0)
        slots: list[Operand] = [factor for factor in factors if isinstance(factor, int)]
        return self._fold("multiply", [constant] * (constant != 1) + slots, 1.0)

    def divide(self, numerator: Operand, denominator: Operand) -> Operand:
        """Return the quotient; 0 if ``numerator`` is the constant 0."""
        if isinstance(denominator, float):
            return self.multiply(numerator, 1 / denominator if denominator else math.inf)
        return 0.0 if is_zero(numerator) else self.emit("divide", numerator, denominator)

    def subtract(self, a: Operand, b: Operand) -> Operand:
        """Return ``a - b``."""
        return self.add(a, -b) if isinstance(b, float) else self.emit("subtract", a, b)

    def take_maximum(self, a: Operand, b: Operand) -> Operand:
        """Return the larger operand, or NaN if either is NaN."""
        return max(a, b) if isinstance(a, float) and isinstance(b, float) else self.emit("maximum", a, b)

    def take_absolute(self, value: Operand) -> Operand:
        """Return the absolute value."""
        return abs(value) if isinstance(value, float) else self.emit("absolute", value)

    def take_square_root(self, value: Operand) -> Operand:
        """Return the square root, or NaN for a negative ``value``."""
        if isinstance(value, int):
            return self.emit("sqrt", value)
        return math.sqrt(value) if value >= 0 else math.nan

    def select(self, condition: Operand, if_true: Operand, if_false: Operand) -> Operand:
        """Return ``if_true`` where ``condition`` holds, and ``if_false`` elsewhere."""
        if isinstance(condition, float):
            return if_true if condition else if_false
        return if_true if repr(if_true) == repr(if_false) else self.emit("where", condition, if_true, if_false)

    def test_less(self, a: Operand, b: Operand) -> Operand:
        """Return the condition ``a < b``."""
        return float(a < b) if isinstance(a, float) and isinstance(b, float) else self.emit("less", a, b)

    def conjoin(self, *conditions: Operand) -> Operand:
        """Return the conjunction of ``conditions``."""
        if any(map(is_zero, conditions)):
            return 0.0
        return self._fold("logical_and", [*dict.fromkeys(c for c in conditions if isinstance(c, int))], 1.0)

    def disjoin(self, *conditions: Operand) -> Operand:
        """Return the disjunction of ``conditions``."""
        if any(isinstance(condition, float) and condition for condition in conditions):
            return 1.0
        return self._fold("logical_or", [*dict.fromkeys(c for c in conditions if isinstance(c, int))], 0.0)

    def _fold(self, function: str, operands: Sequence[Operand], neutral: float) -> Operand:
        return reduce(lambda a, b: self.emit(function, a, b), operands) if operands else neutral


def is_zero(operand: Operand) -> bool:
    """Return whether ``operand`` is the constant 0, as opposed to slot 0."""
    return isinstance(operand, float) and operand == 0
