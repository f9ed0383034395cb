"""Simultaneous diagonalisation of two symmetric matrices, to any precision.

LAPACK gives the initial approximation, and Newton's method refines it with products of Arb matrices (Ogita and Aishima,
"Iterative refinement for symmetric eigenvalue decomposition"). LAPACK separates clustered eigenvalues at their own
scale.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat

from symrec.core.errors import UnsupportedError

_CLUSTER_GAP_FACTOR = 2**24
"""Eigenvalues count as close if their gap is less than this many times the largest entry off the diagonal."""
_MAX_ITERATIONS = 400


class Diagonalization(NamedTuple):
    """The diagonal of ``V'MV`` and the entries of ``V'v``, as object arrays, where ``V'CV`` is the identity."""

    values: np.ndarray
    coordinates: np.ndarray
    error: arb
    """How far any entry of ``V'MV`` can be from that diagonal matrix."""


def diagonalise(
    matrix: arb_mat, covariance: arb_mat, whitening: arb_mat, vector: arb_mat, bits: int
) -> Diagonalization:
    """Diagonalise ``matrix`` and ``covariance`` together, to ``bits`` bits of the largest eigenvalue.

    ``whitening`` maps ``covariance`` approximately to the identity. Call this inside a ``precision`` above ``bits``.
    """
    dimension = whitening.nrows()
    identity = np.eye(dimension, dtype=int).astype(object)
    transform = whitening.transpose()
    for _ in range(_MAX_ITERATIONS):
        transposed = transform.transpose()
        matrix = transposed * matrix * transform
        covariance = transposed * covariance * transform
        vector = transposed * vector
        entries, gram = _to_midpoint_array(matrix), _to_midpoint_array(covariance)
        eigenvalues = _get_midpoints(entries.diagonal() / gram.diagonal())
        defect, residual = gram - identity, entries - gram * eigenvalues
        max_residual = _compute_max_magnitude(residual)
        max_defect = _compute_max_magnitude(defect)
        scale = _compute_max_magnitude(entries.diagonal())
        tolerance = arb(2) ** -bits
        if max_residual <= tolerance * scale and max_defect <= tolerance:
            radius = max(matrix[i, i].rad() + scale * covariance[i, i].rad() for i in range(dimension)).upper()
            return Diagonalization(eigenvalues, np.array(vector.entries()), 2 * tolerance * scale + radius)
        correction = identity - defect / 2
        order = np.argsort(eigenvalues)
        starts = [0, *np.flatnonzero(np.diff(eigenvalues[order]) > _CLUSTER_GAP_FACTOR * max_residual) + 1, dimension]
        clusters = [order[low:high] for low, high in pairwise(starts)]
        for cluster in clusters:
            others = np.setdiff1d(order, cluster)[:, None]
            correction[others, cluster] = residual[others, cluster] / (eigenvalues[cluster] - eigenvalues[others])
        for cluster in (cluster for cluster in clusters if len(cluster) > 1):
            block = np.ix_(cluster, cluster)
            if _compute_max_magnitude(residual[block]) > tolerance * scale / 4:
                rotation = _compute_eigenvectors(entries[block] - gram[block] * eigenvalues[cluster[0]])
                correction[:, cluster] = _to_midpoint_array(arb_mat(correction[:, cluster].tolist()) * rotation)
        transform = arb_mat(correction.tolist()).mid()
    raise UnsupportedError("The covariances could not be diagonalised. Use method='quasi-monte-carlo'.")


def _to_midpoint_array(matrix: arb_mat) -> np.ndarray:
    return np.fromiter(matrix.mid().entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


_get_midpoints = np.frompyfunc(arb.mid, 1, 1)


def _compute_max_magnitude(entries: np.ndarray) -> arb:
    return max(map(arb.abs_upper, entries.flat))


def _compute_eigenvectors(block: np.ndarray) -> arb_mat:
    return arb_mat(np.linalg.eigh((block / _compute_max_magnitude(block)).astype(float))[1].tolist())
