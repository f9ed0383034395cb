"""Misprints from the course texts, submitted as answers. Each is rejected, and its correction is accepted.

The reference is the result that symrec derives, or else the definition. Errors of wording are omitted because they are
not answers: that a smaller distance means a smaller density, which forms give a hyperboloid, and that an accuracy is
never 0 or 1.
"""

import pytest
import sympy as sp

import symrec as sr
from symrec.learn import capacity, dichotomies
from symrec.orthogonal import hermite, legendre, product

x, x1, x2, n = sp.symbols("x x1 x2 n")
R = sp.Rational
FISH_PROBLEM = sr.Problem(["Normal(5, 9)", "Normal(18, 6)"])
UNEQUAL_PRIORS_PROBLEM = sr.Problem(["Normal(0, 1)", "Normal(2, 1)"], priors=["1/4", "3/4"])
CUBE = [[0, 0, 0], [1, 0, 0], [1, 0, 1], [1, 1, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 1]]
TEN_POINTS = [(1, 1), (2, 8), (3, 3), (1, 2), (5, 3), (3, 9), (6, 3), (5, 4), (7, 5), (6, 6)]
EIGHT_POINTS = [(0, 0), (1, 0), (0, 1), (1, 1), (2, 1), (1, 2), (2, 2), (3, 2)]
GROUP_MEANS = [(55.65, 60.115), (80.56, 80.31), (67.19, 55.59), (86.8, 63.485), (64.8, 76.79), (74.025, 71.355)]
BETAS = "Beta(2, 3, 0, 1/4)", "Beta(4, 5, 0, 1/4)"
RATES = "Truncated(Exponential(5), 0, 1/4)", "Truncated(Exponential(2), 0, 1/4)"
LINEAR = "[8 -8 -8]x - 1/2 [1 1 1] [8 -4 -4; -4 8 4; -4 4 8]"
LOW, HIGH = "(1 - ln(3)/2)", "(1 + ln(3)/2)"


def fit_cube_problem():
    return sr.fit(CUBE, [1] * 4 + [2] * 4)


def train_nearest_mean_rule():
    return sr.train([[0, 4], [-5, 1], [5, 1]], [1, 2, 3], method="nearest-mean")


def compute_middle_centre_distances():
    return sr.cluster.k_means([0.3, 4.0, 9.1, 1.0, 5.5, 8.0, 4.8], 3, start="first").squared_distances[:, 1]


def compute_merge_heights():
    return sr.cluster.centroid_linkage([*GROUP_MEANS, (85.1, 84.99)]).heights


def build_hermite_products():
    return product(hermite, 1, dimension=2, truncation="maximum").polynomials()


# The misprint, its correction, a function that returns the reference, and the options for sr.check.
CASES = {
    "pi in the constant": (
        "exp(-(x - a)^2/2)/(2a)^(1/2)",
        "exp(-(x - a)^2/2)/(2π)^(1/2)",
        lambda: sr.Normal("a", 1).pdf(x),
    ),
    "discs apart": ("d > R2 + R2", "d > R1 + R2", lambda: "d - R1 > R2"),
    "third line": (
        "-x1 + 1 = 0",
        "-x2 + 1 = 0",
        lambda: sp.Eq(sr.function_rule(["-x1 + x2", "x1 + x2 - 5", "1 - x2"], "one-against-rest").functions[2], 0),
    ),
    "side of d13": (
        "3 - x1 > 0 and -x1 + x2 < 0",
        "3 - x1 < 0 and -x1 + x2 < 0",
        lambda: sr.function_rule(["-x1 - x2 + 5", "3 - x1", "-x1 + x2"], "pairwise").region("H3"),
    ),
    "opposite corners": ("Ω2 = {x3, x4}", "Ω2 = {x2, x4}", lambda: {"x1", "x2", "x3", "x4"} - {"x1", "x3"}),
    "Cover's sum": (
        "2(binomial(4, 1) + binomial(4, 2))",
        "2(binomial(4, 0) + binomial(4, 1) + binomial(4, 2))",
        lambda: dichotomies(5, 2),
    ),
    "first non-linear labelling": ("2 + 1", "2 + 2", lambda: next(N for N in range(1, 9) if dichotomies(N, 2) < 2**N)),
    "dichotomies": ("D(5,2) = 10", "D(5,2) = 22", lambda: dichotomies(5, 2)),
    "capacity of spheres": ("2(2n + 1)", "2(n + 2)", lambda: capacity(n, "sphere")),
    "norm": ("2/5", "√(2/5)", lambda: sp.sqrt(legendre.squared_norm(2))),
    "P3": ("P3 = 5x³/2 - x/6", "P3 = 5x³/2 - 3x/2", lambda: legendre.polynomial(3, x)),
    "H3": ("H3 = 8x³ - 16x", "H3 = 8x³ - 12x", lambda: hermite.polynomial(3, x)),
    "Legendre factors": ("x1 · x2 · 1", "x1 · 1 · 1", lambda: product(legendre, 1, dimension=3).polynomials()[1]),
    "Hermite factors": ("1 · 1", "2x1 · 1", lambda: build_hermite_products()[1]),
    "third prototype": (
        "|x - [5; 11]|² - |x - [-5; 1]|²",
        "|x - [5; 1]|² - |x - [-5; 1]|²",
        train_nearest_mean_rule,
        {"kind": "decision_function", "of": (2, 3)},
    ),
    "d13": (
        "d13 = 5x1 + 3x2 + 5",
        "d13 = -5x1 + 3x2 + 5",
        train_nearest_mean_rule,
        {"kind": "decision_function", "of": (1, 3)},
    ),
    "distance": ("√60", "√68", lambda: sp.sqrt(sr.cluster.threshold(TEN_POINTS, 3).squared_distances[5, 0])),
    # Under the printed limit, the whole mean distance between centres, a fourth centre is never accepted.
    "maximin limit": (
        "{1, 4}, {2}, {3}",
        "{1}, {2}, {3}, {4}",
        lambda: sr.cluster.maximin([(0, 0), (10, 10), (10, 0), (0, 9)]).numbered,
    ),
    "centre": ("(1.25, 1.10)", "(1.25, 1.125)", lambda: sp.Matrix(sr.cluster.centroid(EIGHT_POINTS).point)),
    "order of losses": ("L11 - L12 > 0", "L12 - L11 > 0", lambda: "L11 < L12"),
    "zero-one loss": ("[1 0; 0 1]", "[0 1; 1 0]", lambda: sp.Matrix(FISH_PROBLEM.loss)),
    "mean in the density": (
        "exp(-(x - σ)²/(2σ²))/(σ√(2π))",
        "exp(-(x - m)²/(2σ²))/(σ√(2π))",
        lambda: sr.Normal("m", "sigma").pdf(x),
    ),
    "linear rule": (
        f"{LINEAR} [1; 1; 1]",
        f"{LINEAR} [1/2; -1/2; -1/2]",
        fit_cube_problem,
        {"kind": "decision_function"},
    ),
    "repeated corner": (
        "([0 0 1] + [0 1 0] + [0 0 1] + [1 1 1])/4",
        "([0 0 1] + [0 1 0] + [0 1 1] + [1 1 1])/4",
        fit_cube_problem,
        {"kind": "mean", "of": 2},
    ),
    "integrand of Φ": ("exp(t²/2)/√(2π)", "exp(-t²/2)/√(2π)", lambda: sr.Normal(0, 1).pdf("t")),
    "prior of the second term": (
        f"Q{LOW}/4 + Q{HIGH}/4",
        f"Q{LOW}/4 + 3Q{HIGH}/4",
        lambda: UNEQUAL_PRIORS_PROBLEM,
        {"kind": "error"},
    ),
    "mean of the second term": (
        f"Q{LOW}/4 + 3Φ({LOW} - 0)/4",
        f"Q{LOW}/4 + 3Φ({LOW} - 2)/4",
        lambda: UNEQUAL_PRIORS_PROBLEM,
        {"kind": "error"},
    ),
    "Pearson II exponent": (
        "(15/16)(1 - x²)^-2 for |x| < 1, 0 otherwise",
        "(15/16)(1 - x²)^2 for |x| < 1, 0 otherwise",
        lambda: sr.PearsonII([0], [["1/7"]], 2).pdf(x),
    ),
    "Pearson VII constant": (
        "Γ(4)/(π^(1/2) Γ(4 - π/2)) (1 + x1² + x2²)^-4",
        "Γ(4)/(π^(2/2) Γ(4 - 2/2)) (1 + x1² + x2²)^-4",
        lambda: sr.PearsonVII([0, 0], sp.eye(2) / 4, 4).pdf((x1, x2)),
    ),
    "Pearson VII boundary": (
        "(1 + 4(x1 - 2)² + 4(x2 - 1)²)^4 = √2 (1 + x1² + x2²)^4",
        "1 + 4(x1 - 2)² + 4(x2 - 1)² = √2 (1 + x1² + x2²)",
        lambda: sr.Problem([sr.PearsonVII([0, 0], sp.eye(2) / 4, 4), sr.PearsonVII([2, 1], sp.eye(2) / 16, 4)]),
        {"kind": "boundary"},
    ),
    "covariance update": (
        "3/4 [2/9 0 1/9; 0 0 0; 1/9 0 2/9] + 3/16 [1/3; 1; -1/3] [5/3 1 1/3]",
        "3/4 [2/9 0 1/9; 0 0 0; 1/9 0 2/9] + 3/16 [1/3; 1; -1/3] [1/3 1 -1/3]",
        lambda: sr.RunningMoments(CUBE[:3]).add(CUBE[3]).covariance,
    ),
    "sum to m": ("(2 + 3)/3", "(2 + 3 + 7)/3", lambda: sr.RunningMoments([[2], [3], [7]]).mean[0]),
    "table, f5": ("0.5929", "(5.5 - 4.7667)²", lambda: compute_middle_centre_distances()[4]),
    "table, f7": ("0.5929", "0.00111", lambda: compute_middle_centre_distances()[6]),
    "fourth height": ("256.83", "253.60", lambda: compute_merge_heights()[3]),
    "last height": ("591.15", "590.91", lambda: compute_merge_heights()[5]),
    "overlap": (
        "min(e^-x, 1 - 2e^-2x)",
        "min(e^-x, 2e^-2x)",
        lambda: sp.Min(*(rate * sp.exp(-rate * x) for rate in (1, 2))),
    ),
    "crossing equation": ("2 - 2x = 3", "e^(2 - 2x) = 3", lambda: UNEQUAL_PRIORS_PROBLEM, {"kind": "boundary"}),
    "regions of τ and δ": (
        f"Φ{LOW}/4 + 3Φ{HIGH}/4",
        f"Q{LOW}/4 + 3Q{HIGH}/4",
        lambda: UNEQUAL_PRIORS_PROBLEM,
        {"kind": "error"},
    ),
    "Φ from 0": (f"1 - (Φ{LOW} - 1/2)", f"1 - Φ{LOW}", lambda: UNEQUAL_PRIORS_PROBLEM, {"kind": "class_error"}),
    "between the roots": ("[11.198, 45.602]", "x < 11.198 or x > 45.602", lambda: FISH_PROBLEM, {"kind": "region"}),
    "identical normals": ("1 + 1", "1", lambda: 2 * sr.bayes_error(sr.Problem(["Normal(0, 1)"] * 2)).exact),
    "cut off": ("0.3739", "0.3740", lambda: 2 * sr.bayes_error(FISH_PROBLEM).exact),
    "cut off and halved": ("0.18695", "0.18699", lambda: FISH_PROBLEM, {"kind": "error"}),
    "sum of Betas": ("0.096393", "0.075365", lambda: sr.error_sum(*BETAS).pdf(R(2, 5))),
    "separation of Betas": ("0.048196", "0.037683", lambda: sr.separation(*BETAS).pdf(R(1, 5))),
    "separation of exponentials": ("0.343328", "0.440842", lambda: sr.separation(*RATES).pdf(R(1, 5))),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_misprint_is_rejected_and_correction_is_accepted(name):
    misprint, corrected, build_reference, *options = CASES[name]
    reference, options = build_reference(), dict(*options)
    misprint_verdict, correction_verdict = (sr.check(answer, reference, **options) for answer in (misprint, corrected))
    assert misprint_verdict.status == "incorrect", misprint_verdict
    assert correction_verdict, correction_verdict
