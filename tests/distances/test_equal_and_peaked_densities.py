"""Inputs on which quadrature cannot converge, or converges only after the integrand is rewritten."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, stats

import symrec as sr


@pytest.mark.parametrize("s", [None, "1/3"])
def test_substitution_that_makes_densities_equal_gives_exact_zero(s):
    densities = "Cauchy(0, a)", "Cauchy(0, b)"
    distance = sr.bhattacharyya_distance(*densities) if s is None else sr.chernoff_distance(*densities, s)
    distance = pickle.loads(pickle.dumps(distance))
    for result in sr.substitute(distance, a=2, b=2), sr.substitute(sr.substitute(distance, a=2), b=2):
        assert (result.exact, float(result.bound), result.notes) == (0, 0, ())
        assert result.s == sp.Rational(s or "1/2")
    with pytest.raises(sr.SymrecError, match="break the condition"):
        sr.substitute(distance, a=-2, b=-2)


@pytest.mark.parametrize("compute_distance", [sr.bhattacharyya_distance, sr.chernoff_distance])
@pytest.mark.parametrize("densities", [("Weibull(1, 2)", "Exponential(1/2)"), ("Cauchy(0, 2)", "StudentT(1, 0, 2)")])
def test_equal_densities_of_different_families_have_distance_zero(compute_distance, densities):
    distance = compute_distance(*densities)
    assert (float(distance), float(distance.bound)) == (0, 0)


@pytest.mark.slow
def test_chernoff_distance_of_peaked_densities_matches_scipy():
    f, g = stats.beta(60, 32), stats.gamma(210, scale=0.001)
    x = np.linspace(0.01, 0.99, 4001)

    def compute_log_coefficient(s):
        return np.log(integrate.simpson(np.exp(s * f.logpdf(x) + (1 - s) * g.logpdf(x)), x=x))

    expected = optimize.minimize_scalar(compute_log_coefficient, bounds=(0, 1), options={"xatol": 1e-9})
    distance = sr.chernoff_distance("Beta(60, 32)", "Gamma(210, 0.001)")
    assert float(distance) == pytest.approx(-expected.fun, rel=1e-11)
    assert float(distance.s) == pytest.approx(expected.x, abs=1e-6)


def test_fractional_exponents_are_distributed_over_high_integer_powers():
    (integral,) = sr.bhattacharyya_distance("Beta(60, 32)", "Gamma(210, t)").exact.atoms(sp.Integral)
    x = integral.variables[0]
    assert {power.base for power in integral.function.atoms(sp.Pow) if power.base.has(x)} == {x, 1 - x}
