"""Numeric literals."""

from decimal import Decimal, InvalidOperation
from typing import Self

import sympy as sp

from symrec.core.errors import LimitError
from symrec.notation.limits import MAX_DIGITS
from symrec.symbolic.interfaces import BallCompiler, BallEvaluable, CompiledExpression


def parse_rational(text: str) -> sp.Rational:
    """Return the exact value of the literal ``text``."""
    try:
        number = Decimal(text) if len(text) <= MAX_DIGITS else None
    except InvalidOperation:
        number = None
    if number is None or abs(number.adjusted()) > MAX_DIGITS:
        excerpt = text if len(text) < 30 else f"{text[:20]}..."
        raise LimitError(f"The number {excerpt} has more than {MAX_DIGITS:,} digits when written out.")
    numerator, denominator = number.as_integer_ratio()
    return sp.Integer(numerator) if denominator == 1 else sp.Rational.from_coprime_ints(numerator, denominator)


class DecimalLiteral(BallEvaluable, sp.AtomicExpr):
    """A decimal literal in an answer, which may denote any number that rounds to it.

    ``occurrence_index`` distinguishes two literals with the same text.
    """

    is_commutative = True
    text: str
    occurrence_index: int
    value: sp.Rational

    def __new__(cls, text: str, occurrence_index: int = 0) -> Self:
        self = super().__new__(cls)
        self.text, self.occurrence_index, self.value = text, occurrence_index, parse_rational(text)
        return self

    def __getnewargs__(self) -> tuple[str, int]:
        return self.text, self.occurrence_index

    def _hashable_content(self) -> tuple[str, int]:
        return self.text, self.occurrence_index

    def _sympystr(self, printer: object) -> str:
        return self.text

    def ball_function(self, compile: BallCompiler) -> CompiledExpression:
        """Return the ball-arithmetic implementation of the literal's exact value."""
        return compile(self.value)

    @property
    def last_digit_unit(self) -> sp.Rational:
        """The unit in the last place of the literal."""
        return sp.Integer(10) ** int(Decimal(self.text).as_tuple().exponent)

    @property
    def is_likely_rounded(self) -> bool:
        """Whether the literal appears to be rounded. 12.0, 14.75 and 0.0100 do not."""
        return bool(self.value.q > 16) and Decimal(self.text).as_tuple().digits[1:] != (0, 0)

    @property
    def significant_digits(self) -> int:
        """The number of digits from the first nonzero digit onwards."""
        return len(Decimal(self.text).as_tuple().digits) if self.value else 0
