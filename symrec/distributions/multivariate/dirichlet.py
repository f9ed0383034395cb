"""The Dirichlet density of proportions."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
import sympy as sp
lazy from scipy.special import betaincinv, digamma, polygamma

from symrec.core.errors import DataError, ModelError
from symrec.core.threads import lazy, precision_lock
from symrec.core.type_aliases import VectorLike
from symrec.data.parameter_array import ParameterArray, parse_parameter_vector
from symrec.data.points import Points
from symrec.distributions.base import MIN_RESOLVED_MASS, Distribution, SamplesLike, make_feature_symbols
from symrec.distributions.capabilities import ConditionalForm
from symrec.distributions.exponential_family import ExponentialFamily, compute_dirichlet_log_partition
from symrec.distributions.feature_names import attach_feature_names, read_feature_names
from symrec.distributions.multivariate.base import Multivariate
from symrec.distributions.special import gamma
from symrec.symbolic.balls.evaluation import approximate_as_float
from symrec.symbolic.exact_numbers import FLOAT_TOLERANCE
from symrec.symbolic.real_symbols import assume_real
lazy from symrec.distributions.univariate.beta import Beta


class Dirichlet(Multivariate):
    r"""The distribution of all but the last of several proportions that sum to 1.

    The density is proportional to $\prod_i p_i^{\alpha_i - 1}$, where the last $p_i$ is 1 minus the others.

    Parameters
    ----------
    alphas
        One positive $\alpha_i$ per proportion. Three give the bivariate Beta density, and two give a `Beta`.

    Examples
    --------
    >>> Dirichlet([2, 3, 1]).pdf(["1/2", "1/4"])
    15/8
    """

    def __new__(cls, alphas: VectorLike | None = None) -> Self:
        if alphas is None or len((parsed_alphas := parse_parameter_vector(alphas, "The alphas")).values) != 2:
            return super().__new__(cls)
        return cast(Self, Beta(*parsed_alphas.exact))

    @precision_lock
    def __init__(self, alphas: VectorLike) -> None:
        self.alphas: tuple[sp.Expr, ...] = tuple(parse_parameter_vector(alphas, "The alphas").exact)
        self.dimension = len(self.alphas) - 1
        if not self.dimension:
            raise ModelError("A Dirichlet needs one more alpha than it has features, such as Dirichlet([2, 3, 4]).")
        for alpha in self.alphas:
            if assume_real(alpha).is_nonpositive:
                raise ModelError(f"The alphas of a Dirichlet must be positive, but one is {alpha}.")
        self.conditions = tuple(dict.fromkeys(alpha > 0 for alpha in self.alphas if not assume_real(alpha).is_positive))

    @classmethod
    def fit(cls, samples: SamplesLike, exact: bool | None = None) -> Self:
        """Fit by maximum likelihood or, if ``exact``, by matching the means and the total variance in rationals."""
        rows = Points(samples, "samples")
        proportions = _append_remainder(rows.array)
        if (np.abs(proportions[:, -1]) < 1e3 * FLOAT_TOLERANCE).all():
            raise DataError("These proportions sum to 1, so the last one follows from the others. Drop its column.")
        if (outside := np.flatnonzero((proportions <= 0).any(axis=1))).size:
            raise DataError(f"A Dirichlet needs positive features with a sum below 1, unlike sample {outside[0] + 1}.")
        if (proportions == proportions[0]).all():
            raise DataError("A Dirichlet needs at least two different samples.")
        if rows.is_exact if exact is None else exact:
            with precision_lock:
                alphas = _match_moments(_append_remainder(np.array(rows.rows, dtype=object)))
        else:
            alphas = _maximise_likelihood(_match_moments(proportions), np.log(proportions).mean(axis=0))
        return attach_feature_names(cls(alphas), read_feature_names(samples))

    @property
    def arguments(self) -> Mapping[str, Any]:
        """The alphas."""
        return {"alphas": self.alphas}

    @lazy
    def alpha_array(self) -> np.ndarray:
        """The alphas as float64."""
        return ParameterArray(np.array(self.alphas, dtype=object)).array

    @lazy
    def mean(self) -> sp.ImmutableMatrix:
        """The mean, as an exact column."""
        return sp.ImmutableMatrix(self.alphas[:-1]) / sum(self.alphas)

    @lazy
    def covariance(self) -> sp.ImmutableMatrix:
        """The exact covariance."""
        return sp.ImmutableMatrix(sp.diag(*self.mean) - self.mean * self.mean.T) / (sum(self.alphas) + 1)

    @lazy
    def constant(self) -> sp.Expr:
        """``Γ(Σα)/ΠΓ(α)``."""
        return gamma(sum(self.alphas)) / sp.Mul(*map(gamma, self.alphas))

    @lazy
    def log_constant(self) -> float:
        """The logarithm of ``constant``."""
        return approximate_as_float(sp.log(self.constant, evaluate=False))

    @property
    def exponential_family(self) -> ExponentialFamily:
        point = make_feature_symbols(self.dimension)
        statistics = tuple(map(sp.log, (*point, 1 - sum(point))))
        return ExponentialFamily(statistics, self.alphas, compute_dirichlet_log_partition)

    @property
    def is_smooth(self) -> bool:
        return bool(self.alpha_array.min() >= MIN_RESOLVED_MASS)

    @property
    def cube_dimension(self) -> int:
        """One uniform variate per feature; see `CubeTransformable`."""
        return self.dimension

    def transform_cube(self, cube: np.ndarray) -> np.ndarray:
        """Return samples by stick breaking; see `CubeTransformable`."""
        alphas, points, remainder = self.alpha_array, np.empty(cube.shape), np.ones(cube.shape[1])
        for index, levels in enumerate(cube):
            points[index] = remainder * betaincinv(alphas[index], alphas[index + 1 :].sum(), levels)
            remainder -= points[index]
        return points

    def factorize_conditionally(self) -> ConditionalForm:
        """Return the Beta distributions of `X` and `Y/(1 - X)`; see `ConditionallyFactorizable`."""
        first, second, third = self.alpha_array
        return ConditionalForm((first, second + third), (second, third), scale_slope=-1)

    def estimate_rounding_amplification(self) -> tuple[float, float]:
        return 0, 0

    def _select_features(self, indices: list[int]) -> Distribution:
        alphas = [self.alphas[index] for index in indices]
        return Dirichlet([*alphas, sum(self.alphas) - sum(alphas)])

    def build_formula(self, point: Sequence[sp.Expr]) -> sp.Expr:
        return self.constant * sp.Mul(*(proportion**power for proportion, power in self._list_power_factors(point)))

    def build_log_formula(self, point: Sequence[sp.Expr]) -> sp.Expr:
        return sp.log(self.constant) + sp.Add(
            *(power * sp.log(proportion) for proportion, power in self._list_power_factors(point))
        )

    def _list_power_factors(self, point: Sequence[sp.Expr]) -> list[tuple[sp.Expr, sp.Expr]]:
        proportions = (*point, 1 - sum(point))
        return [
            (proportion, alpha - 1) for proportion, alpha in zip(proportions, self.alphas, strict=True) if alpha != 1
        ]

    def inside(self, point: Sequence[sp.Expr]) -> sp.Basic:
        return sp.And(*(proportion > 0 for proportion in point), sum(point) < 1)

    def compute_log_densities(self, points: np.ndarray) -> np.ndarray:
        proportions = _append_remainder(points)
        outside = (proportions <= 0).any(axis=1)
        proportions[outside] = 1
        return np.where(outside, -np.inf, self.log_constant + np.log(proportions) @ (self.alpha_array - 1))

    def sample(self, count: int, seed: int | np.random.Generator = 0) -> np.ndarray:
        """Draw ``count`` random points, one per row."""
        return self.create_generator(count, seed).dirichlet(self.alpha_array, count)[:, :-1]


def _append_remainder(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, 1 - points.sum(axis=1)])


def _match_moments(proportions: np.ndarray) -> np.ndarray:
    mean = proportions.sum(axis=0) / len(proportions)
    variance = ((proportions - mean) ** 2).sum() / len(proportions)
    return mean * ((mean * (1 - mean)).sum() / variance - 1)


def _maximise_likelihood(alphas: np.ndarray, mean_logs: np.ndarray) -> np.ndarray:
    """Apply Newton's method; the Hessian is diagonal plus a constant (Minka, "Estimating a Dirichlet distribution")."""
    for _ in range(200):
        gradient = digamma(alphas.sum()) - digamma(alphas) + mean_logs
        diagonal = polygamma(1, alphas)
        rank_one_term = (gradient / diagonal).sum() / (1 / polygamma(1, alphas.sum()) - (1 / diagonal).sum())
        newton_step = (gradient + rank_one_term) / diagonal
        alphas = alphas + newton_step / max(1, 2 * (-newton_step / alphas).max())
        if (np.abs(newton_step) < 1e-10 * alphas).all():
            break
    return alphas
