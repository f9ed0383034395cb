"""Parsing of orthogonal systems from text."""

from typing import Any

from symrec.core.errors import ModelError, format_suggestion
from symrec.notation import call
from symrec.orthogonal.classical import SYSTEMS_BY_NAME, Jacobi
from symrec.orthogonal.system import System
from symrec.orthogonal.weighted import from_weight


def parse_system(specification: Any) -> System:
    """Return the system for a name such as "legendre", for "jacobi(1, 2)" or "weight(x^2, 0, 1)", or for a density."""
    if isinstance(specification, System):
        return specification
    if not isinstance(specification, str):
        return from_weight(specification)
    name, parenthesis, _ = specification.casefold().replace("_", "-").partition("(")
    name = name.strip()
    if name in SYSTEMS_BY_NAME and not parenthesis:
        return SYSTEMS_BY_NAME[name]
    if name in ("jacobi", "weight"):
        constructor, signature = (
            (Jacobi, "jacobi(alpha, beta)") if name == "jacobi" else (from_weight, "weight(formula, low, high)")
        )
        arguments = call(specification).arguments if parenthesis else ()
        if len(arguments) != signature.count(",") + 1:
            raise ModelError(f"Write this system as {signature}.")
        return constructor(*arguments)
    if not parenthesis or not name.replace("-", "").isalpha():
        hint = format_suggestion(specification, [*SYSTEMS_BY_NAME, "jacobi(alpha, beta)", "weight(formula, low, high)"])
        raise ModelError(f"Unknown system {specification!r}. {hint} A density also gives one.")
    return from_weight(specification)
