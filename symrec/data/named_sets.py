"""Finite sets of named items: validation of user input, and formatting for derivation steps."""

import numbers
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

from symrec.core.errors import DataError, format_suggestion

MAX_LISTED_ITEMS = 40
"""The maximum number of set members or table rows that a derivation step lists."""


def validate_distinct_names(names: Iterable[object], count: int, description: str) -> tuple[str, ...]:
    """Return ``names`` as strings. Raise ``DataError`` unless there are exactly ``count`` and all are distinct."""
    name_strings = tuple(map(str, names))
    if len(name_strings) != count:
        raise DataError(f"There are {count} {description}, but {len(name_strings)} names for them.")
    if duplicates := [name for name, occurrence_count in Counter(name_strings).items() if occurrence_count > 1]:
        raise DataError(f"Two {description} are both called {duplicates[0]!r}. Rename one.")
    return name_strings


def resolve_indices(selection: Any, names: Sequence[str], description: str) -> tuple[int, ...]:
    """Return the sorted indices of ``selection``, whose items are indices or members of ``names``."""
    items = [selection] if isinstance(selection, str) or not isinstance(selection, Iterable) else list(selection)
    index_by_name = {name: index for index, name in enumerate(names)} if any(isinstance(i, str) for i in items) else {}
    indices = set()
    for item in items:
        if isinstance(item, str):
            if item not in index_by_name:
                raise DataError(f"There is no {description} {item!r}. {format_suggestion(item, names[:200])}")
            indices.add(index_by_name[item])
        elif isinstance(item, numbers.Integral) and not isinstance(item, bool) and 0 <= int(item) < len(names):
            indices.add(int(item))
        else:
            raise DataError(
                f"There is no {description} {item!r}. Give a name, or a position from 0 to {len(names) - 1}."
            )
    return tuple(sorted(indices))


def format_truncated_list(items: Iterable[str], count: int) -> str:
    """Join ``items`` with commas. If ``count`` exceeds ``MAX_LISTED_ITEMS``, give the first items and the count."""
    joined = ", ".join(islice(items, MAX_LISTED_ITEMS if count <= MAX_LISTED_ITEMS else MAX_LISTED_ITEMS // 4))
    return joined if count <= MAX_LISTED_ITEMS else f"{joined}, … ({count} in all)"


def format_set(members: Collection[int], names: Sequence[str]) -> str:
    """Format the indices ``members`` as a set of their ``names``, in index order.

    >>> format_set({2, 0}, "abc"), format_set((), "abc")
    ('{a, c}', '∅')
    """
    return (
        f"{{{format_truncated_list((names[member] for member in sorted(members)), len(members))}}}" if members else "∅"
    )


def format_sets(sets: Collection[Collection[int]], names: Sequence[str]) -> str:
    """Format a collection of index sets, such as a partition."""
    return format_truncated_list((format_set(members, names) for members in sets), len(sets))
