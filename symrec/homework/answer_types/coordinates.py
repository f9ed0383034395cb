"""Partitions whose members are given by their coordinates, such as ``{(0, 0), (1, 0)}, {(5, 5)}``."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from symrec.core.errors import NotationError
from symrec.homework.reference import Coordinates, NamesByPoint
from symrec.notation.lexer import Dialect
from symrec.notation.normalization import normalize_notation
from symrec.notation.set_builder import SetBuilder
from symrec.notation.syntax_tree import parse_tree
from symrec.symbolic.balls.evaluation import approximate_as_float

_COORDINATE = r"(?:[^()\[\]{},;\n]|\([^(),;]{1,40}\)){1,60}+"
_POINT = re.compile(rf"(?:\b[^\W\d]\w* ?= ?)?[(\[](?P<entries>{_COORDINATE}(?:[,;]{_COORDINATE})+)[)\]](?:\^T|')?")
_SCALAR = re.compile(r"(?<![\w.{]_\{)(?<![\w.])(?P<entries>-?\d*\.?\d+(?:/\d+)?)(?!\w)")


class PointLiteral(NamedTuple):
    """A point in a text, with its regular-expression match."""

    match: re.Match[str]
    coordinates: Coordinates


def find_points(text: str, is_univariate: bool = False) -> list[PointLiteral]:
    """Return the bracketed tuples of numbers in ``text``, or its numbers if ``is_univariate``."""
    literals = []
    for match in (_SCALAR if is_univariate else _POINT).finditer(text):
        try:
            entries = [
                SetBuilder(()).build_formula(parse_tree(entry, Dialect()))
                for entry in re.split("[,;]", match["entries"])
            ]
        except NotationError:
            continue
        literals.append(PointLiteral(match, tuple(map(approximate_as_float, entries))))
    return literals


def replace_points(text: str, literals: list[PointLiteral]) -> str:
    """Replace each of ``literals`` in ``text`` by a placeholder, so that the text can be parsed as groups of names."""
    for placeholder, literal in reversed(list(zip(list_placeholders(len(literals)), literals, strict=True))):
        text = f"{text[: literal.match.start()]} {placeholder} {text[literal.match.end() :]}"
    return text if re.search(r"[{(\[;\n]", text) else text.replace(" and ", "; ")


def list_placeholders(count: int) -> list[str]:
    """Return ``count`` names whose numbers are too large to collide with those of the members in an answer."""
    return [f"x{10**9 + index}" for index in range(count)]


def expand_placeholders(groups: list[Any], names: Sequence[tuple[str, ...]]) -> list[Any]:
    """Return the nested ``groups`` with ``names[i]`` in place of placeholder ``i``."""
    by_placeholder = dict(zip(list_placeholders(len(names)), names, strict=True))

    def expand_group(group: list[Any]) -> list[Any]:
        expanded = ([expand_group(m)] if isinstance(m, list) else by_placeholder.get(m, [m]) for m in group)
        flat = [member for members in expanded for member in members]
        return [member for index, member in enumerate(flat) if member not in flat[:index]]

    return expand_group(groups)


def index_points(names: Iterable[str], rows: Iterable[Iterable[Any]]) -> NamesByPoint:
    """Index ``names`` by their coordinates, which are the corresponding ``rows``."""
    index: dict[Coordinates, tuple[str, ...]] = {}
    for name, row in zip(names, rows, strict=True):
        point = tuple(map(float, row))
        index[point] = (*index.get(point, ()), name)
    return index


def index_point_names(names: list[str]) -> NamesByPoint:
    """Index ``names`` by their coordinates if every name is a point literal, and otherwise return an empty mapping."""
    rows = []
    for name in names:
        if len(literals := find_points(normalize_notation(name))) != 1:
            return {}
        rows.append(literals[0].coordinates)
    return index_points(names, rows)
