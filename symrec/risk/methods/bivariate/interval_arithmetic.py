"""Interval arithmetic with first derivatives, vectorised over rectangular cells.

An interval is an array whose first axis holds the lower and the upper bound. The *bounds* of a function of (x, y) are
an interval whose second axis holds its range on the cell, its value at the centre, and the ranges of both partial
derivatives. The last axis runs over the cells. Call these functions with NumPy's warnings silenced.
"""

from collections.abc import Callable

import numpy as np

VALUE, CENTRE, DX, DY = range(4)
VALUES, GRADIENT = slice(0, 2), slice(2, 4)
ROUNDING = 2.0**-52


def widen_nan(interval: np.ndarray) -> np.ndarray:
    """Replace each NaN bound by an infinite one, in place."""
    np.fmax(interval[0], -np.inf, out=interval[0])
    np.fmin(interval[1], np.inf, out=interval[1])
    return interval


def multiply_intervals(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the product of two intervals, in which 0 times an infinite bound is 0."""
    products = (first[:, None] * second[None]).reshape(4, *np.broadcast_shapes(first.shape, second.shape)[1:])
    products[np.isnan(products)] = 0
    return np.array([products.min(axis=0), products.max(axis=0)])


def scale_interval(interval: np.ndarray, factor: np.ndarray | float) -> np.ndarray:
    """Return ``interval`` times the exact ``factor``. A factor of 0 gives 0."""
    return np.where(factor == 0, 0.0, np.where(factor < 0, interval[::-1], interval) * factor)


def get_magnitude(interval: np.ndarray) -> np.ndarray:
    """Return the largest absolute value in ``interval``."""
    return np.maximum(-interval[0], interval[1])


def get_mignitude(interval: np.ndarray) -> np.ndarray:
    """Return the smallest absolute value in ``interval``."""
    return np.maximum(np.maximum(interval[0], -interval[1]), 0)


def add_rounding(bounds: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
    """Widen the ``VALUES``, in place, by the rounding error of a sum whose terms have this total magnitude."""
    error = np.where(np.isfinite(magnitude), ROUNDING * magnitude, 0)
    bounds[0, VALUES] -= error
    bounds[1, VALUES] += error
    return bounds


def compute_variation(bounds: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return bounds on the deviation of the function from its value at the centre, along x and along y."""
    return get_magnitude(bounds[:, GRADIENT]) * radii


def tighten_range(bounds: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Intersect the range, in place, with the mean value form. Its excess width is of second order in ``radii``."""
    variation = compute_variation(bounds, radii).sum(axis=0)
    bounds[0, VALUE] = np.fmax(bounds[0, VALUE], bounds[0, CENTRE] - variation)
    bounds[1, VALUE] = np.fmin(bounds[1, VALUE], bounds[1, CENTRE] + variation)
    return bounds


def apply_chain_rule(bounds: np.ndarray, values: np.ndarray, derivative: np.ndarray) -> np.ndarray:
    """Return the bounds of ``f(g)``, from the ``bounds`` of g, the ``values`` of ``f(g)`` and the range ``derivative``
    of ``f'(g)``.
    """
    return np.concatenate([values, multiply_intervals(derivative[:, None], bounds[:, GRADIENT])], axis=1)


def enclose_power(interval: np.ndarray, exponent: float) -> np.ndarray:
    """Return the range of a power. For a fractional ``exponent``, negative arguments are excluded."""
    if exponent % 2 == 0:
        interval = np.array([get_mignitude(interval), get_magnitude(interval)])
    elif exponent % 1:
        interval = np.maximum(interval, 0)
    if exponent >= 0:
        return interval**exponent
    # The signs of zeros select the side of the pole.
    ends = np.array([np.where(interval[1] == 0, -0.0, interval[1]), interval[0] + 0.0]) ** exponent
    ends[:, (interval[0] < 0) & (interval[1] > 0)] = [[-np.inf], [np.inf]]
    return ends


def enclose_sine(interval: np.ndarray, function: Callable[..., np.ndarray] = np.sin, peak: float = 0.25) -> np.ndarray:
    """Return the range of a sinusoid with period 2π that has a maximum at ``peak`` periods."""
    periods, ends = interval / (2 * np.pi) - peak, function(interval)
    has_minimum, has_maximum = (np.floor(periods[1] - shift) >= periods[0] - shift for shift in (0.5, 0))
    return np.array([np.where(has_minimum, -1, ends.min(axis=0)), np.where(has_maximum, 1, ends.max(axis=0))])


def enclose_cosine(interval: np.ndarray) -> np.ndarray:
    """Return the range of the cosine."""
    return enclose_sine(interval, np.cos, 0)


def enclose_logarithm(bounds: np.ndarray) -> np.ndarray:
    """Return the bounds of ``ln g`` on the part of each cell where g is positive."""
    values = np.maximum(bounds[:, VALUES], 0) + 0.0
    return apply_chain_rule(bounds, np.log(values), 1 / values[::-1, VALUE])


def enclose_log_sum(terms: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return the bounds of ``ln Σ exp(term)``. The ``terms`` lie along the third axis, and an absent one has the range
    -inf.
    """
    if terms.shape[2] == 1:
        return terms[:, :, 0]
    maximum = terms[:, VALUES].max(axis=2).clip(-1e300, 1e300)
    values = maximum + np.log(np.exp(terms[:, VALUES] - maximum[:, :, None]).sum(axis=2))
    # The gradient is a weighted mean of the terms' gradients. Removing a plane from all terms keeps the weights, and
    # the tangent plane at the centre leaves them the least variation.
    is_present, gradients = terms[1, VALUE] > -np.inf, terms[:, GRADIENT]
    log_weights = terms[:, CENTRE] - values[1, CENTRE]
    mean = (np.exp(log_weights[1]) * gradients[1]).sum(axis=1)
    deviations = gradients - mean[:, None]
    variation = (get_magnitude(deviations) * radii[:, None]).sum(axis=0)
    min_weights, max_weights = np.exp(log_weights[0] - variation), np.exp(log_weights[1] + variation)
    low = np.minimum(min_weights * deviations[0], max_weights * deviations[0]).sum(axis=1)
    high = np.maximum(min_weights * deviations[1], max_weights * deviations[1]).sum(axis=1)
    totals = np.array([min_weights.sum(axis=0), max_weights.sum(axis=0)])[:, None]
    gradient = widen_nan(mean + np.array([(low / totals).min(axis=0), (high / totals).max(axis=0)]))
    gradient[0] = np.maximum(gradient[0], gradients[0].min(axis=1, where=is_present, initial=np.inf))
    gradient[1] = np.minimum(gradient[1], gradients[1].max(axis=1, where=is_present, initial=-np.inf))
    return np.concatenate([values, np.where(is_present.any(axis=0), gradient, 0)], axis=1)
