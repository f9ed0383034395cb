"""Exact classification of a quadric boundary, and its canonical form."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from symrec.calculus.roots import Assumptions
from symrec.core.derivation import Derivation, Label, Step, make_sentence, make_step
from symrec.core.errors import LimitError, UnsupportedError
from symrec.core.immutable import Immutable
from symrec.core.threads import lazy, precision_lock
from symrec.decision.quadrics.equations import MAX_SHOWN_MATRIX_SIZE, make_equality_chain
from symrec.decision.quadrics.quadric import NormalQuadric, Quadric
from symrec.symbolic.balls.evaluation import approximate_as_float
from symrec.symbolic.exact_numbers import make_symbol
from symrec.symbolic.matrices import fmpq_to_rational, invert_matrix, normalize_entry, to_rational_matrix
from symrec.symbolic.real_symbols import refine_real

MAX_DIMENSION = 64
MAX_IRRATIONAL_DIMENSION = 8
_BIVARIATE_DESCRIPTIONS = {
    "a hyperplane": "a straight line",
    "a sphere": "a circle",
    "an ellipsoid": "an ellipse",
    "a hyperboloid": "a hyperbola",
    "a paraboloid": "a parabola",
    "two parallel planes": "two parallel lines",
    "two crossing planes": "two crossing lines",
}
_DESCRIPTIONS = {
    "empty": "empty",
    "everywhere": "the whole space",
    "ellipsoid": "an ellipsoid",
    "point": "a single point",
}


class Shape(Immutable):
    """The set on which a quadric is 0.

    ``name`` is one of hyperplane, sphere, ellipsoid, hyperboloid, paraboloid, cylinder, cone, pair of planes, point,
    empty and everywhere. A cylinder's ``base`` is the name of its cross-section. ``signature`` counts the positive
    and the negative eigenvalues of the quadratic part.
    """

    @precision_lock
    def __init__(self, quadric: Quadric, conditions: Sequence[sp.Basic] = ()) -> None:
        self.quadric, self.conditions = quadric, tuple(conditions)
        dimension = quadric.dimension
        if dimension > MAX_DIMENSION and not quadric.is_linear:
            raise LimitError(
                f"The shape of a curved boundary is found for up to {MAX_DIMENSION} features, not {dimension}."
            )
        self.signature = self._compute_signature()
        rank = sum(self.signature)
        # The component of the linear term in the null space of the quadratic part.
        self._null_space_vector = self._null_space_projection * quadric.vector if rank else quadric.vector
        self._has_linear_term = any(self._find_sign(entry) for entry in self._null_space_vector) or any(
            map(self._require_sign, self._null_space_vector)
        )
        section = self._classify_cross_section(rank)
        is_cylinder = rank + self._has_linear_term < dimension and section not in (
            "hyperplane",
            "pair of planes",
            "empty",
            "everywhere",
        )
        self.name = "cylinder" if is_cylinder else section
        self.base: str | None = section if is_cylinder else None

    def _find_sign(self, number: sp.Expr) -> int | None:
        return Assumptions(self.conditions).get_known_sign(normalize_entry(number) if number.free_symbols else number)

    def _require_sign(self, number: sp.Expr) -> int:
        if (proved_sign := self._find_sign(number)) is None:
            raise UnsupportedError(f"The shape depends on the sign of {number}. Give numbers with substitute().")
        return proved_sign

    def _compute_signature(self) -> tuple[int, int]:
        """Count the positive and negative eigenvalues by Descartes' rule of signs, which is exact for real roots."""
        quadric = self.quadric
        if quadric.is_linear:
            return 0, 0
        matrix = quadric.matrix
        if isinstance(quadric, NormalQuadric):
            # C₂⁻¹ - C₁⁻¹ has the signature of C₁ - C₂, whose entries are far shorter.
            matrix = quadric.densities[0].covariance - quadric.densities[1].covariance
        if matrix.is_diagonal():
            signs = [self._require_sign(entry) for entry in matrix.diagonal()]
            return signs.count(1), signs.count(-1)
        signs = [self._require_sign(coefficient) for coefficient in _compute_characteristic_coefficients(matrix)]
        positive, negative = (
            sum(a != b for a, b in pairwise(sign * direction**n for n, sign in enumerate(signs) if sign))
            for direction in (1, -1)
        )
        return positive, negative

    @lazy
    def _null_space_projection(self) -> sp.ImmutableMatrix:
        """The orthogonal projection onto the null space of the quadratic part."""
        matrix = self.quadric.matrix
        if sum(self.signature) == matrix.rows:
            return sp.ImmutableMatrix.zeros(matrix.rows)
        if matrix.is_diagonal():
            return sp.ImmutableMatrix(sp.diag(*(int(self._require_sign(entry) == 0) for entry in matrix.diagonal())))
        if to_rational_matrix(matrix) is not None:
            basis = matrix.to_DM().to_field().nullspace().to_Matrix().T
        else:
            basis = sp.Matrix.hstack(*matrix.nullspace(iszerofunc=lambda entry: self._require_sign(entry) == 0))
        return sp.ImmutableMatrix(basis * invert_matrix(basis.T * basis) * basis.T)

    @lazy
    def _stationary_point(self) -> tuple[sp.ImmutableMatrix, sp.Expr]:
        """The minimum-norm point at which the quadric is stationary outside the null space, and its value there."""
        quadric = self.quadric
        if not sum(self.signature):
            return sp.ImmutableMatrix.zeros(quadric.dimension, 1), quadric.constant
        point = _solve_linear_system(
            quadric.matrix + self._null_space_projection, (self._null_space_vector - quadric.vector) / 2
        )
        return point, _simplify_if_symbolic(quadric.vector.dot(point) / 2) + quadric.constant

    def _classify_cross_section(self, rank: int) -> str:
        if self._has_linear_term:
            return "paraboloid" if rank else "hyperplane"
        level = -self._require_sign(self._stationary_point[1])
        if not rank:
            return "empty" if level else "everywhere"
        if all(self.signature):
            return "hyperboloid" if level else "cone" if rank > 2 else "pair of planes"
        if not level:
            return "point" if rank > 1 else "hyperplane"
        if (level > 0) != bool(self.signature[0]):
            return "empty"
        if rank == 1:
            return "pair of planes"
        matrix = self.quadric.matrix
        anisotropy = matrix - matrix.trace() / rank * (sp.eye(matrix.rows) - self._null_space_projection)
        return (
            "ellipsoid"
            if any(map(self._find_sign, anisotropy)) or any(map(self._require_sign, anisotropy))
            else "sphere"
        )

    @lazy
    def description(self) -> str:
        """The shape in words, with the usual names of conics in the bivariate case."""
        phrase = _DESCRIPTIONS.get(self.base or self.name, f"a {self.base or self.name}")
        if self.name == "pair of planes":
            phrase = "two crossing planes" if all(self.signature) else "two parallel planes"
        if (sum(self.signature) + self._has_linear_term if self.base else self.quadric.dimension) == 2:
            phrase = _BIVARIATE_DESCRIPTIONS.get(phrase, phrase)
        return f"a cylinder over {phrase}" if self.base else phrase

    @lazy
    def centre(self) -> sp.ImmutableMatrix:
        """The origin of the canonical coordinates: a centre, a vertex, or a hyperplane's point nearest to 0."""
        point, value = self._stationary_point
        return (
            point - self._null_space_vector * value / self._null_space_vector.dot(self._null_space_vector)
            if self._has_linear_term
            else point
        )

    @lazy
    def _eigendecomposition(self) -> tuple[np.ndarray, np.ndarray]:
        """The nonzero eigenvalues, descending, and the principal axes, both in float64."""
        dimension, (positive, negative) = self.quadric.dimension, self.signature
        values, vectors = np.linalg.eigh(_to_float_array(self.quadric.matrix))
        nonzero_indices = [*range(dimension - 1, dimension - 1 - positive, -1), *range(negative - 1, -1, -1)]
        linear_axes = [_to_float_array(self._null_space_vector)] if self._has_linear_term else []
        leading = np.hstack([vectors[:, nonzero_indices], *linear_axes])
        axes, upper_triangular = np.linalg.qr(np.hstack([leading, np.eye(dimension)]))
        return values[nonzero_indices], axes * np.where(upper_triangular.diagonal() < 0, -1, 1)

    @property
    def axes(self) -> np.ndarray:
        """Orthonormal columns, in float64, with ``x = centre + axes @ y``."""
        return self._eigendecomposition[1]

    @lazy
    def eigenvalues(self) -> tuple[sp.Expr, ...]:
        """The nonzero eigenvalues, descending. They are exact if square roots suffice, and otherwise floats."""
        matrix, exact_values = self.quadric.matrix, None
        if matrix.is_diagonal():
            exact_values = list(matrix.diagonal())
        elif matrix.rows == 2:
            root = refine_real(sp.sqrt(_simplify_if_symbolic((matrix[0] - matrix[3]) ** 2 + 4 * matrix[1] ** 2)))
            exact_values = [(matrix.trace() + direction * root) / 2 for direction in (1, -1)]
        elif matrix.rows <= MAX_SHOWN_MATRIX_SIZE and to_rational_matrix(matrix) is not None:
            factors = sp.Poly(_compute_characteristic_coefficients(matrix), sp.Dummy()).factor_list()[1]
            if all(factor.degree() <= 2 for factor, _ in factors):
                exact_values = [
                    root for factor, multiplicity in factors for root in sp.roots(factor, multiple=True) * multiplicity
                ]
        if exact_values is None:
            return tuple(sp.Float(value, 12) for value in self._eigendecomposition[0])
        exact_values = [value for value in exact_values if self._find_sign(value) != 0]
        return tuple(
            exact_values if matrix.free_symbols else sorted(exact_values, key=approximate_as_float, reverse=True)
        )

    @lazy
    def canonical(self) -> sp.Eq:
        """``Σ λᵢyᵢ² = ρ``, or with a linear term ``Σ λᵢyᵢ² + κy = 0``. Left minus right is the quadric itself."""
        y = [make_symbol(f"y{number}") for number in range(1, self.quadric.dimension + 1)]
        left = sp.Add(*(value * y[index] ** 2 for index, value in enumerate(self.eigenvalues)))
        if self._has_linear_term:
            return sp.Eq(
                left
                + refine_real(sp.sqrt(_simplify_if_symbolic(self._null_space_vector.dot(self._null_space_vector))))
                * y[len(self.eigenvalues)],
                0,
                evaluate=False,
            )
        return sp.Eq(left, -self._stationary_point[1], evaluate=False)

    @property
    def derivation(self) -> Derivation:
        """The derivation of the shape's name and canonical form."""
        return Derivation(self.steps)

    def steps(self) -> Iterator[Step]:
        """Yield the single step of ``derivation``."""
        positive, negative = self.signature
        blocks: list[Any] = [f"The boundary, where the decision function is 0, is {self.description}."]
        if positive + negative and self.quadric.dimension <= MAX_SHOWN_MATRIX_SIZE:
            blocks += [
                make_sentence(
                    f"Of the eigenvalues of the quadratic terms' matrix, {positive} "
                    f"{'is' if positive == 1 else 'are'} positive and {negative} negative. "
                    "In coordinates y along its eigenvectors, from the point ",
                    Label("x0", r"\mathbf x_0"),
                    ", the decision function has the canonical form",
                ),
                make_equality_chain(Label("d", "d"), self.canonical.lhs - self.canonical.rhs),
                make_equality_chain(Label("x0", r"\mathbf x_0"), self.centre),
            ]
        yield make_step("The shape of the boundary", *blocks)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Shape: {self.description}>"


def _compute_characteristic_coefficients(matrix: sp.MatrixBase) -> list[sp.Expr]:
    """Return the coefficients of the characteristic polynomial of ``matrix``, highest degree first."""
    if (rational := to_rational_matrix(matrix)) is not None:
        return [fmpq_to_rational(coefficient) for coefficient in reversed(rational.charpoly().coeffs())]
    if matrix.rows > MAX_IRRATIONAL_DIMENSION:
        raise LimitError(f"With roots or symbols a shape is found for up to {MAX_IRRATIONAL_DIMENSION} features.")
    # Faddeev and LeVerrier's recursion needs no division by an entry, and so no test for zero.
    coefficients, adjoint = [sp.S.One], sp.zeros(matrix.rows)
    for count in range(1, matrix.rows + 1):
        adjoint = (matrix * adjoint).expand() + coefficients[-1] * sp.eye(matrix.rows)
        coefficients.append(sp.expand(-(matrix * adjoint).trace() / count))
    return coefficients


def _solve_linear_system(matrix: sp.MatrixBase, vector: sp.MatrixBase) -> sp.ImmutableMatrix:
    left, right = to_rational_matrix(matrix), to_rational_matrix(vector)
    if left is not None and right is not None:
        return sp.ImmutableMatrix([fmpq_to_rational(entry) for entry in left.solve(right).entries()])
    if matrix.is_diagonal():
        return sp.ImmutableMatrix(
            [_simplify_if_symbolic(a / b) for a, b in zip(vector, matrix.diagonal(), strict=True)]
        )
    # By Cayley and Hamilton, the inverse is a polynomial in the matrix.
    *coefficients, last = _compute_characteristic_coefficients(matrix)
    product = sp.zeros(matrix.rows, 1)
    for coefficient in coefficients:
        product = (matrix * product + coefficient * vector).expand()
    return sp.ImmutableMatrix(product / -last).applyfunc(_simplify_if_symbolic)


def _simplify_if_symbolic(number: sp.Expr) -> sp.Expr:
    return normalize_entry(number) if number.free_symbols else number


def _to_float_array(matrix: sp.MatrixBase) -> np.ndarray:
    return np.array([[approximate_as_float(entry) for entry in row] for row in matrix.tolist()])
