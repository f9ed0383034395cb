"""Decompression and text decoding, shared by every file that symrec reads."""

import importlib
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

import webencodings

from symrec.core.errors import DataError
from symrec.files.suffixes import COMPRESSION_MODULES, split_suffixes

_CODE_PAGE_HINT = (
    "Windows uses windows-1252 in Western Europe and the Americas, windows-1250 in Central Europe, windows-1251 for "
    "Cyrillic, windows-1258 in Vietnam, shift_jis in Japan and gbk in China."
)


def split_path_fragment(path: str) -> tuple[str, str | None]:
    """Split a ``path`` such as ``a.xlsx#May`` or ``a.csv#windows-1250`` into the file and its sheet or encoding."""
    hash_offsets = [] if os.path.exists(path) else [index for index, character in enumerate(path) if character == "#"]
    candidates = (
        (path[:offset], path[offset + 1 :])
        for offset in hash_offsets
        if path[:offset] == "-" or os.path.isfile(path[:offset])
    )
    return next(candidates, (path, None))


@contextmanager
def translate_read_errors(path: str) -> Iterator[None]:
    """Convert an ``OSError`` raised while reading ``path`` to ``DataError``."""
    try:
        yield
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from None


def iterate_text_chunks(path: str, chunk_size: int) -> Iterator[tuple[str, int, int]]:
    """Yield the text of ``path`` in chunks, each with the bytes read so far and the file size. ``-`` is standard input.

    As in a browser, a byte order mark determines the encoding, or else the ``#encoding`` fragment, or else it is UTF-8.
    The encoding is never guessed: a table has too little text to distinguish code pages.
    """
    file_path, encoding_label = split_path_fragment(path)
    if (encoding := webencodings.lookup(encoding_label or "utf-8")) is None:
        raise DataError(f"Unknown encoding {encoding_label!r} for {file_path}. {_CODE_PAGE_HINT}")
    newline_decoder = io.IncrementalNewlineDecoder(None, translate=True)
    with (
        translate_read_errors(file_path),
        open(sys.stdin.fileno() if file_path == "-" else file_path, "rb", closefd=file_path != "-") as raw_stream,
    ):
        file_size = os.fstat(raw_stream.fileno()).st_size
        try:
            for text in webencodings.iter_decode(
                _iterate_byte_chunks(raw_stream, file_path, chunk_size), encoding, "strict"
            )[0]:
                if "\0" in text:
                    raise DataError(f"{file_path} is not plain text. Save it as UTF-8, which Excel calls 'CSV UTF-8'.")
                yield newline_decoder.decode(text), raw_stream.tell() if raw_stream.seekable() else 0, file_size
        except UnicodeDecodeError as error:
            raise _build_decode_error(file_path, encoding.name, error) from None


def _iterate_byte_chunks(raw_stream: BinaryIO, file_path: str, chunk_size: int) -> Iterator[bytes]:
    """Yield the content of ``raw_stream`` in chunks, decompressed according to the suffix of ``file_path``."""
    if not (compression := split_suffixes(file_path)[1]):
        yield from iter(partial(raw_stream.read, chunk_size), b"")
        return
    module = importlib.import_module(COMPRESSION_MODULES[compression])
    try:
        with module.open(raw_stream) as stream:
            yield from iter(partial(stream.read, chunk_size), b"")
    # zlib.error, LZMAError, ZstdError, EOFError and OSError have no other base class in common.
    except Exception as error:
        raise DataError(f"{file_path} is not a valid {compression} file: {error}.") from None


def _build_decode_error(file_path: str, encoding: str, error: UnicodeDecodeError) -> DataError:
    if b"\0" in error.object and not encoding.startswith("utf-16"):
        return DataError(
            f"{file_path} is binary data, not text. Name it with its format's suffix, such as .gz or .xlsx."
        )
    before, after = error.object[: error.start].rpartition(b"\n")[2], error.object[error.start :].splitlines()[0]
    excerpt = (before[-20:] + after[:20]).decode(errors="replace")
    return DataError(
        f"{file_path} is not text in the encoding {encoding.upper()}: see {excerpt!r}. "
        "Save it as UTF-8, which Excel calls "
        f"'CSV UTF-8', or name its encoding, as in '{file_path}#windows-1252'. {_CODE_PAGE_HINT}"
    )
