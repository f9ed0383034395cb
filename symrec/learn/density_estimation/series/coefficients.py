"""Estimation of series coefficients, on a basis adapted to the samples."""

import math
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symrec.core.errors import DataError, LimitError, ModelError, validate_choice
from symrec.core.threads import precision_lock
from symrec.data.points import Points
from symrec.data.samples import Samples
from symrec.learn.density_estimation.series.basis_selection import compute_term_means, select_basis
from symrec.orthogonal.basis import TRUNCATIONS, Basis
from symrec.orthogonal.system import System, run_recurrence
from symrec.orthogonal.system_parser import parse_system
from symrec.symbolic.exact_numbers import get_default_feature_names, to_exact

COEFFICIENT_METHODS = ("least-squares", "shortcut")
MAX_EXACT_VALUES = 2_000_000
MAX_VALUES = 20_000_000_000


@precision_lock
def estimate_series_arguments(
    samples: Samples, system: Any, degree: int | None, truncation: str, interval: Any, coefficients: str
) -> list[tuple[Any, ...]]:
    """Return the arguments of ``SeriesDensity`` for each class of ``samples``. The options are those of its ``fit``."""
    validate_choice(coefficients, COEFFICIENT_METHODS, "kind of coefficients")
    validate_choice(truncation, TRUNCATIONS, "truncation")
    is_shortcut = coefficients == "shortcut"
    if is_shortcut and degree is None:
        raise ModelError("The shortcut gives scores, whose error cannot choose a degree. Give degree=.")
    points = Points(samples.points).array
    build_systems = partial(_build_systems, samples, points, system, interval, not is_shortcut)
    points_by_class = [points[samples.labels == index] for index in range(len(samples.classes))]
    basis = (
        select_basis(build_systems, truncation, points_by_class)
        if degree is None
        else Basis(build_systems(False), degree, truncation)
    )
    max_values = MAX_EXACT_VALUES if samples.is_exact else MAX_VALUES
    if len(basis) * len(samples) > max_values:
        raise LimitError(
            f"{len(basis):,} terms on {len(samples):,} samples make {len(basis) * len(samples):,} values, and the "
            f"limit is {max_values:,}. Lower the degree{', or give exact=False' if samples.is_exact else ''}."
        )
    if samples.is_exact:
        class_coefficients: Any = [
            _compute_exact_coefficients(basis, samples.select_class_points(i), is_shortcut)
            for i in range(len(points_by_class))
        ]
    else:
        class_coefficients = [
            compute_term_means(basis, class_points, is_weighted=not is_shortcut)[0] for class_points in points_by_class
        ]
        if is_shortcut:
            class_coefficients = class_coefficients * np.sqrt(
                [float(norm / basis.mass) for norm in basis.squared_norms]
            )
        if not np.isfinite(class_coefficients).all():
            raise DataError(f"The terms of degree {basis.degree} are too large for floats on these samples. Lower it.")
    systems = basis.systems
    system_arguments = (
        [feature_system.text for feature_system in systems],
        [feature_system.centre for feature_system in systems],
        [feature_system.scale for feature_system in systems],
    )
    is_normalised = not samples.is_exact and not is_shortcut
    return [
        (row, *system_arguments, basis.degree, truncation, is_normalised, is_shortcut) for row in class_coefficients
    ]


def _build_systems(
    samples: Samples, points: np.ndarray, system: Any, interval: Any, should_fit_range: bool, is_centred: bool
) -> list[System]:
    """Return the validated orthogonal system of each feature, mapped to ``interval`` or to the range of ``points``."""
    names = samples.features or get_default_feature_names(samples.dimension)
    system_specs = list(system) if isinstance(system, list | tuple) else [system] * len(names)
    intervals = [None] * len(names) if interval is None else interval
    if np.ndim(np.array(intervals, dtype=object)) == 1 and interval is not None:
        intervals = [interval] * len(names)
    if len(system_specs) != len(names) or (
        interval is not None and np.shape(np.array(intervals, dtype=object)) != (len(names), 2)
    ):
        raise ModelError(
            f"Give one system and one interval (low, high) for all features, or for each of the {len(names)}."
        )
    systems = []
    for name, system_spec, endpoints, column in zip(names, system_specs, intervals, points.T, strict=True):
        feature_system = parse_system(system_spec)
        if feature_system.is_discrete or feature_system.free_symbols:
            raise ModelError(f"A series estimate needs a continuous weight without symbols, not {feature_system}.")
        if endpoints is not None:
            feature_system = feature_system.on(*endpoints)
        elif should_fit_range and isinstance(system_spec, str) and feature_system.name != "monic":
            feature_system = _fit_system_to_range(feature_system, column, name, is_centred)
        _check_samples_in_interval(feature_system, column, name)
        systems.append(feature_system)
    return systems


def _fit_system_to_range(system: System, column: np.ndarray, name: str, is_centred: bool) -> System:
    """Map ``system`` to the range of ``column`` plus a 10% margin, or scale its weight to that range if it is
    unbounded.

    With ``is_centred``, the range is first extended on one side so that its midpoint is the mean, to 1% of the range.
    """
    low, high = to_exact(column.min()), to_exact(column.max())
    if low == high:
        raise DataError(
            f"Feature {name!r} is {column[0]:g} in every sample, so it has no range. Drop it, or give interval=."
        )
    margin = (high - low) / 10
    if is_centred and system.interval[0].is_infinite == system.interval[1].is_infinite:
        midpoint = low + (high - low) * round(100 * float((column - column.min()).mean() / np.ptp(column))) / 100
        low, high = min(low, 2 * midpoint - high), max(high, 2 * midpoint - low)
    if not any(endpoint.is_infinite for endpoint in system.interval):
        return system.on(low - margin, high + margin)
    if system.interval[0].is_infinite:
        return system.shifted((low + high) / 2, (high - low) / 2)
    return system.shifted(low - margin, (high - low) / 2)


def _check_samples_in_interval(system: System, column: np.ndarray, name: str) -> None:
    with np.errstate(all="ignore"):
        is_outside = system.is_outside_interval(column)
        is_invalid = is_outside | ~np.isfinite(system.weight(column))
    if is_invalid.any():
        row = int(is_invalid.argmax())
        location = "outside" if is_outside[row] else "where the weight is infinite, at an end of"
        raise DataError(
            f"Row {row + 1} has {name} = {column[row]:g}, {location} the interval {system.interval} of the "
            f"{system.name} system. Give an interval= that holds every sample, or name the system and let it follow "
            "the samples."
        )


def _compute_exact_coefficients(basis: Basis, points: np.ndarray, is_shortcut: bool) -> list[sp.Expr]:
    ones = np.full(len(points), sp.S.One)
    weights = ones if is_shortcut else np.array([basis.weight(row) for row in points])
    factors = [
        list(run_recurrence(map(system.recurrence, range(basis.degree)), column, ones))
        for system, column in zip(basis.systems, points.T, strict=True)
    ]
    coefficients = []
    for degrees, norm in zip(basis.degrees.tolist(), basis.squared_norms, strict=True):
        values = math.prod(
            (factor_values[k] for factor_values, k in zip(factors, degrees, strict=True) if k), start=weights
        )
        coefficients.append(sp.Add(*values) / (len(points) * (1 if is_shortcut else norm)))
    return coefficients
