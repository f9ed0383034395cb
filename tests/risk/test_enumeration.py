from itertools import product

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symrec as sr


def test_twelve_binary_features_exactly():
    probabilities = np.random.default_rng(0).integers(1, 10, (3, 12)) / 10
    problem = sr.Problem([sr.Independent([sr.Bernoulli(p) for p in row]) for row in probabilities])
    points = np.array(list(product((0, 1), repeat=12)))
    masses = np.where(points[:, None], probabilities, 1 - probabilities).prod(axis=2) / 3
    error = sr.bayes_error(problem)
    assert error.exact.is_Rational and float(error) == pytest.approx(1 - masses.max(axis=1).sum(), rel=1e-12)


def test_unbounded_features_with_ties():
    problem = sr.Problem(["Independent([Poisson(2), Poisson(5)])", "Independent([Poisson(5), Poisson(2)])"])
    table = np.outer(stats.poisson(2).pmf(range(60)), stats.poisson(5).pmf(range(60)))
    error = sr.bayes_error(problem, 30)
    assert float(error) == pytest.approx(np.minimum(table, table.T).sum() / 2, rel=1e-13)
    assert error.bound < 1e-29 and float(error.tau) == pytest.approx(np.tril(table, -1).sum(), rel=1e-13)


def test_symbolic_probabilities():
    problem = sr.Problem(["Independent([Bernoulli(p), Bernoulli(p)])", "Independent([Bernoulli(1/2), Bernoulli(1/3)])"])
    assert sr.substitute(sr.bayes_error(problem).exact, p=0.8) == sr.bayes_error(sr.substitute(problem, p=0.8)).exact
    assert sr.bayes_error(problem).exact.has(sp.Symbol("p"))


def test_tiny_error_has_the_requested_digits():
    problem = sr.Problem([f"Independent([Poisson({rate}), Poisson({rate})])" for rate in (1, 40)])
    error, sum_statistic_error = sr.bayes_error(problem), sr.bayes_error(sr.Problem(["Poisson(2)", "Poisson(80)"]))
    assert not error.notes and abs(error.value - sum_statistic_error.value) <= error.bound + sum_statistic_error.bound
