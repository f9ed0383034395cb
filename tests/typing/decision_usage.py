from fractions import Fraction

import numpy as np
import sympy as sp

import symrec as sr

problem = sr.Problem({"salmon": sr.Normal(5, 9), "bass": "Normal(18, 6)"}, priors=["1/3", "2/3"], features=["length"])
problem = problem.replace(priors={"salmon": Fraction(1, 4), "bass": 0.75}, loss=[[0, 2], [1, 0]])
rule = sr.bayes_rule(problem)
print(rule.boundaries[0], rule.regions["bass"], rule.threshold("salmon", "bass"), rule.posterior("bass"))
print(sr.maximum_function(["Uniform(0, 1)", "Uniform(0, 2)"]), sr.Problem(["Normal(0, 1)", "Normal(m, 1)"], "q"))

classify = sr.classifier(rule)
print(classify([3.0, 20.0]), classify.one(20.0), classify.labels(np.zeros(3)), classify.posteriors({"length": [3.0]}))

functions = sr.function_rule(["-x1 + x2", sp.Symbol("x1") - 5], "one-against-rest", classes=["a", "b"])
print(functions.at([6, 5]).decision, functions.discriminant("a"))
prototypes = sr.prototype_rule({"a": [[0, 4], [1, 3]], "b": [5, 1]}, measure="city-block", neighbours=1)
print(prototypes.at([1, 1]).values, sr.boundary_shape("x1^2 + 4 x2^2 - 4").name)

legendre = sr.orthogonal.legendre
print(legendre.on(0, "pi").polynomial(2), legendre.polynomial(200, 0.9), sr.orthogonal.hermite.recurrence("k"))
print(sr.orthogonal.expand("|x|", legendre, 2).residual.exact, sr.orthogonal.from_weight("x", 0, 1).coefficients(2))
print(sr.orthogonal.product(legendre, 2, dimension=2, truncation="maximum").polynomials())

problem.replace(prior=0.5)  # type: ignore[call-arg]  # pyright: ignore
sr.prototype_rule([[0], [1]], neighbors=1)  # type: ignore[call-arg]  # pyright: ignore
sr.function_rule(["x", "1 - x"], "biggest")  # type: ignore[arg-type]  # pyright: ignore
