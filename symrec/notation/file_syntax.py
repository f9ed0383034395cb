"""The context in which the text of model files and assignment files is parsed.

Format 1 fixes two meanings that differ from those of text typed in Python or on the command line: ``E`` is Euler's
number, and ``Density`` solves for the only symbol in its integral even if that symbol is not a constant factor.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IS_FILE_SYNTAX = ContextVar("is_file_syntax", default=False)


@contextmanager
def use_file_syntax() -> Iterator[None]:
    """Parse text as format 1 defines it. Usable as a decorator."""
    with _IS_FILE_SYNTAX.set(True):
        yield


def is_file_syntax() -> bool:
    """Whether the text being parsed comes from a file."""
    return _IS_FILE_SYNTAX.get()
