"""Clustering results for points and densities, with their derivations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from symrec.cluster.partitions import group_by_label
from symrec.cluster.points.point_set import PointSet, compute_squared_distances, compute_squared_norms
from symrec.core.derivation import Derivation, Sentence, Step, Table, make_sentence, make_step
from symrec.core.immutable import Immutable
from symrec.core.threads import lazy
from symrec.data.named_sets import format_set, format_sets
from symrec.symbolic.estimate import Estimate


class Clustering(Immutable):
    """A partition of points or densities into clusters.

    Attributes
    ----------
    labels
        `labels[i]` is the zero-based index of the cluster of item `i`.
    names
        The name of each item.
    notes
        Sentences that report ties and incomplete results.

    Examples
    --------
    >>> from symrec.cluster import threshold
    >>> threshold([0, 1, 9], 3).labels.tolist()
    [0, 0, 1]
    """

    def __init__(
        self, labels: np.ndarray, names: Sequence[str], derivation: Derivation, notes: Iterable[str] = ()
    ) -> None:
        self.labels = labels.astype(np.intp)
        self.labels.flags.writeable = False
        self.names, self.notes, self._derivation = names, tuple(notes), derivation

    @lazy
    def clusters(self) -> tuple[frozenset[int], ...]:
        """The members of each cluster, as zero-based indices."""
        return group_by_label(self.labels)

    @property
    def numbered(self) -> tuple[frozenset[int], ...]:
        """The members of each cluster, numbered from 1 as in a textbook."""
        return tuple(frozenset(member + 1 for member in cluster) for cluster in self.clusters)

    @property
    def named(self) -> tuple[frozenset[str], ...]:
        """The members of each cluster, by name."""
        return tuple(frozenset(self.names[member] for member in cluster) for cluster in self.clusters)

    @property
    def summary(self) -> dict[str, Any]:
        """The results, with members by name."""
        clusters = [[self.names[member] for member in sorted(cluster)] for cluster in self.clusters]
        return {"clusters": clusters, "notes": self.notes}

    @property
    def derivation(self) -> Derivation:
        """The derivation steps, ending with the table of clusters."""
        return Derivation(self._derivation, self._iterate_result_steps)

    def _iterate_result_steps(self) -> Iterator[Step]:
        yield make_step("The clusters", self._build_cluster_table(), *self.notes)

    def _build_cluster_table(self, **columns: Sequence[Any]) -> Table:
        members = [format_set(cluster, self.names) for cluster in self.clusters]
        return Table(
            ("Cluster", "Members", *columns),
            list(zip(range(1, len(members) + 1), members, *columns.values(), strict=True)),
        )

    def __repr__(self) -> str:
        return f"<clusters {format_sets(self.clusters, self.names)}>"


class PointClustering(Clustering):
    """Clusters of points around centres.

    Exact results are SymPy objects, and other results are floats and arrays.

    Attributes
    ----------
    features
        The column names of the points, or None.
    centre_points
        The indices of the centres if they are selected from the points, and otherwise None.

    Examples
    --------
    >>> from symrec.cluster import k_means
    >>> k_means([0, 1, 4, 7], 2, start="first").sum_of_squares
    5
    """

    def __init__(
        self,
        point_set: PointSet,
        labels: np.ndarray,
        history: Sequence[np.ndarray],
        derivation: Derivation,
        notes: Iterable[str] = (),
        centre_points: Iterable[int] | None = None,
    ) -> None:
        super().__init__(labels, point_set.names, derivation, notes)
        self._point_set, self._history, self.features = point_set, history, point_set.features
        self.centre_points = None if centre_points is None else tuple(map(int, centre_points))

    @property
    def points(self) -> Any:
        """The points, one per row."""
        return self._point_set.to_result(self._point_set.values)

    @property
    def centres(self) -> Any:
        """The centres, one per row."""
        return self._point_set.to_result(self._history[-1])

    @property
    def history(self) -> tuple[Any, ...]:
        """The centres at the start, and after each pass that moved a point."""
        return tuple(map(self._point_set.to_result, self._history))

    @property
    def squared_distances(self) -> Any:
        """The squared distances, with one row per point and one column per centre."""
        return self._point_set.to_result(compute_squared_distances(self._point_set.values, self._history[-1]))

    @lazy
    def sum_of_squares(self) -> Any:
        """The sum of the squared distances from the points to their assigned centres."""
        return self._point_set.to_result(self._compute_sum_of_squares())

    def _compute_sum_of_squares(self) -> Any:
        return compute_squared_norms(self._point_set.values - self._history[-1][self.labels]).sum()

    @property
    def summary(self) -> dict[str, Any]:
        """The clusters by name, the centres and the sum of squares."""
        return {**super().summary, "centres": self.centres, "sum_of_squares": self.sum_of_squares}

    def _iterate_result_steps(self) -> Iterator[Step]:
        point_set = self._point_set
        centres = list(map(point_set.format_point, self._history[-1]))
        total = point_set.format_number(self._compute_sum_of_squares())
        total_parts = total.parts if isinstance(total, Sentence) else (total,)
        yield make_step(
            "The clusters",
            self._build_cluster_table(Centre=centres),
            make_sentence("The squared distances from the points to their centres sum to ", *total_parts, "."),
            *self.notes,
        )


class DensityClustering(Clustering):
    """Clusters of densities, each with its width.

    Attributes
    ----------
    widths
        The width of each cluster, as an `Estimate`.
    total_width
        The sum of the widths, as an `Estimate`.

    Examples
    --------
    >>> from symrec.cluster import within_width
    >>> within_width(["Uniform(0, 4)", "Uniform(1, 5)"], 0.5).total_width.exact
    1/4
    """

    def __init__(
        self,
        labels: np.ndarray,
        names: Sequence[str],
        widths: Iterable[Estimate],
        total_width: Estimate,
        derivation: Derivation,
        notes: Iterable[str] = (),
    ) -> None:
        super().__init__(labels, names, derivation, notes)
        self.widths, self.total_width = tuple(widths), total_width

    @property
    def summary(self) -> dict[str, Any]:
        """The clusters by name, and their widths."""
        return {**super().summary, "widths": self.widths, "total_width": self.total_width}

    def _iterate_result_steps(self) -> Iterator[Step]:
        total = self.total_width
        yield make_step(
            "The clusters",
            self._build_cluster_table(
                Width=[width.value for width in self.widths], Bound=[width.bound for width in self.widths]
            ),
            make_sentence("The widths sum to ", total.value, " ± ", total.bound, f" ({total.guarantee})."),
            *self.notes,
        )
