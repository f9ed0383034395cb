"""The minimax rule for three or more univariate classes."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import sympy as sp

from symrec.core.derivation import Derivation, Step, Table, make_sentence, make_step
from symrec.core.errors import UnsupportedError
from symrec.core.threads import lazy, precision_lock
from symrec.criteria.fixed_rule import TIED, FixedRule
from symrec.criteria.least_favourable_priors import MinimaxSolution, find_minimax_solution
from symrec.criteria.projection import reject_signed_densities
from symrec.decision.density_rule import DensityRule
from symrec.decision.partition.derivation import generate_region_steps
from symrec.decision.partition.partition import Partition
from symrec.decision.partition.regions import build_region, compute_agreement
from symrec.decision.problem import Name, Problem
from symrec.decision.rule import Rule
from symrec.decision.rules.bayes.derivation import build_statement_step
from symrec.decision.rules.bayes.rule import BayesRule
from symrec.notation.decimals import round_for_display
from symrec.risk.error import expected_loss
from symrec.symbolic.balls.evaluation import digits_to_bits, working_precision
from symrec.symbolic.estimate import Accuracy, Estimate, get_accuracy_warnings

_DEFAULT_RISK_DIGITS = 12


class MinimaxRule(DensityRule):
    """The minimax rule for three or more univariate classes, as returned by `minimax`.

    Its maximum risk over all priors is minimal to within the bound of `risk()`. If it `is_randomised`, a point of the
    `tie_region` lies in none of the `regions`, and is decided by one of the `fixed_rules`, drawn with the
    probabilities `chances`.

    Parameters
    ----------
    problem : Problem
        The class densities and losses. The priors are ignored.

    Examples
    --------
    >>> MinimaxRule(Problem(["Bernoulli(0)", "Bernoulli(1/2)", "Bernoulli(1)"])).risk().exact
    1/2
    """

    kind = "minimax"

    @precision_lock
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        if self.dimension > 1:
            raise UnsupportedError(
                f"Minimax for {len(self.classes)} classes takes one feature, and this problem has {self.dimension}."
            )
        reject_signed_densities(problem, "Minimax")
        if problem.replace(priors=None).free_symbols:
            raise UnsupportedError("No closed form was found for this minimax rule. Give numbers with substitute().")

    @property
    def arguments(self) -> Mapping[str, Any]:
        return {"problem": self.problem}

    @lazy
    def _saddle_point(self) -> MinimaxSolution:
        return find_minimax_solution(self.problem)

    @property
    def least_favourable_priors(self) -> tuple[sp.Expr, ...]:
        """The priors with the largest Bayes risk: as simple fractions, or else as decimals."""
        return tuple(round_for_display(prior, _DEFAULT_RISK_DIGITS) for prior in self._saddle_point.priors)

    design_priors = least_favourable_priors

    @property
    def chances(self) -> tuple[sp.Expr, ...]:
        """The probability of each of the ``fixed_rules``."""
        return self._saddle_point.probabilities

    @property
    def is_randomised(self) -> bool:  # type: ignore[override]
        """Whether some points are decided at random."""
        return len(self.chances) > 1

    @property
    def fixed_rules(self) -> tuple[Rule, ...]:
        """The deterministic rules among which the rule chooses at random. Each has a classifier."""
        return tuple(FixedRule(self, partition) for partition in self._saddle_point.partitions)

    @lazy
    def tie_region(self) -> sp.Set:
        """The points that are decided at random."""
        return build_region(self.partition, TIED)

    def compute_partitions(self) -> tuple[Partition, ...]:
        return (reduce(lambda a, b: compute_agreement(a, b, TIED), self._saddle_point.partitions),)

    @lazy
    def _bayes_rule(self) -> BayesRule:
        return BayesRule(self.problem.replace(priors=self._saddle_point.priors))

    def decision_function(self, a: Name, b: Name) -> sp.Expr:
        """Return the decision function of the Bayes rule for ``least_favourable_priors``."""
        return self._bayes_rule.decision_function(a, b)

    @precision_lock
    def risk(self, digits: int | None = None) -> Estimate:
        """Return the minimax risk. Its bound covers both this rule's maximum risk and the Bayes risk of its priors."""
        digits = Accuracy(digits).digits or _DEFAULT_RISK_DIGITS
        lower_bound = expected_loss(self._bayes_rule, self._bayes_rule.problem, digits + 3)
        class_risks = self._compute_class_risks(digits + 3)
        method = "between a Bayes risk and the rule's largest risk"
        if isinstance(lower_bound.exact, sp.Rational):
            exact_risks = [risk.exact for risk in class_risks if isinstance(risk.exact, sp.Rational)]
            if len(exact_risks) == len(class_risks) and max(exact_risks) == lower_bound.exact:
                return Estimate.from_formula(lower_bound.exact, digits, method=method)
        with working_precision(digits_to_bits(digits + 10)):
            ball = lower_bound.ball.union(reduce(lambda a, b: a.max(b), (risk.ball for risk in class_risks)))
        notes = get_accuracy_warnings(ball, digits)
        return Estimate(ball, guarantee=lower_bound.guarantee, method=method, digits=digits, notes=notes)

    def _compute_class_risks(self, digits: int) -> list[Estimate]:
        """Return the conditional risk given each class."""
        degenerate_priors = sp.eye(len(self.classes)).tolist()
        return [expected_loss(self, self.problem.replace(priors=priors), digits) for priors in degenerate_priors]

    @property
    def derivation(self) -> Derivation:
        return Derivation(self._generate_steps)

    def _generate_steps(self) -> Iterator[Step]:
        yield build_statement_step(self.problem, with_priors=False)
        class_risks = [class_risk.value for class_risk in self._compute_class_risks(_DEFAULT_RISK_DIGITS)]
        rows = list(zip(map(str, self.classes), self.least_favourable_priors, class_risks, strict=True))
        risk = self.risk()
        yield make_step(
            "The criterion",
            "A rule's risk is linear in the priors, so it is largest when one class is certain. The minimax rule is a "
            "Bayes rule whose risk is the same given every class with a positive prior, and no larger given any other. "
            "These least favourable priors are found numerically:",
            Table(("class", "prior", "risk given the class"), rows),
            make_sentence(
                *("No rule does better than the Bayes risk of these priors, so the minimax risk is ", risk.value),
                *(", to within ", risk.bound, "."),
            ),
        )
        x = self.variables[0]
        yield from generate_region_steps(self.cases, self.decisions, x)
        if self.is_randomised:
            mixture_rows = [
                (round_for_display(probability), *(build_region(partition, j) for j in range(len(self.decisions))))
                for probability, partition in zip(self.chances, self._saddle_point.partitions, strict=True)
            ]
            yield make_step(
                "Randomisation",
                "Decisions tie with positive probability, so one of these Bayes rules is drawn at random:",
                Table(("chance", *map(str, self.decisions)), mixture_rows),
            )
