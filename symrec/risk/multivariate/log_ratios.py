"""Dirichlet and Beta classes in log-ratio coordinates, which resolve the mass near poles at the edges of their
supports.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import gammaincinv, gammaln

from symrec.distributions import Dirichlet, Distribution, Independent, Univariate
from symrec.distributions.exponential_family import compute_dirichlet_log_partition
from symrec.risk.methods.bivariate.marginals import LogitBeta
from symrec.symbolic.balls.evaluation import approximate_as_float

type Endpoints = tuple[sp.Expr, sp.Expr]


class LogRatios(Distribution):
    """The distribution of the logarithm of each proportion over the sum of the subsequent ones. It supports only
    arrays.

    For a Dirichlet these are independent, and each is the logit of a Beta variable.
    """

    def __init__(self, dirichlet: Dirichlet) -> None:
        self.dirichlet, self.dimension, self.cube_dimension = dirichlet, dirichlet.dimension, dirichlet.dimension + 1

    @property
    def is_smooth(self) -> bool:
        return self.dirichlet.is_smooth

    @property
    def marginals(self) -> list[LogitBeta]:
        """The distributions of the independent features."""
        alphas = self.dirichlet.alpha_array
        return [LogitBeta(alphas[index], alphas[index + 1 :].sum()) for index in range(self.dimension)]

    def estimate_rounding_amplification(self) -> tuple[float, float]:
        return 0, 0

    def pdf(self, x: Any) -> Any:
        return np.exp(self.log_pdf(x))

    def log_pdf(self, x: Any) -> Any:
        alphas = self.dirichlet.alpha_array
        suffix_sums = np.cumsum(alphas[::-1])[-2::-1]
        return self.dirichlet.log_constant - np.logaddexp(0, -x) @ alphas[:-1] - np.logaddexp(0, x) @ suffix_sums

    def sample(self, count: int, seed: int | np.random.Generator = 0) -> np.ndarray:
        return self.transform_cube(self.create_generator(count, seed).random((self.dimension + 1, count))).T

    def transform_cube(self, cube: np.ndarray) -> np.ndarray:
        """Map points of the unit cube to log ratios, using that the proportions are normalised independent Gamma
        variables.
        """
        alphas = self.dirichlet.alpha_array[:, None]
        # Near 0 the distribution function is a power, whose logarithm cannot underflow.
        asymptotic_logs = (np.log(cube) + gammaln(alphas + 1)) / alphas
        logs = np.where(asymptotic_logs < -40, asymptotic_logs, np.log(gammaincinv(alphas, cube) + 1e-300))
        return logs[:-1] - np.logaddexp.accumulate(logs[::-1])[-2::-1]


class Logit(Distribution):
    """The distribution of ``ln((x - low)/(high - x))`` for a Beta or uniform x. It supports only arrays."""

    dimension = cube_dimension = 1

    def __init__(self, density: Any) -> None:
        self.density, self.marginal = density, LogitBeta(*map(approximate_as_float, density.beta_shapes))

    @property
    def is_smooth(self) -> bool:
        return self.density.is_smooth

    def estimate_rounding_amplification(self) -> tuple[float, float]:
        return 0, 0

    def pdf(self, x: Any) -> Any:
        return self.marginal.pdf(x)

    def log_pdf(self, x: Any) -> Any:
        return self.marginal.log_pdf(x)

    def sample(self, count: int, seed: int | np.random.Generator = 0) -> np.ndarray:
        return self.transform_cube(self.create_generator(count, seed).random(count))

    def transform_cube(self, cube: np.ndarray) -> np.ndarray:
        """Return the quantiles at the lower tail probabilities ``cube``."""
        return self.marginal.invert_tails(cube, 1 - cube)


def to_dirichlet(density: Distribution) -> Dirichlet | None:
    """Return the equal ``Dirichlet`` if ``density`` is multivariate and in its exponential family, or else None."""
    form = density.exponential_family if density.dimension > 1 else None
    if form is None or form.compute_log_partition is not compute_dirichlet_log_partition:
        return None
    dirichlet = Dirichlet(form.natural_parameters)
    return dirichlet if form.is_same_family(dirichlet.exponential_family) else None


def get_beta_support(factor: Distribution) -> Endpoints | None:
    """Return the endpoints of the support if ``factor`` is Beta or uniform, and otherwise None."""
    if isinstance(factor, Univariate) and factor.beta_shapes:
        return factor.density_pieces[0].low, factor.density_pieces[-1].high
    return None


def has_pole(factor: Distribution) -> bool:
    """Return whether ``factor`` is an unbounded Beta density."""
    return isinstance(factor, Univariate) and any(approximate_as_float(shape) < 1 for shape in factor.beta_shapes or ())


def transform_to_logits(features: Sequence[int], product: Distribution) -> Distribution:
    """Return ``product`` with the factors at the indices ``features`` transformed to logits."""
    factors = enumerate(product.get_independent_factors())
    return Independent([Logit(factor) if n in features else factor for n, factor in factors])
