"""The site's Markdown extensions, and the omissions that a strict build does not report."""

import importlib
import re
from pathlib import Path

import pytest
from math_core import LatexError

griffe = pytest.importorskip("griffe", reason="requires the docs extra")
markdown = pytest.importorskip("markdown", reason="requires the docs extra")

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
API_PACKAGES = sorted(
    name for page in DOCS.glob("api/*.md") for name in re.findall(r"^::: (\S+)", page.read_text(encoding="utf-8"), re.M)
)


def render_markdown(text):
    return markdown.markdown(text, extensions=["tables", "docs.site.doctests", "docs.site.mathml"])


def test_formulas_become_mathml():
    html = render_markdown("Let $a_1 < b_1$.\n\n$$\\frac{a}{b} > 0$$\n\n| Bound |\n|---|\n| $x^2$ |")
    assert html.count("<math") == 3
    assert html.count('display="block"') == 1
    assert "<mo>&lt;</mo>" in html
    assert "$" not in html


def test_dollar_signs_in_code_and_prices_are_preserved():
    assert render_markdown("`$x$` costs $5 or $6.") == "<p><code>$x$</code> costs $5 or $6.</p>"


def test_invalid_latex_raises():
    with pytest.raises(LatexError):
        render_markdown(r"$\undefined{x}$")


def test_doctest_becomes_a_code_block():
    html = render_markdown("Summary.\n\n>>> rows\n[[0, 1], [0, 2]]")
    assert "<pre>" in html
    assert "[[0, 1], [0, 2]]" in html
    assert "<blockquote>" not in html


def test_navigation_lists_every_page():
    listed_pages = re.findall(r'"([\w/-]+\.md)"', (ROOT / "zensical.toml").read_text(encoding="utf-8"))
    assert sorted(listed_pages) == sorted(page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md"))


@pytest.fixture(scope="module")
def static_modules():
    return griffe.load("symrec", search_paths=[ROOT]).modules_collection


@pytest.mark.slow
@pytest.mark.parametrize("package", API_PACKAGES)
def test_static_analysis_finds_every_public_name(package, static_modules):
    """The API reference silently omits a name that Griffe cannot resolve, such as one bound by tuple unpacking."""
    members = static_modules[package].members
    public_names = set(importlib.import_module(package).__all__)
    assert {name for name in public_names if name not in members or not members[name].is_public} == set()
    assert {name for name in public_names if members[name].kind is griffe.Kind.ALIAS} == set()
