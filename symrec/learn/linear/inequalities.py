"""An exact solution of ``a_i'w > 0`` for all i, or Gordan's exact certificate of infeasibility.

The method is Lawson and Hanson's non-negative least squares for ``Σ λ_i (a_i, 1) ≈ (0, 1)``. A zero residual is the
certificate; otherwise ``w = Σ λ_i a_i`` is the maximum-margin solution. A floating-point solve gives a candidate, which
is verified and refined in rational arithmetic.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import count

import numpy as np
from flint import fmpq, fmpq_mat
lazy from scipy.optimize import nnls

from symrec.core.errors import LimitError

_MAX_WORK = 2e9
"""The work budget for exact solves. A solve of size n costs n³."""


class StrictInequalitySystem:
    """The system ``rows @ w > 0``. Each float64 entry is within ``error_bounds`` of the rational from
    ``get_exact_row(row)``.
    """

    def __init__(
        self, rows: np.ndarray, error_bounds: np.ndarray, get_exact_row: Callable[[int], Sequence[fmpq]]
    ) -> None:
        self._rows = rows
        self._error_bounds = error_bounds + abs(rows) * (rows.shape[1] + 4) * 2.0**-52
        self._get_exact_row = cache(get_exact_row)
        self._work_done = 0

    def solve(self) -> tuple[list[fmpq], None] | tuple[None, dict[int, fmpq]]:
        """Return ``(weights, None)`` with small integer weights, or ``(None, multipliers)`` with positive multipliers
        that combine the rows to 0.
        """
        multipliers, candidate_weights = self._solve_in_floats()
        if self._find_violated_row(candidate_weights) is None:
            return self._round_to_integers(candidate_weights), None
        try:
            multipliers = self._refine_multipliers(multipliers)
        except ZeroDivisionError:
            # Rounding errors made the floating-point solver select linearly dependent rows.
            multipliers = {}
        while True:
            weights = self._combine_rows(multipliers)
            if multipliers and not any(weights):
                return None, multipliers
            if (row := self._find_violated_row(weights)) is None:
                return self._round_to_integers(weights), None
            multipliers = self._refine_multipliers({**multipliers, row: fmpq(0)})

    def _solve_in_floats(self) -> tuple[dict[int, fmpq], list[fmpq]]:
        column_count = self._rows.shape[1]
        float_multipliers = np.zeros(len(self._rows))
        # At the iteration limit, the exact method starts with no active rows.
        with suppress(RuntimeError):
            float_multipliers = nnls(
                np.vstack([self._rows.T, np.ones(len(float_multipliers))]), np.eye(column_count + 1)[column_count]
            )[0]
        multipliers = {int(row): _to_rational(float_multipliers[row]) for row in np.flatnonzero(float_multipliers > 0)}
        return multipliers, [_to_rational(weight) for weight in float_multipliers @ self._rows]

    def _combine_rows(self, multipliers: dict[int, fmpq]) -> list[fmpq]:
        if not multipliers:
            return [fmpq(0)] * self._rows.shape[1]
        return (
            fmpq_mat([list(multipliers.values())]) * fmpq_mat([self._get_exact_row(row) for row in multipliers])
        ).entries()

    def _refine_multipliers(self, multipliers: dict[int, fmpq]) -> dict[int, fmpq]:
        """Move ``multipliers`` towards the least-squares solution on their rows, dropping each row whose multiplier
        reaches 0.
        """
        while multipliers:
            self._work_done += len(multipliers) ** 3
            if self._work_done > _MAX_WORK:
                raise LimitError(
                    "The samples are so close to the edge of separability that the exact search ran out of its budget. "
                    "Use fewer terms or fewer samples."
                )
            rows = fmpq_mat([[*self._get_exact_row(row), 1] for row in multipliers])
            least_squares_solution = (rows * rows.transpose()).solve(fmpq_mat([[1]] * len(multipliers))).entries()
            pairs = dict(zip(multipliers, zip(multipliers.values(), least_squares_solution, strict=True), strict=True))
            step_length = min((old / (old - new) for old, new in pairs.values() if new < 0), default=fmpq(1))
            updated_multipliers = {row: old + step_length * (new - old) for row, (old, new) in pairs.items()}
            multipliers = {row: value for row, value in updated_multipliers.items() if value > 0}
            if step_length == 1:
                break
        return multipliers

    def _find_violated_row(self, weights: Sequence[fmpq]) -> int | None:
        """Return the index of a row with ``a'w ≤ 0`` (the most violated one in floating point), or None."""
        max_magnitude = max(map(abs, weights)) or fmpq(1)
        float_weights = np.array([float(weight / max_magnitude) for weight in weights])
        margins = self._rows @ float_weights
        candidate_rows = np.flatnonzero(margins <= self._error_bounds @ abs(float_weights) + 1e-290)
        for row in candidate_rows[np.argsort(margins[candidate_rows], kind="stable")].tolist():
            if sum(a * w for a, w in zip(self._get_exact_row(row), weights, strict=True)) <= 0:
                return row
        return None

    def _round_to_integers(self, weights: Sequence[fmpq]) -> list[fmpq]:
        """Scale and round ``weights`` to small integers that preserve at least half of every margin."""
        max_magnitude = max(map(abs, weights))
        for attempt in count(1):
            scale = attempt if attempt <= 16 else 2 ** (attempt - 12)
            scaled = [weight * scale / max_magnitude for weight in weights]
            integer_weights = [fmpq(math.floor(weight + fmpq(1, 2))) for weight in scaled]
            if (
                self._find_violated_row(
                    [
                        2 * integer_weight - scaled_weight
                        for integer_weight, scaled_weight in zip(integer_weights, scaled, strict=True)
                    ]
                )
                is None
            ):
                break
        return integer_weights


def _to_rational(value: float) -> fmpq:
    return fmpq(*float(value).as_integer_ratio())
