"""Constructors of unevaluated formulas, which raise ``LimitError`` before any number in them becomes too large."""

import math

import sympy as sp

from symrec.core.errors import LimitError, NotationError
from symrec.notation.expensive_functions import EXPENSIVE_FUNCTIONS
from symrec.notation.function_registry import FUNCTIONS, RECIPROCALS
from symrec.notation.limits import MAX_DIGITS, MAX_EXPONENT
from symrec.notation.literals import DecimalLiteral, parse_rational
from symrec.symbolic.balls.evaluation import enclose_number, working_precision

_MAX_ARGUMENT_DIGITS = 6


def build_negation(formula: sp.Expr) -> sp.Expr:
    """Return ``-formula``, unevaluated unless ``formula`` is a number."""
    if formula.is_Number:
        return -formula
    return build_product(sp.S.NegativeOne, formula)


def get_negated_operand(formula: sp.Expr) -> sp.Expr | None:
    """Return the operand of a product made by ``build_negation``, or None if ``formula`` is not one."""
    is_negated = formula.is_Mul and len(formula.args) == 2 and formula.args[0] is sp.S.NegativeOne
    return formula.args[1] if is_negated else None


def build_product(*factors: sp.Expr) -> sp.Expr:
    """Return the unevaluated product of ``factors``."""
    return sp.Mul(*factors, evaluate=False)


def build_reciprocal(formula: sp.Expr) -> sp.Expr:
    """Return the unevaluated ``1/formula``."""
    return sp.Pow(formula, sp.S.NegativeOne, evaluate=False)


def build_difference(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    """Return the unevaluated ``left - right``."""
    return left if right is sp.S.Zero else sp.Add(left, build_negation(right), evaluate=False)


def build_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Return the unevaluated ``base^exponent``."""
    if base is sp.E:
        return validate_magnitude(sp.exp(exponent, evaluate=False))
    if isinstance(exponent, DecimalLiteral) and exponent.value.is_Integer:
        exponent = exponent.value
    if not exponent.free_symbols and _bound_log_magnitude(exponent) > math.log10(MAX_EXPONENT):
        raise LimitError(f"An exponent is larger than {MAX_EXPONENT:,}.")
    return validate_magnitude(sp.Pow(base, exponent, evaluate=False))


def build_function_call(name: str, arguments: list[sp.Expr], is_answer: bool = False) -> sp.Expr:
    """Return the unevaluated call of ``name``. With ``is_answer``, an expensive function validates every call."""
    match name, arguments:
        case "sqrt" | "cbrt", [radicand]:
            return build_power(radicand, sp.Rational(1, 2 if name == "sqrt" else 3))
        case _, [argument] if name[:3] == "log" and name[3:4].isdigit():
            return build_function_call("log", [argument, parse_rational(name[3:])])
        case "log", [argument, base]:
            return build_product(
                build_function_call("log", [argument]), build_reciprocal(build_function_call("log", [base]))
            )
        case _, [x] if name in RECIPROCALS:
            return validate_magnitude(build_reciprocal(build_function_call(RECIPROCALS[name], [x])))
        case _, [x] if name[0] == "a" and name[1:] in RECIPROCALS:
            return build_function_call(f"a{RECIPROCALS[name[1:]]}", [build_reciprocal(x)])
        case "asinh" | "acosh", [x]:
            radicand = sp.Add(build_power(x, sp.Integer(2)), 1 if name == "asinh" else -1, evaluate=False)
            return build_function_call("log", [sp.Add(x, build_power(radicand, sp.S.Half), evaluate=False)])
        case "atanh", [x]:
            ratio = build_product(sp.Add(sp.S.One, x, evaluate=False), build_reciprocal(build_difference(sp.S.One, x)))
            return build_product(sp.S.Half, build_function_call("log", [ratio]))
        case "Phi" | "Q", [x, mean, deviation]:
            return build_function_call(name, [build_product(build_difference(x, mean), build_reciprocal(deviation))])
        case "phi", [x, mean, deviation]:
            return build_product(
                build_function_call(name, [build_product(build_difference(x, mean), build_reciprocal(deviation))]),
                build_reciprocal(deviation),
            )
        case "norminv", [probability, mean, deviation]:
            return sp.Add(mean, build_product(deviation, build_function_call(name, [probability])), evaluate=False)
        case "normalcdf", [low, high, *parameters]:
            return build_difference(*(_build_normal_cdf(bound, parameters) for bound in (high, low)))
        case "nthroot", [radicand, degree]:
            return build_power(radicand, build_reciprocal(degree))
        case "pow", [base, exponent]:
            return build_power(base, exponent)
        case "Rational", [numerator, denominator]:
            return build_product(numerator, build_reciprocal(denominator))
    if name not in FUNCTIONS or not _accepts_argument_count(name, len(arguments)):
        raise NotationError(f"{name} with {len(arguments)} arguments is not a number or a formula.")
    if name in EXPENSIVE_FUNCTIONS and is_answer:
        return validate_magnitude(EXPENSIVE_FUNCTIONS[name](*arguments, evaluate=False))
    if name in EXPENSIVE_FUNCTIONS and any(
        not operand.free_symbols and _bound_log_magnitude(operand) > _MAX_ARGUMENT_DIGITS for operand in arguments
    ):
        raise LimitError(f"An argument of {name} is larger than {10**_MAX_ARGUMENT_DIGITS:,}.")
    if name == "betainc_regularized":
        # SymPy never evaluates this function, and does not accept evaluate=False for it.
        return validate_magnitude(sp.betainc_regularized(*arguments))
    if name == "LambertW" and arguments[1:] not in ([], [0], [-1]):
        raise NotationError("The real branches of LambertW are 0 and -1.")
    return validate_magnitude(FUNCTIONS[name](*arguments, evaluate=False))


def _build_normal_cdf(bound: sp.Expr, parameters: list[sp.Expr]) -> sp.Expr:
    """Return the normal CDF at ``bound``. As on a calculator, 1E99 denotes infinity."""
    if not bound.free_symbols and (bound in (sp.oo, -sp.oo) or _bound_log_magnitude(bound) > 98.5):
        with working_precision(64):
            return sp.S.One if enclose_number(bound) > 0 else sp.S.Zero
    return build_function_call("Phi", [bound, *parameters])


def _accepts_argument_count(name: str, argument_count: int) -> bool:
    if name in ("Max", "Min"):
        return argument_count > 0
    return (
        argument_count == {"beta": 2, "zeta": 1}[name]
        if name in ("beta", "zeta")
        else argument_count in FUNCTIONS[name].nargs
    )


def _bound_log_magnitude(number: sp.Expr) -> float:
    """Return an upper bound on ``log10 |number|``, or 0 if ``number`` has no finite value."""
    if number.is_Rational:
        return math.log10(abs(number.p) or 1) - math.log10(number.q)
    with working_precision(128):
        ball = enclose_number(number)
        if ball.mid().is_nan() or (not ball.is_finite() and number.has(sp.oo, -sp.oo)):
            return 0
        return float(abs(ball).upper().log()) / math.log(10) if ball.is_finite() and not ball.is_zero() else 0


def validate_magnitude(formula: sp.Expr) -> sp.Expr:
    """Return ``formula``, or raise ``LimitError`` if it is a number too large to evaluate."""
    if formula.free_symbols:
        return formula
    if _bound_log_magnitude(formula) > MAX_DIGITS or (
        formula.func is sp.exp and _bound_log_magnitude(formula.args[0]) > 18
    ):
        raise LimitError(f"A number in the formula has more than {MAX_DIGITS:,} digits.")
    return formula
