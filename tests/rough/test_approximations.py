import numpy as np
import pytest
import sympy as sp

from symrec import SymrecError, rough

LETTERS = [["a"], ["a"], ["b"], ["b"], ["c"]]


@pytest.mark.parametrize(
    ("rows", "objects", "kind", "accuracy"),
    [
        (LETTERS, {0, 1, 2}, "roughly definable", "1/2"),
        (LETTERS, {0}, "internally undefinable", "0"),
        (LETTERS, {0, 2, 4}, "externally undefinable", "1/5"),
        (LETTERS[:4], {0, 2}, "totally undefinable", "0"),
        (LETTERS, {"x1", "x2"}, "definable", "1"),
        (LETTERS, set(), "definable", "1"),
    ],
)
def test_definability_kind_and_accuracy(rows, objects, kind, accuracy):
    approximation = rough.approximate(rows, objects)
    assert (approximation.kind, approximation.accuracy) == (kind, sp.Rational(accuracy))
    assert kind in approximation.derivation[-1].blocks[-1].parts[-1]


def test_approximations_are_dual_and_enclose_set():
    rng = np.random.default_rng(1)
    for _ in range(30):
        rows, objects = rng.integers(0, 3, (25, 3)), set(np.flatnonzero(rng.random(25) < 0.5).tolist())
        approximation, complement = (
            rough.approximate(rows, subset, [0, 2]) for subset in (objects, set(range(25)) - objects)
        )
        assert approximation.lower <= objects <= approximation.upper
        assert (approximation.outside, approximation.boundary) == (complement.lower, complement.boundary)
        assert approximation.lower == {
            row for block in rough.indiscernibility(rows, [0, 2]) if block <= objects for row in block
        }
        assert sum(approximation.membership) == len(objects)


def test_unknown_object_raises_descriptive_error():
    with pytest.raises(SymrecError, match=r"no object 5.*0 to 4"):
        rough.approximate(LETTERS, {5})


def test_value_on_cut_belongs_to_upper_interval():
    discretisation = rough.discretise([[0.0, "a"], [0.1, "a"], [0.2, "b"], [0.3, "b"]], method="width", bins=3)
    assert discretisation.cuts == {"a1": (0.1, 0.2)}
    assert discretisation.table.cells(0) == ["(-∞, 0.1)", "[0.1, 0.2)", "[0.2, ∞)", "[0.2, ∞)"]
    assert discretisation.apply([[0.15, "c"]]).cells(0) == ["[0.1, 0.2)"]


def test_equal_frequency_keeps_equal_values_together():
    assert rough.discretise(np.arange(9.0)[:, None]).cuts == {"a1": (2.5, 5.5)}
    assert rough.discretise([[1, 7]] * 7 + [[2, 7], [3, 7]]).cuts == {"a1": (1.5,), "a2": ()}


def test_entropy_method_matches_published_iris_cuts():
    from sklearn.datasets import load_iris

    cuts = rough.discretise(*load_iris(return_X_y=True), method="entropy").cuts
    assert list(cuts.values()) == [(5.55, 6.15), (2.95, 3.35), (2.45, 4.75), (0.8, 1.75)]


def test_nan_in_numeric_column_raises_descriptive_error():
    with pytest.raises(SymrecError, match="Row 2 has no finite number in the column 'a1'"):
        rough.discretise([[1.0], [float("nan")]])
