"""The interface of the error methods: the distribution of a rule's decisions given each true class."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Literal, get_args

import sympy as sp

from symrec.core.immutable import Immutable
from symrec.decision.problem import Problem
from symrec.decision.rule import Rule
from symrec.symbolic.estimate import Accuracy, Estimate

type Method = Literal["formula", "quadrature", "quasi-monte-carlo", "monte-carlo"]
"""The values of the option ``method=``."""
METHODS: tuple[Method, ...] = get_args(Method.__value__)

type Weights = Mapping[tuple[int, int], sp.Expr]
"""Non-zero weights by (true class, decision). The decision ``len(rule.decisions)`` stands for undecided."""


class Outcomes(Immutable, ABC):
    """The probabilities ``P(decision j | class i)`` of one rule on one problem, by one method.

    Error, risk, the errors of the classes and the confusion matrix are all weighted sums of these.
    """

    def __init__(self, rule: Rule, problem: Problem, accuracy: Accuracy) -> None:
        self.rule = rule
        self.problem = problem
        self.accuracy = accuracy

    @abstractmethod
    def compute_weighted_sum(self, weights: Weights) -> Estimate:
        """Return ``Σ weights[i, j] P(decision j | class i)``, with the steps of the method as its derivation.

        The first call computes the requested quantity; later calls compute its components.
        """

    def estimate_excess_accuracy(self) -> Estimate | None:
        """Return a direct estimate of ``∫ max qᵢfᵢ - 1/k`` for k classes, or None if the Bayes error determines it."""
        return None
