"""The exceptions that symrec raises for invalid input. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class SymrecError(ValueError):
    """The base class of every exception that symrec raises for invalid input. It is a `ValueError`.

    The message names the cause and the remedy. The subclasses, in `symrec.core.errors`, are `NotationError`,
    `ModelError`, `DataError`, `LimitError` and `UnsupportedError`.

    Examples
    --------
    >>> import symrec as sr
    >>> try:
    ...     sr.Exponential(-1)
    ... except sr.SymrecError as error:
    ...     print(error)
    The rate of Exponential must be positive, not -1.
    """


class NotationError(SymrecError):
    """Text cannot be parsed by the grammar."""


class ModelError(SymrecError):
    """A density, problem or rule is invalid."""


class DataError(SymrecError):
    """Samples, points or a file are invalid."""


class LimitError(SymrecError):
    """A computation exceeds a documented limit on size, nesting depth or cost."""


class UnsupportedError(SymrecError):
    """An operation is undefined for this object, or its result cannot be proved."""


def format_suggestion(value: object, choices: Iterable[object]) -> str:
    """Return a sentence that suggests the closest match to ``value`` in ``choices``, or else lists all ``choices``.

    >>> format_suggestion("nromal", ["Normal", "Beta"])
    "Did you mean 'Normal'?"
    """
    choices_by_casefold = {str(option).casefold(): option for option in choices}
    if matches := get_close_matches(str(value).casefold()[:100], choices_by_casefold, n=1):
        return f"Did you mean {choices_by_casefold[matches[0]]!r}?"
    return f"Choose from: {', '.join(map(str, choices_by_casefold.values()))}."


def validate_choice(value: object, choices: Iterable[object], description: str) -> None:
    """Raise ``ModelError`` unless ``value`` is in ``choices``."""
    options = list(choices)
    if value not in options:
        raise ModelError(f"Unknown {description} {value!r}. {format_suggestion(value, options)}")
