import numpy as np
import pytest
import sympy as sp
from scipy.spatial import distance as peer

import symrec as sr
from symrec.learn import distance, similarity

COVARIANCE = [[2, 1, 0], [1, 2, 0], [0, 0, 5]]
MEASURES = {
    "euclidean": (distance, peer.euclidean),
    "city-block": (lambda x, z: distance(x, z, "city-block"), peer.cityblock),
    "maximum": (lambda x, z: distance(x, z, "maximum"), peer.chebyshev),
    "mahalanobis": (
        lambda x, z: distance(x, z, "mahalanobis", COVARIANCE),
        lambda x, z: peer.mahalanobis(x, z, np.linalg.inv(COVARIANCE)),
    ),
    "cosine": (similarity, lambda x, z: 1 - peer.cosine(x, z)),
    "tanimoto": (lambda x, z: similarity(x, z, "tanimoto"), lambda x, z: 1 - peer.jaccard(x, z)),
}


@pytest.mark.parametrize("name", MEASURES)
def test_exact_and_array_results_match_scipy(name):
    measure, reference_measure = MEASURES[name]
    rows, z = [[1, 0, 1], [0, 1, 1], [1, 1, 1]], [1, 1, 0]
    expected = [reference_measure(row, z) for row in rows]
    assert isinstance(measure(rows[0], z), sp.Expr)
    assert [float(value) for value in measure(rows, z)] == pytest.approx(expected)
    assert measure(np.array(rows, dtype=np.uint8), z) == pytest.approx(expected)
    assert measure(np.array(z), np.array(rows[0])) == pytest.approx(expected[0])


def test_symbolic_points_work_and_invalid_points_raise():
    assert str(distance(["a", 0], [0, 1])) == "sqrt(a**2 + 1)"
    for zero in [0, 0], np.zeros(2):
        with pytest.raises(sr.SymrecError, match="0/0"):
            similarity(zero, [1, 2])
    with pytest.raises(sr.SymrecError, match="2 and 3 coordinates"):
        distance([0, 0], [1, 2, 3])


def test_measure_aliases_and_extreme_magnitudes_are_supported():
    assert sr.learn.distance([1, 4], [-5, 1], "manhattan") == 9
    assert sr.learn.distance([3e200, 0.0], [0, 4e200]) == pytest.approx(5e200)
    assert sr.learn.similarity([3e-200, 0.0], [3e-200, 4e-200]) == pytest.approx(0.6)
