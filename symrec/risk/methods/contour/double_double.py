"""Double-double matrices: about 90 bits of precision, as sums of two float64 arrays, at the speed of BLAS.

Factors are split into slices whose float64 products are exact (Ozaki, Ogita, Oishi and Rump, "Error-free
transformations of matrix multiplication by using fast routines of matrix multiplication and its applications").
"""

from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symrec.data.parameter_array import ParameterArray
from symrec.symbolic.balls.evaluation import approximate_as_float

ROUNDING = 2.0**-53
ENTRY_ERROR = 2.0**-96
"""The relative error of ``DoubleDouble.from_parameters`` for entries in the normal range of float64."""
_MAX_DECIMAL_EXPONENT = 250


class DoubleDouble(NamedTuple):
    """The array ``high + low``, where ``low`` is about as small as the rounding of ``high``."""

    high: np.ndarray
    low: Any = 0.0

    @staticmethod
    def from_parameters(*parameters: ParameterArray) -> DoubleDouble:
        """Stack the matrices and vectors in ``parameters`` by rows, interpreting each float as its shortest decimal."""
        high = np.vstack([parameter.array for parameter in parameters])
        low, start = _compute_decimal_residuals(high.ravel()), 0
        for parameter in parameters:
            if not parameter.is_float:
                residuals = {entry: _compute_residual(entry) for entry in set(parameter.values.flat)}
                low[start : start + parameter.values.size] = [residuals[entry] for entry in parameter.values.flat]
            start += parameter.values.size
        return DoubleDouble(high, low.reshape(high.shape))

    def select_rows(self, row_slice: slice) -> DoubleDouble:
        """Return the rows in ``row_slice``."""
        return DoubleDouble(self.high[row_slice], self.low[row_slice])

    def subtract(self, other: DoubleDouble) -> DoubleDouble:
        """Return ``self - other``."""
        high, low = _add_exactly(self.high, -other.high)
        return DoubleDouble(*_add_exactly(high, low + (self.low - other.low)))

    def scale(self, powers_of_two: np.ndarray) -> DoubleDouble:
        """Return the exact elementwise product with ``powers_of_two``."""
        return DoubleDouble(self.high * powers_of_two, self.low * powers_of_two)

    def multiply(self, other: DoubleDouble) -> DoubleDouble:
        """Return the matrix product. ``bound_product_error`` bounds its error."""
        bits = _compute_slice_bits(len(other.high))
        a1, a2, a3 = _split_into_slices(self, 1, bits)
        b1, b2, b3 = _split_into_slices(other, 0, bits)
        high, low = _add_exactly(a1 @ b1, a1 @ b2 + a2 @ b1)
        return DoubleDouble(*_add_exactly(high, low + (a1 @ b3 + a2 @ (b2 + b3) + a3 @ other.high)))


def bound_product_error(size: int) -> float:
    """Bound the error of an entry of a product with inner dimension ``size``, including that of ``from_parameters``.

    The bound is relative to the largest entry of the row times the largest entry of the column.
    """
    return 8 * size * (size + 8) * ROUNDING * 4.0 ** -_compute_slice_bits(size) + 4 * size * ENTRY_ERROR


def round_up_to_power_of_two(magnitudes: np.ndarray) -> np.ndarray:
    """Return the power of two above each of ``magnitudes``, which is at most twice as large."""
    return np.ldexp(1.0, np.frexp(magnitudes)[1])


def _compute_slice_bits(size: int) -> int:
    return min(24, (53 - (size - 1).bit_length()) // 2)


def _split_into_slices(matrix: DoubleDouble, axis: int, bits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return two slices of ``bits`` bits, aligned to a common exponent along ``axis``, and the remainder."""
    shift = round_up_to_power_of_two(np.abs(matrix.high).max(axis=axis, keepdims=True)) * (1.5 * 2.0 ** (52 - bits))
    first = (matrix.high + shift) - shift
    remainder, shift = matrix.high - first, shift * 2.0**-bits
    second = (remainder + shift) - shift
    return first, second, (remainder - second) + matrix.low


def _add_exactly(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rounded sum and its exact rounding error (Knuth's TwoSum)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _split_mantissas(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scaled = values * (2.0**27 + 1)
    upper = scaled - (scaled - values)
    return upper, values - upper


def _compute_residual(entry: sp.Expr) -> float:
    if not entry.is_Rational:
        return approximate_as_float(entry - sp.Rational(approximate_as_float(entry)))
    return _compute_fraction_residual(Fraction(entry.p, entry.q))


def _compute_fraction_residual(number: Fraction) -> float:
    return float(number - Fraction(float(number)))


@cache
def _build_power_table() -> np.ndarray:
    powers = [Fraction(10) ** (16 - exponent) for exponent in range(-_MAX_DECIMAL_EXPONENT, _MAX_DECIMAL_EXPONENT + 1)]
    return np.array([list(map(float, powers)), list(map(_compute_fraction_residual, powers))])


def _compute_decimal_residuals(values: np.ndarray) -> np.ndarray:
    """Return each value's shortest decimal minus the value. That decimal is the first of 15, 16 or 17 digits that
    round-trips.
    """
    magnitudes = np.where(values == 0, 1, np.abs(values))
    is_extreme = np.abs(exponents := np.floor(np.log10(magnitudes))) > _MAX_DECIMAL_EXPONENT
    magnitudes[is_extreme], exponents[is_extreme] = 1, 0
    power, power_low = _build_power_table().take(exponents.astype(int) + _MAX_DECIMAL_EXPONENT, axis=1)
    # In units of the 17th digit, by Dekker's exact product, and without the digits before the last two.
    scaled, (a, b), (c, d) = magnitudes * power, _split_mantissas(magnitudes), _split_mantissas(power)
    last_digits = scaled.astype(np.int64) % 100 + (((a * c - scaled) + a * d + b * c) + b * d + magnitudes * power_low)
    mantissas = np.frexp(magnitudes)[0]
    half_ulp = scaled / mantissas * (ROUNDING / 2)
    gaps = [unit * np.rint(last_digits / unit) - last_digits for unit in (100, 10, 1)]
    coarse, middle, fine = map(np.abs, gaps)
    residuals = (
        np.where(coarse < half_ulp, gaps[0], np.where(middle < half_ulp, gaps[1], gaps[2])) / power * np.sign(values)
    )
    # Fall back to ``repr`` for ties and for powers of two, whose lower neighbour is nearer than the upper one.
    margins = np.minimum(np.minimum(abs(coarse - half_ulp), abs(middle - half_ulp)), np.minimum(5 - middle, 0.5 - fine))
    if (is_ambiguous := is_extreme | ((coarse > 0) & ((margins < 1e-9) | (mantissas == 0.5)))).any():
        distinct, inverse_indices = np.unique(values[is_ambiguous], return_inverse=True)
        residuals[is_ambiguous] = np.array(
            [_compute_fraction_residual(Fraction(repr(value))) for value in distinct.tolist()]
        )[inverse_indices]
    return residuals
