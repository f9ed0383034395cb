"""Univariate outcomes by mpmath's quadrature of the densities, independent of the distribution functions."""

from collections.abc import Callable, Iterator
from itertools import count, pairwise
from typing import Any

import mpmath
import sympy as sp
from flint import arb

from symrec.calculus.roots import Assumptions, T
from symrec.core.derivation import Derivation, make_step
from symrec.core.errors import LimitError
from symrec.core.registry import Inapplicable
from symrec.core.threads import precision_lock
from symrec.decision.problem import Problem
from symrec.decision.rule import Rule
from symrec.risk.methods.univariate.exact import UnivariateOutcomes, check_partition
from symrec.risk.methods.univariate.masses import generate_weighted_intervals
from symrec.risk.outcomes import Method, Outcomes, Weights
from symrec.symbolic.balls.evaluation import compile_ball_function, digits_to_bits, enclose_number, working_precision
from symrec.symbolic.estimate import DEFAULT_DIGITS, Accuracy, Estimate, to_sympy_float
from symrec.symbolic.substitution import substitute_unevaluated

_MAX_SUMMANDS = 1_000_000
_MAX_DOUBLINGS = 18


def prepare_outcomes(
    rule: Rule, problem: Problem, accuracy: Accuracy, method: Method | None
) -> Outcomes | Inapplicable:
    """Return outcomes by quadrature for a univariate rule whose boundaries can be solved."""
    return check_partition(rule, method) or UnivariateQuadrature(rule, problem, accuracy)


class UnivariateQuadrature(UnivariateOutcomes):
    """Quadrature that splits each integral at the boundaries, at the density's kinks and around its modes."""

    @precision_lock
    def compute_weighted_sum(self, weights: Weights) -> Estimate:
        digits = self.accuracy.digits or DEFAULT_DIGITS
        for density in self.problem.densities:
            density.require_numbers("Quadrature")
        with working_precision(digits_to_bits(digits + 12)):
            integrator = _Integrator(digits + 6)
            weighted_intervals = list(
                generate_weighted_intervals(self.rule.partition, weights, self.problem.is_discrete)
            )
            ball = arb(0)
            for index, density in enumerate(self.problem.densities):
                if intervals := [
                    (low, high, enclose_number(weight))
                    for true_class, low, high, weight in weighted_intervals
                    if true_class == index
                ]:
                    ball += integrator.sum_weighted_masses(density, intervals)
        ball, notes = self.widen_for_unresolved_intervals(ball, weights, digits)
        method = "summation" if self.problem.is_discrete else "tanh-sinh quadrature between the boundaries"
        method_step = make_step(
            "Integrate numerically", f"Each density is added up over the regions of the other decisions, by {method}."
        )
        return Estimate(
            ball, guarantee="estimated", method=method, digits=digits, notes=notes, derivation=Derivation(method_step)
        )


class _Integrator:
    def __init__(self, digits: int) -> None:
        self._digits = digits
        self._mp = mpmath.mp.clone()
        self._mp.dps = digits
        self._assumptions = Assumptions()

    def sum_weighted_masses(self, density: Any, intervals: list[tuple[sp.Expr, sp.Expr, arb]]) -> arb:
        """Return ``Σ weight * P(low < X ≤ high)`` over disjoint ascending ``intervals``, widened by any unaccounted
        mass.
        """
        lows, highs, weights = zip(*intervals, strict=True)
        masses = [self.compute_mass(density, low, high) for low, high in zip(lows, highs, strict=True)]
        result = sum((weight * mass for weight, mass in zip(weights, masses, strict=True)), arb(0))
        if density.is_discrete:
            return result
        # A peak between the nodes escapes the quadrature's error estimate, but shows as a deficit in the total mass.
        gaps = zip((-sp.oo, *highs), (*lows, sp.oo), strict=True)
        masses += [self.compute_mass(density, low, high) for low, high in gaps if low != high]
        deficit = (1 - sum(masses, arb(0))).abs_upper()
        if deficit < arb(10) ** (6 - self._digits):
            return result
        return result + arb(0, deficit * max(weight.abs_upper() for weight in weights))

    def compute_mass(self, density: Any, low: sp.Expr, high: sp.Expr) -> arb:
        """Return ``P(low < X ≤ high)``."""
        compare, total = self._assumptions.compare_values, arb(0)
        landmarks = sorted({sp.Rational(landmark) for landmark in density.landmarks if abs(landmark) < float("inf")})
        low += 1 if density.is_discrete else 0
        for piece in density.pieces:
            start = low if compare(low, piece.low) > 0 else piece.low
            stop = high if compare(high, piece.high) < 0 else piece.high
            if density.is_discrete:
                total += self._sum_terms(piece.density, start, stop, landmarks[-1])
            elif compare(start, stop) < 0:
                interior_points = [
                    landmark for landmark in landmarks if compare(start, landmark) < 0 < compare(stop, landmark)
                ]
                interior_points = interior_points or [
                    start + 1 if stop is sp.oo else stop - 1 if start is -sp.oo else (start + stop) / 2
                ]
                width = landmarks[-1] - landmarks[0] or sp.S.One
                total += self._integrate_to_endpoint(
                    piece.density, interior_points[0], start, width
                ) + self._integrate_to_endpoint(piece.density, interior_points[-1], stop, width)
                total += sum(
                    self._integrate_between_landmarks(piece.density, a, b, piece, landmarks[len(landmarks) // 2])
                    for a, b in pairwise(interior_points)
                )
        return total

    def _integrate_between_landmarks(
        self, formula: sp.Expr, low: sp.Expr, high: sp.Expr, piece: Any, centre: sp.Expr
    ) -> arb:
        """Integrate in the log distance from ``centre`` or an endpoint of ``piece``, since landmarks are spaced
        geometrically.
        """
        compare = self._assumptions.compare_values
        candidate_origins = [
            p for p in (piece.low, piece.high, centre) if not p.is_infinite and compare(p, low) * compare(p, high) > 0
        ]
        origin = min(
            candidate_origins, key=lambda point: abs(enclose_number(point - low)).mid(), default=2 * low - high
        )
        direction = compare(low, origin)
        function = _build_offset_function(formula, origin, direction)
        log_near, log_far = sorted(abs(enclose_number(end - origin)).log().mid() for end in (low, high))
        return self._integrate_scaled(lambda s: function(s.exp()) * s.exp(), log_near, log_far)

    def _integrate_to_endpoint(self, formula: sp.Expr, start: sp.Expr, end: sp.Expr, width: sp.Expr) -> arb:
        """Integrate from ``start`` to ``end`` on a logarithmic scale, which handles both an endpoint pole and a heavy
        tail.
        """
        direction = self._assumptions.compare_values(end, start)
        if end.is_infinite:
            function = compile_ball_function(formula, [T])
            origin = enclose_number(start)
            scale = enclose_number(width) / 64

            def integrand(s: arb) -> arb:
                return function(origin + direction * scale * s.expm1()) * scale * s.exp()
        else:
            function, scale = _build_offset_function(formula, end, -direction), abs(enclose_number(end - start))

            def integrand(s: arb) -> arb:
                return function(scale * (-s).exp()) * scale * (-s).exp()

        total = arb(0)
        for low, high in pairwise(_generate_panel_edges()):
            total += self._integrate_scaled(integrand, arb(low), arb(high))
            if self._is_negligible(integrand(arb(high)) * high, total):
                return total
        return total + arb(0, 1)

    def _integrate_scaled(self, integrand: Callable[[arb], arb], low: arb, high: arb) -> arb:
        # mpmath's tolerance is absolute, so the integrand is scaled to about 1.
        length = high - low
        magnitude = max(abs(integrand(low + length * part / 8)).mid() for part in range(9))
        if not magnitude > 0:
            return arb(0)

        def evaluate_scaled(u: Any) -> Any:
            value = integrand(low + length * arb(u)) / magnitude
            return (
                self._mp.make_mpf(to_sympy_float(value, self._digits + 3)._mpf_) if value.is_finite() else self._mp.zero
            )

        value, error = self._mp.quad(evaluate_scaled, [0, 1], error=True)
        return (arb(value) + arb(0, 100 * arb(error) + arb(10) ** (2 - self._digits))) * magnitude * length

    def _sum_terms(self, formula: sp.Expr, start: sp.Expr, stop: sp.Expr, last_landmark: sp.Expr) -> arb:
        function, total = compile_ball_function(formula, [T]), arb(0)
        if start is sp.oo or stop is -sp.oo:
            return total
        last, tail_start = float(stop), float(last_landmark)
        for term_count, point in enumerate(count(int(start))):
            if point > last:
                break
            if term_count > _MAX_SUMMANDS:
                raise LimitError(f"Summation would take over {_MAX_SUMMANDS} terms. Leave the method to its default.")
            total += (term := function(arb(point)))
            if point > tail_start and self._is_negligible(term * point, total):
                return total + arb(0, (term * point).abs_upper())
        return total

    def _is_negligible(self, term: arb, total: arb) -> bool:
        return bool(abs(term.mid()) <= abs(total).mid() * arb(10) ** -self._digits)


def _build_offset_function(formula: sp.Expr, origin: sp.Expr, direction: int) -> Callable[[arb], arb]:
    """Return ``formula`` as a function of the distance from ``origin``. A rational origin cancels exactly, as required
    at a pole.
    """
    if origin.is_Rational:
        return compile_ball_function(substitute_unevaluated(formula, {T: origin + direction * T}), [T])
    function = compile_ball_function(formula, [T])
    return lambda distance: function(enclose_number(origin) + direction * distance)


def _generate_panel_edges() -> Iterator[int]:
    yield 0
    yield from (2**power for power in range(_MAX_DOUBLINGS))
