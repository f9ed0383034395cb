import itertools

import numpy as np
import pytest
import sympy as sp
from scipy.stats import binom

import symrec as sr
from symrec.learn import capacity, dichotomies, neighbours_error, separable_probability, separate


@pytest.mark.parametrize(("point_count", "terms"), [(5, ["x1"]), (5, ["x1", "x2"]), (6, ["x1", "x2", "x1^2 + x2^2"])])
def test_dichotomy_count_matches_exhaustive_enumeration(point_count, terms):
    points = np.random.default_rng(0).integers(-999, 999, (point_count, 2)).tolist()
    labellings = (
        (0, *remaining_labels)
        for remaining_labels in itertools.product((0, 1), repeat=point_count - 1)
        if any(remaining_labels)
    )
    separable_count = sum(separate(points, labels, terms=terms).is_separable for labels in labellings)
    assert 2 * (separable_count + 1) == dichotomies(point_count, len(terms))


def test_symbolic_counts_match_numeric_counts():
    assert sr.substitute(dichotomies("N", "n"), N=9, n=3).doit() == dichotomies(9, 3) == 186
    assert sr.substitute(separable_probability("N", 3), N=9) == sp.Rational(186, 512)
    assert sr.substitute(capacity("n", degree="r"), n=3, r=3) == 40
    assert sr.substitute(neighbours_error("N", "q"), N=10, q=5).doit() == sp.Rational(7, 128)
    assert separable_probability(capacity(500), 500) == sp.S.Half
    assert dichotomies(3, 7) == 8
    assert float(neighbours_error(30, 7)) == pytest.approx(binom.cdf(3, 30, 0.5))


@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda: dichotomies(0, 1),
        lambda: dichotomies(2.5, 1),
        lambda: dichotomies(10**9, 2),
        lambda: capacity(2, "polynomial"),
        lambda: neighbours_error(10, 2),
        lambda: neighbours_error(3, 5),
    ],
)
def test_invalid_arguments_raise(invalid_call):
    with pytest.raises(sr.SymrecError):
        invalid_call()
