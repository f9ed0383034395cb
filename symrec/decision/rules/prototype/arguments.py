"""Parsing of prototype arguments: by class or as one table, with or without names."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from symrec.core.errors import ModelError, validate_choice
from symrec.core.order_validation import reject_unordered
from symrec.data.frames import get_column_names, get_index_name, get_keys, get_row_labels
from symrec.data.names import Name, parse_names
from symrec.data.points import Points
from symrec.data.query_points import convert_to_real_array, match_columns


def parse_prototypes(prototypes: Any, labels: Any, features: Iterable[str] | None) -> tuple[Any, Any, Any]:
    """Return the rows, labels and feature names of ``prototypes``. Column and row names are used where present."""
    names = None if features is None else tuple(map(str, parse_names(features, "features")))
    if not isinstance(prototypes, Mapping):
        row_labels, columns = get_row_labels(prototypes), get_column_names(prototypes)
        if labels is None and row_labels and (get_index_name(prototypes) is not None or _are_strings(row_labels)):
            labels = row_labels
        names = names or _infer_feature_names(columns)
        return _reorder_columns(prototypes, columns, names), labels, names
    if labels is not None:
        raise ModelError("The keys of the prototypes already name their classes. Leave labels out.")
    rows, labels, dimensions = [], [], []
    for name, raw_points in prototypes.items():
        columns = get_keys(raw_points) or get_column_names(raw_points)
        names = names or _infer_feature_names(columns)
        group = _parse_class_prototypes(
            _reorder_columns(raw_points, columns, names), name, is_univariate=len(names or ()) == 1
        )
        rows += list(group.argument_value)
        labels += [name] * group.count
        dimensions.append(group.dimension)
    if len(set(dimensions)) > 1:
        raise ModelError(
            f"The classes' prototypes have {dimensions} coordinates. Give all the same number; several prototypes on "
            "the line are written [[1], [4]]."
        )
    return rows, labels, names


def _are_strings(names: Iterable[Any]) -> bool:
    return all(isinstance(name, str) for name in names)


def _infer_feature_names(columns: list[Any] | None) -> tuple[str, ...] | None:
    return tuple(columns) if columns and _are_strings(columns) else None


def _reorder_columns(raw_points: Any, columns: list[Any] | None, features: tuple[str, ...] | None) -> Any:
    """Return a named point or table with its columns in the order of ``features``, and any other input unchanged."""
    if not (features and columns and _are_strings(columns)):
        return raw_points
    selected_columns = [raw_points[name] for name in match_columns(columns, features)]
    return (
        np.column_stack(list(map(convert_to_real_array, selected_columns)))
        if np.ndim(selected_columns[0])
        else selected_columns
    )


def _parse_class_prototypes(raw_points: Any, name: Name, is_univariate: bool) -> Points:
    description = f"prototypes of class {name!r}"
    if isinstance(raw_points, sp.MatrixBase) and raw_points.cols == 1:
        raw_points = list(raw_points)
    if isinstance(raw_points, str) or not (np.iterable(raw_points) or isinstance(raw_points, sp.MatrixBase)):
        raw_points = [raw_points]
    points = Points(reject_unordered(raw_points, f"The {description}"), description)
    return points if is_univariate or np.ndim(raw_points) == 2 else Points([list(raw_points)], description)


def parse_labels(labels: Any, classes: Any, prototype_count: int) -> tuple[tuple[Name, ...], np.ndarray]:
    """Return the classes (in order of appearance, unless ``classes`` is given) and each prototype's class index."""
    if labels is None:
        labels = (
            [f"H{number}" for number in range(1, prototype_count + 1)]
            if classes is None
            else parse_names(classes, "classes")
        )
    if isinstance(labels, Mapping):
        raise ModelError("The labels must be a list, in the order of the prototypes, and not a dict.")
    label_list = labels.tolist() if isinstance(labels, np.ndarray) else list(reject_unordered(labels, "The labels"))
    if len(label_list) != prototype_count:
        raise ModelError(
            f"There are {prototype_count} prototypes but {len(label_list)} labels. Give one label for each."
        )
    distinct_labels = list(dict.fromkeys(label_list))
    used_names = parse_names(distinct_labels, "classes")
    names = used_names if classes is None else parse_names(classes, "classes")
    if len(names) < 2:
        raise ModelError(f"A rule needs at least two classes, and this one has {len(names)}.")
    for name in used_names:
        validate_choice(name, names, "class")
    if empty_classes := [name for name in names if name not in used_names]:
        raise ModelError(f"Class {empty_classes[0]!r} has no prototype. Give it one, or leave it out.")
    index = {label: names.index(name) for label, name in zip(distinct_labels, used_names, strict=True)}
    return names, np.fromiter(map(index.__getitem__, label_list), np.intp, prototype_count)
