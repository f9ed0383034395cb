"""Removal of the headings and filler words around sets of names."""

import re
from collections.abc import Collection

from symrec.core.errors import NotationError
from symrec.homework.normalization.labels import find_top_level_matches
from symrec.homework.normalization.lexicon import NEGATION, QUALIFIER

_GROUP_HEADING = re.compile(
    r"(?:(?:cluster|group|class|block)s? ?#?(?:\d+|[A-Z]|one|two|three)"
    r"(?: ?(?:->|→|[:=])| -| is| has| contains|(?= ?[{(\[]))|"
    r"(?<=[})]) in (?:cluster|group) \w\b|\b[A-Z]_\d\^\{\(\d\)\} ?=|"
    r"^(?:\d[.)]|[-*]) |(?<![\w,])(?:\[\w{1,4}(?:\{\d+\})?\]\S{0,6}|[A-Z]_?\{?\d\}?|\d|I{1,3}|IV) ?[:=](?= ?\S))",
    re.I | re.M,
)
_WORD = re.compile(r"(?<![\w\\])(?:[Kk]-means|[Ia](?= [a-z]{3})|[A-Za-z][a-z]+(?:-[a-z]+)*)\b(?!\(| ?[:=])")
_MEMBER = re.compile(r"(?<![\w\\])\w+\b(?! ?[:=])")
_FILLER = re.compile(
    r"\b(?:clusters?|groups?|class(?:es)?|points?|objects?|samples?|attributes?|elements?|items?|together|alone|"
    r"singleton|vs\.?|with)(?![\w:=])(?! [:=])",
    re.I,
)


def remove_group_headings(text: str) -> str:
    """Replace each heading such as ``Cluster 1:`` in ``text`` by a semicolon."""
    return _GROUP_HEADING.sub(";", re.sub(r"^\w{1,9} [a-z]{5,}:(?= ?[{(\[])", "", text))


def normalize_groups(text: str, names: Collection[str], is_partition: bool) -> str:
    """Remove headings and filler words from sets of names. With one-character ``names``, ``AC`` is ``{A, C}``."""
    known_names = {name.casefold() for name in names}
    if is_partition:
        text = re.sub(r"(?<=[})\]]) [-+] (?=[{(\[])", ", ", remove_group_headings(text))
        tokens = re.findall(r"\w+", text.rpartition("=")[2])
        if len(tokens) == len(known_names) > len(set(tokens)) and not re.search(r"\w.*[)\]};|\n].*\w", text):
            raise NotationError("This looks like a label for each item. List the members of each cluster instead.")
    else:
        text = re.sub(r"\} ?(?:or|U) ?\{| \+ ", ", ", text)
        if re.search(r"\bor\b", text):
            raise NotationError("List the members with commas, as in {a, b}.")
    if all(re.fullmatch(r"[^\W\d]?_?\d*", name) for name in names):
        # If all names are like x1 and b, a word cannot be a member.
        text = re.sub(r"(?<=\d)(?=[^\W\d_]\d)", " ", _FILLER.sub(" ", _strip_group_prose(text, known_names)))
        if re.search(r"(?<!\\)\b(?:the|has|are|[a-z]{5,})\b(?![^=:]*[=:])", text):
            raise NotationError("List the members in braces, as in {1, 2}, {3}, without further words.")
    if not all(len(name) == 1 for name in names):
        return text

    def split_members(match: re.Match[str]) -> str:
        members = re.findall(r"\w", match[0])
        is_member_sequence = len(set(members)) == len(members) and set(map(str.casefold, members)) <= known_names
        if not is_member_sequence or (match[0].isdigit() and re.search(r"\d ?[, ] ?\d", text)):
            return match[0]
        needs_braces = is_partition and not re.search(r"[{(\[]", text)
        return f"{{{', '.join(members)}}}" if needs_braces else ", ".join(members)

    return re.sub(r"(?<![\w\\])(?:\w{2,}|[^\W\d](?:[-+&][^\W\d])+)(?![\w(]| ?[:=])", split_members, text)


def _strip_group_prose(text: str, known_names: Collection[str]) -> str:
    """Remove the words and counts between bracketed groups, if at most one member is outside the groups."""
    words = list(find_top_level_matches(_WORD, text))
    prose = " ".join(match[0] for match in words)
    if not words or not re.search(r"[{(\[]", text) or NEGATION.search(prose) or QUALIFIER.search(f"the {prose}"):
        return text
    ungrouped = [match for match in find_top_level_matches(_MEMBER, text) if not _WORD.match(text, match.start())]
    counts = [
        match
        for match in ungrouped
        if match[0].isdigit() and (match[0] not in known_names or len(re.findall(rf"\b{match[0]}\b", text)) > 1)
        if re.search(r"[a-z]{4} $|=$", text[: match.start()]) or re.match(r" [a-z]{4,}s\b", text[match.end() :])
    ]
    if len(ungrouped) - len(counts) > 1:
        return text
    for match in sorted((*words, *counts), key=lambda match: -match.start()):
        text = f"{text[: match.start()]} {text[match.end() :]}"
    return text
