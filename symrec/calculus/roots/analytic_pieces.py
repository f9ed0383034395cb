"""Splitting of a formula at its kinks, discontinuities and poles."""

from collections.abc import Iterator

import sympy as sp

from symrec.calculus.roots.sign_analysis import find_sign_pattern
from symrec.core.errors import LimitError, UnsupportedError
from symrec.core.threads import precision_lock
from symrec.symbolic.assumptions import Assumptions
from symrec.symbolic.exact_numbers import T
from symrec.symbolic.substitution import substitute_unevaluated

MAX_PIECES = 2000
_SINGULAR_FUNCTIONS = (sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.log, sp.tan, sp.cot)


@precision_lock
def split_analytic_pieces(
    formula: sp.Expr, low: sp.Expr, high: sp.Expr, assumptions: Assumptions
) -> list[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Return ordered ``(start, stop, formula)`` triples, each analytic on its open interval. Non-real parts are
    omitted.

    >>> split_analytic_pieces(sp.Abs(T - 1), sp.S.Zero, sp.oo, Assumptions())
    [(0, 1, 1 - _t), (1, oo, _t - 1)]
    """
    rewritten = formula.replace(
        lambda part: isinstance(part, sp.Max | sp.Min) and part.has(T), _rewrite_extremum_as_piecewise
    )
    rewritten = rewritten.replace(sp.Heaviside, lambda *parts: (1 + sp.sign(parts[0])) / 2)
    rewritten = rewritten.replace(sp.Mod, lambda a, b: a - b * sp.floor(a / b))
    pieces = []
    for piece in _iterate_pieces(rewritten, low, high, assumptions, frozenset()):
        pieces.append(piece)
        if len(pieces) > MAX_PIECES:
            raise LimitError(f"The formula has more than {MAX_PIECES} pieces. Simplify it, or shorten its interval.")
    return pieces


def _rewrite_extremum_as_piecewise(extremum: sp.Expr) -> sp.Expr:
    direction = 1 if isinstance(extremum, sp.Max) else -1
    first, remainder = extremum.args[0], extremum.func(*extremum.args[1:])
    remainder = _rewrite_extremum_as_piecewise(remainder) if len(extremum.args) > 2 else remainder
    return sp.Piecewise((first, direction * (first - remainder) >= 0), (remainder, True))


def _iterate_pieces(
    formula: sp.Expr, low: sp.Expr, high: sp.Expr, assumptions: Assumptions, analytic_nodes: frozenset[sp.Basic]
) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    node = _find_innermost_singular_node(formula, analytic_nodes)
    if node is None:
        if not formula.has(sp.nan, sp.zoo, sp.I):
            yield low, high, formula
        return
    if isinstance(node, sp.floor | sp.ceiling):
        for start, stop, value in _iterate_constant_intervals(node, low, high, assumptions):
            yield from _iterate_pieces(formula.xreplace({node: value}), start, stop, assumptions, analytic_nodes)
        return
    switching_function = node.lhs - node.rhs if node.is_Relational else node.args[0]
    if isinstance(node, sp.tan | sp.cot):
        switching_function = (sp.cos if isinstance(node, sp.tan) else sp.sin)(switching_function)
    for start, stop, interval_sign in _iterate_certified_intervals(switching_function, low, high, assumptions):
        if node.is_Relational or isinstance(node, sp.Abs | sp.sign):
            value = (
                node.func(interval_sign, 0)
                if node.is_Relational
                else interval_sign * (switching_function if isinstance(node, sp.Abs) else 1)
            )
            yield from _iterate_pieces(formula.xreplace({node: sp.S(value)}), start, stop, assumptions, analytic_nodes)
        elif interval_sign > 0 or (
            interval_sign < 0 and not isinstance(node, sp.log) and (not node.is_Pow or node.exp.is_Integer)
        ):
            yield from _iterate_pieces(formula, start, stop, assumptions, analytic_nodes | {node})
        elif interval_sign == 0:
            yield from _iterate_pieces(
                formula.xreplace({switching_function: sp.S.Zero}), start, stop, assumptions, analytic_nodes | {node}
            )


def _iterate_certified_intervals(
    switching_function: sp.Expr, low: sp.Expr, high: sp.Expr, assumptions: Assumptions
) -> Iterator[tuple[sp.Expr, sp.Expr, int]]:
    for start, stop, interval_sign in find_sign_pattern(switching_function, low, high, assumptions).iterate_intervals(
        low, high
    ):
        if interval_sign is None:
            raise UnsupportedError(
                f"Cannot find every point where {switching_function.xreplace({T: sp.Symbol('x')})} changes sign. "
                "Shorten the interval, or simplify the formula."
            )
        yield start, stop, interval_sign


def _iterate_constant_intervals(
    call: sp.Expr, low: sp.Expr, high: sp.Expr, assumptions: Assumptions
) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Yield the intervals on which the floor or ceiling ``call`` is constant, recursing outward from the midpoint."""
    direction = 1 if isinstance(call, sp.floor) else -1
    argument = direction * call.args[0]
    endpoint_values = [
        endpoint if endpoint.is_infinite else substitute_unevaluated(argument, {T: endpoint})
        for endpoint in (low, high)
    ]
    if not all(endpoint.is_number and endpoint.is_finite for endpoint in endpoint_values):
        raise UnsupportedError(
            f"The jumps of {call.xreplace({T: sp.Symbol('x')})} cannot be counted. Give numbers, and ends between "
            "which it is bounded."
        )
    midpoint_floor = sp.floor(substitute_unevaluated(argument, {T: (low + high) / 2}))
    for start, stop, interval_sign in _iterate_certified_intervals(argument - midpoint_floor, low, high, assumptions):
        for a, b, upper_sign in (
            [(start, stop, 1)]
            if interval_sign < 0
            else _iterate_certified_intervals(argument - midpoint_floor - 1, start, stop, assumptions)
        ):
            yield from (
                [(a, b, direction * midpoint_floor)]
                if upper_sign < 0
                else _iterate_constant_intervals(call, a, b, assumptions)
            )


def _find_innermost_singular_node(formula: sp.Basic, analytic_nodes: frozenset[sp.Basic]) -> sp.Basic | None:
    """Return an innermost subexpression that may be non-analytic. Piecewise branches are searched once selected."""
    if not formula.has(T):
        return None
    parts = [condition for _, condition in formula.args] if isinstance(formula, sp.Piecewise) else formula.args
    if (
        inner := next(
            filter(lambda p: p is not None, (_find_innermost_singular_node(p, analytic_nodes) for p in parts)), None
        )
    ) is not None:
        return inner
    is_power = formula.is_Pow and formula.base.has(T) and not (formula.exp.is_Integer and formula.exp > 0)
    is_singular = is_power or formula.is_Relational or isinstance(formula, _SINGULAR_FUNCTIONS)
    return formula if is_singular and formula not in analytic_nodes else None
