"""Tables of categorical values, with an optional decision for each row."""

import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from functools import reduce
from typing import Any

import numpy as np

from symrec.core.errors import DataError, format_suggestion
from symrec.core.immutable import Immutable
from symrec.core.order_validation import reject_unordered
from symrec.core.threads import lazy
from symrec.core.type_aliases import SupportsArray
from symrec.data.frames import get_frame_columns, is_array_like, validate_index_alignment
from symrec.data.missing_values import is_missing
from symrec.data.named_sets import resolve_indices, validate_distinct_names
from symrec.data.type_aliases import LabelsLike
from symrec.rough.row_partitions import Conflicts, RowPartition

type RowsLike = Iterable[Iterable[Hashable]] | Mapping[Any, Iterable[Hashable]] | SupportsArray
"""A list of rows, an array, a data frame or a dict of columns."""
type DecisionsLike = LabelsLike | Iterable[Iterable[Hashable]]
"""One decision or row of decisions for each object, or the name or index of their column."""
type Columns = Iterable[int | str] | int | str | None
"""Columns by index or name; None selects all."""


class DecisionTable(Immutable):
    """Rows of categorical values in named columns, with an optional decision for each row.

    Cells are compared only for equality.

    Parameters
    ----------
    rows
        A list of rows, an array, a data frame or a dict of columns.
    decisions
        One decision for each row, or the name or index of the column that holds them.
    columns
        The names of the columns. The default is those of a data frame or dict, or else `a1`, `a2`, …
    objects
        The names of the rows. The default is `x1`, `x2`, …

    Attributes
    ----------
    columns
        The names of the condition columns.
    decision_name
        The name of the decision column.
    decision_values
        The decisions that `decision_codes` index.

    Raises
    ------
    DataError
        If a cell is missing or unhashable, or the rows differ in length.

    Examples
    --------
    >>> DecisionTable([["light", "no"], ["heavy", "yes"]], "Burnt", columns=["Weight", "Burnt"])
    <decision table: 2 objects by Weight; decision Burnt>
    """

    encoded_decisions: RowPartition | None
    decision_values: Sequence[Hashable]

    def __init__(
        self,
        rows: RowsLike,
        decisions: DecisionsLike | None = None,
        *,
        columns: Sequence[str] | None = None,
        objects: Sequence[str] | None = None,
    ) -> None:
        cells_by_name, decision_cells, self.decision_name = parse_columns(rows, decisions, columns)
        self.columns = tuple(cells_by_name)
        self._row_count = len(next(iter(cells_by_name.values())))
        self._objects = None if objects is None else validate_distinct_names(objects, self._row_count, "objects")
        encoded = [encode_column(cells, name) for name, cells in cells_by_name.items()]
        self.encoded_columns = tuple(column for column, _ in encoded)
        self._values = tuple(values for _, values in encoded)
        self.encoded_decisions, self.decision_values = (
            (None, ()) if decision_cells is None else encode_column(decision_cells, self.decision_name)
        )

    def __len__(self) -> int:
        return self._row_count

    def __repr__(self) -> str:
        decision = "" if self.encoded_decisions is None else f"; decision {self.decision_name}"
        return f"<decision table: {len(self)} objects by {', '.join(self.columns)}{decision}>"

    @lazy
    def objects(self) -> tuple[str, ...]:
        """The names of the rows: ``x1``, ``x2``, … unless given."""
        return self._objects or tuple(f"x{row + 1}" for row in range(len(self)))

    def cells(self, column: int, rows: np.ndarray | slice = slice(None)) -> list[Hashable]:
        """Return the original values of ``column`` in the given ``rows``."""
        return list(map(self._values[column].__getitem__, self.encoded_columns[column].codes[rows].tolist()))

    @property
    def decision_codes(self) -> np.ndarray:
        """For each row, the index of its decision in ``decision_values``."""
        if self.encoded_decisions is None:
            raise DataError("This needs a decision for each row. Give decisions, or the name of their column.")
        return self.encoded_decisions.codes

    def rows_with(self, decision: Hashable) -> frozenset[int]:
        """Return the indices of the rows that have ``decision``."""
        codes = self.decision_codes
        if decision not in self.decision_values or self.decision_values.index(decision) not in codes:
            raise DataError(
                f"No row has the decision {decision!r}. {format_suggestion(decision, self.decision_values[:50])}"
            )
        return frozenset(np.flatnonzero(codes == self.decision_values.index(decision)).tolist())

    def column_names(self, columns: Iterable[int]) -> frozenset[str]:
        """Return the names of the column indices ``columns``."""
        return frozenset(self.columns[column] for column in columns)

    def object_names(self, rows: Iterable[int]) -> frozenset[str]:
        """Return the names of the row indices ``rows``."""
        return frozenset(self.objects[row] for row in rows)

    def resolve_columns(self, columns: Columns) -> tuple[int, ...]:
        """Return the sorted indices of ``columns``."""
        return tuple(range(len(self.columns))) if columns is None else resolve_indices(columns, self.columns, "column")

    def compute_partition(self, columns: Columns = None) -> RowPartition:
        """Return the partition of the rows into classes that agree on ``columns``."""
        selected_columns = (self.encoded_columns[column] for column in self.resolve_columns(columns))
        return reduce(RowPartition.intersect_with, selected_columns, RowPartition.from_single_class(len(self)))

    def find_conflicts(self, columns: Columns = None) -> Conflicts:
        """Return the rows whose equivalence class under ``columns`` contains more than one decision."""
        selected_columns = (self.encoded_columns[column] for column in self.resolve_columns(columns))
        return Conflicts.from_targets(self.decision_codes).refine_by_columns(selected_columns)

    @lazy
    def targets(self) -> np.ndarray:
        """An integer label for each row. A reduct must discern exactly the pairs of rows with different labels.

        All rows outside the positive region share the label -1, because they need not be discerned from each other.
        """
        if self.encoded_decisions is None:
            return self.compute_partition().codes
        targets = self.encoded_decisions.codes.astype(np.min_scalar_type(-self.encoded_decisions.size - 1))
        targets[self.find_conflicts().rows] = -1
        return targets


def to_decision_table(rows: Any, decisions: Any = None) -> DecisionTable:
    """Return ``rows`` if it is a ``DecisionTable``, or else build one from ``rows`` and ``decisions``."""
    if not isinstance(rows, DecisionTable):
        return DecisionTable(rows, decisions)
    if decisions is not None:
        raise DataError("A DecisionTable holds its own decisions, so give none beside it. Name columns by columns=.")
    return rows


def get_column_keys(rows: object) -> list[Any] | None:
    """Return the column names of a data frame or mapping, or None if ``rows`` is read by position."""
    return list(rows) if isinstance(rows, Mapping) else get_frame_columns(rows)


def parse_columns(rows: Any, decisions: Any, names: Sequence[str] | None) -> tuple[dict[str, Any], Any, str]:
    """Return the cells of each condition column by name, the decisions or None, and the decision column's name."""
    if (keys := get_column_keys(rows)) is not None:
        source_names = validate_distinct_names(keys, len(keys), "columns")
        for other in (*(rows[key] for key in keys[1:] if isinstance(rows, Mapping)), decisions) if keys else ():
            validate_index_alignment(rows[keys[0]], other, "Two columns")
        names, cells = source_names if names is None else names, [_to_cells(rows[key]) for key in keys]
    elif isinstance(rows, np.ndarray) and rows.ndim == 2:
        cells = list(map(_to_cells, rows.T))
    else:
        cells = _transpose_rows(rows)
    if not cells or not len(cells[0]):
        raise DataError("The table is empty. Give at least one row and one column.")
    default_names = (f"a{index + 1}" for index in range(len(cells)))
    cells_by_name = dict(
        zip(
            validate_distinct_names(default_names if names is None else names, len(cells), "columns"),
            cells,
            strict=True,
        )
    )
    decision_name = "d"
    if isinstance(decisions, str | numbers.Integral):
        decision_name = _resolve_decision_column(decisions, tuple(cells_by_name))
        decisions = cells_by_name.pop(decision_name)
        if not cells_by_name:
            raise DataError(f"The table has no column besides the decision {decision_name!r}. Add conditions.")
    elif decisions is not None:
        decisions = _to_cells(decisions)
    for name, column in (*cells_by_name.items(), (decision_name, decisions)):
        if column is not None and len(column) != len(cells[0]):
            raise DataError(
                f"The table has {len(cells[0])} rows, but {name!r} has {len(column)} values. Give one per row."
            )
    return cells_by_name, decisions, decision_name


def _resolve_decision_column(decision: Any, names: tuple[str, ...]) -> str:
    name = names[resolve_indices(decision, names, "column")[0]]
    if str(decision) in names and name != str(decision):
        raise DataError(
            f"The decision {decision} could be the column of that name, or the column {name!r} at that position. "
            f"Give the name as text: '{decision}' or {name!r}."
        )
    return name


def _to_cells(column: Any) -> Any:
    if np.ma.is_masked(column):
        column = column.tolist()
    if is_array_like(column) and np.ndim(column) == 1:
        return np.asarray(column)
    if isinstance(column, Mapping) or not isinstance(reject_unordered(column, "A column"), Iterable):
        raise DataError(f"A column holds one value per row, so it cannot be {column!r:.60}. Give a list.")
    # Several decision columns act as one whose values are tuples.
    cells = np.asarray(column).tolist() if is_array_like(column) else column
    return [tuple(cell) if isinstance(cell, list) else cell for cell in cells]


def _transpose_rows(rows: Any) -> list[Any]:
    row_list = list(reject_unordered(rows, "The rows")) if isinstance(rows, Iterable) else [rows]
    for index, row in enumerate(row_list):
        if isinstance(row, str | Mapping | set | frozenset) or not isinstance(row, Sized):
            raise DataError(f"Row {index + 1} is {row!r}, not a list of cells. Give a list of rows or a data frame.")
        if len(row) != len(row_list[0]):
            raise DataError(f"Row {index + 1} has {len(row)} cells, but row 1 has {len(row_list[0])}. Make them equal.")
    return list(zip(*row_list, strict=True))


def encode_column(cells: Any, name: str) -> tuple[RowPartition, Sequence[Hashable]]:
    """Return ``cells`` encoded as small integers, and the value that each code represents."""
    values: Sequence[Hashable]
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf":
        cells = np.ascontiguousarray(cells)
        if cells.dtype.kind != "f" and (high := int(cells.max())) - (low := int(cells.min())) < 100:
            return RowPartition((cells - low).astype(np.uint8), high - low + 1), range(low, high + 1)
        distinct_values, codes = np.unique(cells, return_inverse=True)
        values = distinct_values.tolist()
    else:
        cell_list = cells.tolist() if isinstance(cells, np.ndarray) else cells
        try:
            code_by_value = {value: code for code, value in enumerate(dict.fromkeys(cell_list))}
        except TypeError:
            raise DataError(f"The column {name!r} holds lists or other unhashable values. Give scalar cells.") from None
        codes, values = (
            np.fromiter(map(code_by_value.__getitem__, cell_list), np.intp, len(cell_list)),
            tuple(code_by_value),
        )
    if missing_codes := [code for code, value in enumerate(values) if is_missing(value)]:
        raise DataError(
            f"Row {np.isin(codes, missing_codes).argmax() + 1} has no value in the column {name!r}. "
            "Fill the cell, drop the row, or write a word such as 'unknown' to make that a value of its own."
        )
    return RowPartition(codes.astype(np.min_scalar_type(-len(values))), len(values)), values
