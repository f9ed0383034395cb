"""Clusters of points against scikit-learn and SciPy, and trees of densities against integrating each candidate."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy import integrate
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans

import symrec as sr
from benchmarks.harness import Comparison, compare_with_fastest, main, measure_warm_time


def generate_blobs(count: int, dimension: int, k: int) -> np.ndarray:
    """Generate ``count`` points from ``k`` overlapping normal clusters."""
    generator = np.random.default_rng(0)
    centres = generator.normal(size=(k, dimension)) * 5 / dimension**0.5
    return centres[generator.integers(k, size=count)] + generator.normal(size=(count, dimension))


def compare_k_means(count: int, dimension: int, k: int, passes: int) -> Comparison:
    """Compare K-means with the same initial centres and iteration count, checking that the final centres agree."""
    points = generate_blobs(count, dimension, k)

    def run_symrec() -> np.ndarray:
        return sr.cluster.k_means(points, start=points[:k], max_passes=passes).centres

    def make_peer_job(algorithm: str) -> Callable[[], np.ndarray]:
        return lambda: (
            KMeans(k, init=points[:k], tol=0, max_iter=passes, algorithm=algorithm).fit(points).cluster_centers_
        )

    np.testing.assert_allclose(run_symrec(), make_peer_job("lloyd")(), atol=1e-8)
    peers = {f"scikit-learn ({algorithm})": make_peer_job(algorithm) for algorithm in ("lloyd", "elkan")}
    return compare_with_fastest(
        f"K-means, {count:,} points, d = {dimension}, k = {k}", run_symrec, peers, 2 if count > 1000 else 1
    )


def estimate_brute_force_seconds(
    tree: sr.cluster.Tree, compute_width: Callable[[list[int]], float], trials: int
) -> float:
    """Estimate the seconds to integrate every candidate of every merge, from ``trials`` random candidates."""
    count, generator = len(tree.names), np.random.default_rng(0)
    pair_counts = np.array([math.comb(count - merge_index, 2) for merge_index in range(count - 1)])
    trials_per_merge = np.bincount(
        generator.choice(count - 1, trials, p=pair_counts / pair_counts.sum()), minlength=count - 1
    )
    clusters, seconds = [frozenset({member}) for member in range(count)], 0.0
    for merge, trial_count in zip(tree.merges, trials_per_merge, strict=True):
        candidates = list(combinations(clusters, 2)) if trial_count else []
        for left, right in (candidates[index] for index in generator.choice(len(candidates) or 1, trial_count)):
            start = time.perf_counter()
            compute_width(sorted(left | right))
            seconds += time.perf_counter() - start
        clusters = [members for members in clusters if not members <= merge.members] + [merge.members]
    # Check that the peer computes the same width.
    assert abs(compute_width(sorted(tree.merges[0].members)) - float(tree.heights[0])) < 1e-3
    return seconds / trials * pair_counts.sum()


def compare_normal_tree(count: int) -> Comparison:
    generator = np.random.default_rng(0)
    means, sds = generator.uniform(0, 50, count).round(3), generator.uniform(0.5, 3, count).round(3)

    def run_symrec() -> sr.cluster.Tree:
        return sr.cluster.hierarchical([sr.Normal(mean, sd) for mean, sd in zip(means, sds, strict=True)])

    def compute_width(members: Sequence[int]) -> float:
        # Plain floats are many times faster than scipy.stats for one point.
        terms = [(means[i].item(), sds[i].item()) for i in members]

        def compute_max_density(x: float) -> float:
            return max(math.exp(-(((x - mean) / sd) ** 2) / 2) / sd for mean, sd in terms) / math.sqrt(2 * math.pi)

        low, high = min(m - 8 * s for m, s in terms), max(m + 8 * s for m, s in terms)
        return integrate.quad(compute_max_density, low, high, limit=200)[0] - 1

    return Comparison(
        f"Tree of {count} normals",
        "SciPy quad, extrapolated",
        measure_warm_time(run_symrec),
        estimate_brute_force_seconds(run_symrec(), compute_width, 1000),
        50,
    )


def compare_kernel_tree(count: int, size: int) -> Comparison:
    generator = np.random.default_rng(0)
    groups = generator.uniform(0, 15, (count, 1, 2)) + generator.normal(size=(count, size, 2))
    bandwidths = groups.std(axis=1, ddof=1) * size ** (-1 / 6)

    def run_symrec() -> sr.cluster.Tree:
        return sr.cluster.hierarchical(
            sr.cluster.kernel_estimates(groups.reshape(-1, 2), np.arange(count).repeat(size))
        )

    def compute_width(members: Sequence[int]) -> float:
        samples, scales = groups[members], bandwidths[members][:, None]
        heights = 1 / (2 * np.pi * size * scales.prod(axis=2))

        def compute_max_density(points: np.ndarray) -> np.ndarray:
            squares = (((points[:, None, None] - samples) / scales) ** 2).sum(axis=3)
            return (np.exp(-squares / 2) * heights).sum(axis=2).max(axis=1)

        low, high = (samples - 6 * scales).min(axis=(0, 1)), (samples + 6 * scales).max(axis=(0, 1))
        return integrate.cubature(compute_max_density, low, high, rtol=1e-5).estimate - 1

    job = f"Tree of {count} kernel estimates in the plane"
    return Comparison(
        job,
        "SciPy cubature, extrapolated",
        measure_warm_time(run_symrec),
        estimate_brute_force_seconds(run_symrec(), compute_width, 12),
        50,
    )


def comparisons() -> Iterator[Comparison]:
    for shape in ((1_000_000, 2, 8, 100), (1_000_000, 16, 16, 30), (100_000, 64, 50, 30), (150, 4, 3, 100)):
        yield compare_k_means(*shape)
    points = generate_blobs(5000, 4, 10)
    peers = {"SciPy linkage": lambda: hierarchy.linkage(points, "centroid")}
    yield compare_with_fastest(
        "Centroid linkage, 5,000 points", lambda: sr.cluster.centroid_linkage(points).linkage, peers, 2
    )
    with warnings.catch_warnings(action="ignore", category=integrate.IntegrationWarning):
        yield compare_normal_tree(200)
    yield compare_kernel_tree(30, 40)


if __name__ == "__main__":
    main(comparisons)
