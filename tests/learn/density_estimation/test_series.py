import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.polynomial import legendre
from sklearn.datasets import load_breast_cancer, load_iris

import symrec as sr
from symrec.learn import SeriesDensity

GENERATOR = np.random.default_rng(5)
LABELS = np.arange(200) % 2
BIVARIATE_POINTS = np.clip(GENERATOR.normal(size=(200, 2)) * 0.3 + 0.4 * LABELS[:, None] - 0.2, -0.99, 0.99)


def fit_numpy_reference(samples, degree):
    norms = 2 / (2 * np.arange(degree + 1) + 1)
    means = legendre.legvander2d(*samples.T, [degree, degree]).mean(axis=0).reshape(degree + 1, -1)
    return lambda points: legendre.legval2d(*points.T, means / np.outer(norms, norms))


def test_least_squares_agrees_with_numpy(tmp_path):
    problem = sr.fit(
        BIVARIATE_POINTS, LABELS, family="series", degree=4, truncation="maximum", interval=(-1, 1), priors=[0.4, 0.6]
    )
    points = GENERATOR.uniform(-1, 1, (3000, 2))
    values = np.array([fit_numpy_reference(BIVARIATE_POINTS[index == LABELS], 4)(points) for index in range(2)]).T
    assert problem.densities[0].pdf(points) == pytest.approx(values[:, 0], abs=1e-12)
    assert float(problem.densities[1].pdf(["1/2", 0])) == pytest.approx(problem.densities[1].pdf([0.5, 0.0]))
    rule = sr.bayes_rule(problem)
    classify, positive = sr.classifier(rule), np.maximum(values, 0) * [0.4, 0.6]
    assert classify(points).tolist() == (values * [0.4, 0.6]).argmax(axis=1).tolist()
    with np.errstate(invalid="ignore"):
        assert classify.posteriors(points) == pytest.approx(positive / positive.sum(axis=1)[:, None], nan_ok=True)
    assert classify.labels([[0, 1.01]]).tolist() == [None]
    for model in problem, rule:
        sr.save(model, tmp_path / "model.toml")
        assert sr.load(tmp_path / "model.toml") == model == pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("method", [None, "monte-carlo"])
def test_bivariate_error_is_that_of_the_positive_parts(method):
    problem = sr.fit(BIVARIATE_POINTS, LABELS, family="series", degree=4, truncation="maximum", interval=(-1, 1))
    grid = np.stack(np.meshgrid(*[np.arange(-1 + 1 / 400, 1, 1 / 200)] * 2), axis=-1).reshape(-1, 2)
    values = np.array([fit_numpy_reference(BIVARIATE_POINTS[index == LABELS], 4)(grid) for index in range(2)])
    cell_masses = np.maximum(values, 0) / np.maximum(values, 0).sum(axis=1, keepdims=True)
    expected = (cell_masses[0] @ (values[1] > values[0]) + cell_masses[1] @ (values[0] >= values[1])) / 2
    error = sr.bayes_error(problem, tolerance=0.02, method=method)
    assert abs(error.value - expected) <= error.bound <= 0.02 * expected
    assert "positive part" in error.notes[-1]


def test_univariate_rule_and_error_are_exact(tmp_path):
    problem = sr.fit(["1/2", "1/2", "-1/2", 0], list("aabb"), family="series", degree=1, interval=(-1, 1))
    rule = sr.bayes_rule(problem)
    (x,) = rule.variables
    assert problem.densities[0].polynomial() == (2 + 3 * x) / 4
    assert rule.decision_function("a", "b") == 9 * x / 16
    assert rule.regions["a"] == sp.Interval(0, 1)
    # Class a has the mass 25/24 above -2/3, of which 1/6 is below 0; class b has 5/16 above 0.
    assert sr.bayes_error(problem).exact == (sp.Rational(4, 25) + sp.Rational(5, 16)) / 2
    assert rule.posterior("a").subs(x, sp.Rational(-9, 10)) == 0
    assert float(sr.l1_distance(*(density.positive_part() for density in problem.densities))) > 0.5
    sr.save(rule, tmp_path / "rule.toml")
    assert sr.load(tmp_path / "rule.toml") == rule
    assert "can be negative" in sr.render(rule)


@pytest.mark.parametrize("system", ["legendre", "hermite", "laguerre", "chebyshev", "jacobi(1, 2)"])
def test_exact_and_float_estimates_agree(system):
    samples = [[0, 1], [1, 3], [2, 2], [5, 1]]
    exact, floats = (SeriesDensity.fit(samples, exact=flag, system=system, degree=3) for flag in (True, False))
    assert list(map(float, floats.coefficients)) == pytest.approx(list(map(float, exact.coefficients)), abs=1e-14)
    assert exact.pdf([1.5, 2.0]) == pytest.approx(floats.pdf([1.5, 2.0]))
    assert sr.distribution(str(exact)) == exact


def test_degree_200_is_numerically_stable():
    samples, points = BIVARIATE_POINTS[:, 0], np.linspace(-1, 1, 101)
    problem = sr.fit(samples, LABELS, family="series", degree=200, interval=(-1, 1))
    coefficients = [legendre.legvander(samples[i == LABELS], 200).mean(axis=0) * (np.arange(201) + 0.5) for i in (0, 1)]
    values = legendre.legval(points, np.transpose(coefficients))
    assert problem.densities[0].pdf(points) == pytest.approx(values[0], abs=1e-9)
    assert sr.classifier(sr.bayes_rule(problem))(points).tolist() == values.argmax(axis=0).tolist()
    assert sr.bayes_error(problem, tolerance=0.05).guarantee == "statistical"
    assert "201 terms" in sr.render(sr.bayes_rule(problem))
    assert np.isfinite(SeriesDensity.fit(samples, system="hermite", degree=200).pdf(points)).all()


def test_default_basis_is_invariant_to_scale_and_shift():
    points, labels = load_iris(return_X_y=True)
    decisions = [
        sr.classifier(sr.bayes_rule(sr.fit(transformed, labels, family="series")))(transformed).tolist()
        for transformed in (points, points * [1e6, 1e-6, 1, 1], points + 1e8)
    ]
    assert decisions[0] == decisions[1] == decisions[2]
    assert np.mean(decisions[0] == labels) > 0.95


def test_loss_matrix_with_reject_option_minimises_risk():
    problem = sr.fit(BIVARIATE_POINTS, LABELS, family="series", degree=4, loss=[[0, 1, "1/4"], [1, 0, "1/4"]])
    values = np.array([density.pdf(BIVARIATE_POINTS) for density in problem.densities]).T
    expected = (values @ np.array(problem.loss, dtype=float)).argmin(axis=1)
    assert sr.classifier(sr.bayes_rule(problem))(BIVARIATE_POINTS).tolist() == expected.tolist()
    assert 0 < float(sr.bayes_risk(problem, tolerance=0.05)) < 0.25


def fit_series_problem(**options):
    return sr.fit(BIVARIATE_POINTS, LABELS, family="series", **{"degree": 2, **options})


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: fit_series_problem(interval=(0, 1)), "Row 1 has x1 = -0.4.*outside"),
        (lambda: fit_series_problem(system=sr.orthogonal.laguerre), "outside the interval"),
        (lambda: fit_series_problem(degree=400, truncation="maximum"), "160,801 terms.*100,000"),
        (lambda: fit_series_problem(interval=(0, 1, 2)), "one interval"),
        (lambda: sr.fit([[1, 0], [1, 1]], [0, 1], family="series"), "no range"),
        (lambda: sr.bayes_error(fit_series_problem(system="hermite")), "no finite mass"),
        (lambda: sr.bayes_error(fit_series_problem(coefficients="shortcut")), "scores, not densities"),
        (
            lambda: sr.classifier(sr.bayes_rule(fit_series_problem(coefficients="shortcut"))).posteriors(
                BIVARIATE_POINTS
            ),
            "posteriors",
        ),
        (lambda: fit_series_problem().densities[0].sample(1), "can be negative"),
        (lambda: sr.l1_distance(*fit_series_problem().densities), "negative"),
        (lambda: sr.bayes_rule(sr.Problem([SeriesDensity.fit([0, 1]), "Normal(0, 1)"])), "same basis"),
    ],
)
def test_invalid_or_unsupported_calls_raise(invalid_call, message):
    with pytest.raises(sr.SymrecError, match=message):
        invalid_call()


def test_rounded_samples_do_not_inflate_the_degree():
    labels = np.arange(400) % 2
    rounded = (np.random.default_rng(0).normal(size=400) + 2 * labels).round()
    assert 2 <= sr.fit(rounded, labels, family="series").densities[0].basis.degree <= 6


def test_the_default_basis_classifies_with_many_features():
    X, y = load_breast_cancer(return_X_y=True)
    classify = sr.classifier(sr.bayes_rule(sr.fit(X[::2], y[::2], family="series")))
    assert (classify(X[1::2]) == y[1::2]).mean() > 0.85
