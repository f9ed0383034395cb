"""Removal of the prose around an answer. Words that could change its value are never removed."""

import re
from collections.abc import Callable

from symrec.core.errors import NotationError
from symrec.homework.normalization.lexicon import (
    CLASS_SYMBOL,
    DECISION_VERB,
    LINKING_PHRASE,
    NEGATION,
    PREFIX_WORDS,
    QUALIFIER,
    SUFFIX_WORDS,
    is_listed_word,
)
from symrec.homework.normalization.verbal_math import replace_operator_words, translate_phrase
from symrec.homework.traits import AnswerTraits
from symrec.notation.normalization import GREEK, normalize_notation

type KnownWordPredicate = Callable[[str], bool]
"""A predicate for whether a word is a symbol, a set member, a constant or a function."""

_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T][\d:.]+)?|\d\d?/\d\d?/\d{4}")
_TIMES_TEN = re.compile(r"(?<=\d) ?[xX] ?(?=10 ?(?:\^|\*\*))")
_PREFIX = re.compile(
    r"(?:(?:so|hence|thus|therefore|then|ans(?:wer)?(?! - )|e\.g|for example|"
    r"about|approximately|approx|roughly|around|only|just|"
    r"[a-z]{3,12}ing (?:by|in|out) [^ ,=]{1,12}(?=, )|an?(?= [\d.]+ ?%)|ca|circa|the|"
    r"at(?! least| most)|for(?: all)?|if|when|either|equal to|it's|"
    r"straight|vertical|horizontal|lines?|(?:hyper|half-?)?plane|half-line|circle|ellipse|parabola|hyperbola|curve|points?)"
    r"\b(?:\.?[\s,:]+|$)|[=≈:]\s*|~(?!\s*\()\s*|[€£](?=\d))+",
    re.I,
)
_CONDITION_PREFIX = re.compile(r"(?:at|for|with|when|given) \S{1,12} ?= ?[^ =]{1,20} (?=[a-z]{1,20} [a-z]{2})", re.I)
"""Matches the condition in "at x = 2 the posterior is"."""
_SENTENCE = re.compile(
    r"(?P<words>[^\W\d][^=<>≈]{0,80}?)\s(?:is|are|equals|if|iff|when|whenever|where|for|at|on)"
    r"(?:\s+(?:all|given by|and only if))?\s|(?P<title>[^\W\d][^=<>≈{\[]{0,60}?|[^\W\d][^=<>{\[]{0,20}= ?\d):(?!=)",
    re.I,
)
"""Matches the words that label the answer, up to a verb or a colon."""
_VALUE_MODIFIER = re.compile(
    r"\b(?:complement|opposite|negative|half|inverse|absolute value) of\b|^twice\b|\bthan$|"
    r"\b(?:parallel|apart|excluding)\b|perpendicular to\b",
    re.I,
)
_LEADING_WORD = re.compile(r"([A-Za-z]{1,20})(?:'[a-z]{0,2}|(?:-[A-Za-z]{3,20})*)[.,]? ")
_UNIT = r"(?:[cmkµμ]?[mVg]|[cmk]?s|k?Hz|lbs?|ft|bits?|nats?|inch(?:es)?)(?:\^\(?[23]\)?)?"
_TRAILING_WORDS = re.compile(
    rf"(?<=[\w)%}}])(?: |(?<=\d)(?=[cmk]\w))({_UNIT}\b\)?|[A-Za-z]{{1,20}})((?:[ /-][A-Za-z']{{1,20}}){{0,12}})$"
)
_DIGITS = r"s\.?\s?f|d\.?\s?p|sig\w*\.?\s*(?:fig|dig)\w*|decimal(?:s|\s+places?)"
_NOTE = (
    rf"(?:(?:rounded |correct )?(?:to )?(?<!\w)(?:\d+|two|three|four|five) ?(?:{_DIGITS})|"
    r"approx\w*|rounded|exact\w*)\.?"
)
_SUFFIX = re.compile(rf" ?(?:\({_NOTE}\)|(?<=[ ,]){_NOTE}| only| or so|,? i (?:think|guess)|[.,;?✓✔□∎])$", re.I)
_REASON = re.compile(
    r"(?:(?<=[\w)\]}%]),? \(?(?:since|because|due to)|"
    r"(?<=[\d)\]}%]),? \(?(?:using|where \S{1,20} (?:is|denotes) the)) .*"
)
_REMARKS = [
    re.compile(pattern)
    for pattern in (
        r"(?<=[\w)\]}%'|]) [(\[]((?:[^()\[\]]|\([^()]{0,40}\)){2,200})[)\]]$",
        r"(?:[,.;]| --?| i\.e\.) ([A-Za-z][A-Za-z ,'-]{3,200}(?:(?<=class )\d)?)$",
        r"(?<=[\d)\]}%]) ((?:after|assuming|by the|from the|with cent) ?[^=]{1,200}|for class \d)$",
        r", (an? (?:circle|ellipse|line|parabola|hyperbola) [^=]{1,200}|with determinant \S{1,20})$",
    )
]
"""Patterns of a remark: in brackets, in a separate clause, or after certain words."""
_OTHERWISE = re.compile(
    r"(?:[,;]? (?:and )?(?:else|otherwise),? ([^=<>;]{1,30})|"
    r"(?:[,;] ?(?:and )?| and )([^=<>,;&]{1,30}) (?:otherwise|elsewhere|else))$",
    re.I,
)
_CLASS_NAME = re.compile(rf"{DECISION_VERB.pattern}|{CLASS_SYMBOL}", re.I)
_DECISION = rf"(?:(?:(?:decide|choose|pick|predict|class) )+[\w\\{{}}]+|{CLASS_SYMBOL})"
_TRAILING_DECISION = re.compile(rf"(?:(?:,| ?:)? (?:then |for )?({_DECISION})| \(({_DECISION})\))$", re.I)
"""The class after its condition, as in "x > 2 then class 1"."""
_FIRST, _SECOND = (rf"\{{(?:\\omega|[wHC])_\{{?{number}\}}?\}}" for number in (1, 2))
_FIRST_IF_GREATER = re.compile(
    rf"\\underset{_SECOND}\{{\\overset{_FIRST}\{{\\gtrless\}}\}}|\\overset{_FIRST}\{{\\underset{_SECOND}\{{\\gtrless\}}\}}|"
    rf"\\gtrless(?:_{_SECOND}\^{_FIRST}|\^{_FIRST}_{_SECOND})"
)
"""LaTeX's ≷ with the first class above it and the second below."""
_NAMED_CLASS = rf"(?:\bclass |\b(?:decide|choose|pick|predict) (?!class))[\w\\{{}}]+|{CLASS_SYMBOL}(?![\w.])"
_CONDITION_SUFFIX = re.compile(
    r"(?<=[\d)\]%])(?: (?:at|for|when) (?:the [a-z]+ )?x ?= ?-?[\d./]+| \((?:det|[b-df-z]) ?= ?-?[\d./]+\))$"
)
"""Matches the condition in "0.3 at x = 2" and "0.159 (z = 1)"."""


def strip_prose(text: str, traits: AnswerTraits, is_known: KnownWordPredicate) -> tuple[str, str]:
    """Return the normalised mathematics in ``text``, and the removed words that may name a class."""
    if traits.is_verbatim:
        return text, ""
    text = re.sub(r"(?<![\w)])\*\*(?=\S)([^*]+)\*\*(?!\w)", r"\1", text.strip().strip('`"“”').removeprefix("'").strip())
    if _DATE.fullmatch(text):
        raise NotationError("This looks like a date, which a spreadsheet may have made of a fraction.")
    if traits.lists_members and re.search(r"∩|\\cap", text):
        raise NotationError("Work the intersection out, and list the members.")
    if traits.is_decision_function:
        text = _FIRST_IF_GREATER.sub(">", re.sub(r"∝|\\propto", "=", text))
    if traits.is_condition:
        text = re.sub(r"(?<=[)\]]) (?:and|\+) (?=[(\[][^<>()]{1,40}[,;])", " or ", text)
    text = re.sub(r"^\\boxed\{(.*)\}$", r"\1", text.strip("$ "), flags=re.S)
    text, words = replace_operator_words(re.sub(r" +", " ", normalize_notation(text)).strip(), traits), ""
    text = _TIMES_TEN.sub("*", re.sub(r"(?<=\d)\.\.\.(?![ ,]*\d)", "", text))
    for _ in range(5):
        if (phrase := translate_phrase(text, traits)) is not None:
            return phrase, words
        remainder, stripped_words = (text, "") if "\\begin{cases}" in text else _strip_suffix(text, traits, is_known)
        if remainder == text:
            remainder, stripped_words = _strip_prefix(text, traits, is_known)
        if remainder == text:
            break
        text, words = remainder.strip(), f"{words} {stripped_words}".strip()
    return re.sub(r"(?<=&) ?(?:if|for|when) ", " ", text).replace(", &", " &").replace(",&", " &"), words


def _strip_prefix(text: str, traits: AnswerTraits, is_known: KnownWordPredicate) -> tuple[str, str]:
    if traits.is_condition and (decision := re.match(rf"{_DECISION} (?=[(\[]|in )", text, re.I)):
        return text[decision.end() :], decision[0]
    if prefix := (traits.may_state_point and _CONDITION_PREFIX.match(text)) or _PREFIX.match(text):
        return text[prefix.end() :], ""
    if (sentence := _SENTENCE.match(text)) and _is_prose(sentence, traits):
        remainder, call = text[sentence.end() :], re.fullmatch(r"(\w+)\([-\d./]+\)", sentence["words"] or "")
        # In "Q(2) is 0.159" both sides are checked.
        return (f"{call[0]} = {remainder.lstrip('≈ ')}", "") if call and is_known(call[1]) else (remainder, sentence[0])
    if traits.may_state_count and (count := re.match(r"\d [a-z]{5,12}[:,] ", text)):
        return text[count.end() :], ""
    return _strip_leading_words(text, traits, is_known)


def _strip_leading_words(text: str, traits: AnswerTraits, is_known: KnownWordPredicate) -> tuple[str, str]:
    end, words = 0, list[str]()
    while (match := _LEADING_WORD.match(text, end)) and _is_english(match[0].strip(" .,"), is_known):
        end, words = match.end(), [*words, match[1]]
    prose = text[:end].strip()
    is_label = re.match(r"[=≈<>*/^+]|- |in\b|notin\b|\d+ ?[:=]", text[end:])
    is_member = traits.has_named_members and not text.startswith(("{", "(", "["), end)
    is_significant = any(pattern.search(prose) for pattern in (DECISION_VERB, NEGATION, _VALUE_MODIFIER))
    if not words or is_label or is_member or is_significant:
        return text, ""
    # In "the line", "we get" and "a distance of", the words before the last linking word are irrelevant.
    last = words[-2] if words[-1] in ("of", "with", "a") and words[1:] else words[-1]
    is_linked = (
        prose.endswith(",") or LINKING_PHRASE.search(prose) or (len(last) > 1 and is_listed_word(last, PREFIX_WORDS))
    )
    return (text[end:], prose) if is_linked and not (words[-1] == "of" and last in ("sum", "function")) else (text, "")


def _is_english(word: str, is_known: KnownWordPredicate) -> bool:
    return word in ("in", "and") or ((len(word) > 1 or word in "aAiI") and not is_known(word))


def _is_prose(sentence: re.Match[str], traits: AnswerTraits) -> bool:
    if traits.has_named_members and (sentence["title"] or re.search(r"[{(\[,]", sentence[0])):
        return False
    words = sentence["words"] or sentence["title"]
    is_formula = traits.is_formula and not (traits.selects_class and _CLASS_NAME.search(words))
    if is_formula and re.search(r"\s(?:if|for|for all|when|where|on)\s$", sentence[0]):
        return False
    if re.match(r"[xyz]\d? ?[-+*/^]", words):
        return False
    if _VALUE_MODIFIER.search(words) or (traits.has_rows and re.search(r"\brow\b", words, re.I)):
        return False
    return not NEGATION.search(words) and words.count("(") == words.count(")") and words.count("{") == words.count("}")


def _strip_suffix(text: str, traits: AnswerTraits, is_known: KnownWordPredicate) -> tuple[str, str]:
    if (suffix := _SUFFIX.search(text)) and suffix.start():
        return text[: suffix.start()], ""
    # A rule may end by naming the other class. After a formula, "0 otherwise" is a piecewise branch and is kept.
    if (match := _OTHERWISE.search(text)) and (traits.selects_class or traits.is_point_set):
        is_piece = traits.is_formula and not re.search(rf"[^\W\d]{{3}}|{CLASS_SYMBOL}", match[1] or match[2])
        return (text, "") if is_piece else (text[: match.start()], "")
    if traits.is_decision_function and (rule := _split_verbal_rule(text)):
        return rule
    if traits.may_state_point and (match := _CONDITION_SUFFIX.search(text)):
        return text[: match.start()], ""
    match = _TRAILING_DECISION.search(text) if traits.selects_class else None
    if match and re.search("[<>(]", text[: match.start()]):
        return text[: match.start()], f"decide {match[1] or match[2]}"
    remarks = (
        match for pattern in _REMARKS if (match := pattern.search(text)) and _is_remark(match[1], traits, is_known)
    )
    remark = _REASON.search(text) or next(remarks, None)
    if remark and not (traits.selects_class and _CLASS_NAME.search(remark[0])):
        return text[: remark.start()], ""
    return _strip_units(text, is_known, traits) if traits.may_have_units else text, ""


def _split_verbal_rule(text: str) -> tuple[str, str] | None:
    """Split ``text`` into the formula before ``; decide ω1 if g(x) > 0`` and the class for which it is positive."""
    for start in re.finditer(r"[,;.] | \(| and ", text):
        rule = text[start.end() :]
        if re.search(r"[-+*/^\d]", re.sub(rf"{_NAMED_CLASS}|[<>]=? ?0|\b[gd]_?\{{?\d\d?", "", rule, flags=re.I)):
            continue
        clauses = re.split(r"[,;]| and |else|otherwise", rule)
        for clause, next_clause in zip(clauses, [*clauses[1:], ""], strict=True):
            if re.search(r">=? ?0|\bpositive", clause) and not re.search(r"<|negative|\bnot\b|\bx\d? ?>", clause):
                class_match = re.search(_NAMED_CLASS, clause, re.I) or re.search(_NAMED_CLASS, next_clause, re.I)
                return (text[: start.start()], f"decide {class_match[0]}") if class_match else None
    return None


def _is_remark(text: str, traits: AnswerTraits, is_known: KnownWordPredicate) -> bool:
    """Return whether ``text`` is a verbal remark that neither extends nor restricts the answer."""
    words = [word for word in re.findall(r"(?<![\w\\.])[A-Za-z]{2,}\b(?!\(|\.\w)", text) if not is_known(word)]
    words = [word for word in words if word not in GREEK.values()]
    if not words or QUALIFIER.search(text) or re.match(r"(?:about|approx\.?|i\.e\.) ?[-\d.]", text):
        return False
    if traits.has_named_members:
        return bool(re.search(r"\b(?:is|are|after|with cent\w+)\b|^\w+ (?:clusters|groups|classes)$", text))
    # A word among operators may be a misspelt symbol or function.
    is_prose = re.search(r"[A-Za-z]{2} [A-Za-z]{2}|\ban? [a-z]{3}|^[a-z-]{4,}(?: < 0| \d| \w\(\d+\))?$", text)
    return bool(is_prose) and not (traits.is_condition and re.search(r"[<>]|(?<!class )\d", text))


def _strip_units(text: str, is_known: KnownWordPredicate, traits: AnswerTraits) -> str:
    """Remove a trailing unit or trailing words, as in ``2.5 cm`` and ``6 iterations in all``."""
    for start in (match.start() for match in re.finditer(r"(?<=[\d)%}]) ?(?=[A-Za-zµμ])", text[-200:])):
        start += max(0, len(text) - 200)
        if (match := _TRAILING_WORDS.match(text, start)) is None or QUALIFIER.search(f"the {match[0]}"):
            continue
        first_word, *other_words = match[1], *re.findall(r"[A-Za-z]+", match[2])
        is_multiplier = first_word in ("times", "thirds", "halves", "quarters")
        is_plural = re.fullmatch(r"[a-z]{3,}[^hsu]s", first_word) and not is_multiplier
        is_unit = not traits.is_formula and re.fullmatch(_UNIT, first_word)
        is_noun = is_plural or is_unit or is_listed_word(first_word, SUFFIX_WORDS)
        if (
            is_noun
            and not (traits.is_condition and first_word in ("if", "when", "for", "with", "under", "in", "on"))
            and not NEGATION.search(match[0])
            and all(word in ("in", "and") or not is_known(word) for word in (first_word, *other_words))
        ):
            return text[:start]
    return text
