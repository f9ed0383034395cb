"""Equality of two numbers up to rounding."""

import sympy as sp
from flint import arb

from symrec.homework.context import ComparisonContext
from symrec.homework.equivalence.expressions import (
    MAX_EXACT_RADIUS,
    ROUNDED_FEEDBACK,
    FormulaComparison,
    make_mismatch_verdict,
)
from symrec.homework.evaluation import INITIAL_BITS, Approximate
from symrec.homework.verdict import Verdict, make_correct_verdict, make_undecided_verdict
from symrec.notation.literals import DecimalLiteral
from symrec.notation.unevaluated import build_difference, build_negation, get_negated_operand
from symrec.symbolic.balls.evaluation import enclose_number, get_exact_midpoint, working_precision

MAX_ROUNDING_ERROR = 0.02
"""The maximum relative error that rounded decimals may cause in an expression such as ``1 - 0.999``."""


def compare_values(answer: sp.Expr, reference: sp.Expr, context: ComparisonContext) -> Verdict:
    """Compare two numbers, or two formulas."""
    if answer == reference:
        return make_correct_verdict()
    if answer.free_symbols or reference.free_symbols:
        return FormulaComparison(answer, reference, context).compute_verdict()
    context = ComparisonContext(context.tolerance)
    if isinstance(reference, Approximate) and reference.radius > abs(reference.centre) * MAX_EXACT_RADIUS:
        return _compare_with_range(answer, reference, context)
    with working_precision(INITIAL_BITS):
        actual, expected = enclose_number(answer), enclose_number(reference)
        margin = (abs(expected) * context.tolerance.relative).max(arb(context.tolerance.absolute))
        if margin > 0 and abs(actual - expected) <= margin * (1 + 1e-12):
            return make_correct_verdict("Right, within the tolerance.")
        if not (actual.mid().is_finite() and expected.mid().is_finite()) and not actual.mid().is_nan():
            return make_correct_verdict() if actual == expected else make_mismatch_verdict(actual, expected, {})
        may_be_complement = 0 < expected < 1 and abs(actual + expected - 1) < 0.001
        decimal_answer = _convert_integer_to_decimal(answer, expected, context.tolerance.significant)
        if not may_be_complement and _exceeds_rounding_error(decimal_answer, actual, expected, context):
            return make_mismatch_verdict(actual, expected, {})
        # If only rounding can explain the difference, an expensive reference needs no further refinement.
        is_distinct = expected.rel_accuracy_bits() > 80 and abs(actual - expected) > abs(expected) * 1e-15
        uses_midpoint = is_distinct and not reference.is_Rational and abs(abs(expected).log()) < 1e4
        effective_reference = get_exact_midpoint(expected) if uses_midpoint else reference
        verdict = FormulaComparison(decimal_answer, effective_reference, context).compute_verdict()
        if verdict.feedback == ROUNDED_FEEDBACK and answer.is_Integer and reference.is_Integer:
            if len(str(abs(answer.p)).rstrip("0")) < context.tolerance.significant:
                return make_mismatch_verdict(actual, expected, {})
            return make_undecided_verdict("The right value is an integer, which this gives only if it is rounded.")
        if verdict.feedback == ROUNDED_FEEDBACK:
            return _check_rounded_expression(answer, reference, context)
        if verdict.status != "incorrect":
            return verdict
        if _is_float64_literal(answer) and abs(actual - expected) < abs(expected) * 1e-14:
            return make_undecided_verdict(
                "This is right but for its last digits, which a program's floating point may have set."
            )
        if (
            may_be_complement
            and FormulaComparison(answer, build_difference(sp.S.One, reference), context).compute_verdict()
        ):
            return make_mismatch_verdict(actual, expected, {}, verdict.mistake or "complement")
    return verdict


def _check_rounded_expression(answer: sp.Expr, reference: sp.Expr, context: ComparisonContext) -> Verdict:
    """Return the verdict on an ``answer`` that is correct up to rounding. Its literal value must also be close."""
    actual, expected, tolerance = enclose_number(answer), enclose_number(reference), context.tolerance
    decimals = answer.atoms(DecimalLiteral)
    is_far = abs(actual - expected) > abs(expected) * (MAX_ROUNDING_ERROR + 0.5 * 10.0 ** (1 - tolerance.significant))
    # In 1.00 - 0.84, only 0.84 was rounded. The last digit of 1.00 must not compensate for it.
    inexact_decimals = [literal for literal in decimals if literal.is_likely_rounded]
    if is_far or (inexact_decimals and not any(map(tolerance.may_be_rounded, inexact_decimals))):
        return make_mismatch_verdict(actual, expected, {}, "too-few-digits")
    if not (decimals and tolerance.is_rounding_only):
        return make_correct_verdict(ROUNDED_FEEDBACK)
    if _has_fewer_digits(reference, max(literal.significant_digits for literal in decimals)):
        return make_undecided_verdict(
            "The right value is a short decimal, which this gives only if its decimals are rounded."
        )
    if (
        sum(map(tolerance.may_be_rounded, decimals)) > 1
        and abs(actual - expected) > tolerance.compute_margin(float(expected)) > 0
    ):
        return make_undecided_verdict(
            "This is right only if the rounding of several decimals happened to fall its way."
        )
    return make_correct_verdict(ROUNDED_FEEDBACK)


def _exceeds_rounding_error(answer: sp.Expr, actual: arb, expected: arb, context: ComparisonContext) -> bool:
    """Return whether a single literal differs from ``expected`` by more than its last digit can explain.

    This is the fast path for most incorrect answers.
    """
    literal = answer if (magnitude := get_negated_operand(answer)) is None else magnitude
    exact_unit = sp.S(int(literal.is_Integer)) if literal.is_Rational else None
    unit = literal.last_digit_unit if isinstance(literal, DecimalLiteral) else exact_unit
    if unit is None or not context.tolerance.is_rounding_only:
        return False
    return abs(actual - expected) > 2 * enclose_number(unit) + abs(expected) * 1e-13


def _is_float64_literal(answer: sp.Expr) -> bool:
    decimals = answer.atoms(DecimalLiteral)
    return len(decimals) == 1 and len(answer.atoms()) <= 2 and 15 <= decimals.pop().significant_digits <= 17


def _has_fewer_digits(number: sp.Expr, digit_count: int) -> bool:
    """Return whether ``number`` is a decimal of fewer than ``digit_count`` digits, as 3 is for ``3.14 - 1/7``."""
    if not number.is_Rational or pow(10, number.q.bit_length(), number.q):
        return False
    digits = number.p * 10 ** number.q.bit_length() // number.q
    while digits and digits % 10 == 0:
        digits //= 10
    return bool(abs(digits) < 10 ** (digit_count - 1))


def _convert_integer_to_decimal(answer: sp.Expr, expected: arb, significant: int) -> sp.Expr:
    """Convert an integer to a rounded decimal, with as many significant trailing zeros as ``significant`` requires.

    With three significant digits, 1170 becomes 117e1 and 1200 becomes 120e1.
    """
    if not answer.is_Integer or not 10 ** (min(significant, 3) - 1) <= abs(answer.p) < 10**30:
        return answer
    digits = str(abs(answer.p))
    # Just below a power of ten the last significant digit is worth a tenth as much: 996 does not round to 1000.
    is_carried = digits.rstrip("0") == "1" and abs(expected) < abs(answer.p)
    count = max(len(digits.rstrip("0")), significant + is_carried)
    if significant > len(digits):
        count = len(digits)
    rounded = DecimalLiteral(f"{digits.ljust(count, '0')[:count]}e{len(digits) - count}")
    return rounded if answer.p > 0 else build_negation(rounded)


def _compare_with_range(answer: sp.Expr, reference: Approximate, context: ComparisonContext) -> Verdict:
    endpoint_verdicts = [
        compare_values(answer, reference.centre + sign * reference.radius, context) for sign in (-1, 1)
    ]
    if all(endpoint_verdicts):
        return endpoint_verdicts[0]
    with working_precision(INITIAL_BITS):
        if any(endpoint_verdicts) or enclose_number(answer).overlaps(enclose_number(reference)):
            return make_undecided_verdict(
                f"The true value is known only as {reference} ± {float(reference.radius):.2g}."
            )
    return compare_values(answer, reference.centre, context)
