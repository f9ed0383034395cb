"""Selection of the default basis of series estimates by leave-one-out cross-validation."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symrec.orthogonal.basis import Basis, count_terms
from symrec.orthogonal.system import System

_MAX_CANDIDATE_DEGREE, _MAX_CANDIDATE_TERMS = 20, 1000
"""The limits on the largest candidate basis."""
_HIGH_DIMENSION_THRESHOLD = 5
_MAX_COMPARED_SAMPLES = 2000
_MCNEMAR_Z_THRESHOLD = 3


def select_basis(
    build_systems: Callable[[bool], Sequence[System]], truncation: str, points_by_class: Sequence[np.ndarray]
) -> Basis:
    """Return the basis whose degree minimises the squared error, unless another has significantly fewer
    misclassifications.

    ``build_systems(is_centred)`` returns the systems, optionally centred on the sample mean. With many features only
    low degrees are feasible. No estimate is then accurate, and the one with the least squared error can classify little
    better than chance.
    """
    largest_basis = _build_largest_basis(build_systems(False), truncation)
    degree = _select_least_squares_degree(largest_basis, points_by_class)
    if largest_basis.dimension >= _HIGH_DIMENSION_THRESHOLD and len(points_by_class) > 1:
        stride = 1 + sum(map(len, points_by_class)) // _MAX_COMPARED_SAMPLES
        bases = [largest_basis, _build_largest_basis(build_systems(True), truncation)]
        subsamples = [class_points[::stride] for class_points in points_by_class]
        is_misclassified = np.array([_find_leave_one_out_errors(basis, subsamples) for basis in bases])
        basis_index, degree_index = np.unravel_index(is_misclassified.sum(axis=2).argmin(), is_misclassified.shape[:2])
        # McNemar's test, on the samples where the two bases disagree.
        error_differences = is_misclassified[0, degree - 1].astype(int) - is_misclassified[basis_index, degree_index]
        if error_differences.sum() > _MCNEMAR_Z_THRESHOLD * math.sqrt(np.count_nonzero(error_differences)):
            return Basis(bases[basis_index].systems, int(degree_index) + 1, truncation)
    return Basis(largest_basis.systems, degree, truncation)


def compute_term_means(
    basis: Basis, points: np.ndarray, is_weighted: bool = True, multiplicities: Any = 1
) -> np.ndarray:
    """Return the sample means of the weighted normalised terms, and of their squares times ``multiplicities``."""
    weights = _evaluate_weights(basis, points) if is_weighted else np.ones(len(points))
    sums, square_weights = np.zeros((2, len(basis))), weights**2 * multiplicities
    with np.errstate(over="ignore", invalid="ignore"):
        for rows, values in basis.iterate_normalised_values(points):
            sums[0] += values @ weights[rows]
            sums[1] += np.square(values, out=values) @ square_weights[rows]
    return sums / len(points)


def _build_largest_basis(systems: Sequence[System], truncation: str) -> Basis:
    feasible_degrees = (
        k
        for k in range(_MAX_CANDIDATE_DEGREE, 0, -1)
        if count_terms(len(systems), k, truncation) <= _MAX_CANDIDATE_TERMS
    )
    return Basis(systems, next(feasible_degrees, 1), truncation)


def _select_least_squares_degree(basis: Basis, points_by_class: Sequence[np.ndarray]) -> int:
    """Return the degree that minimises the estimated weighted squared error of ``prior × estimate``, summed over the
    classes.
    """
    error_reductions = np.zeros(len(basis))
    for class_points in points_by_class:
        count, multiplicities = len(class_points), _count_duplicates(class_points)
        if multiplicities[0] < count:
            means, mean_squares = compute_term_means(basis, class_points, multiplicities=multiplicities)
            error_reductions += count**2 * (
                2 * (count * means**2 - mean_squares) / (count - multiplicities.mean()) - means**2
            )
    return 1 + int(np.argmax(np.bincount(_compute_term_degrees(basis), error_reductions).cumsum()[1:]))


def _find_leave_one_out_errors(basis: Basis, points_by_class: Sequence[np.ndarray]) -> np.ndarray:
    """Return, for each degree from 1 and each sample, whether leave-one-out estimates misclassify it."""
    sums = np.array(
        [len(class_points) * compute_term_means(basis, class_points)[0] for class_points in points_by_class]
    )
    is_used = np.arange(1, basis.degree + 1)[:, None] >= _compute_term_degrees(basis)
    sums_by_degree, error_masks = is_used[:, None] * sums, []
    for label, class_points in enumerate(points_by_class):
        self_weights = _evaluate_weights(basis, class_points) * _count_duplicates(class_points)
        for rows, values in basis.iterate_normalised_values(class_points):
            scores = sums_by_degree @ values
            scores[:, label] -= is_used @ values**2 * self_weights[rows]
            error_masks.append(scores.argmax(axis=1) != label)
    return np.hstack(error_masks)


def _count_duplicates(points: np.ndarray) -> np.ndarray:
    """Return the multiplicity of each row of ``points``.

    A sample is left out together with its duplicates; otherwise rounded data would favour a spike at each value.
    """
    rows = np.ascontiguousarray(points).view(f"V{points.itemsize * points.shape[1]}").ravel()
    _, inverse, counts = np.unique(rows, return_inverse=True, return_counts=True)
    return counts[inverse]


def _evaluate_weights(basis: Basis, points: np.ndarray) -> np.ndarray:
    columns = zip(basis.systems, points.T, strict=True)
    return math.prod((system.weight(column) for system, column in columns), start=np.ones(len(points)))


def _compute_term_degrees(basis: Basis) -> np.ndarray:
    return basis.degrees.sum(axis=1) if basis.truncation == "total" else basis.degrees.max(axis=1)
