"""A Markdown extension for doctests outside an Examples section, which Markdown would parse as block quotes."""

from xml.etree.ElementTree import Element, SubElement

from markdown import Extension, Markdown
from markdown.blockprocessors import BlockProcessor
from pymdownx.highlight import Highlight


class DoctestExtension(Extension):
    """Renders a paragraph that starts with ``>>>`` as a highlighted Python session."""

    def extendMarkdown(self, md: Markdown) -> None:
        # Priority 75 precedes headings, lists and block quotes, any of which could match a line of output.
        md.parser.blockprocessors.register(DoctestProcessor(md.parser), "doctest", 75)


class DoctestProcessor(BlockProcessor):
    def test(self, parent: Element, block: str) -> bool:
        return block.startswith(">>> ")

    def run(self, parent: Element, blocks: list[str]) -> None:
        html = Highlight(self.parser.md).highlight(blocks.pop(0), "pycon")
        SubElement(parent, "p").text = self.parser.md.htmlStash.store(html)


def makeExtension() -> DoctestExtension:
    """The entry point that Python-Markdown calls."""
    return DoctestExtension()
