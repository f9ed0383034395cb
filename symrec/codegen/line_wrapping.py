"""Line wrapping for statements, tables and comments."""

import re
import textwrap
from collections.abc import Iterable, Iterator

import numpy as np

MAX_LINE_WIDTH = 100
_BREAK_AFTER = (",", " +", " -", " *", " /", ".*", "./", "&&", "||", " &", " |", ".and.", ".or.", " ?", " :")
_TEMPLATE_END = re.compile(r" \d+>")


def wrap_statement(line: str, width: int) -> list[str]:
    """Split ``line`` to fit ``width``, breaking after an operator or comma at the lowest bracket depth."""
    segments, depth = [], 0
    while len(line) > width:
        depths = depth + np.cumsum([(character in "([{") - (character in ")]}") for character in line[:width]])
        break_indices = [i for i in range(width // 4, width) if line[i] == " " and line[:i].endswith(_BREAK_AFTER)]
        break_indices = [i for i in break_indices if not _TEMPLATE_END.match(line, i)]
        if not break_indices:
            break
        # At equal depth, prefer a break outside a product, then the last one.
        break_index = -min((depths[i], line[i - 1] in "*/", -i) for i in break_indices)[-1]
        segments.append(line[:break_index])
        line, depth = line[break_index + 1 :], depths[break_index]
    return [*segments, line]


def wrap_items(items: Iterable[str], width: int) -> list[str]:
    """Join ``items`` with commas into lines of at most ``width`` characters."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) + 3 <= width:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return [*(f"{line}," for line in lines[:-1]), *lines[-1:]]


def wrap_rows(entries: np.ndarray, width: int) -> list[str]:
    """Wrap the ``entries`` of a table, starting a new line for each row."""
    if entries.ndim == 1 or entries.shape[-1] == 1:
        return wrap_items(entries.flat, width)
    rows = [wrap_items(row, width) for row in entries.reshape(-1, entries.shape[-1]).tolist()]
    return [line for row in rows[:-1] for line in (*row[:-1], f"{row[-1]},")] + rows[-1]


def format_flat_table(entries: np.ndarray, indent: str, opening: str, closing: str) -> list[str]:
    """Format a table as a flat list in row-major order."""
    lines = wrap_rows(entries, MAX_LINE_WIDTH - 10)
    if len(lines) == 1 and len(opening + lines[0] + closing) <= MAX_LINE_WIDTH - 4:
        return [opening + lines[0] + closing]
    return [opening, *(indent + line for line in lines), closing]


def format_nested_table(entries: np.ndarray, brackets: str, indent: str, opening: str, closing: str) -> list[str]:
    """Format a table as nested lists."""
    lines = _format_nested_rows(entries, brackets, indent, MAX_LINE_WIDTH)
    if len(lines) == 1 and len(opening + lines[0] + closing) > MAX_LINE_WIDTH:
        lines = [brackets[0], f"{indent}{lines[0][1:-1]},", brackets[1]]
    return (opening + "\n".join(lines) + closing).split("\n")


def _format_nested_rows(entries: np.ndarray, brackets: str, indent: str, width: int) -> list[str]:
    inner_width = width - len(indent)
    if entries.ndim == 1:
        lines = wrap_items(entries.tolist(), inner_width)
    else:
        rows = [_format_nested_rows(row, brackets, indent, inner_width) for row in entries]
        lines = [line for row in rows for line in (*row[:-1], f"{row[-1]},")]
        lines = wrap_items((line[:-1] for line in lines), inner_width) if entries.shape[1:] == (1,) else lines
    if len(lines) == 1:
        return [brackets[0] + lines[0].rstrip(",") + brackets[1]]
    return [brackets[0], *(indent + line for line in lines[:-1]), f"{indent}{lines[-1].rstrip(',')},", brackets[1]]


def wrap_text(text: str, width: int) -> Iterator[str]:
    """Wrap ``text`` to ``width``. An indented line keeps its indentation and gets a hanging indent."""
    for line in text.split("\n"):
        indentation = " " * (len(line) - len(line.lstrip()))
        hanging_indent = indentation and indentation + "    "
        yield from textwrap.wrap(
            line, width, subsequent_indent=hanging_indent, break_long_words=False, break_on_hyphens=False
        ) or [""]
