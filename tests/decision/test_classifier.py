"""Classifiers of Bayes rules on both back ends, compared with direct evaluation of the densities."""

import math
import pickle

import numpy as np
import pytest
import sympy as sp
from scipy.special import logsumexp

import symrec as sr
from symrec.decision.lowering.log_density import lower_log_density
from symrec.decision.lowering.quadratic_forms import lower_euclidean_scores
from symrec.program.operations import Features, Largest
from symrec.program.runner import Runner

MVN = sr.MultivariateNormal
IDENTITY, CORRELATED = [[1, 0], [0, 1]], [[2, 1], [1, 2]]


@pytest.fixture(params=[False, True], ids=["numpy", "native"], autouse=True)
def backend(request, monkeypatch):
    monkeypatch.setattr(Runner, "_should_load_native", lambda self, count: request.param)


def make_classifier(*densities, **options):
    return sr.classifier(sr.bayes_rule(sr.Problem(densities, **options)))


def format_independent(*parts):
    return f"Independent([{', '.join(parts)}])"


PROBLEMS = {
    "quadratic": [MVN([0, 0], IDENTITY), MVN([1, 2], CORRELATED), MVN([-1, 1], [[3, -1], [-1, 1]])],
    "linear": [MVN([0, 0], CORRELATED), MVN([1, 2], CORRELATED), MVN([-1, 1], CORRELATED)],
    "partly shared": [
        MVN([0, 0], CORRELATED),
        MVN([1, 0], CORRELATED),
        MVN([0, 1], [[2, 0], [0, 1]]),
        MVN([0, 2], IDENTITY),
    ],
    "pearson": [sr.PearsonVII([0, 0], CORRELATED, 3), sr.PearsonII([1, 1], IDENTITY, "3/2"), MVN([2, 0], IDENTITY)],
    "bounded": [sr.PearsonII([0, 0], CORRELATED, 1), sr.PearsonII([3, 1], IDENTITY, 2)],
    "dirichlet": [sr.Dirichlet([2, 3, 4]), sr.Dirichlet(["1/2", 1, 2]), sr.Dirichlet([5, 3, 1])],
    "mixtures": [sr.Mixture([0.3, 0.7], [MVN([0, 0], IDENTITY), MVN([3, 3], CORRELATED)]), MVN([1, 1], CORRELATED)],
    "independent": [
        format_independent("Laplace(0, 1)", "Gamma(2.5, 1)", "Beta(2, 3)", "Normal(0, 1)"),
        format_independent(
            "Laplace(1, 1)", "Weibull(1.5, 2)", "Triangular(0, 0.3, 1)", "Truncated(Normal(1, 1), -1, 5)"
        ),
        format_independent("Cauchy(0, 1)", "Rayleigh(1)", "Uniform(0.2, 1.5)", "StudentT(3, 0, 2)"),
        format_independent("Laplace(-2, 3)", "Exponential(2)", "LogNormal(0, 1)", "Normal(1, 1)"),
    ],
    "mixed features": [
        format_independent("Mixture([0.5, 0.5], [Normal(-2, 1), Exponential(1)])", "Normal(0, 1)"),
        format_independent("Normal(0, 2)", "Mixture([0.1, 0.9], [Normal(-2, 1), Normal(1, 1)])"),
    ],
    "mixture beside a normal": [
        format_independent("Mixture([0.5, 0.5], [Normal(-2, 1), Gamma(2, 1)])", "Normal(0, 1)"),
        MVN([0, 0], CORRELATED),
    ],
    "discrete": [
        format_independent("Bernoulli(0.3)", "Poisson(2)", "Binomial(5, 0.4)", "Categorical([0.2, 0, 0.8])"),
        format_independent("Bernoulli(0.6)", "Poisson(3.3)", "Binomial(7, 0.45)", "Categorical([0.1, 0.4, 0.5])"),
    ],
    "kernel": [sr.KernelDensity(np.random.default_rng(seed).normal(seed, 1, (30, 2))) for seed in range(2)],
    "line": ["Normal(5, 9)", "Gamma(3, 2)", "Mixture([0.5, 0.5], [Uniform(20, 22), Laplace(-9, 1)])"],
    "typed": ["Density(3*x^2/2, -1, 1)", "Density(c*exp(-x^4), -oo, oo)"],
    "counts": ["Poisson(3)", "Binomial(10, 0.6)"],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("losses", ["zero-one", "weighted", "reject"])
def test_classifier_agrees_with_densities(name, losses):
    k, generator = len(PROBLEMS[name]), np.random.default_rng(1)
    loss = (1 - np.eye(k)) * (1 if losses == "zero-one" else np.arange(1, k + 1)[:, None])
    loss = np.column_stack([loss, np.full(k, 0.27)]) if losses == "reject" else loss
    priors = [sp.Rational(2 * (i + 3), k * (k + 5)) for i in range(k)]
    problem = sr.Problem(PROBLEMS[name], priors=priors, loss=loss)
    points = np.concatenate([density.sample(60, generator) for density in problem.densities])
    points = np.concatenate([points, 3 * points - 1, points[:5] + 0.5]).astype(float)
    joint = np.column_stack([d.log_pdf(points) + math.log(q) for d, q in zip(problem.densities, priors, strict=True)])
    in_support = joint.max(axis=1) > -np.inf
    expected = joint[in_support] - logsumexp(joint[in_support], axis=1, keepdims=True)

    classifier = sr.classifier(sr.bayes_rule(problem))
    np.testing.assert_allclose(classifier.log_posteriors(points)[in_support], expected, rtol=1e-9, atol=1e-10)
    np.testing.assert_allclose(classifier.posteriors(points)[in_support], np.exp(expected), atol=1e-10)
    assert np.isnan(classifier.posteriors(points)[~in_support]).all()
    decisions = classifier(points)
    assert np.array_equal(decisions[in_support], (np.exp(expected) @ loss).argmin(axis=1))
    assert (decisions[~in_support] == len(problem.decisions)).all()
    assert [classifier.one(point) for point in points[::17]] == decisions[::17].tolist()


def test_posteriors_match_published_values():
    posteriors = make_classifier("Normal(-1, 1)", "Normal(0, 1)", "Normal(1, 1)").posteriors([0])
    assert posteriors[0] == pytest.approx([0.27406862, 0.45186276, 0.27406862], abs=1e-8)
    two = make_classifier("Normal(0, 1)", "Normal(2, 1)")
    assert two.log_posteriors([1000])[0, 0] == -1998
    assert two.posteriors([1000, 1e17, 1e300]).tolist() == [[0, 1]] * 3


@pytest.mark.parametrize(
    ("densities", "point", "log_odds"),
    [
        ([MVN([0, 0], CORRELATED), MVN([3, 0], CORRELATED), MVN([0, 0], [[0.5, 0], [0, 0.5]])], [1e17, 0], -2e17),
        ([MVN([0, 0], IDENTITY), MVN([0, 2], IDENTITY), MVN([5, 0], IDENTITY)], [-1e17, 0.25], 1.5),
        ([MVN([0, 0], IDENTITY), MVN([0, 0], [[1, 0], [0, 4]])], [1e17, 0], math.log(2)),
        (
            [MVN([0, 0], IDENTITY), MVN([0, 0], [[1, 0], [0, 4]]), MVN([0, 0], [[0.5, 0], [0, 9]])],
            [1e17, 0],
            math.log(2),
        ),
        ([format_independent(f"Laplace({m}, 1)", "Gamma(2, 3)") for m in (0, 1)], [1e17, 1e17], -1),
        (
            [format_independent("Exponential(1)", f"Truncated(Normal({m}, 1), 0, oo)") for m in (20, 22)],
            [1e17, 1e17],
            -2e17,
        ),
        (
            [
                format_independent(f"Mixture([{w}, 1 - {w}], [Normal(0, 1), Normal(9, 1)])", "Normal(0, 1)")
                for w in (0.5, 0.75)
            ],
            [1e17, 1e17],
            math.log(2),
        ),
        ([MVN([m, 0], IDENTITY) for m in (1e9, 1e9 + 1, 0, 1, 2)], [1e9 + 0.25, 0], 0.25),
        (
            [MVN([0, 0], IDENTITY), MVN([0, 1], [[1, 0], [0, 4]]), MVN([-1e8, -1e8], IDENTITY)],
            [0.3, 1],
            math.log(2) - 0.5,
        ),
        (
            [MVN([1e8, 0], IDENTITY), MVN([1e8, 1], [[1, 0], [0, 4]]), *[MVN([m, 0], IDENTITY) for m in range(3)]],
            [1e8, 1],
            math.log(2) - 0.5,
        ),
    ],
)
def test_log_odds_stay_accurate_at_distant_points(densities, point, log_odds):
    classifier = make_classifier(*densities)
    first, second = classifier.log_posteriors([point])[0, :2]
    assert first - second == pytest.approx(log_odds, rel=1e-12)
    assert classifier.one(point) == (0 if log_odds > 0 else 1)


def test_improbable_class_breaks_loss_tie():
    classifier = make_classifier(MVN([0, 0], IDENTITY), MVN([2, 0], IDENTITY), loss=[[0, 0], [1, 0]])
    assert classifier([[-1e6, 0], [0, 0]]).tolist() == [1, 1]
    bounded = make_classifier(
        sr.PearsonII([0, 0], IDENTITY, 1), sr.PearsonII([2, 0], IDENTITY, 1), loss=[[0, 0], [1, 0]]
    )
    assert bounded([[-2, 0], [1, 0], [9, 9]]).tolist() == [0, 1, 2]


def test_ties_go_to_the_earlier_decision():
    a, b = MVN([0, 0], [[26, 33], [33, 53]]), MVN([2, 1], [[26, 33], [33, 53]])
    weights = np.linalg.solve(a.covariance_array, b.mean_array)
    on_boundary = [[1, 0.5] + t * np.round(289 * weights)[::-1] * [1, -1] / 16 for t in range(-3, 4)]
    assert not make_classifier(a, b)(on_boundary).any()
    assert not make_classifier(b, a)(on_boundary).any()
    bernoulli_densities = [format_independent(*[f"Bernoulli({p})"] * 4) for p in ("1/7", "6/7")]
    for order in (bernoulli_densities, bernoulli_densities[::-1]):
        assert not make_classifier(*order)([[1, 1, 0, 0], [0, 1, 0, 1], [0, 0, 1, 1]]).any()
    assert make_classifier(a, a, priors=[0.3, 0.7])([[0, 0], [1e30, 5]]).tolist() == [1, 1]


def test_decision_at_pole_follows_limit():
    classifier = make_classifier(
        *(format_independent(f"Gamma({a}, {b})", "Normal(0, 1)") for a, b in [(0.7, 1), (0.5, 4), (0.5, 1)])
    )
    assert classifier([[0, 1]]).tolist() == [2]
    assert classifier.posteriors([[0, 1]])[0] == pytest.approx([0, 1 / 3, 2 / 3])
    assert make_classifier("Beta(0.5, 0.5)", "Beta(0.7, 2)").posteriors([0, 1]).tolist() == [[1, 0], [1, 0]]


@pytest.mark.slow
@pytest.mark.parametrize("shapes", [(2, 3, 4, 5), (5, 5, 6, 6)])
def test_error_sum_log_density_is_accurate(shapes):
    distribution = sr.error_sum(sr.Beta(*shapes[:2], 0, "1/4"), sr.Beta(*shapes[2:], 0, "1/4"))
    points = [0.001, 0.1, 0.24, 0.26, 0.4, 0.499]
    operation = pickle.loads(pickle.dumps(lower_log_density(distribution, Features(1))))
    expected = [float(sp.log(distribution.pdf(sp.Rational(point))).evalf(30)) for point in points]
    assert Runner(operation)(points)[:, 0] == pytest.approx(expected, abs=1e-9)


def test_class_with_zero_prior_is_never_selected():
    classifier = make_classifier(MVN([0, 0], IDENTITY), MVN([2, 0], CORRELATED), priors=[0, 1])
    assert classifier([[0, 0]]).tolist() == [1]
    assert classifier.posteriors([[0, 0]]).tolist() == [[0, 1]]


@pytest.mark.parametrize("covariance", ["separate", "pooled", "diagonal"])
def test_decisions_are_invariant_to_scale_and_translation(covariance):
    from sklearn.datasets import load_iris

    points, labels = load_iris(return_X_y=True)
    transformed_points = [points, points * [1e6, 1, 1e-6, 1], points + 1e8, points * 1e-100]
    predictions = [
        sr.classifier(sr.bayes_rule(sr.fit(x, labels, covariance=covariance))).labels(x) for x in transformed_points
    ]
    assert [(predicted == labels).sum() for predicted in predictions] == [144 if covariance == "diagonal" else 147] * 4


@pytest.mark.parametrize(
    "densities",
    [
        ("Normal(5, 9)", "Normal(18, 6)"),
        ("Normal(0, 1)", "Normal(1.342, 1)"),
        ("Normal(1, 1)", "Normal(0, 1)"),
        ("Normal(0, 1)", "Normal(1, 1.000000001)"),
        ("Uniform(0.1, 0.3)", "Uniform(0.5, 0.7)"),
        ("Gamma(3, 1)", "Exponential(0.25)"),
    ],
)
def test_floats_adjacent_to_boundary_get_exact_decision(densities):
    rule = sr.bayes_rule(sr.Problem(densities))
    classifier = sr.classifier(rule)
    for boundary in rule.partition.points:
        nearest_float = float(boundary.evalf(40))
        points = (
            [math.nextafter(nearest_float, -math.inf), nearest_float, math.nextafter(nearest_float, math.inf)]
            if nearest_float
            else [-1e-300, 1e-300]
        )
        expected = []
        for point in points:
            first, second = (density.pdf(sp.Rational(point)).evalf(80) for density in rule.problem.densities)
            expected.append(2 if first == second == 0 else int(bool(second > first)))
        assert classifier(points).tolist() == [classifier.one(point) for point in points] == expected


def test_euclidean_scores_are_exact_on_grid_and_at_distant_points():
    generator = np.random.default_rng(2)
    for count in (2, 7, 40, 300):
        prototypes, points = 1e8 + generator.integers(0, 5, (count, 3)), 1e8 + generator.integers(-2, 7, (200, 3))
        expected = ((points[:, None] - prototypes) ** 2).sum(axis=2).argmin(axis=1)
        assert np.array_equal(Runner(Largest(lower_euclidean_scores(Features(3), prototypes)))(points), expected)
    assert Runner(Largest(lower_euclidean_scores(Features(1), [[0], [1]])))([1e200, -1e200]).tolist() == [1, 0]
