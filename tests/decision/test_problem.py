import numpy as np
import pandas as pd
import pytest
import sympy as sp

import symrec as sr

TWO_NORMALS = ["Normal(0, 1)", "Normal(2, 1)"]


def test_priors_accept_common_formats():
    thirds = (sp.Rational(1, 3), sp.Rational(2, 3))
    for priors in ([1 / 3, 2 / 3], ["1/3", "2/3"], np.array([1, 2]) / 3, {"H2": "2/3", "H1": "1/3"}, "1/3"):
        assert sr.Problem(TWO_NORMALS, priors=priors).priors == thirds


def test_random_prior_uses_its_mean():
    for prior in (sr.Beta(6, 20), "Beta(6, 20)", ["Beta(6, 20)", "Beta(20, 6)"]):
        problem = sr.Problem(["Normal(5, 9)", "Normal(18, 6)"], priors=prior)
        assert str(sr.bayes_error(problem, 30).value) == "0.120735285218656929753563822904"


def test_extra_actions_are_named_with_or_without_classes():
    loss = [[0, 1, 0.2], [1, 0, 0.2]]
    assert sr.Problem(TWO_NORMALS, loss=loss).decisions == ("H1", "H2", "reject")
    for decisions in (["ask"], ["H1", "H2", "ask"]):
        assert sr.Problem(TWO_NORMALS, loss=loss, decisions=decisions).decisions == ("H1", "H2", "ask")


def test_symbols_are_matched_by_name():
    sigma = sp.Symbol("sigma", positive=True)
    problem = sr.Problem([sr.Normal(0, sigma), "Normal(m, sigma)"])
    assert {symbol for symbol in problem.free_symbols if symbol.name == "sigma"} == {sigma}
    assert sr.substitute(problem, sigma=1, m=2) == sr.Problem(TWO_NORMALS)
    with pytest.raises(sr.SymrecError, match="Did you mean 'sigma'"):
        sr.substitute(problem, sgima=1)
    with pytest.raises(sr.SymrecError, match="sigma"):
        sr.substitute(problem, sigma=-1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"priors": [0.5, 0.6]}, "sum to 11/10"),
        ({"priors": [0.333, 0.666]}, "not 1"),
        ({"priors": [-1, 2]}, "negative"),
        ({"priors": [0.2, 0.3, 0.5]}, "3 priors"),
        ({"priors": "Normal(0, 1)"}, "between 0 and 1"),
        ({"loss": [[0, 1]]}, "2 rows"),
        ({"loss": [[0, 1, 1, 1], [1, 0, 1, 1]]}, "decisions="),
        ({"features": ["a", "b"]}, "2 features"),
        ({"classes": ["Normal(0, 1)"]}, "two classes"),
        ({"classes": ["Normal(0, 1)", "Poisson(1)"]}, "discrete"),
        ({"classes": ["Normal(0, 1)", "MultivariateNormal([0, 0], [[1, 0], [0, 1]])"]}, "dimension 2"),
        ({"classes": {"a": "Normal(0, 1)", "b": "Normal(0, -1)"}}, "Class 'b'"),
        ({"classes": ["Normal(x, 1)", "Normal(0, 1)"]}, "feature and a parameter"),
    ],
)
def test_invalid_arguments_raise_with_cause(arguments, message):
    with pytest.raises(sr.SymrecError, match=message):
        sr.Problem(**{"classes": TWO_NORMALS, **arguments})


INTEGER_NAMED_CLASSES = {0: "Normal(0, 1)", 1: "Normal(1, 1)"}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sr.Problem(set(INTEGER_NAMED_CLASSES.values())), "must have an order"),
        (lambda: sr.Problem(INTEGER_NAMED_CLASSES, priors={0.1, 0.9}), "must have an order"),
        (lambda: sr.Problem(INTEGER_NAMED_CLASSES, features={"u"}), "must have an order"),
        (lambda: sr.MultivariateNormal({3, 1}, [[1, 0], [0, 1]]), "must have an order"),
        (lambda: sr.MultivariateNormal({0: 3, 1: 1}, [[1, 0], [0, 1]]), "not a dict"),
        (lambda: sr.Problem(INTEGER_NAMED_CLASSES, loss=[{0: 0, 1: 5}, {0: 2, 1: 0}]), "list of rows"),
        (lambda: sr.Problem(INTEGER_NAMED_CLASSES, loss=[{0, 5}, {2, 0}]), "list of rows"),
        (lambda: sr.Problem(INTEGER_NAMED_CLASSES, priors=pd.Series({1: 0.9, 2: 0.1})), "class in the priors"),
        (lambda: sr.Problem({1: INTEGER_NAMED_CLASSES[0], "1": INTEGER_NAMED_CLASSES[1]}), "its own"),
        (
            lambda: sr.error_rate(
                sr.bayes_rule(sr.Problem(INTEGER_NAMED_CLASSES)),
                sr.Problem({0: INTEGER_NAMED_CLASSES[0], 2: INTEGER_NAMED_CLASSES[1]}),
            ),
            "only the rule",
        ),
    ],
)
def test_unordered_or_ambiguous_arguments_raise(build, message):
    with pytest.raises(sr.SymrecError, match=message):
        build()


def test_series_is_matched_by_label_unless_index_is_positional():
    problem = sr.Problem(
        pd.Series({"u": INTEGER_NAMED_CLASSES[0], "v": INTEGER_NAMED_CLASSES[1]}),
        priors=pd.Series({"v": 0.25, "u": 0.75}),
    )
    assert dict(zip(problem.classes, problem.priors, strict=True)) == {"u": sp.Rational(3, 4), "v": sp.Rational(1, 4)}
    assert problem.replace(priors=pd.Series([0.75, 0.25])) == problem


def test_repr_has_no_digit_limit():
    assert "0" * 5000 in repr(sr.Problem(["Normal(0, 1)", "Normal(1, 1)"], loss=[[0, "10^5000"], [1, 0]]))
