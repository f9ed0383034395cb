"""Font selection for the scripts (writing systems) that TeX's standard fonts lack."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from symrec.report.writers.latex_characters import encode_as_ascii, is_ascii_encodable


class _Font(NamedTuple):
    """A pdflatex font for one script: its required files, its load command, and the body of its macro."""

    required_files: tuple[str, ...]
    debian_packages: str
    load_command: str
    body: str


def _define_fontenc_font(encoding: str, family: str, package: str) -> _Font:
    body = rf"{{\fontencoding{{{encoding}}}\fontfamily{{{family}}}\selectfont#1}}"
    return _Font((f"{encoding.lower()}enc.def",), package, rf"\usepackage[{encoding},T1]{{fontenc}}", body)


def _define_cjk_font(family: str, package: str) -> _Font:
    body = rf"\begin{{CJK}}{{UTF8}}{{{family}}}#1\end{{CJK}}"
    required_files = f"c70{family}.fd", "CJKutf8.sty"
    return _Font(required_files, f"latex-cjk-common and latex-cjk-{package}", r"\usepackage{CJKutf8}", body)


_PDFTEX_FONTS = {
    "Vietnamese": _define_fontenc_font("T5", "lmr", "texlive-lang-other"),
    "Cyrillic": _define_fontenc_font("T2A", "cmr", "texlive-lang-cyrillic"),
    "Greek": _define_fontenc_font("LGR", "cmr", "texlive-lang-greek"),
    "Chinese": _define_cjk_font("gbsn", "chinese-arphic-gbsn00lp"),
    "Japanese": _define_cjk_font("min", "japanese-wadalab"),
    "TraditionalChinese": _define_cjk_font("bsmi", "chinese-arphic-bsmi00lp"),
}
_ALPHABETS = {"Vietnamese": "[Ạ-ỹƠơƯưĐđ]", "Cyrillic": "[ЁЂ-ЌЎ-яё-ќўџҐґҒғҚқҢңҮ-ҳҶҷҺһӘәӨө]", "Greek": "[ΆΈ-ΊΌΎ-ώ]"}
_CHARACTER_SETS = {"Chinese": "gb2312", "Japanese": "shift_jis", "TraditionalChinese": "big5"}
"""Each of pdflatex's East Asian fonts covers one national character set."""
_SHAPED_SCRIPTS = {"Arabic", "Hebrew", "Devanagari", "Bengali", "Gujarati", "Gurmukhi", "Malayalam", "Tamil", "Thai"}
_RIGHT_TO_LEFT = r"\mbox{{\ifXeTeX\TeXXeTstate=1 \beginR{0}\endR\else\textdir TRT{0}\fi}}"
_CJK_FONTS = ("Noto Serif CJK SC", "Noto Sans CJK SC", "Arial Unicode MS", "Microsoft YaHei", "FandolSong-Regular.otf")
_FALLBACK_FONTS = ("FreeSerif.otf", "Arial Unicode MS", "Times New Roman", "DejaVu Sans")

MISSING_CHARACTER_FALLBACK = r"""% pdflatex prints the code of a letter that this document has not set up.
\makeatletter
\def\UTFviii@undefined@err#1{\expandafter\UTFviii@code\string#1\relax}
\def\UTFviii@code#1:#2\relax{[\expandafter\UTFviii@hexcodepoint\expandafter{\the\numexpr\decode@UTFviii#2\relax}]}
\makeatother
"""


def apply_script_fonts(latex: str) -> tuple[str, str]:
    """Return the font preamble, and ``latex`` with each run that needs a font wrapped in that script's macro."""
    letters_by_script: dict[str, set[str]] = {}

    def wrap_runs(match: re.Match[str]) -> str:
        wrapped = ""
        for script, run in _split_script_runs(match[0]):
            wrapped += encode_as_ascii(run) if script is None else rf"\in{script}{{{run}}}"
            if script is not None:
                letters_by_script.setdefault(script, set()).update(run.replace(" ", ""))
        return wrapped

    body = re.sub(r"(?:[A-Za-z](?=[\u0300-\u036f]))?[^\x00-\x7f](?: ?[^\x00-\x7f])*", wrap_runs, latex)
    if not letters_by_script:
        return "", body
    pdftex_lines = [
        line
        for script, letters in letters_by_script.items()
        for line in _generate_pdftex_preamble(script, sorted(letters))
    ]
    fontspec_lines = [
        line
        for script, letters in letters_by_script.items()
        for line in _generate_fontspec_preamble(script, min(letters))
    ]
    return "\n".join([r"\ifPDFTeX", *pdftex_lines, r"\else", r"\usepackage{fontspec}", *fontspec_lines, "\\fi\n"]), body


def _split_script_runs(text: str) -> Iterator[tuple[str | None, str]]:
    """Split ``text`` into the longest runs that one font can typeset. The script is None for the standard fonts."""
    while text:
        prefixes = {script: _match_script_prefix(script, text) for script in _find_scripts(text[0])}
        script = max(prefixes, key=lambda script: len(prefixes[script]), default=None)
        # One or two Greek letters are typeset as math symbols.
        if script is None or (script == "Greek" and not re.match(rf"{_ALPHABETS[script]}{{3}}|.?[ΐΰϊϋΪΫ]", text)):
            accented = text[0] + "".join(takewhile(unicodedata.combining, text[1:]))
            script, run = None, accented if is_ascii_encodable(accented) else text[0]
        else:
            run = prefixes[script]
        yield script, run
        text = text[len(run) :]


def _match_script_prefix(script: str, text: str) -> str:
    return "".join(takewhile(lambda character: character == " " or script in _find_scripts(character), text)).rstrip(
        " "
    )


def _find_scripts(character: str) -> list[str]:
    """Return the scripts in which ``character`` can be typeset."""
    if scripts := [script for script, letters in _ALPHABETS.items() if re.match(letters, character)]:
        return scripts
    if is_ascii_encodable(character):
        return []
    if _is_wide(character):
        return [script for script, codec in _CHARACTER_SETS.items() if len(character.encode(codec, "ignore")) == 2] or [
            "Cjk"
        ]
    script = unicodedata.name(character, "").partition(" ")[0].title()
    return [script if script in _SHAPED_SCRIPTS else "Other"]


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def _generate_pdftex_preamble(script: str, letters: list[str]) -> Iterator[str]:
    font = _PDFTEX_FONTS.get(script)
    advice = f"Install {font.debian_packages}" if font else "Use xelatex"
    fallback_lines = [
        rf"  \PackageWarningNoLine{{symrec}}{{Some letters have no font.\MessageBreak {advice}}}\let\in{script}\relax",
        *(
            rf"  \DeclareUnicodeCharacter{{{ord(character):04X}}}{{{_format_placeholder(character)}}}"
            for character in letters
        ),
    ]
    if font is None:
        yield from fallback_lines
    else:
        yield rf"\DeclareRobustCommand{{\in{script}}}[1]{{{font.body}}}"
        yield rf"\def\load{script}{{{font.load_command}}}"
        for file_name in font.required_files:
            yield rf"\IfFileExists{{{file_name}}}{{}}{{\let\load{script}\relax}}"
        yield from (rf"\ifx\load{script}\relax", *fallback_lines, rf"\fi\load{script}")


def _format_placeholder(character: str) -> str:
    return encode_as_ascii(character) if is_ascii_encodable(character) else f"{{[U+{ord(character):04X}]}}"


def _generate_fontspec_preamble(script: str, letter: str) -> Iterator[str]:
    """Yield preamble lines with which XeLaTeX and LuaLaTeX select the first installed font for ``script``."""
    options = f"[Script={script},Renderer=HarfBuzz]" * (script in _SHAPED_SCRIPTS)
    font_selection = rf"\let\font{script}\relax"
    # Latin Modern has the Vietnamese letters.
    for font in () if script == "Vietnamese" else reversed(_CJK_FONTS if _is_wide(letter) else _FALLBACK_FONTS):
        font_selection = (
            rf"\IfFontExistsTF{{{font}}}{{\newfontfamily\font{script}{{{font}}}{options}}}{{%"
            + f"\n  {font_selection}}}"
        )
    body = rf"{{\font{script}#1}}"
    yield font_selection
    is_right_to_left = script in ("Arabic", "Hebrew")
    yield rf"\DeclareRobustCommand{{\in{script}}}[1]{{{_RIGHT_TO_LEFT.format(body) if is_right_to_left else body}}}"
