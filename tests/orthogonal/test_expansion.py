import pickle

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad

import symrec as sr
from symrec.orthogonal import chebyshev, chebyshev_u, expand, from_weight, hermite, laguerre, legendre, product

x = sp.Symbol("x")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "function", "system"),
    [
        ("exp(x)", np.exp, legendre),
        ("|x - 1/3|", lambda t: abs(t - 1 / 3), legendre),
        ("sin(pi x)", lambda t: np.sin(np.pi * t), legendre.on(0, 1)),
        ("x^7 - x^4", lambda t: t**7 - t**4, hermite),
        ("exp(-x)", lambda t: np.exp(-t), laguerre),
        ("cos(x)", np.cos, hermite),
        ("exp(x)", np.exp, chebyshev),
        ("|x - 1/3|", lambda t: abs(t - 1 / 3), chebyshev_u),
        ("sin(x^3)/(2 + x)", lambda t: np.sin(t**3) / (2 + t), legendre),
    ],
)
def test_residual_is_orthogonal_and_matches_quadrature(text, function, system):
    expansion = expand(text, system, 3)
    approximation, weight = (sr.lambdify(formula, [x]) for formula in (expansion.polynomial(x), system.weight(x)))

    def integrate_weighted_error(factor):
        return quad(lambda t: weight(t) * (function(t) - approximation(t)) * factor(t), *system.float_interval)[0]

    assert integrate_weighted_error(lambda t: 1 + t + t**2 + t**3) == pytest.approx(0, abs=1e-6)
    assert integrate_weighted_error(lambda t: function(t) - approximation(t)) == pytest.approx(
        float(expansion.residual), rel=1e-5
    )
    assert expansion.polynomial([0.3]) == pytest.approx([approximation(0.3)], rel=1e-10)
    assert len(pickle.loads(pickle.dumps(expansion)).derivation) == 3


def test_off_centre_weight_reproduces_x():
    expansion = expand(x, from_weight("Normal(10, 0.1)"), 6)
    assert expansion.polynomial(x) == x
    assert expansion.residual.exact == 0


def test_chebyshev_coefficients_of_absolute_value():
    assert expand("|x|", chebyshev, 4).coefficients == (2 / sp.pi, 0, 4 / (3 * sp.pi), 0, -4 / (15 * sp.pi))


def test_multivariate_expansion():
    basis = product(legendre, 2, dimension=2)
    expansion = expand("x1^2 x2^2 + x1 x2", basis)
    assert str(expansion.polynomial()) == "x1**2/3 + x1*x2 + x2**2/3 - 1/9"
    assert expansion.residual.exact == sp.Rational(8, 45) ** 2
    assert expansion.polynomial(np.array([[1.0, 1.0]])) == pytest.approx([14 / 9])
    assert expansion.polynomial([1, 1]) == sp.Rational(14, 9)
    assert float(expand("exp(x1 + x2)", basis).coefficients[0]) == pytest.approx(np.sinh(1) ** 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: expand("exp(x)", laguerre, 2), "no finite integral"),
        (lambda: expand("1/x", legendre, 2), "no finite integral"),
        (lambda: expand("x^(-2/3)", legendre.on(0, 1), 2).residual, "no finite integral"),
        (lambda: expand("sqrt(x)", legendre, 2), "not real"),
        (lambda: expand("x1", legendre, 2), "variables are x"),
        (lambda: expand("exp(x1 x2)", product(legendre, 1, dimension=2)), "not a product"),
        (lambda: expand("x", legendre), "a system and a degree"),
    ],
)
def test_invalid_input_raises_descriptive_error(call, message):
    with pytest.raises(sr.SymrecError, match=message):
        call()


def test_piecewise_function_with_zero_piece():
    x = sp.Symbol("x")
    step = sp.Piecewise((1, x > sp.S.Half), (0, True))
    assert expand(step, "legendre", 1).coefficients == (sp.Rational(1, 4), sp.Rational(9, 16))


def test_function_of_unknown_variable_raises():
    with pytest.raises(ValueError, match="Write it in x"):
        expand("t^2", "legendre", 2)
