"""Indiscernibility classes, lower and upper approximations, and the degree of dependency."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import sympy as sp

from symrec.core.derivation import Derivation, Step, Table, make_sentence, make_step
from symrec.core.immutable import Immutable
from symrec.core.threads import lazy
from symrec.data.named_sets import MAX_LISTED_ITEMS, format_set, format_sets, resolve_indices
from symrec.rough.decision_table import Columns, DecisionsLike, DecisionTable, RowsLike, to_decision_table

_KINDS = {
    (True, True): "roughly definable",
    (True, False): "externally undefinable",
    (False, True): "internally undefinable",
    (False, False): "totally undefinable",
}
"""Keyed by whether the lower approximation is non-empty, and whether the outside region is non-empty."""


def indiscernibility(rows: DecisionTable | RowsLike, columns: Columns = None) -> tuple[frozenset[int], ...]:
    """Return the equivalence classes of the rows that agree on some columns.

    Parameters
    ----------
    rows
        A `DecisionTable`, a list of rows, an array, a data frame or a dict of columns.
    columns
        The columns to use, by index or name. The default is all columns.

    Returns
    -------
    tuple[frozenset[int], ...]
        The row indices of each class, in the order of their first rows.

    Examples
    --------
    >>> indiscernibility([["a", 1], ["b", 1], ["a", 2]], columns=[0])
    (frozenset({0, 2}), frozenset({1}))
    """
    return to_decision_table(rows).compute_partition(columns).to_classes()


def positive_region(
    rows: DecisionTable | RowsLike, decisions: DecisionsLike | None = None, columns: Columns = None
) -> frozenset[int]:
    """Return the rows whose decision is determined by some columns.

    Parameters
    ----------
    rows
        A `DecisionTable`, a list of rows, an array, a data frame or a dict of columns.
    decisions
        One decision for each row, or the name or index of the column that holds them. Omit it for a `DecisionTable`.
    columns
        The columns to use, by index or name. The default is all columns.

    Returns
    -------
    frozenset[int]
        The indices of the rows whose equivalence class has only one decision.

    Examples
    --------
    >>> positive_region([["a"], ["a"], ["b"]], ["no", "yes", "yes"])
    frozenset({2})
    """
    table = to_decision_table(rows, decisions)
    return frozenset(np.delete(np.arange(len(table)), table.find_conflicts(columns).rows).tolist())


def dependency(
    rows: DecisionTable | RowsLike, decisions: DecisionsLike | None = None, columns: Columns = None
) -> sp.Rational:
    """Return the degree to which the decision depends on some columns.

    Parameters
    ----------
    rows
        A `DecisionTable`, a list of rows, an array, a data frame or a dict of columns.
    decisions
        One decision for each row, or the name or index of the column that holds them. Omit it for a `DecisionTable`.
    columns
        The columns to use, by index or name. The default is all columns.

    Returns
    -------
    sympy.Rational
        The fraction of the rows in the positive region. It is 1 if and only if `columns` determine the decision.

    Examples
    --------
    >>> dependency([["a"], ["a"], ["b"]], ["no", "yes", "yes"])
    1/3
    """
    table = to_decision_table(rows, decisions)
    return sp.Rational(len(table) - len(table.find_conflicts(columns).rows), len(table))


class Approximation(Immutable):
    """The approximation of a set of rows by equivalence classes, as `approximate` returns it.

    Attributes
    ----------
    table
        The `DecisionTable`.
    columns
        The indices of the columns that define the classes.
    objects
        The indices of the rows in the set.

    Examples
    --------
    >>> approximate([["a"], ["a"], ["b"], ["c"]], {1, 2}).boundary
    frozenset({0, 1})
    """

    def __init__(self, table: DecisionTable, objects: Iterable[int | str], columns: Columns = None) -> None:
        self.table = table
        self.columns = table.resolve_columns(columns)
        self.objects = frozenset(resolve_indices(objects, table.objects, "object"))
        self._classes = table.compute_partition(self.columns)
        codes = self._classes.codes
        self._class_sizes = np.bincount(codes)[codes]
        self._overlap_counts = np.bincount(codes[sorted(self.objects)], minlength=self._classes.size)[codes]

    @lazy
    def lower(self) -> frozenset[int]:
        """The rows whose equivalence class is a subset of the set."""
        return _to_index_set(self._overlap_counts == self._class_sizes)

    @lazy
    def upper(self) -> frozenset[int]:
        """The rows whose equivalence class intersects the set."""
        return _to_index_set(self._overlap_counts > 0)

    @property
    def boundary(self) -> frozenset[int]:
        """The rows in the upper approximation but not in the lower."""
        return self.upper - self.lower

    @lazy
    def outside(self) -> frozenset[int]:
        """The rows outside the upper approximation."""
        return _to_index_set(self._overlap_counts == 0)

    @property
    def accuracy(self) -> sp.Rational:
        """The size of the lower approximation over that of the upper; 1 for the empty set."""
        return sp.Rational(len(self.lower), len(self.upper)) if self.upper else sp.S.One

    @property
    def is_crisp(self) -> bool:
        """Whether the columns describe the set exactly."""
        return self.lower == self.upper

    @property
    def kind(self) -> str:
        """One of the four kinds of rough set, or "definable" when the boundary is empty."""
        return "definable" if self.is_crisp else _KINDS[bool(self.lower), bool(self.outside)]

    @lazy
    def membership(self) -> tuple[sp.Rational, ...]:
        """For each row, the fraction of its equivalence class that lies in the set."""
        return tuple(map(sp.Rational, self._overlap_counts.tolist(), self._class_sizes.tolist(), strict=True))

    @property
    def summary(self) -> dict[str, Any]:
        """The results, with rows by name."""
        regions = {"lower": self.lower, "upper": self.upper, "boundary": self.boundary, "outside": self.outside}
        named_regions = {key: [self.table.objects[row] for row in sorted(rows)] for key, rows in regions.items()}
        return {**named_regions, "accuracy": self.accuracy, "kind": self.kind}

    @property
    def derivation(self) -> Derivation:
        """The derivation steps, from the equivalence classes to the approximations."""
        return Derivation(self._iterate_steps)

    def _iterate_steps(self) -> Iterator[Step]:
        names, classes = self.table.objects, self._classes.to_classes()
        yield make_step(
            "Compare each class with the set",
            f"The set is X = {format_set(self.objects, names)}, "
            f"and B = {format_set(self.columns, self.table.columns)}.",
            Table(
                ("Class of B", "Part in X", "Membership"),
                [(format_set(c, names), format_set(c & self.objects, names), self.membership[min(c)]) for c in classes],
            )
            if len(classes) <= MAX_LISTED_ITEMS
            else f"The classes of B are {format_sets(classes, names)}.",
        )
        yield make_step(
            "Approximate the set",
            f"Lower approximation, the classes inside X: {format_set(self.lower, names)}.",
            f"Upper approximation, the classes that meet X: {format_set(self.upper, names)}.",
            f"Boundary: {format_set(self.boundary, names)}. Outside: {format_set(self.outside, names)}.",
            make_sentence("The accuracy |lower|/|upper| is ", self.accuracy, f", and X is {self.kind}."),
        )

    def __repr__(self) -> str:
        sizes = f"{len(self.lower)} objects surely and {len(self.upper)} possibly in the set"
        return f"<approximation: {sizes}; accuracy {self.accuracy}, {self.kind}>"


def approximate(rows: DecisionTable | RowsLike, objects: Iterable[int | str], columns: Columns = None) -> Approximation:
    """Return the lower and upper approximations of a set of rows.

    Parameters
    ----------
    rows
        A `DecisionTable`, a list of rows, an array, a data frame or a dict of columns.
    objects
        The rows of the set, by index or name.
    columns
        The columns to use, by index or name. The default is all columns.

    Returns
    -------
    Approximation
        The approximations, the boundary and the accuracy.

    Examples
    --------
    >>> approximate([["a"], ["a"], ["b"], ["c"]], {1, 2})
    <approximation: 1 objects surely and 3 possibly in the set; accuracy 1/3, roughly definable>
    """
    return Approximation(to_decision_table(rows), objects, columns)


def _to_index_set(is_member: np.ndarray) -> frozenset[int]:
    return frozenset(np.flatnonzero(is_member).tolist())
