import pickle

import numpy as np
import pytest
import sympy as sp
from sklearn.datasets import load_iris

import symrec as sr
from symrec.learn import perceptron, separate
from symrec.symbolic.exact_numbers import to_exact

XOR = [[0, 0], [1, 1], [1, 0], [0, 1]], list("aabb")
IRIS = load_iris(return_X_y=True)


def assert_valid_separation(points, labels, separation):
    """Check the weights or the certificate of a linear two-class ``separation`` against their definitions."""
    rows = sp.Matrix([[*map(to_exact, row), 1] for row in points])
    signed = sp.diag(*(1 - 2 * int(label) for label in labels)) * rows
    if separation.is_separable:
        assert all(margin > 0 for margin in signed * sp.Matrix(separation.weights[0]))
    else:
        assert min(separation.certificate.values()) > 0
        assert sum(separation.certificate.values()) == 2
        assert not any(sp.Matrix([[separation.certificate.get(row, 0) for row in range(len(points))]]) * signed)


def test_random_problems_have_valid_weights_or_certificates():
    generator, separability_results = np.random.default_rng(0), set()
    for trial in range(60):
        count, dimension = generator.integers(3, 12), generator.integers(1, 5)
        points = (
            generator.integers(0, 3, (count, dimension)) if trial % 2 else generator.normal(size=(count, dimension))
        )
        points = points * 10.0 ** generator.integers(-6, 7, dimension) + (1e8 if trial % 3 == 0 else 0)
        labels = generator.permutation(count) % 2
        separation = separate(points, labels)
        assert_valid_separation(points, labels, separation)
        separability_results.add(separation.is_separable)
    assert separability_results == {True, False}


@pytest.mark.parametrize("gap", ["1e-40", "0", "-1e-40"])
def test_gaps_below_float_resolution_are_decided_exactly(gap):
    points, labels = [[0, 0], [2, 2], [0, 5], [1, 1 - sp.Rational(gap)], [3, 0]], [0, 0, 0, 1, 1]
    separation = separate(points, labels)
    assert separation.is_separable == (gap == "1e-40")
    assert_valid_separation(points, labels, separation)


def test_xor_is_separable_only_with_degree_two():
    separation = separate(*XOR)
    assert separation.common_point == (sp.S.Half, sp.S.Half)
    assert "No solution" in sr.render(separation)
    with pytest.raises(sr.SymrecError, match="certificate"):
        sr.train(*XOR, method="separating")
    for offset in 0, 1e8:
        points = np.array(XOR[0]) + offset
        rule = sr.train(points, list(XOR[1]), method="separating", degree=2)
        assert sr.classifier(rule)(points).tolist() == [0, 0, 1, 1]
    assert "A solution" in sr.render(pickle.loads(pickle.dumps(rule)))


def test_separability_depends_on_the_scheme():
    points, labels = [0, 1, 2, 3, 4, 5], list("aabbcc")
    assert separate(points, labels, scheme="one-against-rest").conflict == ("b", "the rest")
    for scheme, degree in ("largest", 1), ("pairwise", 1), ("one-against-rest", 2):
        rule = separate(points, labels, scheme=scheme, degree=degree).rule
        assert sr.classifier(rule).labels(points).tolist() == labels


def test_iris_has_a_linear_certificate_and_a_quadratic_solution():
    points, labels = IRIS
    assert separate(points, labels == 0)
    separation = separate(points, labels)
    totals = sp.zeros(3, 5)
    for (row, other_class), multiplier in separation.certificate.items():
        term = multiplier * sp.Matrix([[*map(to_exact, points[row]), 1]])
        totals[int(labels[row]), :] += term
        totals[other_class, :] -= term
    assert totals.is_zero_matrix
    assert "0 > 0" in sr.render(separation)
    assert (sr.classifier(separate(points, labels, degree=2).rule)(points) == labels).all()


def test_perceptron_records_each_correction():
    run = perceptron([[0, 0], [0, 1], [1, 0], [1, 1]], [1, 1, 2, 2])
    corrected_weights = [presentation.weights[0] for presentation in run.presentations if presentation.is_corrected]
    assert corrected_weights == [(0, 0, 1), (-1, 0, 0), (-1, 0, 1), (-2, 0, 0), (-2, 0, 1)]
    assert (run.converged, run.passes, run.corrections) == (True, 4, 5)
    assert "unchanged" in sr.render(pickle.loads(pickle.dumps(run.rule)))
    assert perceptron([1, -1], ["a", "b"], start=[-1, "1/3"], rate="1/2").weights == ((sp.S.Half, sp.Rational(-1, 6)),)


def test_perceptron_handles_three_classes_and_reports_non_convergence():
    assert perceptron([[0, 0], [1, 1], [-1, 1]], [1, 2, 3]).weights == ((0, -2, 0), (2, 0, -2), (-2, 0, -2))
    unconverged = perceptron(*XOR, passes=20)
    assert not unconverged.converged
    assert "No convergence" in sr.render(unconverged.rule)
    assert perceptron(*XOR, terms=["x1", "x2", "x1 x2"]).converged
    assert perceptron(IRIS[0], IRIS[1] == 0).mistakes == 0


@pytest.mark.parametrize("class_count", [2, 3])
def test_rational_and_float_runs_take_the_same_steps(class_count):
    generator = np.random.default_rng(class_count)
    X, y = generator.integers(-9, 9, (40, 2)), generator.integers(class_count, size=40)
    integer_run, half_rate_run = perceptron(X.tolist(), y, passes=30), perceptron(X.tolist(), y, passes=30, rate="1/2")
    assert sp.Matrix(integer_run.weights) == 2 * sp.Matrix(half_rate_run.weights)
    assert integer_run.mistakes == half_rate_run.mistakes >= (sr.classifier(integer_run.rule)(X) != y).sum() > 0
    assert perceptron([2**60 + 1, -1], [1, 2]).weights == ((2**60 + 1, 1),)


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: separate(*XOR, terms=["sin(x1)"]), "need fractions"),
        (lambda: separate(*XOR, degree=2, terms=["x1"]), "not both"),
        (lambda: separate(np.eye(40), np.arange(40) % 2, degree=2), "861 weights"),
        (lambda: perceptron([1e200, -1e200], "ab"), "too large"),
        (lambda: perceptron(*XOR, rate=0), "positive"),
        (lambda: perceptron(*XOR, start=[1, 2]), "3 numbers"),
    ],
)
def test_invalid_arguments_raise(invalid_call, message):
    with pytest.raises(sr.SymrecError, match=message):
        invalid_call()
