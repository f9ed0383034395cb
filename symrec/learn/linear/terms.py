"""The terms of a generalised decision function, and their values on samples."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sympy as sp
from flint import fmpq

from symrec.core.errors import DataError, LimitError, ModelError
from symrec.core.order_validation import reject_unordered
from symrec.core.threads import precision_lock
from symrec.data.points import Points
from symrec.data.samples import Samples
from symrec.distributions.formula_input import parse_user_formula
from symrec.orthogonal.basis import build_degree_table
from symrec.symbolic.exact_numbers import get_default_feature_names, make_symbol, to_exact
from symrec.symbolic.matrices import fmpq_to_rational

type TermsLike = str | Iterable[str | sp.Expr]
"""Formulas in the features, as text or SymPy expressions."""

MAX_VALUES = 50_000_000


@precision_lock
def polynomial_function(features: int | Iterable[str], degree: int) -> sp.Expr:
    """Return the full polynomial decision function, with the weights as symbols.

    Parameters
    ----------
    features
        The number of features, or their names.
    degree
        The total degree.

    Returns
    -------
    sympy.Expr
        The polynomial. The subscripts of a weight are the numbers of the features in its term.

    Examples
    --------
    >>> polynomial_function(2, 2)
    w0 + w1*x1 + w11*x1**2 + w12*x1*x2 + w2*x2 + w22*x2**2
    """
    names = (
        get_default_feature_names(features)
        if isinstance(features, int)
        else tuple(reject_unordered(features, "The features"))
    )
    if not names:
        raise ModelError("A decision function needs at least one feature.")
    terms = []
    for powers in build_degree_table(len(names), degree).tolist():
        indices = [str(number) for number, power in enumerate(powers, 1) for _ in range(power)]
        weight = make_symbol("w" + (("_" if len(names) > 9 else "").join(indices) or "0"))
        terms.append(weight * _build_monomial([make_symbol(name) for name in names], powers))
    return sp.Add(*terms)


class Terms:
    """The terms ``φ_1 … φ_K, 1`` evaluated on ``samples``: the monomials up to ``degree``, or ``formulas``."""

    def __init__(self, samples: Samples, degree: int | None, formulas: TermsLike | None) -> None:
        self.samples = samples
        self.features = samples.features or get_default_feature_names(samples.dimension)
        self.variables = tuple(map(make_symbol, self.features))
        if formulas is not None and degree is not None:
            raise ModelError("Give the function's degree= or its terms=, not both.")
        if formulas is None:
            powers = np.roll(build_degree_table(samples.dimension, 1 if degree is None else degree), -1, axis=0)
            if len(powers) * len(samples) > MAX_VALUES:
                raise LimitError(
                    f"{len(powers):,} terms on {len(samples):,} samples make {len(powers) * len(samples):,} values, "
                    f"and the limit is {MAX_VALUES:,}. Lower the degree, or take fewer samples."
                )
            points = Points(samples.points).array if samples.is_exact else samples.points
            origin = [_choose_origin(column) if powers.max() > 1 else sp.S.Zero for column in points.T]
            centred_variables = [variable - centre for variable, centre in zip(self.variables, origin, strict=True)]
            self.formulas = tuple(_build_monomial(centred_variables, row) for row in powers.tolist())
            offsets = np.subtract(points, np.array(origin, dtype=float), order="F")
            self.values = _evaluate_monomials(offsets, powers)
            """The float64 array of shape (samples, terms)."""
            self._monomials: tuple[np.ndarray, ...] | None = points, offsets, powers
        else:
            parsed_terms = map(
                self._parse_term, [formulas] if isinstance(formulas, str) else reject_unordered(formulas, "The terms")
            )
            self.formulas = (*dict.fromkeys(formula for formula in parsed_terms if formula.free_symbols), sp.S.One)
            self.values = np.array(
                [[float(value) for value in self.evaluate_exact_row(row)] for row in range(len(samples))]
            )
            self._monomials = None
        if not max(self.values.max(), -self.values.min()) < 1e300:
            raise DataError("The terms are too large for floats on these samples. Rescale the features.")

    def compute_error_bounds(self, rows: np.ndarray) -> np.ndarray:
        """Return bounds on the rounding errors of ``values`` in the given ``rows``."""
        if self._monomials is None:
            return abs(self.values[rows]) * 2.0**-52
        points, offsets, powers = self._monomials
        return _evaluate_monomials(abs(offsets[rows]) + abs(points[rows]) * 2.0**-49, powers) - abs(self.values[rows])

    def _parse_term(self, term: Any) -> sp.Expr:
        formula = parse_user_formula(term, self.features, "A term")
        if unknown_names := {free_symbol.name for free_symbol in formula.free_symbols} - set(self.features):
            raise ModelError(
                f"The term {formula} uses {min(unknown_names)}, but the features are {', '.join(self.features)}."
            )
        return formula

    def evaluate_exact_row(self, row: int) -> list[fmpq]:
        """Return the terms at sample ``row`` as rationals."""
        point = dict(zip(self.variables, map(to_exact, self.samples.points[row]), strict=True))
        values = [formula.xreplace(point) for formula in self.formulas]
        for formula, value in zip(self.formulas, values, strict=True):
            if not value.is_Rational:
                raise DataError(
                    f"The term {formula} is {value} at sample {row + 1}, and exact weights need fractions. Give such a "
                    "term's values as a feature, in decimals."
                )
        return [fmpq(value.p, value.q) for value in values]

    def build_function(self, weights: Sequence[sp.Expr]) -> sp.Expr:
        """Return the decision function with the given ``weights``."""
        return sp.Add(*(weight * formula for weight, formula in zip(weights, self.formulas, strict=True)))


def to_sympy_number(value: Any) -> sp.Expr:
    """Convert a FLINT rational or a float to a SymPy number."""
    return fmpq_to_rational(value) if isinstance(value, fmpq) else to_exact(value)


def choose_centre_and_scale(column: np.ndarray) -> tuple[fmpq, fmpq]:
    """Return a rounded centre and a power of ten that standardise ``column`` approximately. Small integers get centre 0
    and scale 1.
    """
    low, high = float(column.min()), float(column.max())
    scale = fmpq(10) ** (max(round(math.log10(high / 4 - low / 4)), -300) if high / 4 > low / 4 else 0)
    return round((low / 2 + high / 2) / float(scale) / 4) * 4 * scale, scale


def _choose_origin(column: np.ndarray) -> sp.Expr:
    """Return 0, or the centre of ``column`` if it is so far from 0 that the powers would cancel in floating point."""
    centre, scale = choose_centre_and_scale(column)
    return to_sympy_number(centre) if abs(centre) > 1000 * scale else sp.S.Zero


def _build_monomial(variables: Sequence[sp.Symbol], powers: Sequence[int]) -> sp.Expr:
    return sp.Mul(*(variable**power for variable, power in zip(variables, powers, strict=True) if power))


def _evaluate_monomials(points: np.ndarray, powers: np.ndarray) -> np.ndarray:
    values = np.ones((len(points), len(powers)))
    with np.errstate(over="ignore", invalid="ignore"):
        for term, feature in zip(*np.nonzero(powers), strict=True):
            values[:, term] *= points[:, feature] ** int(powers[term, feature])
    return values
