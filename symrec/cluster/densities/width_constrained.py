"""Greedy clustering of densities under an upper limit on the cluster width."""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from symrec.cluster.densities.inputs import DensitiesLike
from symrec.cluster.densities.widths import WIDTH_DEFINITION_STEP, WidthEvaluator, sum_widths
from symrec.cluster.partitions import group_by_label
from symrec.cluster.results import DensityClustering
from symrec.core.derivation import Derivation, Table, make_sentence, make_step
from symrec.core.errors import ModelError
from symrec.core.type_aliases import NumberLike
from symrec.data.named_sets import format_set
from symrec.notation import scalar
from symrec.symbolic.estimate import DEFAULT_SEED, DEFAULT_TOLERANCE, Accuracy, ProgressCallback


def within_width(
    densities: DensitiesLike,
    width: NumberLike,
    *,
    names: Iterable[object] | None = None,
    digits: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    seed: int = DEFAULT_SEED,
    progress: ProgressCallback | None = None,
) -> DensityClustering:
    """Grow clusters of densities greedily, up to a maximum width.

    Each cluster starts with the first unassigned density, and repeatedly adds the one that increases its width least.

    Parameters
    ----------
    densities
        A list of distributions or their text notation, a dict from names to them, or a `Problem`.
    width
        The maximum width of a cluster, a decimal or a fraction.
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
    DensityClustering
        The clusters and their widths.

    Examples
    --------
    >>> within_width(["Normal(0, 1)", "Normal(5, 1)", "Normal(1, 1)"], 0.5)
    <clusters {f1, f3}, {f2}>
    """
    limit = scalar(width, "The width")
    if not (limit.is_Rational and limit.p >= 0):
        raise ModelError(f"The width must be a decimal or a fraction, at least 0, not {width}.")
    max_width = Fraction(limit.p, limit.q)
    widths = WidthEvaluator(densities, names, Accuracy(digits, tolerance, seed))
    labels, notes, rows = np.full(widths.count, -1), [], []
    members: frozenset[int] = frozenset()
    while len(unassigned := np.flatnonzero(labels < 0)):
        added_index = int(unassigned[0])
        if members:
            unions = [members | {other} for other in unassigned.tolist()]
            envelope = widths.masses[sorted(members)].max(axis=0)
            lower_bounds = widths.compute_lower_bounds(
                envelope, widths.masses, unassigned, np.full(len(unassigned), len(members) + 1)
            )
            is_too_wide: bool | None = True
            if widths.is_tabulated or float(lower_bounds.min()) <= max_width:
                selection = widths.select_min_width(lower_bounds, unions.__getitem__)
                best_union, added_index = unions[selection.best_index], int(unassigned[selection.best_index])
                is_too_wide = widths.is_above_limit(best_union, max_width)
                verdict = "too wide" if is_too_wide else "added"
                rows.append(
                    (
                        format_set(members, widths.names),
                        widths.names[added_index],
                        widths.format_width(best_union),
                        verdict,
                    )
                )
                if is_too_wide is None:
                    notes.append(
                        f"The bounds cannot tell the width of {format_set(best_union, widths.names)} from the limit."
                    )
                if selection.tied_indices and not is_too_wide:
                    tied_name = widths.names[unassigned[selection.tied_indices[0]]]
                    notes.append(
                        f"For {format_set(members, widths.names)}, {widths.names[added_index]} tied with {tied_name}."
                    )
            if is_too_wide:
                members, added_index = frozenset(), int(unassigned[0])
        labels[added_index] = labels.max() + (not members)
        members |= {added_index}
        if progress is not None:
            progress(widths.count - len(unassigned) + 1, widths.count)
    growth_step = make_step(
        "Grow the clusters",
        make_sentence(
            "A cluster takes the density that widens it least, as long as its width stays within ", limit, "."
        ),
        *([Table(("Cluster", "Best addition", "Width with it", ""), rows)] if widths.is_tabulated else []),
    )
    cluster_widths = [widths.estimate_width(members) for members in group_by_label(labels)]
    return DensityClustering(
        labels,
        widths.names,
        cluster_widths,
        sum_widths(cluster_widths),
        Derivation(WIDTH_DEFINITION_STEP, growth_step),
        notes,
    )
