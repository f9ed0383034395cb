"""Vectorised univariate distributions for the quadrature, accurate in both tails and at extreme quantiles.

The normal, Student and Beta distributions are the factors of the bivariate families, and call SciPy directly.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from symrec.distributions import Univariate
from symrec.symbolic.balls.evaluation import approximate_as_float

_MAX_COORDINATE = 1e100


def compute_log_sigmoids(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``ln p`` and ``ln(1 - p)`` for the p with these ``logits``, several times faster than SciPy."""
    correction = np.log1p(np.exp(-np.minimum(np.abs(logits), 50)))
    return np.minimum(logits, 0) - correction, -np.maximum(logits, 0) - correction


class Marginal(ABC):
    """A univariate distribution. ``edges`` are the points where the density is not smooth, and ``landmarks`` those
    where it may have peaks.
    """

    edges: tuple[float, ...] = ()
    landmarks: tuple[float, ...] = ()

    @abstractmethod
    def pdf(self, x: np.ndarray) -> np.ndarray:
        """Return the density at ``x``."""

    @abstractmethod
    def compute_tails(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the smaller tail probability at each of ``x``, and whether it is the upper one."""

    @abstractmethod
    def compute_quantiles(self, scores: np.ndarray) -> np.ndarray:
        """Return the points with the same tail probabilities as the standard normal ``scores``."""

    def compute_breakpoints(self, scores: np.ndarray) -> np.ndarray:
        """Return the quantiles at ``±scores``, the landmarks, and points on both sides of each edge."""
        edges = np.array(self.edges)
        edge_neighbours = (edges + ulp_count * np.spacing(edges) for ulp_count in (-4, 0, 4))
        breakpoints = np.concatenate(
            [self.compute_quantiles(np.concatenate([-scores, scores])), self.landmarks, *edge_neighbours]
        )
        return np.unique(np.clip(breakpoints[~np.isnan(breakpoints)], -_MAX_COORDINATE, _MAX_COORDINATE))

    def compute_interval_masses(self, endpoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities between consecutive ``endpoints`` on the last axis, without cancellation, and the
        smaller tail at each.
        """
        tails, is_upper = self.compute_tails(endpoints)
        masses = np.diff(np.where(is_upper, -tails, tails))
        masses += is_upper[..., 1:] > is_upper[..., :-1]
        return masses, tails


class DensityMarginal(Marginal):
    """An adapter for any continuous univariate density."""

    def __init__(self, density: Univariate) -> None:
        self._density = density
        self.edges = tuple(
            sorted({approximate_as_float(end) for piece in density.pieces for end in piece[:2] if not end.is_infinite})
        )
        self.landmarks = density.landmarks
        self._median = density.quantile(0.5)

    def pdf(self, x: np.ndarray) -> np.ndarray:
        return self._density.pdf(x)

    def compute_tails(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_upper, tails = x > self._median, np.zeros(x.shape)
        for side, tail in ((is_upper, self._density.sf), (~is_upper, self._density.cdf)):
            tails[side & np.isfinite(x)] = tail(x[side & np.isfinite(x)])
        return tails, is_upper

    def compute_quantiles(self, scores: np.ndarray) -> np.ndarray:
        return self._density.invert_tails(special.ndtr(scores), special.ndtr(-scores))


class StandardNormal(Marginal):
    """Mean 0 and variance 1."""

    def pdf(self, x: np.ndarray) -> np.ndarray:
        return np.exp(-x * x / 2) / math.sqrt(2 * math.pi)

    def compute_tails(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return special.ndtr(-np.abs(x)), x > 0

    def compute_quantiles(self, scores: np.ndarray) -> np.ndarray:
        return scores


class PearsonMarginal(Marginal):
    """The density proportional to ``(1 + side·x²)^(-side·k)``: a scaled Student distribution, or a Beta distribution on
    (-1, 1).
    """

    def __init__(self, side: int, k: float) -> None:
        self.side, self.k = side, k
        self._shape = k - 0.5 if side > 0 else k + 1
        self.edges = () if side > 0 else (-1.0, 1.0)

    def pdf(self, x: np.ndarray) -> np.ndarray:
        logs = -self.side * self.k * np.log1p(np.maximum(self.side * x * x, -1))
        return np.exp(logs) * special.poch(self._shape, 0.5) / math.sqrt(math.pi)

    def compute_tails(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # x², or x²/(1 + x²), is Beta(1/2, shape). Each end of that distribution has its own accurate form.
        magnitude = np.minimum(np.abs(x), _MAX_COORDINATE**1.5 if self.side > 0 else 1)
        fraction, complement = magnitude * magnitude, (1 - magnitude) * (1 + magnitude)
        if self.side > 0:
            fraction, complement = fraction / (1 + fraction), 1 / (1 + fraction)
        tails, is_near = np.zeros(x.shape), fraction < 0.5
        tails[is_near] = special.betaincc(0.5, self._shape, fraction[is_near])
        tails[~is_near] = special.betainc(self._shape, 0.5, complement[~is_near])
        return tails / 2, x > 0

    def compute_quantiles(self, scores: np.ndarray) -> np.ndarray:
        complement = special.betaincinv(self._shape, 0.5, 2 * special.ndtr(-np.abs(scores)))
        return np.sign(scores) * np.sqrt((1 - complement) / (np.maximum(complement, 1e-300) if self.side > 0 else 1))


class UnitBeta(Marginal):
    """Beta(a, b) on (0, 1)."""

    edges = (0.0, 1.0)

    def __init__(self, a: float, b: float) -> None:
        self.a, self.b = a, b

    def pdf(self, x: np.ndarray) -> np.ndarray:
        logs = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x) - special.betaln(self.a, self.b)
        return np.where((x > 0) & (x < 1), np.exp(logs), 0)

    def compute_tails(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, tails = np.clip(x, 0, 1), np.zeros(x.shape)
        is_upper = x > self.a / (self.a + self.b)
        tails[is_upper] = special.betaincc(self.a, self.b, x[is_upper])
        tails[~is_upper] = special.betainc(self.a, self.b, x[~is_upper])
        return tails, is_upper

    def compute_quantiles(self, scores: np.ndarray) -> np.ndarray:
        tails = special.ndtr(-np.abs(scores))
        return np.where(
            scores < 0, special.betaincinv(self.a, self.b, tails), special.betainccinv(self.a, self.b, tails)
        )


class LogitBeta(Marginal):
    """The distribution of ``ln(v/(1 - v))`` for v from Beta(a, b). Beyond ±40 its tails are exponential to within
    rounding.
    """

    landmarks = (-40, -12, -4, -1.5, 0, 1.5, 4, 12, 40)

    def __init__(self, a: float, b: float) -> None:
        self.a, self.b, self.log_beta = a, b, special.betaln(a, b)

    def pdf(self, x: np.ndarray) -> np.ndarray:
        return np.exp(self.log_pdf(x))

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        """Return the log density at ``x``."""
        fraction, complement = compute_log_sigmoids(x)
        return self.a * fraction + self.b * complement - self.log_beta

    def compute_tails(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        near_shape, far_shape = np.where(x < 0, self.a, self.b), np.where(x < 0, self.b, self.a)
        is_far, fraction = np.abs(x) > 40 + np.log1p(far_shape), special.expit(-np.abs(x))
        logs = -near_shape * np.abs(x) - self.log_beta - np.log(near_shape)
        tails = np.where(is_far, np.exp(logs), special.betainc(near_shape, far_shape, fraction))
        is_larger_tail = tails > 0.5
        complementary_tails = special.betaincc(
            near_shape[is_larger_tail], far_shape[is_larger_tail], fraction[is_larger_tail]
        )
        tails[is_larger_tail] = np.where(is_far[is_larger_tail], -np.expm1(logs[is_larger_tail]), complementary_tails)
        return tails, (x < 0) == is_larger_tail

    def compute_quantiles(self, scores: np.ndarray) -> np.ndarray:
        return self.invert_tails(special.ndtr(scores), special.ndtr(-scores))

    def invert_tails(self, lower_tails: np.ndarray, upper_tails: np.ndarray) -> np.ndarray:
        """Return the points with the probabilities ``lower_tails`` and ``upper_tails``."""
        is_negative = lower_tails < special.betainc(self.a, self.b, 0.5)
        near_shape, far_shape = np.where(is_negative, self.a, self.b), np.where(is_negative, self.b, self.a)
        tails = np.where(is_negative, lower_tails, upper_tails)
        asymptotic_logits = (np.log(tails) + self.log_beta + np.log(near_shape)) / near_shape
        logits = np.where(
            asymptotic_logits < -40, asymptotic_logits, special.logit(special.betaincinv(near_shape, far_shape, tails))
        )
        return np.where(is_negative, logits, -logits)
