import os
import pickle
import re

import numpy as np
import pytest
from scipy import stats

import symrec as sr

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "4")))
PROBLEM = sr.Problem(["Normal(0, 1)", "Normal(2, 1)"])


def create_gap_rule(low, high):
    return sr.function_rule([f"{low} - x", f"x - {high}"], "one-against-rest")


def parse_probability(text, outcome="left undecided"):
    return float(re.search(rf"{outcome} with probability (\d\.\d+)", " ".join(text.split()))[1])


def test_a_rule_that_decides_no_point():
    error = sr.error_rate(sr.function_rule(["-1 - x^2", "-1"], "one-against-rest"), PROBLEM)
    assert error.value.is_zero
    assert parse_probability(repr(error)) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_every_printed_form_shows_the_undecided_probability(seed):
    low, high = np.random.default_rng(seed).uniform([-1, 1.1], [1, 3]).round(2)
    expected = np.diff(stats.norm.cdf([low, high], [[0], [2]])).mean()
    measure = (sr.error_rate, sr.expected_loss)[seed % 2]
    options = {"method": "quasi-monte-carlo", "tolerance": 0.01} if seed % 4 > 1 else {}
    result = measure(create_gap_rule(low, high), PROBLEM, **options)
    reports = [sr.render(result, format) for format in ("text", "markdown", "json")]
    for text in (repr(result), f"{result}", repr(pickle.loads(pickle.dumps(result))), result._repr_html_(), *reports):
        assert parse_probability(text) == pytest.approx(expected, abs=1e-3)


def test_a_symbolic_error_shows_the_undecided_probability():
    problem = sr.Problem(["Normal(0, 1)", "Normal(d, 1)"])
    error = sr.error_rate(create_gap_rule(1, 2), problem)
    assert f"left undecided with probability {error.undecided.exact}" in repr(error)
    assert "undecided" not in repr(sr.error_rate(create_gap_rule(1, 1), problem))


def test_rejections_are_shown_with_the_error_but_not_with_the_risk():
    problem = PROBLEM.replace(loss=[[0, 1, 0.2], [1, 0, 0.2]])
    expected = np.diff(stats.norm.cdf([1 - np.log(2), 1 + np.log(2)]))[0]
    error = sr.error_rate(sr.bayes_rule(problem), problem)
    assert parse_probability(repr(error), "rejected") == pytest.approx(expected, abs=1e-6)
    assert not sr.bayes_risk(problem).notes
