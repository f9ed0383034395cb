import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy.stats import norm

import symrec as sr

GRID = list(itertools.product(range(-3, 7), repeat=2))
RULES = {
    "one-against-rest": (["-x1 + x2", "x1 + x2 - 5", "1 - x2"], "one-against-rest"),
    "pairwise": (["-x1 - x2 + 5", "3 - x1", "-x1 + x2"], "pairwise"),
    "largest": (["-x1 + x2", "x1 + x2 - 1", "-x2"], "largest"),
    "fractions": (["x1/10 + x2/5 - 3/10"], None),
    "quadratic": (["x1^2 + x2^2 - 25"], None),
    "partly undefined": (["sqrt(x1)", "x2", "3/2"], "largest"),
}


@pytest.mark.parametrize("name", RULES)
def test_classifier_matches_exact_rule(name, tmp_path):
    rule = sr.function_rule(*RULES[name])
    assert sr.classifier(rule).labels(GRID).tolist() == [rule.at(point).decision for point in GRID]
    sr.save(rule, tmp_path / "rule.toml")
    assert sr.load(tmp_path / "rule.toml") == rule == pickle.loads(pickle.dumps(rule))
    assert "decision function" in sr.render(rule)


@pytest.mark.parametrize("name", ["one-against-rest", "pairwise", "largest"])
def test_each_point_lies_in_exactly_one_region(name):
    rule = sr.function_rule(*RULES[name])
    regions = {name: rule.region(name) for name in (*rule.classes, None)}
    for point in GRID[::3]:
        values = dict(zip(rule.variables, map(sp.Integer, point), strict=True))
        assert [name for name, region in regions.items() if region.xreplace(values)] == [rule.at(point).decision]


def test_univariate_regions():
    rule = sr.function_rule({"a": "-x", "b": "x^2 - 4", "c": "x - 1"}, "one-against-rest")
    assert rule.regions == {"a": sp.Interval.open(-2, 0), "b": sp.EmptySet, "c": sp.Interval.open(1, 2)}
    assert [point in rule.undecided_region for point in (-2, -1, 0, 1, 3)] == [True, False, True, True, True]
    assert sr.classifier(rule)([-2, -1, 0.5, 1.5]).tolist() == [3, 0, 3, 2]
    error = sr.error_rate(rule, sr.Problem(dict.fromkeys("abc", "Uniform(-3, 3)")))
    assert (error.exact, error.undecided.exact) == (sp.Rational(1, 3), sp.S.Half)


def test_function_with_infinitely_many_zeros_classifies():
    assert sr.classifier(sr.function_rule("sin(x)"))([1.0, 4.0, 7.0]).tolist() == [0, 1, 0]


def test_values_beyond_float64_range_are_not_misclassified():
    for size in "1e-400", "1e400":
        assert sr.classifier(sr.function_rule(f"{size} (x1 - x2)"))([[1, 2], [2, 1]]).tolist() == [1, 0]
    assert sr.classifier(sr.function_rule("x1^2 - x2^2")).labels([[2e200, 1e200]]).tolist() == [None]


def test_error_of_a_linear_rule():
    first, second = np.array([[2, 1], [1, 3]]), np.array([[1, 0], [0, 4]])
    problem = sr.Problem([sr.MultivariateNormal([1, 0], first), sr.MultivariateNormal([0, 2], second)], ["1/4", "3/4"])
    w = np.array([2, -1])
    expected = norm.cdf(-2.5 / np.sqrt(w @ first @ w)) / 4 + 3 * norm.cdf(-1.5 / np.sqrt(w @ second @ w)) / 4
    error = sr.error_rate(sr.function_rule("2 x1 - x2 + 1/2"), problem)
    assert error.guarantee == "certified"
    assert float(error) == pytest.approx(expected, rel=1e-13)


def test_symbolic_parameters_and_class_names():
    rule = sr.function_rule("t - length", features=["length"], classes=["small", "large"])
    assert list(map(str, rule.boundaries)) == ["t"]
    assert sr.substitute(rule, t=3).regions["small"] == sp.Interval(-sp.oo, 3)
    pairs = sr.function_rule({("b", "a"): sp.Symbol("x2"), ("a", "c"): "x1", ("c", "b"): "1"})
    assert pairs.classes == ("b", "a", "c")
    assert pairs.decision_function("b", "c") == -1
    assert sr.function_rule({"d23": "x", "d12": "1", "d13": "2"}, "pairwise").functions[:2] == (1, 2)
    assert sr.function_rule("x1^3 - x2").quadric is None


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((["x1", "x2"], "pairwise"), {}, "1, 3, 6"),
        (("x + y",), {}, "Cannot tell which symbols"),
        (("a + b",), {}, "features="),
        (("x3",), {"features": ["x1", "x2"]}, "x3"),
        ((["x", "-x"], "larges"), {}, "Did you mean"),
        (([],), {}, "no decision functions"),
        (("x",), {"classes": "abc"}, "2 classes"),
        (([[1, 2, 3]],), {}, "is a formula"),
        (({("a", "b"): "x", ("a", "c"): "x"},), {}, "has 0 functions"),
    ],
)
def test_invalid_arguments_raise(arguments, options, message):
    with pytest.raises(sr.SymrecError, match=message):
        sr.function_rule(*arguments, **options)


def test_named_functions_and_coordinates_are_matched_by_name():
    rule = sr.function_rule(pd.Series({"b": "length", "a": "width"}), features=["length", "width"])
    row = {"width": 0, "length": 3}
    assert [rule.at(point).decision for point in (row, pd.Series(row), [3, 0])] == ["b"] * 3
    assert sr.function_rule({"d12": "x1", "d13": "x2", "d23": "x1 - x2"}).at([-1, -2]).decision == "H2"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.function_rule({"x1", "x2"}), "a set"),
        (lambda: sr.function_rule("x1 - x2").at({3, 1}), "a set"),
        (lambda: sr.function_rule({"b": "x1", "a": "x2"}, classes=["a", "c"]), "different indices"),
        (lambda: sr.generate("a - b", "c", arguments={"a", "b"}), "a set"),
        (lambda: sr.classifier(sr.function_rule("a - b", features=["a", "b"]))([pd.Series({"B": 0, "A": 1})]), "'a'"),
    ],
)
def test_missing_or_ambiguous_order_raises(call, message):
    with pytest.raises(sr.SymrecError, match=message):
        call()


def test_polynomial_ties_at_integer_points_are_exact():
    rule = sr.function_rule(["0.3 x1 + 0.3 x2 + 0.2 x1 x2 + 0.1", "x2^2/3 - x1/10"], "one-against-rest")
    assert sr.classifier(rule).labels(GRID).tolist() == [rule.at(point).decision for point in GRID]
