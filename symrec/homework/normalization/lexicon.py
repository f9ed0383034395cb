"""Word lists and patterns for the English text around an answer.

A word adjacent to the mathematics could change its value, as in ``cosine of 2`` and ``2 million``, so it must be listed
here. Elsewhere any word is allowed, except negations and qualifiers.
"""

import re

_LINKING_WORDS = """
    a about after again also am an and answer approx approximate approximately are around at basically be became
    become becomes both calculated came chose computed derived equal equals essentially estimated exactly example
    final finally find five found four gave get give given gives giving got had has have hence here is it its just
    leaves leaving like make makes maybe my namely nearly need needed needs now obtain obtained obtains only our
    probably produces reads require requires return returns roughly satisfies satisfy satisfying say simply six so
    solve still take takes that the their then these think this three thus total two use using was were when
    whenever where write wrong yield yields
"""
_NOUNS = """
    accuracy approximation area attribute average axis bias bisector bound boundaries boundary center centre
    centroid chance circle class classes classifier cluster coefficient constant core correlation cost covariance
    criterion crossing curve cutoff decision degree density dependency deviation diagonal dichotomies dimension
    direction discriminant distance distribution divergence eigenvalue eigenvector element ellipse entropy epoch
    equation error estimate expression feature formula function gain hyperbola hyperplane integral intersection item
    iteration length likelihood line linear loss margin matrix max maximum mean midpoint min minimum misclassified
    neighbor neighbour number object parabola parameter partition pattern pdf plane point polynomial posterior prior
    prob probability quadratic radius rate ratio reduct region respectively result risk roots rows rule sample score
    set similarity slope solution standard step sum surface symbol term threshold unit update value variance vector
    volt weight width
"""
_PREPOSITIONS = """
    according are by exactly for from here if in is of on overall per under when with works
"""
PREFIX_WORDS = frozenset((_LINKING_WORDS + _NOUNS).split())
"""Words allowed immediately before the mathematics."""
SUFFIX_WORDS = frozenset((_NOUNS + _PREPOSITIONS).split())
"""Words allowed immediately after the mathematics."""
LINKING_PHRASE = re.compile(
    r"\b(?:(?:converge|come|reduce|simplif|lead|amount|evaluate|work|round|set|move|shift|equal|end|boil|turn)\w*"
    r"(?: out| up| down)? (?:to|with|at|as)|left with|close to|(?:given|separated|described|defined) by|"
    r"(?:is|are|lies?|located) (?:at|on))$",
    re.I,
)

NEGATION = re.compile(r"\b(?:not|no|never|neither|except|unless|but)\b|n't", re.I)
QUALIFIER = re.compile(
    r"^(?:and(?! (?:so|we|I|th\w+)\b)|or|not|only|if|when|for [^c]|to be|up to -?\d|each|all|everything)\b|"
    r"\b(?:also|too|as well|as long|provided|except|excluding|apart|unless|but|plus|minus|times|twice|double|half|"
    r"squared|inverted|transposed|negated|[mb]illions?|thousands?|integers?|"
    r"maybe|perhaps|or (?:more|less)|wrong$|incorrect)\b|"
    r"\b(?:by|of) (?:two|three|four|ten)$|\b(?:negative|below|above|right|left) (?:of )?[-\dx]",
    re.I,
)
"""Matches words that restrict or extend an answer, so that a remark with them cannot be discarded."""

DECISION_VERB = re.compile(r"\b(?:decide|choose|pick|predict|assign|classify|class)\b", re.I)
CLASS_SYMBOL = r"(?:\\omega|[ωwHC])_?\{?[\d₀-₉]\}?"


def is_listed_word(word: str, words: frozenset[str]) -> bool:
    """Return whether ``word`` or its singular is in ``words``, ignoring case."""
    return word.lower() in words or (len(word) > 3 and word.lower().removesuffix("s") in words)
