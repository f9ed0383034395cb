"""The Laplace, or double exponential, family."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import sympy as sp

from symrec.core.threads import lazy, precision_lock
from symrec.core.type_aliases import NumberLike
from symrec.distributions.base import Piece, SamplesLike, T, Univariate
from symrec.distributions.capabilities import LogTerms
from symrec.distributions.evaluation.moments import compute_affine_moment
from symrec.distributions.exponential_family import ExponentialFamily, compute_gamma_log_partition
from symrec.distributions.fitting.univariate_sample import UnivariateSample
from symrec.distributions.parameters import Parameters
from symrec.distributions.univariate.tail_inversion import invert_symmetric
from symrec.symbolic.balls.evaluation import approximate_as_float
lazy from symrec.program.float_constants import round_to_float


class Laplace(Univariate):
    r"""The double exponential density $\exp(-|x - m| / b) / 2b$.

    Parameters
    ----------
    loc
        The median $m$.
    scale
        The mean absolute deviation $b$, which is positive.

    Examples
    --------
    >>> Laplace(0, 2).pdf(0), Laplace(0, 2).variance
    (1/4, 8)
    """

    is_smooth = True

    @precision_lock
    def __init__(self, loc: NumberLike, scale: NumberLike) -> None:
        parser = Parameters("Laplace")
        self.loc, self.scale = parser.real("loc", loc), parser.positive("scale", scale)
        self.conditions = parser.conditions

    @lazy
    def pieces(self) -> tuple[Piece, ...]:
        left, right = sp.exp((T - self.loc) / self.scale) / 2, sp.exp((self.loc - T) / self.scale) / 2
        return (
            Piece(-sp.oo, self.loc, left / self.scale, left, 1 - left),
            Piece(self.loc, sp.oo, right / self.scale, 1 - right, right),
        )

    @property
    def exponential_family(self) -> ExponentialFamily:
        distance = sp.Abs(T - self.loc, evaluate=False)
        statistics = (sp.log(distance, evaluate=False), -distance)
        return ExponentialFamily(statistics, (sp.S.One, 1 / self.scale), compute_gamma_log_partition)

    def get_location(self) -> Sequence[float]:
        """Return `loc`; see `LogDecomposable`."""
        return [round_to_float(self.loc)]

    def decompose_log_density(self, point: Sequence[sp.Symbol], centre: np.ndarray) -> LogTerms:
        """Split `|x - loc|` into `|x - centre|` and a term bounded by `|loc - centre|`; see `LogDecomposable`."""
        origin = sp.Rational(centre[0])
        x, offset = point[0] - origin, self.loc - origin
        terms = LogTerms(round_to_float(-sp.log(2 * self.scale)), unbounded=-sp.Abs(x, evaluate=False) / self.scale)
        if offset == 0:
            return terms
        direction = 1 if round_to_float(offset) > 0 else -1
        clamped = sp.Max(sp.Min(direction * x, direction * offset, evaluate=False), 0, evaluate=False)
        return terms._replace(moderate=(2 * clamped - direction * offset) / self.scale)

    def _moment(self, order: int) -> sp.Expr:
        return compute_affine_moment([0 if k % 2 else sp.factorial(k) for k in range(order + 1)], self.loc, self.scale)

    def _quantile(self, level: sp.Expr) -> sp.Expr:
        standard = sp.Piecewise((sp.log(2 * level), level <= sp.S.Half), (-sp.log(2 * (1 - level)), True))
        return self.loc + self.scale * standard

    def _invert(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        standard = invert_symmetric(below, above, lambda mass: np.log(2 * mass))
        return approximate_as_float(self.loc) + approximate_as_float(self.scale) * standard

    def _draw(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return generator.laplace(approximate_as_float(self.loc), approximate_as_float(self.scale), count)

    @classmethod
    def fit(cls, samples: SamplesLike, exact: bool | None = None) -> Self:
        """Estimate loc as the sample median, and scale as the mean absolute deviation from it."""
        sample = UnivariateSample(samples, exact, "Laplace").require_nonconstant()
        median = sample.compute_median()
        return cls(median, sample.compute_mean(abs(sample.values - median)))
