"""The forms of the incomplete Beta function against SciPy, and the Beta posterior."""

import pytest
import sympy as sp
from scipy.special import betainc

import symrec as sr
from symrec.distributions import IncompleteBeta


@pytest.mark.parametrize(("a", "b", "x"), [(2.5, 3.5, 0.3), (0.5, 1.5, 0.8), (40.2, 7, 0.9), (1, 0.3, 0.5)])
def test_all_forms_agree(a, b, x):
    function = IncompleteBeta(a, b, x)
    forms = function.formula, function.factor * function.hypergeometric, function.factor * function.convergents(40)[-1]
    assert [float(sp.N(form)) for form in forms] == pytest.approx([betainc(a, b, x)] * 3, rel=1e-12)
    assert float(function.estimate()) == pytest.approx(betainc(a, b, x), rel=1e-13)
    assert "continued fraction" in sr.render(function, "text")


def test_symbolic_continued_fraction_terminates_for_integer_b():
    function = IncompleteBeta(2, 3, "x")
    assert sp.cancel(function.factor * function.convergents(2)[-1] - function.formula) == 0


def test_beta_posterior_updates_parameters_and_validates_counts():
    assert str(sr.Beta("a", "b").posterior("y", "n")) == "Beta(a + y, b + n - y)"
    with pytest.raises(sr.SymrecError, match="5 successes in 4 trials"):
        sr.Beta(1, 1).posterior(5, 4)
