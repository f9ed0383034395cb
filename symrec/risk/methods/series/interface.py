"""The interface of a series estimate that its rule and its errors need."""

from typing import Protocol, runtime_checkable

import numpy as np

from symrec.core.errors import ModelError
from symrec.decision.problem import Problem
from symrec.distributions import Univariate
from symrec.orthogonal.basis import Basis

MAX_DEFAULT_EXACT_DEGREE = 24
"""The degree up to which univariate classifiers and errors use exact boundaries by default."""
MAX_SOLVED_DEGREE = 50
"""The degree up to which univariate boundaries can be solved."""


@runtime_checkable
class SeriesEstimate(Protocol):
    """A density estimate that is a weighted sum of the terms of ``basis``, and can be negative."""

    basis: Basis
    is_shortcut: bool

    @property
    def weights(self) -> np.ndarray:
        """The normalised coefficients as float64."""

    def require_finite_mass(self) -> None:
        """Raise ``UnsupportedError`` if the positive part cannot be normalised to a density."""

    def positive_part(self) -> Univariate:
        """Return the normalised positive part of a univariate estimate."""


def get_series_estimates(problem: Problem) -> tuple[SeriesEstimate, ...]:
    """Return the densities of ``problem``, which must be series of the same kind on the same basis."""
    estimates = tuple(density for density in problem.densities if isinstance(density, SeriesEstimate))
    if len(estimates) < len(problem.classes) or len({(p.basis, p.is_shortcut) for p in estimates}) > 1:
        raise ModelError(
            "A series estimate can be negative, so it is compared only with others on the same basis. Fit all classes "
            'at once with fit(X, y, family="series"), or for one feature use its positive_part().'
        )
    return estimates
