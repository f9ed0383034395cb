"""A zero test by rewriting to a normal form. Every step has a size limit, which SymPy's ``simplify`` lacks."""

import math
from collections.abc import Callable

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symrec.symbolic.size_limits import (
    MAX_EXPANDED_TERMS,
    MAX_FACTORED_BITS,
    MAX_NODES,
    count_bits,
    count_expanded_terms,
    count_nodes,
    has_long_rational,
)

_MAX_POWER_BITS = 400_000
"""The size of the largest rational power that is evaluated."""
_MAX_ROOT_INDEX = 100
_MAX_ALGEBRAIC_DEGREE = 64
_MAX_GAMMA_ARGUMENT = 5000
_MAX_GAMMA_SHIFT = 200
_TRIAL_DIVISION_LIMIT = 2000

_GAMMA_REWRITES: dict[type, Callable[..., sp.Expr]] = {
    sp.gamma: lambda gamma, z: gamma(z),
    sp.factorial: lambda gamma, n: gamma(n + 1),
    sp.binomial: lambda gamma, n, k: gamma(n + 1) / (gamma(k + 1) * gamma(n - k + 1)),
    sp.beta: lambda gamma, a, b: gamma(a) * gamma(b) / gamma(a + b),
}


class UnevaluatedPower(sp.Function):
    """The base class of functions that mean ``args[0]**args[1]``."""


def is_provably_zero(expression: sp.Expr) -> bool:
    """Return whether the normal form of ``expression`` is 0. False means only that no proof was found.

    >>> is_provably_zero(sp.sin(1) ** 2 + sp.cos(1) ** 2 - 1), is_provably_zero(sp.erfc(40))
    (True, False)
    """
    if count_nodes(expression) > MAX_NODES:
        return False
    normal_form = _Normalizer().normalize(expression)
    if normal_form.has(sp.nan, sp.zoo) or count_expanded_terms(normal_form) > MAX_EXPANDED_TERMS:
        return normal_form == 0
    expanded = sp.expand(normal_form)
    if expanded == 0 or not expanded.is_Add:
        return expanded == 0
    numerator = expanded.as_numer_denom()[0]
    if count_expanded_terms(numerator) > MAX_EXPANDED_TERMS:
        return False
    numerator = sp.expand(numerator)
    return numerator == 0 or (_is_small_algebraic(numerator) and bool(sp.minimal_polynomial(numerator).is_Symbol))


def split_logarithms(expression: sp.Expr) -> sp.Expr:
    """Expand logarithms of positive products over their small prime factors, so that equal ones compare equal."""

    def split_logarithm(number: sp.Rational) -> sp.Expr:
        factors = sp.factorrat(number, limit=_TRIAL_DIVISION_LIMIT)
        return sp.Add(*(count * sp.log(prime) for prime, count in factors.items()))

    if has_long_rational(expression):
        return expression
    expanded = sp.expand_log(expression)
    logs = (log for log in expanded.atoms(sp.log) if log.args[0].is_Rational and log.args[0] > 0)
    return expanded.xreplace({log: split_logarithm(log.args[0]) for log in logs})


def _is_small_algebraic(number: sp.Expr) -> bool:
    """Return whether ``number`` consists of radicals and polynomial roots that generate a field of low degree."""
    if number.has(sp.Function, sp.NumberSymbol) or number.free_symbols:
        return False
    exponents = [power.exp for power in number.atoms(sp.Pow)]
    if not all(exponent.is_Rational for exponent in exponents):
        return False
    degrees = [*(exponent.q for exponent in exponents), *(root.poly.degree() for root in number.atoms(sp.CRootOf))]
    return not has_long_rational(number) and math.prod(degrees) <= _MAX_ALGEBRAIC_DEGREE


class _Normalizer:
    """Rewrites functions to a common basis, and replaces whatever is costly to evaluate with a symbol."""

    def __init__(self) -> None:
        self._symbols: dict[object, sp.Dummy] = {}

    def normalize(self, expression: sp.Expr) -> sp.Expr:
        """Return the normal form of ``expression``, equal to it given the values of the placeholder symbols."""
        if isinstance(expression, sp.Symbol) and expression.is_real is None:
            return self._get_symbol(expression, real=True)
        if isinstance(expression, sp.Number | sp.NumberSymbol | sp.Symbol | sp.CRootOf) or expression is sp.I:
            return expression
        is_operation = isinstance(expression, sp.Add | sp.Mul | sp.Pow | sp.Function)
        if not (is_operation and all(isinstance(part, sp.Expr) for part in expression.args)):
            return self._get_symbol(expression, positive=expression.is_positive, real=expression.is_real)
        if isinstance(expression, sp.exp):
            return self._normalize_exponential(expression.exp)
        arguments = [self.normalize(part) for part in expression.args]
        if expression.is_Add or expression.is_Mul:
            return expression.func(*arguments)
        if isinstance(expression, TrigonometricFunction | HyperbolicFunction):
            return expression.func(*arguments).rewrite(sp.exp)
        if isinstance(expression, sp.log):
            return self._normalize_logarithm(*arguments)
        if isinstance(expression, sp.loggamma) and arguments[0].is_positive:
            return self._normalize_logarithm(self._normalize_gamma(*arguments))
        if isinstance(expression, sp.erfc):
            return 1 - sp.erf(*arguments)
        if isinstance(expression, sp.acos):
            return sp.pi / 2 - sp.asin(*arguments)
        for function, rewrite in _GAMMA_REWRITES.items():
            if isinstance(expression, function):
                return rewrite(self._normalize_gamma, *arguments)
        if isinstance(expression, sp.Pow | UnevaluatedPower):
            base, exponent = arguments
            return self._normalize_exponential(exponent) if base is sp.E else self._normalize_power(base, exponent)
        return expression.func(*arguments)

    def _get_symbol(self, key: object, **assumptions: bool | None) -> sp.Expr:
        return self._symbols.setdefault(key, sp.Dummy(**assumptions))

    def _normalize_logarithm(self, argument: sp.Expr) -> sp.Expr:
        if has_long_rational(argument):
            return self._get_symbol((sp.log, argument))
        return split_logarithms(sp.log(argument))

    def _normalize_exponential(self, exponent: sp.Expr) -> sp.Expr:
        factors = []
        for term in sp.Add.make_args(exponent):
            scale, remainder = term.as_coeff_Mul(rational=True)
            if isinstance(remainder, sp.loggamma) and remainder.args[0].is_positive:
                factors.append(self._normalize_power(self._normalize_gamma(self.normalize(*remainder.args)), scale))
                continue
            is_rational_log = (
                isinstance(remainder, sp.log) and has_long_rational(remainder) and remainder.args[0].is_Rational
            )
            for part in sp.Add.make_args(term if is_rational_log else scale * self.normalize(remainder)):
                coefficient, call = part.as_coeff_Mul(rational=True)
                if isinstance(call, sp.log):
                    factors.append(self._normalize_power(call.args[0], coefficient))
                elif part.has(sp.log) and not part.free_symbols:
                    # SymPy's exp would try each c*log(b) in the exponent as log(b**c).
                    factors.append(self._get_symbol((sp.E, call), positive=call.is_real or None) ** coefficient)
                else:
                    factors.append(sp.exp(part))
        return sp.Mul(*factors)

    def _normalize_power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        if exponent.is_Rational:
            bits = max(map(count_bits, base.atoms(sp.Rational)), default=0)
            is_cheap_root = exponent.q <= _MAX_ROOT_INDEX and bits * (exponent.q - 1) <= MAX_FACTORED_BITS
            if not is_cheap_root or abs(exponent) * bits > _MAX_POWER_BITS:
                return self._get_symbol((base, abs(exponent)), positive=base.is_positive or None) ** sp.sign(exponent)
        return base**exponent

    def _normalize_gamma(self, argument: sp.Expr) -> sp.Expr:
        max_shift = _MAX_GAMMA_ARGUMENT if argument.is_Rational and argument.q <= 2 else _MAX_GAMMA_SHIFT
        if abs(argument.as_coeff_Add()[0]) <= max_shift:
            return sp.expand_func(sp.gamma(argument))
        return self._get_symbol((sp.gamma, argument), positive=argument.is_positive or None)
