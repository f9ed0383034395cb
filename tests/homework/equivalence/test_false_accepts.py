"""Nearly correct answers of each kind, each paired with a correct answer."""

import pytest
import sympy as sp

import symrec as sr

LINEAR_BOUNDARY = "x1 + x2 = 6"
LOG_COEFFICIENT_FUNCTION = "log(3) x1 + log(7) x2 - log(11)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reference", "kind", "correct_answer", "incorrect_answer", "expected_status"),
    [
        # An interval is not a set of two points.
        ("{-2, 2}", "set", "x = [-2, 2]", "(-2, 2)", "undecided"),
        ("{-2, 2}", "set", "[2, -2]", "[-2, 2]", "undecided"),
        ("{1/2, 2}", "set", "x ∈ {0.5, 2}", "x ∈ [0.5, 2]", "incorrect"),
        # A domain is significant, unless it is the support of the reference.
        ("2*exp(-2*x)", "expression", "2e^(-2x), x ≥ 0", "2e^(-2x), x > 5", "undecided"),
        ("1 - exp(-x)", "expression", "1 - e^-x for x > 0", "1 - e^-x for x < 0", "undecided"),
        ("log(x)", "expression", "ln x, x > 0", "ln x, x > 1", "undecided"),
        ("x1 - x2", "decision_function", "x1 - x2; decide ω1 if g(x) > 0", "x1 - x2, x1 > 0", "undecided"),
        ("x^2", "expression", "x^2 for all x", "Piecewise((x^2, x != 3), (0, True))", "undecided"),
        # Rounding does not mask an error.
        ("3", "number", "3.00", "3.00 + 1/1000", "incorrect"),
        ("3", "number", "3.14 - 0.14", "3.14 - 1/7", "undecided"),
        ("1/3", "number", "1 - 0.667", "0.334 - 1/2000", "undecided"),
        ("1/3", "number", "0.111*3", "0.111*3.01", "undecided"),
        ("x^2", "expression", "1.00x^2", "(1.00 + 1/1000) x^2", "incorrect"),
        ("x^2/3", "expression", "0.333x^2", "0.333x^2 + 10^-100", "incorrect"),
        ("x^2/3 + x", "expression", "0.333x^2 + x", "0.333x^2 + 10^60 sin(x/10^60)", "incorrect"),
        ("x < 5/2", "region", "exp(1.79x) < exp(4.475)", "exp(1.79x) < exp(4.49)", "undecided"),
        # A free factor comes from an exact coefficient, or else from the largest.
        (LINEAR_BOUNDARY, "boundary", "0.333x1 + 0.333x2 = 2.00", "1.00x1 + 1.00x2 = 6.01", "incorrect"),
        ("0.123x1 + log(7) x2", "decision_function", "0.123x1 + 1.946x2", "0.123x1 + 1.947x2", "incorrect"),
        ("0.61745x1 + 0.55755x2", "decision_function", "1.23x1 + 1.11x2", "1.23x1 + 1.12x2", "undecided"),
        (
            LOG_COEFFICIENT_FUNCTION,
            "decision_function",
            "1.10x1 + 1.95x2 - 2.40",
            "1.10x1 + 1.94x2 - 2.40",
            "incorrect",
        ),
        (
            "ln 19 x1 - ln 17 x2 + ln(5)/5",
            "boundary",
            "1.00x1 - 0.962x2 + 0.109",
            "8.83x1 - 8.50x2 + 0.966",
            "incorrect",
        ),
        # An equivalent form has no additional zero or boundary component.
        (LINEAR_BOUNDARY, "boundary", "(x1 + x2 - 6)(x1^2 + 1) = 0", "(x1 + x2 - 6)(x1^2 + x2^2) = 0", "undecided"),
        (
            LINEAR_BOUNDARY,
            "boundary",
            "e^(x1 + x2) = e^6",
            "(x1 + x2 - 6)((x1 - 7)^2 + (x2 - 3)^2 - 1e-6) = 0",
            "undecided",
        ),
        ("x1^2 + x2^2 = 4", "boundary", "x2 = ±√(4 - x1²)", "x2 = √(4 - x1²)", "incorrect"),
        # Prose and solution steps are ignored only if they do not change the value.
        ("2", "number", "we need 2 weights in total", "cosine of 2", "unreadable"),
        ("2", "number", "2 (from the table)", "2 million", "unreadable"),
        ("2", "number", "d/2, where d = 4", "Pe = d = 2 with d = 3", "incorrect"),
        ("1/2", "number", "1/2 (0.5)", "0.5 (0.5)", "undecided"),
        ("Q(1)", "number", "Q(1) ≈ 0.16", "Q(1) => 0.16", "undecided"),
        ("2", "number", "σ² = 2", "2σ = 2", "unreadable"),
        ("Q(1)", "number", "by symmetry Q(1) = 0.159", "by symmetry Q(2) = 0.159", "incorrect"),
        ("Q(1)", "number", "Q(1) is 0.159", "Q(2) is 0.159", "incorrect"),
        ("x^2", "expression", "x^2 (a parabola)", "x^2 (alpha + beta)", "unreadable"),
        ("x > 2", "region", "x > 2 (right of the threshold)", "x > 2 (as long as x < 5)", "unreadable"),
        ("x > 2", "region", "ω1 if x > 2, ω2 if x < 2", "ω1 if x > 2, ω2 if x < 3", "incorrect"),
        (LINEAR_BOUNDARY, "boundary", "the line x1 + x2 = 6", "parallel to the line x1 + x2 = 6", "unreadable"),
        ("{{1, 2}, {3}}", "partition", "we end up with {1, 2} and {3}", "{1, 2} ∩ {3}", "unreadable"),
        ("{Age}", "set", "the core is {Age}", "{Age, Class}", "incorrect"),
    ],
)
def test_nearly_correct_answer_is_not_accepted(reference, kind, correct_answer, incorrect_answer, expected_status):
    assert sr.check(correct_answer, reference, kind).status == "correct"
    assert sr.check(incorrect_answer, reference, kind).status == expected_status


def test_underflowing_function_is_not_treated_as_zero():
    densities = "exp(-((x1 - 2)^2 + (x2 - 2)^2)/2) = exp(-((x1 - 4)^2 + (x2 - 4)^2)/2)"
    assert sr.check(densities, LINEAR_BOUNDARY).status == "correct"


@pytest.mark.parametrize(
    ("answer", "reference", "reason"),
    [
        ("betainc(10^3 sin(1), 2, 0, 1/2)", "1", "parameters of betainc"),
        ("polygamma(30, x - 10^6)", "x", "polygamma is worked out only between"),
        ("expint(2, x^2) + 10^-900 - expint(2, x^2) + x", "x", "as many digits"),
        ("zeta(x) < 2", "x < 1", "not solved"),
        ("(x^2 + x + 1)^5000 < 7", "x < 1", "degree above"),
    ],
)
def test_uninterruptible_call_is_rejected_before_evaluation(answer, reference, reason):
    verdict = sr.check(answer, reference)
    assert verdict.status in ("undecided", "unreadable")
    assert reason in verdict.feedback


def test_special_functions_are_parsed_within_their_limits():
    assert sr.check("betainc_regularized(2, 3, 0, 1/2)", "11/16")
    assert sr.check("lowergamma(2, x)", "1 - (1 + x) exp(-x)")
    assert sr.notation.scalar("betainc_regularized(2, 3, 0, 1/2)") == sp.betainc_regularized(2, 3, 0, sp.S.Half)
