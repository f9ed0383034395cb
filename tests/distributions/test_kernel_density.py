import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symrec as sr

GENERATOR = np.random.default_rng(3)
UNIVARIATE_SAMPLES, MULTIVARIATE_SAMPLES = GENERATOR.normal(size=30), GENERATOR.normal(size=(60, 3)) * [1, 100, 0.01]


def test_univariate_estimate_matches_scipy():
    density, reference = sr.KernelDensity(UNIVARIATE_SAMPLES), stats.gaussian_kde(UNIVARIATE_SAMPLES, "silverman")
    points = np.array([-2.0, 0.1, 3.0, 60.0])
    assert density.log_pdf(points) == pytest.approx(reference.logpdf(points), rel=1e-12)
    assert density.cdf(0.3) == pytest.approx(reference.integrate_box_1d(-np.inf, 0.3), rel=1e-12)
    assert density.sf(density.quantile(0.9)) == pytest.approx(0.1)
    assert float(density.variance) == pytest.approx(UNIVARIATE_SAMPLES.var() + reference.covariance[0, 0])
    assert float(density.pdf("1/2")) == pytest.approx(reference(0.5)[0], rel=1e-12)
    assert stats.kstest(density.sample(2000), density.cdf).pvalue > 0.001
    assert density.pdf(np.array([np.inf, np.nan])) == pytest.approx([0, np.nan], nan_ok=True)


def test_multivariate_estimate_is_the_product_kernel():
    density = sr.KernelDensity(MULTIVARIATE_SAMPLES)
    bandwidths = MULTIVARIATE_SAMPLES.std(axis=0, ddof=1) * (4 / 300) ** (1 / 7)
    expected = (
        stats.norm.pdf(MULTIVARIATE_SAMPLES[:5, None], MULTIVARIATE_SAMPLES, bandwidths).prod(axis=2).mean(axis=1)
    )
    assert density.pdf(MULTIVARIATE_SAMPLES[:5]) == pytest.approx(expected, rel=1e-12)
    assert float(density.pdf([0, 0, 0])) == pytest.approx(density.pdf([0.0, 0.0, 0.0]), rel=1e-12)


@pytest.mark.parametrize("rule", ["normal-reference", "cross-validated"])
def test_bandwidth_is_scale_equivariant_and_translation_invariant(rule):
    bandwidths = sr.KernelDensity(MULTIVARIATE_SAMPLES, rule).bandwidth_array
    assert sr.KernelDensity(MULTIVARIATE_SAMPLES * 0.01, rule).bandwidth_array == pytest.approx(bandwidths * 0.01)
    assert sr.KernelDensity(MULTIVARIATE_SAMPLES + 1e8, rule).bandwidth_array == pytest.approx(bandwidths, rel=1e-5)


def test_cross_validation_resolves_narrow_modes_in_rounded_data():
    samples = np.concatenate([GENERATOR.normal(-10, 1, 150), GENERATOR.normal(10, 1, 150)])
    assert 0.2 < sr.KernelDensity(samples, "cross-validated").bandwidth_array[0] < 0.8
    assert 0.2 < sr.KernelDensity(np.tile(samples.round(1), 2), "cross-validated").bandwidth_array[0] < 0.9


def test_exact_samples_give_exact_bandwidths():
    density = sr.KernelDensity([0, 1, 5])
    assert density.bandwidth == (sp.sqrt(7) * sp.Rational(4, 9) ** sp.Rational(1, 5),)
    assert sr.distribution(str(density)) == density
    assert sr.substitute(sr.KernelDensity([0, 1], "h"), h=2) == sr.KernelDensity([0, 1], 2)


def test_bayes_error_l1_distance_and_serialisation(tmp_path):
    f, g = sr.KernelDensity(UNIVARIATE_SAMPLES), sr.KernelDensity(UNIVARIATE_SAMPLES[:20] * 0.7 + 1)
    grid = np.linspace(-8, 8, 100_001)
    overlap = integrate.trapezoid(np.minimum(f.pdf(grid), g.pdf(grid)), grid)
    problem = sr.Problem([f, g])
    assert float(sr.bayes_error(problem)) == pytest.approx(overlap / 2, rel=1e-7)
    assert float(sr.l1_distance(f, g)) == pytest.approx(2 - 2 * overlap, rel=1e-7)
    for model in problem, sr.fit(MULTIVARIATE_SAMPLES, np.arange(60) % 2, family="kernel"):
        sr.save(model, tmp_path / "model.toml")
        assert sr.load(tmp_path / "model.toml") == model == pickle.loads(pickle.dumps(model))


@pytest.mark.slow
def test_error_rates_with_many_univariate_samples():
    generator = np.random.default_rng(0)
    densities = [sr.KernelDensity(generator.normal(centre, 1, 3000)) for centre in (0, 1, 1.2)]
    grid = np.linspace(-6, 7, 5001)
    expected = 1 - integrate.trapezoid(np.max([density.pdf(grid) for density in densities], axis=0), grid) / 3
    problem = sr.Problem(densities)
    error = sr.bayes_error(problem)
    assert float(error) == pytest.approx(expected, rel=1e-6)
    assert error.bound < 1e-9
    misclassified_mass = densities[0].sf(0.5) + densities[1].cdf(0.5) + densities[1].sf(1.0) + densities[2].cdf(1.0)
    assert float(sr.error_rate(sr.prototype_rule([0.25, 0.75, 1.25]), problem)) == pytest.approx(
        misclassified_mass / 3, rel=1e-9
    )


@pytest.mark.parametrize("shift", [1, 9])
def test_float_error_agrees_with_certified_error(shift):
    rounded = np.random.default_rng(1).normal(size=(2, 200)).round() * [[1], [0.7]] + [[0], [shift]]
    problem = sr.Problem(map(sr.KernelDensity, rounded))
    estimated, certified = sr.bayes_error(problem), sr.bayes_error(problem, method="formula")
    assert (estimated.guarantee, certified.guarantee) == ("estimated", "certified")
    for actual, expected in (estimated, certified), (estimated.tau, certified.tau):
        assert abs(actual.value - expected.value) <= actual.bound + expected.bound < 1e-8 * expected.value


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda: sr.KernelDensity([[0, 1], [2, 1]]), "Feature 2 is 1 in every sample"),
        (lambda: sr.fit([[0, 1], [2, 1], [0, 1], [1, 2]], list("aabb"), family="kernel"), "Class 'a'.*every sample"),
        (lambda: sr.KernelDensity([1]), "One sample"),
        (lambda: sr.KernelDensity([]), "no samples"),
        (lambda: sr.KernelDensity([0, 1], 0), "positive"),
        (lambda: sr.KernelDensity([0, 1], [1, 2]), "2 bandwidths for 1"),
        (lambda: sr.KernelDensity([0, 1], "crossvalidated"), "Did you mean"),
    ],
)
def test_invalid_arguments_raise(operation, message):
    with pytest.raises(sr.SymrecError, match=message):
        operation()
