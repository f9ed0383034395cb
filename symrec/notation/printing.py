"""Printing of values as text that the parser reads back."""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import chain, count
from typing import Any

import numpy as np
import sympy as sp

from symrec.core.errors import NotationError, UnsupportedError
from symrec.core.threads import precision_lock
from symrec.core.type_aliases import MatrixLike, NumberLike
from symrec.notation.expensive_functions import EXPENSIVE_FUNCTIONS
from symrec.notation.function_registry import FUNCTIONS
from symrec.notation.lexer import Dialect, tokenize
from symrec.notation.literals import DecimalLiteral
from symrec.notation.normalization import normalize_name
from symrec.notation.parsing import Call
from symrec.notation.vocabulary import Vocabulary
from symrec.symbolic.exact_numbers import T, make_symbol, to_exact
from symrec.symbolic.substitution import erfc
lazy from symrec.calculus.roots.implicit_numbers import Root

_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_FUNCTION_NAMES = {erfc: "erfc"} | {
    function: name for name, function in (*FUNCTIONS.items(), *EXPENSIVE_FUNCTIONS.items())
}
_CONSTANTS = (sp.pi, sp.EulerGamma, sp.oo, -sp.oo, sp.true, sp.false)


@precision_lock
def write(value: NumberLike | sp.Basic | MatrixLike | Sequence[object] | Call) -> str:
    """Format a value as text that the parser reads back.

    Parameters
    ----------
    value : number, str, sympy.Basic, Call, array, list or tuple
        A number, formula, condition or call, or a list or matrix of these.

    Returns
    -------
    str
        The value in the notation. A name that would be misread is quoted in backticks.

    Raises
    ------
    UnsupportedError
        If `value` contains a function that has no spelling in the notation.

    Examples
    --------
    >>> write(sp.Symbol("petal length") ** 2 / 2 - sp.Symbol("lambda")), write([[0.1, 2], [sp.Rational(1, 3), 4]])
    ('-lambda + `petal length`^2/2', '[[0.1, 2], [1/3, 4]]')
    """
    return _format_value(value)


def format_unevaluated(unevaluated: sp.Basic) -> str:
    """Return an unevaluated formula as text, in its original term order and with explicit multiplication."""
    return _FormulaPrinter(as_typed=True).format_expression(unevaluated)


def _format_value(value: Any) -> str:
    if isinstance(value, float) and math.isfinite(value):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, Call):
        keyword_texts = (f"{name}={_format_value(part)}" for name, part in value.keywords.items())
        return f"{value.name}({', '.join([*map(_format_value, value.arguments), *keyword_texts])})"
    if isinstance(value, np.ndarray | sp.MatrixBase):
        return _format_value(value.tolist())
    if isinstance(value, list | tuple | sp.Tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, str) and '"' not in value:
        return f'"{value}"'
    is_condition = isinstance(value, sp.Basic) and not isinstance(value, sp.Expr)
    return _FormulaPrinter(as_typed=False).format_expression(value if is_condition else to_exact(value))


def _format_integer(number: int) -> str:
    # str() raises ValueError for an integer with more than 4300 digits.
    return format(Decimal(number), "f")


def _format_decimal(number: sp.Rational) -> str | None:
    """Return ``number`` as a terminating decimal if that is more readable than the fraction; otherwise None."""
    if number.q < 10 or number.q.bit_length() > 1100 or 10**1100 % number.q:
        return None
    decimal_places = next(power for power in range(1101) if 10**power % number.q == 0)
    text = str(Decimal(f"{_format_integer(number.p * 10**decimal_places // number.q)}e-{decimal_places}")).lower()
    return (
        text
        if len(text) < len(_format_integer(number.p)) + len(_format_integer(number.q)) + (number.q % 5 == 0)
        else None
    )


@lru_cache(maxsize=1024)
def _format_name(name: str) -> str:
    try:
        name_tokens = tokenize(name, Dialect(Vocabulary(["x"], fold_case=False)))
    except NotationError:
        name_tokens = []
    leaf = name_tokens[0].value if len(name_tokens) == 1 and name_tokens[0].type == "LEAF" else None
    is_plain = leaf and leaf.kind in ("unknown", "symbol") and str(leaf.value) == name
    return name if is_plain and name.lower() != "nan" else f"`{name.replace('`', '``')}`"


def _get_root_arguments(value: sp.Basic) -> tuple[sp.Expr, ...] | None:
    """Return the formula, variable and bracket of an implicitly defined root, or None for any other ``value``."""
    used_names = {normalize_name(free_symbol.name) for free_symbol in value.free_symbols}
    z = make_symbol(next(name for name in chain("z", (f"z{i}" for i in count(1))) if name not in used_names))
    if isinstance(value, Root):
        return value.formula.xreplace({T: z}), z, *value.bracket
    if isinstance(value, sp.CRootOf) and value.is_real:
        # The polynomial is irreducible, so the root is simple and the ends are not roots.
        return value.poly.as_expr(z), z, *value.poly.intervals()[value.index][0]
    return None


class _FormulaPrinter:
    def __init__(self, as_typed: bool) -> None:
        self.as_typed = as_typed

    def format_expression(self, value: sp.Basic, min_precedence: int = _SUM) -> str:
        text, precedence = self._format_with_precedence(value)
        return text if precedence >= min_precedence else f"({text})"

    def _format_with_precedence(self, value: sp.Basic) -> tuple[str, int]:
        if value.is_Symbol:
            return _format_name(value.name), _ATOM
        if isinstance(value, DecimalLiteral):
            return value.text, _ATOM
        if value.is_Float:
            return self._format_with_precedence(to_exact(value))
        if value.is_Rational:
            text = _format_integer(value.p) if value.q == 1 else None if self.as_typed else _format_decimal(value)
            return (
                text or f"{_format_integer(value.p)}/{_format_integer(value.q)}",
                _ATOM if text and value.p >= 0 else _PRODUCT,
            )
        if value is sp.E:
            # Both "E" and "e" can name a feature or parameter of the model that reads the text back.
            return "e" if self.as_typed else "exp(1)", _ATOM
        if value in _CONSTANTS:
            return str(value), _PRODUCT if value is -sp.oo else _ATOM
        if value.is_Add:
            terms = value.args if self.as_typed else value.as_ordered_terms()
            first, *remaining_terms = (self.format_expression(term, _PRODUCT) for term in terms)
            return first + "".join(
                f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in remaining_terms
            ), _SUM
        if value.is_Mul or (value.is_Pow and value.exp.is_Rational and value.exp.p < 0):
            return self._format_product(value), _PRODUCT
        if value.is_Pow:
            return self._format_power(value.base, value.exp)
        if value.is_Relational:
            sign = "=" if value.rel_op == "==" else value.rel_op
            return f"{self.format_expression(value.lhs)} {sign} {self.format_expression(value.rhs)}", _POWER
        if isinstance(value, sp.And | sp.Or):
            connective = " and " if isinstance(value, sp.And) else " or "
            return connective.join(self.format_expression(part, _POWER) for part in value.args), _SUM
        if isinstance(value, sp.Not):
            return f"not {self.format_expression(value.args[0], _ATOM)}", _POWER
        if isinstance(value, sp.Piecewise):
            branches = (f"({', '.join(map(self.format_expression, branch))})" for branch in value.args)
            return f"Piecewise({', '.join(branches)})", _ATOM
        if value.func in _FUNCTION_NAMES:
            name = "ln" if self.as_typed and value.func is sp.log else _FUNCTION_NAMES[value.func]
            return f"{name}({', '.join(map(self.format_expression, value.args))})", _ATOM
        if not self.as_typed and (arguments := _get_root_arguments(value)):
            return f"Root({', '.join(map(self.format_expression, arguments))})", _ATOM
        raise UnsupportedError(f"{type(value).__name__} has no spelling in symrec's notation, so it cannot be written.")

    def _format_power(self, base: sp.Expr, exponent: sp.Expr) -> tuple[str, int]:
        if exponent is sp.S.One:
            return self._format_with_precedence(base)
        if exponent is sp.S.Half:
            return f"sqrt({self.format_expression(base)})", _ATOM
        return f"{self.format_expression(base, _ATOM)}^{self.format_expression(exponent, _ATOM)}", _POWER

    def _flatten_factors(self, value: sp.Expr) -> list[sp.Expr]:
        if not value.is_Mul:
            return [value]
        return [part for factor in value.args for part in self._flatten_factors(factor)]

    def _format_product(self, value: sp.Expr) -> str:
        numerator_factors: list[tuple[str, int]] = []
        denominator_factors: list[tuple[str, int]] = []
        is_negative = False
        for factor in self._flatten_factors(value):
            if factor.is_Rational or factor is -sp.oo:
                is_negative ^= bool(factor.is_extended_negative)
                factor = abs(factor)
            if factor.is_Rational and (self.as_typed or not _format_decimal(factor)):
                numerator_factors += [(_format_integer(factor.p), _ATOM)] * (factor.p != 1)
                denominator_factors += [(_format_integer(factor.q), _ATOM)] * (factor.q != 1)
            elif factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0:
                if self.as_typed and factor.exp.p < -1:
                    numerator_factors.append(self._format_power(factor.base, factor.exp))
                else:
                    denominator_factors.append(self._format_power(factor.base, -factor.exp))
            else:
                numerator_factors.append(self._format_with_precedence(factor))
        numerator, denominator = (
            "*".join(t if b > _PRODUCT else f"({t})" for t, b in factor_texts)
            for factor_texts in (numerator_factors, denominator_factors)
        )
        if denominator_factors:
            denominator = f"/({denominator})" if len(denominator_factors) > 1 else f"/{denominator}"
        return "-" * is_negative + (numerator or "1") + denominator
