"""Distances and similarities between points, exact or on arrays."""

from typing import Any, Literal

import numpy as np
import sympy as sp

from symrec.core.errors import DataError
from symrec.core.threads import precision_lock
from symrec.core.type_aliases import MatrixLike, NumberLike
from symrec.data.frames import get_frame_columns, get_row_labels, validate_index_alignment
from symrec.data.points import Points
from symrec.data.type_aliases import PointsLike
from symrec.decision.rules.prototype.measures import (
    DISTANCES,
    SIMILARITIES,
    build_measure_formula,
    compute_row_measures,
    compute_whitening_matrix,
    parse_covariance,
    parse_measure,
)
from symrec.symbolic.exact_numbers import unify_symbols_by_name

type DistanceName = Literal["euclidean", "city-block", "manhattan", "cityblock", "maximum", "chebyshev", "mahalanobis"]
type SimilarityName = Literal["cosine", "tanimoto"]


def distance(
    x: NumberLike | PointsLike,
    z: NumberLike | PointsLike,
    measure: DistanceName = "euclidean",
    covariance: MatrixLike | NumberLike | None = None,
) -> Any:
    r"""Return the distance between two points.

    Parameters
    ----------
    x
        A point, or a table with one point in each row.
    z
        A point, or a table with as many rows as `x`.
    measure
        `"euclidean"`, `"city-block"`, `"maximum"`, or `"mahalanobis"` for $\sqrt{(x - z)^\top C^{-1} (x - z)}$.
    covariance
        The matrix $C$ of the Mahalanobis distance.

    Returns
    -------
    sympy.Expr, float or numpy.ndarray
        A SymPy expression for exact or symbolic points, and a float otherwise. If `x` or `z` is a table, an array with
        one value for each row.

    Examples
    --------
    >>> distance([1, 4], [-5, 1]), distance([1, 4], [-5, 1], "city-block")
    (3*sqrt(5), 9)
    """
    return _evaluate_measure(x, z, parse_measure(measure, DISTANCES, "distance"), covariance)


def similarity(x: NumberLike | PointsLike, z: NumberLike | PointsLike, measure: SimilarityName = "cosine") -> Any:
    r"""Return the similarity of two points.

    Parameters
    ----------
    x
        A point, or a table with one point in each row.
    z
        A point, or a table with as many rows as `x`.
    measure
        `"cosine"` for $x^\top z/(\lVert x \rVert \lVert z \rVert)$, or `"tanimoto"` for
        $x^\top z/(x^\top x + z^\top z - x^\top z)$.

    Returns
    -------
    sympy.Expr, float or numpy.ndarray
        A SymPy expression for exact or symbolic points, and a float otherwise. If `x` or `z` is a table, an array with
        one value for each row.

    Raises
    ------
    DataError
        If the similarity is 0/0.

    Examples
    --------
    >>> similarity([1, 1, 0, 1], [0, 1, 1, 1], "tanimoto")
    1/2
    """
    return _evaluate_measure(x, z, parse_measure(measure, SIMILARITIES, "similarity"), None)


@precision_lock
def _evaluate_measure(x: Any, z: Any, measure: str, covariance: Any) -> Any:
    validate_index_alignment(x, z, "The points")
    (x_points, is_x_table), (z_points, is_z_table) = _read_operand(x), _read_operand(z)
    if _get_feature_names(x) != _get_feature_names(z) and set(_get_feature_names(x)) == set(_get_feature_names(z)):
        raise DataError("The points have the same features in different orders. Put them in one order.")
    if x_points.dimension != z_points.dimension:
        raise DataError(
            f"The points have {x_points.dimension} and {z_points.dimension} coordinates. Give both the same."
        )
    if is_x_table and is_z_table and x_points.count != z_points.count:
        raise DataError(f"Tables of {x_points.count} and {z_points.count} points cannot be paired row by row.")
    normal = parse_covariance(measure, covariance, x_points.dimension, _get_feature_names(x) or _get_feature_names(z))
    if (x_points.is_exact and z_points.is_exact) or x_points.free_symbols or z_points.free_symbols:
        pairs = zip(*np.broadcast_arrays(np.array(x_points.rows), np.array(z_points.rows)), strict=True)
        symbol_substitutions = unify_symbols_by_name(
            operand for operand in (x_points, z_points, normal) if operand is not None
        )
        values = np.array(
            [build_measure_formula(measure, a, b, normal).xreplace(symbol_substitutions) for a, b in pairs]
        )
        is_undefined = any(value is sp.nan for value in values)
    else:
        a, b = x_points.array, z_points.array
        if normal is not None:
            a, b, measure = (a - b) @ compute_whitening_matrix(normal).T, np.zeros(1), "euclidean"
        # Squaring very large or small numbers would overflow or underflow float64; scaling by a power of 2 is exact.
        scale = np.ldexp(1.0, np.frexp(np.maximum(abs(a), abs(b)).max(axis=1, keepdims=True))[1] - 1)
        with np.errstate(invalid="ignore"):
            values = compute_row_measures(measure, a / scale, b / scale, None, np.sqrt, lambda rows: rows.max(axis=1))
        values = values * scale[:, 0] if measure in DISTANCES else values
        is_undefined = bool(np.isnan(values).any())
    if is_undefined:
        raise DataError(f"The {measure} similarity is 0/0 for a point whose coordinates are all 0.")
    return values if is_x_table or is_z_table else values.item()


def _get_feature_names(operand: Any) -> list[Any]:
    """Return the feature names of a data frame or data frame row, and an empty list for any other ``operand``."""
    return get_frame_columns(operand) or get_row_labels(operand) or []


def _read_operand(operand: Any) -> tuple[Points, bool]:
    """Return ``operand`` as points, and whether it is a table rather than a single point."""
    is_vector = isinstance(operand, sp.MatrixBase) and 1 in operand.shape
    if is_vector or np.isscalar(operand) or (isinstance(operand, sp.Expr) and not operand.is_Matrix):
        return Points([list(operand) if is_vector else [operand]]), False
    points = Points(operand)
    if np.ndim(operand) == 2:
        return points, True
    return Points([[row[0] for row in points.rows]] if points.is_exact else points.array.T), False
