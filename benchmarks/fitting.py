"""``fit`` against scikit-learn's estimators of the same models, from 150 rows to ten million."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import symrec as sr
from benchmarks.harness import Comparison, compare_with_fastest, main

SIZES = [(150, 4, 3), (10_000, 4, 3), (10**7, 4, 3), (1000, 16, 10), (10**6, 16, 10), (2000, 64, 10), (10**5, 64, 10)]
PEERS = {
    "separate": {"QDA": QuadraticDiscriminantAnalysis(), "QDA, eigen": QuadraticDiscriminantAnalysis(solver="eigen")},
    "pooled": {"LDA, lsqr": LinearDiscriminantAnalysis(solver="lsqr")},
    "diagonal": {"GaussianNB": GaussianNB()},
}


def comparisons() -> Iterator[Comparison]:
    """Each covariance model at each size, with the fastest of scikit-learn's solvers."""
    generator = np.random.default_rng(0)
    for count, features, classes in SIZES:
        y = generator.integers(classes, size=count)
        X = generator.standard_normal((count, features)) + y[:, None]
        for covariance, estimators in PEERS.items():
            peers = {name: partial(estimator.fit, X, y) for name, estimator in estimators.items()}
            job = f"fit, {covariance}: {count:,} × {features}, {classes} classes"
            yield compare_with_fastest(job, partial(sr.fit, X, y, covariance), peers, target=2, budget_seconds=0.2)


if __name__ == "__main__":
    main(comparisons)
