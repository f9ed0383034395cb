"""Resolution of a letter sequence to a symbol, constant, function or keyword, or to a concatenation of these."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from typing import Literal, NamedTuple

import sympy as sp

from symrec.notation.function_registry import CONSTANTS, PREFIX_FUNCTIONS, resolve_function_name
from symrec.notation.normalization import normalize_name
from symrec.symbolic.exact_numbers import make_symbol

type Symbols = Iterable[str | sp.Symbol] | Mapping[str, sp.Symbol]

_MAX_SPLIT_LENGTH = 60
_KEYWORDS = frozenset(("or", "and", "not", "in", "notin", "union", "setminus", "frac", "root", "percent"))
_LOG_BASE = re.compile(r"\\?log_\{?(\d+(?:\.\d+)?)\}?")
_LIBRARY_PREFIX = re.compile(r"^(?:(?:np|numpy|math|Math|sp|sympy|scipy|stats|special)\.)+")


class Word(NamedTuple):
    """A resolved word, and its length in characters."""

    kind: Literal["symbol", "constant", "function", "keyword", "unknown"]
    meaning: object
    length: int


class Vocabulary:
    """The symbols that a text is expected to use, under each of their spellings.

    ``E`` is Euler's number if ``is_e_constant`` is true and ``symbols`` does not list it. Before a bracket, a name in
    ``family_names`` is neither a function nor split into other words.
    """

    def __init__(
        self,
        symbols: Symbols = (),
        fold_case: bool = True,
        *,
        is_e_constant: bool = True,
        family_names: Container[str] = (),
    ) -> None:
        self._is_e_constant, self._family_names = is_e_constant, family_names
        if not isinstance(symbols, Mapping):
            symbols = {str(entry): make_symbol(entry) if isinstance(entry, str) else entry for entry in symbols}
        self.symbols: dict[str, sp.Symbol] = dict(symbols)
        self._symbols_by_key = {normalize_name(name): entry for name, entry in self.symbols.items()}
        folded_counts = Counter(key.casefold() for key in self._symbols_by_key if fold_case)
        self._symbols_by_folded_key = {
            key.casefold(): entry for key, entry in self._symbols_by_key.items() if folded_counts[key.casefold()] == 1
        }

    def match_first_word(self, letters: str, before_bracket: bool, allow_split: bool) -> Word:
        """Resolve all of ``letters`` if possible, or else its first known word, such as ``x`` in ``xlnx``."""
        if before_bracket and letters in self._family_names:
            return Word("unknown", letters, len(letters))
        if full_match := self._look_up_word(letters, before_bracket):
            return full_match
        if (
            allow_split
            and len(letters) <= _MAX_SPLIT_LENGTH
            and (prefix_match := self._split_first_word(letters, before_bracket, set()))
        ):
            return prefix_match
        is_identifier = letters.isascii() and letters.isidentifier()
        return Word("unknown", letters if is_identifier else normalize_name(letters), len(letters))

    def _look_up_word(self, letters: str, before_bracket: bool) -> Word | None:
        key = normalize_name(_LIBRARY_PREFIX.sub("", letters))
        known_symbol = self.symbols.get(letters) or self._symbols_by_key.get(key)
        function = resolve_function_name(key)
        if known_symbol is not None:
            return Word("symbol", known_symbol, len(letters))
        if base := _LOG_BASE.fullmatch(letters):
            return Word("function", f"log{base[1]}", len(letters))
        if key in CONSTANTS and (letters != "E" or self._is_e_constant):
            return Word("constant", CONSTANTS[key], len(letters))
        if key in _KEYWORDS or key in ("AND", "OR"):
            return Word("keyword", key.lower(), len(letters))
        if function and (before_bracket or function in PREFIX_FUNCTIONS or (function[:3] == "log" and "_" in letters)):
            return Word("function", function, len(letters))
        if key.lower() in _KEYWORDS:
            return Word("keyword", key.lower(), len(letters))
        if (known_symbol := self._symbols_by_folded_key.get(key.casefold())) is not None:
            return Word("symbol", known_symbol, len(letters))
        return None

    def _split_first_word(self, letters: str, before_bracket: bool, failed_suffixes: set[str]) -> Word | None:
        if letters in failed_suffixes:
            return None
        for length in range(len(letters) - 1, 0, -1):
            word, suffix = self._look_up_word(letters[:length], False), letters[length:]
            if word is None or word.kind == "keyword" or suffix[0] == "_" or letters[length - 1] == "_":
                continue
            if word.kind == "constant" and not self.symbols:
                continue
            if word.kind == "function":
                suffix = suffix.lstrip("0123456789")
            if (
                not suffix
                or self._look_up_word(suffix, before_bracket)
                or self._split_first_word(suffix, before_bracket, failed_suffixes)
            ):
                return word if not suffix or self.symbols else None
        failed_suffixes.add(letters)
        return None
