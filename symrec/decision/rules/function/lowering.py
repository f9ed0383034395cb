"""Lowering of a rule defined by decision functions."""

import math

import numpy as np
import sympy as sp

from symrec.decision.lowering.dispatch import find_proved_thresholds
from symrec.decision.lowering.equality_patterns import make_entry_symbols
from symrec.decision.lowering.log_density import restrict_to_support
from symrec.decision.rule import Rule
from symrec.decision.rules.function.schemes import build_class_conditions
from symrec.program.float_constants import round_to_float
from symrec.program.operations import Affine, Features, Formulas, Largest, Operation, Program

_MAX_DENOMINATOR = 10**9


def lower_function_rule(rule: Rule, functions: tuple[sp.Expr, ...], scheme: str) -> Program:
    """Lower ``rule`` to thresholds if it is univariate with proved boundaries, else to function values under its
    scheme.
    """
    return Program(find_proved_thresholds(rule) or Largest(_lower_scores(rule, functions, scheme)), len(rule.decisions))


def _lower_scores(rule: Rule, functions: tuple[sp.Expr, ...], scheme: str) -> Operation:
    is_single = len(functions) == 1
    values = _lower_functions((*functions, sp.S.Zero) if is_single else functions, rule.variables)
    # A point where a formula is undefined or overflows must be undecided, but ``Largest`` would skip that formula.
    if isinstance(values, Affine) and (is_single or scheme == "largest"):
        return values
    symbols = make_entry_symbols(values)
    conditions = build_class_conditions(scheme, symbols[: len(functions)], len(rule.classes))
    return Formulas(values, symbols, [restrict_to_support(sp.S.Zero, condition) for condition in conditions])


def _lower_functions(functions: tuple[sp.Expr, ...], variables: tuple[sp.Symbol, ...]) -> Operation:
    source = Features(len(variables))
    terms = [[_split_coefficient(term) for term in sp.Add.make_args(function)] for function in functions]
    scale = _compute_scale_factor([weight for function_terms in terms for weight, _ in function_terms])
    columns = {variable: column for column, variable in enumerate((*variables, sp.S.One))}
    if any(monomial not in columns for function_terms in terms for _, monomial in function_terms):
        multiplier = scale if 1 < scale <= _MAX_DENOMINATOR else 1
        return Formulas(source, variables, [multiplier * function for function in functions])
    table = np.full((len(functions), len(columns)), sp.S.Zero)
    for row, function_terms in zip(table, terms, strict=True):
        for weight, monomial in function_terms:
            row[columns[monomial]] += weight * scale
    coefficients = np.vectorize(round_to_float, otypes=[float])(table)
    return Affine(source, np.zeros(len(variables)), coefficients[:, :-1], coefficients[:, -1])


def _split_coefficient(term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return term.as_independent(*term.free_symbols, as_Add=False) if term.free_symbols else (term, sp.S.One)


def _compute_scale_factor(weights: list[sp.Expr]) -> sp.Expr:
    """Return a factor that scales ``weights`` into float64 range, or else clears small denominators.

    Integer weights make ties at integer points exact.
    """
    max_weight = max(abs(weight).evalf(3) for weight in weights)
    if max_weight != 0 and not 1e-100 < max_weight < 1e100:
        return 1 / sp.Rational(max_weight)
    factor = 1
    for weight in weights:
        factor = math.lcm(factor, weight.q) if weight.is_Rational else factor
        if factor > _MAX_DENOMINATOR:
            return sp.S.One
    return sp.Integer(factor)
