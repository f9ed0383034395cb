"""Candidate neighbours in high dimensions: a float32 matrix product with an error bound excludes nearly all samples."""

import numpy as np

_BLOCK_SAMPLE_COUNT = 4096
"""The number of samples per matrix product."""
_MAX_GROUP_SIZE = 32
_MAX_CANDIDATES = 2**19


class CandidateFilter:
    """Finds a small candidate set that is guaranteed to contain the Euclidean neighbours, including ties.

    One product bounds ``s·s/2 - x·s`` from below for all samples. The members of a group of samples are examined only
    if the group's minimum bound is small enough for a neighbour.
    """

    def __init__(self, samples: np.ndarray, neighbour_count: int) -> None:
        self._neighbour_count, self._centre = neighbour_count, samples.mean(axis=0)
        self._scale = 1 / (np.ptp(samples, axis=0).max() or 1)
        self._group_size = min(
            _MAX_GROUP_SIZE, 1 << (min(len(samples), _BLOCK_SAMPLE_COUNT) // (16 * neighbour_count)).bit_length()
        )
        # The error of the product is below this fraction of s·s + x·x/2, with a safety margin.
        self._relative_error = 1.5 * (samples.shape[1] + 8) * 2.0**-24
        self._blocks = [
            self._build_block(samples[start : start + _BLOCK_SAMPLE_COUNT])
            for start in range(0, len(samples), _BLOCK_SAMPLE_COUNT)
        ]

    def _build_block(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows ``-s, s·s/2`` minus the error, padded to complete groups, and each group's maximum bound
        width.
        """
        scaled = self._convert_to_float32(samples, -1.0)
        squares = np.einsum("sj,sj->s", scaled[:, :-1], scaled[:, :-1], dtype=np.float64)
        padding = 0, -len(samples) % self._group_size
        table = np.pad(scaled, [padding, (0, 0)])
        table[:, -1] = np.pad((0.5 - self._relative_error) * squares, padding, constant_values=np.inf)
        widths = np.pad(2 * self._relative_error * squares, padding).reshape(self._group_size, -1, 1).max(axis=0)
        return table, widths.astype(np.float32)

    def _convert_to_float32(self, points: np.ndarray, sign: float) -> np.ndarray:
        """Return ``points`` centred and scaled in float32, with a final column of ones."""
        scaled = np.ones((len(points), points.shape[1] + 1), np.float32)
        np.multiply(points - self._centre, sign * self._scale, out=scaled[:, :-1], casting="same_kind")
        return scaled

    def find_candidates(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the point and sample index of each candidate, or None if there are too many."""
        scaled = self._convert_to_float32(points, 1.0)
        slack = self._relative_error * np.einsum("pj,pj->p", scaled[:, :-1], scaled[:, :-1]) + 1e-30
        if not np.isfinite(slack).all():
            return None
        smallest_upper_bounds = np.full((len(points), self._neighbour_count), np.inf, np.float32)
        block_candidates, candidate_count = [], 0
        for block_index, (table, widths) in enumerate(self._blocks):
            lower_bounds = (table @ scaled.T).reshape(self._group_size, -1)
            group_minima = lower_bounds.min(axis=0).reshape(-1, len(points))
            smallest_upper_bounds = np.concatenate([smallest_upper_bounds, (group_minima + widths).T], axis=1)
            smallest_upper_bounds.partition(self._neighbour_count - 1)
            smallest_upper_bounds = smallest_upper_bounds[:, : self._neighbour_count]
            limit = smallest_upper_bounds[:, -1] + slack
            cells = np.flatnonzero(group_minima <= limit)
            members, cell_indices = np.nonzero(lower_bounds.take(cells, axis=1) <= limit[cells % len(points)])
            if (candidate_count := candidate_count + len(cell_indices)) > _MAX_CANDIDATES:
                return None
            groups, rows = np.divmod(cells[cell_indices], len(points))
            sample_indices = block_index * _BLOCK_SAMPLE_COUNT + members * len(group_minima) + groups
            block_candidates.append((rows, sample_indices, lower_bounds[members, cells[cell_indices]]))
        rows, indices, bounds = map(np.concatenate, zip(*block_candidates, strict=True))
        is_candidate = bounds <= limit[rows]
        return rows[is_candidate], indices[is_candidate]
