"""K-means: initialisation, the main loop and the derivation steps."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from symrec.cluster.partitions import PartitionLike, group_by_label, parse_cluster_count, parse_partition
from symrec.cluster.points.inner_loops import assign_to_nearer_centre
from symrec.cluster.points.kmeans_state import KMeansState, PassResult, validate_distinct_count
from symrec.cluster.points.point_set import MAX_CLUSTERS, PointSet, compute_squared_distances
from symrec.cluster.results import PointClustering
from symrec.core.count_validation import validate_count
from symrec.core.derivation import Block, Derivation, Step, Table, make_step
from symrec.core.errors import DataError, LimitError, ModelError, validate_choice
from symrec.data.named_sets import MAX_LISTED_ITEMS, format_set, format_truncated_list
from symrec.data.type_aliases import PointsLike
from symrec.symbolic.estimate import DEFAULT_SEED, ProgressCallback

DEFAULT_STARTS = 10
DEFAULT_MAX_PASSES = 1000
_MAX_SEEDING_POINTS = 20_000
"""Initialisations are compared on at most this many points, or on 20 per cluster if that is more."""


def k_means(
    points: PointsLike,
    k: int | None = None,
    *,
    start: PointsLike | Literal["first"] | None = None,
    partition: PartitionLike | None = None,
    update: Literal["pass", "move"] = "pass",
    starts: int = DEFAULT_STARTS,
    seed: int = DEFAULT_SEED,
    max_passes: int = DEFAULT_MAX_PASSES,
    exact: bool | None = None,
    names: Iterable[object] | None = None,
    progress: ProgressCallback | None = None,
) -> PointClustering:
    """Cluster points by the K-means algorithm.

    Each point is assigned to its nearest centre and the centres are replaced by the cluster means, until no point
    moves. Without `start` or `partition`, the best of `starts` random initialisations is used.

    Parameters
    ----------
    points
        The points, one in each row: an array, a data frame or a list of rows. A flat list holds univariate points.
    k
        The number of clusters. It can be omitted if the initial centres or `partition` are given.
    start
        The initial centres, or `"first"` for the first `k` points.
    partition
        The initial clusters, each a list of indices or names.
    update
        Whether the centres are updated after each `"pass"` or after each `"move"`.
    starts
        The number of random initialisations.
    seed
        The seed of the random number generator.
    max_passes
        The maximum number of passes over the items.
    exact
        Whether to use exact arithmetic. By default, lists of at most 200 points and 1,000 coordinates are exact, and
        other input is float64.
    names
        A name for each item. The default is `x1`, `x2`, … for points and `f1`, `f2`, … for densities.
    progress
        A function that is called with the completed and the total number of steps.

    Returns
    -------
    PointClustering
        The clusters, their centres and the history of the centres.

    Examples
    --------
    >>> k_means([0, 1, 4, 7], 2, start="first").centres
    Matrix([
    [ 1/2],
    [11/2]])
    """
    point_set = PointSet(points, exact, names)
    validate_choice(update, ("pass", "move"), "update")
    max_passes = validate_count(max_passes, "max_passes")
    if partition is not None:
        if start is not None:
            raise ModelError("K-means begins from centres or from a partition. Give start or partition, not both.")
        labels = parse_partition(partition, point_set.names, "point", k)
        count, start_description = (
            _validate_cluster_count(int(labels.max()) + 1, point_set),
            "the means of the given clusters",
        )
        state = KMeansState(point_set, count, None, labels)
    else:
        centres, start_description = _select_initial_centres(
            point_set, k, start, validate_count(starts, "starts"), validate_count(seed, "seed", 0)
        )
        state = KMeansState(point_set, len(centres), centres, None)
    return _run_k_means(point_set, state, start_description, update, max_passes, progress)


def _validate_cluster_count(k: object, point_set: PointSet) -> int:
    count = parse_cluster_count(k, point_set.count, "points")
    if count > MAX_CLUSTERS:
        raise LimitError(f"At most {MAX_CLUSTERS:,} clusters can be asked for, not {count:,}.")
    return count


def _select_initial_centres(
    point_set: PointSet, k: int | None, start: Any, starts: int, seed: int
) -> tuple[np.ndarray, str]:
    """Return the initial centres, and a description of their source for the derivation."""
    if start is None:
        seed_indices = _select_best_seeds(
            point_set, _validate_cluster_count(k, point_set), starts, np.random.default_rng(seed)
        )
        seed_names = format_truncated_list((point_set.names[index] for index in seed_indices), len(seed_indices))
        return point_set.values[seed_indices], f"{seed_names}, the best of {starts} random starts"
    if isinstance(start, str):
        validate_choice(start, ("first",), "start")
        return point_set.values[: _validate_cluster_count(k, point_set)].copy(), f"the first {k} points"
    centres, features = point_set.parse_points(start)
    if features and point_set.features and set(features) == set(point_set.features):
        centres = np.ascontiguousarray(centres[:, list(map(features.index, point_set.features))])
    if centres.shape[1] != point_set.dimension:
        raise DataError(
            f"The points have {point_set.dimension} coordinates, but the centres "
            f"{centres.shape[1]}. Give one centre a row."
        )
    if k is not None and k != len(centres):
        raise ModelError(f"There are {len(centres)} centres to start from, but k is {k}. Leave k out.")
    _validate_cluster_count(len(centres), point_set)
    return centres, "the given ones"


def _select_best_seeds(point_set: PointSet, count: int, starts: int, rng: np.random.Generator) -> list[int]:
    """Return the best of ``starts`` k-means++ seed sets, by the final sum of squares in float64."""
    float_points = (
        point_set if not point_set.is_exact else PointSet((point_set.values - point_set.origin).astype(float))
    )
    sample_size = max(_MAX_SEEDING_POINTS, 20 * count)
    # The seeds come from all the points, since a sample could miss a small cluster far from the rest.
    seed_sets = [_sample_seeds(float_points, count, rng) for _ in range(starts)]
    if starts == 1:
        return seed_sets[0]
    trial_points = float_points
    if float_points.count > sample_size:
        trial_points = PointSet(
            float_points.values[np.union1d(rng.choice(float_points.count, sample_size, replace=False), seed_sets)]
        )
    clusterings = (
        _run_k_means(
            trial_points,
            KMeansState(trial_points, count, float_points.values[seed_indices], None),
            "",
            "pass",
            100,
            None,
        )
        for seed_indices in seed_sets
    )
    seed_indices, best_clustering = min(zip(seed_sets, clusterings, strict=True), key=lambda run: run[1].sum_of_squares)
    # This order numbers the clusters by their first points.
    return [seed_indices[label] for label in np.argsort(np.unique(best_clustering.labels, return_index=True)[1])]


def _sample_seeds(point_set: PointSet, count: int, rng: np.random.Generator) -> list[int]:
    """Draw ``count`` seed indices by k-means++ (Arthur and Vassilvitskii).

    The probability of a point is proportional to its squared distance from the nearest earlier seed.
    """
    seed_indices = [int(rng.integers(point_set.count))]
    labels, distances_squared = np.zeros(point_set.count, np.int64), np.zeros(point_set.count)
    run_loop = point_set.prepare_loop(assign_to_nearer_centre, point_set.values.size * count * DEFAULT_STARTS)
    while len(seed_indices) < count:
        run_loop(point_set.values, point_set.values[seed_indices[-1]], len(seed_indices) - 1, labels, distances_squared)
        cumulative_weights = np.cumsum(distances_squared)
        if not cumulative_weights[-1]:
            validate_distinct_count(point_set, count)
        seed_indices.append(
            min(
                int(cumulative_weights.searchsorted(rng.random() * cumulative_weights[-1], side="right")),
                point_set.count - 1,
            )
        )
    return seed_indices


def _run_k_means(
    point_set: PointSet,
    state: KMeansState,
    start_description: str,
    update: str,
    max_passes: int,
    progress: ProgressCallback | None,
) -> PointClustering:
    initial_state = PassResult(
        0, state.centres, labels=state.labels.copy() if point_set.is_tabulated and state.labels[0] >= 0 else None
    )
    passes: list[PassResult] = []
    while len(passes) < max_passes and (not passes or passes[-1].move_count):
        is_incremental = update == "move" and state.labels[0] >= 0
        passes.append(state.run_incremental_pass() if is_incremental else state.run_batch_pass())
        if progress is not None:
            progress(len(passes), 0)
    notes = [
        f"In pass {number}, cluster {empty_label + 1} was left empty and got "
        f"{point_set.names[row]}, the farthest point."
        for number, pass_result in enumerate(passes, start=1)
        for empty_label, row in pass_result.refills
    ]
    if passes[-1].move_count:
        notes.append(f"Points were still moving after {max_passes} passes, so this is no fixed point. Allow more.")
    history = [initial_state.centres, *(pass_result.centres for pass_result in passes if pass_result.move_count)]
    # The last pass may have corrected the rounding error in the running sums.
    history[-1] = state.centres
    return PointClustering(
        point_set,
        state.labels,
        history,
        Derivation(partial(_iterate_k_means_steps, point_set, start_description, initial_state, passes)),
        notes,
    )


def _iterate_k_means_steps(
    point_set: PointSet, start_description: str, initial_state: PassResult, passes: Sequence[PassResult]
) -> Iterator[Step]:
    yield make_step(
        "Start", f"The first centres are {start_description}.", _build_centre_table(point_set, initial_state)
    )
    if not point_set.is_tabulated:
        rows = [(number, pass_result.move_count) for number, pass_result in enumerate(passes, start=1)]
        yield make_step(
            "Iterate",
            "Points go to the nearest centre, and centres to the means of their clusters.",
            Table(
                ("Pass", "Points that moved"),
                rows if len(rows) <= MAX_LISTED_ITEMS else [*rows[:5], ("…", "…"), *rows[-5:]],
            ),
        )
        return
    for number, (previous_pass, pass_result) in enumerate(zip([initial_state, *passes], passes, strict=False), start=1):
        blocks: list[Block | str]
        if pass_result.moves:
            blocks = ["A point that is nearer to another centre moves there, and both centres change at once."]
            blocks.append(_build_move_table(point_set, previous_pass.centres, pass_result))
        else:
            blocks = ["The squared distances to the centres:", _build_distance_table(point_set, previous_pass.centres)]
            blocks += [
                f"z{empty_label + 1} is nearest to no point, and gets {point_set.names[row]}."
                for empty_label, row in pass_result.refills
            ]
            blocks += (
                ["The new means:", _build_centre_table(point_set, pass_result)]
                if pass_result.move_count
                else ["No point moves."]
            )
        yield make_step(f"Pass {number}", *blocks)


def _build_centre_names(centres: np.ndarray) -> list[str]:
    return [f"z{number}" for number in range(1, len(centres) + 1)]


def _build_centre_table(point_set: PointSet, state: PassResult) -> Table:
    columns: list[Sequence[Any]] = [
        _build_centre_names(state.centres),
        list(map(point_set.format_point, state.centres)),
    ]
    if state.labels is not None:
        columns.append([format_set(cluster, point_set.names) for cluster in group_by_label(state.labels)])
    return Table(("Centre", "", "Members")[: len(columns)], list(zip(*columns, strict=True))[:MAX_LISTED_ITEMS])


def _build_distance_table(point_set: PointSet, centres: np.ndarray) -> Table:
    rows = [
        (
            name,
            point_set.format_point(point),
            *map(point_set.format_number, distances_squared),
            f"z{distances_squared.argmin() + 1}",
        )
        for name, point, distances_squared in zip(
            point_set.names, point_set.values, compute_squared_distances(point_set.values, centres), strict=True
        )
    ]
    return Table(("Point", "", *_build_centre_names(centres), "Nearest"), rows)


def _build_move_table(point_set: PointSet, centres: np.ndarray, pass_result: PassResult) -> Table:
    rows = []
    for move in pass_result.moves:
        distances_squared = compute_squared_distances(point_set.values[[move.row]], centres)[0]
        centres, affected_labels = move.centres, (move.source, move.target)
        move_text = f"z{move.source + 1} → z{move.target + 1}"
        rows.append(
            (
                point_set.names[move.row],
                *map(point_set.format_number, distances_squared),
                move_text,
                *(point_set.format_point(centres[label]) for label in affected_labels),
            )
        )
    distances = (f"Squared distance to {name}" for name in _build_centre_names(centres))
    return Table(("Point", *distances, "Move", "Centre left", "Centre joined"), rows)
