"""Definite integrals of density formulas: closed forms by pattern matching, and quadrature otherwise."""

from symrec.calculus.antiderivatives.definite_integrals import (
    compute_one_sided_limit,
    integrate_closed_form,
    integrate_definite,
)

__all__ = ["compute_one_sided_limit", "integrate_closed_form", "integrate_definite"]
