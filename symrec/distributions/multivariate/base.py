"""The base class of multivariate families: formulas for exact points, arrays for arrays."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symrec.core.errors import DataError
from symrec.core.threads import lazy, precision_lock
from symrec.data.parameter_array import parse_parameter_vector
from symrec.distributions.base import Distribution, PointsLike, make_feature_symbols
from symrec.distributions.evaluation.evaluator import is_exact_point, to_float_array
from symrec.distributions.feature_names import NamedFeatures
from symrec.symbolic.exact_numbers import match_symbols_by_name
lazy from symrec.program import lambdify


class Multivariate(NamedFeatures, Distribution):
    """A continuous distribution with at least two features.

    A family sets `dimension` and defines `build_formula` and `sample`, and `inside` if its support is not the whole
    space. It can implement the protocols of `symrec.distributions.capabilities` for faster or more accurate methods.

    Examples
    --------
    >>> from symrec import Dirichlet
    >>> isinstance(Dirichlet([2, 3, 1]), Multivariate)
    True
    """

    @abstractmethod
    def build_formula(self, point: Sequence[sp.Expr]) -> sp.Expr:
        """Return the density at a ``point`` inside the support."""

    def build_log_formula(self, point: Sequence[sp.Expr]) -> sp.Expr:
        """Return the log density at a ``point`` inside the support, as a sum."""
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(self.build_formula(point)))
        return sp.Add(*(exponent * sp.log(abs(base)) for base, exponent in powers))

    def compute_log_densities(self, points: np.ndarray) -> np.ndarray:
        """Return the log density at each row of the float array ``points``."""
        return self._log_density_function(*points.T)

    @lazy
    def _log_density_function(self) -> Callable[..., np.ndarray]:
        self.require_numbers("Evaluating on arrays")
        point = make_feature_symbols(self.dimension)
        return lambdify(self.log_pdf(point), point)

    def pdf(self, x: PointsLike) -> Any:
        """Return the density: a formula for one exact or symbolic point, floats for floats and for rows of points."""
        if not is_exact_point(x := self.arrange_points(x)):
            return np.exp(self.log_pdf(x))
        with precision_lock:
            point = self._parse_exact_point(x)
            return sp.Piecewise((self.build_formula(point), self.inside(point)), (0, True))

    def log_pdf(self, x: PointsLike) -> Any:
        """Return the log density, without underflow; -inf outside the support."""
        if is_exact_point(x := self.arrange_points(x)):
            with precision_lock:
                point = self._parse_exact_point(x)
                return sp.Piecewise((self.build_log_formula(point), self.inside(point)), (-sp.oo, True))
        points = to_float_array(x)
        self._validate_length(points.shape[-1] if points.ndim else 1)
        return self.compute_log_densities(points.reshape(-1, self.dimension)).reshape(points.shape[:-1])[()]

    def _parse_exact_point(self, x: Any) -> tuple[sp.Expr, ...]:
        point = tuple(
            match_symbols_by_name(coordinate, self) for coordinate in parse_parameter_vector(x, "A point").exact
        )
        self._validate_length(len(point))
        return point

    def _validate_length(self, length: int) -> None:
        if length != self.dimension:
            raise DataError(f"This density has {self.dimension} features, but a point has {length}.")
