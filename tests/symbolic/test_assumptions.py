"""Signs under conditions on symbolic parameters."""

import pytest
import sympy as sp
from scipy import special, stats

import symrec as sr
from symrec.core.errors import ModelError
from symrec.symbolic.assumptions import Assumptions

a = sp.Symbol("a")


@pytest.mark.parametrize("formula", [sp.gamma(a), sp.factorial(a), sp.beta(a, 2)], ids=str)
def test_gamma_functions_are_positive_only_for_positive_arguments(formula):
    assert Assumptions([a > 0]).get_known_sign(formula) == 1
    assert Assumptions().get_known_sign(formula) is None


@pytest.mark.parametrize("value", [sp.Rational(-1, 2), sp.Rational(1, 2)], ids=str)
def test_error_formula_holds_for_either_sign_of_a_gamma_function(value):
    formula = sr.bayes_error(sr.Problem([sr.Normal(0, 1), sr.Normal("gamma(a)", 1)])).exact
    expected = stats.norm.sf(abs(special.gamma(float(value))) / 2)
    assert float(sr.substitute(formula, a=value)) == pytest.approx(expected)


def test_comparison_that_sympy_decides_raises_model_error():
    with pytest.raises(ModelError, match="must be below"):
        sr.Uniform(sp.ceiling(sp.Symbol("s", positive=True)), 1)
