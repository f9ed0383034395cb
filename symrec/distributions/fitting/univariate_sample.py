"""Validation and summary statistics of the samples to which a univariate family is fitted."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, Self

import numpy as np
import sympy as sp
lazy from scipy.optimize import brentq

from symrec.core.errors import DataError
from symrec.data.dates import is_date_or_range
from symrec.notation import scalar


class UnivariateSample:
    """Observations of one feature: SymPy numbers in an array of objects if exact, and float64 otherwise."""

    def __init__(self, samples: Any, exact: bool | None, family: str) -> None:
        self._family = family
        if np.ma.is_masked(samples):
            raise DataError(f"{family} cannot be fitted to masked samples. Leave them out, as compressed() does.")
        is_sequence = isinstance(samples, list | tuple | range)
        values = np.asarray(samples, dtype=object if is_sequence else None)
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1 or not values.size:
            raise DataError(f"{family} is fitted to a list of numbers, one feature, not to shape {values.shape}.")
        if exact is None:
            exact = values.dtype == object and not any(map(_is_float, values))
        self.is_exact = exact
        if exact or values.dtype.kind not in "biuf":
            if cell := next(filter(is_date_or_range, values), None):
                raise DataError(f"{family} is fitted to numbers, and the samples hold {str(cell)!r}. Correct it.")
            values = np.array(
                [value if _is_float(value) and not exact else scalar(value, "A sample") for value in values]
            )
        try:
            self.floats = values.astype(float)
        except TypeError:
            raise DataError(f"{family} is fitted to numbers, and the samples hold a symbol.") from None
        self.values = values if exact else self.floats
        self.require(np.isfinite(self.floats), "finite")

    def require(self, is_valid: np.ndarray, requirement: str) -> Self:
        """Raise ``DataError``, naming ``requirement``, for the first sample for which ``is_valid`` is false."""
        if not is_valid.all():
            index = int(np.argmin(is_valid))
            raise DataError(
                f"{self._family} needs samples that are {requirement}, but number {index + 1} is {self.values[index]}. "
                "Correct it, or choose another family."
            )
        return self

    def require_positive(self) -> Self:
        """Require every sample to be above 0."""
        return self.require(self.floats > 0, "positive")

    def require_non_negative(self) -> Self:
        """Require every sample to be at least 0, and one to be above it."""
        if not self.floats.any():
            raise DataError(f"Every sample is 0, so {self._family} has no rate to fit. Add samples.")
        return self.require(self.floats >= 0, "at least 0")

    def require_counts(self) -> Self:
        """Require every sample to be a non-negative integer."""
        return self.require((self.floats >= 0) & (self.floats % 1 == 0), "whole numbers, at least 0")

    def require_nonconstant(self) -> Self:
        """Require at least two distinct samples, as any scale estimate does."""
        if (self.values == self.values[0]).all():
            raise DataError(f"Every sample is {self.values[0]}, so {self._family} has no spread to fit. Add samples.")
        return self

    def compute_mean(self, values: np.ndarray) -> Any:
        """Return the mean of ``values``, exactly if the samples are exact."""
        return sp.Add(*values) / len(values) if self.is_exact else float(values.mean())

    def compute_range(self) -> tuple[Any, Any]:
        """Return the minimum and maximum, rounded outward so that their shortest decimals enclose the samples."""
        low, high = self.values.min(), self.values.max()
        if self.is_exact:
            return low, high
        return (
            low if Fraction(str(low)) <= Fraction(low) else np.nextafter(low, -np.inf),
            high if Fraction(str(high)) >= Fraction(high) else np.nextafter(high, np.inf),
        )

    def compute_median(self) -> Any:
        """Return the sample median."""
        sorted_values = np.sort(self.values)
        return self.compute_mean(sorted_values[(len(sorted_values) - 1) // 2 : len(sorted_values) // 2 + 1])


def _is_float(value: object) -> bool:
    return isinstance(value, float | np.floating)


def find_positive_root(increasing_function: Callable[[float], float], max_abs_log: float = 18) -> float:
    """Return the positive root of ``increasing_function``, with a logarithm within ``max_abs_log`` of 0."""
    try:
        return float(
            np.exp(brentq(lambda log: increasing_function(np.exp(log)), -max_abs_log, max_abs_log, xtol=1e-15))
        )
    except ValueError:
        raise DataError("The samples lie too close together for this family. Fit a Normal instead.") from None
