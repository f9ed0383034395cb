"""CSV output that is safe against spreadsheet formula injection."""

import io
from collections.abc import Iterable, Sequence

import polars as pl


def format_csv_rows(rows: Iterable[Sequence[object]]) -> str:
    """Format ``rows`` as CSV. None becomes an empty cell."""
    columns = zip(*rows, strict=True)
    cells = (pl.Series(["" if cell is None else str(cell) for cell in column]) for column in columns)
    return encode_csv_columns(list(map(escape_spreadsheet_formulas, cells))).decode()


def escape_spreadsheet_formulas(cells: pl.Series) -> pl.Series:
    """Prefix an apostrophe to the ``cells`` that a spreadsheet would evaluate as formulas. Numbers are unchanged."""
    # Every cell that needs handling sorts before "A", and the minimum is much faster to compute than a regex match.
    if str(cells.min()) >= "A":
        return cells
    if (has_formula_prefix := cells.str.contains(r"^[-+=@\t\r]")).any():
        is_number = cells.str.contains(r"^[+-][0-9.,' ]*([eE][+-]?[0-9]+)?%?$")
        cells = ("'" + cells).zip_with(has_formula_prefix & ~is_number, cells)
    # Polars puts quotation marks around empty text.
    return cells.set(is_empty, None) if (is_empty := cells == "").any() else cells


def encode_csv_columns(columns: Sequence[pl.Series], separator: str = ",") -> bytes:
    """Encode ``columns`` as CSV without a header."""
    buffer = io.BytesIO()
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    frame.write_csv(buffer, include_header=False, separator=separator)
    return buffer.getvalue()
