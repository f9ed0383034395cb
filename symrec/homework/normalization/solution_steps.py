"""Splitting of an answer into solution steps, with its definitions inlined."""

import re
from collections.abc import Callable
from typing import NamedTuple

from symrec.core.errors import LimitError
from symrec.homework.normalization.labels import NAME, find_top_level_matches
from symrec.homework.normalization.lexicon import CLASS_SYMBOL, NEGATION, QUALIFIER
from symrec.homework.normalization.piecewise import is_piecewise_text
from symrec.homework.normalization.verbal_math import translate_phrase
from symrec.homework.traits import AnswerTraits
from symrec.notation.normalization import normalize_notation

MAX_ANSWER_LENGTH = 4000

_ARROW = re.compile(
    r"<=+>|<->|=+>|-+>|[⇒⇔⟹⟺→↔⟶∴]|\\(?:implies|iff|therefore|to|(?:Long|long)?(?:[Ll]eft)?[Rr]ightarrow)\b"
)
_CONNECTIVE = re.compile(
    r"[,;]? (?:(?:and )?(?:so|hence|thus|therefore)|giving|(?:which )?gives|i\.?e\.?,?|that is,?|"
    r"(?:or )?equivalently,?) ",
    re.I,
)
_FULL_STOP = re.compile(r"(?<=[\d)%])\. (?=(?:The|Then|So|Hence|Thus|Therefore|We|This) )")
_DECISION_CLAUSE = re.compile(
    rf" ?((?:(?:decide|choose|class) )+[\w\\{{}}]+|{CLASS_SYMBOL})((?:[,;]? (?:else|otherwise)\b.*)?)\.? ?"
)
_ALIGNED = re.compile(r"\\(?:begin|end)\{(?:align|aligned|equation|gather|eqnarray)\*?\}")
_AT_LEAST = re.compile(r"^([^\W\d]\w?) ?=> ?(?=[-\d.,/]+$)")
_ITEM_LABEL = re.compile(r"^(?:\(?[a-h]\)|Q?\d[a-h][:.)]|Q\d[:.)]) (?![-+*/^=] )")
_DEFINITION_START = re.compile(rf"(?:[,;]? (?P<aside>where|with)|[,;]|(?<=[\d)\]]) and) ?(?={NAME}(?:\(x\))? ?=[^=>])")
_CLASS_PART = re.compile(
    rf"(?:^|[,;] ?(?:and )?| and )(?P<name>(?:decide |choose )?(?:{CLASS_SYMBOL}|class [12]|R_?\{{?[12₁₂]\}}?))"
    r"(?: ?[:=]| if| for| when)",
    re.I,
)
_THEN_CLASS = rf"([^\n,;:]{{1,200}}?) ?(?::|=>|->|→|⇒| for) ?((?:decide |choose )?(?:{CLASS_SYMBOL}|class [12]))"
_CLASS_AFTER = re.compile(rf"^{_THEN_CLASS}(?:[,;] ?|\n| and ){_THEN_CLASS}\.?$")
_DEFINITION_CLAUSE = re.compile(rf"({NAME})(?:\(x\))? ?= ?([^=≈<>]+?)[.,;]?")


class _Clause(NamedTuple):
    """A clause of a line. It is subordinate if it follows "where" or "with"."""

    text: str
    line: int
    is_subordinate: bool


def split_solution_steps(text: str, traits: AnswerTraits, is_symbol: Callable[[str], bool]) -> list[str]:
    """Split ``text`` into solution steps. ``is_symbol`` identifies the names that an answer cannot define."""
    text = _ITEM_LABEL.sub("", text)
    if _ALIGNED.search(text):
        text = _ALIGNED.sub("", text).replace("&", "").replace("\\\\", "\n")
    text = re.sub(r"\n" if "\\begin" in text else r"(?<=[=:])\n", " ", text)
    if traits.has_named_members or traits.is_verbatim:
        return [text] * bool(text.strip(" \n$"))
    if traits.has_rows:
        # Line breaks separate rows, unless a new statement follows.
        text = " ".join(_inline_definitions([text], traits, is_symbol))
        text = _CONNECTIVE.sub("\0", _ARROW.sub("\0", re.sub(r"\n(?==)|(?<=[^\])]),(?=\n)", "", text)))
        return [line for line in re.split(r"\0|\n(?=[^\W\d]{1,9} ?= ?[^\n]*[\[(\\])", text) if line.strip(" \n$")]
    if traits.is_condition:
        text = _CLASS_AFTER.sub(r"\2 if \1; \4 if \3", text)
        text = joined if "\n" in text and split_two_class_rule(joined := text.replace("\n", "; "))[1] else text
    may_be_piecewise = traits.is_formula and not traits.selects_class and "\n" in text
    if may_be_piecewise and is_piecewise_text(joined := text.replace("\n", "; ")):
        return [joined]
    if traits.is_decision_function:
        text = re.sub(r"\n(?=(?:decide|choose) [^\n]*0[^\n]*$)(?![^\n]*x_?\d)", "; ", text, flags=re.I)
    lines = _inline_definitions(_split_at_connectives(_AT_LEAST.sub(r"\1 >= ", text)), traits, is_symbol)
    lines = [line for line in lines if line.strip(" $")]
    return lines[:-1] if lines[1:] and _is_comment(lines[-1], traits) else lines


def _is_comment(line: str, traits: AnswerTraits) -> bool:
    """Return whether the final ``line`` is only a verbal conclusion."""
    if traits.is_equation and re.fullmatch(r"an? (?:circle|ellipse|line|parabola|hyperbola)[^=]*", line):
        return translate_phrase(line, traits) is None
    is_words = re.fullmatch(r"(?:[A-Za-z'-]+,? ){2,}[A-Za-z-]+\.?", line) and not re.search(r"\b[b-hj-z]\b", line)
    if not is_words or QUALIFIER.search(line) or traits.is_condition:
        return False
    return translate_phrase(line.rstrip("."), traits) is None


def _split_at_connectives(text: str) -> list[str]:
    *preceding, last = _ARROW.split(text)
    if preceding and (decision := _DECISION_CLAUSE.fullmatch(last)):
        return [
            *_split_at_connectives("\n".join(preceding[:-1])),
            f"{decision[1]} if {preceding[-1].strip()}{decision[2]}",
        ]
    return [
        line.strip() for line in _CONNECTIVE.sub("\n", _FULL_STOP.sub("\n", "\n".join([*preceding, last]))).splitlines()
    ]


def _inline_definitions(lines: list[str], traits: AnswerTraits, is_symbol: Callable[[str], bool]) -> list[str]:
    """Inline definitions, so that ``Q(d/2), where d = 2`` becomes ``Q((2)/2)``.

    For a scalar answer, ``d = 2, Pe = 0.159`` is also split into two lines.
    """
    clauses = [
        clause for line_index, line in enumerate(lines) for clause in _split_clauses(line, line_index, traits.is_scalar)
    ]
    for index in reversed(range(len(clauses))):
        definition = _DEFINITION_CLAUSE.fullmatch(clauses[index].text)
        if not definition or is_symbol(definition[1]):
            continue
        # A name is not substituted where it starts an equation, as its subject, or is compared with 0, as in a rule.
        name = re.escape(definition[1]) + (r"(?![\w{])" if definition[1].isascii() else r"(?![\d_])")
        usage_pattern = re.compile(rf"(?<![A-Za-z_\\])(?!^{name}.{{0,5}}[=≈]){name}(?:\(x\))?+(?! ?[<>≥≤] ?0)")
        value = f"({definition[2]})".replace("\\", "\\\\")
        substituted = [
            item._replace(text=usage_pattern.sub(value, item.text))
            if item.line >= clauses[index].line and other_index != index
            else item
            for other_index, item in enumerate(clauses)
        ]
        if sum(len(item.text) for item in substituted) > 2 * MAX_ANSWER_LENGTH:
            raise LimitError("The answer is too long once its names are written out.")
        if substituted != clauses:
            clauses = [*substituted[:index], substituted[index]._replace(text=""), *substituted[index + 1 :]]
    return [item.text for item in clauses if not item.is_subordinate or is_symbol(item.text.partition("=")[0].strip())]


def _split_clauses(line: str, line_index: int, split_at_commas: bool) -> list[_Clause]:
    clauses, start, is_subordinate = [], 0, False
    for match in find_top_level_matches(_DEFINITION_START, line):
        if match["aside"] or is_subordinate or split_at_commas:
            clauses.append(_Clause(line[start : match.start()], line_index, is_subordinate))
            start, is_subordinate = match.end(), is_subordinate or bool(match["aside"])
    return [*clauses, _Clause(line[start:], line_index, is_subordinate)]


def split_two_class_rule(line: str) -> tuple[str, str]:
    """Split ``ω1 if x < 2, ω2 if x > 2`` into the clauses for classes 1 and 2, or return ``(line, "")``."""
    starts = list(_CLASS_PART.finditer(line))
    class_numbers = [re.sub(r"\D", "", normalize_notation(match[0])) for match in starts]
    if sorted(class_numbers) != ["1", "2"] or starts[0].start():
        return line, ""
    parts = line[: starts[1].start()], line[starts[1].start("name") :]
    return parts if "1" in normalize_notation(starts[0][0]) else (parts[1], parts[0])


def is_uncheckable_step(line: str) -> bool:
    """Return whether ``line`` is prose or only names a method, as ``g1(x) = g2(x)`` does."""
    remainder = re.sub(rf"{NAME} ?\([^()]{{0,40}}\)", "", normalize_notation(line))
    is_prose = len(re.findall(r"\b[A-Za-z][a-z]+ ", f"{remainder} ")) > 1 and not re.search("[=<>]", remainder)
    return is_prose or not (re.search(r"\d\d|[1-9]", re.sub(NAME, "", remainder)) or NEGATION.search(remainder))
