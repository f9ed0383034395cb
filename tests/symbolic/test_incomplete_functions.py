"""Incomplete gamma and beta functions at large shapes, against SciPy and closed forms."""

import os
import random

import pytest
from flint import arb, arb_series, fmpq
from scipy import special, stats

from symrec.distributions import IncompleteBeta
from symrec.symbolic.balls.evaluation import working_precision
from symrec.symbolic.balls.incomplete_functions import enclose_incomplete_beta, enclose_incomplete_gamma

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "24")))


def draw_shape(generator):
    return fmpq(int(6 * 10 ** generator.uniform(-0.5, 6)), 6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_incomplete_gamma_agrees_with_scipy(seed):
    generator = random.Random(seed)
    shape = draw_shape(generator)
    x = stats.gamma(float(shape)).ppf(special.ndtr(generator.uniform(-8, 8)))
    with working_precision(generator.choice([128, 320])):
        lower, upper = (
            enclose_incomplete_gamma(arb(shape), arb(x), is_upper) / arb(shape).gamma() for is_upper in (0, 1)
        )
        assert (lower + upper).contains(1)
    assert min(lower.rel_accuracy_bits(), upper.rel_accuracy_bits()) > 53
    assert float(lower) == pytest.approx(special.gammainc(float(shape), x), rel=1e-5, abs=0)
    assert float(upper) == pytest.approx(special.gammaincc(float(shape), x), rel=1e-9, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_incomplete_beta_agrees_with_scipy(seed):
    generator = random.Random(seed)
    a, b = draw_shape(generator), draw_shape(generator)
    quantile = stats.beta(float(a), float(b)).ppf(special.ndtr(generator.uniform(-8, 3)))
    for x in quantile, generator.random():
        with working_precision(generator.choice([128, 320])):
            ball = enclose_incomplete_beta(arb(a), arb(b), arb(x))
        assert ball.rel_accuracy_bits() > 53
        assert float(ball) == pytest.approx(special.betainc(float(a), float(b), x), rel=1e-8, abs=1e-300)


def test_enclosures_contain_closed_forms():
    with working_precision(1000):
        x = arb(1) - arb(2) ** -17
        expected_beta = x**400_000 * (1 + 400_000 * (1 - x))
        expected_gamma = (
            arb(-310).exp() * sum(arb(310) ** k / arb(k + 1).gamma() for k in range(300)) * arb(300).gamma()
        )
    with working_precision(200):
        assert enclose_incomplete_beta(arb(400_000), arb(2), x).contains(expected_beta)
        assert enclose_incomplete_gamma(arb(300), arb(310), upper=True).contains(expected_gamma)


def test_series_derivative_equals_the_density():
    with working_precision(128):
        beta = enclose_incomplete_beta(arb(300), arb(200), arb_series([0.5, 1], prec=2))
        gamma = enclose_incomplete_gamma(arb(300), arb_series([310, 1], prec=2), upper=True) / arb(300).gamma()
    assert float(beta[1]) == pytest.approx(stats.beta(300, 200).pdf(0.5))
    assert float(gamma[1]) == pytest.approx(-stats.gamma(300).pdf(310))


def test_incomplete_beta_is_one_far_above_the_mean():
    assert float(IncompleteBeta("1/3", 400000, "1/5").estimate(15)) == 1
