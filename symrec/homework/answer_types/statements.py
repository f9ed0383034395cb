"""The statements in the syntax tree of an answer, such as the two in ``x = ln 3 ≈ 1.10``."""

from collections.abc import Callable
from itertools import pairwise

from symrec.core.errors import NotationError
from symrec.notation.lexer import Node
from symrec.notation.set_builder import SetBuilder
from symrec.notation.syntax_tree import get_group_items, iterate_nodes, strip_parentheses
from symrec.symbolic.balls.evaluation import enclose_number, working_precision

_MAX_FORMS = 4


def split_equality_chain(tree: Node) -> tuple[Node, ...]:
    """Return the operands of ``a = b ≈ c``, or ``(tree,)`` if ``tree`` is not such a chain."""
    inner = strip_parentheses(tree)
    return inner.parts if inner.kind == "relation" and set(inner.value) <= {"=", "≈"} else (tree,)


def expand_equality_chain(tree: Node) -> list[Node]:
    """Expand ``y = f = g`` to ``y = f`` and ``y = g``."""
    first, *other_operands = split_equality_chain(tree)
    return [Node("relation", ("=",), (first, other)) for other in other_operands] if len(other_operands) > 1 else [tree]


def merge_scientific_notation(tree: Node) -> Node:
    """Merge ``159*10^-3`` into the literal ``159e-3``, whose integer mantissa may be rounded like any decimal."""
    tree = tree._replace(parts=tuple(map(merge_scientific_notation, tree.parts)))
    if tree.kind != "product":
        return tree
    factors = list(zip(("*", *tree.value), tree.parts, strict=True))
    for index, ((preceding_operator, left), (infix_operator, right)) in enumerate(pairwise(factors)):
        mantissa, scale = (left, right) if infix_operator == "/" or _get_integer(left) is not None else (right, left)
        is_power_of_ten = scale.kind == "power" and _get_integer(scale.parts[0]) == 10
        if preceding_operator != "*" or infix_operator not in ("*", "/") or not is_power_of_ten:
            continue
        digits, exponent = _get_integer(mantissa), _get_integer(scale.parts[1])
        if digits is not None and exponent is not None:
            factors[index : index + 2] = [
                ("*", Node("number", f"{digits}e{-exponent if infix_operator == '/' else exponent}"))
            ]
            operators, parts = zip(*factors, strict=True)
            return merge_scientific_notation(tree._replace(value=operators[1:], parts=parts)) if parts[1:] else parts[0]
    return tree


def _get_integer(node: Node) -> int | None:
    """Return the value of a signed or bracketed integer literal of at most 30 digits, or None."""
    if (node.kind == "group" and node.parts) or (node.kind == "signed" and node.value in ("+", "-")):
        value = _get_integer(node.parts[0])
        return -value if value is not None and node.value == "-" else value
    return int(node.value) if node.kind == "number" and node.value.isdecimal() and len(node.value) <= 30 else None


def find_identity_ambiguity(tree: Node, is_variable: Callable[[Node], bool]) -> str:
    """Return a review reason for an identity such as ``1 = 1``, or "". ``2/2 = 1`` may be one value in two forms."""
    for node in iterate_nodes(tree):
        if node.kind == "relation" and len(set(node.parts)) == 1 and not is_variable(node):
            return "This equation holds everywhere. It is right only if it means that x has this value."
    return ""


def find_interval_ambiguity(tree: Node, shapes: SetBuilder) -> str:
    """Return a review reason if ``tree`` is an ascending bracketed pair, which denotes an interval, or ""."""
    for node in iterate_nodes(tree):
        if node.kind == "relation" and "in" in node.value and _is_pair(node.parts[-1]):
            raise NotationError("This is an interval. List the members, as in {1, 2}.")
    inner = strip_parentheses(tree.parts[-1] if tree.kind == "relation" else tree)
    inner = inner.parts[0] if inner.value == "{}" and inner.parts else inner
    has_relation = any(node.kind == "relation" for node in iterate_nodes(inner))
    if not _is_pair(inner) or (inner.value == "[]" and inner.parts[0].kind == "rows") or has_relation:
        return ""
    low, high = (shapes.build_branches(part)[0] for part in get_group_items(inner))
    with working_precision(64):
        is_descending = not (low.free_symbols or high.free_symbols) and enclose_number(low) > enclose_number(high)
    return "" if is_descending else "As typed this is an interval. It is right if it means the two ends."


def _is_pair(node: Node) -> bool:
    return node.kind == "group" and node.value in ("()", "[]") and len(get_group_items(node)) == 2


def expand_value_forms(tree: Node, is_variable: Callable[[Node], bool]) -> list[Node]:
    """Return one tree for each form in which the values of a set or region are given, as in ``exact ≈ decimal``."""

    def select_form(node: Node, form_index: int) -> Node:
        if node.kind in ("row", "rows", "either", "both", "group"):
            return node._replace(parts=tuple(select_form(part, form_index) for part in node.parts))
        if node.kind != "relation":
            return node
        operators, parts, form_count = list[str](), [node.parts[0]], 1
        for operator, part in zip(node.value, node.parts[1:], strict=True):
            if operator not in ("=", "≈") or is_variable(parts[-1]) or is_variable(part):
                operators, parts, form_count = [*operators, operator], [*parts, part], 1
            elif (form_count := form_count + 1) > _MAX_FORMS:
                raise NotationError(f"Give each value in at most {_MAX_FORMS} forms.")
            elif form_count <= form_index:
                parts[-1] = part
        return node._replace(value=tuple(operators), parts=tuple(parts)) if operators else parts[0]

    return list(dict.fromkeys(select_form(tree, form_index) for form_index in range(1, _MAX_FORMS + 1)))


def strip_sign_test(tree: Node) -> Node:
    """Remove a trailing ``> 0`` or ``= 0`` from a decision function. ``a < b`` becomes ``b - a``."""
    operators, parts = tree.value, tree.parts
    is_zero = parts[-1].kind == "number" and not float(parts[-1].value)
    if operators[-1] in (">", ">=") and not is_zero and len(parts) == 2:
        return Node("sum", ("-",), parts)
    if operators in (("<",), ("<=",)):
        return Node("signed", "-", parts[:1]) if is_zero else Node("sum", ("-",), parts[::-1])
    if is_zero and operators[-1] in (">", ">=", "="):
        return parts[0] if len(parts) == 2 else Node("relation", operators[:-1], parts[:-1])
    return tree
