"""Point clustering against SciPy, scikit-learn and reference implementations, in exact and float64 arithmetic."""

import pickle
from itertools import combinations

import numpy as np
import pytest
import sympy as sp
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from symrec import SymrecError, cluster, render


def generate_blobs(count, dimension=3, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, dimension)) + 2 * rng.normal(size=(6, dimension))[rng.integers(6, size=count)]


def generate_grid_points(seed):
    """Return points on a small integer grid, so that ties and duplicates are frequent."""
    return np.random.default_rng(seed).integers(0, 5, (14, 2)).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("count", "dimension", "k"), [(30, 2, 3), (5000, 3, 7), (3000, 20, 13), (2000, 1, 1)])
def test_k_means_matches_scikit_learn(count, dimension, k):
    from sklearn.cluster import KMeans

    points = generate_blobs(count, dimension)
    clustering, reference = cluster.k_means(points, start=points[:k]), KMeans(k, init=points[:k], tol=0).fit(points)
    assert np.array_equal(clustering.labels, reference.labels_)
    assert clustering.centres == pytest.approx(reference.cluster_centers_)
    assert clustering.sum_of_squares == pytest.approx(reference.inertia_)


@pytest.mark.parametrize("update", ["pass", "move"])
def test_k_means_converges_to_exact_fixed_point(update):
    for seed in range(25):
        clustering = cluster.k_means(generate_grid_points(seed), 4, start="first", update=update)
        squared_distances = clustering.squared_distances
        assert all(
            squared_distances[row, label] == min(squared_distances.row(row))
            for row, label in enumerate(clustering.labels)
        )
        for label, members in enumerate(clustering.clusters):
            assert tuple(clustering.centres.row(label)) == cluster.centroid(clustering.points[sorted(members), :]).point


@pytest.mark.slow
@pytest.mark.parametrize("update", ["pass", "move"])
def test_compiled_k_means_matches_exact_under_translation(update):
    points = np.round(generate_blobs(150, 4) * 1024)
    exact = cluster.k_means(points.astype(int).tolist(), 5, start="first", update=update)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("symrec.program.jit._MIN_OPERATIONS_TO_IMPORT", 0)
        compiled = cluster.k_means(points + 1e11, 5, start="first", update=update)
    assert compiled.clusters == exact.clusters
    assert len(compiled.history) == len(exact.history)


def test_empty_cluster_is_refilled_with_farthest_point():
    clustering = cluster.k_means([0, 1, 2, 10], start=[1, 100])
    assert clustering.numbered == ({1, 2, 3}, {4})
    assert "cluster 2 was left empty and got x4" in clustering.notes[0]


def test_reaching_max_passes_adds_note():
    assert (
        "still moving after 2 passes" in cluster.k_means(generate_blobs(500), 8, start="first", max_passes=2).notes[0]
    )


def test_default_initialisation_finds_small_distant_cluster():
    points = np.vstack([generate_blobs(40_000), 1000 + generate_blobs(3)])
    assert set(range(40_000, 40_003)) in cluster.k_means(points, 4).clusters


@pytest.mark.parametrize("count", [2, 9, 700])
@pytest.mark.slow
def test_centroid_linkage_matches_scipy_with_squared_heights(count):
    points = generate_blobs(count)
    tree, expected = cluster.centroid_linkage(points), hierarchy.linkage(points, "centroid")
    expected[:, 2] **= 2
    assert tree.linkage == pytest.approx(expected)
    assert set(tree.cut(2).clusters) == {tree.merges[-1].left, tree.merges[-1].right}


def test_centroid_linkage_merges_first_tied_pair():
    for seed in range(15):
        points = np.array(generate_grid_points(seed)) * sp.S.One
        clusters, tree = [[row] for row in range(len(points))], cluster.centroid_linkage(points.tolist())
        for merge_index, merge in enumerate(tree.merges):
            means = [points[members].sum(axis=0) / len(members) for members in clusters]
            candidates = sorted((sum((means[i] - means[j]) ** 2), i, j) for i, j in combinations(range(len(means)), 2))
            height, i, j = candidates[0]
            clusters[i] += clusters.pop(j)
            assert (merge.members, merge.height) == (set(clusters[i]), height)
            assert len(tree.ties.get(merge_index, ())) == sum(candidate[0] == height for candidate in candidates[1:])


@pytest.mark.parametrize("count", [20, 3000])
def test_threshold_matches_definition(count):
    points = generate_blobs(count)
    clustering, centres = cluster.threshold(points, 2.5), []
    for row, point in enumerate(points):
        distances = cdist([point], points[centres])[0]
        if not (distances <= 2.5).any():
            centres.append(row)
        assert clustering.labels[row] == (len(centres) - 1 if centres[-1] == row else distances.argmin())
    assert clustering.centre_points == tuple(centres)


def test_threshold_is_inclusive_for_decimals_and_roots():
    assert len(cluster.threshold([0.1, 0.4], 0.3).clusters) == 1
    assert len(cluster.threshold([[0, 0], [1, 1]], "sqrt(2)").clusters) == 1


def test_maximin_matches_definition():
    points = generate_blobs(2000)
    clustering = cluster.maximin(points, 0.3)
    centres = points[list(clustering.centre_points)]
    assert np.array_equal(clustering.labels, cdist(points, centres).argmin(axis=1))
    for count in range(2, len(centres) + 1):
        nearest_distances, centre_distances = (
            cdist(points, centres[:count]).min(axis=1),
            cdist(centres[:count], centres[:count]),
        )
        assert (nearest_distances.max() > 0.3 * centre_distances.sum() / count / (count - 1)) == (count < len(centres))
        assert count == len(centres) or nearest_distances.argmax() == clustering.centre_points[count]


def test_maximin_stops_when_distance_equals_limit():
    assert cluster.maximin([[0, 0], [0.6, 0.6], [0.3, 0.3]]).centre_points == (0, 1)
    assert cluster.maximin([[1, 1]] * 3).numbered == ({1, 2, 3},)


@pytest.mark.parametrize(
    "points", [generate_grid_points(3)[:8], generate_blobs(10), generate_blobs(200)], ids=["exact", "doubles", "many"]
)
def test_results_render_identically_after_pickling(points):
    results = [
        cluster.threshold(points, 2),
        cluster.maximin(points),
        cluster.k_means(points, 3),
        cluster.k_means(points, 3, start="first", update="move"),
        cluster.centroid_linkage(points).cut(3),
    ]
    for result in results:
        text = render(pickle.loads(pickle.dumps(result)), "text")
        assert text == render(result, "text")
        assert "The clusters" in text
        assert '"clusters"' in render(result, "json")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cluster.k_means([1, 2], 3), "3 clusters cannot be made from 2 points"),
        (lambda: cluster.k_means([1, 1, 2, 2], 3), "from 2 different points"),
        (lambda: cluster.k_means([1, 1, 2, 2], 3, start="first"), "from 2 different points"),
        (lambda: cluster.k_means(np.ones((5000, 2)), 3, start="first"), "from 1 different points"),
        (lambda: cluster.k_means([1, 2]), "number of clusters must be a whole number"),
        (lambda: cluster.k_means([[1, 2], [3, None]], 1), "Row 2.*missing"),
        (lambda: cluster.k_means([[1, 2], [3, 4]], start=[1, 2]), "2 coordinates, but the centres 1"),
        (lambda: cluster.k_means([1, 2, 3], partition=[[0], [1]]), "x3 is in no cluster"),
        (lambda: cluster.k_means([1, 2, 3], partition=[[0, 1], [1, 2]]), "x2 is in two clusters"),
        (lambda: cluster.k_means([1, 2, 3], partition=[0, 0, 1]), "list of clusters"),
        (lambda: cluster.threshold([1, 2], -1), "at least 0"),
        (lambda: cluster.threshold(np.array([1e200, 0]), 1), "Rescale"),
        (lambda: cluster.threshold(np.arange(11_000.0), 0), "more than 10,000 clusters"),
        (lambda: cluster.maximin(["sqrt(2)", 1]), "exact=False"),
        (lambda: cluster.centroid_linkage([1, 2]).cut(3), "3 clusters cannot"),
        (lambda: cluster.centroid_linkage([]), "no samples"),
    ],
)
def test_invalid_input_raises_descriptive_error(call, message):
    with pytest.raises(SymrecError, match=message):
        call()


def test_threshold_is_inclusive_in_float64():
    for tenths in range(1, 30):
        points = np.round(np.array([[0.0, 0.0], [0.3, 0.4]]) * tenths + [7.7, 100.1], 1)
        assert cluster.threshold(points, tenths / 2).labels.tolist() == [0, 0]
        assert cluster.threshold(points, tenths / 2 - 1e-9).labels.tolist() == [0, 1]
        assert cluster.threshold(np.array([0, tenths / 10]), tenths / 10).labels.tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(12))
def test_linkage_reports_first_tie_without_distance_tables(seed):
    points = np.random.default_rng(seed).integers(0, 14, (9, 2))
    tabulated = cluster.centroid_linkage(points.tolist())
    # Seven features exceed the limit for distance tables, from which the tied alternatives are read.
    untabulated = cluster.centroid_linkage(np.pad(points, ((0, 0), (0, 5))).tolist())
    assert list(untabulated.ties) == list(tabulated.ties)[:1]
    assert bool(untabulated.notes) == bool(tabulated.notes)


def test_cut_after_tie_in_large_linkage_adds_note():
    tree = cluster.centroid_linkage(np.arange(300))
    assert [len(tree.cut(k).notes) for k in (300, 7, 1)] == [0, 1, 0]
    assert not cluster.centroid_linkage(generate_blobs(300)).notes


def test_random_initialisation_numbers_clusters_by_first_point():
    for seed in range(5):
        assert cluster.k_means([0, 10, 20, 1, 11, 21], 3, seed=seed).labels.tolist() == [0, 1, 2, 0, 1, 2]


def test_high_dimensional_list_is_clustered_in_float64():
    assert isinstance(cluster.k_means(generate_blobs(100, 50).tolist(), 2).sum_of_squares, float)


def test_outlier_does_not_increase_threshold_margin():
    assert cluster.threshold(np.array([0.1, 0.4, 5, 1e30]), "0.3").labels.tolist() == [0, 0, 1, 2]
