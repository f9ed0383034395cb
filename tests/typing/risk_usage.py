import numpy as np

import symrec as sr

problem = sr.Problem(["Normal(0, 1)", "Normal(2, 1)"], loss=[[0, 1], [3, 0]])
rule = sr.bayes_rule(problem)
error = sr.bayes_error(problem, 30)
print(float(error), error.exact, error.tau.value, error.confusion[0][1].bound, error.class_errors["H1"], error.notes)
print(sr.bayes_risk(problem, method="quadrature", digits=10).rejected)
print(sr.error_rate(rule, problem, method="monte-carlo", tolerance=0.1, seed=1, max_samples=10**6).undecided)
print(sr.expected_loss(rule, problem, progress=lambda done, planned: print(done / planned)).quantity)

series = sr.learn.SeriesDensity.fit(np.array([1.0, 2.0, 2.5]), system="legendre", degree=1, interval=(0, 8))
print(series.polynomial(), series.coefficients, series.positive_part().mean)

sr.bayes_error(problem, tolerence=0.1)  # type: ignore[call-arg]  # pyright: ignore
sr.error_rate(rule, problem, method="montecarlo")  # type: ignore[arg-type]  # pyright: ignore
sr.learn.SeriesDensity.fit([1, 2], truncation="max")  # type: ignore[arg-type]  # pyright: ignore
