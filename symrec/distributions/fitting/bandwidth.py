"""Scale-equivariant bandwidth selection for kernel density estimates."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symrec.core.errors import DataError, ModelError, validate_choice
from symrec.data.frames import has_named_keys
from symrec.data.points import Points
from symrec.data.query_points import order_coordinates
from symrec.distributions.fitting.quantisation import estimate_steps
from symrec.symbolic.exact_numbers import to_exact
from symrec.symbolic.signs import compute_sign

BANDWIDTH_RULES = ("normal-reference", "cross-validated")
_COARSE_FACTORS = np.geomspace(1 / 64, 4, 25)
"""The multiples of the normal reference that cross-validation tries before it refines the best."""
_MAX_PAIR_COUNT = 4_000_000
"""The maximum number of distances in cross-validation, unless fewer than ``_MIN_HELD_OUT_COUNT`` points would remain.
"""
_MIN_HELD_OUT_COUNT = 100
_BANDWIDTHS_PER_STEP = 3
"""A kernel narrower than a third of the rounding step would leave a spike at each rounded value."""


def arrange_bandwidth(bandwidth: Any, features: Sequence[str] | None) -> Any:
    """Return a dict or Series ``bandwidth`` as a list in the order of ``features``, and any other value unchanged."""
    return order_coordinates(bandwidth, features) if features and has_named_keys(bandwidth) else bandwidth


def resolve_bandwidth(bandwidth: Any, points: Points) -> Points:
    """Return one row of per-feature bandwidths from ``bandwidth``: a rule name, one number or a list."""
    if isinstance(bandwidth, str) and re.fullmatch(r"[A-Za-z][A-Za-z_ -]+", bandwidth):
        validate_choice(bandwidth, BANDWIDTH_RULES, "bandwidth")
        steps = estimate_steps(points.array)
        reference = _widen_to_steps(_compute_normal_reference(points), steps)
        if bandwidth == "normal-reference":
            return reference
        factor = _select_bandwidth_factor((points.array - points.array[0]) / reference.array)
        selected = [[to_exact(factor) * h for h in reference.rows[0]]] if points.is_exact else factor * reference.array
        return _widen_to_steps(Points(selected), steps)
    bandwidths = (
        bandwidth if np.iterable(bandwidth) and not isinstance(bandwidth, str) else [bandwidth] * points.dimension
    )
    row = Points([list(bandwidths)], "bandwidth")
    if row.dimension != points.dimension:
        raise ModelError(f"There are {row.dimension} bandwidths for {points.dimension} features. Give one for each.")
    for width in row.rows[0]:
        if compute_sign(width) in (0, -1):
            raise ModelError(f"A bandwidth must be positive, not {width}.")
    return row


def _widen_to_steps(bandwidths: Points, steps: np.ndarray) -> Points:
    if not bandwidths.is_exact:
        return Points(np.maximum(bandwidths.array, steps / _BANDWIDTHS_PER_STEP))
    min_bandwidths = [to_exact(float(f"{step:.6g}")) / _BANDWIDTHS_PER_STEP for step in steps]
    return Points([[max(pair, key=float) for pair in zip(bandwidths.rows[0], min_bandwidths, strict=True)]])


def _compute_normal_reference(points: Points) -> Points:
    """Return ``h_j = s_j (4/((d+2)n))^(1/(d+4))``, with the divisor n - 1 in ``s_j``."""
    count, dimension = points.count, points.dimension
    if count < 2:
        raise DataError("One sample has no spread from which to choose a bandwidth. Give more samples, or bandwidth=.")
    if (constant := np.flatnonzero(np.ptp(points.array, axis=0) == 0)).size:
        raise DataError(
            f"Feature {constant[0] + 1} is {points.array[0, constant[0]]:g} in every sample, so its bandwidth would be "
            "0. Drop that feature, or give bandwidth=."
        )
    factor = sp.Rational(4, (dimension + 2) * count) ** sp.Rational(1, dimension + 4)
    if not points.is_exact:
        return Points([(points.array - points.array[0]).std(axis=0, ddof=1) * float(factor)])
    squares = (sum(v * v for v in column) - sum(column) ** 2 / count for column in zip(*points.rows, strict=True))
    return Points([[sp.sqrt(square / (count - 1)) * factor for square in squares]])


def _select_bandwidth_factor(scaled_samples: np.ndarray) -> float:
    """Return the bandwidth factor, to two digits, that maximises the leave-one-out likelihood."""
    coarse = _COARSE_FACTORS[np.argmax(_compute_held_out_likelihoods(scaled_samples, _COARSE_FACTORS))]
    ratio = _COARSE_FACTORS[1] / _COARSE_FACTORS[0]
    fine = np.unique([float(f"{factor:.2g}") for factor in np.geomspace(coarse / ratio, coarse * ratio, 13)])
    return float(fine[np.argmax(_compute_held_out_likelihoods(scaled_samples, fine))])


def _compute_held_out_likelihoods(scaled_samples: np.ndarray, factors: np.ndarray) -> np.ndarray:
    count, dimension = scaled_samples.shape
    held_out = np.random.default_rng(0).permutation(count)[: max(_MIN_HELD_OUT_COUNT, _MAX_PAIR_COUNT // count)]
    log_likelihoods = -len(held_out) * dimension * np.log(factors)
    for block in np.array_split(held_out, min(len(held_out), 1 + len(held_out) * count // 50_000)):
        squared_distances = sum(
            (scaled_samples[block, axis, None] - scaled_samples[:, axis]) ** 2 for axis in range(dimension)
        )
        # A point is held out with all its duplicates, which on rounded data would drive the bandwidth to 0.
        half_squared_distances = np.where(squared_distances == 0, np.inf, squared_distances / 2)
        nearest = half_squared_distances.min(axis=1)
        half_squared_distances -= nearest[:, None]
        for index, factor in enumerate(factors):
            log_likelihoods[index] += (
                np.log(np.exp(half_squared_distances / -(factor**2)).sum(axis=1)) - nearest / factor**2
            ).sum()
    return log_likelihoods
