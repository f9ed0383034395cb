"""A density estimated as a weighted sum of orthogonal polynomials."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NoReturn

import numpy as np
import sympy as sp

from symrec.core.errors import ModelError, UnsupportedError
from symrec.core.threads import lazy, precision_lock
from symrec.core.type_aliases import MatrixLike, NumberLike, VectorLike
from symrec.data.points import Points
from symrec.data.samples import Samples, read_points
from symrec.distributions import Distribution, Univariate
from symrec.distributions.evaluation.evaluator import is_exact, is_exact_point, to_float_array
from symrec.distributions.feature_names import NamedFeatures, attach_feature_names
from symrec.orthogonal.basis import Basis
from symrec.orthogonal.system import System
from symrec.orthogonal.system_parser import parse_system
from symrec.symbolic.balls.evaluation import approximate_as_float, enclose_number, working_precision
from symrec.symbolic.estimate import to_sympy_float
from symrec.symbolic.exact_numbers import to_exact
lazy from symrec.learn.density_estimation.series.coefficients import estimate_series_arguments
lazy from symrec.learn.density_estimation.series.positive_part import PositivePart

type SystemLike = str | System
type Truncation = Literal["total", "maximum"]
type CoefficientMethod = Literal["least-squares", "shortcut"]


class SeriesDensity(NamedFeatures, Distribution):
    r"""The density estimate $p(x) = \sum_k c_k \varphi_k(x)$ for orthogonal polynomials $\varphi_k$.

    It is 0 outside the intervals of the systems, and can be negative inside them. `SeriesDensity.fit` estimates one
    from samples, and `fit(X, y, family="series")` estimates one for each class on a common basis.

    Parameters
    ----------
    coefficients : vector
        The $c_k$, in the order of the terms of `basis`.
    systems : sequence of str or System
        The orthogonal system of each feature.
    centres, scales : vector
        The shift and the scale of each system.
    degree : int
        The degree of the series.
    truncation : {"total", "maximum"}, default "total"
        Whether `degree` limits the total degree of a term, or its degree in each feature.
    normalised : bool, default False
        Whether `coefficients` holds $c_k \sqrt{A_0 A_k}$ for the squared norms $A_k$. These values are dimensionless,
        and stay within the float64 range.
    shortcut : bool, default False
        Whether the series is a score that ranks the classes, rather than a probability density.

    Attributes
    ----------
    basis : Basis
        The terms $\varphi_k$, after shifting and scaling.
    is_shortcut : bool
        The value of `shortcut`.

    Examples
    --------
    >>> density = SeriesDensity(["1/2", "1/4"], ["legendre"], [0], [1], degree=1)
    >>> density.polynomial(), density.pdf(1)
    (x/4 + 1/2, 3/4)
    """

    is_signed = True

    @precision_lock
    def __init__(
        self,
        coefficients: VectorLike,
        systems: Sequence[SystemLike],
        centres: Iterable[NumberLike],
        scales: Iterable[NumberLike],
        degree: int,
        truncation: Truncation = "total",
        normalised: bool = False,
        shortcut: bool = False,
    ) -> None:
        self._standard_systems = tuple(map(parse_system, systems))
        centres, scales = Points([list(centres), list(scales)], "centres and scales").rows
        if len(centres) != len(self._standard_systems):
            raise ModelError(
                f"{len(self._standard_systems)} systems need as many centres and scales, not {len(centres)}."
            )
        shifted_systems = [
            system.shifted(centre, scale)
            for system, centre, scale in zip(self._standard_systems, centres, scales, strict=True)
        ]
        self.basis = Basis(shifted_systems, degree, truncation)
        self.dimension = self.basis.dimension
        self._input_coefficients = Points([coefficients], "coefficients")
        if (count := self._input_coefficients.dimension) != len(self.basis):
            raise ModelError(f"The basis has {len(self.basis)} terms, but there are {count} coefficients.")
        self._is_normalised, self.is_shortcut = bool(normalised), bool(shortcut)

    @classmethod
    def fit(
        cls,
        samples: VectorLike | MatrixLike,
        exact: bool | None = None,
        *,
        system: SystemLike | Sequence[SystemLike] = "legendre",
        degree: int | None = None,
        truncation: Truncation = "total",
        interval: VectorLike | MatrixLike | None = None,
        coefficients: CoefficientMethod = "least-squares",
    ) -> SeriesDensity:
        r"""Estimate the series from the samples of one class.

        Parameters
        ----------
        samples : vector or matrix
            The samples, one per row.
        exact : bool, optional
            Whether to compute exact coefficients. By default, exact samples give exact coefficients.
        system : str, System or a sequence of them, default "legendre"
            The orthogonal system, or one for each feature. A system given by name is shifted and scaled to the samples,
            except with the shortcut.
        degree : int, optional
            The degree of the series. The default is selected by leave-one-out cross-validation.
        truncation : {"total", "maximum"}, default "total"
            Whether `degree` limits the total degree of a term, or its degree in each feature.
        interval : (low, high) or a sequence of them, optional
            The interval of the system, or one for each feature.
        coefficients : {"least-squares", "shortcut"}, default "least-squares"
            Least squares gives $c_k = \operatorname{mean}(u \varphi_k)/A_k$ for the weight $u$. The shortcut gives
            $c_k = \operatorname{mean}(\varphi_k)$, and needs `degree`.

        Returns
        -------
        SeriesDensity
            The estimate.

        Examples
        --------
        >>> SeriesDensity.fit([1, 2, 2], degree=1, interval=(0, 8)).polynomial()
        11/32 - 7*x/128
        """
        points, features = read_points(samples, exact)
        one_class = Samples(points, np.zeros(len(points), np.intp), ("H1",), features)
        (arguments,) = estimate_series_arguments(one_class, system, degree, truncation, interval, coefficients)
        density = SeriesDensity(*arguments)
        return attach_feature_names(density, features)

    @property
    def arguments(self) -> Mapping[str, Any]:
        return {
            "coefficients": self._input_coefficients.argument_value[0],
            "systems": tuple(system.text for system in self._standard_systems),
            "centres": tuple(system.centre for system in self.basis.systems),
            "scales": tuple(system.scale for system in self.basis.systems),
            "degree": self.basis.degree,
            "truncation": self.basis.truncation,
            "normalised": self._is_normalised,
            "shortcut": self.is_shortcut,
        }

    @lazy
    def coefficients(self) -> tuple[sp.Expr, ...]:
        """The ``c_k`` of ``basis.polynomials()``. Those computed from floats are 17-digit decimals."""
        if not self._is_normalised:
            return self._input_coefficients.rows[0]
        with working_precision(80):
            balls = (
                enclose_number(w) / norm
                for w, norm in zip(self._input_coefficients.rows[0], self._compute_norms(), strict=True)
            )
            return tuple(to_exact(to_sympy_float(ball, 17)) for ball in balls)

    @lazy
    def weights(self) -> np.ndarray:
        """The normalised coefficients ``c_k √(A_0 A_k)`` as float64."""
        self.require_numbers("Evaluating on arrays")
        if self._is_normalised:
            return self._input_coefficients.array[0]
        with working_precision(128):
            weights = np.array(
                [
                    float(enclose_number(c) * norm)
                    for c, norm in zip(self.coefficients, self._compute_norms(), strict=True)
                ]
            )
        if not np.isfinite(weights).all():
            raise UnsupportedError("The terms of this series are too large for floats. Lower the degree.")
        return weights

    def _compute_norms(self) -> list[Any]:
        return [(enclose_number(norm) * enclose_number(self.basis.mass)).sqrt() for norm in self.basis.squared_norms]

    @precision_lock
    def polynomial(self, x: Any = None) -> sp.Expr:
        """Return the series as an explicit polynomial in ``x``, which is symbols or an exact point."""
        return self.basis.expand_series(self.coefficients, x)

    def inside(self, point: Sequence[sp.Expr]) -> sp.Basic:
        """Return the condition that ``point`` lies in the systems' intervals."""
        coordinate_intervals = zip(point, (system.interval for system in self.basis.systems), strict=True)
        return sp.And(
            *(
                condition
                for x, (low, high) in coordinate_intervals
                for endpoint, condition in ((low, x >= low), (high, x <= high))
                if not endpoint.is_infinite
            )
        )

    def pdf(self, x: Any) -> Any:
        """Return the signed estimate at ``x``. Exact points give a formula; floats use the recurrence."""
        x = self.arrange_points(x)
        is_one_symbol = isinstance(x, tuple | list) and len(x) == 1 and isinstance(x[0], sp.Basic)
        if (is_exact(x) or is_one_symbol) if self.dimension == 1 else is_exact_point(x):
            with precision_lock:
                point = self.basis.parse_point(x)
                return sp.Piecewise((self.polynomial(point), self.inside(point)), (0, True))
        points = to_float_array(x)
        values = self.basis.evaluate_series(self.weights, points) * approximate_as_float(1 / self.basis.mass)
        columns = [points] if self.dimension == 1 else np.moveaxis(points, -1, 0)
        outside_masks = [
            system.is_outside_interval(column) for system, column in zip(self.basis.systems, columns, strict=True)
        ]
        return np.where(np.any(outside_masks, axis=0), 0.0, values)[()]

    def log_pdf(self, x: Any) -> NoReturn:
        """Raise ``UnsupportedError``, since the estimate can be negative."""
        raise self._make_signed_estimate_error("has no logarithm")

    def sample(self, count: int, seed: int | np.random.Generator = 0) -> NoReturn:
        """Raise ``UnsupportedError``, since the estimate can be negative."""
        raise self._make_signed_estimate_error("cannot be sampled")

    @property
    def pieces(self) -> NoReturn:
        """Raise ``UnsupportedError``, since the estimate can be negative."""
        raise self._make_signed_estimate_error("is no probability density")

    def _make_signed_estimate_error(self, consequence: str) -> UnsupportedError:
        suggestion = "Use its positive_part()" if self.dimension == 1 else 'Fit family="kernel" instead'
        return UnsupportedError(f"A series estimate can be negative, so it {consequence}. {suggestion}.")

    def require_finite_mass(self) -> None:
        """Raise ``UnsupportedError`` if the positive part cannot be normalised to a density."""
        if self.is_shortcut:
            raise UnsupportedError(
                "The shortcut's series are scores, not densities, so they have no probabilities or errors of their "
                "own. Use least-squares coefficients, or measure the rule on samples or against another problem."
            )
        if any(endpoint.is_infinite for system in self.basis.systems for endpoint in system.interval):
            raise UnsupportedError(
                "A polynomial has no finite mass on an unbounded interval, so this series has no error of its own. "
                "Use the legendre system, or measure the rule on samples or against another problem."
            )

    @precision_lock
    def positive_part(self) -> Univariate:
        """Return the probability density ``max(p, 0)``, normalised to mass 1. Univariate series only."""
        if self.dimension > 1:
            raise UnsupportedError("The positive part of a series has an exact form only for one feature.")
        self.require_finite_mass()
        return PositivePart(self.polynomial(), *self.basis.systems[0].interval)


def fit_series(
    samples: Samples,
    *,
    system: SystemLike | Sequence[SystemLike] = "legendre",
    degree: int | None = None,
    truncation: Truncation = "total",
    interval: VectorLike | MatrixLike | None = None,
    coefficients: CoefficientMethod = "least-squares",
) -> list[SeriesDensity]:
    """Return an estimate for each class of ``samples``, on one basis. The options are as in ``SeriesDensity.fit``."""
    class_arguments = estimate_series_arguments(samples, system, degree, truncation, interval, coefficients)
    return [SeriesDensity(*arguments) for arguments in class_arguments]
