"""Interval bounds contain the values and the derivatives at random points of their cells."""

import numpy as np
import pytest
import sympy as sp

from symrec.risk.methods.bivariate.interval_arithmetic import DX, DY, VALUE
from symrec.risk.methods.bivariate.interval_evaluator import IntervalEvaluator, LogAbs, X, Y

EXPRESSIONS = {
    "polynomial": X**3 * Y - 2 * (X - Y) ** 2 + Y**4,
    "poles": 1 / (X - Y) + X / Y**2,
    "roots": sp.sqrt(X + Y) - X ** sp.Rational(-3, 2),
    "logarithm": sp.log(X * Y) + X**Y,
    "trigonometric": sp.sin(3 * X + Y) * sp.cos(X * Y) + sp.tan(Y),
    "sigmoids": sp.tanh(X * Y) + sp.atan(X - Y) - sp.erfc(Y) + sp.asinh(X) + sp.cosh(X),
    "kinks": abs(X - Y) + sp.Max(X, Y**2, 1) - sp.Min(X * Y, Y),
    "log of a sum": LogAbs(sp.exp(-(X**2)) + 3 * sp.exp(X * Y) + 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_bounds_contain_samples(name):
    generator = np.random.default_rng(0)
    low, size = generator.uniform(-3, 3, (2, 2000)), 10 ** generator.uniform(-3, 0.5, (2, 2000))
    points = low[:, None] + size[:, None] * generator.random((2, 20, 2000))
    formula = EXPRESSIONS[name].replace(LogAbs, sp.log)
    with np.errstate(all="ignore"):
        enclosure = IntervalEvaluator(np.array([low, low + size])).enclose(EXPRESSIONS[name])
        samples = [sp.lambdify((X, Y), each, "scipy")(*points) for each in (formula, formula.diff(X), formula.diff(Y))]
    is_defined = np.isfinite(samples[0])
    assert (is_defined | enclosure.may_be_undefined).all()
    assert not (is_defined & enclosure.is_undefined).any()
    for row, values in zip((VALUE, DX, DY), samples, strict=True):
        lower, upper = enclosure.bounds[:, row]
        margin = 1e-12 * (1 + np.abs(values))
        assert ((lower - margin <= values) & (values <= upper + margin))[is_defined].all()
    assert (
        np.nanmedian(np.ptp(enclosure.bounds[:, VALUE, is_defined.all(axis=0) & (size.max(axis=0) < 0.01)], axis=0))
        < 0.2
    )
