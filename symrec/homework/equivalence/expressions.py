"""Equality of two formulas, optionally up to a constant factor."""

from collections.abc import Sequence
from typing import Literal

import sympy as sp
from flint import arb

from symrec.homework.context import ComparisonContext
from symrec.homework.equivalence.rounding import MAX_DECIMALS, MIN_FIT_BITS, RoundingSolver, compute_epsilon
from symrec.homework.equivalence.sample_points import PointSampler
from symrec.homework.evaluation import (
    INITIAL_BITS,
    MAX_BITS,
    BallFunction,
    Point,
    compute_comparison_precision,
    extend_to_negative_bases,
    generate_exact_part_removals,
    is_polynomial,
)
from symrec.homework.verdict import (
    Evidence,
    Verdict,
    format_decimal,
    format_distinct_decimals,
    make_correct_verdict,
    make_incorrect_verdict,
    make_undecided_verdict,
)
from symrec.notation.literals import DecimalLiteral
from symrec.symbolic.balls.evaluation import enclose_number, working_precision

Factor = Literal["none", "positive", "any"]

ROUNDED_FEEDBACK = "Right, with decimals correctly rounded."
MAX_EXACT_RADIUS = 1e-9
"""A reference with at most this relative radius is treated as exact."""


def collect_symbols(context: ComparisonContext, *formulas: sp.Expr) -> tuple[sp.Symbol, ...]:
    """Return the features of ``context`` and all symbols of ``formulas``, sorted by name."""
    return tuple(sorted(set(context.features).union(*(formula.free_symbols for formula in formulas)), key=str))


def make_mismatch_verdict(actual: arb, expected: arb, at: dict[str, float], mistake: str | None = None) -> Verdict:
    """Return the verdict for ``actual`` differing from ``expected``, at the point ``at`` if it is not empty."""
    actual_text, expected_text = format_distinct_decimals(actual, expected)
    prefix = f"At {format_point(at)} your" if at else "Your"
    feedback = f"{prefix} answer gives {actual_text}, and the right one {expected_text}."
    if actual_text == expected_text:
        feedback = f"{prefix} answer is off by {format_decimal(actual - expected, 3)}."
    return make_incorrect_verdict(feedback, Evidence(actual_text, expected_text, at), mistake)


def label_coordinates(symbols: Sequence[sp.Symbol], point: Point) -> dict[str, float]:
    """Return the coordinates of ``point`` by symbol name."""
    return {symbol.name: float(value) for symbol, value in zip(symbols, point, strict=True)}


def format_point(at: dict[str, float]) -> str:
    """Format the point ``at`` as a list of assignments."""
    return ", ".join(f"{name} = {value:.10g}" for name, value in at.items())


class FormulaComparison:
    """One comparison of an answer with ``factor`` times a reference."""

    def __init__(
        self, answer: sp.Expr, reference: sp.Expr, context: ComparisonContext, factor: Factor = "none"
    ) -> None:
        self.symbols = collect_symbols(context, answer, reference)
        self.answer, self.reference = BallFunction(answer, self.symbols), BallFunction(reference, self.symbols)
        self.context, self.factor = context, factor
        self.sampler = PointSampler(self.answer, self.reference, context)
        candidates = self.sampler.sample_all_pieces(6 + 2 * min(len(self.answer.decimals), MAX_DECIMALS))
        with working_precision(INITIAL_BITS):
            expected = {point: self.reference(point) for point in candidates}
            self.points = [point for point, value in expected.items() if value.is_finite()]
            accurate_points = (p for p in self.points if expected[p] != 0 and self.answer(p).rel_accuracy_bits() > 30)
            self.anchor = None if factor == "none" else next(accurate_points, None)
            """The point at which the factor is measured."""
        self._has_points = len(self.points) >= min(2, len(expected)) > 0

    def compute_verdict(self) -> Verdict:
        """Compare with the decimals taken literally, and then as rounded values."""
        if not self._has_points:
            return make_undecided_verdict("The reference has no real value at the points that were tried.")
        with working_precision(INITIAL_BITS):
            witness = self._find_witness()
        if witness is None:
            bits = compute_comparison_precision(self.answer, self.reference, self.points)
            with working_precision(min(bits, MAX_BITS)):
                witness = self._find_witness()
                if witness is None:
                    return self._check_agreement(bits)
                return self._check_rounding(witness, min(bits, MAX_BITS))
        return self._check_rounding(witness, INITIAL_BITS)

    def compute_ratio(self) -> arb:
        """Return the ratio of the answer to the reference at ``anchor``."""
        return arb(1) if self.anchor is None else self.answer(self.anchor) / self.reference(self.anchor)

    def is_roughly_proportional(self) -> bool:
        """Return whether the answer is a polynomial that is approximately proportional to the reference."""
        if not is_polynomial(self.answer.formula):
            return False
        with working_precision(INITIAL_BITS):
            ratios = sorted(float(self.answer(point) / self.reference(point)) for point in self.points[:9])
        median = ratios[len(ratios) // 2] if ratios else 0
        return sum(abs(ratio - median) < 0.03 * abs(median) for ratio in ratios) > 0.7 * len(ratios)

    def _find_witness(self) -> Point | None:
        """Return a point at which the literal answer provably differs from the reference, or None."""
        ratio = self.compute_ratio()
        for point in self.points:
            actual = self.answer(point)
            if (ratio.is_zero() and self.reference(point) != 0) or actual - ratio * self.reference(point) != 0:
                return point
            if not actual.is_finite() and self.sampler.requires_real_value(point):
                with working_precision(2048):
                    if not self.answer(point).is_finite():
                        return point
        return None

    def _check_agreement(self, bits: int) -> Verdict:
        ratio, accurate_count = self.compute_ratio(), 0
        for point in self.points[:8]:
            expected = ratio * self.reference(point)
            residual = self.answer(point) - expected
            accurate_count += bool(
                residual.rad() <= (abs(expected) if expected != 0 else arb(2) ** -(bits // 2)) * 100 * MAX_EXACT_RADIUS
            )
        is_zero = self.factor != "none" and self.anchor is None and any(self.reference(p) != 0 for p in self.points)
        if bits > MAX_BITS or accurate_count < min(2, len(self.points)) or is_zero:
            return make_undecided_verdict(
                "No difference was found, but the answer has parts too large or too small to be sure."
            )
        if self.sampler.has_unsampled_piece(self.answer, self.points):
            return make_undecided_verdict("No difference was found, but one piece of the answer was never reached.")
        if witness := self._find_negative_base_witness(ratio):
            at = format_point(label_coordinates(self.symbols, witness))
            return make_undecided_verdict(
                f"This is right only if the bases of its powers are positive. It differs at {at}."
            )
        return self._check_factor_sign(ratio, "Right.")

    def _find_negative_base_witness(self, ratio: arb) -> Point | None:
        """Return a point with a negative base at which both formulas are real and differ, or None."""
        if not (points := self.sampler.generate_power_points()):
            return None
        answer, reference = map(extend_to_negative_bases, (self.answer, self.reference))
        return next((point for point in points if answer(point) - ratio * reference(point) != 0), None)

    def _check_factor_sign(self, ratio: arb, feedback: str) -> Verdict:
        if self.anchor is not None and self.factor == "positive" and ratio < 0:
            actual, expected = self.answer(self.anchor), self.reference(self.anchor)
            return make_mismatch_verdict(actual, expected, label_coordinates(self.symbols, self.anchor), "wrong-side")
        if abs(ratio - 1) > 1e-20:
            feedback = f"{feedback[:-1]}: it is {format_decimal(ratio, 4)} times the reference."
        return make_correct_verdict(feedback)

    def _check_rounding(self, witness: Point, bits: int) -> Verdict:
        decimals, mistake = self.answer.decimals, None
        if len(decimals) > MAX_DECIMALS:
            return make_undecided_verdict(
                f"The rounding of more than {MAX_DECIMALS} decimals in one formula is not checked."
            )
        is_near = bool(decimals) and self._is_within_rounding_error(witness)
        fit_bits = MIN_FIT_BITS
        if is_near:
            fit_bits = max(fit_bits, 2 * compute_comparison_precision(self.answer, self.reference, self.points))
        if fit_bits > MAX_BITS:
            return make_undecided_verdict(
                "The answer has parts too large or too small to tell whether its decimals are right."
            )
        with working_precision(fit_bits):
            solver = self._build_rounding_solver() if is_near else None
            if solver and (values := solver.find_unrounded_values()):
                if not (self.context.tolerance.is_rounding_only and self._has_masked_exact_part(witness)):
                    return self._check_factor_sign(arb(1) if self.anchor is None else values[-1], ROUNDED_FEEDBACK)
                if any(literal.is_likely_rounded for literal in decimals):
                    return make_undecided_verdict(
                        "This is right only if the rounding of a decimal swallows an exact part beside it."
                    )
            elif solver and solver.has_simple_factor_fit():
                return make_undecided_verdict(
                    "The decimals fit a simple factor, but not the one that the largest of them fixes."
                )
            elif solver:
                mistake = solver.classify_rounding_mistake()
        conditions = (part for part in self.answer.subexpressions if part.is_Relational)
        if any(self.context.tolerance.may_be_rounded(d) for c in conditions for d in c.atoms(DecimalLiteral)):
            return make_undecided_verdict(
                "The answer differs from the reference, but perhaps only by a rounded end of a piece."
            )
        with working_precision(bits):
            return self._report_difference(witness, mistake)

    def _has_masked_exact_part(self, witness: Point) -> bool:
        """Return whether rounding masks an exact term or factor, as that of 3.00 does in 3.00 + 1/1000."""
        for reduced_formula in generate_exact_part_removals(self.answer, witness):
            solver = FormulaComparison(
                reduced_formula, self.reference.formula, self.context, self.factor
            )._build_rounding_solver()
            if solver and solver.has_nearby_solution():
                return True
        return False

    def _is_within_rounding_error(self, witness: Point) -> bool:
        """Return whether the last digits of the decimals can account for the difference at ``witness``."""
        tolerance = self.context.tolerance
        with working_precision(INITIAL_BITS):
            literals = [
                (enclose_number(literal.value), enclose_number(literal.last_digit_unit))
                for literal in self.answer.decimals
            ]
            balls = [
                arb(value, (unit + 2 * value * tolerance.relative + tolerance.absolute).upper())
                for value, unit in literals
            ]
            ratio = 1 if self.anchor is None else self.answer(self.anchor, balls) / self.reference(self.anchor)
            return not self.answer(witness, balls) - ratio * self.reference(witness) != 0  # noqa: SIM202 (balls)

    def _report_difference(self, witness: Point, mistake: str | None) -> Verdict:
        actual, expected, at = self.answer(witness), self.reference(witness), label_coordinates(self.symbols, witness)
        if self.anchor is None or not actual.is_finite() or self.compute_ratio().is_zero():
            return make_mismatch_verdict(actual, expected, at, mistake)
        first, second = format_distinct_decimals(self.compute_ratio(), actual / expected)
        feedback = (
            f"Your formula is not a multiple of the right one: their ratio is {first} at "
            f"{format_point(label_coordinates(self.symbols, self.anchor))}, but {second} at {format_point(at)}."
        )
        return make_incorrect_verdict(feedback, Evidence(format_decimal(actual), format_decimal(expected), at), mistake)

    def _build_rounding_solver(self) -> RoundingSolver | None:
        decimals, ratio = self.answer.decimals, self.compute_ratio()
        decimal_count = len(decimals)
        expected = {point: self.reference(point) for point in self.points}

        def compute_residual(point: Point, values: Sequence[arb]) -> arb:
            return self.answer(point, values[:decimal_count]) - expected[point] * (
                values[decimal_count] if len(values) > decimal_count else 1
            )

        def is_solution(values: Sequence[arb]) -> bool:
            relative_tolerance = MAX_EXACT_RADIUS if self.reference.is_approximate else compute_epsilon(0.29)
            for point in self.points:
                residual = compute_residual(point, values)
                scaled = ratio * expected[point]
                if abs(residual) > (abs(scaled) + abs(self.answer(point) - scaled)) * relative_tolerance:
                    return False
                if not residual.is_finite() and self.sampler.requires_real_value(point):
                    return False
            return True

        effects: dict[Point, arb] = {}
        for point in self.points:
            if (
                len(effects) < 2 * decimal_count + 3
                and (effect := _estimate_rounding_effect(self.answer, point)) is not None
            ):
                effects[point] = effect
        if not effects or ratio.contains(0):
            return None
        factor_radius = sum(
            (effect / abs(expected[point]) for point, effect in effects.items() if expected[point] != 0), arb(0)
        )
        factor = None if self.anchor is None else arb(ratio.mid(), factor_radius.upper())
        return RoundingSolver(
            decimals, lambda v: [compute_residual(p, v) for p in effects], is_solution, self.context.tolerance, factor
        )


def _estimate_rounding_effect(answer: BallFunction, point: Point) -> arb | None:
    """Return the effect of the last digits on ``answer``, or None if it is nonlinear, as in an exponential tail."""
    literals = [(enclose_number(d.value), enclose_number(d.last_digit_unit)) for d in answer.decimals]
    low, middle, high = (
        answer(point, [value + unit * sign / (8 + i) for i, (value, unit) in enumerate(literals)])
        for sign in (-1, 0, 1)
    )
    is_linear = middle.is_finite() and not abs(high + low - 2 * middle) > abs(high - low) / 8
    return abs(high - low) if is_linear else None
