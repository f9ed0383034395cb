"""The Bhattacharyya distance of two heavy-tailed classes, against SciPy's cubature of their densities."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import integrate, stats

import symrec as sr
from benchmarks.harness import Comparison, main, measure_uncached_time, measure_warm_time

K = 5


def build_class_moments(dimension):
    return [(np.zeros(dimension), np.eye(dimension)), (np.full(dimension, 2.0), np.eye(dimension) + 0.5)]


def compute_with_symrec(dimension):
    return float(sr.bhattacharyya_distance([sr.PearsonVII(*moments, K) for moments in build_class_moments(dimension)]))


def compute_with_cubature(dimension):
    df = 2 * K - dimension
    f, g = (
        stats.multivariate_t(mean, covariance * (df - 2) / df, df)
        for mean, covariance in build_class_moments(dimension)
    )
    limits = np.full(dimension, np.inf)
    coefficient = integrate.cubature(lambda x: np.exp((f.logpdf(x) + g.logpdf(x)) / 2), -limits, limits, rtol=1e-6)
    return -math.log(coefficient.estimate)


def comparisons() -> Iterator[Comparison]:
    for dimension in (2, 3):
        assert math.isclose(compute_with_symrec(dimension), compute_with_cubature(dimension), rel_tol=1e-5)
        symrec_seconds, peer_seconds = (
            measure_uncached_time(partial(compute_with_symrec, dimension)),
            measure_warm_time(partial(compute_with_cubature, dimension)),
        )
        yield Comparison(
            f"Bhattacharyya, Pearson VII, {dimension} features", "cubature, to 1e-6", symrec_seconds, peer_seconds, 2
        )


if __name__ == "__main__":
    main(comparisons)
