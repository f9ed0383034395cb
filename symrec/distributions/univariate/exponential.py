"""The exponential family."""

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


class Exponential(Univariate):
    r"""The exponential density $\lambda e^{-\lambda x}$ for $x \ge 0$.

    Parameters
    ----------
    rate
        The rate $\lambda > 0$, which is the reciprocal of the mean.

    Examples
    --------
    >>> Exponential(2).mean, Exponential(2).sf(1)
    (1/2, exp(-2))
    """

    is_smooth = True

    @precision_lock
    def __init__(self, rate: NumberLike) -> None:
        parser = Parameters("Exponential")
        self.rate = parser.positive("rate", rate)
        self.conditions = parser.conditions

    @lazy
    def pieces(self) -> tuple[Piece, ...]:
        tail = sp.exp(-self.rate * T)
        return (Piece(sp.S.Zero, sp.oo, self.rate * tail, 1 - tail, tail),)

    @property
    def exponential_family(self) -> ExponentialFamily:
        return ExponentialFamily((sp.log(T), -T), (sp.S.One, self.rate), compute_gamma_log_partition)

    def _moment(self, order: int) -> sp.Expr:
        return sp.factorial(order) / self.rate**order

    def _quantile(self, level: sp.Expr) -> sp.Expr:
        return -sp.log(1 - level) / self.rate

    def _invert(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        return compute_cumulative_hazard(below, above) / approximate_as_float(self.rate)

    def _draw(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return generator.exponential(1 / approximate_as_float(self.rate), count)

    @classmethod
    def fit(cls, samples: SamplesLike, exact: bool | None = None) -> Self:
        """Estimate the rate as the reciprocal of the sample mean."""
        sample = UnivariateSample(samples, exact, "Exponential").require_non_negative()
        return cls(1 / sample.compute_mean(sample.values))
