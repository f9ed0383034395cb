"""Real semantics for symbols without assumptions.

Results use plain ``Symbol(name)``, which SymPy treats as complex, while every symbol in symrec is real. Code whose
outcome depends on that evaluates with real dummies, and substitutes the original symbols back.
"""

from collections.abc import Callable
from functools import lru_cache

import sympy as sp

from symrec.symbolic.substitution import substitute_unevaluated

_DOMAIN_DEPENDENT = (sp.Pow, sp.Abs, sp.log, sp.sign, sp.re, sp.im, sp.conjugate, sp.Rel)
"""The nodes that SymPy evaluates further when their arguments are known to be real."""


@lru_cache(maxsize=4096)
def _get_real_dummy(symbol: sp.Symbol) -> sp.Dummy:
    return sp.Dummy(symbol.name, **{**symbol.assumptions0, "real": True})


def get_real_dummies(formula: sp.Basic) -> dict[sp.Symbol, sp.Expr]:
    """Map each free symbol of ``formula`` that is not declared real to a real dummy."""
    return {s: _get_real_dummy(s) for s in formula.free_symbols if s.is_Symbol and s.is_extended_real is None}


def assume_real(formula: sp.Expr) -> sp.Expr:
    """Return ``formula`` in real dummies, for assumption queries such as ``is_positive``.

    >>> assume_real(sp.exp(sp.Symbol("s"))).is_positive
    True
    """
    dummies = get_real_dummies(formula)
    return substitute_unevaluated(formula, dummies) if dummies else formula


def apply_as_real(operation: Callable[[sp.Expr], sp.Expr], formula: sp.Expr) -> sp.Expr:
    """Return ``operation(formula)``, computed with real symbols and expressed in the symbols of ``formula``."""
    if not (dummies := get_real_dummies(formula)):
        return operation(formula)
    return substitute_unevaluated(
        operation(substitute_unevaluated(formula, dummies)), {dummy: symbol for symbol, dummy in dummies.items()}
    )


@lru_cache(maxsize=4096)
def refine_real(formula: sp.Expr) -> sp.Expr:
    """Apply the automatic evaluation that SymPy performs for real symbols. Other subexpressions keep their form.

    >>> s = sp.Symbol("s")
    >>> refine_real(sp.sqrt(s**2) + sp.log(sp.exp(s)))
    s + Abs(s)
    """
    if not get_real_dummies(formula):
        return formula
    if isinstance(formula, sp.Piecewise):
        branches = [(refine_real(value), refine_real(condition)) for value, condition in formula.args]
        if [condition for _, condition in branches] == [condition for _, condition in formula.args]:
            # Evaluation would rewrite the conditions, which must match those of the derivation.
            return sp.Piecewise(*branches, evaluate=False)
    replacements = {}
    for node in formula.atoms(*_DOMAIN_DEPENDENT):
        if node.is_Pow and node.exp.is_Integer and not isinstance(node.base, sp.Abs):
            continue
        if (refined := apply_as_real(lambda real: real, node)) != node:
            replacements[node] = refined
    return substitute_unevaluated(formula, replacements) if replacements else formula
