"""Agglomerative clustering of densities by cluster width."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations

import numpy as np

from symrec.cluster.densities.inputs import DensitiesLike
from symrec.cluster.densities.widths import MAX_TIES, WIDTH_DEFINITION_STEP, Members, WidthEvaluator
from symrec.cluster.tree import Tree
from symrec.core.derivation import Derivation, Step, Table, make_step
from symrec.data.named_sets import format_set, format_sets
from symrec.symbolic.estimate import DEFAULT_SEED, DEFAULT_TOLERANCE, Accuracy, Estimate, ProgressCallback


def hierarchical(
    densities: DensitiesLike,
    *,
    names: Iterable[object] | None = None,
    digits: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    seed: int = DEFAULT_SEED,
    progress: ProgressCallback | None = None,
) -> Tree:
    r"""Cluster densities by repeatedly merging the two clusters whose union has the minimum width.

    The width of a cluster is $\int \max_i f_i - 1$.

    Parameters
    ----------
    densities
        A list of distributions or their text notation, a dict from names to them, or a `Problem`.
    names
        A name for each item. The default is `x1`, `x2`, … for points and `f1`, `f2`, … for densities.
    digits
        The number of significant digits of the widths. By default, it depends on the method.
    tolerance
        The target error of widths that are estimated by sampling.
    seed
        The seed of the random number generator.
    progress
        A function that is called with the completed and the total number of steps.

    Returns
    -------
    Tree
        The merges. The height of a merge is the width of the new cluster, as an `Estimate`.

    Examples
    --------
    >>> hierarchical(["Uniform(0, 4)", "Uniform(5, 6)", "Uniform(1, 5)"]).heights[0].exact
    1/4
    """
    widths = WidthEvaluator(densities, names, Accuracy(digits, tolerance, seed))
    count, envelopes = widths.count, widths.masses.copy()
    clusters = {member: frozenset({member}) for member in range(count)}
    sizes, lower_bounds = np.ones(count, int), np.full((count, count), np.inf)

    def update_union_bounds(cluster: int, other_clusters: np.ndarray) -> None:
        union_bounds = widths.compute_lower_bounds(
            envelopes[cluster], envelopes, other_clusters, sizes[cluster] + sizes[other_clusters]
        )
        lower_bounds[np.minimum(cluster, other_clusters), np.maximum(cluster, other_clusters)] = union_bounds

    def get_union_members(index: int) -> Members:
        return clusters[index // count] | clusters[index % count]

    for member in range(count):
        update_union_bounds(member, np.arange(member + 1, count))
    pairs, merged_clusters, heights, ties = [], [], [], {}
    for merge_index in range(count - 1):
        selection = widths.select_min_width(lower_bounds.ravel(), get_union_members)
        merged_clusters.append(get_union_members(selection.best_index))
        heights.append(widths.estimate_width(merged_clusters[-1]))
        if selection.tied_indices:
            ties[merge_index] = tuple(map(get_union_members, selection.tied_indices))
        a, b = divmod(selection.best_index, count)
        pairs.append((a, b))
        clusters[a] |= clusters.pop(b)
        sizes[a] += sizes[b]
        np.maximum(envelopes[a], envelopes[b], out=envelopes[a])
        lower_bounds[b], lower_bounds[:, b] = np.inf, np.inf
        update_union_bounds(a, np.array([other for other in clusters if other != a], int))
        if progress is not None:
            progress(merge_index + 1, count - 1)
    notes = [
        f"Merge {merge_index + 1} is a tie: the bounds cannot tell the width of "
        f"{format_set(merged_clusters[merge_index], widths.names)} from that of "
        f"{format_sets(tied_clusters, widths.names)}"
        f"{' and perhaps others' if len(tied_clusters) == MAX_TIES else ''}."
        for merge_index, tied_clusters in ties.items()
    ]
    merge_steps = [partial(_iterate_merge_steps, widths, merged_clusters)] if widths.is_tabulated else []
    derivation = Derivation(
        WIDTH_DEFINITION_STEP, *merge_steps, _build_tree_step(widths, merged_clusters, heights, notes)
    )
    return Tree(np.array(pairs, int).reshape(-1, 2), heights, widths.names, derivation, ties, notes)


def _iterate_merge_steps(widths: WidthEvaluator, merged_clusters: list[Members]) -> Iterator[Step]:
    """Yield one derivation step per merge, with the widths of all candidate unions."""
    clusters = [frozenset({member}) for member in range(widths.count)]
    for number, merged_cluster in enumerate(merged_clusters, start=1):
        unions = (left | right for left, right in combinations(clusters, 2))
        rows = [(format_set(members, widths.names), widths.format_width(members)) for members in unions]
        table = Table(("Cluster", "Width"), sorted(rows, key=lambda row: float(row[1].split()[0])))
        yield make_step(f"Merge {number}", table, f"The least is that of {format_set(merged_cluster, widths.names)}.")
        clusters = sorted(
            [merged_cluster, *(members for members in clusters if not members <= merged_cluster)], key=min
        )


def _build_tree_step(
    widths: WidthEvaluator, merged_clusters: list[Members], heights: list[Estimate], notes: list[str]
) -> Step:
    rows = [
        (number, format_set(members, widths.names), height.value, height.bound, height.guarantee)
        for number, (members, height) in enumerate(zip(merged_clusters, heights, strict=True), start=1)
    ]
    return make_step(
        "The tree",
        "Each merge joins the two clusters whose union has the least width.",
        Table(("Merge", "New cluster", "Width", "Bound", ""), rows),
        *notes,
    )
