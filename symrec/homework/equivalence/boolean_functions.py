"""Boolean functions of attributes, such as the discernibility function ``(a ∨ b) ∧ c``, also written ``(a + b)c``."""

import operator
from functools import reduce

import sympy as sp

from symrec.core.errors import LimitError, NotationError
from symrec.homework.context import ComparisonContext
from symrec.homework.verdict import Evidence, Verdict, make_correct_verdict, make_incorrect_verdict
from symrec.notation.lexer import Node
from symrec.symbolic.exact_numbers import make_symbol

_MAX_ATTRIBUTES = 20


def build_boolean_function(node: Node) -> sp.Basic:
    """Convert the syntax tree ``node`` to a Boolean function."""
    if node.kind in ("symbol", "unknown"):
        return node.value if node.kind == "symbol" else make_symbol(node.value)
    if node.kind == "group" and node.parts:
        return build_boolean_function(node.parts[0])
    if node.kind == "either" or (node.kind == "sum" and set(node.value) == {"+"}):
        return sp.Or(*map(build_boolean_function, node.parts), evaluate=False)
    if node.kind == "both" or (node.kind == "product" and "/" not in node.value):
        return sp.And(*map(build_boolean_function, node.parts), evaluate=False)
    raise NotationError("Expected attributes joined by 'and' and 'or', such as (a or b) and c.")


def compare_boolean_functions(answer: sp.Basic, reference: sp.Basic, context: ComparisonContext) -> Verdict:
    """Compare two Boolean functions by their truth tables, each stored as the bits of one integer."""
    symbols = sorted(answer.free_symbols | reference.free_symbols, key=str)
    if len(symbols) > _MAX_ATTRIBUTES:
        raise LimitError(f"Boolean functions are compared for at most {_MAX_ATTRIBUTES} attributes.")
    columns: dict[sp.Basic, int] = {}
    for index, attribute in enumerate(symbols):
        row_count = 1 << index
        columns = {previous: column | column << row_count for previous, column in columns.items()}
        columns[attribute] = ((1 << row_count) - 1) << row_count

    def compute_truth_table(function: sp.Basic) -> int:
        join = operator.and_ if isinstance(function, sp.And) else operator.or_
        return columns[function] if function.is_Symbol else reduce(join, map(compute_truth_table, function.args))

    if not (differing := compute_truth_table(answer) ^ compute_truth_table(reference)):
        return make_correct_verdict()
    row = (differing & -differing).bit_length() - 1
    at = {attribute.name: row >> index & 1 for index, attribute in enumerate(symbols)}
    actual, expected = ("true", "false") if compute_truth_table(answer) >> row & 1 else ("false", "true")
    true_attributes = ", ".join(name for name, value in at.items() if value)
    return make_incorrect_verdict(
        f"With just {true_attributes} true, your function is {actual}, and the right one {expected}.",
        Evidence(actual, expected, at),
    )
