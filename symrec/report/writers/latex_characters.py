"""Encode non-ASCII characters as commands that pdflatex supports without additional packages or fonts."""

import re
import unicodedata


def _build_character_map(characters: str, names: str) -> dict[str, str]:
    return dict(zip(characters, names.split(), strict=True))


_ACCENTS = _build_character_map(
    "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "` ' ^ ~ = u . \" r H v d c"
)
_ACCENTS["\u0326"] = "c"
_HOOK_ABOVE = "\u0309"
_ATTACHED_MARKS = {
    "\u031b": r"\kern-.12em\raisebox{.9ex}{\scriptsize,}\kern-.05em{}",
    "\u0328": r"\llap{\raisebox{-.5ex}{\tiny c}}",
}
"""The horn and the ogonek. The default font encoding lacks both, and also the hook above."""
_LETTERS = _build_character_map(
    "ßæÆœŒøØłŁı¡¿§¶†£©", "ss ae AE oe OE o O l L i textexclamdown textquestiondown S P dag pounds copyright"
)
_T1_ONLY_COMMANDS = "th TH dh DH ng NG guilsinglleft guilsinglright quotesinglbase"
_TEXT_COMMANDS = {sign: rf"\{name}{{}}" for sign, name in _LETTERS.items()} | {
    "đ": r"d\llap{\raisebox{.75ex}{-}}",
    "Đ": r"\mbox{\rlap{\raisebox{.25ex}{-}}D}",
    **{
        sign: rf"\text{name}{{}}"
        for sign, name in _build_character_map("€¥¢®‰", "euro yen cent registered perthousand").items()
    },
    "\u00a0": "~",
    **dict.fromkeys("\u00ad\u200b\ufeff", ""),
    **{
        sign: rf"\UseTextSymbol{{T1}}{{\{name}}}"
        for sign, name in _build_character_map("þÞðÐŋŊ‹›‚", _T1_ONLY_COMMANDS).items()
    },
    **_build_character_map("‘’“”–—„«»", "` ' `` '' -- --- ,, `` ''"),
}
_SYMBOLS = {
    **_build_character_map("αβγδεζηθικλμ", "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu"),
    **_build_character_map("νξπρστυφχψω", "nu xi pi rho sigma tau upsilon varphi chi psi omega"),
    **_build_character_map(
        "ΓΔΘΛΞΠΣΥΦΨΩϕϵς", "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega phi epsilon varsigma"
    ),
    **_build_character_map("≤≥≠≈≡∝∼±∓×·÷∘•", "le ge ne approx equiv propto sim pm mp times cdot div circ bullet"),
    **_build_character_map("∞√∫∑∏∂∇…⋯⊥⊤ℓ✓", "infty surd int sum prod partial nabla ldots cdots perp top ell checkmark"),
    **_build_character_map("∈∉∅∪∩⊂⊆⊃⊇∖", "in notin emptyset cup cap subset subseteq supset supseteq setminus"),
    **_build_character_map(
        "∧∨¬∀∃→←↔⇒⇔", "wedge vee neg forall exists to leftarrow leftrightarrow Rightarrow Leftrightarrow"
    ),
    **_build_character_map("↦‖⟨⟩⌊⌋⌈⌉", "mapsto Vert langle rangle lfloor rfloor lceil rceil"),
}
_MATH_COMMANDS = {sign: f"\\{name}" for sign, name in _SYMBOLS.items()} | {
    **_build_character_map("ΑΒΕΖΗΙΚΜΝΟΡΤΧο−", "A B E Z H I K M N O P T X o -"),
    **_build_character_map("ℝℤℕ°′½⁄", r"\mathbb{R} \mathbb{Z} \mathbb{N} {}^\circ {}^\prime \frac12 /"),
}


def encode_as_ascii(latex: str) -> str:
    """Replace each non-ASCII character of ``latex`` by a command, unless the standard fonts cannot typeset it."""
    return re.sub(r"[^\x00-\x7f]|[A-Za-z][\u0300-\u036f]+", lambda match: _encode_character(match[0]), latex)


def is_ascii_encodable(text: str) -> bool:
    """Return whether the standard fonts can typeset ``text``."""
    return encode_as_ascii(text).isascii()


def _encode_character(character: str) -> str:
    if character in _MATH_COMMANDS:
        return rf"\ensuremath{{{_MATH_COMMANDS[character]}}}"
    if character in _TEXT_COMMANDS:
        return _TEXT_COMMANDS[character]
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if marks and letter.isascii() and all(mark in (*_ACCENTS, *_ATTACHED_MARKS, _HOOK_ABOVE) for mark in marks):
        return _encode_accented_letter(letter, marks)
    normalized = unicodedata.normalize("NFKC", character)
    if normalized != character and all(part.isalnum() or part in " −+()°⁄" for part in normalized):
        encoded = encode_as_ascii(normalized)
        script = {"<super>": "^", "<sub>": "_"}.get(unicodedata.decomposition(character[0]).split(" ")[0])
        return rf"\ensuremath{{{{}}{script}{{\text{{{encoded}}}}}}}" if script else encoded
    if letter in _MATH_COMMANDS and marks == ["\u0301"]:
        return rf"\ensuremath{{\acute{{{_MATH_COMMANDS[letter]}}}}}"
    return character


def _encode_accented_letter(letter: str, marks: list[str]) -> str:
    upper_marks = [mark for mark in marks if unicodedata.combining(mark) == 230]
    vertical_offset = 0.6 * letter.isupper()
    if upper_marks:
        letter = r"\i" if letter == "i" else letter
    overlays = ""
    for level, mark in enumerate(upper_marks):
        # TeX cannot stack accents, so all but the first are overlaid on the letter.
        if mark == _HOOK_ABOVE:
            overlays += _format_overlay(r"\scriptsize,", vertical_offset + 0.3 * level + 1.5, 0.15 + 0.2 * level)
        elif level:
            overlays += _format_overlay(rf"\{_ACCENTS[mark]}{{}}", vertical_offset + 0.45 * level, 0.1)
        else:
            letter = rf"\{_ACCENTS[mark]}{{{letter}}}"
    for mark in marks:
        if mark not in upper_marks and mark in _ACCENTS:
            letter = rf"\{_ACCENTS[mark]}{{{letter}}}"
    attached = "".join(_ATTACHED_MARKS.get(mark, "") for mark in marks)
    return rf"\mbox{{{overlays}{letter}{attached}}}" if overlays or attached else letter


def _format_overlay(mark: str, vertical_offset: float, horizontal_offset: float) -> str:
    return rf"\rlap{{\kern{horizontal_offset:.2f}em\raisebox{{{vertical_offset:.2f}ex}}{{{mark}}}}}"
