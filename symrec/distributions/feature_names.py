"""Feature names of densities, by which the columns of a data frame are matched."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symrec.core.order_validation import validate_feature_order
from symrec.data.frames import get_column_names, get_keys, has_named_keys
from symrec.data.query_points import QueryPoints, order_coordinates
from symrec.symbolic.exact_numbers import get_default_feature_names


class NamedFeatures:
    """Mixin for a density that can have several features. The names take no part in its equality."""

    dimension: int
    feature_names: tuple[str, ...] | None = None
    """From the problem that contains the density, or from the labelled data that it was built from."""

    def arrange_points(self, points: Any) -> Any:
        """Put the features of a frame, Series or dict in this density's order. Return other ``points`` unchanged."""
        if self.dimension == 1 or isinstance(points, list | tuple | np.ndarray):
            return points
        features = self.feature_names or get_default_feature_names(self.dimension)
        if isinstance(points, Mapping):
            return order_coordinates(points, features)
        if get_column_names(points) is not None:
            rows = QueryPoints(points, features)
            return rows.read_block(0, rows.count)
        return np.array(order_coordinates(points, features)) if has_named_keys(points) else points


def read_feature_names(data: Any) -> tuple[str, ...] | None:
    """Return the columns of a frame or the index of a Series if they are distinct strings, and otherwise None."""
    names = get_column_names(data) or get_keys(data) or []
    is_named = names and all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names)
    return tuple(names) if is_named else None


def attach_feature_names[D](density: D, names: Sequence[str] | None) -> D:
    """Return a copy of ``density`` with the feature ``names``. A univariate density is returned unchanged."""
    if names is None or not isinstance(density, NamedFeatures) or density.dimension == 1:
        return density
    if density.feature_names == tuple(names):
        return density
    named = copy.copy(density)
    vars(named)["feature_names"] = tuple(names)
    return named


def find_shared_names(densities: Sequence[Any], explicit_names: Sequence[str] | None = None) -> tuple[str, ...] | None:
    """Return ``explicit_names``, or else the feature names on which the named ``densities`` agree."""
    distinct_names = {density.feature_names for density in densities if isinstance(density, NamedFeatures)} - {None}
    validate_feature_order(
        [explicit_names, *distinct_names], "The densities" if explicit_names is None else "The densities and features="
    )
    if explicit_names is not None:
        return tuple(explicit_names)
    return distinct_names.pop() if len(distinct_names) == 1 else None
