import math
from statistics import NormalDist

import pytest

import symrec as sr
from symrec.workflows.error_sums import analyse_error_sum
from symrec.workflows.problem_input import ProblemOptions, parse_classes
from symrec.workflows.solving import solve_problem

PROBLEM = parse_classes(["a=Normal(0, 1)", "b=Normal(2, 1)"])
CDF = NormalDist().cdf


@pytest.mark.parametrize(
    ("arguments", "boundary"),
    [({}, 1 - math.log(3) / 2), ({"criterion": "minimax"}, 1), ({"level": "0.05"}, NormalDist().inv_cdf(0.95))],
)
def test_boundary_and_error_follow_the_criterion(arguments, boundary, capsys):
    solution = solve_problem(PROBLEM, ProblemOptions(priors=["b=3/4", "a=1/4"]), **arguments)
    assert float(solution.rule.boundaries[0]) == pytest.approx(boundary)
    assert float(solution.error) == pytest.approx(CDF(-boundary) / 4 + 3 * CDF(boundary - 2) / 4)
    assert solution.risk is None
    assert capsys.readouterr() == ("", "")


def test_report_states_the_problem_once_and_includes_the_risk():
    solution = solve_problem(PROBLEM, ProblemOptions(loss="0 2; 2 0"), bounds=True)
    assert float(solution.risk) == pytest.approx(2 * CDF(-1))
    assert [step.key for step in solution.report.derivation].count("problem") == 1
    assert {"error", "risk", "bounds", "boundaries"} <= solution.report.summary.keys()


def test_rule_is_kept_unless_a_criterion_is_given():
    rule = sr.minimax(PROBLEM)
    assert solve_problem(rule).rule is rule
    assert solve_problem(rule, criterion="bayes").rule.kind == "bayes"
    with pytest.raises(sr.SymrecError, match="change the problem of the saved rule"):
        solve_problem(rule, ProblemOptions(priors=["equal"]))


def test_rule_without_densities_has_no_error():
    rule = sr.prototype_rule([[0, 0], [1, 1]])
    assert solve_problem(rule).error is None
    with pytest.raises(sr.SymrecError, match="The model holds a rule without densities"):
        solve_problem(rule, roc=True)


def test_error_sum_has_the_sum_of_the_means():
    report = analyse_error_sum("Uniform(0, 1/4)", "Uniform(0, 1/8)")
    assert float(report.summary["sum"]["mean"]) == pytest.approx(1 / 8 + 1 / 16)
