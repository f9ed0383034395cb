import numpy as np

import symrec as sr
from symrec.files import read_table
from symrec.report import Report

problem = sr.load("fish.toml", sr.Problem)
rule = sr.bayes_rule(problem)
print(problem.priors, sr.load("rule.toml", sr.Rule).decisions, sr.load("fish.toml").classes)
sr.save(rule, "rule.toml")

print(sr.render(rule), sr.render(sr.bayes_error(problem), "latex"))
print(sr.render(Report("Exercise 3", sr.Derivation(rule.derivation)), "html"))
sr.plot(problem, kind="roc").set_xscale("log")
sr.plot(rule, limits=((0, 1), (0, 2.5)), samples=(np.zeros((2, 2)), ["a", "b"]), features=["x1", "x2"])

rows = read_table("fish.csv").read()
print(rows.numbers(["length"]).shape, rows.text("species"))

sr.render(rule, "pdf")  # type: ignore[arg-type]  # pyright: ignore
sr.plot(rule, kind="ROC")  # type: ignore[arg-type]  # pyright: ignore
sr.save("rule.toml", rule)  # type: ignore[arg-type]  # pyright: ignore
print(sr.load("fish.toml").priors)  # type: ignore[union-attr]  # pyright: ignore
