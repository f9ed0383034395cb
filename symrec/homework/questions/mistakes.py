"""Common mistakes, each modelled as the modified problem that the student actually solves."""

from collections.abc import Callable, Iterator
from typing import Any

import sympy as sp

from symrec.decision.problem import Problem
from symrec.distributions import MultivariateNormal, Normal
from symrec.homework.questions.question_types import get_covariance_matrix

_MAX_DIMENSION = 8
"""Larger covariance matrices are not inverted by hand."""


def generate_mistake_variants(problem: Problem) -> Iterator[tuple[str, Callable[[], Problem]]]:
    """Yield the name of each mistake that applies to ``problem``, with a factory for the modified problem."""
    class_count, priors = len(problem.classes), problem.priors
    if len(set(priors)) > 1:
        yield "priors-ignored", lambda: problem.replace(priors=None)
        if 0 not in priors:
            yield "priors-inverted", lambda: _reweight_priors(problem, [prior**-2 for prior in priors])
    if not problem.is_zero_one and len(problem.decisions) == class_count:
        if (transposed := tuple(zip(*problem.loss, strict=True))) != problem.loss:
            yield "transposed-loss", lambda: problem.replace(loss=transposed)
        yield "loss-ignored", lambda: problem.replace(loss=None)
    are_normal = all(density.is_normal for density in problem.densities)
    if are_normal and problem.dimension <= _MAX_DIMENSION:
        yield from _generate_normal_mistakes(problem)


def _generate_normal_mistakes(problem: Problem) -> Iterator[tuple[str, Callable[[], Problem]]]:
    covariances = [get_covariance_matrix(density) for density in problem.densities]
    determinants = [covariance.det() for covariance in covariances]
    if len(set(determinants)) > 1:
        # A density without its factor 1/√det Σ decides as if its prior were √det Σ times as large.
        yield "dropped-determinant", lambda: _reweight_priors(problem, [sp.sqrt(value) for value in determinants])
        yield "determinant-sign", lambda: _reweight_priors(problem, determinants)
    if all(covariance.is_diagonal() for covariance in covariances):
        for power in (2, sp.S.Half):
            powered = [sp.diag(*(entry**power for entry in covariance.diagonal())) for covariance in covariances]
            if powered != covariances:
                yield "variance-for-deviation", lambda changed=powered: _replace_covariances(problem, changed)  # type: ignore[misc]
    if problem.dimension > 1:
        yield (
            "covariance-not-inverted",
            lambda: _replace_covariances(problem, [matrix.inv() for matrix in covariances]),
        )


def _reweight_priors(problem: Problem, factors: list[sp.Expr]) -> Problem:
    weights = [prior * factor for prior, factor in zip(problem.priors, factors, strict=True)]
    priors = [weight / sum(weights) for weight in weights]
    return problem.replace(priors=[*priors[:-1], 1 - sum(priors[:-1])])


def _replace_covariances(problem: Problem, covariances: list[sp.MatrixBase]) -> Problem:
    normals: Any = problem.densities
    densities = [
        Normal(normal.mean, variance=covariance[0])
        if normal.dimension == 1
        else MultivariateNormal(normal.mean, covariance)
        for normal, covariance in zip(normals, covariances, strict=True)
    ]
    return problem.replace(classes=dict(zip(problem.classes, densities, strict=True)))
