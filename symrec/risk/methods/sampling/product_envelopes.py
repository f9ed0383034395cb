"""Envelopes over ``Π fᵢ^αᵢ`` for elliptical densities and their mixtures, however far apart they are."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
lazy from scipy.optimize import minimize

from symrec.core.threads import precision_lock
from symrec.distributions import Distribution
from symrec.distributions.multivariate.elliptical import Elliptical
from symrec.risk.methods.sampling.proposal_fitting import (
    InitialGuess,
    compute_decay_rate,
    find_mode,
    is_in_all_supports,
    tighten_envelope,
)
from symrec.risk.methods.sampling.proposals import (
    ClassProposal,
    GeometricMeanProposal,
    Proposal,
    TailProposal,
    compute_total_log_mass,
    find_precision_weighted_mean,
)
from symrec.risk.multivariate.bands import iterate_components
from symrec.risk.multivariate.scores import compute_float_log
from symrec.symbolic.matrices import invert_matrix
from symrec.symbolic.signs import compute_sign

_MAX_NORMAL_PRODUCTS, _MAX_FITTED_PRODUCTS = 2000, 64
_VARIANCE_RATIO = 6
"""The ratio of the variances of successive guesses along a heavy tail."""


def build_product_envelope(densities: Sequence[Distribution], alphas: np.ndarray) -> list[Proposal]:
    """Return the tighter of two envelopes: the class densities, or proposals where their components overlap."""
    # A geometric mean is at most the arithmetic one with the same weights.
    class_envelope: list[Proposal] = [
        ClassProposal(f, n, math.log(alphas[n])) for n, f in enumerate(densities) if alphas[n]
    ]
    classes: Any = [
        [(compute_float_log(fraction), component) for fraction, component in iterate_components(f)] for f in densities
    ]
    all_components = [component for class_components in classes for _, component in class_components]
    max_products = (
        _MAX_NORMAL_PRODUCTS if all(component.is_normal for component in all_components) else _MAX_FITTED_PRODUCTS
    )
    if (
        not all(isinstance(component, Elliptical) for component in all_components)
        or math.prod(map(len, classes)) > max_products
    ):
        return class_envelope
    local_envelope = []
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        # A power below 1 of a sum is at most the sum of the powers.
        for combination in product(*classes):
            log_weights, distributions = zip(*combination, strict=True)
            for proposal in _build_component_envelope(distributions, alphas):
                proposal.log_mass += float(alphas @ log_weights)
                local_envelope.append(proposal)
        if compute_total_log_mass(local_envelope) < math.log(0.5):
            return local_envelope
    return class_envelope


def _build_component_envelope(distributions: Sequence[Elliptical], alphas: np.ndarray) -> list[Proposal]:
    """Return an envelope of one product of powers. It is empty if the supports are disjoint."""
    if all(distribution.is_normal for distribution in distributions):
        geometric_mean = GeometricMeanProposal(distributions, alphas, None)
        geometric_mean.log_mass = geometric_mean.log_affinity
        return [geometric_mean]
    bounded = [distribution for distribution in distributions if distribution.has_bounded_support]
    if (
        interior_point := find_common_point(bounded)
        if bounded
        else find_precision_weighted_mean(distributions, alphas)[0]
    ) is None:
        return []
    heavy_tailed_indices = [n for n, distribution in enumerate(distributions) if distribution.has_heavy_tails]
    starts = [
        point
        for point in (interior_point, *(distributions[n].mean_array for n in heavy_tailed_indices))
        if is_in_all_supports(distributions, point)
    ]
    guesses = [find_mode(distributions, alphas, start) for start in starts]
    guesses += [
        guess for index in heavy_tailed_indices for guess in _generate_tail_guesses(distributions, alphas, index)
    ]

    def compute_log_integrand(points: np.ndarray) -> np.ndarray:
        return alphas @ np.array([distribution.compute_log_densities(points.T) for distribution in distributions])

    envelope: list[Proposal] = [
        TailProposal(distribution, 0, np.log(alpha)) for distribution, alpha in zip(distributions, alphas, strict=True)
    ]
    return tighten_envelope(envelope, guesses, distributions, compute_log_integrand)


def find_common_point(bounded: Sequence[Any]) -> np.ndarray | None:
    """Return the point that minimises ``max Qᵢ``, or None if a weighted mean of the Qᵢ is nowhere below 1, so that the
    supports are disjoint.
    """
    spreads, count = np.array([float(distribution.spread) for distribution in bounded]), len(bounded)

    def evaluate_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        point = find_precision_weighted_mean(bounded, (weights.clip(0) + 1e-100) / spreads)[0]
        return point, np.array([distribution.squared_distances(point[None])[0] for distribution in bounded]) / spreads

    def compute_negated_dual(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scaled_distances = evaluate_weights(weights)[1]
        return -(weights @ scaled_distances), -scaled_distances

    sum_constraint = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    start, limits = np.full(count, 1 / count), [(0, 1)] * count
    weights = minimize(
        compute_negated_dual, start, jac=True, bounds=limits, constraints=sum_constraint, tol=1e-18
    ).x.clip(0)
    point, scaled_distances = evaluate_weights(weights)
    dual_value = weights @ scaled_distances / weights.sum()
    if dual_value > 1 + 1e-9 or (dual_value > 1 - 1e-9 and _has_disjoint_interiors(bounded, weights)):
        return None
    return point


@precision_lock
def _has_disjoint_interiors(bounded: Sequence[Any], weights: np.ndarray) -> bool:
    """Repeat the disjointness test in exact arithmetic, with ``weights`` rounded to simple fractions."""
    fractions = [sp.Rational(weight).limit_denominator(1000) for weight in weights]
    scaled = [
        (fraction / distribution.spread, distribution)
        for fraction, distribution in zip(fractions, bounded, strict=True)
    ]
    dimension = bounded[0].dimension
    total_precision = sum((scale * distribution.precision for scale, distribution in scaled), sp.zeros(dimension))
    point = invert_matrix(total_precision) * sum(
        (scale * distribution.precision * distribution.mean for scale, distribution in scaled), sp.zeros(dimension, 1)
    )
    return compute_sign(
        sum(scale * distribution.squared_distance(point) for scale, distribution in scaled) - sum(fractions)
    ) in (0, 1)


def _generate_tail_guesses(distributions: Sequence[Any], alphas: np.ndarray, index: int) -> Iterator[InitialGuess]:
    """Yield initial guesses at increasing scales, since a low power of a heavy tail can have mass at every scale up to
    the other densities.
    """
    heavy_tailed = distributions[index]
    if alphas[index] * heavy_tailed.k_float > heavy_tailed.dimension + 10:
        return
    point, rate, covariance_factor = heavy_tailed.mean_array, 1.0, heavy_tailed.cholesky
    max_squared_distance = max(
        heavy_tailed.squared_distances(f.mean_array[None])[0] + ((heavy_tailed.whitening @ f.cholesky) ** 2).sum()
        for f in distributions
    )
    while rate * max_squared_distance > 0.1 and is_in_all_supports(distributions, point):
        rates = [
            compute_decay_rate(distribution, point, alpha, ((distribution.whitening @ covariance_factor) ** 2).sum())
            for distribution, alpha in zip(distributions, alphas, strict=True)
        ]
        rates[index] = rate
        point, precision = find_precision_weighted_mean(distributions, rates)
        yield point, precision
        covariance_factor = np.linalg.inv(np.linalg.cholesky(precision)).T
        rate /= _VARIANCE_RATIO
