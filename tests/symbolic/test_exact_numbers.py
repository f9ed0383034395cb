import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import special

import symrec as sr
from symrec.symbolic.balls.evaluation import approximate_as_float, enclose_number, working_precision
from symrec.symbolic.exact_numbers import to_exact
from symrec.symbolic.signs import compare_numbers, compute_sign


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.1, "1/10"),
        (".2e-1", "1/50"),
        (np.float32(0.1), "1/10"),
        (1e-30, "1e-30"),
        (Fraction(2, 6), "1/3"),
        (sp.Float(0.3), "3/10"),
    ],
)
def test_float_converts_to_its_shortest_decimal(value, expected):
    assert to_exact(value) == sp.Rational(expected)


@pytest.mark.parametrize("invalid_value", [float("nan"), 1j, None, sp.I])
def test_non_real_value_raises(invalid_value):
    with pytest.raises(sr.SymrecError):
        to_exact(invalid_value)


@pytest.mark.parametrize(
    "number",
    [
        sp.erfc(sp.sqrt(2)),
        sp.LambertW(-sp.Rational(1, 4), -1),
        sp.uppergamma(sp.Rational(7, 3), 2),
        sp.CRootOf(sp.Symbol("x") ** 5 - 4 * sp.Symbol("x") + 1, 1),
        sp.asinh(-2) + sp.acosh(3) + sp.atanh(sp.S.Half),
        sp.hyper([1, sp.S.Half], [3], -4),
        sp.Max(sp.log(3), sp.atan(2), evaluate=False),
    ],
    ids=str,
)
def test_ball_evaluation_agrees_with_mpmath(number):
    assert approximate_as_float(number) == pytest.approx(float(number.evalf(30)), rel=1e-15)


@pytest.mark.parametrize("point", [90_000, 99_900, 100_100])
def test_incomplete_gamma_with_large_shape_agrees_with_scipy(point):
    regularized_gamma = sp.lowergamma(100_000, point, evaluate=False) / sp.gamma(100_000, evaluate=False)
    assert approximate_as_float(regularized_gamma) == pytest.approx(special.gammainc(100_000, point), rel=1e-10, abs=0)


def test_sign_is_correct_under_cancellation():
    assert compute_sign(1 - sp.erf(40)) == 1
    assert compute_sign(sp.sqrt(2) + sp.sqrt(3) - sp.sqrt(5 + 2 * sp.sqrt(6))) == 0
    assert compare_numbers(sp.log(8) / sp.log(4), sp.Rational(3, 2)) == 0


@pytest.mark.parametrize("digits", [1, 2, 15, 60])
def test_bound_covers_stored_and_printed_values(digits):
    for number in (sp.pi, sp.erfc(27), sp.Rational(1, 3), sp.Rational(999999, 1000000)):
        estimate = sr.Estimate.from_formula(number, digits)
        bound = min(sp.Rational(estimate.bound), sp.Rational(str(estimate.bound)))
        for value in (sp.Rational(estimate.value), sp.Rational(str(estimate.value))):
            with working_precision(400):
                assert (
                    abs(enclose_number(number - value))
                    <= enclose_number(bound)
                    < abs(enclose_number(number)) * 10.0 ** (1 - digits)
                )


def test_concurrent_results_match_serial_results_and_restore_precision():
    initial_precisions = mpmath.mp.prec, flint.ctx.prec

    def compute_error(digits):
        return sr.bayes_error(sr.Problem([f"Normal(0, {digits})", "Cauchy(1, 1)"]), digits).value

    with ThreadPoolExecutor(4) as pool:
        concurrent_errors = list(pool.map(compute_error, range(10, 50, 5)))
    assert concurrent_errors == [compute_error(digits) for digits in range(10, 50, 5)]
    assert (mpmath.mp.prec, flint.ctx.prec) == initial_precisions


def test_results_pickle_before_and_after_lazy_evaluation():
    error = sr.bayes_error(sr.Problem(["Normal(0, 1)", "Cauchy(1, 1)"]))
    for _ in range(2):
        unpickled = pickle.loads(pickle.dumps(error))
        assert (unpickled.value, unpickled.tau.value) == (error.value, error.tau.value)
        assert abs(sp.N(unpickled.exact, 20) - error.value) <= error.bound
        assert len(unpickled.derivation) == len(error.derivation)
    root = pickle.loads(pickle.dumps(error.rule.boundaries[0]))
    assert root.evalf(40) == error.rule.boundaries[0].evalf(40)


def test_substitute_recurses_into_containers_and_matches_symbols_by_name():
    m, real = sp.Symbol("m"), sp.Symbol("m", real=True)
    assert sr.substitute(sp.Matrix([m + 1]), m=1) == sp.Matrix([2])
    assert sr.substitute([m, {"a": real + 1}], m=1) == [1, {"a": 2}]
    assert sr.substitute(sp.Symbol("n") - real, n=m) == 0
