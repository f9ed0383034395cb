"""Parsing of the densities to cluster, and their estimation from grouped samples."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from symrec.cluster.partitions import parse_item_names
from symrec.core.errors import LimitError, ModelError, SymrecError
from symrec.core.order_validation import reject_unordered
from symrec.data.names import Name
from symrec.data.samples import read_samples
from symrec.data.type_aliases import LabelsLike, PointsLike
from symrec.decision.problem import Problem
from symrec.distributions import Distribution, KernelDensity, distribution
lazy from symrec.learn.density_estimation.fitting import BandwidthLike

type DensitiesLike = Problem | Iterable[Distribution | str] | Mapping[Any, Distribution | str]
"""Distributions or their text notation, in a list or by name, or the classes of a problem."""

MAX_DENSITIES = 2000


def kernel_estimates(
    X: PointsLike, groups: LabelsLike, bandwidth: BandwidthLike = "normal-reference"
) -> dict[Name, KernelDensity]:
    """Fit a kernel density estimate to each group of samples.

    Parameters
    ----------
    X
        The samples, one in each row: an array, a list of rows, or a data frame, whose columns name the features. A flat
        list is one feature.
    groups
        The group of each row, or the name of a column of the data frame `X`.
    bandwidth
        `"normal-reference"`, `"cross-validated"`, a number, or one number for each feature.

    Returns
    -------
    dict[Name, KernelDensity]
        The estimate of each group, in sorted order. The clustering functions for densities accept this dict.

    Examples
    --------
    >>> list(kernel_estimates([1.0, 2.0, 4.0, 7.0], ["b", "b", "a", "a"]))
    ['a', 'b']
    """
    samples = read_samples(X, groups, exact=False)
    _validate_density_count(len(samples.classes))
    estimates = {}
    for label, name in enumerate(samples.classes):
        try:
            estimates[name] = KernelDensity.fit(samples.select_class_points(label), bandwidth=bandwidth)
        except SymrecError as error:
            raise type(error)(f"Group {name!r}: {error}") from None
    return estimates


def parse_densities(source: Any, names: Iterable[object] | None) -> tuple[tuple[Distribution, ...], Sequence[str]]:
    """Return the validated densities and their names.

    ``source`` is a ``Problem``, or a list or mapping of distributions or their text notation.
    """
    if isinstance(source, Problem):
        source = dict(zip(source.classes, source.densities, strict=True))
    if isinstance(source, Mapping):
        source, names = list(source.values()), source if names is None else names
    if (
        isinstance(reject_unordered(source, "The densities"), str | np.ndarray)
        or not np.iterable(source)
        or not (source := list(source))
    ):
        raise ModelError("Give a list of densities. For points use k_means, or for grouped samples kernel_estimates.")
    _validate_density_count(len(source))
    densities, names = tuple(map(distribution, source)), parse_item_names(names, len(source), "f", "densities")
    for name, density in zip(names, densities, strict=True):
        density.require_numbers(f"Clustering {name}")
        if density.is_signed:
            raise ModelError(f"{name} can be negative, so it has no cluster width. Use a kernel estimate.")
        if density.dimension != densities[0].dimension:
            raise ModelError(f"{name} has {density.dimension} features, but {names[0]} has {densities[0].dimension}.")
        if density.discrete_features != densities[0].discrete_features:
            raise ModelError(f"Of {names[0]} and {name}, one is discrete where the other is continuous. Use one kind.")
    return densities, names


def _validate_density_count(count: int) -> None:
    if count > MAX_DENSITIES:
        raise LimitError(f"At most {MAX_DENSITIES:,} densities are clustered, not {count:,}.")
