"""Threshold and maximin clustering, which select the cluster centres from the points."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symrec.cluster.points.inner_loops import assign_by_threshold, assign_to_nearer_centre
from symrec.cluster.points.point_set import MAX_CLUSTERS, PointSet, compute_squared_distances, compute_squared_norms
from symrec.cluster.results import PointClustering
from symrec.core.derivation import Derivation, Step, Table, make_sentence, make_step
from symrec.core.errors import LimitError
from symrec.core.threads import precision_lock
from symrec.core.type_aliases import NumberLike
from symrec.data.named_sets import MAX_LISTED_ITEMS, resolve_indices
from symrec.data.type_aliases import PointsLike
from symrec.symbolic.balls.evaluation import approximate_as_float
from symrec.symbolic.signs import compare_numbers

_ROUNDING_TOLERANCE = 1e-9
"""The relative difference between two distances above which rounding cannot affect their comparison."""


def threshold(
    points: PointsLike, distance: NumberLike, *, exact: bool | None = None, names: Iterable[object] | None = None
) -> PointClustering:
    """Cluster points in one pass with a distance threshold.

    Each point joins the nearest centre within `distance`, or else becomes a new centre.

    Parameters
    ----------
    points
        The points, one in each row: an array, a data frame or a list of rows. A flat list holds univariate points.
    distance
        The maximum distance from a point to its centre, inclusive.
    exact
        Whether to use exact arithmetic. By default, lists of at most 200 points and 1,000 coordinates are exact, and
        other input is float64.
    names
        A name for each item. The default is `x1`, `x2`, … for points and `f1`, `f2`, … for densities.

    Returns
    -------
    PointClustering
        The clusters, whose centres are among the points.

    Examples
    --------
    >>> threshold([0, 3, 4, 9], 3)
    <clusters {x1, x2}, {x3}, {x4}>
    """
    point_set = PointSet(points, exact, names)
    limit = point_set.parse_nonnegative(distance, "The threshold")
    labels, centre_indices = np.empty(point_set.count, np.int64), np.empty(min(point_set.count, MAX_CLUSTERS), np.int64)
    run_loop = point_set.prepare_loop(
        assign_by_threshold, point_set.count * len(centre_indices) * point_set.dimension / 4
    )
    cluster_count = run_loop(point_set.values, _compute_squared_limits(point_set, limit), labels, centre_indices)
    if cluster_count < 0:
        raise LimitError(f"This threshold gives more than {MAX_CLUSTERS:,} clusters. Raise it.")
    centre_indices = centre_indices[:cluster_count]
    derivation = Derivation(partial(_iterate_threshold_steps, point_set, limit, labels, centre_indices))
    return PointClustering(
        point_set, labels, [point_set.values[centre_indices]], derivation, centre_points=centre_indices
    )


def _compute_squared_limits(point_set: PointSet, limit: sp.Expr) -> np.ndarray:
    """Return the squared distance threshold for each point, with a rounding margin in float64."""
    if point_set.is_exact:
        return np.full(point_set.count, point_set.convert_number(limit**2))
    # The threshold is inclusive, so rounding a point's decimal coordinates to float64 must not move it outside.
    radius, norms = point_set.convert_number(limit), np.sqrt(compute_squared_norms(point_set.values))
    with np.errstate(over="ignore"):
        return (radius + math.ulp(1) * (norms + (point_set.dimension + 3) * radius)) ** 2


def _iterate_threshold_steps(
    point_set: PointSet, limit: sp.Expr, labels: np.ndarray, centre_indices: np.ndarray
) -> Iterator[Step]:
    title = "Take the points in order"
    description = make_sentence(
        "A point joins the nearest centre if that is within T = ", limit, ", and otherwise becomes a centre."
    )
    if not point_set.is_tabulated:
        yield make_step(title, description)
        return
    rows = [
        (
            point_set.names[row],
            point_set.format_point(point_set.values[row]),
            *(
                point_set.format_distance(distance_squared) if centre_index < row else ""
                for distance_squared, centre_index in zip(distances_squared, centre_indices, strict=True)
            ),
            f"{'becomes' if row in centre_indices else 'joins'} z{labels[row] + 1}",
        )
        for row, distances_squared in enumerate(
            compute_squared_distances(point_set.values, point_set.values[centre_indices])
        )
    ]
    yield make_step(title, description, Table(("Point", "", *_build_distance_headers(len(centre_indices)), ""), rows))


class _MaximinIteration(NamedTuple):
    """The point farthest from the centres, and whether its distance qualifies it as a new centre."""

    farthest_index: int
    squared_distance: Any
    distance_limit: float
    is_accepted: bool


def maximin(
    points: PointsLike,
    fraction: NumberLike = "1/2",
    *,
    first: int | str = 0,
    exact: bool | None = None,
    names: Iterable[object] | None = None,
) -> PointClustering:
    """Cluster points by the maximin distance algorithm.

    The point that is farthest from its nearest centre becomes a centre, as long as that distance exceeds `fraction`
    times the mean distance between the centres.

    Parameters
    ----------
    points
        The points, one in each row: an array, a data frame or a list of rows. A flat list holds univariate points.
    fraction
        The stopping threshold, relative to the mean distance between the centres.
    first
        The index or name of the first centre.
    exact
        Whether to use exact arithmetic. By default, lists of at most 200 points and 1,000 coordinates are exact, and
        other input is float64.
    names
        A name for each item. The default is `x1`, `x2`, … for points and `f1`, `f2`, … for densities.

    Returns
    -------
    PointClustering
        The clusters, whose centres are among the points.

    Examples
    --------
    >>> maximin([0, 1, 5, 9, 10]).centre_points
    (0, 4)
    """
    point_set = PointSet(points, exact, names)
    limit_fraction = point_set.parse_nonnegative(fraction, "The fraction")
    centre_indices = list(resolve_indices([first], point_set.names, "point"))
    labels, distances_squared = np.zeros(point_set.count, np.int64), point_set.create_zeros(point_set.count)
    run_loop = point_set.prepare_loop(assign_to_nearer_centre, 10 * point_set.values.size)
    iterations: list[_MaximinIteration] = []
    pairwise_distance_sum = 0.0
    while not iterations or iterations[-1].is_accepted:
        if len(centre_indices) > MAX_CLUSTERS:
            raise LimitError(f"This fraction gives more than {MAX_CLUSTERS:,} clusters. Raise it.")
        newest_centre = point_set.values[centre_indices[-1]]
        run_loop(point_set.values, newest_centre, len(centre_indices) - 1, labels, distances_squared)
        pairwise_distance_sum += np.sqrt(
            compute_squared_norms(point_set.values[centre_indices] - newest_centre).astype(float)
        ).sum()
        farthest_index = int(distances_squared.argmax())
        max_distance, distance_limit = (
            float(distances_squared[farthest_index]) ** 0.5,
            approximate_as_float(limit_fraction) * pairwise_distance_sum / _count_pairs(centre_indices),
        )
        is_accepted = max_distance > distance_limit
        if point_set.is_exact and abs(max_distance - distance_limit) <= _ROUNDING_TOLERANCE * distance_limit:
            is_accepted = (
                compare_numbers(
                    sp.sqrt(point_set.to_result(distances_squared[farthest_index])),
                    _compute_exact_limit(point_set, centre_indices, limit_fraction),
                )
                > 0
            )
        iterations.append(
            _MaximinIteration(farthest_index, distances_squared[farthest_index], distance_limit, is_accepted)
        )
        if is_accepted:
            centre_indices.append(farthest_index)
    derivation = Derivation(partial(_iterate_maximin_steps, point_set, limit_fraction, centre_indices, iterations))
    return PointClustering(
        point_set, labels, [point_set.values[centre_indices]], derivation, centre_points=centre_indices
    )


def _count_pairs(centre_indices: list[int]) -> int:
    return max(1, len(centre_indices) * (len(centre_indices) - 1) // 2)


@precision_lock
def _compute_exact_limit(point_set: PointSet, centre_indices: list[int], limit_fraction: sp.Expr) -> sp.Expr:
    """Return ``limit_fraction`` times the mean pairwise distance between the centres, exactly."""
    centres_array = point_set.values[centre_indices]
    distances_squared = compute_squared_distances(centres_array, centres_array)[np.triu_indices(len(centre_indices), 1)]
    return (
        limit_fraction
        * sp.Add(*(sp.sqrt(point_set.to_result(distance_squared)) for distance_squared in distances_squared))
        / _count_pairs(centre_indices)
    )


def _iterate_maximin_steps(
    point_set: PointSet, limit_fraction: sp.Expr, centre_indices: list[int], iterations: list[_MaximinIteration]
) -> Iterator[Step]:
    rows = []
    for count, iteration in list(enumerate(iterations, start=1))[-MAX_LISTED_ITEMS:]:
        limit_text = make_sentence(f"{iteration.distance_limit:.4g}")
        if (
            point_set.is_exact
            and point_set.is_tabulated
            and count <= 4
            and len(str(limit := _compute_exact_limit(point_set, centre_indices[:count], limit_fraction))) < 60
        ):
            limit_text = make_sentence(limit) if limit.is_Rational else make_sentence(limit, " ≈ ", *limit_text.parts)
        verdict = f"becomes z{count + 1}" if iteration.is_accepted else "stop"
        rows.append(
            (
                count,
                point_set.names[iteration.farthest_index],
                point_set.format_distance(iteration.squared_distance),
                limit_text,
                verdict,
            )
        )
    yield make_step(
        "Choose the centres",
        make_sentence(
            f"The first centre z1 is {point_set.names[centre_indices[0]]}. The point that is "
            f"farthest from its nearest centre "
            "becomes the next, if that distance exceeds ",
            limit_fraction,
            " of the mean distance between the centres.",
        ),
        Table(("Centres", "Farthest", "Its distance", "To exceed", ""), rows),
    )
    if point_set.is_tabulated:
        distances = [
            (
                name,
                point_set.format_point(point),
                *map(point_set.format_distance, distances_squared),
                f"z{distances_squared.argmin() + 1}",
            )
            for name, point, distances_squared in zip(
                point_set.names,
                point_set.values,
                compute_squared_distances(point_set.values, point_set.values[centre_indices]),
                strict=True,
            )
        ]
        header = ("Point", "", *_build_distance_headers(len(centre_indices)), "Nearest")
        yield make_step("Give each point to its nearest centre", Table(header, distances))


def _build_distance_headers(count: int) -> list[str]:
    return [f"Distance to z{number}" for number in range(1, count + 1)]
