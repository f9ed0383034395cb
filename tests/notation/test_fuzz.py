import random

import pytest

import symrec as sr
from symrec import notation

OPERANDS = [
    "x",
    "x1",
    "x_2",
    "2",
    "0",
    "0.159",
    "1,5",
    "10",
    "e",
    "π",
    "oo",
    "σ",
    "½",
    "1e-9",
    "(x+1)",
    "[1, 2]",
    "{1}",
]
OPERATORS = [
    *"+-*/^()[]{}|,;<>=!%±√²'&: \n",
    "<=",
    "ln",
    "exp",
    "Phi",
    "gamma",
    " or ",
    " and ",
    " in ",
    "max",
    "=>",
    " U ",
]
LATEX = [r"\frac", r"\sqrt", r"\left(", r"\right)", r"\begin{pmatrix}", r"\end{pmatrix}", "\\\\", "Piecewise", "diag"]


def generate_random_text(generator):
    """Return mostly alternating operands and operators, so that some of the texts parse."""
    pools = ([OPERANDS, OPERATORS][i % 2] for i in range(generator.randint(1, 9)))
    return "".join(generator.choice(pool if generator.random() < 0.8 else OPERATORS + LATEX) for pool in pools)


def test_random_text_parses_or_raises_symrec_error():
    generator, parsed_count = random.Random(0), 0
    for _ in range(1500):
        parser = generator.choice([notation.scalar, notation.value, notation.call, notation.condition])
        try:
            parser(generate_random_text(generator))
            parsed_count += 1
        except sr.SymrecError:
            pass
    assert parsed_count > 30


@pytest.mark.parametrize(
    "reference", ["1/7", "exp(x)/7", "x1 + x2 = 7", "{7, 9}", "x < 7", "[[1, 7], [3, 4]]", "{{1, 7}, {3}}"]
)
@pytest.mark.slow
def test_random_answers_are_graded_incorrect_without_internal_errors(reference):
    generator = random.Random(reference)
    verdicts = [sr.check(generate_random_text(generator), reference) for _ in range(250)]
    assert not [verdict for verdict in verdicts if verdict]
    assert not [verdict for verdict in verdicts if verdict.feedback.startswith("It could not be compared")]
