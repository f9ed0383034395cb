"""The dendrogram of a hierarchical clustering."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symrec.cluster.partitions import parse_cluster_count
from symrec.cluster.results import Clustering
from symrec.core.derivation import Derivation, Step, make_step
from symrec.core.immutable import Immutable
from symrec.core.threads import lazy


class Merge(NamedTuple):
    """One merge of two clusters in a `Tree`.

    Attributes
    ----------
    left
        The member indices of the first cluster.
    right
        The member indices of the second cluster.
    height
        The squared distance between the centroids for points, or the width of the union for densities.

    Examples
    --------
    >>> from symrec.cluster import centroid_linkage
    >>> centroid_linkage([0, 1, 5]).merges[0]
    Merge(left=frozenset({0}), right=frozenset({1}), height=1)
    """

    left: frozenset[int]
    right: frozenset[int]
    height: Any

    @property
    def members(self) -> frozenset[int]:
        """The new cluster."""
        return self.left | self.right


class Tree(Immutable):
    """The result of hierarchical clustering: the merges in order.

    Attributes
    ----------
    heights
        The height of each merge.
    names
        The name of each item.
    ties
        A dict from the index of a merge to the other clusters that could have been formed. An empty entry marks the
        first tie, whose alternatives and later ties were not examined.
    notes
        Sentences that report ties and incomplete results.
    derivation
        The derivation steps.

    Examples
    --------
    >>> from symrec.cluster import centroid_linkage
    >>> centroid_linkage([0, 1, 5]).cut(2)
    <clusters {x1, x2}, {x3}>
    """

    def __init__(
        self,
        pairs: np.ndarray,
        heights: Iterable[Any],
        names: Sequence[str],
        derivation: Derivation,
        ties: dict[int, tuple[frozenset[int], ...]],
        notes: Iterable[str] = (),
    ) -> None:
        """Store the merges. Each row of ``pairs`` holds the first members of two clusters, in ascending order."""
        self._pairs, self.heights = pairs.tolist(), tuple(heights)
        self.names, self.derivation, self.ties, self.notes = names, derivation, ties, tuple(notes)

    @lazy
    def merges(self) -> tuple[Merge, ...]:
        """Every merge, with its members as zero-based indices."""
        return tuple(
            Merge(*parts, height) for parts, height in zip(iterate_merged_pairs(self._pairs), self.heights, strict=True)
        )

    @property
    def linkage(self) -> np.ndarray:
        """The tree as a linkage matrix for ``scipy.cluster.hierarchy``, with the same heights."""
        count = len(self.names)
        nodes, sizes, rows = list(range(count)), [1] * count, []
        for number, ((a, b), height) in enumerate(zip(self._pairs, self.heights, strict=True)):
            sizes[a] += sizes[b]
            rows.append((*sorted((nodes[a], nodes[b])), max(float(height), 0.0), sizes[a]))
            nodes[a] = count + number
        return np.array(rows, float).reshape(-1, 4)

    def cut(self, k: int) -> Cut:
        """Return the ``k`` clusters that exist before the last ``k - 1`` merges."""
        count = len(self.names)
        merge_count = count - parse_cluster_count(k, count, "items")
        representatives = np.arange(count)
        for a, b in reversed(self._pairs[:merge_count]):
            representatives[b] = representatives[a]
        # A tie is irrelevant if the alternative cluster is contained in one cluster of the cut.
        is_ambiguous = count - merge_count > 1 and any(
            not tied_clusters
            or any(len(set(representatives[list(tied_cluster)])) > 1 for tied_cluster in tied_clusters)
            for merge_index, tied_clusters in self.ties.items()
            if merge_index < merge_count
        )
        notes = ["A tie was broken on the way to these clusters, so others may be as good."] if is_ambiguous else []
        derivation = Derivation(self.derivation, partial(_iterate_cut_steps, merge_count, count - merge_count))
        return Cut(self, np.unique(representatives, return_inverse=True)[1], derivation, notes)

    @property
    def summary(self) -> dict[str, Any]:
        """The results as a dictionary, for reports."""
        ties = {
            merge_index + 1: [[self.names[i] for i in sorted(tied_cluster)] for tied_cluster in self.ties[merge_index]]
            for merge_index in self.ties
        }
        linkage = self.linkage
        return {
            "names": list(self.names),
            "heights": self.heights,
            "linkage": linkage,
            "ties": ties,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return f"<tree of {len(self.names)} items>"


class Cut(Clustering):
    """The clusters at one level of a `Tree`.

    Attributes
    ----------
    tree
        The tree that was cut.

    Examples
    --------
    >>> from symrec.cluster import centroid_linkage
    >>> centroid_linkage([0, 1, 5]).cut(2).labels.tolist()
    [0, 0, 1]
    """

    def __init__(self, tree: Tree, labels: np.ndarray, derivation: Derivation, notes: Iterable[str]) -> None:
        super().__init__(labels, tree.names, derivation, notes)
        self.tree = tree

    @property
    def summary(self) -> dict[str, Any]:
        """The summary of the tree, and the clusters by name."""
        return {**self.tree.summary, **super().summary}


def iterate_merged_pairs(pairs: Iterable[Sequence[int]]) -> Iterator[tuple[frozenset[int], frozenset[int]]]:
    """Yield the members of the two clusters joined by each merge in ``pairs``."""
    clusters: dict[int, frozenset[int]] = {}
    for a, b in pairs:
        left, right = clusters.get(a, frozenset({a})), clusters.pop(b, frozenset({b}))
        clusters[a] = left | right
        yield left, right


def _iterate_cut_steps(merge_count: int, k: int) -> Iterator[Step]:
    yield make_step("Cut the tree", f"After {merge_count} merges, {k} clusters are left.")
