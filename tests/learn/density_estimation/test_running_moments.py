import pickle

import numpy as np
import pandas as pd
import pytest
import sympy as sp

import symrec as sr

POINTS = np.random.default_rng(0).normal(size=(500, 3)) @ [[1, 2, 0], [0, 1, 5], [0, 0, 1]]


def test_update_add_and_merge_match_numpy():
    moments = sr.RunningMoments(POINTS[:100]).update(POINTS[100:290])
    for point in POINTS[290:300]:
        moments.add(point)
    merged = moments + pickle.loads(pickle.dumps(sr.RunningMoments(POINTS[300:]))) + sr.RunningMoments()
    assert (moments.count, merged.count) == (300, 500)
    np.testing.assert_allclose(merged.mean, POINTS.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(merged.covariance, np.cov(POINTS.T, bias=True), rtol=1e-12)
    np.testing.assert_allclose(merged.unbiased_covariance, np.cov(POINTS.T), rtol=1e-12)


def test_large_offset_causes_no_cancellation():
    integer_points = np.round(POINTS * 100)
    moments = sr.RunningMoments()
    for chunk in np.array_split(integer_points + 1e15, 50):
        moments.update(chunk)
    np.testing.assert_allclose(moments.covariance, np.cov(integer_points.T, bias=True), rtol=1e-12)


def test_moments_stay_exact_until_a_float_is_added():
    moments = sr.RunningMoments([1, "1/2"]).add("sqrt(2)")
    assert moments.mean[0] == sp.S.Half + sp.sqrt(2) / 3
    assert moments.covariance[0] == sp.expand(sp.Rational(13, 12) - moments.mean[0] ** 2)
    assert moments.add(0.25).covariance == pytest.approx(np.var([1, 0.5, 2**0.5, 0.25]))


def test_frames_are_matched_by_name():
    frame = pd.DataFrame(POINTS, columns=list("abc"))
    moments = sr.RunningMoments(frame[:200]).update(frame[200:][list("cab")])
    np.testing.assert_allclose(moments.mean, POINTS.mean(axis=0))


def test_diagonal_option_stores_only_variances():
    np.testing.assert_allclose(sr.RunningMoments(POINTS, diagonal=True).covariance, np.diag(POINTS.var(axis=0)))


def test_input_array_is_not_modified():
    points = POINTS.copy()
    sr.RunningMoments(points)
    assert (points == POINTS).all()


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: sr.RunningMoments().mean, "at least 1"),
        (lambda: sr.RunningMoments(POINTS).update([1, 2, 3]), "Use add for one point"),
        (lambda: sr.RunningMoments.of(3, [0, 0], [[1, 2], [3, 4]]), "symmetric"),
    ],
)
def test_invalid_use_raises(invalid_call, message):
    with pytest.raises(sr.SymrecError, match=message):
        invalid_call()


def test_a_named_point_is_matched_by_name():
    moments = sr.RunningMoments(pd.DataFrame({"a": [0.0, 2], "b": [10.0, 12]}))
    assert moments.add(pd.Series({"b": 11.0, "a": 1.0})).add({"b": 11, "a": 1}).mean.tolist() == [1, 11]


@pytest.mark.parametrize("covariance", [[[1e-10, 5e-11], [0, 1e-10]], [[-5, 0], [0, 1]], [[1, 2], [2, 1]]])
def test_of_rejects_an_invalid_covariance(covariance):
    with pytest.raises(sr.SymrecError, match="symmetric"):
        sr.RunningMoments.of(3, [0, 0], covariance)
