"""The core, and one reduct by the heuristic of Zhong, Dong and Ohsuga. Neither compares rows pairwise."""

from collections.abc import Sequence
from typing import NamedTuple

from symrec.rough.decision_table import DecisionsLike, DecisionTable, RowsLike, to_decision_table
from symrec.rough.row_partitions import Conflicts, RowPartition


class ColumnGain(NamedTuple):
    """The number of rows that a column adds to the positive region, and the size of the largest class among them."""

    row_count: int
    max_class_size: int

    @property
    def score(self) -> int:
        """The heuristic score of the column."""
        return self.row_count * self.max_class_size


class GreedySelection(NamedTuple):
    """The trace of the heuristic: the core, each added column with the gains of all candidates, and the reduct."""

    core: frozenset[int]
    rounds: tuple[tuple[int, dict[int, ColumnGain]], ...]
    reduct: frozenset[int]


def core(rows: DecisionTable | RowsLike, decisions: DecisionsLike | None = None) -> frozenset[int]:
    """Return the columns that belong to every reduct.

    Parameters
    ----------
    rows
        A `DecisionTable`, a list of rows, an array, a data frame or a dict of columns.
    decisions
        One decision for each row, or the name or index of the column that holds them. Omit it for a `DecisionTable`.

    Returns
    -------
    frozenset[int]
        The column indices.

    Examples
    --------
    >>> core([[0, 0, 0], [1, 0, 0], [0, 1, 1]], ["no", "yes", "yes"])
    frozenset({0})
    """
    table = to_decision_table(rows, decisions)
    all_columns = range(len(table.columns))
    return frozenset(
        _find_indispensable_columns(table, Conflicts.from_targets(table.targets), all_columns, drop_redundant=False)
    )


def greedy_reduct(rows: DecisionTable | RowsLike, decisions: DecisionsLike | None = None) -> frozenset[int]:
    """Return one reduct, found by the greedy heuristic of Zhong, Dong and Ohsuga.

    Parameters
    ----------
    rows
        A `DecisionTable`, a list of rows, an array, a data frame or a dict of columns.
    decisions
        One decision for each row, or the name or index of the column that holds them. Omit it for a `DecisionTable`.

    Returns
    -------
    frozenset[int]
        The column indices. None of the columns is redundant, but another reduct may be smaller.

    Examples
    --------
    >>> greedy_reduct([[0, 0, 0], [1, 0, 0], [0, 1, 1]], ["no", "yes", "yes"])
    frozenset({0, 1})
    """
    return select_greedy_reduct(to_decision_table(rows, decisions)).reduct


def select_greedy_reduct(table: DecisionTable) -> GreedySelection:
    """Starting from the core, add the best column until no conflict remains, then drop redundant columns."""
    core_columns = core(table)
    conflicts = core_conflicts = Conflicts.from_targets(table.targets).refine_by_columns(
        table.encoded_columns[c] for c in core_columns
    )
    unused_columns = [column for column in range(len(table.columns)) if column not in core_columns]
    rounds = []
    while conflicts.has_rows:
        gains = {column: _compute_gain(conflicts, table.encoded_columns[column]) for column in unused_columns}
        best_column = max(unused_columns, key=lambda column: gains[column].score)
        rounds.append((best_column, gains))
        unused_columns.remove(best_column)
        conflicts = conflicts.refine_by_columns([table.encoded_columns[best_column]])
    retained_columns = _find_indispensable_columns(
        table, core_conflicts, [column for column, _ in rounds], drop_redundant=True
    )
    return GreedySelection(core_columns, tuple(rounds), core_columns.union(retained_columns))


def _compute_gain(conflicts: Conflicts, column: RowPartition) -> ColumnGain:
    partition = conflicts.split_by_column(column)
    # Rows with the target -1 can never enter the positive region.
    sizes = partition.compute_uniform_class_sizes(conflicts.targets, min_value=0)
    return ColumnGain(int(sizes.sum()), int(sizes.max(initial=0)))


def _find_indispensable_columns(
    table: DecisionTable, conflicts: Conflicts, columns: Sequence[int], *, drop_redundant: bool
) -> list[int]:
    """Return the ``columns`` without which a conflict remains.

    With ``drop_redundant``, each redundant column is removed before the next is tested. Divide and conquer shares the
    work of omitting each column in turn: m log m splits instead of m².
    """
    if not conflicts.has_rows:
        return []
    if len(columns) == 1:
        return list(columns)
    first_half, second_half = columns[: len(columns) // 2], columns[len(columns) // 2 :]
    indispensable = _find_indispensable_columns(
        table,
        conflicts.refine_by_columns(table.encoded_columns[c] for c in second_half),
        first_half,
        drop_redundant=drop_redundant,
    )
    retained_columns = indispensable if drop_redundant else first_half
    return indispensable + _find_indispensable_columns(
        table,
        conflicts.refine_by_columns(table.encoded_columns[c] for c in retained_columns),
        second_half,
        drop_redundant=drop_redundant,
    )
