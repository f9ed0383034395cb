"""Parsing of sets and partitions whose members are names, such as ``{x1, x3}, {x2}``."""

import re
from collections.abc import Collection
from typing import Any

from symrec.core.errors import LimitError, NotationError
from symrec.notation.lexer import Dialect, Token, scan_tokens
from symrec.notation.normalization import normalize_name, normalize_notation
from symrec.notation.vocabulary import Vocabulary

_SEPARATORS = ("_COMMA", "_AND", "_OR")
_MAX_RANGE_EXPANSION = 10_000
"""Maximum number of characters that the expansion of ranges may add."""
_GROUP_DELIMITERS = ("_SEMICOLON", "BAR")
_LABEL = re.compile(
    r"^\s*\d+ [a-z]{5,}:|^\s*U\s*/[^=]{1,80}=|"
    r"\\?(?<!\w)[^\W\d](?:[^,;:={}()\[\]\"]|_\{\w{1,20}\}){0,40}(?:\([^()]{0,40}\)\s*)?[=:]"
)
_RANGE = re.compile(
    r"(?<!\w)([A-Za-z]?)(?:_\{(\d{1,3})\}|_?(\d{1,3}))(?: ?- ?|,? ?(?:\.\.\.?|\\[lc]?dots),? ?)"
    r"(?:\1)?(?:_\{(\d{1,3})\}|_?(\d{1,3}))(?!\d)"
)


def _expand_range(match: re.Match[str]) -> str:
    """Expand a range such as ``1, ..., 5`` or ``x1-x5`` into its members."""
    first, last = int(match[2] or match[3]), int(match[4] or match[5])
    return ", ".join(f"{match[1]}{number}" for number in range(first, last + 1)) if first < last else match[0]


def parse_name_lists(text: str, names: Collection[str] = ()) -> list[Any]:
    """Parse ``text`` into nested lists of names. Brackets of any kind, semicolons, bars and slashes delimit lists.

    >>> parse_name_lists("A = {x₁, x_3}, B = {x2}"), parse_name_lists("1 2 | 3")
    ([['x1', 'x3'], ['x2']], [['1', '2'], ['3']])
    """
    text = text.replace("\n", ";")
    for name in sorted(names, key=len, reverse=True):
        if not name.isalnum() and not name.isidentifier():
            text = re.sub(rf"(?<![\w\"]){re.escape(name)}(?![\w\"])", lambda match: f'"{match[0]}"', text, flags=re.I)
    stack: list[list[list[Any]]] = [[[]]]
    text = _LABEL.sub(" ", normalize_notation(text))
    if len(expanded_text := _RANGE.sub(_expand_range, text)) > len(text) + _MAX_RANGE_EXPANSION:
        raise LimitError("The runs such as 1-5 have too many members in all.")
    for token in scan_tokens(expanded_text, Dialect(Vocabulary(names), splits_words=False)):
        segment = stack[-1][-1]
        if token.type == "OPEN":
            stack.append([[]])
        elif token.type == "CLOSE" and len(stack) > 1:
            segments = stack.pop()
            closed_group = (
                [member for segment in segments for member in segment]
                if all(len(segment) < 2 for segment in segments)
                else _merge_segments(segments)
            )
            stack[-1][-1].append(closed_group)
        elif token.type in _GROUP_DELIMITERS or token.text == "/":
            stack[-1].append([])
        elif token.type in ("LEAF", "FUNCTION"):
            if not (token.text in ("U", "u") and segment and isinstance(segment[-1], list) and token.text not in names):
                segment.extend(_extract_members(token))
        elif token.type not in _SEPARATORS:
            raise NotationError(f"Unexpected {token.text!r}. List the members in braces, as in {{1, 2}}, {{3}}.")
    if len(stack) > 1:
        raise NotationError("A bracket is opened and never closed.")
    members = _merge_segments(stack[0])
    ungrouped_names = [member for member in members if isinstance(member, str)]
    if len(ungrouped_names) < len(members) and (
        unknown_names := set(ungrouped_names) - set(map(normalize_name, names))
    ):
        raise NotationError(f"{min(unknown_names)!r} stands outside the braces, and is not one of the members.")
    return members


def _extract_members(token: Token) -> list[Any]:
    if token.type == "LEAF" and token.value.kind == "group":
        return [[entry.value for entry in token.value.parts[0].parts]]
    return [normalize_name(token.text)]


def _merge_segments(segments: list[list[Any]]) -> list[Any]:
    segments = [segment for segment in segments if segment]
    if len(segments) > 1 and not any(isinstance(member, list) for segment in segments for member in segment):
        return segments
    return [member for segment in segments for member in segment]
