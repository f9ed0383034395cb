"""Boolean functions of attributes, such as discernibility functions."""

from collections.abc import Collection
from typing import Any

import sympy as sp

from symrec.core.errors import NotationError
from symrec.homework.answer_types.base import AnswerLine, Interpretation
from symrec.homework.answer_types.conversion import build_equality_chain
from symrec.homework.answer_types.parsing import NotationAnswerType
from symrec.homework.answer_types.scope import SymbolScope
from symrec.homework.context import ComparisonContext
from symrec.homework.equivalence.boolean_functions import build_boolean_function, compare_boolean_functions
from symrec.homework.reference import Reference
from symrec.homework.traits import AnswerTraits
from symrec.homework.verdict import Verdict
from symrec.notation.lexer import Node
from symrec.notation.printing import format_unevaluated
from symrec.notation.set_builder import SetBuilder
from symrec.notation.syntax_tree import iterate_nodes
from symrec.symbolic.exact_numbers import make_symbol


class LogicType(NotationAnswerType[sp.Basic]):
    """A monotone Boolean function."""

    kind = "logic"
    traits = AnswerTraits(may_have_units=False)

    def build_reference(self, text: str, tree: Node, builder: SetBuilder) -> Reference:
        return Reference(self.kind, build_boolean_function(tree))

    def convert_reference(self, source: Any, context: ComparisonContext) -> Reference:
        symbols = {attribute: make_symbol(attribute.name) for attribute in source.free_symbols}
        return Reference(self.kind, source.xreplace(symbols), context)

    def interpret_tree(self, tree: Node, builder: SetBuilder, scope: SymbolScope) -> Interpretation:
        function = build_boolean_function(tree)
        if unknown := function.free_symbols - set(scope.symbols):
            raise NotationError(f"Unknown name {min(map(str, unknown))!r}.")
        return Interpretation((function,), format_unevaluated(function))

    def compare_value(self, value: sp.Basic, reference: Reference) -> Verdict:
        return compare_boolean_functions(value, reference.value, reference.context)

    def format_reference(self, reference: Reference, derived_value: Any = None) -> list[AnswerLine]:
        return [build_equality_chain(reference.value, derived_value is not None)]

    def find_free_names(self, reference: Reference, parameters: Collection[str]) -> set[str]:
        return set()


def is_boolean_function(tree: Node) -> bool:
    """Return whether ``tree`` joins names by "and" and "or"."""
    if tree.kind not in ("either", "both") or any(node.kind == "relation" for node in iterate_nodes(tree)):
        return False
    try:
        build_boolean_function(tree)
    except NotationError:
        return False
    return True


LOGIC = LogicType()
