"""The discernibility matrix and its Boolean function, for tables small enough to compare every pair of rows."""

from collections.abc import Iterable, Iterator

import numpy as np
import sympy as sp

from symrec.core.derivation import Derivation, Step, Table, make_step
from symrec.core.errors import LimitError
from symrec.core.immutable import Immutable
from symrec.core.threads import lazy
from symrec.data.named_sets import format_set
from symrec.rough.decision_table import DecisionsLike, DecisionTable, RowsLike, to_decision_table

MAX_OBJECTS = 500
MAX_TABULATED_SIZE = 16
"""The maximum number of objects for which the derivation shows the matrix."""


class Discernibility(Immutable):
    """The columns that discern each pair of rows, as `discernibility` returns them.

    Attributes
    ----------
    table
        The `DecisionTable`.

    Examples
    --------
    >>> discernibility([[0, 0, 0], [1, 0, 0], [0, 1, 1]], ["no", "yes", "yes"]).clauses
    (frozenset({0}), frozenset({1, 2}))
    """

    def __init__(self, table: DecisionTable) -> None:
        if len(table) > MAX_OBJECTS:
            raise LimitError(
                f"The discernibility matrix is built for at most {MAX_OBJECTS} rows, not {len(table)}. "
                "reducts() and core() do not need it and have no size limit."
            )
        self.table = table

    @lazy
    def matrix(self) -> tuple[tuple[frozenset[int], ...], ...]:
        """``matrix[i][j]`` holds the columns on which rows i and j differ, or none if they need not be discerned."""
        codes, targets = np.column_stack([column.codes for column in self.table.encoded_columns]), self.table.targets
        rows = ((codes != row) & (targets != target)[:, None] for row, target in zip(codes, targets, strict=True))
        return tuple(tuple(frozenset(np.flatnonzero(pair).tolist()) for pair in row) for row in rows)

    @lazy
    def clauses(self) -> tuple[frozenset[int], ...]:
        """The minimal entries under inclusion, shortest first. The others are absorbed in the function."""
        minimal_entries: list[frozenset[int]] = []
        for entry in sorted({entry for row in self.matrix for entry in row if entry}, key=compute_size_sort_key):
            if not any(map(entry.issuperset, minimal_entries)):
                minimal_entries.append(entry)
        return tuple(minimal_entries)

    @lazy
    def symbols(self) -> tuple[sp.Symbol, ...]:
        """A Boolean variable for each column, with its name."""
        return tuple(map(sp.Symbol, self.table.columns))

    @lazy
    def function(self) -> sp.logic.boolalg.Boolean:
        """The AND over the entries of the OR of their columns, after absorption. Its prime implicants are reducts."""
        return sp.And(*(sp.Or(*(self.symbols[column] for column in clause)) for clause in self.clauses))

    @property
    def derivation(self) -> Derivation:
        """The matrix and the function."""
        return Derivation(self._iterate_steps)

    def _iterate_steps(self) -> Iterator[Step]:
        table = self.table
        if len(table) <= MAX_TABULATED_SIZE:
            pair_description = (
                "each pair of objects"
                if table.encoded_decisions is None
                else "each pair with different decisions, if both are in the positive region, and for each pair with "
                "just one object in it"
            )
            rows = [
                (table.objects[i], *(format_set(e, table.columns) if j < i else "" for j, e in enumerate(row[:-1])))
                for i, row in enumerate(self.matrix)
            ]
            yield make_step(
                "Write the discernibility matrix",
                f"For {pair_description}, list the attributes on which the two differ.",
                Table(("", *table.objects[:-1]), rows[1:]),
            )
        conjunction = " ∧ ".join(format_clause(clause, table, "∨") for clause in self.clauses)
        yield make_step(
            "Form the discernibility function",
            "Take the AND over the entries of the OR of their attributes. An entry that holds another is absorbed.",
            f"f = {conjunction or 'true'}",
        )


def discernibility(rows: DecisionTable | RowsLike, decisions: DecisionsLike | None = None) -> Discernibility:
    """Return the discernibility matrix and function of a table.

    Parameters
    ----------
    rows
        A `DecisionTable`, a list of rows, an array, a data frame or a dict of columns.
    decisions
        One decision for each row, or the name or index of the column that holds them. Omit it for a `DecisionTable`.

    Returns
    -------
    Discernibility
        The matrix, its minimal entries and the Boolean function.

    Raises
    ------
    LimitError
        If the table has more than 500 rows.

    Examples
    --------
    >>> discernibility([[0, 0, 0], [1, 0, 0], [0, 1, 1]], ["no", "yes", "yes"]).function
    a1 & (a2 | a3)
    """
    return Discernibility(to_decision_table(rows, decisions))


def compute_size_sort_key(columns: frozenset[int]) -> tuple[int, list[int]]:
    """Return a key that sorts sets by size, then by their members."""
    return len(columns), sorted(columns)


def format_clause(columns: Iterable[int], table: DecisionTable, operator: str) -> str:
    """Join the names of ``columns`` with the logical ``operator``, in parentheses if there is more than one."""
    names = [table.columns[column] for column in sorted(columns)]
    return names[0] if len(names) == 1 else f"({f' {operator} '.join(names)})"
