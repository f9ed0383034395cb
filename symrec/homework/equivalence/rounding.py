"""Recovery of the unrounded values of the decimals in an answer.

An answer with decimals is correct if it becomes exact when each decimal is replaced by a number that rounds to it.
Those numbers are solved for, so the test is independent of the algebraic form of the answer.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from flint import arb, arb_mat, ctx

from symrec.homework.context import Tolerance
from symrec.notation.literals import DecimalLiteral
from symrec.symbolic.balls.evaluation import enclose_number

MIN_FIT_BITS = 1024
"""The minimum precision at which decimals are solved for."""
MAX_DECIMALS = 40
type Residuals = Callable[[Sequence[arb]], list[arb]]
"""The residuals as a function of the values of the decimals, followed by the free factor if there is one."""

_DENOMINATOR = math.factorial(20)
"""A multiple of the denominator of any plausible rational factor."""
_SIMPLE_FACTORS = tuple(sign * size for size in (1, 2, 4, 0.5, 0.25) for sign in (1, -1))


def compute_epsilon(precision_fraction: float) -> arb:
    """Return a number whose leading zero bits are ``precision_fraction`` of the working precision."""
    return arb(2) ** -int(precision_fraction * ctx.prec)


class Fit(NamedTuple):
    """A least-squares solution, and the indices of the unknowns that it leaves undetermined."""

    values: list[arb]
    undetermined: frozenset[int]


class RoundingSolver:
    """Solves for the decimals of one answer. Use it inside ``precision``, with at least ``MIN_FIT_BITS``.

    ``is_solution`` tests whether the answer is correct with the given values. ``factor`` is a free factor, as a ball
    that covers its variation under rounding.
    """

    def __init__(
        self,
        decimals: Sequence[DecimalLiteral],
        residuals: Residuals,
        is_solution: Callable[[Sequence[arb]], bool],
        tolerance: Tolerance,
        factor: arb | None = None,
    ) -> None:
        self.decimals, self.residuals, self.is_solution, self.tolerance = decimals, residuals, is_solution, tolerance
        self.literal_values = [enclose_number(decimal.value) for decimal in decimals]
        self.half_widths = [enclose_number(decimal.last_digit_unit) / 2 for decimal in decimals]
        self._rounded_indices = {i for i, decimal in enumerate(decimals) if tolerance.may_be_rounded(decimal)}
        self.factor_index = None if factor is None else len(decimals)
        if factor is not None:
            self.literal_values.append(factor.mid())
            self.half_widths.append(1000 * factor.rad())
        self._fits: dict[frozenset[int], Fit | None] = {}
        self._step, self._damping = compute_epsilon(0.43), compute_epsilon(0.39)

    def find_unrounded_values(self) -> list[arb] | None:
        """Return values that make the answer exact and of which its decimals are acceptable roundings, or None."""
        rounded = self._rounded_indices
        # 12.0 and 14.75 are probably exact. Their last digits must not compensate for another, incorrect decimal.
        inexact_indices = {i for i in rounded if self.decimals[i].is_likely_rounded}
        for free in (
            (inexact_indices, rounded) if inexact_indices and inexact_indices != rounded else (rounded,) * bool(rounded)
        ):
            for fit in self._solve_with_fixed_factor(free):
                if inexact_indices and free is not inexact_indices and not fit.undetermined <= inexact_indices:
                    continue
                if (values := self._enforce_rounding_bounds(fit, free)) and not self._is_factor_spurious(values, free):
                    return values
        return None

    def _is_factor_spurious(self, values: list[arb], free: set[int]) -> bool:
        """Return whether a decimal that only appears exact, such as 8.50, determined the factor. Integers are exact."""
        fixed_indices = self._rounded_indices - free
        has_fixed_integer = any(self.decimals[i].value.is_Integer for i in fixed_indices)
        if self.factor_index is None or not fixed_indices or has_fixed_integer:
            return False
        initial_fit = self._solve(self._rounded_indices | {self.factor_index})
        is_rational = abs((values[self.factor_index] * _DENOMINATOR).sin_pi()) < 1e-30
        return initial_fit is not None and self.factor_index in initial_fit.undetermined and not is_rational

    def has_nearby_solution(self) -> bool:
        """Return whether the answer becomes correct if each decimal may vary by a few units in its last digit."""
        fit = self._solve(
            self._rounded_indices if self.factor_index is None else self._rounded_indices | {self.factor_index}
        )
        return fit is not None and self.is_solution(fit.values)

    def classify_rounding_mistake(self) -> str | None:
        """Return "truncated" or "too-few-digits" if that is the only error in the answer, and otherwise None."""
        all_indices = set(range(len(self.decimals)))
        for fit in self._solve_with_fixed_factor(all_indices) if not self.tolerance.exact else ():
            shifts = [float((fit.values[i] - self.literal_values[i]) / self.half_widths[i]) for i in all_indices]
            is_zero = any(not self.decimals[i].value and abs(shifts[i]) > 1e-40 for i in all_indices)
            if is_zero or not all(-1.000001 < shift < 1.999999 for shift in shifts) or not self.is_solution(fit.values):
                continue
            if not all(self._is_valid_rounding(i, fit.values[i]) for i in all_indices):
                return "truncated"
            return None if all(map(self.tolerance.may_be_rounded, self.decimals)) else "too-few-digits"
        return None

    def _solve_with_fixed_factor(self, free: set[int]) -> list[Fit]:
        """Return solutions in which the free factor is determined by an exact coefficient, or else by the largest.

        The rounded coefficients of the reference itself need only a factor of ±1.
        """
        if self.factor_index is None:
            return [fit for fit in [self._solve(free)] if fit]
        initial_fit = self._solve(free | {self.factor_index})
        if initial_fit is None or self.factor_index not in initial_fit.undetermined:
            return [initial_fit] if initial_fit else []
        simple_fit = self._solve_with_simple_factor(free, initial_fit)
        if simple_fit and any(
            abs(simple_fit.values[i] - self.literal_values[i]) < self.half_widths[i] * 1e-30
            for i in initial_fit.undetermined & free
        ):
            # A decimal that needs no rounding is an exact coefficient.
            return [simple_fit]
        fit: Fit | None = initial_fit
        while fit and self.factor_index in fit.undetermined and (candidates := fit.undetermined & free):
            free = free - {max(candidates, key=lambda i: self.decimals[i].value)}
            fit = self._solve(free | {self.factor_index})
        unit_fit = simple_fit if simple_fit and abs(simple_fit.values[-1]) == 1 else None
        return [candidate for candidate in (unit_fit, fit) if candidate]

    def _solve_with_simple_factor(self, free: set[int], initial_fit: Fit) -> Fit | None:
        factor = next((k for k in _SIMPLE_FACTORS if abs(initial_fit.values[-1] / k - 1) < 0.02), None)
        return None if factor is None else self._solve(free, [*self.literal_values[:-1], arb(factor)])

    def has_simple_factor_fit(self) -> bool:
        """Return whether the decimals are correct roundings for a factor such as 2 that no coefficient determines."""
        initial_fit = None if self.factor_index is None else self._solve(self._rounded_indices | {self.factor_index})
        if initial_fit is None or self.factor_index not in initial_fit.undetermined:
            return False
        simple_fit = self._solve_with_simple_factor(self._rounded_indices, initial_fit)
        return bool(self._enforce_rounding_bounds(simple_fit, self._rounded_indices))

    def _enforce_rounding_bounds(self, fit: Fit | None, free: set[int]) -> list[arb] | None:
        """Clamp undetermined decimals that exceed their rounding interval, and solve again for the others."""
        while fit:
            out_of_bounds = {i for i in free if not self._is_acceptable(i, fit.values[i])}
            if not out_of_bounds:
                return fit.values if self.is_solution(fit.values) else None
            if not out_of_bounds <= fit.undetermined:
                return None
            start, free = list(fit.values), (free & fit.undetermined) - out_of_bounds
            for i in out_of_bounds:
                start[i] = self.literal_values[i] + self.half_widths[i] * (
                    0.999 if fit.values[i] > self.literal_values[i] else -0.999
                )
            fit = self._solve(free, start) if free else None
        return None

    def _is_acceptable(self, index: int, unrounded: arb) -> bool:
        tolerance = self.tolerance
        margin = (abs(unrounded) * tolerance.relative).max(arb(tolerance.absolute)) * (1 + 1e-12)
        if abs(unrounded - self.literal_values[index]) <= margin.max(self.half_widths[index] * 1e-30):
            return True
        return self.decimals[index].significant_digits >= tolerance.significant and self._is_valid_rounding(
            index, unrounded
        )

    def _is_valid_rounding(self, index: int, unrounded: arb) -> bool:
        """Return whether decimal ``index`` is a rounding of ``unrounded``. A tie may round up or to an even digit."""
        shift = (unrounded - self.literal_values[index]) / self.half_widths[index]
        if abs(shift - 1) < 1e-30:
            return bool((self.decimals[index].value / self.decimals[index].last_digit_unit).is_even)
        return bool(abs(shift) < 1 or abs(shift + 1) < 1e-30)

    def _solve(self, free: Collection[int], start: Sequence[arb] | None = None) -> Fit | None:
        if start is not None:
            return self._run_gauss_newton(sorted(free), list(start))
        if (key := frozenset(free)) not in self._fits:
            self._fits[key] = self._run_gauss_newton(sorted(free), list(self.literal_values))
        return self._fits[key]

    def _run_gauss_newton(self, free: list[int], values: list[arb]) -> Fit | None:
        """Solve by minimum-norm least squares, with each unknown scaled by its half-width."""
        if not free:
            return None
        weights: list[arb] = []
        undetermined: frozenset[int] = frozenset()
        for _ in range(12):
            residuals = [residual.mid() for residual in self.residuals(values)]
            if weights and all(abs(r * w) < compute_epsilon(0.373) for r, w in zip(residuals, weights, strict=True)):
                break
            jacobian = [self._compute_jacobian_column(values, index, residuals) for index in free]
            weights = weights or [
                _compute_row_weight(column[row] for column in jacobian) for row in range(len(residuals))
            ]
            transposed = arb_mat([[(s * w).mid() for s, w in zip(column, weights, strict=True)] for column in jacobian])
            normal = transposed * transposed.transpose()
            if not residuals or not all(entry.is_finite() for entry in (*normal.entries(), *residuals)):
                return None
            for i in range(len(free)):
                normal[i, i] += self._damping
            inverse = normal.mid().solve(arb_mat(len(free), len(free), 1), algorithm="approx").mid()
            undetermined = frozenset(index for i, index in enumerate(free) if inverse[i, i] * self._damping > 1e-30)
            updates = (inverse * transposed * arb_mat([[r * w] for r, w in zip(residuals, weights, strict=True)])).mid()
            for i, index in enumerate(free):
                values[index] = (values[index] - updates[i, 0] * self.half_widths[index]).mid()
                if index != self.factor_index and not self._is_near(index, values[index]):
                    return None
            if all(abs(update) < compute_epsilon(0.195) for update in updates.entries()):
                break
        return Fit(values, undetermined)

    def _compute_jacobian_column(self, values: list[arb], index: int, residuals: list[arb]) -> list[arb]:
        step = self._step
        perturbed = [value + self.half_widths[index] * step if i == index else value for i, value in enumerate(values)]
        return [
            (after.mid() - before) / step for after, before in zip(self.residuals(perturbed), residuals, strict=True)
        ]

    def _is_near(self, index: int, value: arb) -> bool:
        margin = abs(self.literal_values[index]) * self.tolerance.relative + self.tolerance.absolute
        return bool(abs(value - self.literal_values[index]) < 10 * (self.half_widths[index] + margin))


def _compute_row_weight(derivatives: Iterable[arb]) -> arb:
    norm = sum((abs(derivative.mid()) for derivative in derivatives), arb(0))
    return (1 / norm).mid() if norm > 0 else arb(0)
