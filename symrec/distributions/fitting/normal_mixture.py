"""Fitting of normal mixtures by expectation-maximisation (Dempster, Laird and Rubin).

A rounded sample is treated as uniform over its rounding cell, and the expected log-likelihood is maximised. The plain
likelihood is unbounded, through a spike at each rounded value.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symrec.core.count_validation import validate_count
from symrec.core.errors import DataError
from symrec.data.points import Points
from symrec.distributions.fitting.quantisation import estimate_steps
from symrec.distributions.multivariate.covariance import compute_cholesky
from symrec.distributions.multivariate.elliptical import compute_sample_moments
from symrec.distributions.multivariate.normal import MultivariateNormal

MAX_SELECTED_COMPONENTS = 12
_RESTART_COUNT, _TRIAL_ITERATIONS, _MAX_ITERATIONS, _CONVERGENCE_TOLERANCE = 5, 12, 300, 1e-6
_COVARIANCE_RIDGE = 1e-6
"""Added to each component's covariance, relative to the sample covariance, to prevent collapse on repeated points."""


class _MixtureFit(NamedTuple):
    log_likelihood: float
    """The mean log density of the samples, up to an additive constant."""
    responsibilities: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray


def fit_normal_mixture(samples: Points, component_count: int | None) -> tuple[list[Fraction], list[MultivariateNormal]]:
    """Return the weights and components by descending weight. If ``component_count`` is None, BIC selects it."""
    component_count = None if component_count is None else validate_count(component_count, "components")
    # Standardise the coordinates, so that the fit is invariant to units and origin.
    sample_mean, sample_covariance = compute_sample_moments(samples, exact=False)
    cholesky = compute_cholesky(sample_covariance)
    points = np.linalg.solve(cholesky, (samples.array - sample_mean).T)
    cell = np.linalg.solve(cholesky, np.diag(estimate_steps(samples.array)))
    rounding_covariance = cell @ cell.T / 12  # The covariance of the rounding error.
    fit = (
        _select_by_bic(points, rounding_covariance)
        if component_count is None
        else _fit_with_restarts(points, rounding_covariance, component_count)
    )
    if fit is None:
        raise DataError(f"These {samples.count} samples do not support {component_count} components. Ask for fewer.")
    order = np.argsort(-fit.weights)
    components = [
        MultivariateNormal(sample_mean + cholesky @ fit.means[n], cholesky @ fit.covariances[n] @ cholesky.T)
        for n in order
    ]
    remaining_weights = [Fraction(f"{weight:.12g}") for weight in fit.weights[order[1:]]]
    return [1 - sum(remaining_weights, Fraction(0)), *remaining_weights], components


def _select_by_bic(points: np.ndarray, rounding_covariance: np.ndarray) -> _MixtureFit | None:
    dimension, sample_count = points.shape
    component_penalty = (dimension + 1) * (dimension + 2) / 4 * math.log(sample_count) / sample_count
    best_fit, best_score, best_count = None, -math.inf, 0
    for component_count in range(1, MAX_SELECTED_COMPONENTS + 1):
        if component_count > best_count + 2:
            break
        if (fit := _fit_with_restarts(points, rounding_covariance, component_count)) and (
            score := fit.log_likelihood - component_penalty * component_count
        ) > best_score:
            best_fit, best_score, best_count = fit, score, component_count
    return best_fit


def _fit_with_restarts(points: np.ndarray, rounding_covariance: np.ndarray, component_count: int) -> _MixtureFit | None:
    if component_count * (len(points) + 1) > points.shape[1]:
        return None
    generator = np.random.default_rng(0)
    trials = (
        _run_em(
            points,
            rounding_covariance,
            _initialise_responsibilities(points, component_count, generator),
            _TRIAL_ITERATIONS,
        )
        for _ in range(_RESTART_COUNT)
    )
    ranked = sorted(filter(None, trials), key=lambda fit: -fit.log_likelihood)
    return next(
        filter(None, (_run_em(points, rounding_covariance, fit.responsibilities, _MAX_ITERATIONS) for fit in ranked)),
        None,
    )


def _initialise_responsibilities(
    points: np.ndarray, component_count: int, generator: np.random.Generator
) -> np.ndarray:
    """Assign each point to the nearest of ``component_count`` seeds, which are drawn as in k-means++."""
    squared_distances, nearest = [], np.full(points.shape[1], 1e100)
    for _ in range(component_count):
        seed_index = generator.choice(len(nearest), p=nearest / nearest.sum())
        squared_distances.append(((points - points[:, seed_index, None]) ** 2).sum(axis=0))
        nearest = np.minimum(nearest, squared_distances[-1] + 1e-100)
    return (np.argmin(squared_distances, axis=0) == np.arange(component_count)[:, None]).astype(float)


def _run_em(
    points: np.ndarray, rounding_covariance: np.ndarray, responsibilities: np.ndarray, max_iterations: int
) -> _MixtureFit | None:
    """Run EM from ``responsibilities``. Return None if a component keeps too few samples for a covariance."""
    (dimension, sample_count), previous_log_likelihood = points.shape, -math.inf
    for _ in range(max_iterations):
        if (counts := responsibilities.sum(axis=1)).min() < dimension + 0.5:
            return None
        means = responsibilities @ points.T / counts[:, None]
        covariances, logs = np.empty((len(means), dimension, dimension)), np.empty_like(responsibilities)
        for n, mean in enumerate(means):
            deviations = points - mean[:, None]
            covariances[n] = (
                (deviations * responsibilities[n]) @ deviations.T / counts[n]
                + rounding_covariance
                + _COVARIANCE_RIDGE * np.eye(dimension)
            )
            whitening = np.linalg.inv(np.linalg.cholesky(covariances[n]))
            whitened = whitening @ deviations
            log_coefficient = math.log(counts[n] / sample_count) + np.log(whitening.diagonal()).sum()
            log_coefficient -= ((whitening @ rounding_covariance) * whitening).sum() / 2
            logs[n] = log_coefficient - np.einsum("ij,ij->j", whitened, whitened) / 2
        responsibilities = np.exp(logs - (max_logs := logs.max(axis=0)))
        responsibilities /= (sums := responsibilities.sum(axis=0))
        if (
            log_likelihood := float((max_logs + np.log(sums)).mean())
        ) - previous_log_likelihood < _CONVERGENCE_TOLERANCE:
            break
        previous_log_likelihood = log_likelihood
    return _MixtureFit(log_likelihood, responsibilities, counts / sample_count, means, covariances)
