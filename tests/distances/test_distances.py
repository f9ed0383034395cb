import pickle
from itertools import pairwise

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize

import symrec as sr
from symrec import MultivariateNormal, Problem

DUDA = Problem([MultivariateNormal([3, 6], [[0.5, 0], [0, 2]]), MultivariateNormal([3, -2], 2 * np.eye(2))])


def is_within_bounds(a, b):
    return abs(sp.Rational(a.value) - sp.Rational(b.value)) <= a.bound + b.bound


def integrate_with_scipy(function, densities):
    densities = [sr.distribution(density) for density in densities]
    if densities[0].is_discrete:
        return function(np.array([density.pdf(np.arange(400.0)) for density in densities])).sum()
    breakpoints = [-np.inf, -3, 0, 1, 2, 3, 8, np.inf]

    def evaluate_integrand(x):
        return function(np.array([density.pdf(x) for density in densities]))

    return sum(integrate.quad(evaluate_integrand, *endpoints, epsabs=1e-11)[0] for endpoints in pairwise(breakpoints))


@pytest.mark.slow
@pytest.mark.parametrize(
    "densities",
    [
        ["Normal(0, 1)", "Normal(1, 2)", "Normal(3, 1/2)"],
        ["Gamma(5/2, 1)", "Exponential(3)", "Gamma(2, 2)"],
        ["Beta(2, 3)", "Beta(1, 4)", "Beta(7/2, 2)"],
        ["Rayleigh(1)", "Rayleigh(2)", "Rayleigh(3)"],
        ["LogNormal(0, 1)", "LogNormal(1, 1/2)", "LogNormal(0, 1/3)"],
        ["Triangular(0, 1, 3)", "Cauchy(0, 1)", "Laplace(2, 1)"],
        ["Poisson(2)", "Poisson(5)", "Poisson(3)"],
        ["Poisson(90)", "Binomial(300, 1/3)", "Poisson(95)"],
        ["Mixture([1/2, 1/2], [Poisson(1), Poisson(7)])", "Poisson(3)", "Poisson(4)"],
    ],
    ids=str,
)
def test_univariate_affinities_match_scipy(densities):
    alphas = np.array([0.2, 0.3, 0.5])
    expected = integrate_with_scipy(lambda f: np.prod(f.T**alphas, axis=-1), densities)
    assert float(sr.affinity(densities, alphas)) == pytest.approx(expected, rel=1e-7)
    root = integrate_with_scipy(lambda f: np.sqrt(f[0] * f[1]), densities[:2])
    assert float(sr.bhattacharyya_distance(*densities[:2])) == pytest.approx(-np.log(root), rel=1e-7)


@pytest.mark.slow
def test_univariate_overlap_width_and_l1_match_scipy():
    densities = ["Normal(0, 1)", "Laplace(1, 1)", "Uniform(0, 3)"]
    assert float(sr.overlap(densities)) == pytest.approx(integrate_with_scipy(min, densities), rel=1e-6)
    assert float(sr.cluster_width(densities)) == pytest.approx(integrate_with_scipy(max, densities) - 1, rel=1e-6)
    assert float(sr.l1_distance(*densities[:2])) == pytest.approx(integrate_with_scipy(np.ptp, densities[:2]), rel=1e-6)
    assert sr.cluster_width(densities[:1]).exact == sr.l1_distance(densities[0], densities[0]).exact == 0


def test_l1_distance_keeps_its_digits_under_cancellation():
    exact = sr.Estimate.from_formula(2 * sp.erf(sp.Rational(1, 10**20) / sp.sqrt(8)))
    for f, g in (("Normal(0, 1)", "Normal(1e-20, 1)"), [MultivariateNormal([m, 0], np.eye(2)) for m in (0, 1e-20)]):
        distance = sr.l1_distance(f, g)
        assert is_within_bounds(distance, exact)
        assert distance.bound < 1e-13 * distance.value


@pytest.mark.slow
@pytest.mark.parametrize("dimension", [2, 3])
def test_inclusion_and_exclusion_of_overlaps(dimension):
    generator = np.random.default_rng(dimension)
    classes = [
        MultivariateNormal(generator.normal(size=dimension), np.diag(1 + generator.random(dimension))) for _ in "abc"
    ]
    problem = Problem(dict(zip("abc", classes, strict=True)), [0.2, 0.3, 0.5])
    parts = [sr.overlap(problem, subset=subset) for subset in (["a", "b"], ["a", "c"], ["b", "c"], None)]
    error = sr.bayes_error(problem)
    residual = sum(part.value for part in parts[:3]) - parts[3].value - error.value
    assert abs(residual) <= error.bound + sum(part.bound for part in parts)


def test_rare_overlap_of_three_normals():
    means = ([0, 0], [20, 0], [10, 17])
    bivariate_overlap = sr.overlap([MultivariateNormal(mean, np.eye(2)) for mean in means])
    trivariate_overlap = sr.overlap([MultivariateNormal([*mean, 0], np.eye(3)) for mean in means], tolerance=0.02)
    assert is_within_bounds(bivariate_overlap, trivariate_overlap)
    assert trivariate_overlap.bound <= 0.02 * trivariate_overlap.value < 1e-30


def test_duda_distances_and_bounds():
    assert str(sr.bhattacharyya_distance(DUDA, digits=25).value) == "4.111571775657104877883148"
    bounds = sr.error_bounds(DUDA, digits=25)
    assert str(bounds.upper["Bhattacharyya"].value) == "0.008191002721309666843973567"
    assert str(bounds.upper["Chernoff"].value) == "0.008189916839395004506945124"
    assert float(sr.chernoff_distance(DUDA).s) == pytest.approx(0.497153418, abs=1e-7)
    assert sr.mahalanobis_distance(DUDA, squared=True).exact == 32
    assert pickle.loads(pickle.dumps(bounds)).actual.value == bounds.actual.value


@pytest.mark.slow
def test_chernoff_finds_the_best_exponent():
    pair = ["Normal(0, 1)", "Gamma(3, 1)"]
    best = optimize.minimize_scalar(
        lambda s: integrate_with_scipy(lambda f: f[0] ** s * f[1] ** (1 - s), pair), bounds=(0, 1)
    )
    distance = sr.chernoff_distance(*pair, digits=8)
    assert (float(distance), float(distance.s)) == pytest.approx((-np.log(best.fun), best.x), rel=1e-3)
    assert is_within_bounds(sr.chernoff_distance("Uniform(0, 1)", "Uniform(0, 3)"), sr.Estimate.from_formula(sp.log(3)))
    assert float(sr.chernoff_distance("Uniform(0, 1)", "Uniform(2, 3)")) == np.inf


@pytest.mark.parametrize(
    "densities",
    [
        [*DUDA.densities, MultivariateNormal([3, 2], [[3, 1], [1, 5]])],
        ["Dirichlet([2, 3, 4])", "Dirichlet([4, 1, 2])"],
        ["Independent([Laplace(0, 1), Gamma(2, 1)])", "Independent([Normal(0, 1), Gamma(3, 1)])"],
    ],
    ids=["normal", "Dirichlet", "independent"],
)
def test_multivariate_affinities_agree_with_sampling(densities):
    assert is_within_bounds(sr.affinity(densities), sr.affinity(densities, method="quasi-monte-carlo", tolerance=0.01))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_bounds_hold(seed):
    generator = np.random.default_rng(seed)
    count, dimension = 2 + seed, 1 + seed % 2 * 2
    classes = [
        MultivariateNormal(generator.normal(size=dimension).round(1), np.diag(generator.integers(1, 5, dimension)))
        for _ in range(count)
    ]
    priors = [sp.Rational(n, count * (count + 1) // 2) for n in range(1, count + 1)]
    for bounds in (sr.error_bounds(Problem(classes, priors)), sr.width_bounds(classes)):
        actual = bounds.actual
        assert all(part.value - part.bound <= actual.value + actual.bound for part in bounds.lower.values())
        assert all(part.value + part.bound >= actual.value - actual.bound for part in bounds.upper.values())
        assert "true" in sr.render(bounds, "text")


def test_symbolic_distances_and_bounds():
    distance = sr.bhattacharyya_distance("Normal(a, s)", "Normal(b, t)")
    assert is_within_bounds(
        sr.substitute(distance, a=0, b=1, s=1, t=2), sr.bhattacharyya_distance("Normal(0, 1)", "Normal(1, 2)")
    )
    bounds = sr.error_bounds(["Normal(0, 1)", "Normal(m, 1)"])
    assert sr.substitute(bounds.upper["Chernoff"].exact, m=2) == sp.exp(-sp.S.Half) / 2


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda: sr.l1_distance("Normal(0, 1)", DUDA.densities[0]), "dimension"),
        (lambda: sr.l1_distance(["Normal(0, 1)"] * 3), "between two densities"),
        (lambda: sr.overlap([]), "at least one"),
        (lambda: sr.overlap("Normal(0, 1)"), "as a list"),
        (lambda: sr.overlap(DUDA, subset=["H1", "H3"]), "Unknown class 'H3'"),
        (lambda: sr.affinity(DUDA, [0.5, 0.6]), "sum to"),
        (lambda: sr.affinity(DUDA, {0.25, 0.75}), "order"),
        (lambda: sr.affinity(DUDA, [1, 0]), "positive"),
        (lambda: sr.affinity(["Normal(0, 1)", "Cauchy(0, 1)"], method="formula"), "cannot give"),
        (lambda: sr.chernoff_distance(DUDA, s=2), "between 0 and 1"),
        (lambda: sr.mahalanobis_distance(DUDA.densities[0], [1, 2, 3]), "3 coordinates"),
        (lambda: sr.mahalanobis_distance("Cauchy(0, 1)", "Normal(0, 1)"), "Cauchy"),
    ],
)
def test_invalid_input_raises(operation, message):
    with pytest.raises(sr.SymrecError, match=message):
        operation()


def create_random_covariance(dimension, seed):
    root = np.random.default_rng(seed).normal(size=(dimension, dimension))
    return root @ root.T / dimension + np.eye(dimension) / 2


@pytest.mark.parametrize("separation", [1, 30, 1e6])
def test_scale_mixture_affinity_agrees_with_sampling(separation):
    heavy_tailed = sr.PearsonVII([0, 0, 0], create_random_covariance(3, 0), 3)
    for other in (
        sr.PearsonVII([separation, 0, 0], create_random_covariance(3, 1), 40),
        MultivariateNormal([separation, 0, 0], create_random_covariance(3, 1)),
    ):
        estimate = sr.affinity([other, heavy_tailed], [0.3, 0.7])
        assert estimate.bound < 1e-12 * estimate.value
        sampled = sr.affinity([other, heavy_tailed], [0.3, 0.7], method="quasi-monte-carlo", tolerance=0.01)
        assert is_within_bounds(estimate, sampled)
        assert sampled.bound < 0.01 * sampled.value


def test_heavy_tails_against_quadrature_in_polar_coordinates():
    f, g = sr.PearsonVII([0, 0], np.eye(2), 3), sr.PearsonVII([0, 0], 9 * np.eye(2), 7)
    root = integrate.quad(lambda r: 2 * np.pi * r * np.sqrt(f.pdf([r, 0.0]) * g.pdf([r, 0.0])), 0, np.inf, epsrel=1e-13)
    assert float(sr.bhattacharyya_distance(f, g)) == pytest.approx(-np.log(root[0]), rel=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("separation", [1e-3, 300])
def test_the_sampled_chernoff_distance(separation):
    pair = (
        sr.PearsonVII([0, 0, 0], create_random_covariance(3, 0), 4),
        sr.PearsonVII([separation, 0, 0], create_random_covariance(3, 0), 4 + separation / 50),
    )
    estimate, sampled = sr.chernoff_distance(*pair), sr.chernoff_distance(*pair, method="quasi-monte-carlo")
    assert is_within_bounds(estimate, sampled)
    assert float(sampled.s) == pytest.approx(float(estimate.s), abs=0.01)
    assert not sampled.notes


def test_bounded_supports_with_small_or_no_overlap():
    def create_pair(separation):
        return [sr.PearsonII([x, 0], np.eye(2), 2.5) for x in (0, separation)]

    f, g = create_pair(5.9)
    quarter = integrate.dblquad(
        lambda y, x: np.sqrt(f.pdf([x, y]) * g.pdf([x, y])), 2.95, 3, 0, lambda x: np.sqrt(9 - x * x), epsabs=1e-11
    )
    distance = sr.bhattacharyya_distance(f, g)
    assert abs(distance.value + np.log(4 * quarter[0])) < distance.bound < 1e-3 * distance.value
    assert sr.bhattacharyya_distance(create_pair(6)).exact == sr.chernoff_distance(create_pair(7)).exact == sp.oo


def test_far_apart_mixtures_and_triples():
    def create_mixture(x):
        return sr.Mixture([0.5, 0.5], [MultivariateNormal([x, y, 0], np.eye(3)) for y in (0, 99)])

    distance = sr.bhattacharyya_distance(create_mixture(0), create_mixture(40))
    assert abs(distance.value - 200) < distance.bound < 0.2
    f, g = (sr.PearsonVII([x, 0, 0], create_random_covariance(3, x), 5) for x in (0, 300))
    triple = sr.affinity([f, g, f], tolerance=0.01)
    assert is_within_bounds(triple, sr.affinity([f, g], ["2/3", "1/3"]))
    assert not triple.notes


@pytest.mark.parametrize("separation", [1e-6, 1, 20])
def test_sampled_widths_keep_their_relative_accuracy(separation):
    width = sr.cluster_width([MultivariateNormal([separation * n, 0, 0], np.eye(3)) for n in range(3)])
    assert is_within_bounds(width, sr.cluster_width([sr.Normal(separation * n, 1) for n in range(3)]))
    univariate_densities = [sr.Gamma(2, 1), sr.Gamma(2 + separation, 1)]
    distance = sr.l1_distance([sr.Independent([f, "Normal(0, 1)", "Normal(0, 1)"]) for f in univariate_densities])
    assert is_within_bounds(distance, sr.l1_distance(univariate_densities))
    assert not width.notes + distance.notes


def test_a_difference_in_a_small_region_stays_within_the_bound():
    univariate_densities = ["Uniform(0, 1)", "Uniform(1e-7, 1.0000001)"]
    distance = sr.l1_distance(
        [sr.Independent([f, "Normal(0, 1)", "Normal(0, 1)"]) for f in univariate_densities], max_samples=10**5
    )
    assert is_within_bounds(distance, sr.l1_distance(univariate_densities))


def test_a_labelled_mean_and_covariance_keep_one_order():
    pandas = pytest.importorskip("pandas")
    covariance = pandas.DataFrame([[1, 0], [0, 2]], index=["b", "a"], columns=["b", "a"])
    with pytest.raises(sr.SymrecError, match="different orders"):
        MultivariateNormal(pandas.Series({"a": 1, "b": 2}), covariance)
    density = MultivariateNormal(pandas.Series({"b": 1, "a": 2}), covariance)
    assert sr.mahalanobis_distance(density, [1, 0], squared=True).exact == 2


def test_bounds_for_more_pairs_than_the_group_size():
    bounds = sr.error_bounds([sr.Normal(2 * n, 1) for n in range(7)])
    assert is_within_bounds(bounds.lower["largest overlap"], sr.Estimate.from_formula(sp.erfc(1 / sp.sqrt(2)) / 7))
    roots = sum((7 - n) * sp.exp(-sp.Rational(n * n, 2)) for n in range(1, 7)) / 7
    assert bounds.upper["Bhattacharyya"].exact == roots
