"""Detect values in a column that are probably different spellings of one category."""

import re
import unicodedata
from collections.abc import Iterable

from symrec.files.tables.reader import Rows

_STRAY_CHARACTERS = re.compile("[\t\u00ad\u200b\u2060\ufeff]")
"""A tab, or an invisible character that comes with pasted text."""


def repair_cell(cell: str, rows: Rows, column: str, known_values: Iterable[str] = ()) -> str:
    """Return the value in ``column`` or ``known_values`` that equals ``cell`` up to stray characters, or else ``cell``.

    Raise if ``cell`` has a stray character and matches no other row, since it would form a spurious category.
    """
    if not _STRAY_CHARACTERS.search(cell):
        return cell
    key, cells = _remove_whitespace(cell), rows.get_series(column)
    for candidate in (*known_values, *cells.unique(maintain_order=True)):
        if not _STRAY_CHARACTERS.search(candidate) and _remove_whitespace(candidate) == key:
            return candidate
    if (cells == cell).sum() == 1:
        error_message = f"{cell!r} holds a tab or an invisible character, and matches no other row. Correct it."
        raise rows.build_cell_error(cells.index_of(cell) or 0, column, error_message)
    return cell


def _remove_whitespace(cell: str) -> str:
    return "".join(_STRAY_CHARACTERS.sub("", cell).split())


class SpellingChecker:
    """A detector of near-duplicates among the values seen so far."""

    def __init__(self) -> None:
        self._first_spellings: dict[str, str] = {}

    def find_conflict(self, value: str) -> str | None:
        """Record ``value``. Return an error message if it differs from an earlier one only in case or punctuation."""
        normalized = (
            "".join(filter(str.isprintable, unicodedata.normalize("NFKC", value))).casefold().rstrip(".").strip('"')
        )
        first_spelling = self._first_spellings.setdefault(normalized, value)
        # Short codes such as the genotypes Aa and AA differ on purpose.
        if first_spelling != value and (sum(map(str.isalpha, value)) > 2 or normalized == "no"):
            return (
                f"{value!r} differs from {first_spelling!r} only in case or punctuation. "
                "Spell them alike, or rename one."
            )
        return None
