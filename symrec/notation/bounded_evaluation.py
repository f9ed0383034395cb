"""Evaluation of unevaluated formulas to SymPy's canonical form, within the size limits."""

import math

import sympy as sp

from symrec.core.errors import LimitError, NotationError
from symrec.notation.expensive_functions import ExpensiveFunction
from symrec.notation.function_registry import Shorthand
from symrec.notation.limits import MAX_DIGITS, MAX_FACTORIAL, MAX_ROOT_DIGITS
from symrec.notation.literals import DecimalLiteral
from symrec.symbolic.interfaces import BallEvaluable
from symrec.symbolic.real_symbols import get_real_dummies
from symrec.symbolic.substitution import erfc, is_huge_erfc_argument

_EXPANDED_FUNCTIONS = (sp.gamma, sp.loggamma, sp.factorial, sp.binomial, sp.beta, sp.catalan)
_SLOWLY_EXPANDED_FUNCTIONS = (sp.lowergamma, sp.uppergamma, sp.expint, sp.polygamma, sp.zeta)


def evaluate_formula(unevaluated: sp.Basic) -> sp.Basic:
    """Evaluate a formula or condition as SymPy would for real symbols. Call it inside ``enforce_timeout``."""
    dummies = get_real_dummies(unevaluated)
    return _evaluate_tree(unevaluated, dummies).xreplace({dummy: symbol for symbol, dummy in dummies.items()})


def _evaluate_tree(unevaluated: sp.Basic, dummies: dict[sp.Symbol, sp.Expr]) -> sp.Basic:
    if unevaluated.is_Symbol:
        return dummies.get(unevaluated, unevaluated)
    if isinstance(unevaluated, DecimalLiteral):
        return unevaluated.value
    if isinstance(unevaluated, Shorthand):
        return _evaluate_tree(type(unevaluated).definition(_evaluate_tree(unevaluated.args[0], dummies)), dummies)
    if isinstance(unevaluated, ExpensiveFunction):
        raise LimitError(f"Equations with {unevaluated.spelling} are not solved. Give the solution itself.")
    if not unevaluated.args or isinstance(unevaluated, BallEvaluable | sp.CRootOf):
        return unevaluated
    arguments = [_evaluate_tree(part, dummies) for part in unevaluated.args]
    _check_size(unevaluated.func, arguments)
    if unevaluated.func is sp.erfc and is_huge_erfc_argument(*arguments):
        return erfc(*arguments)
    try:
        result = unevaluated.func(*arguments)
    except TypeError, ValueError, ZeroDivisionError:
        result = sp.nan
    if result in (sp.nan, sp.zoo) or (isinstance(result, sp.Expr) and _is_complex(result)):
        raise NotationError("The formula has no real value. Look for a division by 0, or a root or logarithm below 0.")
    return result


def _is_complex(result: sp.Expr) -> bool:
    factors = [factor for term in sp.Add.make_args(result) for factor in sp.Mul.make_args(term)]
    return any(
        factor in (sp.I, sp.zoo) or (factor.is_Pow and factor.base is sp.S.NegativeOne and factor.exp.is_Rational)
        for factor in factors
    )


def _check_size(function: type, arguments: list[sp.Expr]) -> None:
    if function is sp.Pow:
        _check_power(*arguments)
    elif function is sp.exp:
        for term in sp.Add.make_args(arguments[0]):
            for logarithm in term.atoms(sp.log):
                _check_power(logarithm.args[0], term.as_coeff_Mul()[0])
    elif function in (sp.Mul, sp.Add):
        coefficients = [part.as_coeff_Mul()[0] for part in arguments]
        if function is sp.Add:
            coefficients = [sp.Integer(q) for q in {part.q for part in arguments if part.is_Rational}]
        if sum(map(_count_digits, coefficients)) > 5 * MAX_DIGITS:
            raise LimitError(f"A number in the formula has more than {MAX_DIGITS:,} digits.")
    elif function in _EXPANDED_FUNCTIONS or function in _SLOWLY_EXPANDED_FUNCTIONS:
        limit = MAX_FACTORIAL if function in _EXPANDED_FUNCTIONS else 200
        orders = arguments if function in _EXPANDED_FUNCTIONS or function is sp.polygamma else arguments[:1]
        if any(part.is_Rational and part.q <= 6 and abs(part) > limit for part in orders):
            raise LimitError(f"An argument of {function.__name__} is larger than {limit:,}.")


def _count_digits(number: sp.Expr) -> float:
    return math.log10(max(abs(number.p), number.q)) if number.is_Rational else 0


def _check_power(base: sp.Expr, exponent: sp.Expr) -> None:
    """Raise ``LimitError`` for a huge power: SymPy expands powers of rationals, and factorises them for roots."""
    for factor in sp.Mul.make_args(base):
        factor_base, power = factor.as_base_exp()
        power = (power * exponent).as_coeff_Add()[0]
        if not (factor_base.is_Rational and power.is_Rational):
            continue
        digits = _count_digits(factor_base)
        if abs(power) * digits > MAX_DIGITS:
            raise LimitError(f"A power in the formula has more than {MAX_DIGITS:,} digits.")
        if power.q > 1 and digits > MAX_ROOT_DIGITS:
            raise LimitError(f"Roots are taken of numbers with at most {MAX_ROOT_DIGITS:,} digits.")
        if power.q > MAX_DIGITS / max(digits, 1) and _has_unequal_multiplicities(factor_base):
            raise LimitError("The exponent of a number has too many digits to be worked out exactly. Round it.")


def _has_unequal_multiplicities(number: sp.Rational) -> bool:
    return any(len(set(sp.factorint(part, limit=2**15).values())) > 1 for part in (abs(number.p), number.q))
