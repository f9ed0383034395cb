"""Which measurements tell the irises apart? The Bayes error of normal classes on each feature, each pair and all four.

The data are those of ``iris.py``: Edgar Anderson's measurements, published by R. A. Fisher in 1936. Covariances have
the divisor N - 1. These are the errors of the fitted models, not counts of misclassified flowers.
"""

import csv
from itertools import combinations
from pathlib import Path

import numpy as np

import symrec as sr

with Path(__file__).with_name("iris.csv").open(newline="") as file:
    header, *rows = csv.reader(file)
X = np.array([row[:4] for row in rows], dtype=float)
y = [row[4] for row in rows]

errors = {}
print(f"{'features':<56}{'pooled':<24}separate")
for columns in (*combinations(range(4), 1), *combinations(range(4), 2), (0, 1, 2, 3)):
    line = f"{', '.join(header[column] for column in columns):<56}"
    for covariance in ("pooled", "separate"):
        error = errors[columns, covariance] = sr.bayes_error(sr.fit(X[:, columns], y, covariance, unbiased=True))
        line += f"{float(error):.6f} ± {float(error.bound):<13.0e}"
    print(line.rstrip())

assert abs(errors[(0, 1, 2, 3), "separate"].value - 0.01644) < 3e-5
# The true Bayes error cannot rise with another feature, which checks the three methods against each other.
for (columns, covariance), error in errors.items():
    for fewer in (part for size in (1, 2) for part in combinations(columns, size) if size < len(columns)):
        assert error.value < errors[fewer, covariance].value
