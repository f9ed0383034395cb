"""Selection of exact or sampled outcomes for a problem with series estimates."""

from symrec.core.errors import UnsupportedError
from symrec.core.registry import Inapplicable
from symrec.decision.problem import Problem
from symrec.decision.rule import Rule
from symrec.risk.dispatch import build_outcomes
from symrec.risk.outcomes import Method, Outcomes, Weights
from symrec.symbolic.estimate import Accuracy, Estimate
lazy from symrec.decision.point_evaluation import require_numeric_rule
lazy from symrec.risk.methods.series.box_sampling import BoxSampledOutcomes
lazy from symrec.risk.methods.series.interface import MAX_DEFAULT_EXACT_DEGREE, MAX_SOLVED_DEGREE, get_series_estimates

POSITIVE_PART_NOTE = "Series estimates can be negative: each class counts with its positive part, scaled to mass 1."


def prepare_outcomes(
    rule: Rule, problem: Problem, accuracy: Accuracy, method: Method | None
) -> Outcomes | Inapplicable:
    """Return the outcomes of ``rule``: exact for a univariate ``problem`` of moderate degree, and otherwise sampled."""
    if not any(density.is_signed for density in problem.densities):
        return Inapplicable("needs series estimates")
    # No later method supports a signed density, so every failure from here on raises.
    estimates = get_series_estimates(problem)
    estimates[0].require_finite_mass()
    is_deterministic = method in ("formula", "quadrature")
    max_degree = MAX_SOLVED_DEGREE if is_deterministic or accuracy.digits else MAX_DEFAULT_EXACT_DEGREE
    if problem.dimension == 1 and estimates[0].basis.degree <= max_degree:
        positive_parts = {name: p.positive_part() for name, p in zip(problem.classes, estimates, strict=True)}
        outcomes = build_outcomes(rule, problem.replace(classes=positive_parts), accuracy, method)
    elif is_deterministic:
        raise UnsupportedError(
            f"With several features or above degree {MAX_SOLVED_DEGREE}, the error on series estimates is sampled. "
            "Leave out the method."
        )
    else:
        require_numeric_rule(rule)
        outcomes = BoxSampledOutcomes(rule, problem, accuracy, is_pseudo_random=method == "monte-carlo")
    return _AnnotatedOutcomes(outcomes, problem)


class _AnnotatedOutcomes(Outcomes):
    """A wrapper that appends ``POSITIVE_PART_NOTE`` to every estimate."""

    def __init__(self, outcomes: Outcomes, problem: Problem) -> None:
        super().__init__(outcomes.rule, problem, outcomes.accuracy)
        self._outcomes = outcomes

    def compute_weighted_sum(self, weights: Weights) -> Estimate:
        return _AnnotatedEstimate(self._outcomes.compute_weighted_sum(weights))


class _AnnotatedEstimate(Estimate):
    def __init__(self, source: Estimate) -> None:
        self.initialize_from(source, notes=[POSITIVE_PART_NOTE])
