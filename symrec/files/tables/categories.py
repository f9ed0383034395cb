"""Row names and categorical values of a table for clustering or rough-set analysis."""

import re
import unicodedata

import numpy as np
import polars as pl

from symrec.core.numerals import MISSING_VALUE_MARKERS, is_numeral
from symrec.files.tables.column_roles import find_identifier_columns, has_dates, has_measurements
from symrec.files.tables.reader import Rows
from symrec.files.tables.spelling import SpellingChecker, repair_cell

MAX_CATEGORY_COUNT = 12
"""A numeric column with more distinct values than this holds measurements."""
_MISSING_CATEGORY_MARKERS = MISSING_VALUE_MARKERS - {"none", "-"}
"""In a categorical column, "none" and "-" (the opposite of "+") are values, not missing-value markers."""


def find_name_columns(rows: Rows) -> list[str]:
    """Return the columns that only identify rows: row numbers, and text or dates that are all distinct.

    In a short table distinct strings may be categories, so only the first column is tested for them.
    """
    table, first_column = rows.table, rows.table.columns[0]
    candidates = () if len(table.columns) == 1 else table.columns if len(rows) > MAX_CATEGORY_COUNT else (first_column,)
    text_columns = [column for column in candidates if not has_measurements(table, column)]
    unique_columns = [column for column in text_columns if rows.get_series(column).n_unique() == len(rows)]
    return list(
        dict.fromkeys(
            [*[first_column] * (first_column in unique_columns), *find_identifier_columns(table), *unique_columns]
        )
    )


def read_row_names(rows: Rows, column: str | None) -> list[str] | None:
    """Return the cells of ``column`` if they are non-empty and distinct, or else None."""
    names = [] if column is None else rows.text(column)
    return names if all(names) and len(set(names)) == len(rows) else None


def read_categories(rows: Rows, column: str) -> np.ndarray:
    """Return ``column`` as numbers if it holds measurements or only numbers, and otherwise as strings."""
    cells = rows.get_series(column)
    distinct = cells.unique(maintain_order=True)
    if _is_numeric(rows, column, distinct):
        numbers = rows.numbers([column])[:, 0]
        # Codes of more than 15 digits would collide in float64.
        if np.abs(numbers).max() < 2**53:
            return numbers.astype(np.int64) if (numbers == numbers.round()).all() else numbers
    normalized_cells = [
        " ".join(unicodedata.normalize("NFKC", repair_cell(cell, rows, column)).split()) for cell in distinct
    ]
    spelling_checker = SpellingChecker()
    for cell, normalized_cell in zip(distinct, normalized_cells, strict=True):
        if error_message := spelling_checker.find_conflict(normalized_cell):
            raise rows.build_cell_error(cells.index_of(cell) or 0, column, error_message)
    return np.array(normalized_cells, object)[cells.replace_strict(distinct, range(len(distinct))).to_numpy()]


def _is_numeric(rows: Rows, column: str, distinct: pl.Series) -> bool:
    cells = rows.get_series(column)
    if np.isfinite(distinct.cast(pl.Float64, strict=False).to_numpy()).all():
        return True
    for cell in distinct:
        if cell.lower() in _MISSING_CATEGORY_MARKERS:
            advice = "Fill it in, remove the row, or write a word such as 'unknown' to make that a value of its own."
            raise rows.build_cell_error(cells.index_of(cell) or 0, column, f"the value is missing. {advice}")
    # As fractions, the dates 1/2 and 2/4 would be one category.
    if has_dates(rows.table, column):
        return False
    numerals = list(filter(is_numeral, distinct))
    # Among codes such as 0, 50 and "1-25" a string is a category. Among measurements it is a mistake, and raises.
    is_measurement = len(numerals) > MAX_CATEGORY_COUNT or any(re.search(r"[.,]", numeral) for numeral in numerals)
    return len(numerals) == len(distinct) or (is_measurement and cells.is_in(numerals).sum() >= 0.75 * len(rows))
