"""Matrices and vectors, with their sums, products and transposes, as rows of unevaluated formulas."""

import sympy as sp

from symrec.core.errors import LimitError, NotationError
from symrec.notation.formula_builder import FormulaBuilder
from symrec.notation.lexer import Node
from symrec.notation.syntax_tree import get_group_items, get_list_items, strip_parentheses
from symrec.notation.unevaluated import build_negation, build_product, build_reciprocal

type Rows = tuple[tuple[sp.Expr, ...], ...]

FEATURE_VECTOR = sp.Symbol("the vector x")
"""The symbol that denotes the column vector of all features in a ``Vocabulary``."""
_MAX_DIMENSION = 100
_MAX_PRODUCTS = 30


class MatrixBuilder(FormulaBuilder):
    """Builds matrices from a syntax tree. ``features`` are the entries of ``FEATURE_VECTOR``."""

    features: tuple[sp.Symbol, ...] = ()
    _product_count = 0

    def build_formula(self, node: Node) -> sp.Expr:
        """Return ``node`` as a scalar formula. If ``features`` is set, it may contain matrices, as in ``w'x + c``."""
        if not (self.features and node.kind in ("product", "absolute", "symbol") and _contains_matrix(node)):
            return super().build_formula(node)
        rows = self.build_matrix(node)
        if _get_shape(rows) != (1, 1):
            raise NotationError("Expected one number or formula, but found a vector or a matrix.")
        return rows[0][0]

    def build_matrix(self, node: Node) -> Rows:
        """Return the rows of the matrix ``node``. A vector is one row or one column, and a scalar has one entry."""
        node = strip_parentheses(node)
        kind, parts = node.kind, node.parts
        if node.value is FEATURE_VECTOR:
            return tuple((feature,) for feature in self.features)
        if kind in ("row", "rows"):
            return self._build_literal_rows(node)
        if not _contains_matrix(node):
            return ((super().build_formula(node),),)
        if _is_transpose(node):
            return _transpose_rows(self.build_matrix(parts[0]))
        if kind == "signed" and node.value in "+-":
            return _apply_sign(node.value, self.build_matrix(parts[0]))
        if kind == "sum" and set(node.value) <= {"+", "-"}:
            return _add_matrices(
                [
                    _apply_sign(sign, self.build_matrix(part))
                    for sign, part in zip("+" + "".join(node.value), parts, strict=True)
                ]
            )
        if kind == "product":
            return self._build_matrix_product(node)
        if kind == "absolute":
            return self._build_norm(parts[0].parts[0] if parts[0].kind == "absolute" else parts[0])
        if kind == "call" and node.value == "Matrix":
            return self.build_matrix(parts[0])
        if kind == "call" and node.value == "diag":
            return _build_diagonal([entry for row in self.build_matrix(parts[0]) for entry in row])
        if kind == "group" and parts:
            return self._build_literal_rows(parts[0]) if len(get_group_items(node)) > 1 else self.build_matrix(parts[0])
        if self.features:
            return ((super().build_formula(node),),)
        raise NotationError("Work the matrix out. Sums, products and transposes are read, but not powers or inverses.")

    def _build_literal_rows(self, body: Node) -> Rows:
        if all(part.kind == "group" and (_contains_matrix(part) or part.value == "[]") for part in body.parts):
            blocks = [self.build_matrix(part) for part in body.parts]
            # With decimal commas, semicolons also separate the entries of a row: [[1,5; 2]; [2; 3]].
            are_columns = all(len(block[0]) == 1 for block in blocks)
            rows = [row for block in blocks for row in (_transpose_rows(block) if are_columns else block)]
        else:
            rows = [
                tuple(map(self.build_formula, get_list_items(row)))
                for row in (body.parts if body.kind == "rows" else (body,))
            ]
        if len({len(row) for row in rows}) != 1:
            raise NotationError(f"The rows of the matrix have different lengths: {[len(row) for row in rows][:10]}.")
        return tuple(rows)

    def _build_matrix_product(self, node: Node) -> Rows:
        result: Rows | None = None
        scalars = []
        for operator, part in zip(("*", *node.value), node.parts, strict=True):
            factor = self.build_matrix(part)
            if _get_shape(factor) == (1, 1):
                scalars.append(build_reciprocal(factor[0][0]) if operator == "/" else factor[0][0])
            elif operator == "/":
                raise NotationError("A number or a matrix cannot be divided by a matrix.")
            elif result is None or _get_shape(result) == (1, 1):
                scalars, result = [*scalars, *(result[0] if result else ())], factor
            else:
                result = self._multiply_matrices(result, factor)
        return tuple(
            tuple(e if e is sp.S.Zero else build_product(*scalars, e) for e in row) for row in result or ((sp.S.One,),)
        )

    def _multiply_matrices(self, left: Rows, right: Rows) -> Rows:
        self._product_count += 1
        if self._product_count > _MAX_PRODUCTS or max(_get_shape(left) + _get_shape(right)) > _MAX_DIMENSION // 5:
            raise LimitError("The matrix products are too many or too large. Work them out.")
        if self.features and 1 in _get_shape(left) and 1 in _get_shape(right):
            # In a formula, the product of two vectors is a dot product regardless of their orientation.
            left, right = (_flatten_rows(left),), _transpose_rows((_flatten_rows(right),))
        elif self.features and len(left[0]) == 1:
            left = _transpose_rows(left)
        if len(left[0]) != len(right):
            raise NotationError("The sizes of the matrices do not allow their product.")
        return tuple(
            tuple(
                sp.Add(*map(build_product, row, column, strict=True), evaluate=False)
                for column in _transpose_rows(right)
            )
            for row in left
        )

    def _build_norm(self, node: Node) -> Rows:
        rows = self.build_matrix(node)
        if 1 not in _get_shape(rows):
            raise NotationError("Work out the determinant or the norm of the matrix.")
        squares = sp.Add(*(sp.Pow(entry, 2, evaluate=False) for entry in _flatten_rows(rows)), evaluate=False)
        return ((sp.Pow(squares, sp.S.Half, evaluate=False),),)


def _get_shape(rows: Rows) -> tuple[int, int]:
    return len(rows), len(rows[0])


def _flatten_rows(rows: Rows) -> tuple[sp.Expr, ...]:
    return tuple(entry for row in rows for entry in row)


def _transpose_rows(rows: Rows) -> Rows:
    return tuple(zip(*rows, strict=True))


def _apply_sign(sign: str, rows: Rows) -> Rows:
    return rows if sign == "+" else tuple(tuple(map(build_negation, row)) for row in rows)


def _add_matrices(terms: list[Rows]) -> Rows:
    shape = _get_shape(terms[0])
    terms = [_transpose_rows(term) if 1 in shape and _get_shape(term) != shape else term for term in terms]
    if any(_get_shape(term) != shape for term in terms):
        raise NotationError("Matrices of different sizes cannot be added.")
    return tuple(
        tuple(sp.Add(*entries, evaluate=False) for entries in zip(*rows, strict=True))
        for rows in zip(*terms, strict=True)
    )


def _build_diagonal(entries: list[sp.Expr]) -> Rows:
    if len(entries) > _MAX_DIMENSION:
        raise LimitError(f"diag takes at most {_MAX_DIMENSION} entries.")
    return tuple(tuple(entry if i == j else sp.S.Zero for j in range(len(entries))) for i, entry in enumerate(entries))


def _is_transpose(node: Node) -> bool:
    if node.kind != "power":
        return node.kind == "postfix" and node.value == "'"
    exponent = node.parts[1]
    while exponent.kind == "group" and exponent.parts:
        exponent = exponent.parts[0]
    return exponent.kind == "unknown" and exponent.value in ("T", "t")


def _contains_matrix(node: Node) -> bool:
    if node.kind == "call":
        return node.value in ("Matrix", "diag")
    if node.value is FEATURE_VECTOR or (
        node.kind == "group" and (node.value == "⟦⟧" or len(get_group_items(node)) > 1)
    ):
        return True
    return any(map(_contains_matrix, node.parts))
