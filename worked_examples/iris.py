"""Fisher's irises: normal classes fitted to a table, and the flowers that their rules get wrong.

The measurements in ``iris.csv`` are Edgar Anderson's, as published by R. A. Fisher in "The use of multiple
measurements in taxonomic problems" (1936). This copy follows Fisher's paper, as R's and scikit-learn's do.
"""

import csv
from pathlib import Path

import numpy as np

import symrec as sr

with Path(__file__).with_name("iris.csv").open(newline="") as file:
    header, *rows = csv.reader(file)
X = np.array([row[:4] for row in rows], dtype=float)
y = np.array([row[4] for row in rows])

MISCLASSIFIED_ROWS = {"pooled": [71, 84, 134], "separate": [71, 84, 134], "diagonal": [53, 71, 78, 107, 120, 134]}

for covariance, expected in MISCLASSIFIED_ROWS.items():
    rule = sr.bayes_rule(sr.fit(X, y, covariance, features=header[:4]))
    misclassified = (np.flatnonzero(sr.classifier(rule).labels(X) != y) + 1).tolist()
    assert misclassified == expected
    print(f"{covariance} covariances: {len(y) - len(misclassified)} of {len(y)} right; wrong in rows {misclassified}")
