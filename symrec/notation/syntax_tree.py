"""Parsing of tokens into a syntax tree, without evaluation."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

lazy import lark

from symrec.core.errors import LimitError, NotationError
from symrec.notation.lexer import Dialect, Node, Token, tokenize
from symrec.notation.limits import MAX_DEPTH


def parse_tree(text: str, dialect: Dialect) -> Node:
    """Return the syntax tree of ``text``."""
    token_list = tokenize(text, dialect)
    if not token_list:
        raise NotationError("There is nothing to read.")
    if len(token_list) == 1 and token_list[0].type == "LEAF":
        return token_list[0].value
    if [token.text if token.type == "TIMES" else token.type for token in token_list[:4]] == ["LEAF", "/", "LEAF"]:
        # Fast path: a fraction, such as a prior in a model file, does not require building the parser.
        return _make_node("product", ("/",), token_list[0].value, token_list[2].value)
    try:
        return _build_parser().parse(token_list)
    except lark.UnexpectedToken as error:
        raise NotationError(_format_syntax_error(token_list, error.token)) from None


def _format_syntax_error(token_list: list[Token], token: Any) -> str:
    if token.type != "$END":
        preceding_text = "".join(
            " " * source_token.has_leading_space + source_token.text for source_token in token_list[: token.start_pos]
        )[-30:].strip()
        unexpected_text = next(
            (source_token.text for source_token in token_list[token.start_pos :] if source_token.text), ""
        )
        return f"Unexpected {unexpected_text!r} " + (
            f"after {preceding_text!r}." if preceding_text else "at the start."
        )
    if sum((source_token.type == "OPEN") - (source_token.type == "CLOSE") for source_token in token_list) > 0:
        return "A bracket is opened and never closed."
    return f"Something is missing after the last {token_list[-1].text!r}."


def _make_node(kind: str, value: Any, *parts: Node) -> Node:
    depth = 1 + max((part.depth for part in parts), default=0)
    if depth > MAX_DEPTH:
        raise LimitError(f"The formula is nested more than {MAX_DEPTH} levels deep.")
    return Node(kind, value, parts, depth)


class _TreeBuilder:
    """Lark calls the method named after each rule, with the rule's children."""

    def __default__(self, rule: str, children: list[Any], meta: object) -> Any:
        if rule.startswith("_"):
            return lark.Tree(rule, children)
        parts = [child.value if isinstance(child, lark.Token) and child.type == "LEAF" else child for child in children]
        operators = tuple(part.value for part in parts if not isinstance(part, Node))
        operands = [part for part in parts if isinstance(part, Node)]
        if rule in ("sum", "product", "relation"):
            return _make_node(str(rule), operators, *operands)
        return _make_node(str(rule), "".join(operators if rule == "group" else operators[:1]), *operands)

    def LEAF(self, token: Any) -> Node:
        return token.value


@cache
def _build_parser() -> Any:
    class TokenListLexer(lark.lexer.Lexer):
        """Passes the tokens of ``tokenize`` to Lark."""

        def __init__(self, configuration: object) -> None:
            pass

        def lex(self, token_list: list[Token]) -> Iterator[lark.Token]:  # type: ignore[override]
            for index, token in enumerate(token_list):
                lark_token = lark.Token(token.type, "", index)
                lark_token.value = token.value
                yield lark_token

    grammar = files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", lexer=TokenListLexer, transformer=_TreeBuilder(), maybe_placeholders=False)


def get_list_items(node: Node) -> tuple[Node, ...]:
    """Return the items of a comma- or semicolon-separated list, or ``node`` alone if it is not a list."""
    if node.kind == "rows":
        return tuple(item for row in node.parts for item in get_list_items(row))
    return node.parts if node.kind == "row" else (node,)


def get_group_items(group: Node) -> tuple[Node, ...]:
    """Return the items inside the brackets of ``group``."""
    return get_list_items(group.parts[0]) if group.parts else ()


def strip_parentheses(node: Node) -> Node:
    """Return ``node`` without enclosing parentheses that only group it."""
    while node.kind == "group" and node.value == "()" and len(get_group_items(node)) == 1:
        node = node.parts[0]
    return node


def iterate_nodes(node: Node) -> Iterator[Node]:
    """Yield ``node`` and its descendants in pre-order."""
    yield node
    for part in node.parts:
        yield from iterate_nodes(part)
