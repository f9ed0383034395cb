"""The state of K-means, with its batch and incremental passes."""

from typing import NamedTuple

import numpy as np

from symrec.cluster.points.inner_loops import apply_label_changes, reassign_incrementally
from symrec.cluster.points.point_set import PointSet, compute_squared_distances, compute_squared_norms
from symrec.core.errors import ModelError
from symrec.program.backends.native import compile_native
from symrec.program.jit import should_compile
from symrec.program.parallel import run_in_parallel
lazy from symrec.cluster.points.kmeans_simd import reassign_points

_EXPECTED_PASS_COUNT = 30


class Move(NamedTuple):
    """A point that changed clusters, and the centres after the move."""

    row: int
    source: int
    target: int
    centres: np.ndarray


class PassResult(NamedTuple):
    """The result of one pass. ``labels`` and ``moves`` are recorded only for a tabulated point set."""

    move_count: int
    centres: np.ndarray
    refills: tuple[tuple[int, int], ...] = ()
    """The label of each emptied cluster and the index of the point that was assigned to it."""
    labels: np.ndarray | None = None
    moves: tuple[Move, ...] = ()


class KMeansState:
    """The current labels and centres. If ``labels`` is None, the points start unassigned."""

    def __init__(self, point_set: PointSet, count: int, centres: np.ndarray | None, labels: np.ndarray | None) -> None:
        self._point_set = point_set
        self._operations_per_pass = point_set.values.size * count
        self.labels = np.full(point_set.count, -1, np.int32)
        self._proposed_labels = np.zeros(point_set.count, np.int32)
        self._sums, self._sizes = point_set.create_zeros(count, point_set.dimension), np.zeros(count, np.int64)
        self._drifts, self._margins = np.zeros(count), np.full(point_set.count, -np.inf)
        self._is_compiled = not point_set.is_exact and should_compile(self._operations_per_pass * _EXPECTED_PASS_COUNT)
        self.centres = self._sums.copy() if centres is None else centres
        if labels is not None:
            self._proposed_labels[:] = labels
            self._recompute_sums()

    def run_batch_pass(self) -> PassResult:
        """Assign every point to its nearest centre (the first on a tie), then recompute the means."""
        move_count, refills = self._assign_points()
        if not move_count and not self._point_set.is_exact and self._recompute_sums():
            # Running sums accumulate rounding error, so confirm convergence with recomputed sums.
            move_count, refills = self._assign_points()
        if move_count:
            self._update_centres()
        return PassResult(
            move_count, self.centres, refills, self.labels.copy() if self._point_set.is_tabulated else None
        )

    def run_incremental_pass(self) -> PassResult:
        """Visit the points in order, and update both affected centres after each move."""
        point_set, columns = self._point_set, self.centres.T.copy()
        run_loop = point_set.prepare_loop(reassign_incrementally, self._operations_per_pass * _EXPECTED_PASS_COUNT)
        row, move_count, moves = 0, 0, []
        while row < point_set.count:
            row, new_move_count = run_loop(
                point_set.values, row, 1 if point_set.is_tabulated else -1, self._proposed_labels, columns, self._sizes
            )
            move_count += new_move_count
            if new_move_count and point_set.is_tabulated:
                moves.append(Move(row - 1, self.labels[row - 1], self._proposed_labels[row - 1], columns.T.copy()))
        self._recompute_sums()
        return PassResult(move_count, self.centres, moves=tuple(moves))

    def _assign_points(self) -> tuple[int, tuple[tuple[int, int], ...]]:
        """Assign the points to their nearest centres. Return the number of moves and the refilled clusters."""
        points = self._point_set.values
        if self._is_compiled:
            run_loop = compile_native(reassign_points)
            state = points, self.centres, self._drifts, self._proposed_labels, self._margins
            run_in_parallel(
                lambda start, stop: run_loop(*state, start, stop), len(points), 1e-9 + self.centres.size * 2e-11
            )
        else:
            self._proposed_labels[:] = compute_squared_distances(points, self.centres).argmin(axis=1)
        move_count = self._apply_proposed_labels()
        return move_count, tuple(
            (empty_label, self._refill_cluster(empty_label))
            for empty_label in np.flatnonzero(self._sizes == 0).tolist()
        )

    def _refill_cluster(self, empty_label: int) -> int:
        """Move the point farthest from its cluster mean to the cluster ``empty_label``, and return its index."""
        nonzero_sizes = np.maximum(self._sizes, 1)
        points = self._point_set.values
        distances_squared = compute_squared_norms(points - self._compute_means(nonzero_sizes)[self.labels])
        row = int(np.where(self._sizes[self.labels] > 1, distances_squared, -1).argmax())
        if not (points[self.labels == self.labels[row]] != points[row]).any():
            validate_distinct_count(self._point_set, len(self._sizes))
        self._proposed_labels[row], self._margins[row] = empty_label, -np.inf
        self._apply_proposed_labels()
        return row

    def _apply_proposed_labels(self) -> int:
        points = self._point_set.values
        run_loop = self._point_set.prepare_loop(
            apply_label_changes, np.inf if self._is_compiled else points.size * _EXPECTED_PASS_COUNT
        )
        return run_loop(points, self._point_set.origin, self.labels, self._proposed_labels, self._sums, self._sizes)

    def _recompute_sums(self) -> bool:
        """Recompute the cluster sums from scratch, and return whether that changed a centre."""
        previous_centres = self.centres
        self.labels[:], self._sums[:], self._sizes[:] = -1, self._point_set.create_zeros(1), 0
        self._apply_proposed_labels()
        self._update_centres()
        return not np.array_equal(previous_centres, self.centres)

    def _compute_means(self, sizes: np.ndarray) -> np.ndarray:
        return self._point_set.origin + self._sums / sizes.astype(self._sums.dtype)[:, None]

    def _update_centres(self) -> None:
        previous_centres, self.centres = self.centres, self._compute_means(self._sizes)
        if self._is_compiled:
            shifts = np.sqrt(compute_squared_norms(self.centres - previous_centres))
            second_largest, largest = np.sort(np.append(shifts, 0))[-2:]
            self._drifts += shifts + np.where(shifts == largest, second_largest, largest)


def validate_distinct_count(point_set: PointSet, cluster_count: int) -> None:
    """Raise ``ModelError`` if ``cluster_count`` exceeds the number of distinct points."""
    distinct_count = len(set(map(tuple, point_set.values.tolist())))
    if distinct_count < cluster_count:
        raise ModelError(
            f"{cluster_count} clusters cannot be made from {distinct_count} different points. Ask "
            f"for at most {distinct_count}."
        )
