"""Ordered tables of implementations that are imported on first use, and the choice of a method from such a table."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from symrec.core.errors import UnsupportedError


class Registry[T](Mapping[str, T]):
    """An ordered mapping from names to implementations, each given as ``"module:attribute"`` or as the object itself.

    >>> Registry[type]({"fraction": "fractions:Fraction"})["fraction"]
    <class 'fractions.Fraction'>
    """

    def __init__(self, entries: Mapping[str, str | T]) -> None:
        self._entries = dict(entries)

    def register(self, name: str, entry: str | T, *, before: str | None = None) -> None:
        """Add or replace the entry ``name``. A new entry goes last, or in front of the entry ``before``."""
        items = list(self._entries.items())
        items.insert(len(items) if before is None else list(self._entries).index(before), (name, entry))
        self._entries = dict(items) | {name: entry}

    def __getitem__(self, name: str) -> T:
        entry = self._entries[name]
        if isinstance(entry, str):
            self._entries[name] = implementation = pkgutil.resolve_name(entry)
            return implementation
        return entry

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


@dataclass(frozen=True)
class Inapplicable:
    """The result of a method that does not apply. ``reason`` completes a sentence, as in "needs normal classes"."""

    reason: str


def apply_first_method[**P, R](
    methods: Mapping[str, Callable[P, R | Inapplicable]], failure_message: str, /, *args: P.args, **kwargs: P.kwargs
) -> R:
    """Return the result of the first of ``methods`` that applies to the arguments.

    If none applies, raise ``UnsupportedError`` with ``failure_message`` and the reason of each method.
    """
    reasons = []
    for name in methods:
        result = methods[name](*args, **kwargs)
        if not isinstance(result, Inapplicable):
            return result
        reasons.append(f"\n- {name} {result.reason}")
    raise UnsupportedError(failure_message + "".join(reasons))
