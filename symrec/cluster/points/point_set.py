"""The points to cluster, as fractions or float64. Each algorithm is written once and supports both types."""

from collections.abc import Callable, Iterable, Sequence, Sized
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from symrec.cluster.partitions import parse_item_names
from symrec.core.derivation import Inline, Sentence, make_sentence
from symrec.core.errors import DataError, LimitError, ModelError
from symrec.core.immutable import Immutable
from symrec.core.threads import precision_lock
from symrec.data.named_sets import MAX_LISTED_ITEMS
from symrec.data.samples import read_points
from symrec.notation import scalar
from symrec.program.jit import compile_if_worthwhile
from symrec.symbolic.balls.evaluation import approximate_as_float

MAX_DEFAULT_EXACT_POINTS = 200
_MAX_DEFAULT_EXACT_COORDINATES = 1000
"""The maximum numbers of points and of coordinates in total for which exact arithmetic is the default."""
MAX_EXACT_POINTS = 2000
MAX_CLUSTERS = 10_000
_MAX_MAGNITUDE, _MIN_MAGNITUDE = 1e140, 1e-140
"""Within this range, squared coordinates and their sums neither overflow nor underflow."""


def is_exact_by_default(count: int, dimension: int) -> bool:
    """Return whether ``count`` points of this ``dimension`` are clustered in exact arithmetic by default."""
    return count <= MAX_DEFAULT_EXACT_POINTS and count * dimension <= _MAX_DEFAULT_EXACT_COORDINATES


class PointSet(Immutable):
    """Named points. ``values`` has one row per point, of ``Fraction`` if ``is_exact`` and otherwise of float64."""

    def __init__(self, points: Any, exact: bool | None = None, names: Iterable[object] | None = None) -> None:
        count = len(points) if isinstance(points, Sized) else 0
        if exact is None and isinstance(points, list | tuple | sp.MatrixBase) and count:
            exact = is_exact_by_default(
                count, len(points[0]) if isinstance(points[0], list | tuple | np.ndarray) else 1
            )
        if exact and count > MAX_EXACT_POINTS:
            raise LimitError(f"At most {MAX_EXACT_POINTS} points are clustered exactly, not {count}. Leave exact out.")
        self.is_exact = bool(exact)
        self.values, self.features = self.parse_points(points)
        self.count, self.dimension = self.values.shape
        self.names: Sequence[str] = parse_item_names(names, self.count, "x", "points")
        sample = np.sort(self.values[:: 1 + self.count // 100], axis=0)
        self.origin = sample[len(sample) // 2]
        """A central location. Sums are taken relative to it, so that points far from 0 lose no precision."""
        self.is_tabulated = self.count <= MAX_LISTED_ITEMS and self.dimension <= 6
        """Whether the derivation has a table row for every point."""

    def parse_points(self, points: Any) -> tuple[np.ndarray, tuple[str, ...] | None]:
        """Return ``points`` as rows of this set's number type, and the column names if it is a data frame."""
        table, features = read_points(points, self.is_exact)
        if self.is_exact:
            return np.frompyfunc(_to_fraction, 1, 1)(table), features
        magnitude = max(table.max(), -table.min())
        if magnitude > _MAX_MAGNITUDE or 0 < magnitude < _MIN_MAGNITUDE:
            raise DataError(f"The coordinates of size {magnitude:.0e} cannot be squared in float64. Rescale them.")
        return np.array(table, order="C"), features

    @precision_lock
    def parse_nonnegative(self, value: object, description: str) -> sp.Expr:
        """Parse ``value`` as a finite non-negative number. ``description`` names it in error messages."""
        number = scalar(value, description)
        if not (number.is_number and number.is_nonnegative):
            raise ModelError(f"{description} must be a finite number, at least 0, not {value}.")
        return number

    @precision_lock
    def convert_number(self, value: sp.Expr) -> Any:
        """Convert the SymPy number ``value`` to this set's number type."""
        return _to_fraction(value) if self.is_exact else approximate_as_float(value)

    def prepare_loop(self, function: Callable[..., Any], operation_count: float) -> Callable[..., Any]:
        """Return ``function`` from ``inner_loops``, compiled if it runs on float64 and ``operation_count`` is large."""
        return function if self.is_exact else compile_if_worthwhile(function, operation_count)

    def create_zeros(self, *shape: int) -> np.ndarray:
        """Return an array of zeros of this set's number type."""
        return np.full(shape, Fraction(0)) if self.is_exact else np.zeros(shape)

    @precision_lock
    def to_result(self, values: Any) -> Any:
        """Convert a number or matrix to its public type: SymPy if ``is_exact``, otherwise float or array."""
        if np.ndim(values) == 0:
            return sp.Rational(values) if self.is_exact else float(values)
        return sp.ImmutableMatrix(values.tolist()) if self.is_exact else values

    def format_number(self, value: Any) -> Inline | Sentence:
        """Format ``value`` for the derivation. A fraction with a short decimal expansion is written as a decimal."""
        if not self.is_exact:
            return f"{value:.6g}"
        is_long = value.denominator > 8 or (value.denominator > 1 and abs(value.numerator) > 99)
        if is_long and 10**6 % value.denominator == 0 and abs(value) < 10**9:
            return f"{float(value):.6f}".rstrip("0")
        number = sp.Rational(value)
        return number if value.denominator <= 8 else _format_approximation(number, 6, value.denominator < 10**7)

    def format_distance(self, squared_distance: Any) -> Inline | Sentence:
        """Format the square root of ``squared_distance`` for the derivation."""
        if not self.is_exact:
            return self.format_number(squared_distance**0.5)
        distance = sp.sqrt(
            sp.Rational(squared_distance), evaluate=squared_distance.numerator * squared_distance.denominator < 10**12
        )
        if distance.is_Rational:
            return self.format_number(_to_fraction(distance))
        return _format_approximation(distance, 4, squared_distance.denominator <= 100)

    def format_point(self, point: np.ndarray) -> Sentence:
        """Format ``point`` for the derivation, in decimals if there are more than ``MAX_LISTED_ITEMS`` points."""
        parts: list[Inline] = []
        for value in point[:MAX_LISTED_ITEMS]:
            cell = self.format_number(value) if self.count <= MAX_LISTED_ITEMS else f"{float(value):.6g}"
            parts += [", ", cell.parts[0] if isinstance(cell, Sentence) else cell]
        if len(point) > MAX_LISTED_ITEMS:
            parts.append(", …")
        return make_sentence(*parts[1:]) if len(point) == 1 else make_sentence("(", *parts[1:], ")")


def _format_approximation(number: sp.Expr, digits: int, is_short: bool) -> Sentence | str:
    """Return ``number`` followed by its value to ``digits`` digits if ``is_short``, and otherwise only a decimal."""
    return make_sentence(number, f" ≈ {number.n(digits)!s}") if is_short else f"≈ {number.n(6)!s}"


def _to_fraction(number: sp.Expr) -> Fraction:
    if not number.is_Rational:
        raise DataError(f"Exact clustering needs rational numbers, not {number}. Give exact=False.")
    return Fraction(number.p, number.q)


def compute_squared_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean norms of ``vectors`` along the last axis."""
    return np.einsum("...j,...j->...", vectors, vectors)


def compute_squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the (point, centre) matrix of squared distances, computed from differences to avoid cancellation."""
    return np.stack([compute_squared_norms(points - centre) for centre in centres], axis=1)
