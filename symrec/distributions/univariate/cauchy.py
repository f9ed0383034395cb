"""The Cauchy family."""

from typing import Self

import numpy as np
import sympy as sp

from symrec.core.errors import UnsupportedError
from symrec.core.threads import lazy, precision_lock
from symrec.core.type_aliases import NumberLike
from symrec.distributions.base import Piece, SamplesLike, T, Univariate
from symrec.distributions.fitting.univariate_sample import UnivariateSample
from symrec.distributions.parameters import Parameters
from symrec.distributions.univariate.student_t import fit_location_scale
from symrec.distributions.univariate.tail_inversion import invert_symmetric
from symrec.symbolic.balls.evaluation import approximate_as_float


class Cauchy(Univariate):
    r"""The Cauchy density $s / (\pi ((x - m)^2 + s^2))$, which has no moments.

    Parameters
    ----------
    loc
        The median $m$.
    scale
        Half of the interquartile range, $s > 0$.

    Examples
    --------
    >>> Cauchy(0, 2).cdf(2)
    3/4
    """

    is_smooth = True

    @precision_lock
    def __init__(self, loc: NumberLike, scale: NumberLike) -> None:
        parser = Parameters("Cauchy")
        self.loc, self.scale = parser.real("loc", loc), parser.positive("scale", scale)
        self.conditions = parser.conditions

    @lazy
    def pieces(self) -> tuple[Piece, ...]:
        density = self.scale / sp.pi / ((T - self.loc) ** 2 + self.scale**2)
        angle = sp.atan((T - self.loc) / self.scale) / sp.pi
        return (Piece(-sp.oo, sp.oo, density, sp.S.Half + angle, sp.S.Half - angle),)

    def _moment(self, order: int) -> sp.Expr:
        raise UnsupportedError("A Cauchy density has no mean and no other moments. Use quantile() instead.")

    def _quantile(self, level: sp.Expr) -> sp.Expr:
        return self.loc - self.scale * sp.cot(sp.pi * level)

    def _invert(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        standard = invert_symmetric(below, above, lambda mass: np.sin(np.pi * (0.5 - mass)) / np.sin(np.pi * mass))
        return approximate_as_float(self.loc) + approximate_as_float(self.scale) * standard

    def _draw(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return approximate_as_float(self.loc) + approximate_as_float(self.scale) * generator.standard_cauchy(count)

    @classmethod
    def fit(cls, samples: SamplesLike, exact: bool | None = None) -> Self:
        """Fit by maximum likelihood, in float64."""
        return cls(*fit_location_scale(UnivariateSample(samples, exact, "Cauchy").require_nonconstant().floats, df=1))
