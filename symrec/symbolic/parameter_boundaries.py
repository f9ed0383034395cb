"""Results on the boundary of a parameter's range, such as p = 1, where formulas are valid only as limits."""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from symrec.symbolic.substitution import substitute_unevaluated

_BOUNDARY_OFFSET = sp.Rational(1, 10**400)
"""The distance from the boundary at which branches are selected. It is below the smallest positive float64."""


class ClosableInequality:
    """A strict inequality assumed by a derivation, where the model is also valid at equality.

    It compares equal to the plain inequality, and relations derived from it are plain.
    """

    __slots__ = ()
    gts: sp.Expr
    lts: sp.Expr

    def _to_plain_relation(self: Any) -> sp.Rel:
        return sp.Rel(*self.args, self.rel_op, evaluate=False)

    def __eq__(self, other: object) -> bool:
        return bool(
            self._to_plain_relation()
            == (other._to_plain_relation() if isinstance(other, ClosableInequality) else other)
        )

    def __hash__(self) -> int:
        return hash(self._to_plain_relation())

    reversed = property(lambda self: self._to_plain_relation().reversed)
    reversedsign = property(lambda self: self._to_plain_relation().reversedsign)
    negated = property(lambda self: self._to_plain_relation().negated)
    canonical = property(lambda self: self._to_plain_relation().canonical)
    weak = property(lambda self: self._to_plain_relation().weak)


class _ClosableGreaterThan(ClosableInequality, sp.StrictGreaterThan):
    __slots__ = ()


class _ClosableLessThan(ClosableInequality, sp.StrictLessThan):
    __slots__ = ()


def mark_closable(conditions: Iterable[sp.Basic]) -> tuple[sp.Basic, ...]:
    """Return ``conditions`` with each strict inequality converted to a ``ClosableInequality``."""
    closable_types = {sp.StrictGreaterThan: _ClosableGreaterThan, sp.StrictLessThan: _ClosableLessThan}
    return tuple(
        closable_types[type(condition)](*condition.args, evaluate=False)
        if type(condition) in closable_types
        else condition
        for condition in conditions
    )


def find_interior_point(
    conditions: Iterable[sp.Basic], values: Mapping[sp.Symbol, sp.Expr], offset: sp.Rational = _BOUNDARY_OFFSET
) -> dict[sp.Symbol, sp.Expr] | None:
    """The values, moved just inside the closable conditions on whose boundary they lie; None if there are none."""
    point = dict(values)
    for condition in conditions:
        if (
            isinstance(condition, ClosableInequality)
            and substitute_unevaluated(slack := condition.gts - condition.lts, point) == 0
        ):
            for symbol in slack.free_symbols & point.keys():
                point[symbol] += offset * substitute_unevaluated(slack.diff(symbol), dict(values))
            offset /= 16
    return None if point == values else point


def select_branches(formula: sp.Basic, point: dict[sp.Symbol, sp.Expr]) -> sp.Basic:
    """Evaluate the conditions, floors and ceilings of ``formula`` at ``point``, so that it is continuous there."""
    if isinstance(formula, sp.floor | sp.ceiling):
        return substitute_unevaluated(formula, point)
    if isinstance(formula, sp.Piecewise):
        branches = []
        for value, condition in formula.args:
            if (evaluated_condition := substitute_unevaluated(condition, point)) is not sp.false:
                branches.append((select_branches(value, point), evaluated_condition))
            if evaluated_condition is sp.true:
                break
        return sp.Piecewise(*branches) if branches else sp.nan
    if not formula.has(sp.Piecewise, sp.floor, sp.ceiling):
        return formula
    return formula.func(*(select_branches(argument, point) for argument in formula.args))
