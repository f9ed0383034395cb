"""The distributions of sums against the published equations, restated here, and against numerical convolution.

The check points of the equations are in the worked example, which runs as a test.
"""

import pickle

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from flint import arb, arb_series
from scipy import special, stats
from scipy.integrate import quad

import symrec as sr
from symrec.calculus.roots.asymptotics import Endpoint
from symrec.calculus.roots.isolation import _Bisection
from symrec.calculus.roots.term_sum import TermSum
from symrec.calculus.roots.terms import Term
from symrec.symbolic.balls.evaluation import compile_ball_function, working_precision
from symrec.symbolic.exact_numbers import T

R, y = sp.Rational, sp.Symbol("y")
INTEGER_BETAS = "Beta(2, 3, 0, 1/4)", "Beta(4, 5, 0, 1/4)"
FRACTIONAL_BETAS = "Beta(3/2, 5/2, 0, 1/4)", "Beta(7/2, 3/2, 0, 1/4)"
EXPONENTIALS = "Truncated(Exponential(5), 0, 1/4)", "Truncated(Exponential(2), 0, 1/4)"
NORMALS = "Truncated(Normal(1/10, 1/20), 0, 1/4)", "Truncated(Normal(3/20, 2/25), 0, 1/4)"


def compute_beta_sum_pdf(a1, b1, a2, b2, x, misprint=False):
    """Evaluate equations 9 and 10."""
    gammas = mp.gamma(a1 + b1) * mp.gamma(a2 + b2)
    if x < 0.25:
        scale = gammas / mp.gamma(a1 + a2) / mp.gamma(b1) / mp.gamma(b2) * 4 ** (a1 + a2) * x ** (a1 + a2 - 1)
        return scale * (1 - 4 * x) ** (b1 - 1) * mp.appellf1(a2, 1 - b1, 1 - b2, a1 + a2, 4 * x / (4 * x - 1), 4 * x)
    scale = gammas / mp.gamma(b1 + b2) / mp.gamma(a1) / mp.gamma(a2) * 2 ** (b1 + b2 + 1) * (1 - 2 * x) ** (b1 + b2 - 1)
    series = mp.appellf1(b2 if misprint else b1, 1 - a1, 1 - a2, b1 + b2, 2 - 4 * x, (4 * x - 2) / (4 * x - 1))
    return scale * (4 * x - 1) ** (a2 - 1) * series


def compute_exponential_sum_pdf(b1, b2, x):
    """Evaluate equations 11 to 14."""
    scale = b1 * b2 / np.expm1(-b1 / 4) / np.expm1(-b2 / 4)
    if b1 == b2:
        return scale * min(x, 0.5 - x) * np.exp(-b1 * x)
    shift = (b1 - b2) / 4
    low, high = np.exp(-b2 * x) - np.exp(-b1 * x), np.exp(shift - b1 * x) - np.exp(-shift - b2 * x)
    return scale / (b1 - b2) * (low if x < 0.25 else high)


def compute_normal_sum_pdf(m1, s1, m2, s2, x):
    """Evaluate equations 15 and 16."""
    phi, s = special.ndtr, np.hypot(s1, s2)
    k, r = (m2 * s1**2 - m1 * s2**2) / (s1 * s2 * s), s / (4 * s1 * s2)
    up, down = s2 * x / (s1 * s), s1 * x / (s2 * s)
    masses = [phi((0.25 - m) / sd) - phi(-m / sd) for m, sd in ((m1, s1), (m2, s2))]
    bracket = phi(k + up) - phi(k - down) if x < 0.25 else phi(k + r - down) - phi(k - r + up)
    return stats.norm.pdf(x, m1 + m2, s) / np.prod(masses) * bracket


def convolve_numerically(tau, delta, x):
    (a, b), (c, d) = (
        (float(distribution.pieces[0].low), float(distribution.pieces[-1].high)) for distribution in (tau, delta)
    )
    breakpoints = [float(p.high) for p in tau.pieces] + [x - float(p.high) for p in delta.pieces]
    breakpoints += [float(p.low) for p in tau.pieces]
    low, high = max(a, x - d), min(b, x - c)
    interior_breakpoints = [point for point in breakpoints if low + 1e-12 < point < high - 1e-12]
    return quad(
        lambda t: tau.pdf(t) * delta.pdf(x - t), low, high, points=interior_breakpoints or None, epsrel=1e-9, epsabs=0
    )[0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("equations", "template", "ranges"),
    [
        (compute_beta_sum_pdf, "Beta({}, {}, 0, 1/4)", [(0.8, 6)] * 4),
        (compute_exponential_sum_pdf, "Truncated(Exponential({}), 0, 1/4)", [(0.5, 20)] * 2),
        (compute_exponential_sum_pdf, "Truncated(Exponential({}), 0, 1/4)", [(3, 3)] * 2),
        (compute_normal_sum_pdf, "Truncated(Normal({}, {}), 0, 1/4)", [(0, 0.25), (0.05, 0.2)] * 2),
    ],
)
def test_equations_on_random_parameters(equations, template, ranges, seed):
    values = [round(float(value), 3) for value in np.random.default_rng(seed).uniform(*np.transpose(ranges))]
    half = len(values) // 2
    distance = sr.separation(template.format(*values[:half]), template.format(*values[half:]))
    for x in 0.08, 0.41:
        expected = float(equations(*values, x))
        assert convolve_numerically(distance.tau, distance.delta, x) == pytest.approx(expected, rel=1e-7)
        assert distance.error.pdf(x) == pytest.approx(expected, rel=1e-11)
        assert distance.pdf(1 - 2 * x) == pytest.approx(expected / 2, rel=1e-11)


def test_misprinted_equations_10_17_and_19_differ():
    printed = float(compute_beta_sum_pdf(2, 3, 4, 5, 0.4, misprint=True))
    assert printed == pytest.approx(0.0963927319272727)
    assert sr.error_sum(*INTEGER_BETAS).pdf("2/5") == R(121438208, 1611328125) != pytest.approx(printed, rel=0.1)
    assert sr.separation(*INTEGER_BETAS).pdf(0.2) != pytest.approx(printed / 2, rel=0.1)
    printed = compute_exponential_sum_pdf(5, 2, 0.4) / 2 * np.exp((5 + 2) / 4 - (2 + 2) / 2)
    assert printed == pytest.approx(0.343328249302068)
    assert sr.separation(*EXPONENTIALS).pdf(0.2) != pytest.approx(printed, rel=0.1)


@pytest.mark.parametrize(
    "pair",
    [
        ("Beta(2.3, 1.2, 0.05, 0.1)", "Beta(1.7, 3, 0, 0.3)"),
        ("Beta(200, 300, 0, 1/4)", "Beta(400.5, 150, 0, 1/4)"),
        ("Beta(1.5, 2.5, 0, 1/4)", NORMALS[0]),
        ("Triangular(0, 0.1, 0.25)", "Uniform(0, 0.1)"),
        ("Uniform(0, 0.1)", "Beta(1.5, 2.5, 0, 1/4)"),
        ("Mixture([1/2, 1/2], [Uniform(0, 0.05), Triangular(0.2, 0.2, 0.25)])", EXPONENTIALS[0]),
        ("Truncated(Exponential(3), 0, 1/4)", "Truncated(Exponential(3.000000000001), 0, 1/4)"),
        ("Truncated(Normal(-3, 0.05), 0, 1/4)", "Truncated(Normal(5, 0.08), 0, 1/4)"),
    ],
)
@pytest.mark.slow
def test_sum_of_any_bounded_pair_is_consistent(pair):
    distribution = sr.error_sum(*pair)
    low, high = distribution.interval(0.6)
    samples = distribution.sample(20_000)
    assert np.mean((low < samples) & (samples < high)) == pytest.approx(0.6, abs=0.015)
    assert samples.mean() == pytest.approx(float(sp.N(distribution.mean)), abs=4 * samples.std() / 141)
    assert distribution.pdf(low) == pytest.approx(
        convolve_numerically(distribution.tau, distribution.delta, low), rel=1e-7
    )
    assert float(sp.N(distribution.pdf(R(high)))) == pytest.approx(distribution.pdf(high), rel=1e-10)
    assert float(sp.N(distribution.cdf(R(low)))) == pytest.approx(0.2, rel=1e-9)
    assert sr.distribution(str(distribution)) == distribution == pickle.loads(pickle.dumps(distribution))


@pytest.mark.slow
def test_density_at_and_near_a_piece_boundary():
    distribution = sr.error_sum(*FRACTIONAL_BETAS)
    assert distribution.pdf("1/4") == 4096 / (75 * sp.pi**2)
    with mp.workdps(40):
        x = mp.mpf(2499) / 10000
        integrand = lambda t: (4 * t) ** 0.5 * (1 - 4 * t) ** 1.5 * (4 * (x - t)) ** 2.5 * (1 - 4 * (x - t)) ** 0.5  # noqa: E731
        expected = 16 * mp.quad(integrand, [0, 1e-4, 0.01, 0.24, x - 1e-4, x]) / mp.beta(1.5, 2.5) / mp.beta(3.5, 1.5)
    assert abs(sp.N(distribution.pdf(R(2499, 10000)), 30) / sp.Float(expected, 40) - 1) < 1e-28
    assert sr.lambdify(distribution.pdf(y), y)([0.2499, 0.25]) == pytest.approx(
        [float(expected), float(distribution.pdf("1/4"))]
    )
    assert sr.lambdify(distribution.cdf(y), y)([0.1, 0.2501]) == pytest.approx(distribution.cdf([0.1, 0.2501]))


def test_arrays_with_poles_keep_ten_digits():
    # The density of the sum of two arcsine distributions is an elliptic integral.
    distribution = sr.error_sum("Beta(1/2, 1/2, 0, 1/4)", "Beta(1/2, 1/2, 0, 1/4)")
    points = np.concatenate(
        [np.linspace(0, 0.5, 5001), 0.25 + np.geomspace(1e-15, 1e-3, 500), np.geomspace(1e-200, 0.1, 500)]
    )
    assert distribution.pdf(points) == pytest.approx(8 / np.pi**2 * special.ellipkm1((4 * points - 1) ** 2), rel=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("template", "values"),
    [
        ("Beta(a{0}, b{0}, 0, 1/4)", {"a1": 1.5, "b1": R(1, 3), "a2": 0.5, "b2": 2}),
        ("Truncated(Exponential(b{0}), 0, 1/4)", {"b1": 5, "b2": 2}),
        ("Truncated(Exponential(b{0}), 0, c)", {"b1": 3, "b2": 3, "c": 0.25}),
        ("Truncated(Normal(m{0}, s{0}), 0, 1/4)", {"m1": 0.1, "s1": 0.05, "m2": 0.15, "s2": 0.08}),
    ],
)
def test_symbolic_formula_matches_numeric_distribution(template, values):
    distribution = sr.error_sum(template.format(1), template.format(2))
    formula, numeric = distribution.pdf(y), sr.substitute(distribution, values)
    assert not formula.has(sp.Integral)
    for x in 0.1, 0.25, 0.4:
        assert float(sr.substitute(formula, values, y=x)) == pytest.approx(numeric.pdf(x), rel=1e-11)


def test_sums_work_as_class_densities():
    first, second = sr.error_sum(*INTEGER_BETAS), sr.error_sum(*EXPONENTIALS)
    grid = np.linspace(0, 0.5, 20_001)
    overlap = np.trapezoid(np.minimum(first.pdf(grid), second.pdf(grid)), grid)
    assert float(sr.bayes_error(sr.Problem([first, second]))) == pytest.approx(overlap / 2, rel=1e-6)
    assert float(sr.l1_distance(first, second)) == pytest.approx(2 - 2 * overlap, rel=1e-6)


def test_derivation_contains_each_step():
    titles = [step.title for step in sr.separation(*FRACTIONAL_BETAS).derivation]
    assert {"Convolve", "Split the range", "Change the variable"} < set(titles)


@pytest.mark.parametrize(
    ("constructor", "tau", "message"),
    [
        (sr.error_sum, "Normal(0, 1)", r"Truncated\(Normal\(0, 1\), 0, 1/4\)"),
        (sr.error_sum, "MultivariateNormal([0, 0], [[1, 0], [0, 1]])", "2 features"),
        (sr.error_sum, "Bernoulli(1/2)", "continuous"),
        (sr.error_sum, "Uniform(0, c)", "Cannot tell"),
        (sr.separation, "Uniform(-0.1, 0.1)", "below 0"),
        (sr.separation, "Uniform(0, 0.3)", "add up to 11/20"),
    ],
)
def test_invalid_summands_raise(constructor, tau, message):
    with pytest.raises(sr.SymrecError, match=message):
        constructor(tau, "Uniform(0, 1/4)")


@pytest.mark.parametrize(
    "pair",
    [FRACTIONAL_BETAS, NORMALS, ("Beta(0.7, 3, 0.02, 0.1)", NORMALS[0]), ("Beta(0.7, 3, 0, 0.1)", FRACTIONAL_BETAS[0])],
)
@pytest.mark.slow
def test_error_sum_is_commutative(pair):
    first, second = sr.error_sum(*pair), sr.error_sum(*pair[::-1])
    points = np.linspace(0.03, 0.33, 7)
    np.testing.assert_allclose(first.pdf(points), second.pdf(points), rtol=1e-11)
    assert float(sr.l1_distance(first, second)) == 0


@pytest.mark.parametrize(
    "pair",
    [
        INTEGER_BETAS,
        NORMALS,
        ("Beta(5, 8, 0.01, 0.13)", "Beta(6, 3, 0, 0.3)"),
        ("Truncated(Exponential(3), 0, 1/4)", "Truncated(Exponential(3.0001), 0, 1/4)"),
        ("Truncated(Exponential(2500), 0, 1/4)", "Beta(3, 4, 0, 1/4)"),
        ("Truncated(Normal(1, 0.04), 0, 1/4)", "Truncated(Normal(0.1, 0.01), 0, 1/4)"),
    ],
)
@pytest.mark.slow
def test_closed_forms_on_arrays_keep_ten_digits_where_they_cancel(pair):
    distribution = sr.error_sum(*pair)
    relative_positions = np.r_[np.logspace(-7, -1, 7), 0.3, 0.6, 1 - np.logspace(-7, -1, 7)]
    for piece in distribution.pieces:
        points = float(piece.low) + float(piece.high - piece.low) * relative_positions
        expected = [float(sp.N(distribution.pdf(R(point)), 20, maxn=2000)) for point in points]
        np.testing.assert_allclose(distribution.pdf(points), expected, rtol=3e-11, atol=1e-300)


@pytest.mark.slow
def test_symbolic_cdf_is_accurate_for_means_far_outside_the_interval():
    formula = sr.error_sum("Truncated(Normal(a, b), 0, 1/4)", "Truncated(Normal(p, q), 0, 1/4)").cdf(R(1, 4))
    numeric_distribution = sr.error_sum("Truncated(Normal(3, 1/20), 0, 1/4)", "Truncated(Normal(-2, 1/30), 0, 1/4)")
    value = sp.N(sr.substitute(formula, a=3, b="1/20", p=-2, q="1/30"))
    assert float(value) == pytest.approx(numeric_distribution.cdf(0.25), rel=1e-10)


def test_bisection_splits_strictly_inside_an_interval_next_to_a_pole():
    ends = Endpoint(R(1, 4), 1), Endpoint(R(1, 2), -1)
    with working_precision(400):
        low, high = 0.25 + arb(2) ** -256, arb(0.46)
    with working_precision(128):
        assert low < _Bisection(TermSum([Term()]), ends)._choose_split_point(low, high) < high


@pytest.mark.slow
def test_bayes_error_of_fractional_sums_with_coincident_poles():
    pairs = ("Beta(0.5, 0.7, 0, 1/4)", "Beta(1.5, 0.5, 0, 1/4)"), ("Beta(1.2, 0.6, 0, 1/4)", "Beta(2.3, 1.5, 0, 1/4)")
    error = sr.bayes_error(sr.Problem([sr.error_sum(*pair) for pair in pairs]))
    # From QUADPACK, on the smaller of two convolutions with algebraic weights.
    assert float(error) == pytest.approx(0.40569121235, abs=1e-10) and error.bound < 1e-15


@pytest.mark.slow
@pytest.mark.parametrize("shapes", [(0.4, 1.5, 2.3, 0.7), (20.5, 30.5, 15.5, 40.3)])
@pytest.mark.parametrize(("centre", "radius"), [(0.1, 0.0), (0.1, 0.003), (0.2, 0.04), (0.2499, 1e-5)])
def test_euler_integral_enclosures_contain_taylor_coefficients(shapes, centre, radius):
    distribution = sr.error_sum("Beta({}, {}, 0, 1/4)".format(*shapes[:2]), "Beta({}, {}, 0, 1/4)".format(*shapes[2:]))
    (euler,) = distribution.density_pieces[0].density.atoms(sp.Integral)
    with working_precision(128):
        ball = compile_ball_function(sp.log(euler, evaluate=False), [T])(arb_series([arb(centre, radius), 1], prec=3))
    x, u = centre + 0.9 * radius, euler.variables[0]
    integrands = (sp.lambdify(u, euler.function.diff(T, k).subs(T, x), "mpmath") for k in range(3))
    value, slope, curvature = (quad(f, 0, 1, epsabs=0, epsrel=1e-10, limit=200)[0] for f in integrands)
    for order, expected in enumerate([np.log(value), slope / value, (curvature / value - (slope / value) ** 2) / 2]):
        assert ball[order].is_finite() and ball[order].overlaps(arb(expected, abs(expected) * 1e-7))


@pytest.mark.parametrize(
    "pair", [("Beta(2.3, 1.5, 0, 1/4)", "Beta(3, 1, 0, 1/4)"), ("Beta(12, 3, 0, 1/4)", "Beta(2, 9, 0, 1/4)")]
)
@pytest.mark.slow
def test_bayes_error_is_certified_where_closed_forms_cancel(pair):
    distribution, grid = sr.error_sum(*pair), np.linspace(0, 0.5, 20_001)
    error = sr.bayes_error(sr.Problem([distribution, "Normal(1/4, 1/20)"]))
    overlap = np.trapezoid(np.minimum(distribution.pdf(grid), stats.norm.pdf(grid, 0.25, 0.05)), grid)
    assert not error.notes and float(error) == pytest.approx(overlap / 2, rel=1e-6)


def test_power_singularity_cancelled_by_another_factor_is_not_a_pole():
    distribution = sr.error_sum("Beta(1.5, 1.5, 0, 1/4)", "Truncated(LogNormal(-2, 1/2), 0, 1/4)")
    assert distribution.pdf(0.138) == pytest.approx(
        convolve_numerically(distribution.tau, distribution.delta, 0.138), rel=1e-7
    )


@pytest.mark.parametrize(
    ("tau", "delta"),
    [
        ("Truncated(LogNormal(-2, 1/2), 0, 1/4)", "Beta(5/2, 3, 0, 1/4)"),
        ("Truncated(Gamma(200.5, 0.0005), 0, 1/4)", "Beta(2, 3, 0, 1/4)"),
    ],
)
@pytest.mark.slow
def test_bayes_error_of_a_sum_with_a_steep_summand(tau, delta):
    distribution, points = sr.error_sum(tau, delta), (np.arange(20_000) + 0.5) / 40_000
    expected = np.minimum(distribution.pdf(points), stats.beta.pdf(points, 2, 3, 0, 0.5)).mean() / 4
    error = sr.bayes_error(sr.Problem([distribution, "Beta(2, 3, 0, 1/2)"]))
    assert float(error.value) == pytest.approx(expected, rel=1e-6)
    assert error.bound < 1e-14


@pytest.mark.slow
def test_bayes_error_of_sums_of_steep_gammas():
    rates = (2000, 1500), (1800, 1400)
    distributions = [sr.error_sum(*(f"Truncated(Gamma(2.5, 1/{rate}), 0, 1/4)" for rate in pair)) for pair in rates]
    problem = sr.Problem(distributions)
    (boundary,) = map(float, sr.bayes_rule(problem).boundaries)

    def compute_cdf_at_boundary(first, second):
        tau, delta = (stats.gamma(2.5, scale=1 / rate) for rate in (first, second))
        return quad(lambda x: tau.pdf(x) * delta.cdf(boundary - x), 0, boundary, epsabs=1e-13)[0]

    expected = (1 - compute_cdf_at_boundary(*rates[0]) + compute_cdf_at_boundary(*rates[1])) / 2
    assert float(sr.bayes_error(problem)) == pytest.approx(expected, rel=1e-9)
