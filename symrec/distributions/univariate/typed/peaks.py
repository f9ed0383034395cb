"""The extrema of a user-defined density, at which fast quadrature is split so that it misses no peak."""

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from symrec.calculus.roots import Assumptions, find_sign_pattern
from symrec.core.errors import SymrecError
from symrec.core.timeout import enforce_timeout
from symrec.distributions.base import Piece
from symrec.symbolic.balls.evaluation import approximate_as_float
from symrec.symbolic.exact_numbers import T
from symrec.symbolic.substitution import substitute_unevaluated

_WIDTH_MULTIPLES = np.array([-9, -3, 0, 3, 9])
_MAX_LANDMARKS = 200


def find_peak_landmarks(pieces: Sequence[Piece]) -> tuple[float, ...] | None:
    """Return points around each extremum of each term of the density, or None if they cannot all be found in time."""
    try:
        with enforce_timeout(2):
            points = {point for piece in pieces for point in _iterate_extremum_landmarks(piece)}
    except SymrecError:
        return None
    return tuple(sorted(points)) if len(points) <= _MAX_LANDMARKS and np.isfinite(list(points)).all() else None


def _iterate_extremum_landmarks(piece: Piece) -> Iterator[float]:
    for term in sp.Add.make_args(piece.density.as_independent(T, as_Add=False)[1]):
        derivative = term.diff(T)
        signs = find_sign_pattern(derivative, piece.low, piece.high, Assumptions())
        if None in signs.signs:
            yield np.nan
        for extremum in signs.points:
            height, curvature = (
                approximate_as_float(substitute_unevaluated(formula, {T: extremum}))
                for formula in (term, derivative.diff(T))
            )
            width = np.sqrt(abs(height / curvature)) if curvature and np.isfinite(height / curvature) else 0
            yield from map(float, approximate_as_float(extremum) + width * _WIDTH_MULTIPLES)
