"""The centroid of a point set, and agglomerative clustering with centroid linkage."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symrec.cluster.points.inner_loops import merge_centroids
from symrec.cluster.points.point_set import PointSet, compute_squared_distances
from symrec.cluster.tree import Tree, iterate_merged_pairs
from symrec.core.derivation import Derivation, Step, Table, make_step
from symrec.core.errors import LimitError
from symrec.core.threads import precision_lock
from symrec.data.named_sets import MAX_LISTED_ITEMS, format_set, format_sets
from symrec.data.points import Points
from symrec.data.type_aliases import PointsLike

MAX_POINTS = 100_000
_MAX_MATRIX_POINTS = 12
"""The maximum number of points for which the derivation shows the distance matrix before every merge."""


class Centroid(NamedTuple):
    """The point that minimises the sum of squared distances to some points, and that sum."""

    point: tuple[sp.Expr, ...]
    sum_of_squares: sp.Expr


@precision_lock
def centroid(points: PointsLike) -> Centroid:
    """Return the exact mean of points, whose coordinates may be symbolic.

    Parameters
    ----------
    points
        The points, one in each row: an array, a data frame or a list of rows. A flat list holds univariate points.

    Returns
    -------
    Centroid
        The mean as `point`, and the sum of the squared distances to it as `sum_of_squares`.

    Examples
    --------
    >>> centroid(["a", "b"])
    Centroid(point=(a/2 + b/2,), sum_of_squares=(a - b)**2/2)
    """
    columns = list(zip(*Points(points).rows, strict=True))
    mean = tuple(sp.Add(*column) / len(column) for column in columns)
    squared_deviations = (sp.Add(*((x - m) ** 2 for x in column)) for column, m in zip(columns, mean, strict=True))
    return Centroid(mean, sp.Add(*map(sp.factor, squared_deviations)))


def centroid_linkage(points: PointsLike, *, exact: bool | None = None, names: Iterable[object] | None = None) -> Tree:
    """Cluster points by repeatedly merging the two clusters with the nearest centroids.

    Parameters
    ----------
    points
        The points, one in each row: an array, a data frame or a list of rows. A flat list holds univariate points.
    exact
        Whether to use exact arithmetic. By default, lists of at most 200 points and 1,000 coordinates are exact, and
        other input is float64.
    names
        A name for each item. The default is `x1`, `x2`, … for points and `f1`, `f2`, … for densities.

    Returns
    -------
    Tree
        The merges. The height of a merge is the squared distance between the centroids.

    Examples
    --------
    >>> centroid_linkage([0, 1, 5]).heights
    (1, 81/4)
    """
    point_set = PointSet(points, exact, names)
    if point_set.count > MAX_POINTS:
        raise LimitError(f"Centroid linkage takes at most {MAX_POINTS:,} points, not {point_set.count:,}. Use k_means.")
    pairs, heights = np.empty((point_set.count - 1, 2), np.int64), point_set.create_zeros(point_set.count - 1)
    run_loop = point_set.prepare_loop(merge_centroids, 3 * point_set.count**2 * (point_set.dimension + 1))
    first_tie = run_loop(np.array((point_set.values - point_set.origin).T, order="C"), pairs, heights)
    states = list(_iterate_merge_states(point_set, pairs)) if point_set.is_tabulated else []
    ties = {
        merge_index: tied_unions
        for merge_index, state in enumerate(states)
        if (tied_unions := state.find_tied_unions(heights[merge_index]))
    }
    notes = [
        f"Merge {merge_index + 1} is a tie with {format_sets(tied_unions, point_set.names)}."
        for merge_index, tied_unions in ties.items()
    ]
    if first_tie >= 0 and not states:
        ties[first_tie] = ()
        notes.append(f"Merge {first_tie + 1} is the first tie. The points in another order may give another tree.")
    derivation = Derivation(partial(_iterate_linkage_steps, point_set, pairs, heights, states, notes))
    result_heights = map(point_set.to_result, heights) if point_set.is_exact else heights.tolist()
    return Tree(pairs, result_heights, point_set.names, derivation, ties, notes)


class _MergeState(NamedTuple):
    """The clusters before a merge."""

    clusters: list[frozenset[int]]
    centroids: np.ndarray
    squared_distances: np.ndarray
    merged_cluster: frozenset[int]

    def find_tied_unions(self, height: Any) -> tuple[frozenset[int], ...]:
        """Return the other unions of two clusters whose squared centroid distance equals ``height``."""
        pairs = combinations(range(len(self.clusters)), 2)
        unions = (self.clusters[i] | self.clusters[j] for i, j in pairs if self.squared_distances[i, j] == height)
        return tuple(union for union in unions if union != self.merged_cluster)


def _iterate_merge_states(point_set: PointSet, pairs: np.ndarray) -> Iterator[_MergeState]:
    clusters, centroids = [frozenset({row}) for row in range(point_set.count)], point_set.values
    distances_squared = compute_squared_distances(centroids, centroids)
    for left, right in iterate_merged_pairs(pairs.tolist()):
        yield _MergeState(clusters.copy(), centroids, distances_squared, left | right)
        a, b = clusters.index(left), clusters.index(right)
        clusters[a] |= clusters.pop(b)
        centroids, distances_squared = np.delete(centroids, b, 0), np.delete(np.delete(distances_squared, b, 0), b, 1)
        centroids[a] = point_set.values[sorted(clusters[a])].sum(axis=0) / len(clusters[a])
        distances_squared[a] = distances_squared[:, a] = compute_squared_distances(centroids, centroids[[a]])[:, 0]


def _iterate_linkage_steps(
    point_set: PointSet, pairs: np.ndarray, heights: np.ndarray, states: list[_MergeState], notes: list[str]
) -> Iterator[Step]:
    for merge_index, state in enumerate(states if point_set.count <= _MAX_MATRIX_POINTS else ()):
        labels = [format_set(cluster, point_set.names) for cluster in state.clusters]
        rows = [
            (
                label,
                point_set.format_point(state.centroids[i]),
                *map(point_set.format_number, state.squared_distances[i, :i]),
                *[""] * (len(labels) - 1 - i),
            )
            for i, label in enumerate(labels)
        ]
        tied_unions = state.find_tied_unions(heights[merge_index])
        tie_text = f" It ties with {format_sets(tied_unions, point_set.names)}, and comes first." if tied_unions else ""
        yield make_step(
            f"Merge {merge_index + 1}",
            "The squared distances between the centroids:",
            Table(("Cluster", "Centroid", *labels[:-1]), rows),
            f"The least gives {format_set(state.merged_cluster, point_set.names)}.{tie_text}",
        )
    sizes, merge_rows = [1] * point_set.count, []
    for merge_index, (a, b) in enumerate(pairs.tolist()):
        sizes[a] += sizes[b]
        if merge_index >= len(pairs) - MAX_LISTED_ITEMS:
            cluster_text = (
                format_set(states[merge_index].merged_cluster, point_set.names) if states else f"{sizes[a]} points"
            )
            merge_rows.append((merge_index + 1, cluster_text, point_set.format_number(heights[merge_index])))
    yield make_step(
        "The tree",
        "Each merge joins the two clusters with the nearest centroids. Its height is their squared distance.",
        Table(("Merge", "New cluster", "Height"), merge_rows),
        *notes,
    )
