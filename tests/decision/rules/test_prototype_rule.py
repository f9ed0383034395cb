import os
import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy.stats import norm
from sklearn.neighbors import KNeighborsClassifier

import symrec as sr

COVARIANCE = [[2, 1, 0], [1, 2, 0], [0, 0, 5]]
SKLEARN_METRICS = {
    "euclidean": {},
    "city-block": {"metric": "manhattan"},
    "maximum": {"metric": "chebyshev"},
    "cosine": {"metric": "cosine"},
    "mahalanobis": {"metric": "mahalanobis", "metric_params": {"VI": np.linalg.inv(COVARIANCE)}},
    "tanimoto": {"metric": lambda x, z: 1 - x @ z / (x @ x + z @ z - x @ z)},
}


@pytest.mark.slow
@pytest.mark.parametrize("neighbours", [1, 4])
@pytest.mark.parametrize("measure", SKLEARN_METRICS)
def test_agrees_with_scikit_learn(measure, neighbours, tmp_path):
    generator = np.random.default_rng(1)
    prototypes, labels, points = generator.normal(size=(24, 3)), np.arange(24) % 3, generator.normal(size=(100, 3))
    covariance = COVARIANCE if measure == "mahalanobis" else None
    rule = sr.prototype_rule(prototypes, labels, measure=measure, neighbours=neighbours, covariance=covariance)
    reference = KNeighborsClassifier(neighbours, algorithm="brute", **SKLEARN_METRICS[measure]).fit(prototypes, labels)
    assert sr.classifier(rule)(points).tolist() == reference.predict(points).tolist()
    assert rule.at(points[0].round(2)).decision == reference.predict(points[:1].round(2))[0]
    sr.save(rule, tmp_path / "rule.toml")
    assert sr.load(tmp_path / "rule.toml") == rule == pickle.loads(pickle.dumps(rule))
    assert "prototype" in sr.render(rule)


@pytest.mark.parametrize("dimension", [1, 2])
@pytest.mark.parametrize("neighbours", [1, 2, 3, 5])
def test_classifier_and_exact_rule_break_ties_identically(dimension, neighbours):
    generator = np.random.default_rng(neighbours)
    prototypes = generator.integers(0, 6, (12, dimension)).tolist()
    rule = sr.prototype_rule(prototypes, generator.permutation(12) % 3, neighbours=neighbours)
    points = generator.integers(-2, 14, (40, dimension)) / 2
    assert sr.classifier(rule).labels(points).tolist() == [rule.at(point).decision for point in points]


@pytest.mark.slow
@pytest.mark.parametrize("neighbours", [1, 15])
@pytest.mark.parametrize("measure", ["euclidean", "city-block", "mahalanobis"])
@pytest.mark.parametrize(("sample_count", "dimension"), [(2000, 2), (200, 2), (500, 1), (2500, 1)])
def test_rare_first_class_does_not_win_ties_on_binary_features(sample_count, dimension, measure, neighbours):
    generator = np.random.default_rng(0)
    samples, labels = generator.integers(0, 2, (sample_count, dimension)), generator.random(sample_count) > 0.05
    rule = sr.train(samples, labels.astype(int), "nearest-neighbours", neighbours=neighbours, measure=measure)
    assert sr.classifier(rule)(samples).all()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYMREC_SEEDS", "8"))))
def test_tied_votes_are_the_mean_over_all_orders_of_the_samples(seed):
    generator = np.random.default_rng(seed)
    dimension, neighbours = 1 + seed % 2, int(generator.integers(1, 5))
    samples, labels = generator.integers(0, 3, (6, dimension)), generator.permutation([0, 1, 1, 2, 2, 2])
    rule = sr.prototype_rule(samples, labels, classes=[0, 1, 2], neighbours=neighbours)
    points, orders = generator.integers(-1, 6, (12, dimension)) / 2, np.array(list(permutations(range(6))))
    expected = []
    for point in points:
        ranks = np.argsort(((samples - point) ** 2).sum(axis=1)[orders], kind="stable")[:, :neighbours]
        expected.append(np.bincount(labels[np.take_along_axis(orders, ranks, axis=1)].ravel()).argmax())
    assert sr.classifier(rule)(points).tolist() == [rule.at(point).decision for point in points] == expected


def test_univariate_boundaries_with_several_prototypes():
    rule = sr.prototype_rule({"a": [[0], [10]], "b": "sqrt(2)"})
    assert rule.boundaries == (sp.sqrt(2) / 2, 5 + sp.sqrt(2) / 2)
    assert sr.prototype_rule({"a": [0, 10], "b": [4]}, features=["length"]).boundaries == (2, 7)


def test_symbolic_bisector_and_its_error():
    rule = sr.prototype_rule([["m", 0], [0, 0]])
    assert str(rule.decision_function("H1", "H2")) == "-m**2/2 + m*x1"
    problem = sr.Problem([sr.MultivariateNormal(mean, np.eye(2)) for mean in ([2, 0], [0, 0])])
    assert float(sr.error_rate(sr.substitute(rule, m=2), problem)) == pytest.approx(norm.cdf(-1), rel=1e-13)


def test_nearest_neighbour_error_matches_empirical_rate():
    generator = np.random.default_rng(0)
    problem = sr.Problem([sr.MultivariateNormal(mean, np.eye(2)) for mean in ([2, 0], [0, 0])])
    samples = [density.sample(20_020, generator) for density in problem.densities]
    rule = sr.prototype_rule({"H1": samples[0][:20], "H2": samples[1][:20]}, neighbours=3)
    empirical_error = np.mean(
        [sr.classifier(rule)(points[20:]) != true_class for true_class, points in enumerate(samples)]
    )
    assert float(sr.error_rate(rule, problem, tolerance=0.02)) == pytest.approx(empirical_error, abs=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.prototype_rule({"a": [0, 1], "b": [1, 2, 3]}), r"\[2, 3\] coordinates"),
        (lambda: sr.prototype_rule([[0, 1], [1]]), "all of one length"),
        (lambda: sr.prototype_rule([[0, 1]]), "two classes"),
        (lambda: sr.prototype_rule([[0.0, 1], [np.nan, 2]]), "Row 2"),
        (lambda: sr.prototype_rule([0, 1], "abc"), "3 labels"),
        (lambda: sr.prototype_rule([0, 1], neighbours=3), "among 2 prototypes"),
        (lambda: sr.prototype_rule([0, 1], measure="mahalanobis"), "covariance="),
        (lambda: sr.prototype_rule([[0, 0], [1, 1]], measure="cosine"), "Prototype 1 is 0"),
        (lambda: sr.classifier(sr.prototype_rule([0, 1])).posteriors([0.2]), "no posteriors"),
        (lambda: sr.prototype_rule([0, 1], neighbours=2).decision_function("H1", "H2"), "vote"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(sr.SymrecError, match=message):
        call()


def test_named_coordinates_and_rows_are_matched_by_name():
    expected = sr.prototype_rule({"a": [3.0, 0.0], "b": [1.0, 5.0]}, features=["length", "width"])
    table = pd.DataFrame({"width": [5.0, 0.0], "length": [1.0, 3.0]}, index=["b", "a"])
    assert sr.prototype_rule(table, classes=["a", "b"], features=["length", "width"]) == expected
    assert sr.prototype_rule({"a": {"length": 3.0, "width": 0.0}, "b": table.loc["b"]}) == expected
    assert sr.prototype_rule({"a": table[["length", "width"]][1:], "b": table[:1]}) == expected
    with pytest.raises(sr.SymrecError, match="a set"):
        sr.prototype_rule(table, {"a", "b"})


def test_symbols_with_same_name_are_unified():
    a = sp.Symbol("a")
    rule = sr.prototype_rule([[a, 0], ["a", 1]], measure="mahalanobis", covariance=[["a", 0], [0, 1]])
    assert rule.free_symbols == {a}
    assert rule.decision_function("H1", "H2") == sp.S.Half - rule.variables[1]


def test_exact_ties_go_to_the_earlier_class_despite_rounding():
    points = np.random.default_rng(0).uniform(0, 9, (200, 2))
    assert not sr.classifier(sr.prototype_rule([[1, 7], [3, 21]], measure="cosine"))(points).any()
    rule = sr.prototype_rule([[0, 3], [-2, 0]], measure="mahalanobis", covariance=[[4, 1], [1, 4]])
    on_bisector = [[-2 + 2 * step, 2 - step] for step in range(-20, 20)]
    assert {rule.at(point).decision for point in on_bisector[::13]} == {"H1"}
    assert not sr.classifier(rule)(on_bisector).any()
