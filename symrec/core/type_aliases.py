"""The types of the numbers, vectors and matrices that public functions accept."""

from collections.abc import Sequence
from typing import Any, Protocol
lazy from decimal import Decimal
lazy from fractions import Fraction

lazy import numpy as np
lazy import sympy as sp


class SupportsArray(Protocol):
    """An object that NumPy can convert to an array: an array, or a pandas or Polars series or frame."""

    def __array__(self) -> np.ndarray[Any, Any]: ...


type RealLike = float | Fraction | Decimal | np.integer[Any] | np.floating[Any]
"""A real number of Python or NumPy."""

type NumberLike = RealLike | str | sp.Expr
"""A real number, a SymPy expression, or text such as `"1/3"` or `"2 sigma^2"`."""

type VectorLike = Sequence[NumberLike] | SupportsArray | sp.MatrixBase | str
"""A sequence of numbers, an array, a series, a SymPy vector, or text such as `"[1, 2]"`."""

type MatrixLike = Sequence[VectorLike] | SupportsArray | sp.MatrixBase | str
"""A sequence of rows, an array, a frame, a SymPy matrix, or text such as `"[1 0; 0 1]"`."""
