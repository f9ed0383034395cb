"""Random problems and their true values, computed with SciPy alone."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import integrate, optimize, special, stats

LEVELS = special.expit(np.linspace(-30, 30, 1201))


class Reference(NamedTuple):
    """A univariate density as symrec's text and as SciPy's functions. ``grid`` covers its mass."""

    text: str
    pdf: Callable
    cdf: Callable
    grid: np.ndarray


def draw_decimal(generator, low, high):
    return round(float(generator.uniform(low, high)), 2)


def create_reference(text, frozen):
    # Densities jump at the ends of the support, so the grid has a point on either side of them.
    endpoints = np.add.outer(frozen.support(), [-1e-13, 1e-13]).ravel()
    grid = np.concatenate([frozen.ppf(LEVELS), endpoints])
    return Reference(text, frozen.pdf, frozen.cdf, grid[np.isfinite(grid)])


def mix_references(text, weights, parts):
    return Reference(
        text,
        lambda x: sum(weight * part.pdf(x) for weight, part in zip(weights, parts, strict=True)),
        lambda x: sum(weight * part.cdf(x) for weight, part in zip(weights, parts, strict=True)),
        np.concatenate([part.grid for part in parts]),
    )


def draw_density(generator, allow_mixture=True):
    """Draw a density from a random family. The families include poles, jumps, kinks, narrow peaks and heavy tails."""
    loc, scale = draw_decimal(generator, -1, 2), round(float(10 ** generator.uniform(-1, 0.5)), 2)
    a, b = (round(float(10 ** generator.uniform(-0.3, 1)), 2) for _ in range(2))
    families = [
        lambda: (f"Normal({loc}, {scale})", stats.norm(loc, scale)),
        lambda: (f"Laplace({loc}, {scale})", stats.laplace(loc, scale)),
        lambda: (f"Cauchy({loc}, {scale})", stats.cauchy(loc, scale)),
        lambda: (f"StudentT({a}, {loc}, {scale})", stats.t(a, loc, scale)),
        lambda: (f"Gamma({a}, {scale})", stats.gamma(a, scale=scale)),
        lambda: (f"Weibull({a}, {scale})", stats.weibull_min(a, scale=scale)),
        lambda: (f"LogNormal({loc}, {scale})", stats.lognorm(scale, scale=np.exp(loc))),
        lambda: (f"Beta({a}, {b} + 1, 0, 3)", stats.beta(a, b + 1, 0, 3)),
        lambda: (f"Uniform({loc}, {loc} + {b})", stats.uniform(loc, b)),
        lambda: (f"Triangular({loc}, {loc} + {b}/4, {loc} + {b})", stats.triang(0.25, loc, b)),
    ]
    if (index := generator.integers(len(families) + 2 * allow_mixture)) < len(families):
        return create_reference(*families[index]())
    weight, parts = draw_decimal(generator, 0.01, 0.5), [draw_density(generator, False) for _ in range(2)]
    text = f"Mixture([{weight}, 1 - {weight}], [{parts[0].text}, {parts[1].text}])"
    return mix_references(text, [weight, 1 - weight], parts)


def draw_priors(generator, class_count):
    """Draw priors, and return them as text and as floats."""
    counts = generator.integers(1, 6, class_count)
    return [f"{count}/{counts.sum()}" for count in counts], counts / counts.sum()


def compute_confusion(references, priors):
    """``P(decision | class)`` of the Bayes rule, by bisection between the grid points where the decision changes."""

    def compute_decisions(x):
        with np.errstate(all="ignore"):
            return np.argmax([prior * f.pdf(x) for prior, f in zip(priors, references, strict=True)], axis=0)

    grid = np.unique(np.concatenate([f.grid for f in references]))
    decisions = compute_decisions(grid)
    for _ in range(12):
        changes = np.flatnonzero(np.diff(decisions))
        interior_points = np.linspace(grid[changes], grid[changes + 1], 33, axis=1)[:, 1:-1].ravel()
        grid, indices = np.unique(np.concatenate([grid, interior_points]), return_index=True)
        decisions = np.concatenate([decisions, compute_decisions(interior_points)])[indices]
    changes = np.flatnonzero(np.diff(decisions)) + 1
    with np.errstate(all="ignore"):
        masses = [np.diff([0, *f.cdf(grid[changes]), 1]) for f in references]
    return np.array([np.bincount(decisions[[0, *changes]], row, len(references)) for row in masses])


def compute_bayes_error(references, priors):
    confusion = compute_confusion(references, priors)
    return priors @ (confusion - np.diag(confusion.diagonal())).sum(axis=1)


def compute_width(references):
    count = len(references)
    return compute_confusion(references, np.full(count, 1 / count)).trace() - 1


def create_chernoff_coefficient(first, second):
    """The function ``s -> ∫ f^s g^(1-s)``, by Gauss-Legendre quadrature between the points of both grids."""
    grid, (nodes, weights) = np.unique(np.concatenate([first.grid, second.grid])), special.roots_legendre(6)
    half_widths = np.diff(grid)[:, None] / 2
    x = grid[:-1, None] + half_widths * (1 + nodes)
    with np.errstate(all="ignore"):
        f, g = (np.nan_to_num(reference.pdf(x), posinf=0) for reference in (first, second))
    return lambda s: (f**s * g ** (1 - s) * half_widths * weights).sum()


def maximize_distance(coefficient):
    result = optimize.minimize_scalar(lambda s: np.log(coefficient(s)), bounds=(0, 1), options={"xatol": 1e-10})
    return -result.fun


def compute_roc_area(first, second):
    """Return the ROC area to about 1e-10, from the masses of small cells sorted by likelihood ratio."""
    grid = np.unique(np.concatenate([first.grid, second.grid]))
    edges = np.r_[-np.inf, np.linspace(grid[:-1], grid[1:], 300, endpoint=False, axis=1).ravel(), np.inf]
    with np.errstate(all="ignore"):
        masses = np.diff([first.cdf(edges), second.cdf(edges)]).astype(np.longdouble)
    false_alarm_masses, detection_masses = masses[:, np.argsort(np.arctan2(*masses.astype(float)))]
    return float(false_alarm_masses @ (np.cumsum(detection_masses) - detection_masses / 2))


def draw_normal_parameters(generator, mean_scale):
    """The mean and covariance of a bivariate normal, as short decimals."""
    root = generator.normal(size=(2, 2)) * 10 ** generator.uniform(-0.5, 0.3)
    return (mean_scale * generator.normal(size=2)).round(2), (root @ root.T + 0.1 * np.eye(2)).round(2)


def compute_quadric_probability(mean, covariance, matrix, vector, constant):
    """``P(x'Ax + b'x + c < 0)`` for a bivariate normal: exact in one principal axis, by quadrature in the other."""
    root = np.linalg.cholesky(covariance)
    (a1, a2), axes = np.linalg.eigh(root.T @ matrix @ root)
    b1, b2 = axes.T @ root.T @ (2 * matrix @ mean + vector)
    c = mean @ matrix @ mean + vector @ mean + constant
    if abs(a1) > abs(a2):
        a1, a2, b1, b2 = a2, a1, b2, b1
    centre = -abs(b2 / (2 * a2))
    squared_radius = np.polynomial.Polynomial([centre**2 - c / a2, -b1 / a2, -a1 / a2])

    def integrand(z):
        radius = np.sqrt(max(squared_radius(z), 0))
        below, upper = special.ndtr(centre - radius), centre + radius
        return np.exp(-z * z / 2) * (special.ndtr(upper) - below if a2 > 0 else below + special.ndtr(-upper))

    kinks = [z.real for z in squared_radius.roots() if not z.imag and abs(z) < 38]
    breakpoints = sorted([*kinks, -38, -16, -8, -4, 0, 4, 8, 16, 38])
    parts = (
        integrate.quad(integrand, *endpoints, epsabs=0, epsrel=1e-12, full_output=True)[0]
        for endpoints in pairwise(breakpoints)
    )
    return sum(parts) / np.sqrt(2 * np.pi)


def create_bivariate_grid(count):
    """Points and weights of the trapezoidal rule in ``asinh`` of either coordinate."""
    t, step = np.linspace(-12, 12, count, retstep=True)
    weights = np.cosh(t) * step
    return np.stack(np.meshgrid(np.sinh(t), np.sinh(t)), axis=-1).reshape(-1, 2), np.outer(weights, weights).ravel()
