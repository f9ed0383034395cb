"""Lazy enumeration of all reducts.

Reducts are the minimal hitting sets of the entries of the discernibility matrix, and are enumerated by the depth-first
search of Murakami and Uno. The matrix is never built. The search stores a few entries, tests each candidate on the
table, and learns further entries from the rows that the candidate does not discern, as Birnick et al. do for database
keys. Sets of columns and of entries are integer bitmasks.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from symrec.rough.decision_table import DecisionsLike, DecisionTable, RowsLike, to_decision_table
from symrec.rough.greedy import GreedySelection, select_greedy_reduct
from symrec.rough.row_partitions import Conflicts

_MAX_SAMPLED_PAIRS = 256
_MAX_LEARNED_ENTRIES = 8
_MAX_COMPARED_ENTRIES = 64


def reducts(rows: DecisionTable | RowsLike, decisions: DecisionsLike | None = None) -> Iterator[frozenset[int]]:
    """Enumerate all reducts of a table lazily.

    With decisions, a reduct is a minimal set of columns with the same positive region as all columns. Without
    decisions, it is a minimal set with the same equivalence classes.

    Parameters
    ----------
    rows
        A `DecisionTable`, a list of rows, an array, a data frame or a dict of columns.
    decisions
        One decision for each row, or the name or index of the column that holds them. Omit it for a `DecisionTable`.

    Returns
    -------
    Iterator[frozenset[int]]
        Each reduct once, as a set of column indices. The first is that of `greedy_reduct`.

    Examples
    --------
    >>> [sorted(reduct) for reduct in reducts([[0, 0, 0], [1, 0, 0], [0, 1, 1]], ["no", "yes", "yes"])]
    [[0, 1], [0, 2]]
    """
    table = to_decision_table(rows, decisions)
    return (reduct for reduct in ReductSearch(table, select_greedy_reduct(table)).iterate_steps() if reduct is not None)


class _Node(NamedTuple):
    selected_columns: tuple[int, ...]
    candidate_mask: int
    """The columns that may still be added."""
    hit_mask: int
    """The entries that contain a selected column."""
    hit_once_mask: int


class ReductSearch:
    """The reduct search on one table. ``cost`` counts the work so far, in units of about a microsecond."""

    def __init__(self, table: DecisionTable, selection: GreedySelection) -> None:
        self._table, self._selection = table, selection
        self._entries: list[int] = []
        self._entry_masks_by_column = [0] * len(table.columns)
        self._path: list[tuple[int, Conflicts]] = []
        self.cost = 0

    def iterate_steps(self) -> Iterator[frozenset[int] | None]:
        """Yield each reduct, and None for each step that finds none, so that the caller can stop at any time."""
        core, initial_reduct = self._selection.core, self._selection.reduct
        yield initial_reduct
        conflicts = Conflicts.from_targets(self._table.targets).refine_by_columns(
            self._table.encoded_columns[c] for c in core
        )
        self._path = [(-1, conflicts)]
        stack = [iter([_Node((), (1 << len(self._table.columns)) - 1, 0, 0)])]
        while stack:
            if (node := next(stack[-1], None)) is None:
                stack.pop()
            elif self._find_unhit_entries(node) or self._learn_missed_entries(node.selected_columns):
                stack.append(self._iterate_children(node))
                yield None
            elif (reduct := core.union(node.selected_columns)) != initial_reduct:
                yield reduct

    def _find_unhit_entries(self, node: _Node) -> int:
        return ((1 << len(self._entries)) - 1) & ~node.hit_mask

    def _iterate_children(self, node: _Node) -> Iterator[_Node]:
        unhit_entries = islice(_iterate_set_bits(self._find_unhit_entries(node)), _MAX_COMPARED_ENTRIES)
        branch_mask = min((self._entries[entry] & node.candidate_mask for entry in unhit_entries), key=int.bit_count)
        candidate_mask = node.candidate_mask & ~branch_mask
        self.cost += (10 + branch_mask.bit_count()) * (1 + len(self._entries) // 2000)
        for column in _iterate_set_bits(branch_mask):
            entry_mask = self._entry_masks_by_column[column]
            hit_once_mask = (node.hit_once_mask & ~entry_mask) | (entry_mask & ~node.hit_mask)
            # A selected column that is not the only hit of any entry is redundant here and in every superset.
            if all(
                self._entry_masks_by_column[selected_column] & hit_once_mask
                for selected_column in node.selected_columns
            ):
                yield _Node((*node.selected_columns, column), candidate_mask, node.hit_mask | entry_mask, hit_once_mask)
            candidate_mask |= 1 << column

    def _learn_missed_entries(self, selected_columns: tuple[int, ...]) -> bool:
        """Return whether ``selected_columns`` leave conflicts, and if so store the shortest entries that they miss."""
        conflicts = self._compute_conflicts(selected_columns)
        if not conflicts.has_rows:
            return False
        representatives = np.empty(conflicts.partition.size, np.intp)
        representatives[conflicts.partition.codes] = np.arange(len(conflicts.rows))
        row_representatives = representatives[conflicts.partition.codes]
        conflicting_indices = np.flatnonzero(conflicts.targets != conflicts.targets[row_representatives])
        conflicting_indices = conflicting_indices[:: 1 + len(conflicting_indices) // _MAX_SAMPLED_PAIRS]
        first_rows, second_rows = (
            conflicts.rows[conflicting_indices],
            conflicts.rows[row_representatives[conflicting_indices]],
        )
        differs = np.array(
            [column.codes[first_rows] != column.codes[second_rows] for column in self._table.encoded_columns]
        ).T
        self.cost += 3 * len(self._table.columns) + len(conflicting_indices)
        for entry in sorted(set(_pack_bitmasks(differs)), key=lambda e: (e.bit_count(), e))[:_MAX_LEARNED_ENTRIES]:
            for column in _iterate_set_bits(entry):
                self._entry_masks_by_column[column] |= 1 << len(self._entries)
            self._entries.append(entry)
        return True

    def _compute_conflicts(self, selected_columns: tuple[int, ...]) -> Conflicts:
        # Successive candidates differ in their last columns, so the splits by the common prefix are cached.
        for depth, column in enumerate(selected_columns, start=1):
            if depth == len(self._path) or self._path[depth][0] != column:
                parent_conflicts = self._path[depth - 1][1]
                self._path[depth:] = [
                    (column, parent_conflicts.refine_by_columns([self._table.encoded_columns[column]]))
                ]
                self.cost += 20 + len(parent_conflicts.rows) // 64
        return self._path[len(selected_columns)][1]


def _pack_bitmasks(rows: np.ndarray) -> list[int]:
    """Return each row of the Boolean array ``rows`` as an integer bitmask."""
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(rows, axis=1, bitorder="little")]


def _iterate_set_bits(mask: int) -> Iterator[int]:
    while mask:
        lowest_bit = mask & -mask
        yield lowest_bit.bit_length() - 1
        mask ^= lowest_bit
