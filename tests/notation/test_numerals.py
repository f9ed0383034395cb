"""The fast path for plain numbers agrees with the grammar."""

from itertools import product

from symrec.core.numerals import parse_plain_number
from symrec.notation import expression, scalar


def test_plain_numbers_match_the_grammar():
    mantissas = ("0", "7", "007", "120", ".5", "0.250", "00.10", "12.000", "1" * 400)
    decimals = map("".join, product(("", "+", "-"), mantissas, ("", "e0", "E+05", "e-999")))
    for text in (*decimals, "1/3", "-06/4", "+0/5"):
        assert parse_plain_number(text) is not None
        assert scalar(text) == expression(text)
