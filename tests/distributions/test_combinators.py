"""Mixtures, products and truncation."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symrec as sr
from symrec.distributions import T

x = sp.Symbol("x")


def test_mixture_pieces_accumulate_component_mass_and_skip_gaps():
    density = sr.Mixture(["1/4", "1/4", "1/2"], ["Uniform(0, 2)", "Uniform(1, 3)", "Uniform(5, 6)"])
    assert [piece[:3] for piece in density.pieces] == [
        (0, 1, sp.S(1) / 8),
        (1, 2, sp.S(1) / 4),
        (2, 3, sp.S(1) / 8),
        (5, 6, sp.S.Half),
    ]
    assert density.pieces[-1].cdf.subs(T, 5) == density.cdf(4) == sp.S.Half
    assert density.quantile("1/2") == 3
    assert density.quantile(0.5) == pytest.approx(3)


def test_discrete_mixture_cdf_matches_scipy():
    density, counts = sr.Mixture([0.4, 0.6], ["Binomial(3, 1/2)", "Poisson(4)"]), np.arange(8)
    expected = 0.4 * stats.binom.cdf(counts, 3, 0.5) + 0.6 * stats.poisson.cdf(counts, 4)
    by_piece = [next(p.cdf.subs(T, k) for p in density.pieces if p.low <= k <= p.high) for k in range(8)]
    assert [float(value) for value in by_piece] == pytest.approx(expected)
    assert density.cdf(counts) == pytest.approx(expected)


def test_mixture_log_pdf_does_not_underflow():
    density = sr.Mixture([0.5, 0.5], ["Normal(0, 1)", "Normal(2, 1)"])
    assert density.log_pdf(1000.0) == pytest.approx(np.log(0.5) + stats.norm.logpdf(998))


def test_multivariate_mixture_of_products():
    product = sr.Independent(["Normal(0, 1)", "Poisson(2)", "MultivariateNormal([0, 1], [[2, 1], [1, 2]])"])
    other = sr.Independent(["Normal(1, 1)", "Poisson(1)", "Uniform(-9, 9)", "Uniform(-9, 9)"])
    density = sr.Mixture([0.25, 0.75], [product, other])
    a, b, *pair = (points := product.sample(5)).T
    first = (
        stats.norm.pdf(a)
        * stats.poisson.pmf(b, 2)
        * stats.multivariate_normal([0, 1], [[2, 1], [1, 2]]).pdf(np.transpose(pair))
    )
    assert density.pdf(points) == pytest.approx(
        0.25 * first + 0.75 * stats.norm.pdf(a, 1) * stats.poisson.pmf(b, 1) / 324
    )
    symbols = sp.symbols("a b c d")
    assert sr.lambdify(density.log_pdf(symbols), symbols)(*points.T) == pytest.approx(density.log_pdf(points))
    assert density.sample(7).shape == (7, 4)
    assert density.discrete_features == (False, True, False, False)
    assert list(product.mean) == [0, 2, 0, 1]
    assert sr.distribution(str(density)) == density == pickle.loads(pickle.dumps(density))
    assert sr.Independent(["Normal(0, 1)"]) == sr.Normal(0, 1)


def test_symbolic_truncation_and_mixture():
    density = sr.Truncated("Exponential(b)", 0, "c")
    numeric = sr.substitute(density, b=2, c=3)
    assert float(sr.substitute(density.cdf(x), b=2, c=3, x=1)) == pytest.approx(numeric.cdf(1.0))
    assert float(sr.substitute(density.mean, b=2, c=3)) == pytest.approx(stats.truncexpon.mean(6, scale=0.5))
    unordered = sr.Mixture(["w", "1 - w"], ["Uniform(0, a)", "Uniform(0, b)"])
    assert sr.substitute(unordered.pdf(x), w=0.5, a=1, b=2, x=0.5) == sp.Rational(3, 4)


def test_zero_truncated_poisson():
    density = sr.Truncated("Poisson(2)", 1, "oo")
    assert float(density.mean) == pytest.approx(2 / (1 - np.exp(-2)))
    assert density.pdf(0) == 0
    assert density.sample(100).min() == 1


def test_truncation_far_in_the_tail_of_a_gamma():
    density = sr.Truncated("Gamma(2, 1)", 2000, "oo")
    assert density.sf(2001.0) == pytest.approx(2002 / 2001 / np.e, rel=1e-11)
    assert density.sample(3000).mean() == pytest.approx(2001, abs=0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Truncated(Uniform(0, 1), 2, 3)", "no mass"),
        ("Truncated(Poisson(1), 0.2, 0.8)", "no mass"),
        ("Truncated(MultivariateNormal([0, 0], [[1, 0], [0, 1]]), 0, 1)", "univariate"),
        ("Mixture([1/2, 1/2], [Normal(0, 1), Poisson(1)])", "discrete or continuous"),
        ("Mixture([1], [Normal(0, 1), Normal(1, 1)])", "1 weights but 2"),
        ("Mixture([2, -1], [Normal(0, 1), Normal(1, 1)])", "negative"),
        ("Independent([])", "list of densities"),
    ],
)
def test_invalid_arguments_raise(text, message):
    with pytest.raises(sr.SymrecError, match=message):
        sr.distribution(text)


def test_multivariate_mixture_and_kernel_density_moments():
    components = [sr.MultivariateNormal(centre, [[1, 0], [0, 4]]) for centre in ([0, 0], [2, 4])]
    for density in sr.Mixture(["1/2", "1/2"], components), sr.KernelDensity([[0, 0], [2, 4]], bandwidth=[1, 2]):
        assert (list(density.mean), density.covariance.tolist()) == ([1, 2], [[2, 2], [2, 8]])
