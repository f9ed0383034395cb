import mpmath
import pytest
import sympy as sp
from sympy import cos, exp, log, oo, pi, sin, sqrt

from symrec.calculus.roots import Assumptions, Root, T, enumerate_sign_cases, find_sign_pattern, split_analytic_pieces

R = sp.Rational


def build_normal_density(mean, sd):
    return exp(-((T - mean) ** 2) / (2 * sp.S(sd) ** 2)) / (sd * sqrt(2 * pi))


def compute_signs(formula, low=-oo, high=oo):
    return find_sign_pattern(formula, sp.S(low), sp.S(high), Assumptions())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "low", "high", "signs"),
    [
        (cos(T) - T, -oo, oo, (1, -1)),
        (42 * T * (1 - T) ** 5 - 1 / sqrt(2), 0, 1, (-1, 1, -1)),
        (T**3 * exp(-T) / 6 - exp(-T / 4) / 4, 0, oo, (-1, 1, -1)),
        (
            build_normal_density(0, 1) + build_normal_density(3, R(1, 10**6)) / 10**6 - build_normal_density(1, 1),
            -oo,
            oo,
            (1, -1, 1, -1),
        ),
        (
            build_normal_density(10**8, 1)
            + build_normal_density(10**8 + 3, 1)
            - 2 * build_normal_density(10**8 + 1, 2),
            -oo,
            oo,
            (-1, 1, -1, 1, -1),
        ),
        (
            build_normal_density(0, 1)
            + build_normal_density(3, 1)
            - build_normal_density(R(1, 10**9), 1)
            - build_normal_density(3 + R(1, 10**9), 1),
            -oo,
            oo,
            (1, -1, 1, -1),
        ),
        (exp(-T) / (1 + exp(-T)) ** 2 - build_normal_density(0, 2), -oo, oo, (1, -1, 1, -1, 1)),
        (exp(-T - exp(-T)) - build_normal_density(0, 1), -oo, oo, (-1, 1)),
        (exp(-(log(T) ** 2) / 2) / T - exp(-T), 0, oo, (-1, 1)),
        (T ** R(-1, 2) * exp(-T) - 10**9 * exp(-(T**2)), 0, oo, (1, -1, 1)),
        (build_normal_density(10**12, 1) - 1 / (pi * (1 + (T - 10**12) ** 2)), -oo, oo, (-1, 1, -1)),
        (build_normal_density(0, 1) - 10**200 / (pi * (1 + (10**200 * T) ** 2)), -oo, oo, (-1, 1, -1, 1, -1)),
        (sum(w * (2 + (T - m) ** 2) ** R(-7, 4) for w, m in ((1, 0), (1, 2), (-2, 1))), -oo, oo, (1, -1, 1)),
        (build_normal_density(0, 1) * (1 + sp.erf(2 * T)) - build_normal_density(1, 1), -oo, oo, (-1, 1, -1)),
        (-log(T) - 1, 0, 1, (1, -1)),
        (1 / (pi * sp.cosh(T)) - build_normal_density(0, 1), -oo, oo, (1, -1, 1)),
        (
            build_normal_density(-1, 1) + build_normal_density(1, 1) - 2 * build_normal_density(0, 1),
            -oo,
            oo,
            (1, -1, 1),
        ),
    ],
)
def test_all_sign_changes_are_isolated(formula, low, high, signs):
    pattern = compute_signs(formula, low, high)
    assert pattern.signs == signs
    function = sp.lambdify(T, formula, "mpmath")
    with mpmath.workdps(120):
        for point, left_sign, right_sign in zip(pattern.points, signs, signs[1:], strict=False):
            center = mpmath.mpf(point.evalf(60))
            step = abs(center) * mpmath.mpf(10) ** -50
            assert (mpmath.sign(function(center - step)), mpmath.sign(function(center + step))) == (
                left_sign,
                right_sign,
            )


def test_multiple_zeros_at_rational_points_are_certified():
    assert (compute_signs(exp(T) - 1 - T).points, compute_signs(exp(T) - 1 - T).signs) == ((0,), (1, 1))
    assert compute_signs(exp(T) - 1 - T, 0).signs == (1,)
    assert compute_signs(sin(T) - T + T**3 / 7, -5, 5).points[1] == 0


def test_irrational_tangency_gives_a_narrow_unresolved_interval():
    pattern = compute_signs(exp(T) - 2 * T - 2 + 2 * log(2))
    assert pattern.signs == (1, None, 1)
    assert pattern.points[1] - pattern.points[0] < R(1, 10**60)
    assert abs(pattern.points[0] - log(2)).evalf(80) < 1e-60


def test_infinite_oscillation_gives_an_unresolved_sign():
    assert compute_signs(sin(1 / T), 0, 1).signs[0] is None


def test_symbolic_root_evaluates_after_substitution():
    a = sp.Symbol("a")
    assert Root(T**a + T - 1, 0, 1).subs(a, 2).evalf(40) == ((sqrt(5) - 1) / 2).evalf(40)


def test_pieces_end_at_kinks_poles_and_domain_boundaries():
    pieces = split_analytic_pieces(sp.Max(T, 1) / (T - 2) + sqrt(9 - T**2), -oo, oo, Assumptions())
    assert [piece[:2] for piece in pieces] == [(-3, 1), (1, 2), (2, 3)]


def test_only_undetermined_signs_cause_case_splits():
    a, b, c = sp.symbols("a b c")
    cases = enumerate_sign_cases(
        [a > 0, b > 0],
        lambda assumptions: (assumptions.resolve_sign(a**2 - b**2), assumptions.resolve_sign(log(a / b))),
    )
    assert cases == [(a < b, (-1, -1)), (a > b, (1, 1)), (sp.Eq(a, b), (0, 0))]
    assert Assumptions([a < b, b < c]).compare_values(a, c) == -1


def test_infeasible_conditions_allow_every_sign():
    a = sp.Symbol("a", real=True)
    assert {
        resolved_sign
        for _, resolved_sign in enumerate_sign_cases([a > 0, a < 0], lambda assumptions: assumptions.resolve_sign(a))
    } == {-1, 0, 1}
