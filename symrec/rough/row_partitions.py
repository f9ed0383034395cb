"""Partitions of rows, stored as one integer per row so that memory is linear in the table size."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np


class RowPartition(NamedTuple):
    """An encoded column or a partition of the rows: one integer code below ``size`` per row."""

    codes: np.ndarray
    size: int

    @classmethod
    def from_single_class(cls, length: int) -> Self:
        """Return the partition with all ``row_count`` rows in one class."""
        return cls(np.zeros(length, np.intp), 1)

    def compact_codes(self) -> RowPartition:
        """Return the same partition with consecutive codes."""
        if self.size > _compute_max_dense_size(len(self.codes)):
            used_codes, codes = np.unique(self.codes, return_inverse=True)
            return RowPartition(codes, len(used_codes))
        is_used = np.zeros(self.size, bool)
        is_used[self.codes] = True
        ranks = np.cumsum(is_used) - 1
        return RowPartition(ranks.take(self.codes), int(ranks[-1]) + 1)

    def intersect_with(self, other: RowPartition) -> RowPartition:
        """Return the common refinement of this partition and ``other``."""
        codes = np.multiply(self.codes, other.size, dtype=np.intp)
        codes += other.codes
        intersection = RowPartition(codes, self.size * other.size)
        return intersection.compact_codes() if intersection.size > _compute_max_dense_size(len(codes)) else intersection

    def find_mixed_classes(self, values: np.ndarray) -> np.ndarray:
        """Return, for each class, whether its rows have more than one distinct entry in ``values``."""
        representative_values = np.empty(self.size, values.dtype)
        representative_values[self.codes] = values
        is_mixed = np.zeros(self.size, bool)
        is_mixed[self.codes.compress(representative_values.take(self.codes) != values)] = True
        return is_mixed

    def compute_uniform_class_sizes(self, values: np.ndarray, min_value: int) -> np.ndarray:
        """Return the sizes of the classes on which ``values`` is constant and at least ``min_value``. Some may be 0."""
        low, span = int(values.min()), int(values.max()) - int(values.min()) + 1
        if self.size * span > 2 * len(values):
            is_counted = ~self.find_mixed_classes(values).take(self.codes) & (values >= min_value)
            return np.bincount(self.codes.compress(is_counted))
        # With few classes and values, a single count of (value, class) pairs is three times as fast.
        pairs = np.subtract(values, low, dtype=np.intp)
        pairs *= self.size
        pairs += self.codes
        counts = np.bincount(pairs, minlength=span * self.size).reshape(span, self.size)
        sizes = counts.sum(axis=0)
        return sizes.compress(counts[max(min_value - low, 0) :].max(axis=0, initial=0) == sizes)

    def to_classes(self) -> tuple[frozenset[int], ...]:
        """Return the rows of each class, in order of the classes' first rows."""
        members: dict[int, list[int]] = {}
        for row, code in enumerate(self.codes.tolist()):
            members.setdefault(code, []).append(row)
        return tuple(map(frozenset, members.values()))


def _compute_max_dense_size(row_count: int) -> int:
    """Return the number of codes up to which a dense lookup array is cheaper than sorting."""
    return 8 * row_count + 1024


class Conflicts(NamedTuple):
    """The rows whose class, under the columns applied so far, has mixed targets. Only these need further columns."""

    rows: np.ndarray
    partition: RowPartition
    targets: np.ndarray

    @classmethod
    def from_targets(cls, targets: np.ndarray) -> Conflicts:
        """Return the conflicts before any column is applied: every row, unless all ``targets`` are equal."""
        return cls(np.arange(len(targets)), RowPartition.from_single_class(len(targets)), targets).refine_by_columns(())

    @property
    def has_rows(self) -> bool:
        """Whether some pair of rows that must be discerned is still indiscernible."""
        return len(self.rows) > 0

    def split_by_column(self, column: RowPartition) -> RowPartition:
        """Return the partition of these rows after refinement by ``column``."""
        return self.partition.intersect_with(self._restrict_column(column))

    def refine_by_columns(self, columns: Iterable[RowPartition]) -> Conflicts:
        """Return the conflicts that remain after refinement by ``columns``."""
        conflicts = self
        for column in columns:
            if conflicts.partition.size * column.size > _compute_max_dense_size(len(conflicts.rows)):
                conflicts = conflicts._drop_resolved_rows()
            if not conflicts.has_rows:
                return conflicts
            conflicts = Conflicts(conflicts.rows, conflicts.split_by_column(column), conflicts.targets)
        return conflicts._drop_resolved_rows()

    def _restrict_column(self, column: RowPartition) -> RowPartition:
        return (
            column if len(self.rows) == len(column.codes) else RowPartition(column.codes.take(self.rows), column.size)
        )

    def _drop_resolved_rows(self) -> Conflicts:
        if not self.has_rows:
            return self
        is_mixed = self.partition.find_mixed_classes(self.targets)
        mixed_indices = np.flatnonzero(is_mixed.take(self.partition.codes))
        ranks = np.cumsum(is_mixed) - 1
        partition = RowPartition(ranks.take(self.partition.codes.take(mixed_indices)), int(ranks[-1]) + 1)
        return Conflicts(self.rows.take(mixed_indices), partition, self.targets.take(mixed_indices))
