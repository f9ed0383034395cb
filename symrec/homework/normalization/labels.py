"""Labels: left-hand sides that only name the answer, such as ``P(error) =`` and ``w'x + b =``."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate

from symrec.homework.normalization.lexicon import NEGATION

NAME = r"(?:\\?[^\W\d]\w*+(?:\{[^{}]*\})?(?:\*|\^\s*(?:\*|\{\*\}|[({]?-1[)}]?|T))?'{0,2})"
_APPLICATION = rf"{NAME}(?:\s?[(\[][^()\[\]]{{0,40}}[)\]])?"
_FUNCTION_OF_A_NAME = re.compile(r"\\?(?:ln|log|exp|sqrt)\b[^(]*=")
_QUOTIENT = (
    rf"\\frac\{{(?:{_APPLICATION} ?){{1,2}}\}}\{{(?:{_APPLICATION} ?){{1,2}}\}}|\|\|? ?{NAME}(?: ?- ?{NAME})? ?\|\|?"
)
_LABEL = re.compile(
    rf"(?:\\?[^\W\d]{{2,}}'?s?\s+){{0,4}}({_QUOTIENT}|{_APPLICATION})(?:\s*[-+/]\s*({_APPLICATION}))?\s*(?::=|==?|≈|~=?)\s*"
)
_EQUALS = re.compile(r"(?<![<>!=])(?:==?|≈) ?")
_WORD = re.compile(r"\\?[^\W\d]\w*")
_NOT_ARITHMETIC = re.compile(r"(?<=[\w}])[(\[][^()\[\]]*[)\]]|[_^] ?(?:\{[^{}]*\}|\([^()]*\)|-?\w)|[^\W\d_][^\W_]*")


def split_label(text: str) -> tuple[list[str], str] | None:
    """Return a candidate label such as ``g1(x) - g2(x)`` followed by its terms, and the text after its equals sign."""
    match = _LABEL.match(text)
    if match is None or NEGATION.search(match[0]) or _FUNCTION_OF_A_NAME.match(text):
        return None
    label = text[: match.end(2) if match[2] else match.end(1)]
    return [label, *filter(None, match.groups())], text[match.end() :]


def strip_method_formula(text: str, is_known: Callable[[str], bool]) -> str | None:
    """Return ``text`` after a leading formula in unknown names, such as ``σ² =`` or ``Q(d/2) =``, or None.

    An equation to be solved for its only name, such as ``2t = 5``, is not such a formula.
    """
    match = next(find_top_level_matches(_EQUALS, text), None)
    if match is None or text[match.end() :].strip() in ("", "0"):
        return None
    left_side = text[: match.start()]
    names = {word for word in _WORD.findall(left_side) if not is_known(word)}
    has_numbers = bool(re.search(r"\d", _NOT_ARITHMETIC.sub("", left_side)))
    is_equation = len(names) == 1 and (names == {"x"} or (has_numbers and not re.search(r"[\w}][(\[]", left_side)))
    is_comparison = bool(re.search(r"^[^<]*>|<[^>]*$", re.sub(r"\([^()]*\)", "", left_side)))
    is_value = re.match(r"[\d.%]+ [a-z]{2}|.*\bwith\b", left_side) or left_side.startswith("-")
    is_label = names and not (is_value or is_equation or is_comparison or NEGATION.search(left_side))
    return text[match.end() :] if is_label else None


def find_top_level_matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Yield the matches of ``pattern`` that start at bracket depth 0."""
    depths = [0, *accumulate((character in "([{") - (character in ")]}") for character in text)]
    return (match for match in pattern.finditer(text) if depths[match.start()] == 0)
