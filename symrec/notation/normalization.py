"""Normalisation of Unicode and LaTeX to the plain text that the lexer accepts."""

import re
import unicodedata
from collections.abc import Callable

GREEK = {
    letter: name.capitalize() if letter.isupper() else name
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}

_CHARACTER_TRANSLATIONS = str.maketrans(
    {
        **dict.fromkeys("−–—‐‑‒", "-"),
        **dict.fromkeys("×·⋅∙∗•✕", "*"),
        **dict.fromkeys("÷⁄∕", "/"),
        **dict.fromkeys("≤⩽≦", "<="),
        **dict.fromkeys("≥⩾≧", ">="),
        **dict.fromkeys("≃≅∼≐≒", "≈"),
        **{"≷": ">", "≶": "<", "‖": "||", "∥": "||", "⟨": "(", "⟩": ")"},
        **dict.fromkeys("∅⌀Ø", "{}"),
        **dict.fromkeys("$\u200b\u2061\ufeff", ""),
        **dict.fromkeys("\u0302\u0303\u0304\u0305\u20d7", ""),  # Hats, tildes, bars and arrows over a letter.
        **dict.fromkeys("∈∊", " in "),
        **dict.fromkeys("∪∨⋃", " or "),
        **dict.fromkeys("∩∧", " and "),
        **{"≠": "!=", "∞": "\\oo", "¬": " not ", "∣": "|", "′": "'", "’": "'", "∖": "\\setminus ", "ˆ": "^"},
        **{"√": "\\sqrt", "∛": "\\cbrt", "∑": "Σ", "Ф": "Φ", "ɸ": "φ", "∉": " notin ", "⊤": "T"},
    }
)

_LATEX_COMMANDS = {
    **dict.fromkeys(("cdot", "times", "ast"), "*"),
    **dict.fromkeys(("le", "leq", "leqslant"), "<="),
    **dict.fromkeys(("ge", "geq", "geqslant"), ">="),
    **dict.fromkeys(("ne", "neq"), "!="),
    **dict.fromkeys(("approx", "simeq", "sim", "cong", "doteq"), "≈"),
    **dict.fromkeys(("cup", "lor", "vee"), " or "),
    **dict.fromkeys(("cap", "land", "wedge"), " and "),
    **dict.fromkeys(("vert", "lvert", "rvert"), "|"),
    **dict.fromkeys(("emptyset", "varnothing"), "{}"),
    **dict.fromkeys(("dfrac", "tfrac", "cfrac", "nicefrac", "sfrac"), "\\frac"),
    **dict.fromkeys(("top", "intercal"), "T"),
    **dict.fromkeys(("quad", "qquad", "displaystyle", "textstyle", "rm"), " "),
    **dict.fromkeys(("boxed", "left", "right", "middle"), ""),
    **{size + side: "" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r")},
    **{"lt": "<", "gt": ">", "pm": "±", "mp": "∓", "div": "/", "infty": "\\oo", "neg": " not ", "mid": "|"},
    **{"lbrace": "{", "rbrace": "}", "colon": ":", "backslash": "\\setminus ", "prime": "'", "equiv": "="},
    **{"gtrless": ">", "lessgtr": "<", "langle": "(", "rangle": ")", "Vert": "||", "lVert": "||", "rVert": "||"},
    **{"dbinom": "\\binom", "tbinom": "\\binom", "cr": ";"},
    **{"varphi": "\\phi", "varepsilon": "\\epsilon", "vartheta": "\\theta"},
}

_ACCENTS = ("vec", "hat", "widehat", "tilde", "bar", "overline", "underline", "bm", "boldsymbol", "mathbf", "mathbb")
_FONTS = "|".join((*_ACCENTS, "text|textrm|textbf|textit|mbox|mathrm|mathit|mathcal|operatorname"))
_ARGUMENT = r"\s*(\{[^{}]*\}|\\[A-Za-z]+|\w)"


class RewriteRules:
    """Regular expressions with their replacements, applied in sequence."""

    def __init__(self, *rules: tuple[str, str | Callable[[re.Match[str]], str]], flags: int = 0) -> None:
        self._rules = [(re.compile(pattern, flags), replacement) for pattern, replacement in rules]

    def apply(self, text: str) -> str:
        """Return ``text`` after applying every rule in order."""
        for pattern, replacement in self._rules:
            text = pattern.sub(replacement, text)
        return text


def _format_recurring_decimal(integer_part: str, non_repeating: str, repetend: str) -> str:
    numerator = int(integer_part + non_repeating + repetend) - int(integer_part + non_repeating or "0")
    return f"({numerator}/{(10 ** len(repetend) - 1) * 10 ** len(non_repeating)})"


def _rewrite_infix_command(match: re.Match[str]) -> str:
    """Rewrite TeX's infix ``over`` and ``choose`` commands as ``frac`` and ``binom``."""
    return f"\\{'frac' if match[2] == 'over' else 'binom'}{{{match[1]}}}{{{match[3]}}}"


_LATEX_REWRITES = RewriteRules(
    (r"\\\\(?:\[\d+\w\w\])?", ";"),
    (r"(?:(?<=R) ?\\ ?|(?<=[)\]]) \\ )(?=[(\[])", r"\\setminus "),
    (r"\\(?:left|right)\.|\\[()\[\]!]", ""),
    (r"\\[,;: ]", " "),
    (r"(?<=\d)\{,\}(?=\d)", "."),
    (r"\\\|", "||"),
    (
        r"(?<!\d)(\d{0,20})\.(\d{0,20})\\(?:overline|bar|dot)\s*\{(\d{1,20})\}",
        lambda match: _format_recurring_decimal(*match.groups()),
    ),
    (r"\\([{}%_])", r"\1"),
    (rf"_\\(?:{_FONTS})\s*(?=\{{)", "_"),
    (rf"\\(?:{_FONTS})\s*\{{([^{{}}]*)\}}(?=[_^])", r" \1"),
    (rf"\\(?:{_FONTS})\s*\{{([^{{}}]*)\}}", r" \1 "),
    (rf"\\(?:{'|'.join(_ACCENTS)})(?![A-Za-z])", " "),
    (r"\\([A-Za-z]+)", lambda match: _LATEX_COMMANDS.get(match[1], match[0])),
    (r"\{([^{}]{1,80})\\(over|choose)\b([^{}]{1,80})\}", _rewrite_infix_command),
    (r"\\[pb]matrix\s*\{([^{}]*)\}", r"\\begin{matrix}\1\\end{matrix}"),
    (r"\\begin\{array\}\s*\{[lcr| ]*\}", r"\\begin{matrix}"),
    (r"\\sqrt\s*\[([^\[\]]*)\]", r"\\root{\1}"),
    (r"\\frac\s*(\w)", r"\\frac{\1}"),
    (r"(\\frac\{[^{}]*\})\s*(\w)", r"\1{\2}"),
    (rf"\^{_ARGUMENT}_{_ARGUMENT}", r"_\2^\1"),
)
_SUPERSCRIPTS = re.compile("[⁰¹²³⁴-⁹⁺⁻⁽⁾ⁿˣᵀᵏ]+")
_SUBSCRIPTS = re.compile("[₀-₉ₐₑᵢⱼₖₙ]+")
_INDEXED_ROOT = re.compile(r"(?:(?<![\w)\]}])([³⁴-⁹])√|∜)(\d+(?:\.\d+)?|\w|\([^()]*\))")
_SMALL_FRACTION = re.compile("[⁰¹²³⁴-⁹]{1,20}[⁄/][₀-₉]+")
_VULGAR_FRACTION = re.compile(r"(\d*)([¼-¾⅐-⅞])")
_ASCII_PLUS_MINUS = re.compile(r"\+/-|\+-(?=\s)|(?<![\w)\]}])(?<![\w)\]}] )\+-|-/\+")


def normalize_notation(text: str) -> str:
    """Return ``text`` with one canonical spelling for each operator, and without LaTeX layout commands.

    >>> normalize_notation(r"\\left|x₁²\\right| ≤ \\tfrac12")
    '|x_{1}^(2)| <= \\\\frac{1}{2}'
    """
    if not text.isascii():
        text = _INDEXED_ROOT.sub(lambda match: f"\\root{{{unicodedata.digit(match[1] or '4')}}}{{{match[2]}}}", text)
        text = _SMALL_FRACTION.sub(lambda match: f"({unicodedata.normalize('NFKC', match[0])})", text)
        text = _SUPERSCRIPTS.sub(lambda match: f"^({match[0]})", text)
        text = _SUBSCRIPTS.sub(lambda match: f"_{{{match[0]}}}", text)
        text = _VULGAR_FRACTION.sub(lambda match: f"({match[1]}+{match[2]})" if match[1] else f"({match[2]})", text)
        text = unicodedata.normalize("NFKC", text)
    text = text.replace("\\$", "").translate(_CHARACTER_TRANSLATIONS)
    if "\\" in text or "_" in text or "{,}" in text:
        text = _LATEX_REWRITES.apply(text)
    return _ASCII_PLUS_MINUS.sub(lambda match: "±" if match[0][0] == "+" else "∓", text)


def normalize_name(name: str) -> str:
    r"""Return the key that all spellings of ``name`` have in common.

    >>> {normalize_name(name) for name in ("mu1", "mu_1", "\\\\mu_{1}", "μ₁")}
    {'mu1'}
    """
    transliterated = name if name.isascii() else "".join(GREEK.get(c, c) for c in unicodedata.normalize("NFKC", name))
    return re.sub(r"[\\_{}\s]", "", transliterated)
