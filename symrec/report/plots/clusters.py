"""Plots of dendrograms, clusters and eigenfaces."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
lazy from scipy.cluster.hierarchy import dendrogram

from symrec.core.errors import UnsupportedError
from symrec.report.plots import style
from symrec.report.plots.options import PlotOptions
from symrec.report.plots.ranges import select_feature_pair
from symrec.symbolic.estimate import Estimate

_MAX_LEAF_COUNT = 60
_MAX_LABELLED_POINTS = 30
_MAX_POINT_COUNT = 5000
_MAX_FACE_COUNT = 15
_MAX_ASPECT_RATIO = 8


def draw_dendrogram(ax: Axes, tree: Any, options: PlotOptions, labels: np.ndarray | None = None) -> None:
    """Draw ``tree``. With ``labels``, the links within each cluster take the colour of that cluster."""
    linkage, leaf_count = tree.linkage, len(tree.names)
    if leaf_count == 1:
        raise UnsupportedError("A tree of one item has no merge to draw. Give two or more, or leave the plot out.")
    node_clusters = list(np.full(leaf_count, -1) if labels is None else labels)
    for left, right in linkage[:, :2].astype(int):
        node_clusters.append(node_clusters[left] if node_clusters[left] == node_clusters[right] else -1)
    dendrogram(
        linkage,
        ax=ax,
        truncate_mode="lastp",
        p=_MAX_LEAF_COUNT,
        leaf_label_func=lambda node: (
            style.escape_label(tree.names[node]) if node < leaf_count else f"({int(linkage[node - leaf_count, 3])})"
        ),
        link_color_func=lambda node: (
            style.FOREGROUND if node_clusters[node] < 0 else style.get_colour(node_clusters[node])
        ),
        leaf_rotation=90
        if min(leaf_count, _MAX_LEAF_COUNT) * max(len(str(name)) for name in tree.names[:_MAX_LEAF_COUNT]) > 50
        else 0,
        leaf_font_size=9 if leaf_count <= 30 else 6,
    )
    style.label_axes(
        ax, "", "cluster width" if isinstance(tree.heights[0], Estimate) else "squared distance between centroids"
    )


def draw_cut(ax: Axes, cut: Any, options: PlotOptions) -> None:
    """Draw the tree of ``cut``, coloured by cluster."""
    draw_dendrogram(ax, cut.tree, options, cut.labels)


def draw_point_clusters(ax: Axes, clustering: Any, options: PlotOptions) -> None:
    """Draw the points and centres along two features, by default those in which the centres differ most."""
    points, centres = (np.array(part, dtype=float) for part in (clustering.points, clustering.centres))
    points, centres = points.reshape(len(clustering.labels), -1), centres.reshape(len(clustering.clusters), -1)
    dimension, stride = points.shape[1], 1 + len(points) // _MAX_POINT_COUNT
    names = clustering.features or tuple(f"feature {number}" for number in range(1, dimension + 1))
    feature_indices = select_feature_pair(names, options.features, centres.std(axis=0))
    points, centres = points[:, feature_indices], centres[:, feature_indices]
    if dimension == 1:
        points, centres = (np.c_[part, np.zeros(len(part))] for part in (points, centres))
        ax.set_yticks([])
    elif np.ptp(points, axis=0).max() < _MAX_ASPECT_RATIO * np.ptp(points, axis=0).min():
        # With unequal scales, a point would seem to be nearer to another centre than to its own.
        ax.set_aspect("equal", adjustable="datalim")
    plotted_points, labels = points[::stride], clustering.labels[::stride]
    handles = [
        ax.scatter(
            plotted_points[labels == index, 0],
            plotted_points[labels == index, 1],
            s=40 if len(plotted_points) < 100 else 10,
            **style.get_marker_style(index),
        )
        for index in range(len(centres))
    ]
    centre_markers = ax.scatter(centres[:, 0], centres[:, 1], marker="+", color=style.FOREGROUND, s=90, zorder=3)
    if len(points) <= _MAX_LABELLED_POINTS:
        for name, point in zip(clustering.names, plotted_points, strict=True):
            ax.annotate(style.escape_label(name), point, xytext=(4, 4), textcoords="offset points", fontsize="x-small")
    title = f"Two of {dimension} features" * (dimension > 2)
    style.label_axes(ax, names[feature_indices[0]], names[feature_indices[1]] if dimension > 1 else "", title)
    style.add_legend(
        ax,
        [*((handle, f"cluster {n}") for n, handle in enumerate(handles, 1)), (centre_markers, "centre")],
        outside=True,
    )


def draw_cluster_widths(ax: Axes, clustering: Any, options: PlotOptions) -> None:
    """Draw a bar for the width of each cluster of densities, labelled with its members."""
    members = [", ".join(clustering.names[member] for member in sorted(cluster)) for cluster in clustering.clusters]
    positions = range(len(members))
    bars = ax.barh(positions, list(map(float, clustering.widths)), color=list(map(style.get_colour, positions)))
    ax.bar_label(bars, fmt="%.4g", padding=3, fontsize="small")
    ax.set_yticks(positions, [style.escape_label(style.truncate_label(names)) for names in members])
    ax.invert_yaxis()
    style.label_axes(ax, "cluster width", "")


def draw_face_rule(ax: Axes, rule: Any, options: PlotOptions) -> None:
    """Draw the eigenfaces of a face recognition ``rule``."""
    draw_eigenfaces(ax, rule.space, options)


def draw_eigenfaces(ax: Axes, eigenfaces: Any, options: PlotOptions) -> None:
    """Draw the mean face and the leading eigenfaces, each scaled to the full greyscale range."""
    faces = [eigenfaces.mean.reshape(eigenfaces.shape), *eigenfaces.faces[:_MAX_FACE_COUNT]]
    height, width = faces[0].shape if faces[0].ndim == 2 else (1, faces[0].size)
    column_count = math.ceil(math.sqrt(len(faces) * 1.6 * height / width))
    for index, face in enumerate(faces):
        left, top = index % column_count * 1.06 * width, index // column_count * 1.22 * height
        ax.imshow(face.reshape(height, width), cmap="gray", extent=(left, left + width, top + height, top))
        ax.text(left + width / 2, top - 0.02 * height, str(index or "mean"), ha="center", va="bottom", fontsize="small")
    ax.set(
        xlim=(0, min(column_count, len(faces)) * 1.06 * width),
        ylim=(math.ceil(len(faces) / column_count) * 1.22 * height, -0.18 * height),
    )
    ax.set_axis_off()
