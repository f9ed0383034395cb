"""The choice of a decision criterion by name, and the derivation of its rule."""

from typing import Literal, cast, get_args

lazy import sympy as sp

from symrec.core.errors import ModelError, validate_choice
lazy from symrec.criteria.threshold_rules import minimax, neyman_pearson
lazy from symrec.decision.problem import Problem
lazy from symrec.decision.rule import Rule
lazy from symrec.decision.rules.bayes.rule import bayes_rule

type Criterion = Literal["bayes", "minimax", "neyman-pearson"]

CRITERIA: tuple[Criterion, ...] = get_args(Criterion.__value__)


def resolve_criterion(criterion: str | None, level: object, *, is_command_line: bool = False) -> Criterion:
    """Return ``criterion`` after validation. The default is "neyman-pearson" if there is a ``level``, else "bayes".

    With ``is_command_line``, the error message names the command-line options.
    """
    criterion = criterion or ("bayes" if level is None else "neyman-pearson")
    validate_choice(criterion, CRITERIA, "criterion")
    if (level is None) == (criterion == "neyman-pearson"):
        raise ModelError(
            "--criterion neyman-pearson and --level go together, as in --level 0.05."
            if is_command_line
            else "The criterion neyman-pearson and a level go together."
        )
    return cast(Criterion, criterion)


def derive_rule(problem: Problem, criterion: str | None = None, level: str | float | sp.Expr | None = None) -> Rule:
    """Return the optimal rule of ``problem`` under ``criterion``, with the defaults of ``resolve_criterion``.

    >>> derive_rule(Problem(["Normal(0, 1)", "Normal(2, 1)"], priors=["1/4", "3/4"]), "minimax").boundaries
    (1,)
    """
    criterion = resolve_criterion(criterion, level)
    if level is not None:
        return neyman_pearson(problem, level)
    return minimax(problem) if criterion == "minimax" else bayes_rule(problem)
