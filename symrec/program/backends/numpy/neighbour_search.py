"""Nearest-neighbour search with NumPy and SciPy: by k-d tree, by candidate screening, or by brute force."""

import math
import timeit
from functools import partial
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
lazy from scipy.spatial import cKDTree
lazy from scipy.spatial.distance import cdist

from symrec.core.threads import lazy, precision_lock
from symrec.program.backends.numpy.neighbour_screening import CandidateFilter
from symrec.program.operations import Votes

_MINKOWSKI_METRICS = {"euclidean": ("sqeuclidean", 2), "city-block": ("cityblock", 1), "maximum": ("chebyshev", np.inf)}
_MAX_DISTANCES_PER_CHUNK = 2**17
"""The maximum number of point-to-sample distances in memory at once."""
_MIN_TREE_SAMPLES, _MAX_TREE_FEATURES = 64, 20
"""The sample and feature counts for which a k-d tree is considered."""
_MAX_FLOAT = np.finfo(np.float64).max
_PROBE_COUNT = 24
_MAX_SCREENED_POINTS = 256
_MIN_SCREEN_FEATURES = 21
"""From this feature count, screening is faster than SciPy's ``cdist``."""
_MIN_FEATURES_TO_BEAT_NATIVE, _MIN_ELEMENTS_TO_BEAT_NATIVE = 56, 400_000
"""From this feature count and sample array size, screening is also faster than the native kernel."""
_SECONDS_PER_TERM, _SECONDS_PER_HEAP_STEP = 6e-11, 1.4e-8
"""Native kernel timings: per feature of one sample, and per level of the neighbour heap."""


class NeighbourSearch:
    """Evaluates a ``Votes`` operation. Every search method finds all the samples that tie at the k-th distance."""

    _instances: ClassVar[WeakKeyDictionary[Votes, NeighbourSearch]] = WeakKeyDictionary()

    def __init__(self, votes: Votes) -> None:
        self._samples = votes.samples
        self._measure = votes.measure
        self._neighbour_count = min(votes.count, len(votes.samples))
        self._labels, self._label_count = votes.labels, votes.size
        self.is_screened = votes.measure == "euclidean" and votes.source.size >= _MIN_SCREEN_FEATURES
        """Whether most of the work is a matrix product."""

    @classmethod
    @precision_lock
    def from_operation(cls, votes: Votes) -> NeighbourSearch:
        """Return the cached search for ``votes``, so that its tree is built once."""
        return cls._instances.setdefault(votes, cls(votes))

    @lazy
    def _tree(self) -> Any:
        sample_count, dimension = self._samples.shape
        if (
            self._measure not in _MINKOWSKI_METRICS
            or dimension > _MAX_TREE_FEATURES
            or sample_count < max(_MIN_TREE_SAMPLES, 8 * self._neighbour_count)
        ):
            return None
        return cKDTree(self._samples, balanced_tree=False)

    @lazy
    def _candidate_filter(self) -> CandidateFilter:
        return CandidateFilter(self._samples, self._neighbour_count)

    @lazy
    def is_faster_than_native(self) -> bool:
        """Whether this search is faster than the native brute-force kernel."""
        sample_count, feature_count = self._samples.shape
        if self._tree is None:
            return self.is_screened and feature_count >= max(
                _MIN_FEATURES_TO_BEAT_NATIVE, _MIN_ELEMENTS_TO_BEAT_NATIVE / sample_count
            )
        insertion_count = self._neighbour_count * (1 + math.log(sample_count / self._neighbour_count))
        heap_steps = insertion_count * math.log2(self._neighbour_count)
        native_seconds = _SECONDS_PER_TERM * sample_count * (feature_count + 2) + _SECONDS_PER_HEAP_STEP * heap_steps
        return self._measure_tree_seconds() < native_seconds

    @property
    def uses_tree(self) -> bool:
        """Whether most points need only a k-d tree query."""
        return self._tree is not None

    def _measure_tree_seconds(self) -> float:
        """Measure the tree query time per point, which depends on the distribution of the samples."""
        probes = self._samples[:: len(self._samples) // _PROBE_COUNT]

        def time_query(points: np.ndarray) -> float:
            search = partial(
                self._tree.query, points, self._neighbour_count + 2, p=_MINKOWSKI_METRICS[self._measure][1]
            )
            return min(timeit.repeat(search, repeat=5, number=1))

        return (time_query(probes) - time_query(probes[:1])) / (len(probes) - 1)

    def count_votes(self, points: np.ndarray) -> np.ndarray:
        """Return the votes, with a row for each point and a column for each label."""
        if self.is_screened:
            chunk_size = max(1, min(_MAX_SCREENED_POINTS, _MAX_DISTANCES_PER_CHUNK // self._neighbour_count))
            chunks = np.array_split(points, -(-len(points) // chunk_size))
            return np.concatenate([self._count_by_screen(chunk) for chunk in chunks])
        if self._tree is None or not np.isfinite(points).all():
            return self._count_by_brute_force(points)
        votes = np.empty((len(points), self._label_count))
        unresolved_rows, query_size = np.arange(len(points)), self._neighbour_count + 1
        while len(unresolved_rows) and query_size < len(self._samples) // 4:
            chunks = np.array_split(unresolved_rows, -(-len(unresolved_rows) * query_size // _MAX_DISTANCES_PER_CHUNK))
            unresolved_rows = np.concatenate([self._count_by_tree(points, rows, query_size, votes) for rows in chunks])
            query_size *= 4
        if len(unresolved_rows):
            votes[unresolved_rows] = self._count_by_brute_force(points[unresolved_rows])
        return votes

    def _count_by_tree(self, points: np.ndarray, rows: np.ndarray, query_size: int, votes: np.ndarray) -> np.ndarray:
        """Fill these rows of ``votes``, and return those whose tie may extend beyond ``query_size`` samples."""
        distances, indices = self._tree.query(points[rows], query_size, p=_MINKOWSKI_METRICS[self._measure][1])
        kth_distances = distances[:, self._neighbour_count - 1]
        is_neighbour = distances <= np.minimum(kth_distances, _MAX_FLOAT)[:, None]
        votes[rows] = self._share_votes(
            kth_distances, is_neighbour.nonzero()[0], indices[is_neighbour], distances[is_neighbour]
        )
        return rows[distances[:, -1] == kth_distances]

    def _count_by_brute_force(self, points: np.ndarray) -> np.ndarray:
        votes = np.empty((len(points), self._label_count))
        chunk_size = max(1, _MAX_DISTANCES_PER_CHUNK // len(self._samples))
        for start in range(0, len(points), chunk_size):
            distances = self._compute_distances(points[start : start + chunk_size])
            distances[np.isnan(distances)] = np.inf
            kth_distances = np.partition(distances, self._neighbour_count - 1, axis=1)[:, self._neighbour_count - 1]
            rows, indices = np.nonzero(distances <= np.minimum(kth_distances, _MAX_FLOAT)[:, None])
            votes[start : start + chunk_size] = self._share_votes(
                kth_distances, rows, indices, distances[rows, indices]
            )
        return votes

    def _count_by_screen(self, points: np.ndarray) -> np.ndarray:
        if (candidates := self._candidate_filter.find_candidates(points)) is None:
            return self._count_by_brute_force(points)
        rows, indices = candidates
        # Most points have no more candidates than neighbours, and need no distances.
        distances = np.zeros(len(rows))
        ambiguous_candidates = np.flatnonzero(np.bincount(rows)[rows] > self._neighbour_count)
        for chunk in np.array_split(
            ambiguous_candidates, len(ambiguous_candidates) * points.shape[1] // _MAX_DISTANCES_PER_CHUNK + 1
        ):
            differences = points[rows[chunk]] - self._samples[indices[chunk]]
            distances[chunk] = np.einsum("cj,cj->c", differences, differences)
        order = np.lexsort((distances, rows))
        kth_distances = distances[
            order[np.searchsorted(rows[order], np.arange(len(points))) + self._neighbour_count - 1]
        ]
        is_neighbour = distances <= np.minimum(kth_distances, _MAX_FLOAT)[rows]
        return self._share_votes(kth_distances, rows[is_neighbour], indices[is_neighbour], distances[is_neighbour])

    def _share_votes(
        self, kth_distances: np.ndarray, rows: np.ndarray, indices: np.ndarray, distances: np.ndarray
    ) -> np.ndarray:
        """Return the votes from all pairs of a point (``rows``) and a sample (``indices``) within ``kth_distances``."""
        is_tied = distances == kth_distances[rows]
        tied_count = np.maximum(np.bincount(rows[is_tied], minlength=len(kth_distances)), 1)
        remaining = self._neighbour_count - np.bincount(rows[~is_tied], minlength=len(kth_distances))
        weights = np.where(is_tied, remaining[rows], tied_count[rows])
        totals = np.bincount(
            rows * self._label_count + self._labels[indices], weights, len(kth_distances) * self._label_count
        )
        return totals.reshape(len(kth_distances), -1) / tied_count[:, None]

    def _compute_distances(self, points: np.ndarray) -> np.ndarray:
        if self._measure in _MINKOWSKI_METRICS:
            return cdist(points, self._samples, _MINKOWSKI_METRICS[self._measure][0])
        products, squares = points @ self._samples.T, np.square(points).sum(axis=1)[:, None]
        if self._measure == "cosine":
            return -products * np.abs(products) / (squares * self.squared_lengths)
        return -products / (squares + self.squared_lengths - products)

    @lazy
    def squared_lengths(self) -> np.ndarray:
        """``s·s`` for each sample."""
        return np.einsum("sj,sj->s", self._samples, self._samples)
