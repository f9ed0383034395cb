import itertools
import pickle
from functools import partial

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special

import symrec as sr
from symrec.orthogonal import chebyshev, chebyshev_u, from_weight, hermite, jacobi, laguerre, legendre, product, table

x, k, a = sp.symbols("x k a")
R = sp.Rational
SYMPY_REFERENCES = {
    legendre: sp.legendre,
    laguerre: lambda n, t: sp.factorial(n) * sp.laguerre(n, t),
    hermite: sp.hermite,
    chebyshev: sp.chebyshevt,
    chebyshev_u: sp.chebyshevu,
    jacobi("1/2", 2): lambda n, t: sp.jacobi(n, R(1, 2), 2, t),
    jacobi("-1/4", "-3/4"): lambda n, t: sp.jacobi(n, R(-1, 4), R(-3, 4), t),
    jacobi("1/3", "-1/3"): lambda n, t: sp.jacobi_poly(n, R(1, 3), R(-1, 3), t),
}


@pytest.mark.parametrize("system", SYMPY_REFERENCES, ids=str)
def test_polynomials_match_sympy(system):
    for degree in (0, 1, 2, 7, 24):
        assert system.polynomial(degree, x) == sp.expand(SYMPY_REFERENCES[system](degree, x))


@pytest.mark.slow
@pytest.mark.parametrize(
    "system",
    [
        *list(SYMPY_REFERENCES)[:6],
        legendre.on(2, 7),
        laguerre.on(3, sp.oo),
        hermite.shifted(1, "1/2"),
        from_weight("x^2", -1, 2).shifted(1, 2),
        "Beta(2, 3)",
        "Gamma(3, 2)",
        "weight(exp(-x^2), 0, oo)",
        "Truncated(Exponential(1), 0, 1)",
    ],
    ids=str,
)
def test_orthonormal_by_quadrature(system):
    system = table(system, 0).system
    functions = [partial(system.function, degree) for degree in (0, 1, 3)]
    for f, g in itertools.combinations_with_replacement(functions, 2):
        inner_product = integrate.tanhsinh(lambda t, f=f, g=g: f(t) * g(t), *system.float_interval, maxlevel=6).integral
        assert inner_product == pytest.approx(float(f is g), abs=1e-7)
    assert system.polynomial(3, 0.25) == pytest.approx(float(system.polynomial(3, "1/4")), rel=1e-11)
    assert pickle.loads(pickle.dumps(system)) == system


def test_degree_200_is_stable():
    points = np.linspace(-1, 1, 41)
    assert legendre.polynomial(200, points) == pytest.approx(special.eval_legendre(200, points), abs=1e-12)
    with mpmath.workdps(40):
        for t in 0.5, 19.0, 40.0:
            norm = mpmath.sqrt(mpmath.sqrt(mpmath.pi) * 2**200 * mpmath.factorial(200))
            expected = mpmath.hermite(200, t) * mpmath.exp(-t * t / 2) / norm
            assert hermite.function(200, t) == pytest.approx(float(expected), rel=1e-11, abs=0)
    assert laguerre.orthonormal(200, 3.0) == pytest.approx(special.eval_laguerre(200, 3.0), rel=1e-11)
    assert laguerre.function(2, -1.0) == 0


def test_symbolic_degrees_and_parameters():
    assert legendre.squared_norm(k) == 2 / (2 * k + 1)
    assert hermite.recurrence(k) == (2, 0, 2 * k)
    assert sp.expand(jacobi(a, 1).polynomial(3, x) - sp.jacobi(3, a, 1, x)) == 0
    assert sp.simplify(legendre.on(0, a).polynomial(2, x) - sp.legendre(2, 2 * x / a - 1)) == 0
    assert sr.substitute(jacobi(a, 1), a=2) == jacobi(2, 1)
    normal = from_weight("Normal(mu, sigma)")
    assert list(map(str, normal.recurrence(3))) == ["1", "-mu", "3*sigma**2"]


def test_from_weight_reproduces_known_families():
    assert from_weight("Normal(0, 1)").polynomial(30, x) == sp.hermite_prob(30, x)
    assert from_weight("Poisson(2)").recurrence(4) == (1, -6, 8)
    assert from_weight(1, -1, 1).polynomial(3, x) == x**3 - 3 * x / 5
    assert from_weight("1/sqrt(1 - x^2)", -1, 1).squared_norm(2) == sp.pi / 8
    assert from_weight("StudentT(5, 0, 1)").polynomial(2, x) == x**2 - R(5, 3)


def test_product_basis_terms_norms_and_weight():
    basis = product(legendre, 1, dimension=3, truncation="maximum")
    assert list(map(str, basis.polynomials())) == ["1", "x1", "x2", "x3", "x1*x2", "x1*x3", "x2*x3", "x1*x2*x3"]
    mixed = product([legendre, laguerre], 3)
    assert len(mixed) == 10
    assert mixed.squared_norms[-1] == 2 * 36
    assert mixed.weight([0, 1]) == sp.exp(-1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: from_weight("Cauchy(0, 1)"), "no moment of order 1"),
        (lambda: from_weight("1/(1 + x^2)", -sp.oo, sp.oo), "no moment of order 1"),
        (lambda: from_weight("1/x", 0, 1), "no moment of order 0"),
        (lambda: from_weight("StudentT(5, 0, 1)").polynomial(4), "no moment of order [56]"),
        (lambda: from_weight("x", -1, 2), "must be positive"),
        (lambda: from_weight("Binomial(2, 1/2)").squared_norm(3), "is supported on 3 points"),
        (lambda: product(legendre, 9, dimension=10, truncation="maximum"), "10,000,000,000 terms.*100,000"),
        (lambda: legendre.polynomial(-1), "whole number"),
        (lambda: legendre.polynomial(10**6), "highest degree"),
        (lambda: hermite.on(0, 1), "cannot be mapped"),
        (lambda: legendre.on(1, 0), "below the upper"),
        (lambda: jacobi(-1, 0), "above -1"),
        (lambda: table("legendr", 2), "Did you mean 'legendre'"),
    ],
)
def test_invalid_input_raises_descriptive_error(call, message):
    with pytest.raises(sr.SymrecError, match=message):
        call()


@pytest.mark.slow
def test_weight_without_closed_form_moments_gives_numerical_coefficients():
    nodes, weights = np.polynomial.legendre.leggauss(40)
    system = from_weight("exp(sin(x))", 0, 1).on(-1, 1)
    polynomials = pickle.loads(pickle.dumps(system.polynomials(9)))
    values = np.array([sr.lambdify(p, ["x"])(nodes) / float(system.norm(k)) for k, p in enumerate(polynomials)])
    assert (values * weights * system.weight(nodes)) @ values.T == pytest.approx(np.eye(10), abs=1e-10)
    assert from_weight("exp(cos(x - 1))", 0, 2).on(-1, 1).coefficients(3)[::2] == (0, 0)
    assert sr.orthogonal.expand("x^2", system, 3).residual.exact == 0


@pytest.mark.slow
def test_truncated_normal_weight_gives_orthonormal_system():
    nodes, weights = np.polynomial.legendre.leggauss(60)
    system = from_weight("Truncated(Normal(0, 1), 0, 2)")
    values = np.array([system.function(k, nodes + 1) for k in range(7)])
    assert (values * weights) @ values.T == pytest.approx(np.eye(7), abs=1e-10)
    exact = [float(p.evalf(15)) for p in system.polynomials(10, "1/2")]
    assert exact == pytest.approx([system.polynomial(k, 0.5) for k in range(11)])
