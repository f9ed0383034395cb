"""Partition of the real line by the sign of one formula."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symrec.calculus.roots import Assumptions, T, enumerate_sign_cases, find_sign_pattern, split_analytic_pieces
from symrec.core.threads import precision_lock
from symrec.decision.partition.partition import Partition

NEGATIVE, ZERO, POSITIVE, UNDEFINED = range(4)


@precision_lock
def partition_by_sign(
    formula: sp.Expr, variable: sp.Symbol, conditions: Sequence[sp.Basic] = ()
) -> tuple[Partition, ...]:
    """Partition the line by where ``formula`` is NEGATIVE, ZERO, POSITIVE or UNDEFINED, for each parameter case."""
    formula_in_t = sp.S(formula).xreplace({variable: T})
    cases = enumerate_sign_cases(conditions, lambda assumptions: _compute_partition(formula_in_t, assumptions))
    return tuple(replace(partition, condition=condition) for condition, partition in cases)


def _compute_partition(formula: sp.Expr, assumptions: Assumptions) -> Partition:
    points, at, unproved_intervals = [], [], []
    between: list[int] = []
    for low, high, sign, is_zero in _iterate_sign_intervals(formula, assumptions):
        if sign is None:
            unproved_intervals.append((low, high))
            sign = between[-1] if between else UNDEFINED
        if between:
            boundary_sign = ZERO if is_zero else _evaluate_sign(formula, low, assumptions, sign)
            if between[-1] == boundary_sign == sign:
                continue
            points.append(low)
            at.append(boundary_sign)
        between.append(sign)
    return Partition(
        tuple(points),
        tuple(between),
        tuple(at),
        UNDEFINED,
        doubts=(*unproved_intervals, *assumptions.unresolved_intervals),
    )


def _iterate_sign_intervals(
    formula: sp.Expr, assumptions: Assumptions
) -> Iterator[tuple[sp.Expr, sp.Expr, int | None, bool]]:
    """Yield intervals that cover the line, each with its sign and whether it starts at a proved zero."""
    previous_high = -sp.oo
    for low, high, piece in split_analytic_pieces(formula, -sp.oo, sp.oo, assumptions):
        if low != previous_high:
            yield previous_high, low, UNDEFINED, False
        previous_sign = None
        for start, stop, sign in find_sign_pattern(piece, low, high, assumptions).iterate_intervals(low, high):
            yield start, stop, None if sign is None else sign + 1, previous_sign is not None and sign is not None
            previous_sign = sign
        previous_high = high
    if previous_high is not sp.oo:
        yield previous_high, sp.oo, UNDEFINED, False


def _evaluate_sign(formula: sp.Expr, point: sp.Expr, assumptions: Assumptions, default: int) -> int:
    value = formula.xreplace({T: point})
    if value.has(sp.nan, sp.zoo, sp.I):
        return UNDEFINED
    sign = assumptions.get_known_sign(value)
    return default if sign is None else sign + 1
