"""The if-then decision rules induced by a set of columns, usually a reduct."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symrec.rough.decision_table import Columns, DecisionsLike, DecisionTable, RowsLike, to_decision_table
from symrec.rough.greedy import greedy_reduct
from symrec.rough.row_partitions import RowPartition


@dataclass(frozen=True)
class IfThen:
    """An if-then decision rule, as `rules` returns it.

    Attributes
    ----------
    conditions
        Pairs of a column name and its required value.
    decision
        The decision that the rule predicts.
    support
        The number of rows that satisfy the conditions and have the decision.
    matches
        The number of rows that satisfy the conditions.

    Examples
    --------
    >>> IfThen((("Weight", "light"),), "none", 2, 3).certainty
    2/3
    """

    conditions: tuple[tuple[str, Hashable], ...]
    decision: Hashable
    support: int
    matches: int

    @property
    def certainty(self) -> sp.Rational:
        """The fraction of the matching rows that have the decision: 1 in the positive region."""
        return sp.Rational(self.support, self.matches)

    @property
    def premise(self) -> str:
        """The conditions as text."""
        return " and ".join(f"{name} = {value}" for name, value in self.conditions) or "anything"

    def __repr__(self) -> str:
        return f"if {self.premise} then {self.decision} ({self.support} of {self.matches})"


def rules(
    rows: DecisionTable | RowsLike, decisions: DecisionsLike | None = None, columns: Columns = None
) -> tuple[IfThen, ...]:
    """Return the if-then rules that some columns induce.

    Parameters
    ----------
    rows
        A `DecisionTable`, a list of rows, an array, a data frame or a dict of columns.
    decisions
        One decision for each row, or the name or index of the column that holds them. Omit it for a `DecisionTable`.
    columns
        The columns of the conditions, by index or name. The default is the greedy reduct.

    Returns
    -------
    tuple[IfThen, ...]
        One rule for each equivalence class and decision in it: certain rules first, then by descending support.

    Examples
    --------
    >>> rules([["light", 1], ["light", 2], ["heavy", 2]], ["none", "none", "burnt"])
    (if a1 = light then none (2 of 2), if a1 = heavy then burnt (1 of 1))
    """
    table = to_decision_table(rows, decisions)
    return build_top_rules(table, greedy_reduct(table) if columns is None else columns, len(table))[0]


def build_top_rules(table: DecisionTable, columns: Columns, max_count: int) -> tuple[tuple[IfThen, ...], int]:
    """Return the first ``max_count`` rules and the total number of rules."""
    decision_column, column_indices = (
        RowPartition(table.decision_codes, len(table.decision_values)),
        table.resolve_columns(columns),
    )
    classes = table.compute_partition(column_indices)
    _, first_rows, supports = np.unique(
        classes.intersect_with(decision_column).codes, return_index=True, return_counts=True
    )
    matches = np.bincount(classes.codes)[classes.codes[first_rows]]
    order = np.lexsort((first_rows, -supports, supports < matches))[:max_count]
    first_rows = first_rows[order]
    cells = [[(table.columns[column], value) for value in table.cells(column, first_rows)] for column in column_indices]
    conditions = zip(*cells, strict=True) if cells else [()] * len(first_rows)
    outcomes = [table.decision_values[code] for code in decision_column.codes[first_rows].tolist()]
    top_rules = map(IfThen, conditions, outcomes, supports[order].tolist(), matches[order].tolist(), strict=True)
    return tuple(top_rules), len(supports)
