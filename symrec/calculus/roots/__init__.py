"""Certified zeros and signs of univariate formulas.

A formula is split into analytic pieces (``split_analytic_pieces``), and each piece into terms (``terms``). Equations
with closed-form solutions are solved exactly (``closed_forms``); other zeros are isolated in ball arithmetic
(``isolation``,
``asymptotics``). Every query about the sign of a parameter goes to an ``Assumptions`` object, so one algorithm supports
both numeric and symbolic parameters.
"""

from symrec.calculus.roots.analytic_pieces import split_analytic_pieces
from symrec.calculus.roots.implicit_numbers import Root
from symrec.calculus.roots.sign_analysis import find_sign_pattern, find_term_sign_pattern
from symrec.calculus.roots.sign_pattern import SignPattern
from symrec.symbolic.assumptions import Assumptions, enumerate_sign_cases
from symrec.symbolic.exact_numbers import T

__all__ = [
    "Assumptions",
    "Root",
    "SignPattern",
    "T",
    "enumerate_sign_cases",
    "find_sign_pattern",
    "find_term_sign_pattern",
    "split_analytic_pieces",
]
