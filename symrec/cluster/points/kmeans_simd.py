"""The K-means assignment step in SIMD native code, eight points at a time. Importing this module imports Numba."""

from typing import Any

import numpy as np
from numpy import ndarray

from symrec.program.backends.native.elementary import inlined
from symrec.program.backends.native.lanes import (
    WIDTH,
    Reals,
    Vectors,
    cast_pointer,
    fma,
    maximum_or_second,
    minimum_or_second,
    splat,
    sqrt,
    where,
)

_BLOCK_SIZE = 16 * WIDTH
_ROUNDING_MARGIN = 1e-11


@inlined
def _update_two_nearest(
    distance_squared: Any, label: int, best: Any, second: Any, best_label: Any
) -> tuple[Any, Any, Any]:
    """Return the two smallest squared distances so far, and the first label that attains the smallest."""
    return (
        minimum_or_second(distance_squared, best),
        minimum_or_second(second, maximum_or_second(distance_squared, best)),
        where(distance_squared < best, float(label), best_label),
    )


def reassign_points(
    points: ndarray, centres: ndarray, drifts: ndarray, labels: ndarray, margins: ndarray, start: int, stop: int
) -> None:
    """Label the points ``start:stop`` with their nearest centres, skipping those that cannot change (after Hamerly).

    ``drifts[c]`` bounds how much centre movements in all passes so far have reduced the margins in cluster c.
    ``margins[i]`` is the distance from point i to its second-nearest centre minus that to its nearest, plus the drift
    at the time it was computed.
    """
    dimension, count = points.shape[1], len(centres)
    rows, buffer = np.empty(_BLOCK_SIZE, np.uint64), np.zeros((dimension + 2) * _BLOCK_SIZE + WIDTH)
    aligned = (np.int64(buffer.ctypes.data) + 8 * WIDTH - 1) & (-8 * WIDTH)
    # Each tile of points has one vector per coordinate, then one for the labels and one for the margins.
    tiles, cells, tile_size = cast_pointer(Vectors, aligned), cast_pointer(Reals, aligned), dimension + 2
    coordinates, centre_data = (
        cast_pointer(Reals, np.int64(points.ctypes.data)),
        cast_pointer(Reals, np.int64(centres.ctypes.data)),
    )
    row = start
    while row < stop:
        buffered_count = 0
        while row < stop and buffered_count <= _BLOCK_SIZE // 2:
            # No branch depends on the data, and unsigned indices avoid the check for negative indices.
            end = min(stop, row + _BLOCK_SIZE - buffered_count)
            for candidate in range(np.uint64(row), np.uint64(end)):
                rows[np.uint64(buffered_count)] = candidate
                buffered_count += margins[candidate] <= drifts[np.uint32(labels[candidate])]
            row = end
        for i in range(buffered_count):
            point, slot = coordinates + np.int64(rows[i]) * dimension, cells + ((i & -WIDTH) * tile_size + i % WIDTH)
            for j in range(dimension):
                slot[j * WIDTH] = point[j]
        for tile in range((buffered_count + WIDTH - 1) // WIDTH):
            x, best, second, best_label = tiles + tile * tile_size, splat(np.inf), splat(np.inf), splat(0.0)
            for first in range(0, count - 3, 4):
                a = b = c = d = splat(0.0)
                centre = centre_data + first * dimension
                for j in range(dimension):
                    s, t = x[j] - centre[j], x[j] - centre[j + dimension]
                    u, v = x[j] - centre[j + 2 * dimension], x[j] - centre[j + 3 * dimension]
                    a, b, c, d = fma(s, s, a), fma(t, t, b), fma(u, u, c), fma(v, v, d)
                best, second, best_label = _update_two_nearest(a, first, best, second, best_label)
                best, second, best_label = _update_two_nearest(b, first + 1, best, second, best_label)
                best, second, best_label = _update_two_nearest(c, first + 2, best, second, best_label)
                best, second, best_label = _update_two_nearest(d, first + 3, best, second, best_label)
            for last in range(count & -4, count):
                a = splat(0.0)
                for j in range(dimension):
                    s = x[j] - centre_data[last * dimension + j]
                    a = fma(s, s, a)
                best, second, best_label = _update_two_nearest(a, last, best, second, best_label)
            x[dimension], x[dimension + 1] = best_label, sqrt(second) * (1 - _ROUNDING_MARGIN) - sqrt(best)
        for i in range(buffered_count):
            slot = cells + ((i & -WIDTH) * tile_size + i % WIDTH + dimension * WIDTH)
            label = np.uint32(slot[0])
            labels[rows[i]], margins[rows[i]] = label, slot[WIDTH] + drifts[label] * (1 - _ROUNDING_MARGIN)
    # Numba frees an array after its last use, and does not see the pointers into it.
    buffer[0] = 0
