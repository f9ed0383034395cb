"""Exact eigenfaces of a few small images, with every intermediate matrix of the textbook calculation."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from symrec.core.derivation import Derivation, Formula, Label, make_equation, make_step
from symrec.core.errors import DataError
from symrec.core.immutable import Immutable
from symrec.core.threads import lazy, precision_lock
from symrec.data.samples import read_points

MAX_EXACT_IMAGES = 6
MAX_EXACT_PIXELS = 36
_MAX_EXACT_ENTRY_LENGTH = 30
"""The maximum length, in characters, of an entry that is displayed exactly rather than as a decimal."""


class ExactEigenfaces(Immutable):
    """Eigenfaces as exact SymPy matrices. As in textbooks, images, eigenvectors and the eigenfaces in ``basis`` are
    columns.
    """

    @precision_lock
    def __init__(self, rows: Sequence[Sequence[sp.Expr]], select_component_count: Callable[[np.ndarray], int]) -> None:
        images = sp.ImmutableMatrix(rows).T
        if not all(pixel.is_Rational for pixel in images):
            raise DataError("Exact eigenfaces need pixels that are integers or fractions. Give exact=False.")
        self.mean = sp.ImmutableMatrix(images * sp.ones(images.cols, 1) / images.cols)
        self.centred = images - self.mean * sp.ones(1, images.cols)
        self.gram = self.centred.T * self.centred
        self._characteristic_polynomial = sp.Poly(self.gram.charpoly("λ").as_expr())
        roots = [
            (root, multiplicity)
            for root, multiplicity in reversed(self._characteristic_polynomial.real_roots(multiple=False))
            if root != 0
        ]
        self.eigenvalues = tuple(root for root, multiplicity in roots for _ in range(multiplicity))
        component_count = select_component_count(np.array(self.eigenvalues, float))
        pairs = [pair for root, _ in roots for pair in self._iterate_orthonormal_pairs(root)][:component_count]
        self.eigenvectors, self.basis = (sp.ImmutableMatrix.hstack(*columns) for columns in zip(*pairs, strict=True))

    def _iterate_orthonormal_pairs(self, root: sp.Expr) -> Iterator[tuple[sp.Matrix, sp.Matrix]]:
        """Yield orthonormal eigenvectors for the eigenvalue ``root``, each with its eigenface.

        The arithmetic is in the algebraic field of ``root``, where zero testing is exact.
        """
        field = sp.QQ if root.is_Rational else sp.QQ.algebraic_field(root)
        gram, centred = (DomainMatrix.from_Matrix(matrix).convert_to(field) for matrix in (self.gram, self.centred))
        eigenvalue = field.from_sympy(root)
        eigenspace = (gram - DomainMatrix.eye(gram.shape[0], field) * eigenvalue).to_dense().nullspace(divide_last=True)
        orthogonal_vectors: list[Any] = []
        for index in range(eigenspace.shape[0]):
            vector = eigenspace[index, :].transpose()
            for previous_vector in orthogonal_vectors:
                vector = vector - previous_vector * (
                    _compute_dot_product(vector, previous_vector)
                    / _compute_dot_product(previous_vector, previous_vector)
                )
            orthogonal_vectors.append(vector)
            face, squared_norm = (centred.to_dense() * vector).to_Matrix(), _compute_dot_product(vector, vector)
            sign = sp.sign(max(face.evalf(30), key=lambda entry: abs(float(entry))))
            norms = (sp.sqrt(field.to_sympy(radicand)) for radicand in (squared_norm, squared_norm * eigenvalue))
            yield sign * vector.to_Matrix() / next(norms), sign * face / next(norms)

    @precision_lock
    def weights(self, image: Any) -> sp.ImmutableMatrix:
        """Return the coordinates ``U'(x - ψ)`` of ``image``, as a column."""
        return (self.basis.T * self._subtract_mean(image)).applyfunc(_simplify_radicals)

    @precision_lock
    def reconstruct(self, image: Any) -> sp.ImmutableMatrix:
        """Return the projection of ``image`` onto face space, as a column."""
        return (self.mean + self.basis * self.weights(image)).applyfunc(_simplify_radicals)

    @precision_lock
    def squared_distance(self, image: Any) -> sp.Expr:
        """Return the squared distance of ``image`` from face space."""
        centred = self._subtract_mean(image)
        if self.basis.cols == len(self.eigenvalues):
            # Face space is the span of the centred images, so rational arithmetic suffices.
            span = sp.Matrix.hstack(*self.centred.columnspace())
            return centred.dot(centred - span * (span.T * span).inv() * span.T * centred)
        return _simplify_radicals(centred.dot(centred) - sum(weight**2 for weight in self.weights(image)))

    def _subtract_mean(self, image: Any) -> sp.ImmutableMatrix:
        pixels, _ = read_points(np.array(image, dtype=object).ravel().tolist(), exact=True)
        if len(pixels) != self.mean.rows:
            raise DataError(f"The image has {len(pixels)} pixels, but the eigenfaces have {self.mean.rows}.")
        return sp.ImmutableMatrix(pixels.tolist()) - self.mean

    @lazy
    def derivation(self) -> Derivation:
        """The derivation steps from the mean to the weights of the images."""
        eigenvalue_equations = [
            _build_equation(Label(f"λ{n}", rf"\lambda_{{{n}}}"), value)
            for n, value in enumerate(self.eigenvalues, start=1)
        ]
        weights = sp.diag(*map(sp.sqrt, self.eigenvalues[: self.basis.cols])) * self.eigenvectors.T
        return Derivation(
            make_step(
                "Subtract the mean",
                "Each image is a column of its pixels, row by row. The columns of A are the images less their mean ψ.",
                _build_equation(Label("ψ", r"\psi"), self.mean),
                _build_equation(Label("A", "A"), self.centred),
            ),
            make_step(
                "Solve the small problem",
                "AA' has a row for each pixel and A'A for each image, but their positive eigenvalues are the same.",
                _build_equation(Label("A'A", r"A^\top A"), self.gram),
                make_equation(
                    Label("det(λI - A'A)", r"\det(\lambda I - A^\top A)"),
                    "=",
                    sp.factor(self._characteristic_polynomial.as_expr()),
                ),
                *eigenvalue_equations,
                f"The unit eigenvectors v of the largest {self.basis.cols} are the columns of",
                _build_equation(Label("V", "V"), self.eigenvectors),
            ),
            make_step(
                "Form the eigenfaces",
                "The columns of U are the eigenfaces Av/√λ. They are orthonormal.",
                _build_equation(Label("U", "U"), self.basis),
            ),
            make_step(
                "Project the images",
                "An image x has the weights U'(x - ψ). For the given images they are the columns of",
                _build_equation(Label("U'A", r"U^\top A"), weights),
            ),
        )


def _compute_dot_product(a: DomainMatrix, b: DomainMatrix) -> Any:
    return (a.transpose() * b)[0, 0].element


def _simplify_radicals(number: sp.Expr) -> sp.Expr:
    return number if number.has(sp.CRootOf) else sp.radsimp(sp.expand(number))


def _build_equation(label: Label, value: Any) -> Formula:
    entries = list(value) if value.is_Matrix else [value]
    if any(entry.has(sp.CRootOf) or len(str(entry)) > _MAX_EXACT_ENTRY_LENGTH for entry in entries):
        return make_equation(label, "≈", sp.sympify(value.evalf(5), strict=True))
    return make_equation(label, "=", sp.sympify(value, strict=True))
