import numpy as np
import pytest

from symrec.faces.eigensolver import compute_spectrum


@pytest.mark.slow
@pytest.mark.parametrize(("order", "rank", "count"), [(30, 30, 5), (810, 900, 12), (810, 7, 7)])
def test_leading_eigenvectors_are_orthonormal_and_match_the_largest_eigenvalues(order, rank, count):
    factor = np.random.default_rng(0).normal(size=(order, rank))
    matrix = factor @ factor.T
    eigenvalues, compute_leading_vectors = compute_spectrum(matrix)
    eigenvectors = compute_leading_vectors(count)
    assert np.allclose(eigenvalues, np.linalg.eigvalsh(matrix)[::-1], atol=1e-9)
    assert np.allclose(eigenvectors @ matrix, eigenvalues[:count, None] * eigenvectors) and np.allclose(
        eigenvectors @ eigenvectors.T, np.eye(count)
    )
