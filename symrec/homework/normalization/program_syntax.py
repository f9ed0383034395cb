"""Conversion of MATLAB, Python, R, Mathematica, spreadsheet and calculator syntax to that of the grammar."""

import html
import re

from symrec.notation.normalization import RewriteRules

_ARGUMENTS = r"((?:[^()]|\([^()]{0,80}\)){1,200}?)"
_NORMAL_CDF = r"(?:normcdf|pnorm)\("
_REWRITES = RewriteRules(
    # Prompts, comments and output decorations.
    (r"^(?:>>>? |In ?\[\d+\]: ?|Out ?\[\d+\](?::|=) ?|\[1\] (?=[-\d]))", ""),
    (r" # ?[^\W\d].*", ""),
    (r"^(?:\[,\d+\] ?)+\n|^\[\d+,\] ", ""),
    (r"(?<!\d)(1\.0e[-+]\d+) \*\n([^\[\]]+)", r"\1*[\2]"),
    (r"(?:np\.)?(?:float(?:32|64)?|mpf)\(['\"]?([-+\d.e]{1,40}|-?inf)['\"]?\)", r"\1"),
    # Function headers.
    (r"(?<=^[a-w]) <- | ?<- ?(?=function|c\(|matrix|rbind)", " = "),
    (r"@\([\w, ]{1,40}\) ?|\bfunction ?\([\w, ]{1,40}\) ?|\blambda [xyzt][\w, ]{0,40}: ?", ""),
    (r"^def (\w{1,40}\([\w, ]{1,40}\)):\sreturn ", r"\1 = "),
    (r"^x ?(?:↦|\\mapsto|->) ?(?=.*x)(?!.*->)", ""),
    (r"\{x(?: ->|:) (?=[^<>=]{1,80}\})(?![^{}]*x)", "{x = "),
    (r"\blambda_(?![\w{\\])", "lambda"),
    # Powers of ten.
    (r"(?<=\d)(?:\*\^|ᴇ|[Dd](?=[-+]\d\d))", "e"),
    (r"(?<=\.\d)(\d{0,20})\\(?:mathrm|text)\{[eE](?:\}\{?(-\d+)\}?|(-)\}(\d+))", r"\1e\2\3\4"),
    (r"(?<=\.\d)(\d{0,20}) ?x ?10(?=-\d+$)", r"\1e"),
    (r"(?<![\d.])(\d*\.\d+) [eE] ?([-+−]\d+)(?![\w.(])", r"\1e\2"),
    # The normal distribution.
    (r"\b(?:loc|mean|mu) ?= ?([^,()=]{1,40}, ?)(?:scale|sd|sigma) ?= ?(?=[^()=]{1,80}[,)])", r"\1"),
    (rf"{_NORMAL_CDF}{_ARGUMENTS}, ?(?:'upper'|\"upper\"|lower\.tail ?= ?F(?:ALSE)?)\)", r"Q(\1)"),
    (rf"(?i:norm\.?(?:s\.)?dist)\({_ARGUMENTS}[,;] ?(?i:true)\)", r"Phi(\1)"),
    (rf"(?i:norm\.?(?:s\.)?dist)\({_ARGUMENTS}[,;] ?(?i:false)\)", r"phi(\1)"),
    (r"(?i:norm\.?(?:s\.?)?inv)\(", "norminv("),
    (r"\bPI\(\)", "pi"),
    # Vectors and matrices.
    (r", ?dtype=[\w.]{1,20}|(?<= )\.\.\.\n", ""),
    (r"\b(?:np\.linalg\.)?norm\((x[^()]{0,40})\)(?!\.)", r"||\1||"),
    (r"(?<=[\])])\.T\b", "'"),
    (r"(?<=[\])]) ?@ ?", "*"),
    (r"(?:np\.)?\bdot\((\[[^\[\]]{1,200}\]), ?(x|\[[^\[\]]{1,200}\])\)", r"\1\2"),
    (r"(?:np\.)?matrix\('([^']{1,400})'\)", r"[\1]"),
    (r"^(?:np\.)?array\(\[([^\[\]]{1,200})\]\)$|^c\(([^()]{1,200},[^()]{1,200})\)$", r"\1\2"),
    (r"(?:np\.)?\b(?:array|frozenset|set)\((\[[^\[\]]{1,200}\]|\{[^{}]{1,200}\})\)", r"\1"),
    (r"\b(?:rbind(?=\(c)|tensor(?=\(\[)|S(?=\(\d+\)/))|\bc(?=\([^()]{1,200},)", ""),
    (r"\bset\(\)", "{}"),
    (r"(?<=[\[{(, ])'(\w[\w -]{0,40})'(?=[\]}),])", r'"\1"'),
    flags=re.M,
)
_BOX_DRAWING_TABLE = str.maketrans({**dict.fromkeys("⎡⎢⎣⎛⎜⎝", ""), **dict.fromkeys("⎤⎥⎦⎞⎟⎠", "")})
_R_MATRIX = re.compile(
    r"\bmatrix\(\(([^()]{1,400})\), ?(?:nrow ?= ?)?([1-9])(?:, ?(?:ncol ?= ?)?\d)?(, ?byrow ?= ?T\w*)?\)"
)
_SUBSCRIPTED = re.compile(r"(?<![A-Za-z])x\[(\d)\]")


def normalize_program_syntax(text: str) -> str:
    """Return ``text`` in the syntax of the grammar, with single spaces and no empty lines.

    >>> normalize_program_syntax("g = lambda x: 2*x[0] - x[1]  # class 1")
    'g = 2*x1 - x2'
    """
    text = re.sub(r"&(?:lt|gt|le|ge|amp|nbsp);", lambda match: html.unescape(match[0]), text).translate(
        _BOX_DRAWING_TABLE
    )
    text = re.sub(r"\s+", lambda whitespace: "\n" if "\n" in whitespace[0] else " ", text).strip()
    text = _REWRITES.apply(text)
    is_zero_based = "x[0]" in text or "**" in text or "np." in text
    return _R_MATRIX.sub(_convert_r_matrix, _SUBSCRIPTED.sub(lambda match: f"x{int(match[1]) + is_zero_based}", text))


def _convert_r_matrix(match: re.Match[str]) -> str:
    """Convert an R ``matrix`` call, which is column-major unless ``byrow`` is set."""
    entries, row_count = match[1].split(","), int(match[2])
    column_count = max(1, len(entries) // row_count)
    if match[3]:
        rows = [entries[start : start + column_count] for start in range(0, len(entries), column_count)]
    else:
        rows = [entries[start::row_count] for start in range(row_count)]
    return f"[{'; '.join(map(','.join, rows))}]"
