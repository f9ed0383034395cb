"""The symbols and words that an answer to one reference may use."""

import re

import sympy as sp

from symrec.core.errors import NotationError
from symrec.homework.equivalence.containers import flatten_names
from symrec.homework.reference import Reference
from symrec.homework.traits import AnswerTraits
from symrec.notation.lexer import Dialect, Node
from symrec.notation.normalization import normalize_name
from symrec.notation.set_builder import SetBuilder
from symrec.notation.syntax_tree import iterate_nodes, parse_tree
from symrec.notation.vocabulary import Vocabulary
from symrec.symbolic.exact_numbers import make_symbol

_VECTOR_X = re.compile(r"(?<![A-Za-z])x(?![\w(])")
_LISTED_FEATURES = re.compile(r"(?:(?<!\w)\(|\[|matrix\}) ?x_?\{?1\}? ?[,;&] ?x_?\{?2")
_MATRIX_SYNTAX = re.compile(r"\|\||\|x\|(?!.*x)|\^ ?[{(]? ?T|'|\\begin|[(\[][^()]*(?:[,;] ?|\d )-?[\d.]")
_ABBREVIATIONS = {"mu": ("m", "u"), "sigma": ("s", "sig"), "lambda": ("l", "lam"), "P": ("q",), "q": ("P",)}
_ENGLISH_FUNCTION_NAMES = (
    "choose",
    "sign",
    "min",
    "max",
    "matrix",
    "array",
    "interval",
    "power",
    "logistic",
    "rational",
)


class SymbolScope:
    """The symbols of ``reference`` with their aliases. ``x`` is the feature to which a bare threshold refers."""

    def __init__(self, reference: Reference, traits: AnswerTraits) -> None:
        self.reference, self._traits, self.x = reference, traits, reference.variable
        self.symbols = sorted(reference.symbols or ([self.x] if traits.is_relation else []), key=str)
        context = reference.context
        self.features = context.features or tuple(filter(context.is_feature, self.symbols))
        self.vocabulary = Vocabulary(self._build_aliases() | {symbol.name: symbol for symbol in self.symbols})

    def _build_aliases(self) -> dict[str, sp.Symbol]:
        """Return aliases of the reference's symbols, and additional features, whose use makes an answer incorrect."""
        features = self.features
        names: dict[str, sp.Symbol] = {}
        is_numbered = len(features) > 1 and all(normalize_name(s.name) == f"x{i}" for i, s in enumerate(features, 1))
        if any(re.fullmatch(r"x\d", normalize_name(variable.name)) for variable in features):
            names |= {f"x{i}": make_symbol(f"x{i}") for i in range(1, 10)}
        if len(features) == 1 and self.reference.context.features:
            names["x"] = features[0]
        elif self.reference.context.features or is_numbered:
            names |= {f"x{i}": variable for i, variable in enumerate(features, 1)}
            names |= dict(zip("xyz", features, strict=False)) if len(features) in (2, 3) else {}
        if self._traits.is_formula and not self.symbols:
            names["x"] = self.x
        for variable in self.symbols:
            stem, number = re.fullmatch(r"(.*?)(\d*)", normalize_name(variable.name), re.S).groups()  # type: ignore[union-attr]
            for abbreviation in _ABBREVIATIONS.get(stem, ()):
                names.setdefault(abbreviation + number, variable)
        reserved_names = {normalize_name(variable.name).casefold() for variable in self.symbols}
        return {name: variable for name, variable in names.items() if name.casefold() not in reserved_names}

    def is_symbol(self, name: str) -> bool:
        """Return whether ``name`` is a symbol or constant of the question, which an answer cannot define."""
        return name == "x" or self.vocabulary.match_first_word(name, False, False).kind in ("symbol", "constant")

    def is_known(self, word: str) -> bool:
        """Return whether ``word`` is in the vocabulary of this question."""
        if self._traits.has_named_members:
            return word.casefold() in map(str.casefold, flatten_names(self.reference.value))
        is_function = word not in _ENGLISH_FUNCTION_NAMES
        return self.vocabulary.match_first_word(word, is_function, True).kind != "unknown"

    def is_variable(self, node: Node) -> bool:
        """Return whether ``node`` contains a feature, or is a name that is not a parameter of the reference."""
        symbols = (part.value for part in iterate_nodes(node) if part.kind == "symbol")
        is_feature = self.reference.context.is_feature
        return node.kind == "unknown" or any(variable == self.x or is_feature(variable) for variable in symbols)

    def has_vector(self, text: str) -> bool:
        """Return whether ``text`` has the feature vector: as x, in ``[1 -1]x`` or ``||x||``, or as a list."""
        if len(self.features) < 2 or any(feature.name == "x" for feature in self.features) or re.search(r"\by\b", text):
            return False
        if not self._traits.is_condition and _LISTED_FEATURES.search(text):
            return True
        return bool(_VECTOR_X.search(text) and _MATRIX_SYNTAX.search(text))

    def create_builder(self, tight: bool) -> SetBuilder:
        """Return a builder for the syntax trees of answers."""
        return SetBuilder([symbol.name for symbol in self.symbols], keep_decimals=True, bind_implicit_products=tight)

    def try_parse_formula(self, text: str) -> sp.Expr | None:
        """Return ``text`` as a formula, or None if it is not one."""
        try:
            return self.create_builder(False).build_formula(parse_tree(text, Dialect(self.vocabulary)))
        except NotationError:
            return None
