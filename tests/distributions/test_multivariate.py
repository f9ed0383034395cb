import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symrec as sr
from symrec import Dirichlet, MultivariateNormal, PearsonII, PearsonVII

MEAN, COVARIANCE = [1, -2], [[2, "1/2"], ["1/2", 1]]
MATRIX = np.array([[2, 0.5], [0.5, 1]])
FAMILIES = [
    MultivariateNormal(MEAN, COVARIANCE),
    PearsonII(MEAN, COVARIANCE, "3/2"),
    PearsonVII(MEAN, COVARIANCE, 6),
    Dirichlet([2, "7/2", 3]),
]


def test_densities_agree_with_scipy():
    points = np.random.default_rng(0).dirichlet([1, 1, 1], 20)
    references = [
        (FAMILIES[0], stats.multivariate_normal(MEAN, MATRIX).logpdf(points[:, :2])),
        (FAMILIES[2], stats.multivariate_t(MEAN, MATRIX * 8 / 10, df=10).logpdf(points[:, :2])),
        (FAMILIES[3], stats.dirichlet([2, 3.5, 3]).logpdf(points.T)),
    ]
    for density, expected in references:
        np.testing.assert_allclose(density.log_pdf(points[:, :2]), expected, rtol=1e-13)


@pytest.mark.parametrize("dimension", [2, 3, 5])
@pytest.mark.parametrize("family", [PearsonII, PearsonVII])
def test_pearson_has_unit_mass_and_the_given_covariance(family, dimension):
    density = family([0] * dimension, np.eye(dimension), 4.5)
    sphere_area = float(2 * sp.pi ** sp.Rational(dimension, 2) / sp.gamma(sp.Rational(dimension, 2)))
    max_radius = np.inf if family is PearsonVII else float(density.spread) ** 0.5

    def compute_moment(order):
        direction = np.eye(dimension)[0]
        return integrate.quad(
            lambda r: sphere_area * r ** (dimension - 1 + order) * density.pdf(r * direction), 0, max_radius
        )[0]

    assert (compute_moment(0), compute_moment(2)) == pytest.approx((1, dimension), rel=1e-8)


@pytest.mark.parametrize("density", FAMILIES, ids=str)
def test_formula_arrays_samples_and_text_agree(density):
    point = (Fraction(1, 4), Fraction(1, 8))
    assert float(density.pdf(point)) == pytest.approx(density.pdf(np.array(point, dtype=float)), rel=1e-13)
    assert float(density.log_pdf(point)) == pytest.approx(density.log_pdf([0.25, 0.125]), rel=1e-13)
    samples = density.sample(100_000, seed=1)
    np.testing.assert_allclose(samples.mean(axis=0), np.array(density.mean, dtype=float)[:, 0], atol=0.02)
    np.testing.assert_allclose(np.cov(samples.T), np.array(density.covariance, dtype=float), rtol=0.05)
    assert sr.distribution(str(density)) == density == pickle.loads(pickle.dumps(density))


@pytest.mark.parametrize("density", FAMILIES[1::2], ids=str)
def test_outside_the_support_is_zero(density):
    assert density.pdf([50, 50]) == 0
    assert density.log_pdf(np.array([[50.0, 50.0]])).tolist() == [-np.inf]


def test_float_parameters_equal_their_decimals_and_stay_arrays():
    floats = MultivariateNormal(np.array([0.1, 0.2]), np.array([[0.3, 0.1], [0.1, 0.7]], dtype=np.float32))
    assert "exact" not in vars(floats.covariance_entries)
    exact = MultivariateNormal(["1/10", "1/5"], [["3/10", "1/10"], ["1/10", "7/10"]])
    assert floats == exact
    assert hash(floats) == hash(exact)
    assert MultivariateNormal([1 / 3, 0], np.eye(2)) != MultivariateNormal(["1/3", 0], np.eye(2))


def test_one_feature_gives_a_univariate_family():
    assert MultivariateNormal([1], [[4]]) == sr.Normal(1, 2)
    assert Dirichlet([2, 3]) == sr.Beta(2, 3)
    for family in (PearsonII, PearsonVII):
        density = family([1], [[4]], 3)
        assert (density.mean, sp.simplify(density.variance)) == (1, 4)


def test_rounding_asymmetry_is_symmetrised_at_any_scale():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    covariance = rotation @ np.diag(np.geomspace(1, 1e12, 6)) @ rotation.T
    assert (covariance != covariance.T).any()
    scales = 10.0 ** np.array([-60, -6, 0, 0, 6, 60])
    for matrix in (covariance, covariance * np.outer(scales, scales)):
        assert MultivariateNormal(np.zeros(6), matrix).covariance.is_symmetric()


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_dependent_columns_are_named(scale):
    table = np.random.default_rng(0).normal(size=(50, 5))
    table[:, 3] = scale * (table[:, 0] - 2 * table[:, 2])
    with pytest.raises(sr.SymrecError, match="'d' is linearly dependent on 'a', 'c'"):
        MultivariateNormal(np.zeros(5), np.cov(table.T), features="abcde")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: MultivariateNormal([0, 0], [[1, 2], [2, 1]]), "not positive definite.*'x2' with 'x1'"),
        (lambda: MultivariateNormal([0, 0], [[1, 0.5], [0.4, 1]]), "not symmetric"),
        (lambda: MultivariateNormal([0, 0], [[1, 0], [0, 0]]), "'x2' is constant"),
        (lambda: MultivariateNormal([0, 0], [[-1, 0], [0, 1]]), "negative variance"),
        (lambda: MultivariateNormal([0, 0, 0], np.eye(2)), "3 by 3"),
        (lambda: MultivariateNormal([0, 0], [1, 1]), "2 by 2"),
        (lambda: MultivariateNormal([0, 0], [[1, 0], [1]]), "different lengths"),
        (lambda: MultivariateNormal([0, np.nan], np.eye(2)), "finite"),
        (lambda: MultivariateNormal([], []), "list of numbers"),
        (lambda: MultivariateNormal(None, None), "must be a number"),
        (lambda: MultivariateNormal([0, 0], [["a", "a"], ["a", "a"]]), "not positive definite"),
        (lambda: PearsonVII([0, 0], np.eye(2), 2), "above 2.*no covariance exists"),
        (lambda: PearsonII([0, 0], np.eye(2), 0), "above 0"),
        (lambda: Dirichlet([1, 0, 2]), "positive"),
        (lambda: FAMILIES[0].pdf([0, 0, 0]), "2 features"),
        (lambda: Dirichlet.fit([[0.2, 0.8], [0.5, 0.5]]), "Drop its column"),
        (lambda: Dirichlet.fit([[0.2, 0.1], [0.5, 0.7]]), "sample 2"),
        (lambda: MultivariateNormal.fit([[0, 1], [1, 0]]), "at least 3 samples"),
    ],
)
def test_invalid_arguments_raise(build, message):
    with pytest.raises(sr.SymrecError, match=message):
        build()


def test_symbolic_covariance_adds_definiteness_conditions():
    density = MultivariateNormal([0, 0], [[1, "r"], ["r", 1]])
    ((condition,), (r,)) = density.conditions, density.free_symbols
    assert [condition.subs(r, value) for value in (-1, sp.S.Half, 1)] == [False, True, False]
    with pytest.raises(sr.SymrecError, match="not positive definite"):
        sr.substitute(density, r=2)


@pytest.mark.parametrize("density", FAMILIES[1:3], ids=str)
def test_pearson_fit_recovers_the_exponent(density):
    samples = density.sample(20_000, seed=2)
    fitted = type(density).fit(samples)
    assert float(fitted.k) == pytest.approx(float(density.k), rel=0.15)
    assert np.isfinite(fitted.log_pdf(samples)).all()
    assert type(density).fit(samples, k=5).k == 5


def test_dirichlet_fit_solves_the_likelihood_equations():
    from scipy.special import digamma

    samples = Dirichlet([0.4, 3, 20]).sample(500, seed=3)
    alphas = Dirichlet.fit(samples).alpha_array
    logs = np.log(np.column_stack([samples, 1 - samples.sum(axis=1)])).mean(axis=0)
    np.testing.assert_allclose(digamma(alphas) - digamma(alphas.sum()), logs, rtol=1e-9)
    exact = Dirichlet.fit([["1/2", "1/4"], ["1/4", "1/4"], ["1/4", "1/2"]])
    assert list(exact.mean) == [sp.Rational(1, 3)] * 2


def test_exact_fit():
    fitted = MultivariateNormal.fit([[0, 0, 0], [1, 0, 0], [1, 0, 1], [1, 1, 0]])
    assert 16 * fitted.covariance == sp.Matrix([[3, 1, 1], [1, 3, -1], [1, -1, 3]])
