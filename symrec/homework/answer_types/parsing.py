"""The base class of the answer types that are parsed by the grammar of the notation."""

import re
from abc import abstractmethod
from collections.abc import Iterator

from symrec.core.errors import NotationError
from symrec.homework.answer_types.base import AnswerType, Interpretation
from symrec.homework.answer_types.conversion import ReferenceBuilder
from symrec.homework.answer_types.idioms import expand_scalar_idioms, generate_alternative_spellings
from symrec.homework.answer_types.scope import SymbolScope
from symrec.homework.answer_types.statements import merge_scientific_notation
from symrec.homework.reference import Reference
from symrec.notation.lexer import Dialect, Node
from symrec.notation.matrix_builder import FEATURE_VECTOR
from symrec.notation.set_builder import SetBuilder
from symrec.notation.syntax_tree import parse_tree
from symrec.notation.vocabulary import Vocabulary

_COMMA_BETWEEN_DIGITS = re.compile(r"\d,\d")
_PROGRAM_SYNTAX = re.compile(r"\*\*|\b(?:np|math|sp)\.|\.\d{7}")


class NotationAnswerType[V](AnswerType[V]):
    """An answer type whose values are built from syntax trees. It tries each plausible spelling of an answer."""

    @abstractmethod
    def build_reference(self, text: str, tree: Node, builder: SetBuilder) -> Reference:
        """Return the reference for the syntax ``tree`` of ``text``."""

    @abstractmethod
    def interpret_tree(self, tree: Node, builder: SetBuilder, scope: SymbolScope) -> Interpretation:
        """Return the interpretation of the syntax ``tree`` of an answer."""

    def expand_idioms(self, text: str, reference: Reference) -> str:
        """Rewrite the notation in ``text`` whose meaning depends on ``reference`` in the syntax of the grammar."""
        return expand_scalar_idioms(text, reference)

    def remove_heading(self, text: str, scope: SymbolScope) -> str:
        """Return the part of ``text`` that states the value."""
        return self.strip_labels(text, scope)

    def prefers_decimal_commas(self, text: str, scope: SymbolScope) -> bool:
        """Return whether a comma between digits in ``text`` is by default a decimal separator."""
        return not scope.has_vector(text)

    def parse_reference(self, text: str, tree: Node | None = None) -> Reference:
        tree = tree or parse_tree(text, Dialect(spaced_entries=self.traits.has_rows))
        return self.build_reference(text, tree, ReferenceBuilder())

    def generate_interpretations(self, text: str, scope: SymbolScope) -> Iterator[Interpretation]:
        remainder = self.remove_heading(text, scope)
        # In a program, square brackets make a list and not an interval.
        is_list = (remainder != text and text[0].islower()) or bool(_PROGRAM_SYNTAX.search(text))
        text, first_error, seen = self.expand_idioms(remainder, scope.reference), None, set[str]()
        for spelling, decimal_commas, tight in self._generate_parse_options(text, scope):
            try:
                interpretation = self.parse_text(spelling, scope, decimal_commas, tight)
            except NotationError as error:
                first_error = first_error or error
                continue
            if interpretation.read_as not in seen and (seen or spelling == text):
                seen.add(interpretation.read_as)
                yield interpretation._replace(review_reason="") if is_list and text[0] == "[" else interpretation
        if first_error and not seen:
            raise first_error

    def _generate_parse_options(self, text: str, scope: SymbolScope) -> Iterator[tuple[str, bool, bool]]:
        has_comma = bool(_COMMA_BETWEEN_DIGITS.search(text))
        may_be_decimal = has_comma and not re.search(r"\d\.\d|\d,\d+,\d", text)
        decimal_commas = may_be_decimal and self.prefers_decimal_commas(text, scope)
        yield text, decimal_commas, False
        if has_comma:
            yield text, not decimal_commas, False
        for spelling in dict.fromkeys((text, re.sub(r"\) (?=\w)", ")*", text))):
            yield spelling, decimal_commas, True
        yield from ((other, decimal_commas, False) for other in generate_alternative_spellings(text) if other != text)

    def parse_text(self, text: str, scope: SymbolScope, decimal_commas: bool, tight: bool) -> Interpretation:
        """Parse one spelling. With ``tight``, an implicit product binds more tightly than a division."""
        builder, vocabulary = scope.create_builder(tight), scope.vocabulary
        if scope.has_vector(text):
            builder.features, vocabulary = scope.features, Vocabulary({**vocabulary.symbols, "x": FEATURE_VECTOR})
        dialect = Dialect(vocabulary, decimal_commas, spaced_entries=self.traits.has_rows or bool(builder.features))
        return self.interpret_tree(merge_scientific_notation(parse_tree(text, dialect)), builder, scope)
