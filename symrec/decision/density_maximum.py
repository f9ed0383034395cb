"""The maximum function of several densities."""

import sympy as sp

from symrec.calculus.roots import Assumptions, T
from symrec.core.errors import UnsupportedError
from symrec.core.threads import precision_lock
from symrec.decision.partition.analytic_intervals import get_density_pieces
from symrec.decision.problem import ClassesLike, Problem
from symrec.decision.rules.bayes.rule import BayesRule
from symrec.distributions import Distribution


@precision_lock
def maximum_function(classes: Problem | ClassesLike) -> sp.Expr:
    r"""Return the maximum function $\max_i q_i f_i$ of a problem, or $\max_i f_i$ of some densities.

    Parameters
    ----------
    classes
        A problem, or densities.

    Returns
    -------
    Expr
        For univariate densities, a ``Piecewise`` with breakpoints at the proved crossings; otherwise a ``Max``.

    Examples
    --------
    >>> maximum_function(["Uniform(0, 1)", "Uniform(0, 2)"])
    Piecewise((0, x < 0), (1, x <= 1), (1/2, x <= 2), (0, True))
    """
    problem = classes.replace(loss=None, decisions=None) if isinstance(classes, Problem) else Problem(classes)
    weights = problem.priors if isinstance(classes, Problem) else [sp.S.One] * len(problem.classes)
    point = problem.variables if problem.dimension > 1 else problem.variables[0]
    weighted_densities = [
        weight * density.pdf(point) for weight, density in zip(weights, problem.densities, strict=True)
    ]
    if problem.dimension > 1:
        return sp.Max(*weighted_densities, evaluate=False)
    try:
        cases = BayesRule(problem).cases
    except UnsupportedError:
        return sp.Max(*weighted_densities, evaluate=False)

    formulas = []
    for case in cases:
        branches = []
        for (low, high, decision), decision_at_high in zip(case.iterate_segments(), (*case.at, None), strict=True):
            value = (
                sp.S.Zero
                if decision == case.undecided
                else weights[decision] * _restrict_density(problem.densities[decision], low, high, point)
            )
            relation = sp.Le if decision_at_high == decision else sp.Lt
            branches.append((value, True if decision_at_high is None else relation(point, high)))
        formulas.append((sp.Piecewise(*branches), case.condition))
    return sp.Piecewise(*formulas)


def _restrict_density(density: Distribution, low: sp.Expr, high: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Return ``density`` on (``low``, ``high``): one piece's formula if it covers the interval, else the pdf."""
    assumptions = Assumptions(density.conditions)
    if not density.is_discrete:
        for start, stop, formula in get_density_pieces(density):
            if all(
                a == b or a is -sp.oo or b is sp.oo or assumptions.get_known_sign(b - a) == 1
                for a, b in ((start, low), (high, stop))
            ):
                return formula.xreplace({T: x})
    return density.pdf(x)
