"""Densities defined by formulas: their constants, distribution functions and validation errors."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad

import symrec as sr
from symrec.notation import expression


@pytest.mark.parametrize(
    ("text", "constant"),
    [
        ("1 - |x - 2|, 1, 3", None),
        ("c x^2, 0, 1", "3"),
        ("2r, 0, 1", None),
        ("c - x, 0, c", "sqrt(2)"),
        ("exp(-(x - 800)^2/2)/sqrt(2 pi)", None),
        ("c exp(-((x - 3)/0.001)^2/2)", "1000/sqrt(2 pi)"),
        ("0.3989422804014327 exp(-x^2/2)", None),
        ("c exp(-x^4)", "2/gamma(1/4)"),
        ("k/(1 + x^2)^3", "8/(3 pi)"),
        ("k/(1 + x^4)", "sqrt(2)/pi"),
        ("c/(x (1 + x)), 1, oo", "1/ln(2)"),
        ("c sqrt(1 - x^2), -1, 1", "2/pi"),
        ("-ln(x), 0, 1", None),
        ("c (1 + cos(x)), 0, 2 pi", "1/(2 pi)"),
        ("c x^(3/2) exp(-2x), 0, oo", "2^(5/2)/gamma(5/2)"),
        ("c exp(-1/x)/x^3, 0, oo", "1"),
        ("exp(-x)/(1 + exp(-x))^2", None),
        ("c max(0, 1 - x^2)", "3/4"),
        ("c (x^4 - 4x^2 + 4), 0, 2", "15/56"),
        ("Piecewise((c, (x > 0) & (x < 1)), (2c, (x > 2) & (x < 3)), (0, True))", "1/3"),
    ],
)
@pytest.mark.slow
def test_constant_and_distribution_function(text, constant):
    density = sr.distribution(f"Density({text})")
    expected = [] if constant is None else [pytest.approx(float(expression(constant)), rel=1e-14)]
    assert [float(value) for value in density.constants.values()] == expected
    low, high = density.quantile([0.05, 0.8])
    breakpoints = [float(end) for piece in density.pieces for end in piece[:2] if low < end < high]
    assert quad(density.pdf, low, high, points=breakpoints or None)[0] == pytest.approx(0.75, rel=1e-8)
    assert float(sp.N(density.cdf(sp.Rational(low)))) == pytest.approx(0.05, rel=1e-10)
    assert float(sp.N(density.sf(sp.Rational(low)))) == pytest.approx(0.95, rel=1e-10)
    assert sr.distribution(str(density)) == density == pickle.loads(pickle.dumps(density))


@pytest.mark.slow
def test_cdf_includes_a_narrow_peak_beside_a_broad_one():
    density = sr.Density("c (exp(-x^4 - x^2) + 10^6 exp(-(10^6 (x - 0.3))^2))")
    broad_mass = quad(lambda t: np.exp(-(t**4) - t**2), -9, 9)[0]
    peak_mass = np.sqrt(np.pi) / (broad_mass + np.sqrt(np.pi))
    assert density.cdf(0.30001) - density.cdf(0.29999) == pytest.approx(peak_mass, rel=1e-4)
    assert density.cdf(20.0) == pytest.approx(1, rel=1e-11)


@pytest.mark.parametrize(
    ("text", "conditions", "mean"),
    [
        ("c exp(-lam x), 0, oo", "(lam > 0,)", "1/lam"),
        ("exp(-(x - mu)^2/(2 sigma^2))/(sigma sqrt(2 pi))", "(sigma > 0,)", "mu"),
        ("1/(b - a), a, b", "(b > a,)", "(a + b)/2"),
    ],
)
def test_symbolic_parameters_get_minimal_conditions(text, conditions, mean):
    density = sr.distribution(f"Density({text})")
    assert str(density.conditions) == conditions
    assert sp.simplify(density.mean - expression(mean)) == 0


def test_each_class_has_its_own_constant():
    problem = sr.Problem(["Density(c x, 0, 1)", "Density(c (1 - x)^2, 0, 1)"])
    assert not problem.free_symbols
    assert sr.bayes_rule(problem).boundaries == (sp.Rational(4, 3) - sp.sqrt(7) / 3,)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x, 0, 1", "integrates to 1/2"),
        ("0.3989 exp(-x^2/2)", "0.999894"),
        ("x, -1, sqrt(3)", "negative between -1 and 0"),
        ("c x, -1, 2", "negative"),
        ("1 + 10^7 (10^-6 - 10^-6) - 2 exp(-(10^9 (x - 0.3))^2), 0, 1", "negative between 0.3"),
        ("c/x, 1, oo", "infinite"),
        ("1/x^2, -1, 1", "infinite"),
        ("sqrt(x)", "no real value"),
        ("1 + sin(1/x), 0, 1", "oscillates without end"),
        ("sin(x)^2/(pi x^2)", "oscillates without end"),
        ("9^9^9 x, 0, 1", "exponent"),
        ("c exp(exp(exp(exp(x)))), 0, 10", "too large"),
        ("a b, 0, 1", "Call it x"),
        ("1, 1, 0", "below its high end"),
    ],
)
def test_invalid_formulas_raise(text, message):
    with pytest.raises(sr.SymrecError, match=message):
        sr.distribution(f"Density({text})")


def test_floor_and_ceiling_are_split_at_discontinuities():
    step_density = sr.Density("c*floor(x)", 0, 5)
    assert (step_density.pdf("5/2"), step_density.cdf(3), step_density.mean) == (
        sp.Rational(1, 5),
        sp.Rational(3, 10),
        sp.Rational(7, 2),
    )
    assert 1 / sr.Density("c*ceil(x^2)", -1, 2).pdf("1/2") == 8 - sp.sqrt(2) - sp.sqrt(3)
    with pytest.raises(sr.SymrecError, match="cannot be counted"):
        sr.Density("c*floor(1/x)", 0, 1)


def test_mass_very_close_to_one_is_still_normalised():
    formula_density, truncated = sr.Density("exp(-x^2/2)/sqrt(2*pi)", -15, 15), sr.Truncated("Normal(0, 1)", -15, 15)
    assert abs(sp.N(formula_density.pdf(0), 70) - sp.N(truncated.pdf(0), 70)) < 1e-68


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "boundary"),
    [
        ("Density(c/(1 + x^4))", "Density(c/(1 + (x - 2)^4))", 1),
        ("Density(exp(-x - exp(-x)))", "Density(exp(2 - x - exp(2 - x)))", sp.log((sp.E**2 - 1) / 2)),
        ("Density(c*sqrt(1 - x^2), -1, 1)", "Triangular(-1, 0, 1)", (sp.pi**2 - 4) / (sp.pi**2 + 4)),
        ("Density(c*exp(-abs(x)^(3/2)))", "Density(c*exp(-abs(x - 1)^(3/2)))", sp.S.Half),
    ],
)
def test_bayes_boundaries_of_formula_densities_are_certified(first, second, boundary):
    rule = sr.bayes_rule(sr.Problem([first, second]))
    assert not rule.partition.doubts
    assert float(rule.boundaries[-1]) == pytest.approx(float(boundary), rel=1e-14)


def test_divergent_terms_do_not_cancel():
    assert sr.Density("c*(x + 1/2)^(-3/2)", 0, "oo").moment(2) is sp.oo
    with pytest.raises(sr.SymrecError, match="infinite"):
        sr.Density("c*x*(x + 1)^(3/2)", 0, "oo")


@pytest.mark.slow
def test_divergence_is_detected_without_a_closed_form():
    assert sr.Truncated("StudentT(1.5)", 0).variance is sp.oo
    with pytest.raises(sr.SymrecError, match="no moment"):
        sr.Density("c/(1 + x^4)").moment(3)


def test_cdf_with_a_removable_singularity_at_a_piece_boundary():
    for density in sr.Density("-c*log(abs(x))", -1, 1), sr.Density("c*exp(-1/x^2)/x^4"):
        assert (density.cdf(0), density.sf(0.0)) == (sp.S.Half, 0.5)
        assert density.cdf(density.quantile(0.7)) == pytest.approx(0.7)


def test_removable_singularity_at_an_endpoint():
    (constant,) = sr.Density("c*x^3/(exp(x) - 1)", 0, "oo").constants.values()
    assert float(constant) == pytest.approx(15 / np.pi**4, rel=1e-14)
