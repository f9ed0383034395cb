"""Validation of integer options that specify a count."""

import numbers

from symrec.core.errors import ModelError


def validate_count(value: object, description: str, minimum: int = 1) -> int:
    """Return ``value`` as an ``int``. Raise ``ModelError`` unless it is an integer of at least ``minimum``."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < minimum:
        raise ModelError(f"{description} must be a whole number, at least {minimum}, not {value!r}.")
    return int(value)
