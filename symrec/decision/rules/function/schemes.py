"""The three multiclass schemes for decision functions, expressed as sign tests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

import sympy as sp

from symrec.decision.partition.partition import Partition
from symrec.decision.partition.regions import combine_partitions

SCHEMES = ("largest", "one-against-rest", "pairwise")
type SignTest = tuple[int, type]
"""The index of a value, and its required relation to 0."""


def compute_compared_values(scheme: str, values: Sequence[sp.Expr]) -> list[sp.Expr]:
    """Return the values whose signs determine the class: pairwise differences for "largest", otherwise ``values``."""
    return [a - b for a, b in combinations(values, 2)] if scheme == "largest" else list(values)


def build_sign_tests(scheme: str, class_count: int) -> list[list[SignTest]]:
    """Return, for each of ``class_count`` classes, the tests that the compared values must all pass."""
    if scheme == "one-against-rest":
        return [[(j, sp.Gt if i == j else sp.Lt) for j in range(class_count)] for i in range(class_count)]
    pairs = list(enumerate(combinations(range(class_count), 2)))
    return [
        [(index, sp.Ge if i == pair[0] else sp.Lt) for index, pair in pairs if i in pair] for i in range(class_count)
    ]


def build_class_conditions(scheme: str, values: Sequence[sp.Expr], class_count: int) -> list[sp.Basic]:
    """Return, for each class, the inequalities under which it is selected."""
    compared = compute_compared_values(scheme, values)
    return [
        sp.And(*(relation(compared[index], 0) for index, relation in tests))
        for tests in build_sign_tests(scheme, class_count)
    ]


def select_class(tests: Sequence[Sequence[SignTest]], signs: Sequence[int | None]) -> int:
    """Return the first class that passes all its ``tests``, or the undecided index. A sign of None fails every test."""
    allowed = {sp.Gt: (1,), sp.Ge: (0, 1), sp.Lt: (-1,)}
    passing = (
        i
        for i, class_tests in enumerate(tests)
        if all(signs[index] in allowed[relation] for index, relation in class_tests)
    )
    return next(passing, len(tests))


def combine_sign_partitions(
    tests: Sequence[Sequence[SignTest]], signs: Sequence[Sequence[Partition]]
) -> Iterator[Partition]:
    """Yield the rule's partition for each consistent combination of the compared values' sign partitions."""
    for cases in product(*signs):
        if (condition := sp.And(*(case.condition for case in cases))) is not sp.false:
            partition = combine_partitions(
                cases, lambda sign_codes: select_class(tests, [(-1, 0, 1, None)[code] for code in sign_codes])
            )
            yield replace(partition, undecided=len(tests), condition=condition, touches=(), comparisons=())
