"""The sign pattern of a function on an interval."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import sympy as sp

from symrec.core.derivation import Block
from symrec.symbolic.assumptions import Assumptions

type Explanation = Callable[[sp.Symbol], Iterable[Block]]
"""A function of the display variable that yields derivation blocks explaining how the zeros were found."""


@dataclass(frozen=True)
class SignPattern:
    """Ascending points, and the sign before, between and after them.

    The sign 0 means identically zero, and None means not proved. A point between proved signs is a zero.
    """

    points: tuple[sp.Expr, ...]
    signs: tuple[int | None, ...]
    explanations: tuple[Explanation, ...] = ()

    def iterate_intervals(self, low: sp.Expr, high: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr, int | None]]:
        """Yield ``(start, stop, sign)`` for each open interval between ``low`` and ``high``."""
        endpoints = (low, *self.points, high)
        return zip(endpoints, endpoints[1:], self.signs, strict=False)

    def restrict_to_interval(self, low: sp.Expr, high: sp.Expr, assumptions: Assumptions) -> SignPattern:
        """Return the pattern restricted to the open interval ``(low, high)``."""
        first, last = 0, len(self.points)
        while first < last and assumptions.compare_values(self.points[first], low) <= 0:
            first += 1
        while first < last and assumptions.compare_values(self.points[last - 1], high) >= 0:
            last -= 1
        return SignPattern(self.points[first:last], self.signs[first : last + 1], self.explanations)

    def transform_points(self, inverse: Callable[[sp.Expr], sp.Expr], direction: int) -> SignPattern:
        """Return the pattern with ``inverse`` applied to its points. ``direction`` is 1 if it increases, -1 if it
        decreases.
        """
        return SignPattern(tuple(map(inverse, self.points))[::direction], self.signs[::direction], self.explanations)

    def multiply_signs(self, factor: int) -> SignPattern:
        """Return the pattern of the function multiplied by ``factor``, which is 1 or -1."""
        return replace(self, signs=tuple(sign and sign * factor for sign in self.signs))

    def prepend_explanation(self, explanation: Explanation) -> SignPattern:
        """Return the pattern with ``explanation`` before its existing explanations."""
        return replace(self, explanations=(explanation, *self.explanations))
