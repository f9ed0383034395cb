import numpy as np
import pytest
import sympy as sp

import symrec as sr


def generate_xor_samples(count, seed=0):
    """Return ``count`` samples of two classes in an XOR pattern, with 5% of the labels flipped."""
    generator = np.random.default_rng(seed)
    corners = generator.integers(0, 2, (count, 2))
    return 6 * corners + generator.normal(size=(count, 2)), corners.sum(axis=1) % 2 ^ (generator.random(count) < 0.05)


@pytest.mark.parametrize("method", ["lvq1", "olvq1"])
@pytest.mark.parametrize("steps", [30, 3000])
def test_training_follows_kohonens_updates(method, steps):
    points, labels = generate_xor_samples(100)
    expected, prototype_labels, rates = points[:6].copy(), np.array([0, 0, 0, 1, 1, 1]), np.full(6, 0.2)
    start = {0: expected[:3], 1: expected[3:]}
    rule = sr.train(points, labels, method=method, start=start, rate=0.2, steps=steps, order="given")
    for step_index in range(steps):
        x = points[step_index % 100]
        winner = np.linalg.norm(expected - x, axis=1).argmin()
        sign = 1 if prototype_labels[winner] == labels[step_index % 100] else -1
        rates[winner] = min(0.2, rates[winner] / (1 + sign * rates[winner]))
        rate = rates[winner] if method == "olvq1" else 0.2 * (1 - step_index / steps)
        expected[winner] += sign * rate * (x - expected[winner])
    assert rule.prototypes.array == pytest.approx(expected)


def test_olvq1_weights_past_samples_equally():
    start = {"a": 0, "b": 100}
    rule = sr.train([1, 2, 6, 100], list("aaab"), method="olvq1", start=start, rate="1/2", order="given")
    # An initial rate of 1/2 gives the initial prototype the weight of two samples.
    assert rule.prototypes.rows == ((sp.Rational(1 + 2 + 6, 5),), (100,))
    assert "The steps" in sr.render(rule)


@pytest.mark.parametrize("method", ["lvq1", "olvq1"])
def test_initial_prototypes_avoid_mislabelled_samples_and_cover_every_mode(method):
    test_points, test_labels = generate_xor_samples(2000, seed=99)
    for seed in range(5):
        rule = sr.train(*generate_xor_samples(600, seed), method=method, prototypes=6, seed=seed)
        assert np.mean(sr.classifier(rule)(test_points) == test_labels) > 0.92


def test_a_class_of_one_sample_keeps_its_prototype():
    rule = sr.train(np.array([[0.0], [1], [2], [9]]), list("aaab"), method="olvq1")
    assert list(sr.classifier(rule).labels([0.5, 8])) == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 1}, "strictly between 0 and 1"),
        ({"prototypes": 0}, "whole number"),
        ({"start": {0: [0, 0, 0], 1: [1, 1, 1]}}, "2 features, but the prototypes 3"),
        ({"start": {0: [0, 0], 2: [1, 1]}}, "Unknown class 2"),
        ({"steps": 10**12}, "At most"),
    ],
)
def test_invalid_options_raise(options, message):
    with pytest.raises(sr.SymrecError, match=message):
        sr.train(*generate_xor_samples(20), method="olvq1", **options)


@pytest.mark.parametrize("method", ["lvq1", "olvq1"])
@pytest.mark.parametrize("is_start_given", [False, True])
def test_prototypes_of_overlapping_classes_do_not_diverge(method, is_start_given):
    generator = np.random.default_rng(0)
    labels, means = np.arange(4000) % 10, generator.normal(size=(10, 2))
    points = means[labels] + generator.normal(size=(4000, 2))
    optimal_rule = sr.prototype_rule(means, range(10))
    options = {"start": optimal_rule} if is_start_given else {"prototypes": 1}
    rule = sr.train(points, labels, method=method, steps=40_000, **options)
    accuracy, optimal_accuracy = (
        np.mean(sr.classifier(evaluated_rule)(points) == labels) for evaluated_rule in (rule, optimal_rule)
    )
    assert accuracy > optimal_accuracy - 0.04
    assert "without pushing" in sr.render(rule)


def test_prototypes_stay_bounded_with_random_labels():
    for seed in range(6):
        generator = np.random.default_rng(seed)
        rule = sr.train(generator.normal(size=(2000, 2)), generator.integers(0, 4, 2000), method="olvq1", prototypes=1)
        assert np.abs(rule.prototypes.array).max() < 12
