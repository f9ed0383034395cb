"""Positional inputs with an ambiguous order raise an error or are matched by name."""

import pandas as pd
import pytest
import sympy as sp

import symrec as sr

FRAME = pd.DataFrame({"u": [0.0, 1, 0, 9, 8, 9], "v": [20.0, 20, 21, 0, 1, 1]})
LABELS = pd.Series(list("aaabbb"))


@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda: sr.fit(FRAME, LABELS[::-1]),
        lambda: sr.fit(FRAME.to_numpy(), LABELS, features={"u", "v"}),
        lambda: sr.train([0, 1], {"a", "b"}),
        lambda: sr.train({0, 1}, ["a", "b"]),
        lambda: sr.train(FRAME, LABELS, method="lvq1", start=sr.train(FRAME[["v", "u"]], LABELS)),
        lambda: sr.learn.distance(FRAME, FRAME.iloc[0][::-1]),
        lambda: sr.learn.separate([0, 1], "ab", terms={"x", "x^2"}),
        lambda: sr.cluster.hierarchical({"Normal(0, 1)", "Normal(1, 1)"}),
        lambda: sr.rough.core(FRAME, LABELS[::-1]),
        lambda: sr.rough.core({"u": FRAME["u"], "v": FRAME["v"][::-1]}),
        lambda: sr.rough.core([[0], [1]], {"yes", "no"}),
    ],
)
def test_ambiguous_order_raises(invalid_call):
    with pytest.raises(sr.SymrecError, match="order"):
        invalid_call()


def test_dict_of_labels_raises():
    with pytest.raises(sr.SymrecError, match="not a dict"):
        sr.train([0, 1], {0: "a", 1: "b"})


def test_centres_and_symbols_are_matched_by_name():
    clustering = sr.cluster.k_means(FRAME, start=FRAME.iloc[[0, 3]][["v", "u"]])
    assert clustering.history[0].tolist() == [[0, 20], [9, 0]]
    assert sr.learn.distance([sp.Symbol("a"), 0], ["a", 1]) == 1


def test_rows_added_one_by_one_are_matched_by_name():
    moments = sr.RunningMoments().add(FRAME.iloc[0]).add(FRAME.iloc[1][::-1]).add({"v": 20.0, "u": 2.0})
    assert (moments.features, moments.mean.tolist()) == (("u", "v"), [1, 20])
