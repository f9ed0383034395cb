"""A Markdown extension that converts the LaTeX in the manual to MathML at build time, so pages need no script."""

from html import unescape
from xml.etree.ElementTree import Element

from markdown import Extension, Markdown
from markdown.treeprocessors import Treeprocessor
from math_core import LatexToMathML
from pymdownx.arithmatex import ArithmatexExtension


class MathMLExtension(Extension):
    """Typesets ``$...$`` and ``$$...$$``. Invalid LaTeX raises ``math_core.LatexError``, which fails the build."""

    def extendMarkdown(self, md: Markdown) -> None:
        ArithmatexExtension(
            generic=True,
            inline_syntax=["dollar"],
            block_syntax=["dollar"],
            tex_inline_wrap=["", ""],
            tex_block_wrap=["", ""],
        ).extendMarkdown(md)
        # Inline patterns run at priority 20, and create the elements that this processor converts.
        md.treeprocessors.register(MathMLProcessor(md), "mathml", 19)


class MathMLProcessor(Treeprocessor):
    """Replaces the LaTeX in each element that Arithmatex created with MathML."""

    def run(self, root: Element) -> None:
        converter = LatexToMathML()
        for element in root.iterfind(".//*[@class='arithmatex']"):
            latex = unescape(element.text or "")
            mathml = converter.convert_with_local_state(latex, displaystyle=element.tag == "div")
            element.text = self.md.htmlStash.store(mathml)
            element.set("class", "formula")


def makeExtension() -> MathMLExtension:
    """The entry point that Python-Markdown calls."""
    return MathMLExtension()
