"""An adaptive subdivision of the plane that isolates the boundaries of a rule.

A cell is *uniform* if no sign test changes within it. It is *simple* if one test does, and that function is strictly
monotone in y with a level curve of bounded slope: a vertical line then crosses the boundary at most once. Any other
cell is *unresolved*, and is split until its probability is small enough to be added to the error bound.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symrec.risk.methods.bivariate import interval_arithmetic as iv
from symrec.risk.methods.bivariate.comparators import Comparator
from symrec.risk.methods.bivariate.factorization import ConditionalFactorization, compute_grid
from symrec.risk.methods.bivariate.interval_arithmetic import CENTRE, DY

_MAX_SLOPE = 8
"""The steepest boundary in a simple cell, in cell heights per cell width."""
_MAX_EXTENT = 4
"""The largest extent of a simple cell, as ``ConditionalFactorization.measure_cells`` defines it."""
_PANEL_WIDTH = 8
"""The widest panel over a boundary cell, in cell widths. The widest gap between its lines is a tenth of that."""
_MAX_WORK = 400_000
"""Cells times their cost, for one call of ``refine``."""
_MAX_COST = 40
"""Large kernel estimates are charged no more than this, since they need no fewer cells than small ones."""
_MAX_ITERATIONS = 200
_BLOCK_WORK = 8192
_SMALL_WORK = 200
"""Below this, the overhead of a round dominates, and cells are split in four along an axis instead of two."""


class _Unresolved(NamedTuple):
    """The last axis of each array runs over the cells."""

    cells: np.ndarray
    candidates: np.ndarray
    masses: np.ndarray
    """An upper bound on the probability under each class."""
    split_axes: np.ndarray
    """Whether to split along x and along y. Neither is set where rounding errors dominate."""

    def select(self, mask: np.ndarray) -> _Unresolved:
        return _Unresolved(*(array[..., mask] for array in self))


class Subdivision:
    """The cells of the subdivision. ``classes`` has the weighted factorizations of each class, and ``factorizations``
    also has those of the rule's densities.
    """

    def __init__(
        self,
        comparator: Comparator,
        classes: Sequence[Sequence[tuple[float, ConditionalFactorization]]],
        factorizations: Sequence[ConditionalFactorization],
        decision_count: int,
    ) -> None:
        self._comparator, self._classes, self._factorizations = comparator, classes, factorizations
        self._cost = comparator.cost + sum(len(factorization.x0) for factorization in factorizations) // 20
        self._scales = np.min(
            [(factorization.width, factorization.height) for factorization in factorizations], axis=0
        )[:, None]
        self._uniform_masses = np.zeros((len(classes), decision_count + 1))
        self._simple = np.empty((2, 2, 0))
        self._simple_masses = np.zeros(self._uniform_masses.shape)
        xs, ys = compute_grid(factorizations)
        columns, rows = (index.ravel() for index in np.indices((len(xs) - 1, len(ys) - 1)))
        cells = np.array([[xs[columns], ys[rows]], [xs[columns + 1], ys[rows + 1]]])
        self._unresolved = self._classify_blocks(cells, np.ones((decision_count + 1, len(rows)), dtype=bool))
        self._exterior_masses = np.array(
            [
                sum(w * factorization.exterior_mass for w, factorization in class_factorizations)
                for class_factorizations in classes
            ]
        )

    def estimate_size(self, table: np.ndarray) -> float:
        """Return an upper bound on the expectation of the absolute weights in ``table``."""
        unresolved = self._unresolved.masses @ self._unresolved.candidates.T
        return float((np.abs(table) * (self._uniform_masses + self._simple_masses + unresolved)).sum())

    def compute_error(self, table: np.ndarray) -> float:
        """Return a bound on the error in the expectation of ``table`` from wrong decisions in the unresolved cells."""
        return float(self._compute_cell_errors(table).sum() + np.ptp(table, axis=1) @ self._exterior_masses)

    def refine(self, table: np.ndarray, tolerance: float, size: float = np.inf) -> bool:
        """Split cells until the error is below ``tolerance`` times the size of the result. Return whether any was
        split.
        """
        work, cost = 0, min(self._cost, _MAX_COST)
        for _ in range(_MAX_ITERATIONS):
            errors = self._compute_cell_errors(table)
            can_split = self._unresolved.split_axes.any(axis=0)
            target = max(tolerance * min(size, self.estimate_size(table)), errors[~can_split].sum(), 1e-295)
            selected = select_largest(errors * can_split, target)
            part_count = 4 if selected.sum() * self._cost < _SMALL_WORK else 2
            child_counts = (part_count ** self._unresolved.split_axes[:, selected].sum(axis=0)).sum()
            if not selected.any() or work + child_counts * cost > _MAX_WORK:
                break
            work += child_counts * cost
            children = self._classify_blocks(*_split_cells(self._unresolved.select(selected), part_count))
            self._unresolved = _concatenate([self._unresolved.select(~selected), children])
        return work > 0

    def compute_breakpoints(self) -> np.ndarray:
        """Return values of x that make each panel so narrow that its lines meet every boundary cell in it."""
        low, high = self._get_boundary_cells()[:, 0]
        # Neighbouring cells share the points of a dyadic grid.
        spacing = 2 ** np.floor(np.log2(_PANEL_WIDTH * (high - low)))
        return np.unique([(np.floor(end / spacing) + step) * spacing for end in (low, high) for step in (0, 1)])

    def find_heights(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return indices into ``x``, and the lower and upper y of each boundary cell that those vertical lines meet."""
        cells, order = self._get_boundary_cells(), np.argsort(x)
        starts = np.searchsorted(x[order], cells[0, 0])
        counts = np.searchsorted(x[order], cells[1, 0], side="right") - starts
        positions = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
        return np.tile(order[positions], 2), np.repeat(cells[:, 1], counts, axis=1).ravel()

    def _get_boundary_cells(self) -> np.ndarray:
        return np.concatenate([self._simple, self._unresolved.cells], axis=2)

    def _compute_cell_errors(self, table: np.ndarray) -> np.ndarray:
        candidates, masses = self._unresolved.candidates, self._unresolved.masses
        errors = np.zeros(masses.shape[1])
        for weights, class_masses in zip(table[:, :, None], masses, strict=True):
            upper_weights, lower_weights = np.where(candidates, weights, -np.inf), np.where(candidates, weights, np.inf)
            errors += class_masses * np.maximum(upper_weights.max(axis=0) - lower_weights.min(axis=0), 0)
        return errors

    def _measure_cells(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return upper bounds on each class's probability in ``cells``, and their largest extents over all
        factorizations.
        """
        measures = {factorization: factorization.measure_cells(cells) for factorization in self._factorizations}
        masses = np.array(
            [
                sum(weight * measures[factorization][0] for weight, factorization in class_factorizations)
                for class_factorizations in self._classes
            ]
        )
        return masses, np.max([extent for _, extent in measures.values()], axis=0)

    def _classify_blocks(self, cells: np.ndarray, candidates: np.ndarray) -> _Unresolved:
        pair_count = max(1, int((candidates.sum(axis=0) ** 2).mean()) // 16)
        length = max(1, _BLOCK_WORK // (self._cost * pair_count))
        blocks = (slice(start, start + length) for start in range(0, cells.shape[2], length))
        return _concatenate([self._classify(cells[..., block], candidates[:, block]) for block in blocks])

    def _classify(self, cells: np.ndarray, inherited: np.ndarray) -> _Unresolved:
        """Record the uniform and simple cells, and return the others."""
        candidates, (indices, bounds, is_irregular, follows_edge) = self._comparator.compare(cells, inherited.T)
        masses, extents = self._measure_cells(cells)
        radii, cell_count = (cells[1] - cells[0]) / 2, cells.shape[2]

        def count_by_cell(flags: np.ndarray) -> np.ndarray:
            return np.bincount(indices[flags], minlength=cell_count)

        variation = iv.compute_variation(bounds, radii[:, indices])
        rise = iv.get_mignitude(bounds[:, DY]) * radii[1, indices]
        is_graph = (rise > 0) & ((variation[0] <= _MAX_SLOPE * rise) | (follows_edge & (extents[indices] <= 1)))
        test_counts = np.bincount(indices, minlength=cell_count)
        is_single_graph = (test_counts == 1) & (count_by_cell(is_graph) == 1)
        is_simple = is_single_graph & (count_by_cell(is_irregular) == 0) & (extents <= _MAX_EXTENT)
        self._uniform_masses += masses @ (candidates & (test_counts == 0)[:, None])
        self._simple_masses += masses @ (candidates & is_simple[:, None])
        self._simple = np.concatenate([self._simple, cells[..., is_simple]], axis=2)

        # Splitting along the axis of the larger variation makes cells that are thin across the boundary.
        noise = np.nan_to_num(bounds[1, CENTRE] - bounds[0, CENTRE], posinf=0)
        sizes = np.where(np.isinf(variation).all(axis=0), (radii / self._scales)[:, indices], variation)
        is_useful = (4 * sizes >= sizes[::-1]) & (variation > noise)
        split_axes = np.array([count_by_cell(flags) > 0 for flags in is_useful])
        split_axes[0] |= is_single_graph
        split_axes[1] |= is_single_graph & (extents > _MAX_EXTENT)
        split_axes &= radii > 4 * np.spacing(iv.get_magnitude(cells))
        return _Unresolved(cells, candidates.T, masses, split_axes).select((test_counts > 0) & ~is_simple)


def select_largest(errors: np.ndarray, target: float) -> np.ndarray:
    """Return a mask that is empty if ``errors`` sum to at most ``target``, and otherwise omits only the smallest that
    sum to half of it.
    """
    order, selected = np.argsort(errors), np.zeros(len(errors), dtype=bool)
    if errors.sum() > target:
        selected[order] = np.cumsum(errors[order]) > target / 2
    return selected


def _concatenate(parts: Sequence[_Unresolved]) -> _Unresolved:
    return _Unresolved(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def _split_cells(parents: _Unresolved, part_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the child cells and their parents' candidates. A range that spans orders of magnitude is split
    geometrically.
    """
    cells, indices = parents.cells, np.arange(parents.cells.shape[2])
    fractions = np.linspace(0, 1, part_count + 1)[:, None]
    for axis in (0, 1):
        mask = parents.split_axes[axis, indices]
        low, high = interval = cells[:, axis, mask]
        nearest = iv.get_mignitude(interval)
        is_wide = (nearest > 0) & (high - low > 100 * nearest)
        geometric = np.sign(low) * np.abs(low) ** (1 - fractions) * np.abs(high) ** fractions
        ends = np.where(is_wide, geometric, low + (high - low) * fractions)
        ends[0], ends[-1] = low, high
        children = np.tile(cells[..., mask], part_count)
        children[:, axis] = ends[:-1].ravel(), ends[1:].ravel()
        cells = np.concatenate([cells[..., ~mask], children], axis=2)
        indices = np.append(indices[~mask], np.tile(indices[mask], part_count))
    return cells, parents.candidates[:, indices]
