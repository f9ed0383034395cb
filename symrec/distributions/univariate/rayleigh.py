"""The Rayleigh family."""

from typing import Self

import numpy as np
import sympy as sp

from symrec.core.threads import lazy, precision_lock
from symrec.core.type_aliases import NumberLike
from symrec.distributions.base import Piece, SamplesLike, T, Univariate
from symrec.distributions.exponential_family import ExponentialFamily, compute_gamma_log_partition
from symrec.distributions.fitting.univariate_sample import UnivariateSample
from symrec.distributions.parameters import Parameters
from symrec.distributions.univariate.tail_inversion import compute_cumulative_hazard
from symrec.symbolic.balls.evaluation import approximate_as_float


class Rayleigh(Univariate):
    r"""The Rayleigh density $(x / \sigma^2) e^{-x^2 / (2 \sigma^2)}$ for $x \ge 0$.

    Parameters
    ----------
    sigma
        The mode $\sigma > 0$.

    Examples
    --------
    >>> Rayleigh(1).sf(2)
    exp(-2)
    """

    is_smooth = True

    @precision_lock
    def __init__(self, sigma: NumberLike) -> None:
        parser = Parameters("Rayleigh")
        self.sigma = parser.positive("sigma", sigma)
        self.conditions = parser.conditions

    @lazy
    def pieces(self) -> tuple[Piece, ...]:
        tail = sp.exp(-(T**2) / (2 * self.sigma**2))
        return (Piece(sp.S.Zero, sp.oo, T / self.sigma**2 * tail, 1 - tail, tail),)

    @property
    def exponential_family(self) -> ExponentialFamily:
        statistics = sp.log(T**2 / 2), -(T**2) / 2
        return ExponentialFamily(statistics, (sp.S.One, self.sigma**-2), compute_gamma_log_partition)

    def _moment(self, order: int) -> sp.Expr:
        return (sp.sqrt(2) * self.sigma) ** order * sp.gamma(1 + sp.Rational(order, 2))

    def _quantile(self, level: sp.Expr) -> sp.Expr:
        return self.sigma * sp.sqrt(-2 * sp.log(1 - level))

    def _invert(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        return approximate_as_float(self.sigma) * np.sqrt(2 * compute_cumulative_hazard(below, above))

    def _draw(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return generator.rayleigh(approximate_as_float(self.sigma), count)

    @classmethod
    def fit(cls, samples: SamplesLike, exact: bool | None = None) -> Self:
        """Estimate sigma as the square root of half the mean square."""
        sample = UnivariateSample(samples, exact, "Rayleigh").require_positive()
        sigma_squared = sample.compute_mean(sample.values**2) / 2
        return cls(sp.sqrt(sigma_squared) if sample.is_exact else np.sqrt(sigma_squared))
