"""The bounds of the "estimated" and "statistical" methods cover the true values of random problems.

SYMREC_SEEDS sets the number of problems for each test, and ``pytest -s`` prints the counts.
"""

import os

import numpy as np
import pytest
from scipy import stats

import symrec as sr
from tests.risk import oracles

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "2")))
QUASI_MONTE_CARLO = "quasi-monte-carlo"
SAMPLING_OPTIONS = {"tolerance": 0.01, "max_samples": 2**17}
IRRELEVANT_FEATURES = ["Normal(0, 1)", "Bernoulli(1/3)", "Cauchy(0, 1)", "Gamma(1/2, 1)", "Poisson(3)"]


def check_coverage(generate_cases, oracle_error=1e-13):
    """``generate_cases(generator, seed)`` yields (estimate, true value). A 99% interval may miss 1% of the time."""
    count, misses = 0, []
    for seed in SEEDS:
        for estimate, expected in generate_cases(np.random.default_rng(seed), seed):
            count += 1
            if not abs(float(estimate) - expected) <= estimate.bound + oracle_error:
                misses.append((seed, estimate, expected))
    print(f"{len(misses)} misses in {count} estimates", *misses, sep="\n")
    assert all(estimate.guarantee == "statistical" for _, estimate, _ in misses)
    # The estimates of one seed may share samples, so their misses count once.
    assert len({seed for seed, _, _ in misses}) <= stats.binom.ppf(0.99, count, 0.01)
    assert all(abs(float(estimate) - expected) < 3 * estimate.bound + oracle_error for _, estimate, expected in misses)


def list_embeddings(references, seed):
    """Return the densities alone, before an irrelevant feature, and after it."""
    irrelevant = IRRELEVANT_FEATURES[seed % len(IRRELEVANT_FEATURES)]
    embedded = ([sr.Independent([f.text, irrelevant][::order]) for f in references] for order in (1, -1))
    return [[f.text for f in references], *embedded]


def embed_elliptical(family, mean, covariance, features, *shape):
    """``features`` orders the two given features (0, 1) and an irrelevant one (2)."""
    padded = np.eye(3)
    padded[:2, :2] = covariance
    return family(np.append(mean, 0)[features], padded[np.ix_(features, features)], *shape)


@pytest.mark.parametrize("method", [QUASI_MONTE_CARLO, "monte-carlo"])
@pytest.mark.slow
def test_sampled_bayes_error(method):
    def generate_cases(generator, seed):
        references = [oracles.draw_density(generator) for _ in range(2 + seed % 2)]
        prior_texts, priors = oracles.draw_priors(generator, len(references))
        expected = oracles.compute_bayes_error(references, priors)
        for index, densities in enumerate(list_embeddings(references, seed)):
            problem = sr.Problem(densities, prior_texts)
            yield sr.bayes_error(problem, method=method, seed=3 * seed + index, **SAMPLING_OPTIONS), expected

    check_coverage(generate_cases)


@pytest.mark.slow
@pytest.mark.parametrize("method", [QUASI_MONTE_CARLO, "monte-carlo"])
def test_sampled_error_components_of_a_function_rule(method):
    def generate_cases(generator, seed):
        first, second = references = [oracles.draw_density(generator) for _ in range(2)]
        low = oracles.draw_decimal(generator, -1, 2)
        high = round(low + 10 ** generator.uniform(-2, 0.5), 2)
        index = 1 + seed % 2
        functions = [f"{low} - x{index}", f"x{index} - {high}"]
        rule = sr.function_rule(functions, "one-against-rest", features=["x1", "x2"])
        problem = sr.Problem(list_embeddings(references, seed)[index])
        error = sr.error_rate(rule, problem, method=method, seed=seed, **SAMPLING_OPTIONS)
        yield error, (1 - first.cdf(high) + second.cdf(low)) / 2
        yield error.delta, second.cdf(low)
        yield error.undecided, sum(f.cdf(high) - f.cdf(low) for f in references) / 2

    check_coverage(generate_cases)


def test_sampled_error_of_several_relevant_features():
    def generate_cases(generator, seed):
        # With a common scale in each class, the sum of the features is a sufficient statistic.
        shapes = generator.uniform(0.5, 4, 3 + seed % 3).round(1)
        scales = 1, oracles.draw_decimal(generator, 1.05, 4)
        sums = [oracles.create_reference("", stats.gamma(shapes.sum(), scale=scale)) for scale in scales]
        problem = sr.Problem([sr.Independent([sr.Gamma(shape, scale) for shape in shapes]) for scale in scales])
        yield (
            sr.bayes_error(problem, seed=seed, **SAMPLING_OPTIONS),
            oracles.compute_bayes_error(sums, np.array([0.5, 0.5])),
        )

    check_coverage(generate_cases)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["quadrature", QUASI_MONTE_CARLO])
def test_quadratic_rules_on_normal_classes(method):
    def generate_cases(generator, seed):
        parameters = [oracles.draw_normal_parameters(generator, [0.3, 1, 4][seed % 3]) for _ in range(2)]
        (m1, c1), (m2, c2) = parameters
        p1, p2 = np.linalg.inv(c1), np.linalg.inv(c2)
        log_determinant = np.log(np.linalg.det(c2) / np.linalg.det(c1))
        bayes = p2 - p1, 2 * (p1 @ m1 - p2 @ m2), m2 @ p2 @ m2 - m1 @ p1 @ m1 + log_determinant
        a, b, c, d, e, f = generator.normal(size=6).round(2) + 0.005
        random_quadric = np.array([[a, b], [b, c]]), np.array([d, e]), f
        expected = [
            oracles.compute_quadric_probability(m1, c1, *quadric) / 2
            + oracles.compute_quadric_probability(m2, c2, *(-part for part in quadric)) / 2
            for quadric in (bayes, random_quadric)
        ]
        for index, features in enumerate([[0, 1], [1, 0], [1, 2, 0]]):
            problem = sr.Problem([embed_elliptical(sr.MultivariateNormal, *pair, features) for pair in parameters])
            x, y = (problem.features[features.index(feature)] for feature in (0, 1))
            text = f"{a:.3f}*{x}^2 + 2*({b:.3f})*{x}*{y} + ({c:.3f})*{y}^2 + ({d:.3f})*{x} + ({e:.3f})*{y} + ({f:.3f})"
            rules = sr.bayes_rule(problem), sr.function_rule(text, features=problem.features)
            for rule, true_error in zip(rules, expected, strict=True):
                error = sr.error_rate(rule, problem, method=method, seed=3 * seed + index, **SAMPLING_OPTIONS)
                # As a ratio, so that the oracle's error is relative.
                yield scale_estimate(error, 1 / true_error), 1

    check_coverage(generate_cases, oracle_error=1e-11)


def scale_estimate(estimate, factor):
    return sr.Estimate(estimate.ball * factor, guarantee=estimate.guarantee, method=estimate.method)


@pytest.mark.slow
def test_sampled_error_of_several_elliptical_classes():
    def generate_cases(generator, seed):
        # The classes are normal mixtures or Pearson classes that differ along one oblique direction only.
        means = np.sort(generator.uniform(0, [4, 12][seed % 2], 3)).round(1) + np.arange(3) / 10
        root = np.tril(generator.integers(-2, 3, (3, 3)), -1) + np.eye(3)
        if seed % 3:
            deviations = generator.uniform(0.4, 2, 3).round(1)
            marginals = [stats.norm(*pair) for pair in zip(means, deviations, strict=True)]
            densities = [
                sr.MultivariateNormal(mean * root[:, 0], root @ np.diag([deviation**2, 1, 1]) @ root.T)
                for mean, deviation in zip(means, deviations, strict=True)
            ]
        else:
            df = int(generator.integers(3, 12))
            marginals = [stats.t(df, mean, np.sqrt(1 - 2 / df)) for mean in means]
            densities = [sr.PearsonVII(mean * root[:, 0], root @ root.T, (df + 3) / 2) for mean in means]
        references, priors = [oracles.create_reference("", f) for f in marginals], np.full(3, 1 / 3)
        error = sr.bayes_error(sr.Problem(densities), seed=seed, **SAMPLING_OPTIONS)
        yield error, oracles.compute_bayes_error(references, priors)
        yield error.confusion[1][0], oracles.compute_confusion(references, priors)[1, 0]

    check_coverage(generate_cases)


@pytest.mark.slow
def test_univariate_quadrature():
    def generate_cases(generator, seed):
        references = [oracles.draw_density(generator, allow_mixture=False) for _ in range(2)]
        prior_texts, priors = oracles.draw_priors(generator, 2)
        problem = sr.Problem([f.text for f in references], prior_texts)
        yield sr.bayes_error(problem, 8, method="quadrature"), oracles.compute_bayes_error(references, priors)

    check_coverage(generate_cases, oracle_error=1e-12)


def draw_kernel_estimate(generator, sample_count):
    samples = (generator.standard_t(3, sample_count) + generator.uniform(0, 2)).round(2)
    bandwidth = round(10 ** generator.uniform(-1.3, 0), 2)
    kernels = stats.norm(samples, bandwidth)
    grid = np.unique(np.round(np.add.outer(samples / bandwidth, np.arange(-8, 9))))
    reference = oracles.Reference(
        "",
        lambda x: kernels.pdf(np.asarray(x)[..., None]).mean(axis=-1),
        lambda x: kernels.cdf(np.asarray(x)[..., None]).mean(axis=-1),
        bandwidth * np.add.outer(grid, np.arange(40) / 40).ravel(),
    )
    return sr.KernelDensity(samples, bandwidth), reference


def test_kernel_estimates():
    def generate_cases(generator, seed):
        densities, references = zip(*(draw_kernel_estimate(generator, 85) for _ in range(2)), strict=True)
        prior_texts, priors = oracles.draw_priors(generator, 2)
        expected = oracles.compute_bayes_error(references, priors)
        yield sr.bayes_error(sr.Problem(densities, prior_texts)), expected
        embedded = [sr.Independent([f, "Bernoulli(1/3)"][:: (-1) ** seed]) for f in densities]
        yield sr.bayes_error(sr.Problem(embedded, prior_texts), seed=seed, **SAMPLING_OPTIONS), expected

    check_coverage(generate_cases)


@pytest.mark.parametrize("method", [QUASI_MONTE_CARLO, "monte-carlo"])
def test_series_estimates(method):
    axis = (np.arange(600) + 0.5) / 300 - 1
    legendre = np.polynomial.legendre

    def evaluate_series(samples, degree):
        first, second = (legendre.legvander(column, degree) * (np.arange(degree + 1) + 0.5) for column in samples.T)
        is_within_degree = np.add.outer(np.arange(degree + 1), np.arange(degree + 1)) <= degree
        return legendre.leggrid2d(axis, axis, first.T @ second / len(samples) * is_within_degree)

    def generate_cases(generator, seed):
        degree = 1 + seed % 4
        samples = [2 * generator.beta(*generator.uniform(1, 4, (2, 2)), (30, 2)) - 1 for _ in range(2)]
        first, second = (np.maximum(evaluate_series(class_samples, degree), 0) for class_samples in samples)
        expected = (first[second > first].sum() / first.sum() + second[first >= second].sum() / second.sum()) / 2
        for order in (1, -1):
            points, labels = np.vstack(samples)[:, ::order], np.repeat(["a", "b"], 30)
            problem = sr.fit(points, labels, family="series", degree=degree, interval=(-1, 1))
            yield sr.bayes_error(problem, method=method, seed=2 * seed + (order < 0), **SAMPLING_OPTIONS), expected

    check_coverage(generate_cases, oracle_error=2e-5)


def test_enumeration():
    def generate_cases(generator, seed):
        rates, probabilities = generator.uniform(0.5, 8, 2).round(1), generator.uniform(0.1, 0.9, 2).round(2)
        masses = [
            np.outer(stats.poisson.pmf(np.arange(80), rate), stats.binom.pmf(np.arange(6), 5, probability))
            for rate, probability in zip(rates, probabilities, strict=True)
        ]
        pairs = [
            [sr.Poisson(rate), sr.Binomial(5, probability)]
            for rate, probability in zip(rates, probabilities, strict=True)
        ]
        for classes in (pairs, [pair[::-1] for pair in pairs], [["Bernoulli(1/3)", *pair] for pair in pairs]):
            yield sr.bayes_error(sr.Problem(map(sr.Independent, classes))), np.minimum(*masses).sum() / 2

    check_coverage(generate_cases)


@pytest.mark.slow
def test_sampled_widths():
    def generate_cases(generator, seed):
        if seed % 2:
            references = [oracles.draw_density(generator) for _ in range(3)]
        else:
            shape, scale = oracles.draw_decimal(generator, 1, 5), round(1 + 10 ** generator.uniform(-5, -1), 6)
            references = [
                oracles.create_reference(f"Gamma({shape}, {s})", stats.gamma(shape, 0, s)) for s in (1, scale)
            ]
        expected = oracles.compute_width(references)
        for index, densities in enumerate(list_embeddings(references, seed)):
            yield (
                sr.cluster_width(densities, method=QUASI_MONTE_CARLO, seed=3 * seed + index, **SAMPLING_OPTIONS),
                expected,
            )

    check_coverage(generate_cases)


@pytest.mark.slow
def test_sampled_affinities_and_chernoff_distances():
    def generate_cases(generator, seed):
        references = [oracles.draw_density(generator) for _ in range(2)]
        coefficient = oracles.create_chernoff_coefficient(*references)
        embeddings = list_embeddings(references, seed)
        for index, densities in enumerate(embeddings):
            yield (
                sr.affinity(densities, [0.3, 0.7], method=QUASI_MONTE_CARLO, seed=3 * seed + index, **SAMPLING_OPTIONS),
                coefficient(0.3),
            )
        if coefficient(0.5) > 0.05:
            distance = sr.chernoff_distance(
                *embeddings[seed % 3], method=QUASI_MONTE_CARLO, seed=seed, **SAMPLING_OPTIONS
            )
            yield distance, oracles.maximize_distance(coefficient)

    check_coverage(generate_cases, oracle_error=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["quadrature", QUASI_MONTE_CARLO])
def test_affinities_of_pearson_classes(method):
    points, weights = oracles.create_bivariate_grid(700)

    def generate_cases(generator, seed):
        parameters = [oracles.draw_normal_parameters(generator, 1) for _ in range(2)]
        parameters = [(mean, covariance + np.eye(2)) for mean, covariance in parameters]
        dfs = generator.integers(3, 15, 2).tolist()
        pairs = list(zip(parameters, dfs, strict=True))
        f, g = (stats.multivariate_t(mean, cov * (1 - 2 / df), df).logpdf(points) for (mean, cov), df in pairs)
        expected = weights @ np.exp(0.3 * f + 0.7 * g)
        for index, features in enumerate([[0, 1], [1, 0]]):
            densities = [embed_elliptical(sr.PearsonVII, *pair, features, df / 2 + 1) for pair, df in pairs]
            yield sr.affinity(densities, [0.3, 0.7], method=method, seed=2 * seed + index, **SAMPLING_OPTIONS), expected

    check_coverage(generate_cases, oracle_error=1e-12)


@pytest.mark.slow
def test_roc_areas():
    def generate_cases(generator, seed):
        references = [oracles.draw_density(generator) for _ in range(2)]
        expected = oracles.compute_roc_area(*references)
        for order in (1, -1):
            yield sr.roc(sr.Problem([f.text for f in references[::order]])).area, expected

    check_coverage(generate_cases, oracle_error=1e-10)


@pytest.mark.slow
def test_widths_in_density_clustering():
    def generate_cases(generator, seed):
        references = [oracles.draw_density(generator) for _ in range(11)]
        tree = sr.cluster.hierarchical([f.text for f in references])
        yield tree.heights[-1], oracles.compute_width(references)

    check_coverage(generate_cases, oracle_error=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("template", ["Poisson({0}*{1})", "Beta({0}, {1})"])
def test_sampled_distances_between_densities_that_rarely_differ(template):
    def generate_cases(generator, seed):
        rarity = float(f"{10 ** generator.uniform(-7, -2):.1e}")
        densities = [template.format(rarity, factor) for factor in (1, 2)]
        embedded = [sr.Independent([f, "Normal(0, 1)"][:: (-1) ** seed]) for f in densities]
        yield (
            sr.l1_distance(*embedded, method=QUASI_MONTE_CARLO, seed=seed, **SAMPLING_OPTIONS),
            float(sr.l1_distance(*densities, 6)),
        )

    check_coverage(generate_cases)


def test_univariate_quadrature_accounts_for_a_peak_between_its_nodes():
    density = sr.distribution("Mixture([1/2, 1/2], [Uniform(0, 1), Normal(0.37, 1e-9)])")
    vars(density)["landmarks"] = (0.0, 1.0)
    error = sr.error_rate(sr.function_rule("x - 1/2"), sr.Problem([density, "Uniform(-1, 0)"]), 3, method="quadrature")
    assert abs(error.value - 3 / 8) < error.bound < 0.3


@pytest.mark.slow
def test_a_kernel_estimate_against_an_oscillating_density():
    samples, x = np.linspace(-1, 1, 171), (np.arange(10**6) + 0.5) / 10**6
    nodes = np.linspace(0, 1, 101)
    kernel_pdf = np.interp(x, nodes, stats.norm.pdf(nodes[:, None], samples, 40).mean(axis=1))
    expected = np.minimum(kernel_pdf, 1 + np.cos(2 * np.pi * 30 * x)).mean() / 2
    error = sr.bayes_error(sr.Problem([sr.KernelDensity(samples, 40), sr.Density("1 + cos(2*pi*30*x)", 0, 1)]))
    assert abs(error.value - expected) < error.bound + 1e-8
