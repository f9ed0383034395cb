"""Discretisation of numeric columns into intervals, since rough sets compare cells only for equality."""

import numbers
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from symrec.core.count_validation import validate_count
from symrec.core.derivation import Derivation, Step, Table, make_step
from symrec.core.errors import DataError, LimitError, ModelError, validate_choice
from symrec.core.immutable import Immutable
from symrec.data.named_sets import format_truncated_list, resolve_indices
from symrec.rough.decision_table import (
    Columns,
    DecisionsLike,
    DecisionTable,
    RowsLike,
    encode_column,
    get_column_keys,
    parse_columns,
)

DEFAULT_BINS = 3
MAX_BINS = 10_000
METHODS = {
    "frequency": "into intervals with nearly equal counts",
    "width": "into intervals of equal width",
    "entropy": "where that lowers the entropy of the decision by more than the cut costs to describe",
}


class Discretisation(Immutable):
    """The result of `discretise`.

    Attributes
    ----------
    cuts
        The ascending cut points of each discretised column, by its name.
    method
        The method that selected the cuts.
    table
        The `DecisionTable` with intervals in place of numbers.

    Examples
    --------
    >>> discretise([[1.0], [2.0], [4.0], [8.0]], bins=2).apply([[0.5], [5.0], [9.0]])
    <decision table: 3 objects by a1>
    """

    def __init__(self, cuts: dict[str, tuple[float, ...]], method: str, table: DecisionTable) -> None:
        self.cuts, self.method, self.table = cuts, method, table

    def apply(self, rows: RowsLike, decisions: DecisionsLike | None = None) -> DecisionTable:
        """Discretise other ``rows`` with the same columns at the same cut points."""
        is_named = get_column_keys(rows) is not None
        cells_by_name, decision_cells, decision_name = parse_columns(
            rows, decisions, None if is_named else self.table.columns
        )
        resolve_indices(self.cuts, tuple(cells_by_name), "column")
        return _build_discretised_table(cells_by_name, decision_cells, decision_name, self.cuts, None)

    @property
    def derivation(self) -> Derivation:
        """The cuts."""
        return Derivation(self._iterate_steps)

    def _iterate_steps(self) -> Iterator[Step]:
        rows = [
            (name, format_truncated_list(map(_format_number, cuts), len(cuts)) or "none")
            for name, cuts in self.cuts.items()
        ]
        description = f"Cut each numeric column {METHODS[self.method]}. A value on a cut belongs to the interval above."
        yield make_step("Discretise", description, Table(("Column", "Cuts"), rows))


def discretise(
    rows: RowsLike,
    decisions: DecisionsLike | None = None,
    *,
    method: Literal["frequency", "width", "entropy"] = "frequency",
    bins: int | None = None,
    only: Columns = None,
    columns: Sequence[str] | None = None,
    objects: Sequence[str] | None = None,
) -> Discretisation:
    """Replace the numbers in a table by intervals.

    A value on a cut belongs to the interval above it.

    Parameters
    ----------
    rows
        A list of rows, an array, a data frame or a dict of columns.
    decisions
        One decision for each row, or the name or index of the column that holds them.
    method
        `"frequency"` gives intervals with nearly equal counts, and `"width"` intervals of equal width. `"entropy"` cuts
        where that lowers the entropy of the decision by more than the description length of the cut.
    bins
        The number of intervals in each column. It must be omitted for `"entropy"`.
    only
        The columns to discretise, by index or name. The default is all numeric columns.
    columns
        The names of the columns. The default is those of a data frame or dict, or else `a1`, `a2`, …
    objects
        The names of the rows. The default is `x1`, `x2`, …

    Returns
    -------
    Discretisation
        The cuts and the discretised table.

    Examples
    --------
    >>> discretise([[1.0], [2.0], [4.0], [8.0]], bins=2).cuts
    {'a1': (3.0,)}
    """
    validate_choice(method, METHODS, "method of discretisation")
    cells_by_name, decision_cells, decision_name = parse_columns(rows, decisions, columns)
    find_cuts = _select_cut_finder(method, bins, decision_cells, decision_name)
    names = tuple(cells_by_name)
    if only is None:
        numeric_names = [name for name in names if _is_numeric(cells_by_name[name])]
    else:
        numeric_names = [names[column] for column in resolve_indices(only, names, "column")]
    cuts = {name: tuple(sorted(set(find_cuts(_to_finite_floats(cells_by_name[name], name))))) for name in numeric_names}
    return Discretisation(
        cuts, method, _build_discretised_table(cells_by_name, decision_cells, decision_name, cuts, objects)
    )


def _select_cut_finder(
    method: str, bins: int | None, decision_cells: Any, decision_name: str
) -> Callable[[np.ndarray], Iterator[float]]:
    """Validate the options, and return the function that finds the cut points of one column."""
    if method == "entropy":
        if decision_cells is None or bins is not None:
            raise ModelError("The method 'entropy' needs decisions, and chooses the number of bins itself.")
        codes = encode_column(decision_cells, decision_name)[0].compact_codes().codes
        return lambda values: _find_entropy_cuts(values, codes)
    bin_count = validate_count(DEFAULT_BINS if bins is None else bins, "bins", 2)
    if bin_count > MAX_BINS:
        raise LimitError(f"A column is cut into at most {MAX_BINS} intervals, not {bin_count}.")
    return lambda values: (_find_equal_width_cuts if method == "width" else _find_equal_frequency_cuts)(
        values, bin_count
    )


def _is_numeric(cells: Any) -> bool:
    if isinstance(cells, np.ndarray) and cells.dtype.kind != "O":
        return cells.dtype.kind in "iuf"
    return all(issubclass(cell_type, numbers.Real) and cell_type is not bool for cell_type in set(map(type, cells)))


def _to_finite_floats(cells: Any, name: str) -> np.ndarray:
    try:
        values = np.asarray(cells, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"The column {name!r} cannot be cut into intervals, as it is not all numbers: {error}."
        ) from None
    if not (is_finite := np.isfinite(values)).all():
        raise DataError(
            f"Row {is_finite.argmin() + 1} has no finite number in the column {name!r}. Fill it or drop it."
        )
    return values


def _interpolate_cut(low: float, high: float, fraction: Fraction = Fraction(1, 2)) -> float:
    """Return the point at ``fraction`` of the way from ``low`` to ``high``.

    It is computed from the shortest decimal representations, so that a third of the way from 0 to 0.9 is exactly 0.3.
    """
    start, end = Fraction(repr(float(low))), Fraction(repr(float(high)))
    return max(float(start + fraction * (end - start)), float(np.nextafter(low, high)))


def _find_equal_width_cuts(values: np.ndarray, bins: int) -> Iterator[float]:
    low, high = values.min(), values.max()
    return (_interpolate_cut(low, high, Fraction(index, bins)) for index in range(1, bins) if low < high)


def _find_equal_frequency_cuts(values: np.ndarray, bins: int) -> Iterator[float]:
    distinct_values, counts = np.unique(values, return_counts=True)
    cumulative_counts = np.cumsum(counts)[:-1]
    # Equal values stay together, so each cut is placed at the split whose cumulative count is nearest its target.
    target_counts = np.arange(1, bins) * len(values) / bins
    split_indices = (
        np.unique(np.searchsorted((cumulative_counts[:-1] + cumulative_counts[1:]) / 2, target_counts))
        if len(cumulative_counts)
        else ()
    )
    return (
        _interpolate_cut(distinct_values[split_index], distinct_values[split_index + 1])
        for split_index in split_indices
    )


def _find_entropy_cuts(values: np.ndarray, decisions: np.ndarray) -> Iterator[float]:
    """Yield the cuts of Fayyad and Irani's recursive splitting, stopped by their minimum description length test."""
    order = np.argsort(values, kind="stable")
    pending = [(values[order], decisions[order])]
    while pending:
        values, decisions = pending.pop()
        count, split_indices = len(values), np.flatnonzero(values[1:] > values[:-1]) + 1
        if not len(split_indices):
            continue
        prefix_information, suffix_information = (
            _compute_prefix_information(decisions),
            _compute_prefix_information(decisions[::-1])[::-1],
        )
        split_index = split_indices[np.argmin(prefix_information[split_indices] + suffix_information[split_indices])]
        class_count, low_class_count, high_class_count = (
            len(np.unique(part)) for part in (decisions, decisions[:split_index], decisions[split_index:])
        )
        entropies = (
            class_count * prefix_information[-1] / count
            - low_class_count * prefix_information[split_index] / split_index
            - high_class_count * suffix_information[split_index] / (count - split_index)
        )
        cost = np.log2(count - 1) + class_count * np.log2(3) + np.log2(1 - 2 * 3.0**-class_count) - entropies
        if (
            class_count > 1
            and prefix_information[-1] - prefix_information[split_index] - suffix_information[split_index] > cost
        ):
            yield _interpolate_cut(values[split_index - 1], values[split_index])
            pending += [
                (values[:split_index], decisions[:split_index]),
                (values[split_index:], decisions[split_index:]),
            ]


def _compute_prefix_information(decisions: np.ndarray) -> np.ndarray:
    """Return, for each k, k times the entropy in bits of ``decisions[:k]``."""
    lengths = np.arange(len(decisions) + 1)
    k_log_k = lengths * np.log2(np.maximum(lengths, 1))
    order = np.argsort(decisions, kind="stable")
    earlier_occurrences = np.empty(len(decisions), np.intp)
    earlier_occurrences[order] = lengths[:-1] - np.searchsorted(decisions[order], decisions[order])
    return k_log_k - np.append(0, np.cumsum(np.diff(k_log_k)[earlier_occurrences]))


def _build_discretised_table(
    cells_by_name: dict[str, Any],
    decision_cells: Any,
    decision_name: str,
    cuts: dict[str, tuple[float, ...]],
    objects: Sequence[str] | None,
) -> DecisionTable:
    columns = dict(cells_by_name)
    for name, cut_points in cuts.items():
        endpoints = ["-∞", *map(_format_number, cut_points), "∞"]
        intervals = [
            f"{'[' if index else '('}{endpoints[index]}, {endpoints[index + 1]})" for index in range(len(endpoints) - 1)
        ]
        columns[name] = np.array(intervals, object)[
            np.searchsorted(cut_points, _to_finite_floats(cells_by_name[name], name), side="right")
        ]
    if decision_cells is None or decision_name in columns:
        return DecisionTable(columns, decision_cells, objects=objects)
    return DecisionTable({**columns, decision_name: decision_cells}, decision_name, objects=objects)


def _format_number(value: float) -> str:
    return repr(value).removesuffix(".0")
