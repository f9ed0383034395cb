"""The interfaces through which symrec's own SymPy classes supply their numerical values."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import sympy as sp

type Ball = Any
"""An ``arb``, or an ``arb_series`` for derivatives, or an ``acb`` for integration."""

type CompiledExpression = Callable[[Sequence[Ball]], Ball]
"""A function of the tuple of variable values."""

type BallCompiler = Callable[[sp.Basic], CompiledExpression]
"""A function that compiles any subexpression."""


class BallEvaluable:
    """A mixin for a SymPy class that evaluates itself in ball arithmetic. Only ``ball_function`` is required."""

    __slots__ = ()

    is_certified = True
    """Whether the ball is proved to contain the value."""

    def ball_function(self, compile: BallCompiler) -> CompiledExpression:
        """Return the function that encloses the value."""
        raise NotImplementedError

    def log_ball_function(self, compile: BallCompiler) -> CompiledExpression | None:
        """Return a function that encloses the logarithm more tightly than the logarithm of the ball does, or None."""
        return None

    @property
    def bracket(self) -> tuple[sp.Expr, sp.Expr] | None:
        """The endpoints of an open interval that is known to contain the value, or None."""
        return None

    @property
    def bases(self) -> Sequence[sp.Expr] | None:
        """Expressions whose positivity implies that the value is positive, or None."""
        return None


@runtime_checkable
class ArrayEvaluable(Protocol):
    """A SymPy function class that supplies its own implementation on arrays."""

    @property
    def array_function(self) -> str | Callable[..., Any]:
        """A function of one array per argument, or the name of a tape instruction."""
        ...
