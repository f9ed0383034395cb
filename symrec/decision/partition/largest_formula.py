"""Partition of the real line by the largest of several formulas."""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symrec.calculus.roots import Assumptions, T, enumerate_sign_cases, split_analytic_pieces
from symrec.core.threads import precision_lock
from symrec.decision.partition.partition import Partition
from symrec.decision.partition.upper_envelope import partition_by_largest_score


@precision_lock
def partition_by_largest_formula(
    formulas: Sequence[sp.Expr],
    variable: sp.Symbol,
    low: sp.Expr = -sp.oo,
    high: sp.Expr = sp.oo,
    conditions: Sequence[sp.Basic] = (),
) -> tuple[Partition, ...]:
    """Partition the line by the largest of ``formulas``, in each parameter case; undecided outside (low, high)."""
    formulas_in_t = [sp.S(formula).xreplace({variable: T}) for formula in formulas]
    scores = [{index: sp.S.One} for index in range(len(formulas))]

    def compute_partition(assumptions: Assumptions) -> Partition:
        functions = [split_analytic_pieces(formula, sp.S(low), sp.S(high), assumptions) for formula in formulas_in_t]
        return partition_by_largest_score(
            functions, scores, assumptions, lambda index, point: formulas_in_t[index].xreplace({T: point})
        )

    return tuple(
        replace(partition, condition=condition)
        for condition, partition in enumerate_sign_cases(conditions, compute_partition)
    )
