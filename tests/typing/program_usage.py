"""Typical calls of `generate` and `lambdify`, for the type checkers."""

from pathlib import Path
from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import symrec as sr
from symrec.codegen import Source

problem = sr.Problem(["Normal(0, 1)", "Normal(2, 1)"])
rule = sr.bayes_rule(problem)

source = sr.generate(rule, "octave", name="fish", self_test=True)
assert_type(source, Source)
Path(source.file_name).write_text(source, encoding="utf-8")
assert_type(sr.generate(problem, "c", float32=True).disagreement, float | None)
assert_type(sr.generate(sr.classifier(rule), "c++").header, str | None)
assert_type(sr.generate("a x^2", "js", arguments=["x", "a"]).notes, tuple[str, ...])

compute_error = sr.lambdify(sr.bayes_error(sr.Problem(["Normal(0, 1)", "Normal(mu, 1)"])), "mu")
assert_type(compute_error(mu=2.0), np.float64)
assert_type(compute_error([1.0, 2.0]), NDArray[np.float64])
sr.lambdify(rule.posterior("H1"), ["x"])(np.linspace(0, 1, 5))
sr.lambdify([rule.posterior("H1"), rule.posterior("H2")], "x")(1.0).sum(axis=0)


def call_with_mistyped_options() -> None:
    sr.generate(rule, "pyton")  # type: ignore[call-overload]  # pyright: ignore
    sr.generate(rule, "c", selftest=True)  # type: ignore[call-overload]  # pyright: ignore
    sr.generate(rule, "c", float32="yes")  # type: ignore[call-overload]  # pyright: ignore
