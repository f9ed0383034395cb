"""Parsing of user formulas in given variables and arbitrary parameters."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import sympy as sp

from symrec.core.errors import ModelError, NotationError
from symrec.notation import expression
from symrec.notation.file_syntax import is_file_syntax
from symrec.symbolic.exact_numbers import make_symbol, to_exact

_VARIABLE_NAME_PATTERN = re.compile(r"[a-z]?(x[0-9]*)+")


def parse_user_formula(source: Any, variables: Sequence[str] | None, description: str) -> sp.Expr:
    """Parse ``source``, text or SymPy, and match its symbols to ``variables`` by name. None means x, x1, x2, …

    >>> parse_user_formula("x1x2 - 1", None, "A function")
    x1*x2 - 1
    """
    if isinstance(source, str):
        formula = _parse_text(
            source, variables or ["x", *dict.fromkeys(f"x{n}" for n in re.findall(r"[1-9][0-9]*", source))]
        )
    elif isinstance(source, sp.Expr) or not (isinstance(source, Iterable) or callable(source)):
        formula = to_exact(source, description)
    else:
        raise ModelError(f"{description} is a formula such as '2*x - 1', not {source!r}.")
    if any(term.has(sp.oo, -sp.oo) and not term.has(sp.Piecewise, sp.Integral) for term in sp.Add.make_args(formula)):
        raise ModelError(f"{description} must be finite, but it is {formula}. Replace the infinity with a number.")
    names = {free_symbol.name for free_symbol in formula.free_symbols}
    variable_names = {name for name in names if re.fullmatch(r"x[0-9]*", name)} if variables is None else set(variables)
    # Such a name is probably a mistyped variable, and must not silently become a parameter.
    if ambiguous_names := [name for name in names - variable_names if _VARIABLE_NAME_PATTERN.fullmatch(name)]:
        variables_hint = "" if variables is None else f", but the variables are {', '.join(variables)}"
        raise ModelError(
            f"{description} uses {min(ambiguous_names)}{variables_hint}. Write a product with *, and give parameters "
            "other names."
        )
    return formula.xreplace({s: make_symbol(s.name) for s in formula.free_symbols if s.name in variable_names})


def find_variables(formulas: Iterable[Any], names: Sequence[str]) -> tuple[sp.Symbol, ...]:
    """Return the caller's symbol for each of ``names`` that occurs in ``formulas``, and a plain one otherwise."""
    symbols_by_name = {s.name: s for formula in formulas if isinstance(formula, sp.Expr) for s in formula.free_symbols}
    return tuple(symbols_by_name[name] if name in symbols_by_name else make_symbol(name) for name in names)


def _parse_text(text: str, variables: Sequence[str]) -> sp.Expr:
    with suppress(NotationError):  # Other names are parameters.
        return expression(text, symbols=variables if is_file_syntax() else [*variables, "E"])
    return expression(text)
