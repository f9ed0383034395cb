"""Typical and mistyped uses of estimates, derivations, substitution and the notation."""

from fractions import Fraction
from typing import assert_type

import symrec as sr
from symrec.distributions.parameters import Parameters
from symrec.notation import Call, call, expression, scalar, write

density = sr.substitute(sr.Normal("mu", 1), mu=Fraction(1, 3))
assert_type(density, sr.Normal)
estimate = sr.Estimate.from_formula(expression("erfc(3)/2"), digits=5)
assert_type(estimate.notes, tuple[str, ...])
titles: list[str] = [step.title for step in estimate.derivation[:2]]
assert_type(call("Normal(0, 1)"), Call)
assert_type(write([[scalar("1/3"), 0.5]]), str)
Parameters("Pareto").positive("scale", "2 a")

sr.Estimate.from_formula(scalar(1), digit=5)  # type: ignore[call-arg]  # pyright: ignore
sr.Estimate(None, guarantee="proved", method="closed form")  # type: ignore[arg-type]  # pyright: ignore
