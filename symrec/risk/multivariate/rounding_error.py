"""The float64 rounding error of integrating a class that is ill-conditioned, or narrow and far from the origin, and
changes of coordinates that reduce it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from flint import arb, arb_mat

from symrec.core.errors import ModelError, UnsupportedError
from symrec.decision.problem import Problem
from symrec.decision.rule import Rule
from symrec.decision.rules.bayes.rule import BayesRule
from symrec.distributions import Distribution, Mixture, Univariate
from symrec.distributions.multivariate.elliptical import Elliptical
from symrec.risk.methods.contour.double_double import ROUNDING
from symrec.risk.multivariate.bands import iterate_components
from symrec.risk.multivariate.log_ratios import LogRatios, get_beta_support, has_pole, to_dirichlet, transform_to_logits
from symrec.risk.multivariate.scores import is_bayes_rule_for
from symrec.symbolic.balls.evaluation import working_precision

_MAX_NEGLIGIBLE_ERROR, _MAX_ROUNDING_ERROR = 100 * ROUNDING, 0.1
_MAX_MAGNITUDE = 1e140
_NEGLIGIBLE_MASS = 1e-10
"""Below the spacing of the 32-bit Sobol points."""


def estimate_rounding_error(densities: Sequence[Distribution]) -> tuple[float, float]:
    """Return the largest rounding error of a position, in standard deviations, and the largest relative one of a
    variance.
    """
    position, variance = _compute_rounding_error(densities)
    if not position + variance < _MAX_ROUNDING_ERROR:
        raise UnsupportedError(
            "Sampling works on doubles, and a class is too narrow for them to resolve where it lies. Subtract a "
            "typical value from each feature, and drop features that nearly repeat others."
        )
    return position, variance


def _compute_rounding_error(densities: Sequence[Distribution]) -> tuple[float, float]:
    condition_numbers = [pair for density in densities for pair in _iterate_condition_numbers(density)]
    position, variance = np.max(condition_numbers, axis=0).tolist() if condition_numbers else (0, 0)
    return ROUNDING * position, ROUNDING * variance


def _iterate_condition_numbers(density: Distribution) -> Iterator[tuple[float, float]]:
    """Yield, for each component, the factors by which it amplifies the rounding of a position and of a variance."""
    if density.is_mixture:
        for _, component in density.get_mixture_components():
            yield from _iterate_condition_numbers(component)
    elif len(factors := density.get_independent_factors()) > 1:
        for factor in factors:
            yield from _iterate_condition_numbers(factor)
    elif not (density.is_discrete or density.is_signed):
        if isinstance(density, Univariate) and not density.kernel_count:
            _validate_range(density)
        yield density.estimate_rounding_amplification()


def _validate_range(density: Univariate) -> None:
    """Raise if samples of ``density`` would overflow, since the decision on them is unknown."""
    low, high = density.density_pieces[0].low, density.density_pieces[-1].high
    tails = (density.cdf, low, -_MAX_MAGNITUDE), (density.sf, high, _MAX_MAGNITUDE)
    mass = sum(float(tail(limit)) for tail, end, limit in tails if abs(end) > _MAX_MAGNITUDE)
    if mass > _NEGLIGIBLE_MASS:
        raise UnsupportedError(
            f"{density} cannot be sampled in double precision: it has the probability {mass:.2g} beyond "
            f"±{_MAX_MAGNITUDE:g}, where squares overflow. Rescale the feature, or model its logarithm."
        )


def add_rounding_error(ball: arb, rounding: tuple[float, float]) -> arb:
    """Widen the sampled probability ``ball`` by the effect of ``rounding``, from ``estimate_rounding_error``. Rarer
    events are more sensitive.
    """
    position, variance = rounding
    if ball.is_zero():
        return ball
    with working_precision(128):
        sensitivity = 1 + (-2 * ball.abs_upper().min(arb(1)).log()).abs_upper().sqrt()
        return ball * (1 + arb(0, (sensitivity * (position + sensitivity * variance / 2)).expm1().abs_upper()))


def standardize_problem(rule: Any, problem: Problem) -> tuple[Rule, Problem]:
    """Return a Bayes rule and its problem in coordinates with less rounding error. All probabilities are preserved."""
    if not is_bayes_rule_for(rule, problem):
        return rule, problem
    all_components: list[Any] = list_components(problem)
    dirichlets = {component: dirichlet for component in all_components if (dirichlet := to_dirichlet(component))}
    if (
        dirichlets
        and dirichlets.keys() == {*all_components}
        and any(dirichlet.alpha_array.min() < 1 for dirichlet in dirichlets.values())
    ):
        return transform_components(rule, problem, lambda component: LogRatios(dirichlets[component]))
    products = [component.get_independent_factors() for component in all_components]
    if all(len(factors) == problem.dimension > 1 for factors in products):
        columns = enumerate(zip(*products, strict=True))
        if features := [
            n for n, factors in columns if any(map(has_pole, factors)) and len({*map(get_beta_support, factors)}) == 1
        ]:
            return transform_components(rule, problem, partial(transform_to_logits, features))
    if (
        all(isinstance(component, Elliptical) for component in all_components)
        and sum(_compute_rounding_error(all_components)) > _MAX_NEGLIGIBLE_ERROR * problem.dimension
    ):
        worst_component = max(all_components, key=lambda component: sum(_compute_rounding_error([component])))
        candidates = [(rule, problem)]
        for transform in (arb_mat(np.eye(problem.dimension).tolist()), worst_component.compute_approximate_whitening()):
            # Whitening one ill-conditioned class can make another singular.
            with suppress(ModelError):
                candidates.append(
                    transform_components(rule, problem, partial(_apply_affine_map, worst_component, transform))
                )
        return min(candidates, key=lambda candidate: sum(_compute_rounding_error(candidate[1].densities)))
    return rule, problem


def list_components(problem: Problem) -> list[Distribution]:
    """Return the mixture components of all the classes."""
    return [component for density in problem.densities for _, component in iterate_components(density)]


def transform_components(rule: Any, problem: Problem, transform: Callable[[Any], Distribution]) -> tuple[Rule, Problem]:
    """Return the Bayes rule and the problem with ``transform`` applied to each mixture component."""
    densities = {}
    for name, density in zip(rule.classes, problem.densities, strict=True):
        weights, transformed = zip(
            *((weight, transform(component)) for weight, component in iterate_components(density)), strict=True
        )
        densities[name] = Mixture(weights, transformed) if len(transformed) > 1 else transformed[0]
    return BayesRule(rule.problem.replace(classes=densities)), Problem(densities)


def _apply_affine_map(origin: Elliptical, transform: arb_mat, component: Any) -> Distribution:
    with working_precision(1200):
        mean = transform * (component.mean_entries.to_arb_matrix() - origin.mean_entries.to_arb_matrix())
        covariance = transform * component.covariance_entries.to_arb_matrix() * transform.transpose()
    return type(component)(
        *(np.array(ball_matrix.tolist(), dtype=float) for ball_matrix in (mean, covariance)),
        *component.shape_parameters,
    )
