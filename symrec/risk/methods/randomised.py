"""Outcomes of randomised rules, as mixtures of the outcomes of deterministic rules."""

from collections.abc import Sequence
from functools import partial

import sympy as sp

from symrec.core.derivation import Derivation, make_step
from symrec.core.registry import Inapplicable
from symrec.decision.problem import Problem
from symrec.decision.rule import Rule
from symrec.risk.dispatch import build_outcomes
from symrec.risk.outcomes import Method, Outcomes, Weights
from symrec.symbolic.balls.evaluation import digits_to_bits, enclose_number, working_precision
from symrec.symbolic.estimate import Accuracy, Estimate, find_weakest_estimate


def prepare_outcomes(
    rule: Rule, problem: Problem, accuracy: Accuracy, method: Method | None
) -> Outcomes | Inapplicable:
    """Return the average of the outcomes of the fixed rules of a randomised ``rule``."""
    if not rule.is_randomised:
        return Inapplicable("needs a randomised rule")
    return RandomisedOutcomes(rule, problem, accuracy, method)


class RandomisedOutcomes(Outcomes):
    """A mixture of outcomes, which is exact if all its components are."""

    def __init__(self, rule: Rule, problem: Problem, accuracy: Accuracy, method: Method | None) -> None:
        super().__init__(rule, problem, accuracy)
        self._probabilities = rule.chances
        self._component_outcomes = [
            build_outcomes(fixed_rule, problem, accuracy, method) for fixed_rule in rule.fixed_rules
        ]

    def compute_weighted_sum(self, weights: Weights) -> Estimate:
        first, *_ = components = [component.compute_weighted_sum(weights) for component in self._component_outcomes]
        derivation = Derivation(
            make_step("Average over the coin", "Each way to break the ties counts with its probability.")
        )
        exact, ball = partial(_mix_exact_values, self._probabilities, components), None
        guarantee = find_weakest_estimate(components).guarantee
        if all(component.value is not None for component in components):
            if guarantee == "certified" and (formula := exact()) is not None:
                return Estimate.from_formula(formula, first.digits, method=first.method, derivation=derivation)
            with working_precision(digits_to_bits(first.digits + 10)):
                ball = sum(
                    enclose_number(probability) * component.ball
                    for probability, component in zip(self._probabilities, components, strict=True)
                )
        return Estimate(
            ball,
            guarantee=guarantee,
            method=first.method,
            digits=first.digits,
            exact=exact,
            conditions=first.conditions,
            notes=dict.fromkeys(note for component in components for note in component.notes),
            derivation=derivation,
        )


def _mix_exact_values(probabilities: Sequence[sp.Expr], components: Sequence[Estimate]) -> sp.Expr | None:
    if any(component.exact is None for component in components):
        return None
    mixture = sp.Add(
        *(probability * component.exact for probability, component in zip(probabilities, components, strict=True))
    )
    return sp.expand_mul(mixture, deep=False) if sp.count_ops(mixture) < 60 else mixture
