"""The unresolved probability within rounding error of the support edges of independent features."""

from collections.abc import Sequence

import numpy as np

from symrec.risk.methods.bivariate.factorization import ConditionalFactorization
from symrec.risk.methods.bivariate.marginals import DensityMarginal, Marginal

MIN_RESOLUTION = 1e-300
_LAYER_WIDTH_RATIO = 1024


def has_pole_at_zero(factorizations: Sequence[ConditionalFactorization]) -> bool:
    """Return whether a density of y is unbounded at 0, where float64 resolves a boundary at any distance."""
    distributions = (
        factorization.y_distribution
        for factorization in factorizations
        if isinstance(factorization.y_distribution, DensityMarginal)
    )
    return any(
        0 in distribution.edges and _is_pole(_compute_mass_growth(distribution, 0, 1e-15))
        for distribution in distributions
    )


def compute_unresolved_masses(
    classes: Sequence[Sequence[tuple[float, ConditionalFactorization]]], resolution: float
) -> np.ndarray:
    """Return the unresolved probability of each class. Between poles of unequal order at one edge, the decision can
    change arbitrarily near it.
    """
    unresolved = np.zeros(len(classes))
    for axis, min_width in enumerate((MIN_RESOLUTION, resolution)):
        factors = [
            (class_index, weight, (factorization.x_distribution, factorization.y_distribution)[axis])
            for class_index, class_factorizations in enumerate(classes)
            for weight, factorization in class_factorizations
        ]
        factors = [factor for factor in factors if isinstance(factor[2], DensityMarginal)]
        for edge in {edge for _, _, distribution in factors for edge in distribution.edges}:
            rounding = np.spacing(abs(edge))
            half_width = min_width + 16 * rounding
            poles = [
                growth
                for _, _, distribution in factors
                if edge in distribution.edges
                and _is_pole(growth := _compute_mass_growth(distribution, edge, half_width))
            ]
            for class_index, weight, distribution in factors:
                if poles and max(poles) > 1.01 * min(poles):
                    unresolved[class_index] += weight * _compute_layer_mass(distribution, edge, half_width)
                elif edge not in distribution.edges and edge % 2.0**-20:
                    # The edge itself has been rounded.
                    unresolved[class_index] += (
                        weight * float(np.nan_to_num(distribution.pdf(np.array([edge]))[0])) * rounding
                    )
    return unresolved


def _compute_layer_mass(distribution: Marginal, edge: float, half_width: float) -> float:
    return float(distribution.compute_interval_masses(np.array([edge - half_width, edge + half_width]))[0][0])


def _compute_mass_growth(distribution: Marginal, edge: float, half_width: float) -> float:
    """Return the factor by which the probability near ``edge`` grows when ``half_width`` grows by
    ``_LAYER_WIDTH_RATIO``.
    """
    inner = _compute_layer_mass(distribution, edge, half_width)
    return _compute_layer_mass(distribution, edge, _LAYER_WIDTH_RATIO * half_width) / inner if inner > 1e-13 else np.inf


def _is_pole(growth: float) -> bool:
    return growth < 0.9 * _LAYER_WIDTH_RATIO
