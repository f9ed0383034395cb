import pytest

import symrec as sr
from symrec.workflows.checking import build_exercise, build_verdict_report, check_answers
from symrec.workflows.problem_input import ProblemOptions

PROBLEM = sr.Problem(["Normal(0, 1)", "Normal(2, 1)"])
OPTIONS = ProblemOptions(priors=["1/4", "3/4"])


def test_answers_are_checked_against_the_changed_problem():
    verdicts = check_answers(build_exercise(PROBLEM, OPTIONS), {"boundary": "1 - ln(3)/2", "error": "0.9"})
    assert [bool(verdict) for verdict in verdicts.values()] == [True, False]
    assert build_verdict_report(verdicts).derivation[0].title == "Boundary: correct"


def test_options_cannot_change_a_rule():
    with pytest.raises(sr.SymrecError, match="a saved rule cannot be changed"):
        build_exercise(sr.bayes_rule(PROBLEM), OPTIONS)
