import os

import numpy as np
import pytest
from scipy import stats

import symrec as sr

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "8")))
DENSITIES = "Normal(0, 1)", "Normal(2, 1)"


def compute_error(rule_classes, problem_classes):
    problem = sr.Problem(dict(zip(problem_classes, DENSITIES, strict=True)))
    return float(sr.error_rate(sr.function_rule("1 - x", classes=rule_classes), problem))


@pytest.mark.parametrize(
    "names",
    [
        (["a", "b"], ["B", "A"]),
        (["a", "b"], ["salmon", "bass"]),
        ([0, 1], ["1", "0"]),
        ([1, 0], ["a", "b"]),
        (["H1", "H2"], ["h2", "h1"]),
        (["a", "b"], ["b ", "a "]),
    ],
)
def test_mismatched_class_names_raise(names):
    for pair in (names, names[::-1]):
        with pytest.raises(sr.SymrecError, match="Give both the same names"):
            compute_error(*pair)


@pytest.mark.parametrize("names", [["H1", "H2"], [0, 1], ["1", "2"], ["A", "B"]])
def test_numbered_classes_match_by_position(names):
    for pair in ((names, ["a", "b"]), (["a", "b"], names)):
        assert compute_error(*pair) == pytest.approx(stats.norm.sf(1))


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_error_and_risk_do_not_depend_on_the_order_of_classes_and_decisions(seed):
    generator = np.random.default_rng(seed)
    classes = {name: sr.Normal(2 * index, 1) for index, name in enumerate("abc")}
    names, loss = list(classes), generator.integers(2, 5, (3, 3)) * (1 - np.eye(3, dtype=int))
    problem = sr.Problem(classes, loss=loss)
    order = generator.permutation(3)
    permuted_names = [names[index] for index in order]
    permuted = sr.Problem({name: classes[name] for name in permuted_names}, loss=loss[np.ix_(order, order)])
    renamed_decisions = problem.replace(decisions=["treat", "wait", "discharge"])
    permuted_decisions = problem.replace(loss=loss[:, order], decisions=permuted_names)
    for measure in (sr.error_rate, sr.expected_loss):
        expected = float(measure(sr.bayes_rule(problem), problem))
        for source in (problem, renamed_decisions, permuted_decisions):
            for target in (permuted, sr.Problem(list(classes.values()), loss=loss)):
                assert float(measure(sr.bayes_rule(source), target)) == pytest.approx(expected)
