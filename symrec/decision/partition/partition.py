"""The partition of the real line among the decisions of a rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import sympy as sp

from symrec.calculus.roots.sign_pattern import SignPattern


class Segment(NamedTuple):
    """An open interval with one decision."""

    low: sp.Expr
    high: sp.Expr
    decision: int


class Comparison(NamedTuple):
    """The sign of the score of decision ``first`` minus that of ``second`` on the interval (``low``, ``high``)."""

    first: int
    second: int
    low: sp.Expr
    high: sp.Expr
    signs: SignPattern


@dataclass(frozen=True)
class Partition:
    """The decision at every point of the real line, as an index into a rule's decisions."""

    points: tuple[sp.Expr, ...]
    """The finite points at which the decision changes, ascending. They include the endpoints of the supports."""
    between: tuple[int, ...]
    """The decision before the first point, between each two, and after the last."""
    at: tuple[int, ...]
    """The decision at each point."""
    undecided: int
    """The index that means no decision: the number of decisions."""
    on_integers: bool = False
    """Whether only the integers are decided, and everything between them is undecided."""
    doubts: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    """Intervals on which the decision could not be proved."""
    touches: tuple[sp.Expr, ...] = ()
    """Tangent points: another decision ties there with the surrounding one, without a crossing."""
    condition: sp.Basic = sp.true
    """The condition on the symbolic parameters under which this partition holds."""
    comparisons: Sequence[Comparison] = field(default=(), compare=False, repr=False)
    """The comparisons that produced the points, for the derivation steps."""

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "comparisons": ()}

    def relabel_decisions(self, decisions: Sequence[int]) -> Partition:
        """Return a copy in which each decision j is replaced by ``decisions[j]``."""
        renamed = [c._replace(first=decisions[c.first], second=decisions[c.second]) for c in self.comparisons]
        between, at = (tuple(decisions[j] for j in group) for group in (self.between, self.at))
        return replace(self, between=between, at=at, comparisons=renamed)

    def iterate_segments(self) -> Iterator[Segment]:
        """Return an iterator over the open intervals, in ascending order."""
        endpoints = (-sp.oo, *self.points, sp.oo)
        return map(Segment, endpoints, endpoints[1:], self.between, strict=False)

    @property
    def boundaries(self) -> tuple[sp.Expr, ...]:
        """The points, excluding the outer endpoints of the supports."""
        first = 1 if self.between[0] == self.undecided else 0
        last = len(self.points) - (1 if self.between[-1] == self.undecided else 0)
        return self.points[first:last]
