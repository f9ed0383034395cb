"""Construction of a reference from text or an object, with inference of its answer type."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Protocol, runtime_checkable

import numpy as np
import sympy as sp

from symrec.core.errors import ModelError, NotationError, validate_choice
from symrec.core.immutable import Immutable
from symrec.homework.answer_types.builtin.logic import is_boolean_function
from symrec.homework.answer_types.builtin.named_sets import is_set_of_sets
from symrec.homework.answer_types.conversion import is_collection
from symrec.homework.answer_types.coordinates import index_points
from symrec.homework.answer_types.registry import ANSWER_TYPES, list_answer_kinds
from symrec.homework.context import ComparisonContext
from symrec.homework.reference import Reference
from symrec.notation.lexer import Dialect, Node
from symrec.notation.syntax_tree import iterate_nodes, parse_tree, strip_parentheses
from symrec.symbolic.estimate import Estimate


@runtime_checkable
class _NamedClusters(Protocol):
    @property
    def named(self) -> Sequence[frozenset[str]]: ...


@runtime_checkable
class _NamedPoints(Protocol):
    names: Sequence[str]

    @property
    def points(self) -> Any: ...


def build_reference(source: Any, kind: str | None, context: ComparisonContext) -> Reference:
    """Build a reference from ``source``. If ``kind`` is None, it is inferred."""
    if kind is not None:
        kind = kind.replace("-", "_")
        validate_choice(kind, list_answer_kinds(), "kind of answer")
    if isinstance(source, str):
        try:
            return replace(_parse_reference(source, kind), context=context)
        except NotationError as error:
            raise NotationError(f"The reference {source[:60]!r} cannot be read. {error}") from None
    if not isinstance(source, Immutable) or isinstance(source, Estimate):
        return ANSWER_TYPES[kind or _infer_object_kind(source)].convert_reference(source, context)
    if not isinstance(source, _NamedClusters):
        raise ModelError(f"A {type(source).__name__} holds several things. Give the one that was asked for.")
    reference = build_reference(source.named, kind, context)
    if isinstance(source, _NamedPoints):
        return replace(reference, points=index_points(source.names, source.points.tolist()))
    return reference


@lru_cache(maxsize=256)
def _parse_reference(text: str, kind: str | None) -> Reference:
    if kind is not None:
        return ANSWER_TYPES[kind].parse_reference(text)
    tree = parse_tree(text, Dialect())
    kind = _infer_tree_kind(tree)
    # Without commas, spaces separate the entries of a matrix, as in [1 -2], but ``tree`` has read a difference.
    return ANSWER_TYPES[kind].parse_reference(text, None if kind == "matrix" and "," not in text else tree)


def _infer_tree_kind(tree: Node) -> str:
    if is_boolean_function(tree):
        return "logic"
    tree = strip_parentheses(tree)
    name = tree.value if tree.kind == "call" else None
    if name == "Eq" or (tree.kind == "relation" and tree.value == ("=",)):
        return "boundary"
    if tree.kind in ("relation", "either", "both") or (name or "").startswith(("Interval", "Union", "And", "Or")):
        return "region"
    if is_set_of_sets(tree):
        return "partition"
    if (tree.kind == "group" and tree.value == "{}") or tree.value == "EmptySet" or name == "FiniteSet":
        return "set"
    if name in ("Matrix", "diag") or (tree.kind == "group" and tree.value in ("[]", "⟦⟧")):
        return "matrix"
    return "expression" if any(part.kind in ("unknown", "quoted") for part in iterate_nodes(tree)) else "number"


def _infer_object_kind(source: Any) -> str:
    if isinstance(source, sp.MatrixBase | np.ndarray):
        return "matrix"
    if is_collection(source):
        members = list(source)
        if members and all(isinstance(member, list) for member in members):
            return "matrix"
        return "partition" if members and all(isinstance(m, set | frozenset | sp.Set) for m in members) else "set"
    if isinstance(source, sp.Eq):
        return "boundary"
    if isinstance(source, sp.Set) or (isinstance(source, sp.logic.boolalg.Boolean) and not source.is_Symbol):
        return "region" if isinstance(source, sp.Set) or source.atoms(sp.Rel) else "expression"
    return "expression" if isinstance(source, sp.Basic | Estimate) and source.free_symbols else "number"
