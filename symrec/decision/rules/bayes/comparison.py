"""The comparison of two decisions by their expected loss."""

import sympy as sp

from symrec.calculus.roots import Assumptions
from symrec.decision.problem import Problem
from symrec.decision.quadrics.quadric import DensityQuadric, build_density_quadric


def get_loss_weights(problem: Problem, a: int, b: int) -> tuple[dict[int, sp.Expr], dict[int, sp.Expr]] | None:
    """Return the weights (prior times loss difference) of the classes that favour decision ``a``, and those for
    ``b``.

    Return None if the conditions do not determine the sign of some weight.
    """
    if problem.is_zero_one and a != b:
        first, second = ({} if problem.priors[i] is sp.S.Zero else {i: problem.priors[i]} for i in (a, b))
        return first, second
    assumptions = Assumptions(problem.conditions)
    loss_differences = [prior * (row[b] - row[a]) for prior, row in zip(problem.priors, problem.loss, strict=True)]
    signs = [assumptions.get_known_sign(loss_difference) for loss_difference in loss_differences]
    if None in signs:
        return None
    first, second = (
        {i: direction * loss_differences[i] for i in range(len(loss_differences)) if signs[i] == direction}
        for direction in (1, -1)
    )
    return first, second


def build_bayes_quadric(problem: Problem, a: int, b: int) -> DensityQuadric | None:
    """Return the quadric that is positive where decision ``a`` is better than ``b``; None if univariate or not a
    quadric.
    """
    favouring, opposing = get_loss_weights(problem, a, b) or ({}, {})
    if problem.dimension == 1 or not len(favouring) == len(opposing) == 1:
        return None
    ((numerator_index, loss_saved),), ((denominator_index, loss_added),) = favouring.items(), opposing.items()
    return build_density_quadric(
        problem.densities[numerator_index], problem.densities[denominator_index], loss_saved, loss_added
    )
