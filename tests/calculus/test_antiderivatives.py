"""Each rule of integration against SciPy's quadrature."""

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad

from symrec.calculus.antiderivatives import integrate_closed_form
from symrec.notation import expression, scalar
from symrec.symbolic.exact_numbers import make_symbol

x = make_symbol("x")


@pytest.mark.parametrize(
    ("formula", "low", "high"),
    [
        ("(x - 1)^3 (2x + 1)", -1, 3),
        ("x^2 exp(2 - 3x)", 1, "oo"),
        ("x*2^x", "-oo", 1),
        ("x exp(-x) sin(2x + 1)^2", 0, "oo"),
        ("x^2 cos(3x) sin(x)", 0, 2),
        ("x^3 exp(x - 2x^2)", "-oo", "oo"),
        ("x^4 exp(-(x - 1)^2)", 2, 3),
        ("x (3 - x)^(-1/2)", 0, 3),
        ("x/(x - 5)^2", 0, 3),
        ("x ln(2x)^2", 0, 3),
        ("ln(x)/x^2", 1, "oo"),
        ("x (x - 1)^(1/3) exp(-2x)", 2, "oo"),
        ("(1 - x)^(1/3) exp(x)", "-oo", 1),
        ("x^2 exp(-x^4)", "-oo", "oo"),
        ("exp(x^3)", -2, -1),
        ("exp(-2/x)/x^(5/2)", 1, "oo"),
        ("x (x - 1)^(1/3) (7 - 2x)^(-1/2)", 2, "7/2"),
        ("x^2 (4 - x^2)^(1/3)", -1, 1),
        ("(3x + 1)/(x^2 + x + 1)^2", "-oo", 1),
        ("1/((x^2 + 1) (x + 2))", 0, "oo"),
        ("x/(1 + x^2)^(5/2)", 1, "oo"),
        ("exp(-x - exp(-x))", -3, "oo"),
    ],
)
def test_closed_form_matches_quadrature(formula, low, high):
    integrand, low, high = expression(formula), scalar(low), scalar(high)
    with np.errstate(all="ignore"):
        expected = quad(sp.lambdify(x, integrand), float(low), float(high), epsabs=1e-11)[0]
    assert float(sp.N(integrate_closed_form(integrand, x, low, high))) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("formula", "low", "high"), [("x/(1 + x^2)", "-oo", "oo"), ("1/x", 0, 1), ("exp(x)", 0, "oo")])
def test_divergent_integral_is_infinite_not_a_principal_value(formula, low, high):
    assert integrate_closed_form(expression(formula), x, scalar(low), scalar(high)) is sp.oo
