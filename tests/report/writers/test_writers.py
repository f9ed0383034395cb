import html
import json
import os
import re
import subprocess
import sys
import unicodedata

import pytest
import sympy as sp
from markdown_it import MarkdownIt

import symrec as sr
from symrec.core.derivation import Derivation, Table, make_equation, make_sentence, make_step
from symrec.report import Report
from symrec.report.notebook import render_notebook_html
from symrec.report.writers.latex_math import split_at_breakpoints

SPECIAL_NAMES = [
    "<script>document.title='x'</script>",
    "50%_a&b",
    "=1+1",
    "Cá hồi",
    r"\input{a}$#^~|",
    "[1]*b*",
    "鮭 quả Đà ơ µ",
]
x = sp.Symbol("x", real=True)


@pytest.fixture(scope="module")
def report():
    """Return a report of many result types, with names that contain the special characters of every format."""
    special_names_problem = sr.Problem(
        {name: sr.Normal(mean, 1) for mean, name in enumerate(SPECIAL_NAMES)}, features=["50%_a&b <b>"]
    )
    fish = sr.Problem(["Normal(5, 9)", "Normal(18, 6)"], loss=[[0, 2], [1, 0]])
    bivariate_problem = sr.fit(
        [[0.1, 0], [1, 0.3], [0, 1], [3, 3], [5, 3.7], [3, 4]], list("aaabbb"), features=SPECIAL_NAMES[1:3]
    )
    betas, poisson_problem = sr.Problem(["Beta(2, 5)", "Beta(5/2, 3/2)"]), sr.Problem(["Poisson(2)", "Poisson(5)"])
    results = [
        *map(
            sr.bayes_rule,
            (
                special_names_problem,
                fish,
                bivariate_problem,
                betas,
                sr.Problem(["Normal(mu1, sigma)", "Normal(mu2, sigma)"]),
            ),
        ),
        *(
            sr.bayes_error(bivariate_problem),
            sr.bayes_error(betas),
            sr.bayes_risk(fish),
            sr.neyman_pearson(poisson_problem, 0.05),
        ),
        sr.prototype_rule([[0, 4], [-5, 1], [5, 1]]),
    ]
    long_step = make_step(
        "Long",
        make_equation(x, "=", sum(sp.Rational(k, 7) * x**k for k in range(40))),
        Table(["k"], [[k] for k in range(90)]),
    )
    return Report(SPECIAL_NAMES[3], Derivation(*(result.derivation for result in results), long_step))


@pytest.mark.slow
def test_text_and_json_preserve_names(report):
    text = sr.render(report)
    steps = json.loads(sr.render(report, "json"))["steps"]
    assert all(name in text for name in SPECIAL_NAMES)
    assert {*SPECIAL_NAMES} <= {cell for row in steps[0]["blocks"][0]["rows"] for cell in row}
    assert len(steps) == len(report.derivation)


def test_markdown_escapes_names():
    steps = Derivation(
        make_step(
            "Names",
            *map(make_sentence, [*SPECIAL_NAMES, "1. a", "- b", "# c"]),
            Table(["name"], [[n] for n in SPECIAL_NAMES]),
        )
    )
    page = MarkdownIt("commonmark").enable("table").render(sr.render(steps, "markdown"))
    assert list(map(html.unescape, re.findall(r"<(?:p|td)>([^<]*)</", page))) == [
        *SPECIAL_NAMES,
        "1. a",
        "- b",
        "# c",
        *SPECIAL_NAMES,
    ]


def test_markdown_hoists_escapes_out_of_text_commands():
    markdown = sr.render(make_step("Names", make_equation(sp.Symbol("sepal_length<1") + 1)), "markdown")
    assert r"\text{sepal}\_\text{length}{<}\text{1} + 1" in markdown


@pytest.fixture
def compile_latex(require, tmp_path):
    """Return a function that compiles LaTeX source and returns the log and the text of the PDF."""

    def compile_latex(source, engine="pdflatex"):
        (tmp_path / "report.tex").write_text(source, encoding="utf-8")
        command = [require(engine), "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "report.tex"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert process.returncode == 0, process.stdout[-2000:]
        pdf_text = subprocess.check_output([require("pdftotext"), "report.pdf", "-"], cwd=tmp_path, encoding="utf-8")
        return process.stdout, unicodedata.normalize("NFC", pdf_text)

    return compile_latex


@pytest.mark.slow
@pytest.mark.parametrize("format", ["latex-document", "latex"])
def test_pdflatex_compiles(format, report, compile_latex):
    source = sr.render(report, format)
    if format == "latex":
        source = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}" + source + r"\end{document}"
    log, pdf_text = compile_latex(source)
    assert format == "latex" or not re.search(r"Overfull \\hbox \(\d\d", log)
    assert all(part in pdf_text for part in ("<script>", "50%", "a&b", "=1+1", "Cá h"))


@pytest.mark.parametrize(("engine", "korean"), [("pdflatex", "[U+C5F0][U+C5B4]"), ("xelatex", "연어")])
@pytest.mark.slow
def test_non_latin_scripts_are_typeset(engine, korean, compile_latex):
    names = ["Лосось", "Πέρκα", "鲈鱼", "Cá hồi"]
    log, pdf_text = compile_latex(sr.render(make_step("Names", *names, "연어"), "latex-document"), engine)
    if re.search("Install |Missing character", log) and os.environ.get("CI") != "true":
        pytest.skip("fonts for other scripts are not installed")
    assert all(name in pdf_text for name in (*names, korean))


def test_pdflatex_compiles_without_the_fonts_of_other_scripts(compile_latex):
    source = sr.render(make_step("Лосось", make_sentence(sp.Symbol("鲈"), " Πέρκα ồ þ α̂ --")), "latex-document")
    log, pdf_text = compile_latex(re.sub(r"(?<=IfFileExists\{)(?!lmodern)", "absent-", source))
    assert "Install texlive-lang-cyrillic" in log and "[U+9C88]" in pdf_text and "--" in pdf_text


@pytest.mark.slow
@pytest.mark.parametrize("missing_file", ["CJKutf8.sty", "c70gbsn.fd"])
def test_pdflatex_compiles_with_partial_cjk_support(missing_file, compile_latex):
    source = sr.render(make_step("Names", "鲈"), "latex-document")
    source = source.replace(missing_file.removesuffix(".sty"), "absent")
    log, text = compile_latex(source)
    assert "Install latex-cjk-common" in log and "[U+9C88]" in text


def test_long_wrapped_table_does_not_overflow_pages(compile_latex):
    rows = [(f"{'many words ' * 15}", f"row{number}end") for number in range(40)]
    log, pdf_text = compile_latex(sr.render(make_step("Rules", Table(("If", "Then"), rows)), "latex-document"))
    assert "Overfull \\vbox" not in log
    assert all(name in pdf_text for _, name in rows)


def test_latin_text_and_greek_symbols_load_no_fonts():
    source = sr.render(make_step("Café", "Φ, μσ and ł"), "latex-document")
    assert source.isascii() and "fontspec" not in source


@pytest.mark.slow
def test_chromium_lays_out_the_page_and_loads_nothing(report, require, tmp_path):
    page = sr.render(report, "html")
    assert "math-core-error" not in page and not re.search(r"<script|<link|src=|href=|url\(|@import", page)
    # The page's Content Security Policy forbids scripts, so a parent page takes the measurements.
    measurement_script = """
        const page = frames[0].document, root = page.documentElement, box = e => e.getBoundingClientRect();
        const [above, below] = page.querySelector('mfrac').children;
        document.body.textContent = JSON.stringify({
            title: page.title, cells: [...page.querySelectorAll('td')].map(cell => cell.innerText),
            stacked: box(above).bottom <= box(below).top, fits: root.scrollWidth <= root.clientWidth,
            loaded: frames[0].performance.getEntriesByType('resource').length});
    """
    outer = (
        f'<meta charset="utf-8"><body onload="{measurement_script}">'
        f'<iframe width="700" srcdoc="{html.escape(page)}"></iframe>'
    )
    (tmp_path / "outer.html").write_text(outer, encoding="utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [
        require("chromium"),
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "outer.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    measurements = json.loads(html.unescape(re.search(r">(\{\"title.*\})</body>", dom, re.S)[1]))
    assert {*SPECIAL_NAMES} <= {*measurements.pop("cells")}
    assert measurements == {"title": SPECIAL_NAMES[3], "stacked": True, "fits": True, "loaded": 0}


@pytest.mark.parametrize(
    ("value", "expected_suffix"),
    [
        (sp.Rational(1, 3), "x = 1/3"),
        (sp.log(2), "x = ln(2) ≈ 0.6931472"),
        (sp.Rational(123456, 7) * x - sp.log(2), "x = 123456*x/7 - ln(2) ≈ 17636.57*x - 0.6931472"),
        (sp.Rational(10**30 + 1, 3 * 10**30), "x ≈ 0.3333333"),
        (1 - sp.erf(30), "≈ 2.564656e-393"),
    ],
)
def test_long_exact_form_gets_decimal_approximation(value, expected_suffix):
    assert sr.render(make_step("Value", make_equation(x, "=", value))).strip().endswith(expected_suffix)


def test_long_piecewise_is_split_into_cases():
    cases = sp.Piecewise((sum(x**k for k in range(40)), x > 1), (7, True))
    lines = [
        line.strip() for line in sr.render(make_step("Cases", make_equation(sp.Symbol("y"), "=", cases))).splitlines()
    ]
    assert lines[1] == "If x > 1," and lines[-2:] == ["Otherwise,", "y = 7"]


def test_formulas_break_only_outside_brackets():
    assert split_at_breakpoints(r"a = - \frac{b + c}{2} + \left[0, d - 1\right) - \text{e - f}") == [
        "a",
        r"= - \frac{b + c}{2}",
        r"+ \left[0, d - 1\right)",
        r"- \text{e - f}",
    ]


def test_terminal_escape_sequences_are_removed():
    assert "\x1b" not in sr.render(make_step("\x1b[2J", make_sentence("\x1b[2J", sp.Symbol("\x1b[2J"))))


def test_results_have_html_repr():
    problem = sr.Problem(["Normal(0, 1)", "Normal(2, 1)"])
    assert "<math" in sr.bayes_rule(problem)._repr_html_()
    assert "0.158655253931457" in sr.bayes_error(problem)._repr_html_()
    assert "<td>Normal(2, 1)</td>" in problem._repr_html_() and "<h2>" not in problem._repr_html_()
    assert "<mfrac>" in problem.densities[0]._repr_html_()
    assert "<h1>Title</h1>" in Report("Title", Derivation(make_step("Only")))._repr_html_()
    assert render_notebook_html(sr.orthogonal.legendre) is None


def test_result_without_derivation_raises():
    with pytest.raises(sr.SymrecError, match="no derivation"):
        sr.render(3)


def test_rules_from_floats_show_decimals_and_public_names():
    points, labels = [[1 / 3, 0.1], [0.2, 2 / 7], [3.0, 1.0], [4.5, 2.0]], ["a", "a", "b", "b"]
    assert "≈ (0.2666667, 0.1928571)" in sr.render(sr.train(points, labels))
    assert "_InSpace" not in sr.render(sr.bayes_rule(sr.fit(points, labels, family="kernel")))


def test_terms_follow_the_order_of_the_features():
    rule = sr.function_rule("area + 2*width - 1", features=["width", "area"])
    assert "2*width + area - 1" in sr.render(rule)


@pytest.mark.slow
def test_every_format_gives_the_same_bytes_under_any_hash_seed():
    program = """if True:
        import sys, symrec as sr
        from symrec.report.formats import FORMATS
        rule = sr.bayes_rule(sr.Problem({"鮭": "Normal(m1, s1)", "Лосось": "Normal(m2, s2)"}, priors=["v", "1 - v"]))
        sys.stdout.buffer.writelines(sr.render(rule, format).encode() for format in FORMATS)
    """
    environments = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "12")
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], env=environment) for environment in environments
    )
    assert first == second
