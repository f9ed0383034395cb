"""Parse the text of initial centres and partitions for clustering."""

import re
from collections.abc import Sequence

from symrec.core.errors import DataError


def parse_centres(text: str, dimension: int) -> list[list[str]]:
    """Parse centres such as ``0 0; 1 0`` or ``(0, 0), (1, 0)``; if ``dimension`` is 1, also ``0 1``."""
    centres = [tokens for part in re.split(r"[;|()\[\]]", text) if (tokens := re.findall(r"[^\s,]+", part))]
    if dimension == 1 and len(centres) == 1:
        centres = [[token] for token in centres[0]]
    for centre in centres or [[]]:
        if len(centre) != dimension or not all(re.fullmatch(r"[-+−]?[\d.][-+\d./eE]*", token) for token in centre):
            raise DataError(
                f"The centre {' '.join(centre)!r} of --start must have {dimension} numbers, with decimal points. "
                "Write centres such as '0 0; 1.5 0', or 'first'."
            )
    return centres


def parse_partition(text: str, names: Sequence[str]) -> list[list[int]]:
    """Parse clusters such as ``1 4; 2 3`` or ``{a, d}, {b, c}``. A number not in ``names`` is a 1-based index."""
    indices_by_name = {str(number): number - 1 for number in range(1, len(names) + 1)}
    indices_by_name |= {name: index for index, name in enumerate(names)}

    def split_members(part: str) -> list[str]:
        items = map(str.strip, part.split(","))
        return [token for item in items for token in ([item] if item in indices_by_name else item.split())]

    clusters = list(filter(None, map(split_members, re.split(r"[;|{}\[\]]", text))))
    if unknown_items := [token for tokens in clusters for token in tokens if token not in indices_by_name]:
        raise DataError(f"There is no item {unknown_items[0]}. Give names, or numbers from 1 to {len(names)}.")
    return [[indices_by_name[token] for token in tokens] for tokens in clusters]
