"""Parsing of item names, cluster counts and partitions."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any, overload

import numpy as np

from symrec.core.count_validation import validate_count
from symrec.core.errors import DataError, ModelError
from symrec.data.named_sets import resolve_indices, validate_distinct_names


class NumberedNames(Sequence[str]):
    """The names ``x1``, ``x2``, …, generated on access."""

    def __init__(self, prefix: str, count: int) -> None:
        self._prefix, self._numbers = prefix, range(1, count + 1)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [f"{self._prefix}{number}" for number in self._numbers[index]]
        return f"{self._prefix}{self._numbers[index]}"

    def __len__(self) -> int:
        return len(self._numbers)


type PartitionLike = Iterable[Iterable[int | str]]
"""Clusters, each given by the indices or names of its members."""


def parse_item_names(names: Iterable[object] | None, count: int, prefix: str, item_noun: str) -> Sequence[str]:
    """Return the validated ``names``, or ``count`` numbered names with ``prefix`` if it is None."""
    return NumberedNames(prefix, count) if names is None else validate_distinct_names(names, count, item_noun)


def parse_cluster_count(k: object, item_count: int, item_noun: str) -> int:
    """Return ``k`` as a number of clusters from 1 to ``item_count``."""
    count = validate_count(k, "The number of clusters")
    if count > item_count:
        raise ModelError(
            f"{count} clusters cannot be made from {item_count} {item_noun}. Ask for at most {item_count}."
        )
    return count


def parse_partition(partition: Any, names: Sequence[str], item_noun: str, k: object = None) -> np.ndarray:
    """Return the label of each item, from a ``partition`` into lists of indices or names.

    If ``k`` is not None, it must equal the number of clusters.
    """
    clusters = list(partition) if np.iterable(partition) else [partition]
    if any(isinstance(cluster, str | numbers.Number) for cluster in clusters):
        raise DataError("A partition is a list of clusters, each a list of positions or names: [[0, 2], [1]].")
    labels = np.full(len(names), -1)
    for label, cluster in enumerate(clusters):
        members = list(resolve_indices(cluster, names, item_noun))
        if not members:
            raise DataError(f"Cluster {label + 1} of the partition is empty. Give it a member, or leave it out.")
        if duplicates := [member for member in members if labels[member] >= 0]:
            raise DataError(
                f"The {item_noun} {names[duplicates[0]]} is in two clusters of the partition. Keep it in one."
            )
        labels[members] = label
    if labels.min() < 0:
        raise DataError(
            f"The {item_noun} {names[int(labels.argmin())]} is in no cluster of the partition. Add it to one."
        )
    if k is not None and k != len(clusters):
        raise ModelError(f"The partition has {len(clusters)} clusters, but k is {k}. Leave k out.")
    return labels


def group_by_label(labels: np.ndarray) -> tuple[frozenset[int], ...]:
    """Return the member indices of each cluster, in label order."""
    order = np.argsort(labels, kind="stable")
    return tuple(frozenset(members.tolist()) for members in np.split(order, np.cumsum(np.bincount(labels))[:-1]))
