"""Integrals of powers with an exponential factor, against the confluent hypergeometric function."""

import os
import random

import mpmath as mp
import pytest
import sympy as sp
from flint import arb, arb_series

from symrec.calculus.quadrature.power_integrals import PowerIntegral
from symrec.symbolic.balls.evaluation import working_precision


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYMREC_SEEDS", "4"))))
def test_taylor_coefficients_are_enclosed(seed):
    generator = random.Random(seed)
    a, b = (sp.Rational(int(10 ** generator.uniform(0, 2.7)), 2) for _ in range(2))
    rate = generator.choice([-1, 1]) * generator.randint(1, 600)
    center, radius = generator.uniform(0.1, 0.5), generator.choice([0, 1e-9, 1e-4, 1e-2])
    u, t = sp.symbols("u t", real=True)
    definite_integral = sp.Integral(u ** (a - 1) * (1 - u) ** (b - 1) * sp.exp((rate * u + rate) * t), (u, 0, 1))
    with working_precision(128), mp.workdps(80):
        series = PowerIntegral.from_integral(definite_integral).enclose_logarithm(
            arb_series([arb(center, radius), 1], prec=4)
        )

        def compute_log(x):
            return mp.log(mp.beta(a, b) * mp.hyp1f1(a, a + b, rate * x)) + rate * x

        for point in center - 0.99 * radius, center + 0.99 * radius:
            for order, expected in enumerate(mp.taylor(compute_log, point, 3)):
                assert series[order].is_finite()
                assert series[order].contains(arb(str(expected))), order
