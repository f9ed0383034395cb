"""A table of points: exact if the input is exact, and otherwise a float64 array that is converted on demand."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symrec.core.errors import DataError
from symrec.core.threads import precision_lock
from symrec.data.dates import is_date_or_range
from symrec.data.frames import convert_to_array, is_array_like
from symrec.data.parameter_array import ParameterArray
from symrec.notation import scalar

type Row = tuple[sp.Expr, ...]


class Points(ParameterArray):
    """Rows of equal length; a flat list is a column of univariate points.

    Integers, fractions, text and SymPy expressions in lists are exact. Numeric arrays, frames and lists that contain
    only floats and integers, at least one of them a float, are float64.

    >>> Points([[0, "1/2"], [1, 2]]).rows
    ((0, 1/2), (1, 2))
    """

    def __init__(self, data: Any, description: str = "points") -> None:
        table = _to_table(data, description)
        self.count, self.dimension = table.shape
        super().__init__(
            _parse_exact_table(table, description) if table.dtype == object else _to_finite_array(table, description)
        )

    @property
    def is_exact(self) -> bool:
        """Whether the points were given exactly."""
        return not self.is_float

    def take(self, indices: Sequence[int] | np.ndarray) -> Points:
        """Return the points at ``indices``, in that order."""
        return Points(self.values[indices])

    def __len__(self) -> int:
        return self.count


def _to_table(data: Any, description: str) -> np.ndarray:
    if isinstance(data, Points):
        data = data.values
    if isinstance(data, sp.MatrixBase):
        data = data.tolist()
    ragged_error = DataError(f"The {description} must be rows of numbers, all of one length.")
    try:
        table = convert_to_array(data) if is_array_like(data) else np.array(data, dtype=object)
    except ValueError:
        raise ragged_error from None
    if table.ndim not in (1, 2) or not table.size:
        raise ragged_error if table.size else DataError(f"There are no {description}. Give at least one.")
    if table.dtype.kind in "OUS":
        table = table.astype(object)
        cell_types = set(map(type, table.flat))
        if any(issubclass(cell_type, list | tuple | np.ndarray) for cell_type in cell_types):
            raise ragged_error
        float_types = {cell_type for cell_type in cell_types if issubclass(cell_type, float | np.floating)}
        if float_types and all(issubclass(cell_type, int | np.integer) for cell_type in cell_types - float_types):
            table = table.astype(float)
    elif table.dtype.kind not in "biuf":
        raise DataError(f"The {description} must be real numbers, not {table.dtype}.")
    return table.reshape(len(table), -1)


@precision_lock
def _parse_exact_table(table: np.ndarray, description: str) -> np.ndarray:
    rows = np.empty(table.shape, dtype=object)
    for row_number, row in enumerate(table.tolist(), 1):
        if cell := next(filter(is_date_or_range, row), None):
            raise DataError(
                f"Row {row_number} of the {description} holds {cell!r}, which is no number. Correct it, or drop it."
            )
        rows[row_number - 1] = values = [
            scalar(value, f"Each number in row {row_number} of the {description}") for value in row
        ]
        if any(not value.is_Rational and value.is_infinite for value in values):
            raise _build_non_finite_error(row_number, description)
    return rows


def _to_finite_array(table: np.ndarray, description: str) -> np.ndarray:
    array = np.array(table, dtype=np.float64, order="C")
    if not np.isfinite(array).all():
        raise _build_non_finite_error(int(np.flatnonzero(~np.isfinite(array).all(axis=1))[0]) + 1, description)
    return array


def _build_non_finite_error(row_number: int, description: str) -> DataError:
    return DataError(
        f"Row {row_number} of the {description} has a missing or infinite value. Remove the row, or fill it in."
    )
