"""Inner loops of the point clustering algorithms that cannot be vectorised.

They run as plain Python on fractions and can be compiled for float64. Each is therefore self-contained, and derives its
zero values from its arguments.
"""

import numpy as np
from numpy import ndarray


def assign_by_threshold(points: ndarray, squared_limits: ndarray, labels: ndarray, centre_indices: ndarray) -> int:
    """Run one pass of threshold clustering. Return the number of centres, or -1 if ``centre_indices`` is too short."""
    count, dimension = 0, points.shape[1]
    centres = np.empty((dimension, len(centre_indices)), points.dtype)
    distances_squared = np.empty(len(centre_indices), points.dtype)
    for row in range(len(points)):
        distances_squared[:count] = 0
        for j in range(dimension):
            x, coordinates = points[row, j], centres[j]
            for centre in range(count):
                distances_squared[centre] += (x - coordinates[centre]) * (x - coordinates[centre])
        label, min_squared = count, squared_limits[row]
        for centre in range(count - 1, -1, -1):
            if distances_squared[centre] <= min_squared:
                label, min_squared = centre, distances_squared[centre]
        labels[row] = label
        if label == count:
            if count == len(centre_indices):
                return -1
            centre_indices[count] = row
            centres[:, count] = points[row]
            count += 1
    return count


def assign_to_nearer_centre(
    points: ndarray, centre: ndarray, label: int, labels: ndarray, distances_squared: ndarray
) -> None:
    """Assign ``label`` to the points nearer to ``centre`` than their entry in ``distances_squared``, and update it."""
    for row in range(len(points)):
        distance_squared = centre[0] - centre[0]
        for j in range(len(centre)):
            distance_squared += (points[row, j] - centre[j]) * (points[row, j] - centre[j])
        if label == 0 or distance_squared < distances_squared[row]:
            labels[row], distances_squared[row] = label, distance_squared


def apply_label_changes(
    points: ndarray, origin: ndarray, old_labels: ndarray, new_labels: ndarray, sums: ndarray, sizes: ndarray
) -> int:
    """Copy ``new_labels`` to ``old_labels`` (-1 if unassigned), and return the number of changes.

    The cluster ``sizes`` and the ``sums`` of differences from ``origin`` are updated in place.
    """
    change_count = 0
    for row in range(len(points)):
        source, target = old_labels[row], new_labels[row]
        if source != target:
            for j in range(points.shape[1]):
                sums[target, j] += points[row, j] - origin[j]
            sizes[target] += 1
            if source >= 0:
                for j in range(points.shape[1]):
                    sums[source, j] -= points[row, j] - origin[j]
                sizes[source] -= 1
            old_labels[row] = target
            change_count += 1
    return change_count


def reassign_incrementally(
    points: ndarray, start: int, max_moves: int, labels: ndarray, centres: ndarray, sizes: ndarray
) -> tuple[int, int]:
    """From row ``start``, move each point that is strictly nearer to another centre, and update both centres.

    Stop after ``max_moves`` moves. Return the next row and the number of moves. ``centres`` has one column per centre.
    """
    move_count, (dimension, count) = 0, centres.shape
    distances_squared = np.empty(count, points.dtype)
    for row in range(start, len(points)):
        distances_squared[:] = 0
        for j in range(dimension):
            x, coordinates = points[row, j], centres[j]
            for centre in range(count):
                distances_squared[centre] += (x - coordinates[centre]) * (x - coordinates[centre])
        source = target = labels[row]
        for centre in range(count):
            if distances_squared[centre] < distances_squared[target]:
                target = centre
        if target != source and sizes[source] > 1:
            sizes[source] -= 1
            sizes[target] += 1
            for j in range(dimension):
                centres[j, source] -= (points[row, j] - centres[j, source]) / int(sizes[source])
                centres[j, target] += (points[row, j] - centres[j, target]) / int(sizes[target])
            labels[row] = target
            move_count += 1
            if move_count == max_moves:
                return row + 1, move_count
    return len(points), move_count


def merge_centroids(centroids: ndarray, pairs: ndarray, heights: ndarray) -> int:
    """Run centroid linkage on the columns of ``centroids``. Return the index of the first tied merge, or -1.

    Clusters are identified by their first point, also in ``pairs``. Each cluster caches its nearest later cluster. When
    that one is merged, the cached distance remains a lower bound, and is recomputed only once it is the minimum (after
    Müllner).
    """
    dimension, count = centroids.shape
    first_point, sizes, nearest = np.arange(count), np.ones(count, np.int64), np.full(count, -1)
    min_squared, distances_squared = np.zeros(count, centroids.dtype), np.empty(count, centroids.dtype)
    active_count, first_tie = count, -1

    def compute_distances(cluster: int, start: int, stop: int) -> None:
        window = distances_squared[start:stop]
        window[:] = 0
        for j in range(dimension):
            x, coordinates = centroids[j, cluster], centroids[j, start:stop]
            for i in range(len(window)):
                window[i] += (x - coordinates[i]) * (x - coordinates[i])

    def find_nearest(cluster: int, stop: int) -> None:
        compute_distances(cluster, cluster + 1, stop)
        nearest_index, distance_squared = -1, np.inf
        for other in range(cluster + 1, stop):
            if distances_squared[other] < distance_squared and sizes[other]:
                nearest_index, distance_squared = other, distances_squared[other]
        nearest[cluster], min_squared[cluster] = nearest_index, distance_squared

    for cluster in range(count):
        find_nearest(cluster, count)
    for merge in range(count - 1):
        a = int(min_squared[:active_count].argmin())
        while nearest[a] < 0:
            find_nearest(a, active_count)
            a = int(min_squared[:active_count].argmin())
        b = nearest[a]
        pairs[merge, 0], pairs[merge, 1], heights[merge] = first_point[a], first_point[b], min_squared[a]
        if first_tie < 0:
            height = min_squared[a]
            compute_distances(a, b + 1, active_count)
            for other in range(b + 1, active_count):
                if distances_squared[other] == height and sizes[other]:
                    first_tie = merge
            for other in range(a + 1, active_count):
                if min_squared[other] == height and first_tie < 0:
                    find_nearest(other, active_count)
                    if min_squared[other] == height:
                        first_tie = merge
        for j in range(dimension):
            centroids[j, a] += (centroids[j, b] - centroids[j, a]) * int(sizes[b]) / int(sizes[a] + sizes[b])
        sizes[a] += sizes[b]
        sizes[b], min_squared[b] = 0, np.inf
        compute_distances(a, 0, a)
        for other in range(b):
            if nearest[other] == a or nearest[other] == b:
                nearest[other] = -1
            if other >= a or distances_squared[other] > min_squared[other] or not sizes[other]:
                continue
            if distances_squared[other] < min_squared[other] or a < nearest[other]:
                nearest[other], min_squared[other] = a, distances_squared[other]
        if 8 * (count - merge) < 7 * active_count:
            # Compact the arrays by removing the entries of merged clusters.
            active_indices, new_indices = np.flatnonzero(sizes[:active_count]), np.cumsum(sizes[:active_count] > 0) - 1
            a, active_count = new_indices[a], len(active_indices)
            for new_index, old_index in enumerate(active_indices):
                centroids[:, new_index] = centroids[:, old_index]
                first_point[new_index], sizes[new_index], min_squared[new_index] = (
                    first_point[old_index],
                    sizes[old_index],
                    min_squared[old_index],
                )
                nearest[new_index] = new_indices[nearest[old_index]] if nearest[old_index] >= 0 else -1
        find_nearest(a, active_count)
    return first_tie
