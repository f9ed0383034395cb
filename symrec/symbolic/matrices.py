"""Exact algebra on matrices and their entries, through FLINT where they are rational."""

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_mat

from symrec.symbolic.size_limits import is_small_rational_function
from symrec.symbolic.zero_test import is_provably_zero


def to_rational_matrix(matrix: sp.MatrixBase | np.ndarray) -> fmpq_mat | None:
    """Convert ``matrix`` to a FLINT matrix, or return None if an entry is not rational."""
    entries = [entry for row in matrix.tolist() for entry in row]
    if not all(entry.is_Rational for entry in entries):
        return None
    return fmpq_mat(*matrix.shape, [fmpq(entry.p, entry.q) for entry in entries])


def fmpq_to_rational(number: fmpq) -> sp.Rational:
    """Convert the FLINT fraction ``number`` to a SymPy rational."""
    return sp.Rational.from_coprime_ints(int(number.p), int(number.q))


def normalize_entry(entry: sp.Expr) -> sp.Expr:
    """Return ``entry`` as one fraction in lowest terms, factored if it has symbols, so that a zero is literally 0.

    An entry that is too large for that is only tested for zero.
    """
    if entry.is_Rational:
        return entry
    if not is_small_rational_function(entry):
        return sp.S.Zero if is_provably_zero(entry) else entry
    if not entry.free_symbols:
        return sp.expand(sp.radsimp(sp.cancel(entry)))
    # Prefer the conventional 1 - r² for a correlation r to SymPy's -(r - 1)(r + 1).
    factors = []
    for base, exponent in (factor.as_base_exp() for factor in sp.Mul.make_args(sp.factor(entry))):
        should_negate = base.is_Add and exponent.is_Integer and base.as_coeff_Add()[0] < 0
        factors += [(-1) ** abs(exponent), (-base) ** exponent] if should_negate else [base**exponent]
    sums = [factor for factor in factors if factor.is_Add and not factor.as_coeff_Add()[0]]
    negatable_sums = [addition for addition in sums if 2 * _count_negative_terms(addition) >= len(addition.args)]
    if negatable_sums and sp.Mul(*factors).could_extract_minus_sign():
        factors[factors.index(negatable_sums[0])] = -negatable_sums[0]
        factors.append(sp.S.NegativeOne)
    return sp.Mul(*factors)


def _count_negative_terms(addition: sp.Expr) -> int:
    return sum(term.could_extract_minus_sign() for term in addition.args)


def invert_matrix(matrix: sp.MatrixBase) -> sp.ImmutableMatrix:
    """Return the exact inverse of ``matrix``."""
    if (rational := to_rational_matrix(matrix)) is not None:
        return sp.ImmutableMatrix(*matrix.shape, [fmpq_to_rational(entry) for entry in rational.inv().entries()])
    if matrix.is_diagonal():
        return sp.ImmutableMatrix(sp.diag(*(1 / entry for entry in matrix.diagonal())))
    return sp.ImmutableMatrix(matrix.adjugate() / compute_determinant(matrix)).applyfunc(normalize_entry)


def compute_determinant(matrix: sp.MatrixBase) -> sp.Expr:
    """Return the exact determinant of ``matrix``."""
    if (rational := to_rational_matrix(matrix)) is not None:
        return fmpq_to_rational(rational.det())
    return normalize_entry(matrix.det(method="berkowitz"))
