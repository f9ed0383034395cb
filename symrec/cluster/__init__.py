"""Clustering of points by Euclidean distance and of densities by cluster width."""

lazy from symrec.cluster.densities.agglomerative import hierarchical
lazy from symrec.cluster.densities.inputs import kernel_estimates
lazy from symrec.cluster.densities.relocation import k_clusters
lazy from symrec.cluster.densities.width_constrained import within_width
lazy from symrec.cluster.points.centroids import centroid, centroid_linkage
lazy from symrec.cluster.points.kmeans import k_means
lazy from symrec.cluster.points.threshold_maximin import maximin, threshold
lazy from symrec.cluster.results import Clustering, DensityClustering, PointClustering
lazy from symrec.cluster.tree import Cut, Merge, Tree

__all__ = [
    "Clustering",
    "Cut",
    "DensityClustering",
    "Merge",
    "PointClustering",
    "Tree",
    "centroid",
    "centroid_linkage",
    "hierarchical",
    "k_clusters",
    "k_means",
    "kernel_estimates",
    "maximin",
    "threshold",
    "within_width",
]
