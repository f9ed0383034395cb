"""A symmetric eigensolver that computes all eigenvalues, and the leading eigenvectors on demand."""

from collections.abc import Callable

import numpy as np
lazy from scipy.linalg import eigh_tridiagonal, eigvalsh_tridiagonal, lapack

_MIN_PARTIAL_SOLVE_ORDER = 800
"""The matrix order from which computing only some eigenvectors saves more time than importing SciPy takes."""


def compute_spectrum(matrix: np.ndarray) -> tuple[np.ndarray, Callable[[int], np.ndarray]]:
    """Return the eigenvalues of ``matrix`` in descending order, and a function that returns ``count`` leading
    eigenvectors as rows.
    """
    order = len(matrix)
    if order < _MIN_PARTIAL_SOLVE_ORDER:
        eigenvalues, eigenvectors = np.linalg.eigh(matrix)
        return eigenvalues[::-1], lambda count: eigenvectors.T[::-1][:count]

    workspace_size, _ = lapack.dsytrd_lwork(order, lower=1)
    reflectors, diagonal, off_diagonal, scales, _ = lapack.dsytrd(matrix.T, lower=1, lwork=int(workspace_size))

    def compute_leading_vectors(count: int) -> np.ndarray:
        index_range = (order - count, order - 1)
        _, selected_vectors = eigh_tridiagonal(
            diagonal, off_diagonal, select="i", select_range=index_range, lapack_driver="stemr"
        )
        # The reflectors do not change the first coordinate, and are stored as in a QR factorisation of the remaining
        # ones.
        selected_vectors[1:], _, _ = lapack.dormqr(
            "L", "N", reflectors[1:, :-1], scales, selected_vectors[1:], 64 * (count + 65)
        )
        return selected_vectors.T[::-1]

    return eigvalsh_tridiagonal(diagonal, off_diagonal, lapack_driver="sterf")[::-1], compute_leading_vectors
