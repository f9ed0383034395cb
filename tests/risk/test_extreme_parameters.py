"""Criteria, risks, distances and polynomials at extreme parameters, against SciPy and mpmath."""

import os
import random

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, special, stats

import symrec as sr
from symrec.orthogonal import from_weight

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "1")))


def compute_log(estimate):
    return float(sp.log(estimate.value))


@pytest.mark.parametrize("seed", SEEDS)
def test_minimax_of_large_binomial_and_poisson(seed):
    generator = random.Random(seed)
    n, rate = (3000, 70) if seed == 0 else (generator.randint(2500, 6000), generator.randint(40, 130))
    counts = np.arange(400)
    masses = stats.binom(n, 0.02).pmf(counts), stats.poisson(rate).pmf(counts)
    # The minimax risk is the largest Bayes risk, which is attained where an atom ties.
    priors = masses[1] / (masses[0] + masses[1] + 1e-300)
    expected = max(np.minimum(prior * masses[0], (1 - prior) * masses[1]).sum() for prior in priors)
    risk = sr.minimax(sr.Problem([f"Binomial({n}, 0.02)", f"Poisson({rate})"])).risk()
    assert float(risk) == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_minimax_with_a_boundary_next_to_the_end_of_a_support(seed):
    shape = 155 if seed == 0 else random.Random(seed).randint(10, 200)
    classes = ["Truncated(Weibull(32/5, 21/4), 73/20, 57/10)", f"Beta({shape}, 3/4, 29/10, 15029/10)"]
    # The risk is the mass of the second class on the support of the first, but for a negligible interval.
    expected = mp.betainc(shape, 0.75, mp.mpf("0.75") / 1500, mp.mpf("2.8") / 1500, regularized=True)
    assert compute_log(sr.minimax(sr.Problem(classes)).risk()) == pytest.approx(float(mp.log(expected)), abs=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_risk_with_reject_far_in_the_tails(seed):
    generator = random.Random(seed)
    n, rate = (4000, 6500) if seed == 0 else (generator.randint(2000, 5000), generator.randint(5000, 9000))
    classes = [f"Binomial({n}, 3/8)", sr.Mixture(["1/2", "1/2"], [f"Poisson({rate})", "Poisson(3)"])]
    counts = np.arange(n + 1)
    first = stats.binom(n, 3 / 8).logpmf(counts)
    second = np.logaddexp(stats.poisson(rate).logpmf(counts), stats.poisson(3).logpmf(counts)) - np.log(2)
    expected = special.logsumexp(np.min([first, second, np.logaddexp(first, second) - np.log(4)], axis=0)) - np.log(2)
    risk = sr.bayes_risk(sr.Problem(classes, loss=[[0, 1, "1/4"], [1, 0, "1/4"]]))
    assert compute_log(risk) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_criteria_on_kernel_estimates(seed):
    generator = np.random.default_rng(seed)
    samples = generator.normal(size=200), generator.normal(generator.uniform(0, 2), generator.uniform(1.5, 3), 200)
    problem = sr.Problem([sr.KernelDensity(part, 0.4) for part in samples])
    grid, step = np.linspace(-16, 18, 20_001, retstep=True)
    first, second = (stats.norm.pdf(grid[:, None], part, 0.4).mean(axis=1) * step for part in samples)
    order = np.argsort(first / (first + second + 1e-300))
    first_errors, second_errors = np.cumsum(first[order]), 1 - np.cumsum(second[order])

    performance = sr.error_rate(sr.neyman_pearson(problem, 0.05), problem)
    assert float(performance.tau) == pytest.approx(0.05, rel=1e-8)
    assert float(performance.delta) == pytest.approx(np.interp(0.05, first_errors, second_errors), abs=1e-5)
    expected = optimize.brentq(lambda level: np.interp(level, first_errors, second_errors) - level, 0, 1)
    assert float(sr.minimax(problem).risk()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_boundary_too_near_a_support_endpoint_raises():
    with pytest.raises(sr.SymrecError, match="too near 9"):
        sr.minimax(sr.Problem(["Truncated(Normal(3, 1), 9, 18)", "Rayleigh(0.03)"]))


def test_distance_between_equal_densities_after_substitution():
    distance = sr.bhattacharyya_distance("Laplace(0, s)", "Laplace(0, t)")
    assert sr.substitute(distance, s=2, t=2).exact == 0
    assert float(sr.substitute(distance, s=1, t=4)) == pytest.approx(np.log(5 / 4))
    quadrature_distance = sr.substitute(sr.bhattacharyya_distance("Weibull(2, s)", "Weibull(2, t)"), s=2, t=2)
    assert abs(quadrature_distance.value) <= quadrature_distance.bound < 1e-40


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("template", ["1 - cos({}*pi*x)", "(x - 1/{})^2", "sin({}*x)^2", "exp({0}*x) - 1 - {0}*x"])
def test_affinity_of_a_density_with_zeros(template, seed):
    k = 2 if seed == 0 else random.Random(seed).randint(2, 7)
    function, zeros = {
        "1": (lambda x: 1 - np.cos(k * np.pi * x), 2 * np.arange(k) / k),
        "(": (lambda x: (x - 1 / k) ** 2, [1 / k]),
        "s": (lambda x: np.sin(k * x) ** 2, np.pi * np.arange(k) / k),
        "e": (lambda x: np.expm1(k * x) - k * x, [0]),
    }[template[0]]
    root_integral = integrate.quad(lambda x: np.sqrt(function(x)), 0, 1, points=zeros)[0]
    affinity = sr.affinity([sr.Density(f"c*({template.format(k)})", 0, 1), "Uniform(0, 1)"])
    assert affinity.guarantee == "certified"
    assert float(affinity) == pytest.approx(root_integral / np.sqrt(integrate.quad(function, 0, 1)[0]), rel=1e-10)


@pytest.mark.parametrize("seed", SEEDS)
def test_polynomials_of_a_log_normal_with_decimal_parameters(seed):
    generator = random.Random(seed)
    mu, sigma = (
        (6.09, 0.506) if seed == 0 else (round(generator.uniform(-7, 7), 4), round(generator.uniform(0.2, 1), 4))
    )
    moments = [np.exp(k * mu + (k * sigma) ** 2 / 2) for k in range(4)]
    constant, linear = np.linalg.solve([moments[:2], moments[1:3]], np.negative(moments[2:]))
    polynomial = from_weight(f"LogNormal({mu}, {sigma})").polynomial(2).evalf(30)
    coefficients = sp.Poly(polynomial, *polynomial.free_symbols).all_coeffs()
    assert list(map(float, coefficients)) == pytest.approx([1, linear, constant], rel=1e-9)


def test_affinity_of_a_long_and_a_short_discrete_density():
    counts = np.arange(3000)
    expected = special.logsumexp((stats.binom(30000, 0.066).logpmf(counts) + stats.poisson(1).logpmf(counts)) / 2)
    assert compute_log(sr.affinity(["Binomial(30000, 0.066)", "Poisson(1)"])) == pytest.approx(expected, abs=1e-8)


@pytest.mark.slow
def test_rule_between_sums_of_gammas_of_large_shape():
    rates = (3000, 3500), (2800, 3200)
    distributions = [sr.error_sum(*(f"Truncated(Gamma(200.5, 1/{rate}), 0, 1/4)" for rate in pair)) for pair in rates]
    (boundary,) = map(float, sr.bayes_rule(sr.Problem(distributions)).boundaries)
    grid = np.linspace(0, boundary, 2001)
    first, second = (
        stats.gamma.pdf(grid, 200.5, scale=1 / a) @ stats.gamma.pdf(boundary - grid, 200.5, scale=1 / b)
        for a, b in rates
    )
    assert first == pytest.approx(second, rel=1e-9)


def test_polynomials_of_a_mixture_with_unrelated_exponentials():
    components = stats.lognorm(0.31148, scale=np.exp(0.91)), stats.weibull_min(7.54, scale=5)
    moments = [0.3 * components[0].moment(k) + 0.7 * components[1].moment(k) for k in range(6)]
    expected = np.linalg.solve([moments[k : k + 3] for k in range(3)], np.negative(moments[3:]))
    polynomial = (
        from_weight("Mixture([0.3, 0.7], [LogNormal(0.91, 0.31148), Weibull(7.54, 5)])").polynomial(3).evalf(30)
    )
    coefficients = sp.Poly(polynomial, *polynomial.free_symbols).all_coeffs()[:0:-1]
    assert list(map(float, coefficients)) == pytest.approx(expected, rel=1e-6)
