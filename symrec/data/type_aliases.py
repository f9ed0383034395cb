"""The types of the points and labels that public functions accept."""

from collections.abc import Hashable, Iterable

lazy import sympy as sp

from symrec.core.type_aliases import NumberLike, SupportsArray, VectorLike

type PointsLike = Iterable[NumberLike | VectorLike] | SupportsArray | sp.MatrixBase
"""An array, a data frame or a list with one point in each row. A flat list holds univariate points."""

type LabelsLike = Iterable[Hashable] | SupportsArray | str | int
"""One label for each row, or the name of the data frame column that holds the labels."""
