"""Formatting, conversion and factoring of values beyond the range that SymPy and mpmath handle."""

import pickle

import pytest
import sympy as sp

import symrec as sr
from symrec.core.errors import ModelError, UnsupportedError
from symrec.notation import scalar, write
from symrec.symbolic.matrices import normalize_entry
from symrec.symbolic.printing import format_repr
from symrec.symbolic.size_limits import factor_if_small, is_small_rational_function

a, b = sp.symbols("a b")


def test_format_of_symbolic_estimate_raises():
    estimate = sr.Estimate.from_formula(a / 2)
    assert f"{estimate}" == "a/2"
    with pytest.raises(UnsupportedError, match="depends on a"):
        format(estimate, ".3f")


def test_erfc_of_huge_argument_converts_to_float():
    huge = sp.Integer(10) ** 160
    assert float(sr.Normal(0, 1).sf(huge)) == 0
    assert float(sr.Normal(0, 1).cdf(huge)) == 1
    assert float(sr.substitute(sp.erfc(a), a=1e160)) == 0
    assert float(scalar("erfc(-1e160)")) == 2
    tail = scalar("erfc(1e160)")
    assert scalar(write(tail)) == tail == pickle.loads(pickle.dumps(tail))


def test_erfc_of_huge_argument_is_accurate():
    # The argument is beyond the threshold for the asymptotic series, but still within mpmath's range.
    z = sp.Integer(10) ** 151
    estimate = sr.Estimate.from_formula(sr.substitute(sp.erfc(a), a=z))
    assert abs(estimate.value / sp.erfc(z).evalf(400) - 1) < 1e-14
    assert f"{estimate:.3f}" == "0.000"


def test_repr_of_long_integer():
    values = ((sp.Integer(1),), (a / 3, sp.Rational(-1, 2)), "name")
    assert format_repr(values) == repr(values)
    assert format_repr((sp.Integer(10) ** 5000 * a,)) == f"(1{'0' * 5000}*a,)"
    with pytest.raises(ModelError, match="must be positive"):
        sr.Exponential("-10^5000")


@pytest.mark.parametrize(
    "expression",
    [
        a**1000000 - 1,
        a * sp.exp(sp.Rational(123456789, 10**8)) - sp.exp(sp.Rational(1, 10**8)),
        a**2 * sp.Integer(10) ** 5000 - b**2 + a * b,
        sp.Add(*sp.symbols("x:10")) ** 20 - 1,
    ],
    ids=["degree", "exponential", "coefficient", "term_count"],
)
def test_large_expression_is_not_factored(expression):
    assert not is_small_rational_function(expression)
    assert factor_if_small(expression) is expression
    assert normalize_entry(expression) is expression


def test_large_zero_entry_is_normalized_to_zero():
    assert normalize_entry((a**1000 + 1) * (a**1000 - 1) - a**2000 + 1) == 0
