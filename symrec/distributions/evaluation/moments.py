"""Moments from a distribution's pieces, and from other moments."""

from collections.abc import Sequence

import sympy as sp

from symrec.core.errors import LimitError, UnsupportedError
from symrec.distributions.pieces import Piece, PiecewiseDistribution
from symrec.symbolic.exact_numbers import T
from symrec.symbolic.real_symbols import refine_real
from symrec.symbolic.substitution import substitute_unevaluated
lazy from symrec.calculus.antiderivatives import integrate_definite

_MAX_TERMS = 10_000


def compute_raw_moment(distribution: PiecewiseDistribution, order: int) -> sp.Expr:
    """Return ``E[X**order]``, summed over the pieces."""
    if distribution.is_discrete:
        return sp.Add(*(sum_discrete_moment(piece, order) for piece in distribution.pieces))
    piece_moments = [
        integrate_definite(T**order * piece.density, T, piece.low, piece.high, distribution.conditions)
        for piece in distribution.pieces
    ]
    if sp.oo not in piece_moments:
        return sp.Add(*piece_moments)
    if order % 2 and distribution.pieces[0].low is -sp.oo:
        raise UnsupportedError(
            f"{distribution} has no moment of order {order}: its tails are too heavy. Use its quantiles."
        )
    return sp.oo


def sum_discrete_moment(piece: Piece, order: int) -> sp.Expr:
    """Return the contribution of the discrete ``piece`` to ``E[X**order]``."""
    length = piece.high - piece.low
    if not length.is_Integer or length > _MAX_TERMS:
        raise LimitError(f"This moment is a sum of {length + 1} terms, and at most {_MAX_TERMS} are written out.")
    return sp.Add(
        *(substitute_unevaluated(T**order * piece.density, {T: piece.low + step}) for step in range(length + 1))
    )


def compute_affine_moment(moments: Sequence[sp.Expr], shift: sp.Expr, scale: sp.Expr = sp.S.One) -> sp.Expr:
    """Return ``E[(shift + scale X)**n]`` from the ``moments`` of X of orders 0 to n."""
    order = len(moments) - 1
    return sp.Add(*(sp.binomial(order, k) * shift ** (order - k) * scale**k * moments[k] for k in range(order + 1)))


def compute_central_moment(distribution: PiecewiseDistribution, order: int) -> sp.Expr:
    """Return ``E[(X - mean)**order]``."""
    moments = [distribution.moment(k) for k in range(order + 1)]
    if moments[-1] is sp.oo:
        return sp.oo
    central = refine_real(compute_affine_moment(moments, -moments[1]))
    is_short = bool(central.free_symbols) and sp.count_ops(central) < 200 and central.is_rational_function()
    return sp.factor(central) if is_short else central
