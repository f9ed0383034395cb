"""A model file with a malformed value raises SymrecError, and nothing else."""

import os
import random
import tomllib
from pathlib import Path

import pytest

import symrec as sr
from symrec.files.toml import format_toml

STORED_FILES = sorted((Path(__file__).parents[1] / "format1").glob("*.toml"))
MUTATION_COUNT = int(os.environ.get("SYMREC_SEEDS", "15"))
LITERALS = [
    *("inf", "-inf", "nan", "0", "-1", "2.5", "1e308", "9" * 400, "true", "1979-05-27", '""', '"oo"', '"1/0"'),
    *("[]", "[[]]", "{}", "[inf, 1.0]", '["a", 1]', '{ family = "Normal" }', '{ float64 = "AAAA", shape = [9] }'),
]


def iterate_entries(node):
    """Yield ``(container, key)`` for each table entry and for the first item of each list."""
    for key in node if isinstance(node, dict) else [0] if isinstance(node, list) and node else []:
        yield node, key
        yield from iterate_entries(node[key])


@pytest.mark.slow
@pytest.mark.parametrize("stored_file", STORED_FILES, ids=lambda path: path.stem)
def test_a_mutated_file_loads_or_raises_symrec_error(stored_file, tmp_path):
    generator, error_count = random.Random(stored_file.stem), 0
    for _ in range(MUTATION_COUNT):
        document = tomllib.loads(stored_file.read_text())
        container, key = generator.choice(list(iterate_entries(document)))
        container[key] = "MUTATION"
        (tmp_path / "model.toml").write_text(format_toml(document).replace('"MUTATION"', generator.choice(LITERALS)))
        try:
            sr.load(tmp_path / "model.toml")
        except sr.SymrecError:
            error_count += 1
    assert error_count > 0


@pytest.mark.parametrize(
    ("name", "original", "replacement", "message"),
    [
        ("function", '["a - `b c`", "a^2 - 1/3", "log(2)"]', "[inf, 1.0, 2.0]", "must be finite"),
        ("function", '"log(2)"', '"a - oo"', "must be finite"),
        ("function", '"log(2)"', "9" * 5000, "more than 4,300 digits"),
        ("function", '"log(2)"', "0x" + "f" * 5000, "more than 4,300 digits"),
        ("faces", "rescales = false", 'rescales = "no"', "must be true or false"),
        ("faces", "count = 6", "count = -1", "must be an integer"),
    ],
    ids=["infinity", "infinite_term", "long_decimal", "long_hexadecimal", "flag", "count"],
)
def test_the_error_names_the_malformed_value(name, original, replacement, message, tmp_path):
    text = STORED_FILES[0].with_stem(name).read_text()
    (tmp_path / "model.toml").write_text(text.replace(original, replacement))
    with pytest.raises(sr.SymrecError, match=message):
        sr.load(tmp_path / "model.toml")
