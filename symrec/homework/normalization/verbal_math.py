"""Conversion of mathematics in words, such as ``minus one half`` or ``x is not between -1 and 3``, to symbols."""

import re

from symrec.core.errors import NotationError
from symrec.homework.traits import AnswerTraits
from symrec.notation.normalization import RewriteRules

_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_VALUE = r"-?[\d.]+(?:/\d+)?"
_CENTRE = (
    r"(?:cent(?:er|re)(?:e?d)?(?: at| on)?:? ?|around |about )"
    rf"(?:\((?P<a>{_VALUE})[,;] ?(?P<b>{_VALUE})\)|(?:the )?origin)"
)
_RADIUS = r"(?:radius(?: r)?|r)(?: ?[=≈:])? ?(?P<r>[^ ,]{1,40})"
_CIRCLES = [
    re.compile(rf"(?:a |the )?circle(?:,| with| of)? {first}(?:,| and| with|, with)? {second}\.?", re.I)
    for first, second in ((_CENTRE, _RADIUS), (_RADIUS, _CENTRE))
]
_RELATION_OPERATORS = {
    **{f"{word} than or equal to": sign for word, sign in (("greater", ">="), ("less", "<="))},
    **dict.fromkeys(("greater than", "larger than", "more than", "bigger than", "higher than"), ">"),
    **dict.fromkeys(("less than", "smaller than", "lower than", "below", "under", "left of"), "<"),
    **dict.fromkeys(("above", "over", "exceeds", "right of"), ">"),
    **dict.fromkeys(("outside of", "outside", "not in", "everywhere except", "all x except"), "notin"),
    **dict.fromkeys(("inside", "within", "lies in", "belongs to"), "in"),
    **{"at least": ">=", "at most": "<=", "up to": "<="},
}
_OPERAND = r"(?=[-\d(.]|\\?(?:pi|sqrt|ln|e)\b|π)"
_ARITHMETIC = RewriteRules(
    (r"^(?:one[- ]|a )half\.?$", "1/2"),
    (
        rf"^(minus )?({'|'.join(_NUMBER_WORDS)})\.?$",
        lambda match: "-" * bool(match[1]) + str(_NUMBER_WORDS.index(match[2].lower())),
    ),
    (r"\bplus[ /](?:or )?minus\b", "±"),
    (rf"(?:^negative|\bminus) {_OPERAND}", "-"),
    (rf"(?<=[\d)]) plus {_OPERAND}", " + "),
    (rf"(?<=[\d)]) times {_OPERAND}", "*"),
    (rf"(?:(?<=[\d)])|(?<=pi)) (?:over|divided by|out of) {_OPERAND}(?=[^a-z]*(?: [a-z]{{4,}}s)?$)", "/"),
    (rf"\b(?:the )?square root of {_OPERAND}", "sqrt "),
    (r"(?<=[\d)x]) squared\b", "^2"),
    (r"(?<=[\d)%]) ?~ ?(?=-?[\d.])", " ≈ "),
    (r"\bper cent\b|(?<=\d) ?pct\b", "%"),
    (r"\bzero(?= (?:otherwise|else))", "0"),
    (r",(?= (?:and|or) )|(?<=and) at(?= )", ""),
    (r"(?<=[\d)%]),? (?:which is )?(?:which is|which equals|about|approximately|approx\.?|roughly) (?=-?[\d.])", " ≈ "),
    flags=re.I,
)
_SETS = RewriteRules(
    (r"\b(?:(?:any|all) )?x (?:can|must|should|has to|needs to) (?:be|lie)\b", "x is"),
    (r"(?<=\d) (?:and also|as well as|and (?:another|one|the other)(?: one)?(?: at)?) ", " and "),
    (r"(?<=[\d)}]) (?:[vU]|oder|ou) (?=x|\d|-)", " or "),
    (r"^(?:all |the )?(?:points |x )+(?:such that|with|where|satisfying) |^\w{1,4}\(x\) ?= ?0 (?:when|if|at|for) ", ""),
    (r"(?:, x_?\{?1\}? +\\?in +R| for (?:all|any) x_?\{?1\}?)$", ""),
    (
        r"^\{ ?(?:x|\(x_?\{?1?\}?, ?[xy]_?\{?2?\}?\)) *(?:\\?in +R *\^ ?[({]?\d[)}]? ?)?[:|] ?(.*x_?\{?\d.*|.*y.*)\}$",
        r"\1",
    ),
    flags=re.I,
)
_REGIONS = RewriteRules(
    (r"\b(?:inside|within) (?:of )?the (?:circle|ellipse),? ([^=]{1,200}) ?= ?(?=[^xy]*$)", r"\1 < "),
    (r"\boutside (?:of )?the (?:circle|ellipse),? ([^=]{1,200}) ?= ?(?=[^xy]*$)", r"\1 > "),
    (r"\babove the (?:line|curve|parabola) (y|x_?\{?2\}?) ?=", r"\1 >"),
    (r"\bbelow the (?:line|curve|parabola) (y|x_?\{?2\}?) ?=", r"\1 <"),
    (r"(?<=\d) but (?=x ?[<>]|[<>]|below|above|less|greater)", " and "),
    (rf"\b(?:(?:is )?in )?(?:the )?range:? (?={_VALUE} to)", "from "),
    (r"\b(?:the )?(?:open |closed )?(?:interval|range) (?=[(\[]|from)", ""),
    (
        r"(?:\b(?:any )?x (?:is |lies )?)?\b(not )?(?:between|from) (\S{1,60}) (?:and|to) ([^ ,]{1,60}(?:,\d+)?)",
        r"\1[\2; \3]",
    ),
    (rf"^({_VALUE}) (?:and|or) (?:above|more|greater|over|up)$", r">= \1"),
    (rf"^({_VALUE}) (?:and|or) (?:below|less|smaller|under)$", r"<= \1"),
    (rf"^({_VALUE})(?:\.\.| to )({_VALUE})$", r"[\1; \2]"),
    (rf"^([(\[]{_VALUE}) ({_VALUE}[)\]])$", r"\1; \2"),
    (
        rf"(?<!\w)(?:(?:everything|anything|all|values)(?: x| values)? )?(?:is )?(?:to the )?"
        rf"({'|'.join(_RELATION_OPERATORS)})\b(?: x ?=)?(?! the)",
        lambda match: _RELATION_OPERATORS[match[1].lower()],
    ),
    (r"\b(or|and) (?=[<>])", r"\1 x "),
    (r"(?<=x) (?:E|ε|€) (?=[(\[])", " in "),
    (r"^([(\[][^()\[\]]{1,80}[)\]]) ?\^ ?\{?c\}?$", r"not \1"),
    (r"(^|\b(?:or|in|U) ?|= ?)\]", r"\1("),
    (r"\[(?= ?(?:\.?$|or\b|U\b))", ")"),
    flags=re.I,
)
_EMPTY_SET = re.compile(
    r"(?:the\w* )?(?:\w+ )?(?:never|do not|don't) (?:cross|intersect|meet)|(?:it )?does(?: not|n't) exist|DNE|"
    r"none|never|nowhere|nothing|null|(?:the )?(?:empty|null)(?: ?set)?|(?:there (?:is|are) )?(?:none|no (?:real )?"
    r"(?:decision )?(?:solutions?|roots?|boundar(?:y|ies)|(?:crossing|intersection)(?:s| points?)?|"
    r"thresholds?|points?|x|such x))"
    r"(?: exists?)?",
    re.I,
)
_REAL_LINE = re.compile(
    r"always|everywhere|(?:for )?(?:all|every|any)(?: real)?(?: (?:x|numbers?|reals|values?(?: of x)?))?|"
    r"all of R|(?:the )?(?:whole|entire) (?:real )?(?:line|axis)|(?:the )?real (?:line|numbers)",
    re.I,
)
_BETWEEN = re.compile(r"(?:x (?:is |lies )?)?(?:between|from) (.+?) (?:and|to) (.+)", re.I)
_INTEGER_SEQUENCE = re.compile(
    r"(?:x ?(?:=|in) ?)?\{? ?(\d+(?: ?, ?\d+)*) ?, ?(?:\.\.\.?|\\[lc]?dots) ?(?:, ?(\d+) ?)?\}?"
)


def replace_operator_words(text: str, traits: AnswerTraits) -> str:
    """Return the normalised ``text`` with operator words replaced by their symbols."""
    if traits.has_named_members:
        return text
    if traits.is_condition and (sequence := _INTEGER_SEQUENCE.fullmatch(text)):
        return _convert_sequence_to_interval(sequence)
    text = _ARITHMETIC.apply(text)
    if traits.is_point_set:
        text = _SETS.apply(text)
    return _REGIONS.apply(text) if traits.is_condition else text


def translate_phrase(text: str, traits: AnswerTraits) -> str | None:
    """Return the notation for ``text`` if it is one known phrase, such as ``no solution``, and otherwise None."""
    if traits.may_be_empty and _EMPTY_SET.fullmatch(text):
        return "{}"
    if traits.is_equation and (circle := _CIRCLES[0].fullmatch(text) or _CIRCLES[1].fullmatch(text)):
        return f"(x1 - ({circle['a'] or 0}))^2 + (x2 - ({circle['b'] or 0}))^2 = ({circle['r'].rstrip('.')})^2"
    if not traits.is_condition:
        return None
    if _REAL_LINE.fullmatch(text):
        return "True"
    if endpoints := _BETWEEN.fullmatch(text):
        return f"[{endpoints[1]}; {endpoints[2]}]"
    if text.startswith("notin ") and "x" in text:
        return f"not ({text[6:]})"
    return f"x {text}" if text.startswith(("<", ">", "notin ", "in ")) else None


def _convert_sequence_to_interval(sequence: re.Match[str]) -> str:
    """Convert a ``sequence`` such as ``{4, 5, 6, ...}`` to an interval."""
    integers = [int(number[:30]) for number in sequence[1].split(",")]
    if integers != list(range(integers[0], integers[0] + len(integers))):
        raise NotationError("Only a run of consecutive numbers can be continued with dots.")
    return f"[{integers[0]}; {sequence[2]}]" if sequence[2] else f"[{integers[0]}; oo)"
