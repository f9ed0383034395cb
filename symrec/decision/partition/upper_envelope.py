"""The upper envelope of several univariate scores: the intervals on which each score is the largest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from symrec.calculus.roots import Assumptions, find_term_sign_pattern
from symrec.calculus.roots.dominance import find_constant_sign
from symrec.decision.partition.analytic_intervals import AnalyticInterval, Pieces, split_at_breakpoints
from symrec.decision.partition.partition import Comparison, Partition

type Score = Mapping[int, sp.Expr]
"""A weighted sum of functions: the non-zero weights, by the function's index."""


class _EnvelopeSegment(NamedTuple):
    """The best decision from the end of the previous segment up to ``high``."""

    high: sp.Expr
    decision: int


def partition_by_largest_score(
    functions: Sequence[Pieces],
    scores: Sequence[Score],
    assumptions: Assumptions,
    value_at: Callable[[int, sp.Expr], sp.Expr] | None = None,
) -> Partition:
    """Partition the line by the largest of ``scores``. Ties go to the earlier score.

    Points outside the domains of all ``functions`` are undecided. ``value_at(function, point)`` evaluates a function at
    its discontinuities.
    """
    if len(functions) > 2:
        assumptions.forbid_crossing_order_cases()
    builder = _EnvelopeBuilder(scores, assumptions)
    undecided = len(scores)
    segments: list[_EnvelopeSegment] = []
    breakpoints = set()
    for interval in split_at_breakpoints(functions, assumptions):
        for segment in (
            builder.compute_envelope(interval) if interval.terms else [_EnvelopeSegment(interval.high, undecided)]
        ):
            _append_segment(segments, segment)
        breakpoints.add(interval.high)

    def decide(point: sp.Expr, left: int, right: int) -> int:
        first, second = sorted((left, right))
        if point not in breakpoints or second == undecided or value_at is None:
            return first
        score_difference = sp.Add(
            *(weight * value_at(i, point) for i, weight in _subtract_scores(scores[second], scores[first]).items())
        )
        if score_difference.has(sp.nan, sp.zoo, sp.Piecewise):
            return first
        return second if assumptions.get_known_sign(score_difference) == 1 else first

    points, between = tuple(segment.high for segment in segments[:-1]), tuple(segment.decision for segment in segments)
    partition = Partition(points, between, tuple(map(decide, points, between, between[1:], strict=False)), undecided)
    return replace(
        partition,
        doubts=(*builder.unproved_intervals, *assumptions.unresolved_intervals),
        touches=tuple(dict.fromkeys(_find_tangent_points(partition, builder.comparisons, assumptions))),
        comparisons=builder.comparisons,
    )


class _EnvelopeBuilder:
    """Computes the upper envelope of k scores by divide and conquer, in about k log k comparisons."""

    def __init__(self, scores: Sequence[Score], assumptions: Assumptions) -> None:
        self._scores = scores
        self._assumptions = assumptions
        self.comparisons: list[Comparison] = []
        self.unproved_intervals: list[tuple[sp.Expr, sp.Expr]] = []

    def compute_envelope(self, interval: AnalyticInterval) -> list[_EnvelopeSegment]:
        by_score: dict[frozenset[tuple[int, sp.Expr]], int] = {}
        for decision, score in enumerate(self._scores):
            by_score.setdefault(frozenset(item for item in score.items() if item[0] in interval.terms), decision)
        return self._merge_envelopes(list(by_score.values()), interval)

    def _merge_envelopes(self, decisions: Sequence[int], interval: AnalyticInterval) -> list[_EnvelopeSegment]:
        if len(decisions) == 1:
            return [_EnvelopeSegment(interval.high, decisions[0])]
        half = len(decisions) // 2
        earlier, later = (
            self._merge_envelopes(decisions[:half], interval),
            self._merge_envelopes(decisions[half:], interval),
        )
        merged: list[_EnvelopeSegment] = []
        low = interval.low
        while earlier and later:
            order = self._assumptions.compare_values(earlier[0].high, later[0].high)
            high = later[0].high if order > 0 else earlier[0].high
            for segment in self._compare_score_pair(earlier[0].decision, later[0].decision, low, high, interval):
                _append_segment(merged, segment)
            earlier, later, low = earlier[order <= 0 :], later[order >= 0 :], high
        return merged

    def _compare_score_pair(
        self, first: int, second: int, low: sp.Expr, high: sp.Expr, interval: AnalyticInterval
    ) -> Iterator[_EnvelopeSegment]:
        weights = _subtract_scores(self._scores[first], self._scores[second])
        terms = [term.scale_coefficient(weight) for i, weight in weights.items() for term in interval.terms.get(i, ())]
        if len(self._scores) > 2 and (constant_sign := find_constant_sign(terms, low, high)):
            yield _EnvelopeSegment(high, first if constant_sign > 0 else second)
            return
        signs = find_term_sign_pattern(terms, low, high, self._assumptions)
        self.comparisons.append(Comparison(first, second, low, high, signs))
        # An interval of unproved sign takes the adjacent decision, so that no spurious boundary is added.
        current_sign = next((current_sign for current_sign in signs.signs if current_sign is not None), 0)
        for start, stop, proved_sign in signs.iterate_intervals(low, high):
            if proved_sign is None:
                self.unproved_intervals.append((start, stop))
            current_sign = current_sign if proved_sign is None else proved_sign
            yield _EnvelopeSegment(stop, first if current_sign >= 0 else second)


def _append_segment(segments: list[_EnvelopeSegment], segment: _EnvelopeSegment) -> None:
    if segments and segments[-1].decision == segment.decision:
        segments.pop()
    segments.append(segment)


def _subtract_scores(score: Score, other: Score) -> Score:
    difference = {i: score.get(i, sp.S.Zero) - other.get(i, sp.S.Zero) for i in (*score, *other)}
    return {i: weight for i, weight in difference.items() if weight != 0}


def _find_tangent_points(
    partition: Partition, comparisons: Sequence[Comparison], assumptions: Assumptions
) -> Iterator[sp.Expr]:
    """Yield the points at which two scores are equal without crossing, inside the region of one of them."""
    for first, second, _, _, signs in comparisons:
        for point, left_sign, right_sign in zip(signs.points, signs.signs, signs.signs[1:], strict=False):
            if left_sign and left_sign == right_sign:
                for low, high, decision in partition.iterate_segments():
                    if decision in (first, second) and assumptions.compare_values(
                        low, point
                    ) < 0 < assumptions.compare_values(high, point):
                        yield point
