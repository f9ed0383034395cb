"""Nearest-neighbour voting, and the partition that it induces on the real line."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cmp_to_key
from heapq import merge
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import sympy as sp

from symrec.decision.partition.partition import Partition
from symrec.symbolic.exact_numbers import to_exact
from symrec.symbolic.signs import compare_numbers


def count_votes(ranked: Iterable[tuple[Any, Counter[int]]], neighbours: int) -> dict[int, Fraction]:
    """Return the votes by class index. ``ranked`` holds pairs of a distance and the class counts at it, nearest first.

    All samples tied at the last distance share the remaining votes.
    """
    votes: dict[int, Fraction] = {}
    remaining = neighbours
    for _, group in groupby(ranked, key=itemgetter(0)):
        tied = sum((counts for _, counts in group), Counter[int]())
        vote_fraction = min(Fraction(remaining, tied.total()), Fraction(1))
        votes |= {class_index: votes.get(class_index, 0) + vote_fraction * count for class_index, count in tied.items()}
        if (remaining := remaining - tied.total()) <= 0:
            break
    return votes


def find_majority_class(votes: Mapping[int, Fraction]) -> int:
    """Return the index of the class with the most votes. Ties go to the lowest index."""
    return min(votes, key=lambda class_index: (-votes[class_index], class_index))


def partition_by_neighbours(
    coordinates: Sequence[sp.Expr], class_indices: Sequence[int], neighbours: int, undecided: int
) -> Partition:
    """Return the exact partition of a univariate nearest-neighbour rule.

    The q nearest of the sorted ``coordinates`` are consecutive, and change only halfway between ``z[i]`` and ``z[i +
    q]``.
    """
    is_rational = all(raw_coordinate.is_Rational for raw_coordinate in coordinates)
    key: Any = (lambda number: number) if is_rational else cmp_to_key(compare_numbers)
    numbers = (
        [Fraction(raw_coordinate.p, raw_coordinate.q) for raw_coordinate in coordinates] if is_rational else coordinates
    )
    sorted_pairs = sorted(zip(numbers, class_indices, strict=True), key=lambda pair: (key(pair[0]), pair[1]))
    z = [coordinate for coordinate, _ in sorted_pairs]
    groups = [list(group) for _, group in groupby(sorted_pairs, key=lambda pair: key(pair[0]))]
    distinct, counts = [group[0][0] for group in groups], [Counter(map(itemgetter(1), group)) for group in groups]
    midpoints = [(low + high) / 2 for low, high in zip(z, z[neighbours:], strict=False)]
    cuts = midpoints[:1] + [high for low, high in pairwise(midpoints) if key(low) < key(high)]

    def decide(x: Any) -> int:
        right = bisect_left(distinct, key(x), key=key)
        left_neighbours = ((key(x - distinct[index]), counts[index]) for index in reversed(range(right)))
        right_neighbours = ((key(distinct[index] - x), counts[index]) for index in range(right, len(distinct)))
        return find_majority_class(count_votes(merge(left_neighbours, right_neighbours, key=itemgetter(0)), neighbours))

    endpoints = [z[0] - 2, *cuts, z[-1] + 2]
    between = [decide((low + high) / 2) for low, high in pairwise(endpoints)]
    at = [decide(cut) for cut in cuts]
    boundary_indices = [index for index in range(len(cuts)) if not between[index] == at[index] == between[index + 1]]
    return Partition(
        points=tuple(to_exact(cuts[index]) for index in boundary_indices),
        between=(between[0], *(between[index + 1] for index in boundary_indices)),
        at=tuple(at[index] for index in boundary_indices),
        undecided=undecided,
    )
