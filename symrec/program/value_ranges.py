"""Intervals that contain the computed values of a tape's instructions wherever those are not NaN."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symrec.program.function_table import ELEMENTARY_FUNCTIONS
from symrec.program.tape import Function


class Range(NamedTuple):
    """A closed interval, up to rounding."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def sign(self) -> int:
        """1 if no value is negative, -1 if no value is positive, and otherwise 0."""
        return 1 if self.low >= 0 else -1 if self.high <= 0 else 0

    @property
    def max_magnitude(self) -> float:
        """The largest absolute value."""
        return max(-self.low, self.high)

    @property
    def min_magnitude(self) -> float:
        """The smallest absolute value."""
        return max(self.low, -self.high, 0.0)


_FIXED_RANGES: dict[Function, Range] = {
    **dict.fromkeys(["sin", "cos", "tanh", "erf"], Range(-1.0, 1.0)),
    **dict.fromkeys(["gammainc", "gammaincc", "betainc"], Range(0.0, 1.0)),
    "atan": Range(-2.0, 2.0),
    "erfc": Range(0.0, 2.0),
}
_DOMAIN_LOWER_BOUNDS: dict[Function, float] = {
    "sqrt": 0,
    "log": 0,
    "log1p": -1,
    "exp": -math.inf,
    "expm1": -math.inf,
    "floor": -math.inf,
}
"""The lower bound of the domain of each increasing function."""


@np.errstate(all="ignore")
def compute_range(function: Function, ranges: Sequence[Range], is_square: bool = False) -> Range:
    """Return the range of the result of ``function``, given the ``ranges`` of its operands."""
    if function in _DOMAIN_LOWER_BOUNDS:
        endpoints = ELEMENTARY_FUNCTIONS[str(function)](np.maximum(ranges[0], _DOMAIN_LOWER_BOUNDS[function])).tolist()
        return Range(*endpoints)
    match function, ranges:
        case "absolute", [x]:
            return Range(x.min_magnitude, x.max_magnitude)
        case "multiply", [x, _] if is_square:
            return Range(x.min_magnitude * x.min_magnitude, x.max_magnitude * x.max_magnitude)
        case "multiply", [a, b]:
            return _enclose([x * y if x and y else 0.0 for x in a for y in b])
        case "divide", [a, b] if b.sign:
            inverse = sorted(1 / endpoint if endpoint else b.sign * math.inf for endpoint in b)
            return compute_range("multiply", [a, Range(*inverse)])
        case "add", [a, b]:
            return _enclose([a.low + b.low, a.high + b.high])
        case "subtract", [a, b]:
            return _enclose([a.low - b.high, a.high - b.low])
        case "maximum" | "minimum", [a, b]:
            return Range(*map(max if function == "maximum" else min, a, b, strict=True))
        case "where", [_, a, b]:
            return _enclose([endpoint for endpoint in (*a, *b) if not math.isnan(endpoint)] or [math.nan])
        case "fractional_power" | "power", [base, _] if function == "fractional_power" or base.sign > 0:
            logarithm = compute_range("log", [base])
            return compute_range("exp", [compute_range("multiply", [logarithm, ranges[1]])])
    return _FIXED_RANGES.get(function, Range())


def _enclose(values: Sequence[float]) -> Range:
    return Range() if any(map(math.isnan, values)) else Range(min(values), max(values))
