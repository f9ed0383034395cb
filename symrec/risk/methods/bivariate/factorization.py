"""Bivariate densities as mixtures of factorizations into the distribution of x and that of y given x."""

import math
from bisect import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np

from symrec.distributions import Distribution
from symrec.distributions.capabilities import ConditionalFactor, ConditionalForm, ConditionallyFactorizable
from symrec.distributions.multivariate.elliptical import Elliptical
from symrec.distributions.multivariate.pearson import Pearson
from symrec.risk.methods.bivariate.interval_arithmetic import get_mignitude, scale_interval, widen_nan
from symrec.risk.methods.bivariate.marginals import (
    DensityMarginal,
    Marginal,
    PearsonMarginal,
    StandardNormal,
    UnitBeta,
)
from symrec.risk.multivariate.bands import iterate_components
from symrec.risk.multivariate.log_ratios import Logit, LogRatios
from symrec.symbolic.balls.evaluation import approximate_as_float

_TAIL_SCORES = (6.5, 8, 10, 13, 17, 22, 29, 37)
_BREAKPOINT_SCORES = np.array([0.9, 2.6, 4.5, *_TAIL_SCORES])
"""The breakpoints between panels, as the normal scores of quantiles."""
_GRID_SCORES = np.array([-37, -8, -2.6, -0.9, 0.9, 2.6, 8, 37])
_MAX_QUANTILE = 1e70
"""The fourth power must not overflow."""
_POLE_RESOLUTION = 2.0**-48
"""The relative distance from a pole within which a boundary cannot be located."""
_GRID_SIZE = 12
_STANDARD_NORMAL = StandardNormal()


class ConditionalFactorization:
    """An equal mixture of translates of one distribution: ``x = x₀ + sx·U`` and ``y = y₀ + slope·(x - x₀) +
    sy·g(U)·V``.

    U and V are independent, and g is ``compute_scale_factor``. ``centres`` has a row ``(x₀, y₀)`` for each translate.
    """

    def __init__(
        self,
        x_distribution: Marginal,
        y_distribution: Marginal,
        centres: Any = ((0, 0),),
        scales: Any = (1, 1),
        slope: float = 0,
    ) -> None:
        self.x_distribution, self.y_distribution = x_distribution, y_distribution
        self.x0, self.y0 = np.array(centres, dtype=float).T
        self.sx, self.sy = scales
        self.slope = slope
        self.is_uncorrelated_normal = x_distribution is y_distribution is _STANDARD_NORMAL and not slope
        edges = np.array(y_distribution.edges)
        offsets = np.outer([-512, -4, 0, 4, 512], np.spacing(edges))
        self._probe_heights = np.append(
            edges + offsets, [*(edges[1:] + edges[:-1]) / 2, *y_distribution.compute_quantiles(np.zeros(1))]
        )
        (left, middle, right), (low, centre, high) = (
            distribution.compute_quantiles(np.array([-1.0, 0, 1])) for distribution in (x_distribution, y_distribution)
        )
        self.width, self.height = self.sx * (right - left) / 2, self.sy * (high - low) / 2
        """Typical scales of x, and of y given x."""
        self.x_median, self.y_median = self.x0[0] + self.sx * middle, self.y0[0] + self.sy * centre
        self.grid_quantiles = [
            _compute_grid_quantiles(distribution) for distribution in (x_distribution, y_distribution)
        ]
        tails = (
            distribution.compute_tails(quantiles[[0, -1]])[0]
            for distribution, quantiles in zip((x_distribution, y_distribution), self.grid_quantiles, strict=True)
        )
        self.exterior_mass = float(sum(map(np.sum, tails)))
        """An upper bound on the probability outside ``compute_grid``."""

    def compute_scale_factor(self, u: np.ndarray) -> np.ndarray | float:
        """Return the factor on the scale of y at the standardised x coordinates ``u``."""
        return 1.0

    def compute_breakpoints(self) -> np.ndarray:
        """Return values of x that span the mass and include every edge of the support."""
        return (self.x0[:, None] + self.sx * self.x_distribution.compute_breakpoints(_BREAKPOINT_SCORES)).ravel()

    def compute_edge_heights(self, x: np.ndarray) -> np.ndarray:
        """Return a row of y for each ``x``: the median, both sides of each edge of the support, and points between
        edges.
        """
        shift, scale = self._compute_location_scale(x)
        return shift[:, :1] + scale[:, :1] * self._probe_heights

    def measure_cells(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return an upper bound on each cell's probability, and its extent.

        The extent is the range of V on the cell, relative to the scale of V plus the cell's distance from the median.
        """
        offsets = cells[:, 0, :, None] - self.x0
        u = offsets / self.sx
        scale_factors = np.array(
            [np.broadcast_to(self.compute_scale_factor(end), end.shape) for end in (*u, np.clip(0, *u))]
        )
        scales = np.maximum(self.sy * np.array([scale_factors.min(axis=0), scale_factors.max(axis=0)]), 1e-300)
        residuals = cells[:, 1, :, None] - self.y0 - scale_interval(offsets, self.slope)[::-1]
        v = widen_nan(np.array([(residuals[0] / scales).min(axis=0), (residuals[1] / scales).max(axis=0)]))
        x_masses, y_masses = (
            np.abs(distribution.compute_interval_masses(np.moveaxis(endpoints, 0, -1))[0][..., 0])
            for distribution, endpoints in ((self.x_distribution, u), (self.y_distribution, v))
        )
        if self.slope:
            # The slope widens the range of V on a flat cell. V is elliptical here, with its mode at 0.
            heights = (cells[1, 1] - cells[0, 1])[:, None]
            y_masses = np.fmin(y_masses, heights / scales[0] * self.y_distribution.pdf(get_mignitude(v)))
        masses = x_masses * y_masses
        distances = get_mignitude(residuals - (self.y_median - self.y0[0]))
        extents = np.where(masses > 0, (residuals[1] - residuals[0]) / (self.height + distances), 0)
        return masses.mean(axis=1), extents.max(axis=1)

    def compute_strip_mass(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability that x is between ``low`` and ``high``, and the larger of the two tails whose
        difference it is.
        """
        endpoints = (np.array([low, high]).T[:, None, :] - self.x0[:, None]) / self.sx
        masses, tails = self.x_distribution.compute_interval_masses(endpoints)
        return masses[..., 0].mean(axis=1), tails.max(axis=2).mean(axis=1)

    def integrate_lines(self, x: np.ndarray, endpoints: np.ndarray, resolution: float) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each ``x``, the integrals of the density between the ascending values of y in its row of
        ``endpoints``.

        The second array has the smaller tail integral at each endpoint, whose rounding error enters those differences.
        """
        shift, scale = (part[:, :, None] for part in self._compute_location_scale(x))
        standard = (endpoints[:, None, :] - shift) / scale
        # Snap endpoints within rounding error of an edge to that edge. At a pole, that interval would contain much of
        # the mass.
        for edge in self.y_distribution.edges:
            tolerance = (
                resolution + 8 * np.spacing(np.abs(shift) + np.abs(scale * edge) + abs(edge) * self.sy)
            ) / scale
            standard[np.abs(standard - edge) <= np.minimum(tolerance, 1e-3 * self.height / self.sy)] = edge
        masses, tails = self.y_distribution.compute_interval_masses(standard)
        marginals = np.nan_to_num(self.x_distribution.pdf((x[:, None] - self.x0) / self.sx), posinf=0)
        marginals /= self.sx * len(self.x0)
        return np.einsum("nc,ncs->ns", marginals, masses), np.einsum("nc,ncs->ns", marginals, tails)

    def compute_edge_mass(self, resolution: float) -> float:
        """Return the probability within ``resolution`` of the support edges where the density is 0."""
        edges = np.array(self.y_distribution.edges)[:, None]
        tolerance = (resolution + 8 * np.spacing(abs(self.y_median) + 2 * self.sy * np.abs(edges))) / self.sy
        masses = self.y_distribution.compute_interval_masses(edges + tolerance * np.array([-1, 1]))[0]
        return float(masses[masses < 0.2 * tolerance * self.sy / self.height].sum())

    def compute_pole_mass(self) -> float:
        """Return the probability within rounding error of a pole on a slanted edge, where a boundary cannot be
        resolved.
        """
        return 0.0

    def compute_corner_mass(self) -> float:
        """Return the probability within rounding error of a corner of the support, where no vertical line has an
        interior point.
        """
        return 0.0

    def _compute_location_scale(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offsets = x[:, None] - self.x0
        scale = np.maximum(self.sy * self.compute_scale_factor(offsets / self.sx), 1e-300)
        return self.y0 + self.slope * offsets, np.broadcast_to(scale, offsets.shape)


class _PearsonFactorization(ConditionalFactorization):
    side: int

    def compute_scale_factor(self, u: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(1 + self.side * u * u, 0))


class _ScaledFactorization(ConditionalFactorization):
    """The factorization of a ``ConditionalForm``."""

    def __init__(self, form: ConditionalForm) -> None:
        super().__init__(_build_marginal(form.x_distribution), _build_marginal(form.v_distribution))
        self.scale_slope = form.scale_slope

    def compute_scale_factor(self, u: np.ndarray) -> np.ndarray:
        return 1 + self.scale_slope * u

    def compute_pole_mass(self) -> float:
        poles = [edge for edge in self.y_distribution.edges if edge and _has_pole(self.y_distribution, edge)]
        if not (poles and self.scale_slope):
            return 0.0
        # The scale doubles from strip to strip, and the unresolved range of V halves.
        scales = np.array([0, *2.0 ** np.arange(-48, 1), np.inf])
        strip_masses = self.x_distribution.compute_interval_masses(np.sort((scales - 1) / self.scale_slope))[0]
        radii = _POLE_RESOLUTION / np.maximum(scales[:-1, None], 1e-300)
        masses = sum(
            self.y_distribution.compute_interval_masses(pole + abs(pole) * radii * [-1, 1])[0] for pole in poles
        )
        return float(strip_masses[:: int(np.sign(self.scale_slope))] @ np.ravel(masses))

    def compute_corner_mass(self) -> float:
        if not self.scale_slope or not _has_pole(self.x_distribution, corner := -1 / self.scale_slope):
            return 0.0
        endpoints = corner + abs(corner) * _POLE_RESOLUTION * np.array([-1, 1])
        return float(self.x_distribution.compute_interval_masses(endpoints)[0][0])


def _build_marginal(factor: ConditionalFactor) -> Marginal:
    return UnitBeta(*factor) if isinstance(factor, tuple) else DensityMarginal(factor)


def _has_pole(distribution: Marginal, point: float) -> bool:
    """Whether the density grows towards the non-zero ``point`` down to the resolution of float64."""
    near, far = distribution.pdf(point * (1 + _POLE_RESOLUTION * np.array([[-1.0, 1], [-256, 256]])))
    return bool((near > (1 + 1e-6) * far).any())


def factorize_mixture(density: Distribution) -> list[tuple[float, ConditionalFactorization]] | None:
    """Return the weighted factorizations of the components of ``density``, or None if any is unsupported."""
    factorizations = [
        (approximate_as_float(weight), factorize_component(part)) for weight, part in iterate_components(density)
    ]
    return None if any(factorization is None for _, factorization in factorizations) else factorizations  # type: ignore[return-value]


def factorize_component(component: Any) -> ConditionalFactorization | None:
    """Return the factorization of a ``component`` that is not a mixture, or None if it is unsupported."""
    if any(component.discrete_features):
        return None
    if isinstance(component, Elliptical):
        return _factorize_elliptical(component)
    if isinstance(component, ConditionallyFactorizable) and (form := component.factorize_conditionally()):
        return _ScaledFactorization(form)
    if isinstance(component, LogRatios):
        return ConditionalFactorization(component.marginals[0], component.marginals[1])
    if component.kernel_count:
        return ConditionalFactorization(
            _STANDARD_NORMAL, _STANDARD_NORMAL, component.samples, component.bandwidth_array
        )
    if len(factors := component.get_independent_factors()) > 1:
        first, second = (f.marginal if isinstance(f, Logit) else DensityMarginal(f) for f in factors)
        return ConditionalFactorization(first, second)
    return None


def _factorize_elliptical(density: Elliptical) -> ConditionalFactorization | None:
    (sx, _), (off_diagonal, sy) = density.cholesky
    centres, slope = [density.mean_array], off_diagonal / sx
    if density.is_normal:
        return ConditionalFactorization(_STANDARD_NORMAL, _STANDARD_NORMAL, centres, (sx, sy), slope)
    if not isinstance(density, Pearson):
        return None
    side, k, scale = density.profile_sign, density.k_float, math.sqrt(approximate_as_float(density.spread))
    marginals = PearsonMarginal(side, k - side / 2), PearsonMarginal(side, k)
    factorization = _PearsonFactorization(*marginals, centres, (sx * scale, sy * scale), slope)
    factorization.side = side
    return factorization


def collect_breakpoints(factorizations: Sequence[ConditionalFactorization]) -> np.ndarray:
    """Return values of x that span the mass of ``factorizations``.

    Uncorrelated normals, such as kernels, can number thousands. They share breakpoints, spaced for the narrowest one
    nearby.
    """
    breakpoints = [
        factorization.compute_breakpoints()
        for factorization in factorizations
        if not factorization.is_uncorrelated_normal
    ]
    if uncorrelated := [
        np.broadcast_arrays(factorization.x0, factorization.sx)
        for factorization in factorizations
        if factorization.is_uncorrelated_normal
    ]:
        centres, scales = np.hstack(uncorrelated)
        breakpoints.append(
            _build_sparse_breakpoints(centres, scales, np.array([0, 1.5, 3, 4.5, *_TAIL_SCORES]), spacing=2)
        )
    return np.concatenate(breakpoints)


def _compute_grid_quantiles(distribution: Marginal) -> np.ndarray:
    quantiles = np.nan_to_num(distribution.compute_quantiles(_GRID_SCORES)).clip(-_MAX_QUANTILE, _MAX_QUANTILE)
    quantiles[0], quantiles[-1] = min([*quantiles, *distribution.edges]), max([*quantiles, *distribution.edges])
    return quantiles


def compute_grid(factorizations: Sequence[ConditionalFactorization]) -> list[np.ndarray]:
    """Return ascending values of x and of y that span the mass, and include every vertical and horizontal edge."""
    required: list[list[float]] = [[], []]
    quantiles: list[list[np.ndarray]] = [[], []]
    for factorization in factorizations:
        u, v = factorization.grid_quantiles
        scale_factors = np.maximum(factorization.compute_scale_factor(u), 1)
        quantiles[0].append(np.add.outer(factorization.x0, factorization.sx * u))
        heights = factorization.sy * v * scale_factors + abs(factorization.slope) * factorization.sx * u
        quantiles[1].append(np.add.outer(factorization.y0, heights))
        for points, distribution in zip(
            required, (factorization.x_distribution, factorization.y_distribution), strict=True
        ):
            # The other distributions with edges belong to Pearson densities, whose edges are curved.
            if isinstance(distribution, DensityMarginal | UnitBeta):
                points += [*distribution.edges, *distribution.landmarks]
    grids = []
    for points, arrays in zip(required, quantiles, strict=True):
        values = np.unique(np.concatenate(arrays))
        selected = values[np.linspace(0, len(values) - 1, _GRID_SIZE).round().astype(int)]
        grids.append(np.unique(np.clip([*points, *selected], -(_MAX_QUANTILE**2), _MAX_QUANTILE**2)))
    return grids


def _build_sparse_breakpoints(
    centres: np.ndarray, scales: np.ndarray, scores: np.ndarray, spacing: float
) -> np.ndarray:
    """Return the breakpoints ``centre ± scale·score``, omitting those too close to one already selected."""
    scores = np.concatenate([-scores, scores])
    candidates = (centres[:, None] + scales[:, None] * scores).ravel()
    gaps = (scales[:, None] * np.maximum(spacing, np.abs(scores) / 6)).ravel()
    breakpoints = [candidates.min(), candidates.max()]
    for index in np.argsort(gaps, kind="stable").tolist():
        position = bisect(breakpoints, candidate := candidates[index])
        if (
            0 < position < len(breakpoints)
            and min(candidate - breakpoints[position - 1], breakpoints[position] - candidate) >= 0.7 * gaps[index]
        ):
            breakpoints.insert(position, candidate)
    return np.array(breakpoints)
