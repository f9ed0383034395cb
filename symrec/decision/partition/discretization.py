"""Conversion of a partition of the reals to a partition of the integers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cmp_to_key

import sympy as sp

from symrec.decision.partition.partition import Partition
from symrec.decision.partition.regions import find_first_integer
from symrec.symbolic.signs import compare_numbers


def restrict_to_integers(partition: Partition, decide_at: Callable[[sp.Expr], int]) -> Partition:
    """Return ``partition`` without the intervals that contain no integer. ``decide_at`` resolves ties at integers."""
    if any(point.free_symbols for point in partition.points):
        return replace(partition, on_integers=True)
    starts, decisions = [-sp.oo], [partition.between[0]]
    crossings: dict[sp.Expr, list[sp.Expr]] = {}

    def start_segment(start: sp.Expr, decision: int) -> None:
        if start == starts[-1]:
            del starts[-1], decisions[-1]
        if decision != decisions[-1]:
            starts.append(start)
            decisions.append(decision)

    decision_after = dict(zip(partition.points, partition.between[1:], strict=True))
    for point in partition.touches:
        decision_after[point] = partition.between[
            sum(compare_numbers(boundary, point) < 0 for boundary in partition.points)
        ]
    for point in sorted(decision_after, key=cmp_to_key(compare_numbers)):
        ceiling, next_integer = find_first_integer(point, True), find_first_integer(point, False)
        if ceiling != next_integer:
            start_segment(ceiling, decide_at(ceiling))
            crossings.setdefault(ceiling, []).append(ceiling)
        start_segment(next_integer, decision_after[point])
        crossings.setdefault(next_integer, []).append(point if ceiling == next_integer else ceiling)

    points, at = [], []
    for start, left, right in zip(starts[1:], decisions, decisions[1:], strict=False):
        # The real crossing is the boundary, unless several lie between the same two integers or it is a tangent point.
        point = crossings[start][0]
        if len(crossings[start]) > 1 or point in partition.touches:
            point = start - sp.S.Half
        points.append(point)
        at.append(right if point == start else left)
    unproved_intervals = tuple(
        unproved_interval
        for unproved_interval in partition.doubts
        if compare_numbers(find_first_integer(unproved_interval[0], True), unproved_interval[1]) <= 0
    )
    return replace(
        partition,
        points=tuple(points),
        between=tuple(decisions),
        at=tuple(at),
        on_integers=True,
        doubts=unproved_intervals,
        touches=(),
    )
