"""Validation of inputs that are read by position: they must be ordered, and ordered consistently."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from symrec.core.errors import ModelError


def reject_unordered[T](values: T, description: str) -> T:
    """Return ``values`` unchanged. Raise ``ModelError`` if it is a set."""
    if isinstance(values, set | frozenset):
        raise ModelError(
            f"{description} must have an order, and a set in braces has none. Write a list in square brackets."
        )
    return values


def validate_feature_order(name_lists: Iterable[Sequence[Any] | None], description: str) -> None:
    """Raise ``ModelError`` if two of ``name_lists`` contain the same names in different orders. None entries are
    skipped.
    """
    for first, second in combinations((list(names) for names in name_lists if names is not None), 2):
        if first != second and set(first) == set(second):
            raise ModelError(f"{description} list the same features in different orders. Give all of them one order.")
