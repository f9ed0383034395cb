"""Equality of the solution set of a univariate equation and a list of roots."""

from collections.abc import Sequence

import sympy as sp

from symrec.homework.context import ComparisonContext
from symrec.homework.equivalence.containers import compare_sets
from symrec.homework.equivalence.univariate_regions import (
    OVERFITTED_VERDICT,
    Endpoint,
    compare_endpoint,
    compute_region_precision,
    find_endpoints,
    is_in_region,
    is_overfitted,
)
from symrec.homework.verdict import Evidence, Verdict, make_incorrect_verdict
from symrec.notation.set_builder import Comparison, CompoundRegion, Member
from symrec.notation.unevaluated import build_negation, get_negated_operand
from symrec.symbolic.balls.evaluation import working_precision


def solve_and_compare(
    residual: sp.Expr, roots: Sequence[sp.Expr], x: sp.Symbol, context: ComparisonContext
) -> tuple[list[Member] | None, Verdict]:
    """Return the zeros of ``residual`` (None if it is identically 0) and the verdict against ``roots``.

    A zero that matches one of ``roots`` up to rounding is replaced by that root.
    """
    equation = Comparison(residual, "=", sp.S.Zero)
    with working_precision(compute_region_precision(equation)):
        if all(is_in_region(equation, [x], (point,)) for point in (0.7, -1.3)):
            return None, make_incorrect_verdict(
                f"The equation holds for every {x}.", Evidence("holds", "does not", {x.name: 0.7})
            )
        endpoints = find_zeros(residual, x, context)
        matched_roots = [
            next((root for root in roots if compare_endpoint(endpoint, root, x, context)), endpoint.value)
            for endpoint in endpoints
        ]
    solutions: list[Member] = [(value,) for value in matched_roots]
    verdict = compare_sets(solutions, [(root,) for root in roots], context)
    return solutions, OVERFITTED_VERDICT if verdict and is_overfitted(endpoints, matched_roots, x, context) else verdict


def find_zeros(formula: sp.Expr, x: sp.Symbol, context: ComparisonContext) -> list[Endpoint]:
    """Return the zeros of ``formula`` in the support."""
    factors = formula.args if formula.is_Mul and all(_is_root_factor(f, x) for f in formula.args) else [formula]
    equations = [
        Comparison(x, "=", _extract_root(f)) if _is_root_factor(f, x) else Comparison(f, "=", sp.S.Zero)
        for f in factors
    ]
    support = context.support or CompoundRegion("and", ())
    endpoints = (endpoint for equation in equations for endpoint in find_endpoints(equation, x))
    return [
        endpoint
        for endpoint in endpoints
        if is_in_region(CompoundRegion("and", (endpoint.source, support)), [x], (endpoint.ball,))
    ]


def _is_root_factor(factor: sp.Expr, x: sp.Symbol) -> bool:
    return bool(factor.is_Add and len(factor.args) == 2 and factor.args[0] == x and not factor.args[1].free_symbols)


def _extract_root(factor: sp.Expr) -> sp.Expr:
    shift = factor.args[1]
    return build_negation(shift) if (root := get_negated_operand(shift)) is None else root
