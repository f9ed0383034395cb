"""Typical calls of the learners, clustering, rough sets and face recognition."""

from functools import partial
from pathlib import Path

import numpy as np

import symrec as sr
from symrec import cluster, faces, learn, rough

X = [[0, 0], [1, 1], [2, 1], [4, 0], [5, 1], [6, -1]]
y = ["a", "a", "a", "b", "b", "b"]

problem: sr.Problem = sr.fit(X, y, covariance="pooled", priors="equal", shrinkage=0.1)
sr.fit(np.array(X), np.array(y), family="kernel", bandwidth="cross-validated")
sr.fit(X, y, family=[sr.Normal, "Laplace"], priors={"a": "1/3", "b": "2/3"}, loss=[[0, 2], [1, 0]])
sr.fit(X, y, family="series", degree=2, interval=(-2, 7))
sr.fit({"a": sr.RunningMoments(X).add([1, 3]), "b": sr.RunningMoments.of(3, [0, 0], np.eye(2))})
sr.fit(X, y, covariance="poled")  # type: ignore[call-overload]  # pyright: ignore
sr.fit(X, y, prior="equal")  # type: ignore[call-overload]  # pyright: ignore

prototypes = sr.train(X, y, method="nearest-neighbours", neighbours=3, measure="city-block").prototypes
sr.train(X, y, "lvq1", start={"a": [0, 0], "b": [4, 0]}, rate="1/2", order="given")
sr.train(X, y, "nearest-neighbors")  # type: ignore[call-overload]  # pyright: ignore
sr.train(X, y, neighbors=3)  # type: ignore[call-overload]  # pyright: ignore
fold_count: int = learn.assess(partial(sr.fit, covariance="pooled"), X, y, folds=3).folds
has_converged: bool = learn.perceptron(X, y, start=[0, 0, 1], terms=["x1", "x2^2"]).converged
learn.separate(X, y, scheme="pairwise")
learn.distance([1, 2], [0, 0], "mahalanobis", covariance=[[2, 1], [1, 2]])
learn.capacity("n", "quadric")
learn.BayesClassifier("diagonal", priors="equal").fit(X, y).predict_proba(X)
learn.RuleClassifier("perceptron", scheme="best")  # type: ignore[arg-type]  # pyright: ignore

labels: np.ndarray = cluster.k_means(X, 2, start="first", update="move").labels
cluster.hierarchical(["Normal(0, 1)", sr.Normal(1, 1)]).cut(2)
cluster.k_clusters(cluster.kernel_estimates(X, y), partition=[[0], ["b"]], criterion="total")
cluster.k_means(X, 2, update="batch")  # type: ignore[arg-type]  # pyright: ignore

table = rough.DecisionTable([["light", 1], ["heavy", 2]], ["no", "yes"], columns=["Weight", "Count"])
core: frozenset[int] = rough.analyse(table, limit=10).core
rough.dependency(table, columns=["Weight"])
rough.discretise(np.array(X), y, method="equal")  # type: ignore[arg-type]  # pyright: ignore

face_rule = faces.train_faces(Path("gallery"), size=(46, 56), stranger_rate=0.05)
face_distance: float = face_rule.recognise("visitor.png").face_distance
faces.eigenfaces(faces.read_faces("gallery").images, 0.9).weights(faces.read_image("visitor.png"))
faces.train_faces("gallery", method="lvq3")  # type: ignore[arg-type]  # pyright: ignore
