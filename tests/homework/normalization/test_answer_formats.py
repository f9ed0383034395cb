"""Correct answers in program output syntax and in prose."""

import pytest

import symrec as sr

TRIANGULAR_DENSITY = "Piecewise((x, (x > 0) & (x < 1)), (2 - x, (x >= 1) & (x < 2)), (0, True))"
CORRECT_ANSWERS = {
    ("Q(1)", "number"): [
        ">> 1-normcdf(1)\nans =\n\n    0.1587",
        "[1] 0.1586553",
        "1 - norm.cdf(3, loc=1, scale=2)",
        "pnorm(1, lower.tail=FALSE)",
        "normalcdf(1,1E99,0,1)",
        "=1-NORM.DIST(3,1,2,TRUE)",
        "1.587 E-1",
        "(b) Final answer: **0.1587** (from the z-table)",
        "d = 2, so Pe = Q(d/2) = 0.159",
        "z = 1 => Pe = 0.159 ≈ 16%",
        "0.159, so the classes overlap a lot",
    ],
    ("17/6", "number"): ["2 5/6", "17 over 6", "<f, g> = 2.83 cm^2", r"{17 \over 6}"],
    ("2*x1 - x2 + 3", "decision_function"): [
        "lambda x: 2*x[0] - x[1] + 3",
        "g(x) = w^T x + b with w = (2, -1), b = 3",
        "g1(x) = 2x1 + 3, g2(x) = x2, g(x) = g1(x) - g2(x)",
        "if 2x1 - x2 + 3 > 0 then class 1",
    ],
    (TRIANGULAR_DENSITY, "expression"): ["x, 0<x<1\n2-x, 1<x<2\n0, otherwise", "f(t) = t on [0,1], 2-t on [1,2]"],
    ("(x1 - 1)^2 + x2^2 = 9", "boundary"): ["circle with centre (1, 0) and radius 3", "(x1-1)^2 + x2^2 = 3^2 = 9"],
    ("{1 - sqrt(2), 1 + sqrt(2)}", "set"): ["x1,2 = 1 ± √2", "x^2 - 2x - 1 = 0\nx1 = -0.414\nx2 = 2.414"],
    ("(-oo, -1) U (3, oo)", "region"): ["x is not between -1 and 3", "below -1 or above 3", "x<-1\nx>3", "[-1,3]^c"],
    ("[[2, -1], [0, 3]]", "matrix"): [
        "matrix(c(2,0,-1,3), nrow=2)",
        "     [,1] [,2]\n[1,]    2   -1\n[2,]    0    3",
        "1.0e+03 *\n  0.0020  -0.0010\n  0  0.0030",
        "row 1: 2, -1; row 2: 0, 3",
        "det = 6, so the inverse is [2 -1 / 0 3]",
    ],
    ("{{A, C}, {B}}", "partition"): ["AC|B", "[['A','C'],['B']]", "Cluster 1 -> A, C\nCluster 2 -> B"],
}


@pytest.mark.parametrize(
    ("answer", "question"), [(answer, question) for question, answers in CORRECT_ANSWERS.items() for answer in answers]
)
def test_correct_answer_is_accepted(answer, question):
    assert sr.check(answer, *question).status == "correct"


@pytest.mark.parametrize(
    ("answer", "reference"),
    [("0.15865525393145707", "Q(1)"), ("2.8(3)", "17/6"), ("1 2 3 4", "[[1, 2], [3, 4]]"), ("a = 2, b = 3", "2")],
)
def test_ambiguous_answer_is_undecided(answer, reference):
    assert sr.check(answer, reference).status == "undecided"
