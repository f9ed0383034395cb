"""The shape of the boundary of a rule, a problem or a polynomial."""

from collections.abc import Iterable

import sympy as sp

from symrec.core.errors import ModelError, UnsupportedError
from symrec.core.order_validation import reject_unordered
from symrec.core.threads import precision_lock
from symrec.decision.problem import Name, Problem
from symrec.decision.quadrics.quadric import Quadric
from symrec.decision.quadrics.shape import Shape
from symrec.decision.rule import Rule
from symrec.decision.rules.bayes.rule import bayes_rule
from symrec.notation import expression
from symrec.symbolic.exact_numbers import make_symbol, to_exact


@precision_lock
def boundary_shape(
    subject: Rule | Problem | Quadric | str | sp.Expr,
    a: Name | None = None,
    b: Name | None = None,
    *,
    features: Iterable[str | sp.Symbol] | None = None,
) -> Shape:
    """Return the shape of the boundary between two decisions, or of the zero set of a polynomial.

    Parameters
    ----------
    subject
        A rule, a problem, or a polynomial of degree 1 or 2.
    a, b
        The two decisions. They can be left out if there are only two.
    features
        The variables of a polynomial; by default, all its symbols.

    Returns
    -------
    Shape
        The name, the canonical form, the centre and the axes of the surface.

    Raises
    ------
    SymrecError
        If the boundary is no hyperplane or quadric, or symbolic parameters leave its shape undetermined.

    Examples
    --------
    >>> boundary_shape("x1^2 + 4 x2^2 - 4")
    <Shape: an ellipse>
    >>> boundary_shape("x1^2 - x2", features=["x1", "x2", "x3"]).name
    'cylinder'
    """
    subject = bayes_rule(subject) if isinstance(subject, Problem) else subject
    conditions: tuple[sp.Basic, ...] = ()
    quadric: Quadric | None
    if isinstance(subject, Rule):
        if (a is None or b is None) and (len(subject.decisions) > 2 or (a, b) != (None, None)):
            raise ModelError("Name the two decisions whose boundary is meant: boundary_shape(rule, a, b).")
        a, b = subject.decisions if a is None or b is None else (a, b)
        conditions = subject.conditions
        quadric = subject.build_quadric(subject.get_decision_index(a), subject.get_decision_index(b))
        quadric = quadric or Quadric.from_expression(subject.decision_function(a, b), subject.variables)
    elif isinstance(subject, str | sp.Expr):
        formula = expression(subject) if isinstance(subject, str) else to_exact(subject)
        by_name = {free_symbol.name: free_symbol for free_symbol in formula.free_symbols}
        names = (
            sorted(by_name, key=lambda name: (len(name), name))
            if features is None
            else [*map(str, reject_unordered(features, "The features"))]
        )
        quadric = Quadric.from_expression(formula, [by_name.get(name, make_symbol(name)) for name in names or ["x"]])
    elif isinstance(subject, Quadric):
        quadric = subject
    else:
        raise ModelError(f"A shape belongs to a rule, a problem or a polynomial, not to a {type(subject).__name__}.")
    if quadric is None:
        raise UnsupportedError("This boundary is no hyperplane or quadric, so it has no name. Plot it to see it.")
    return Shape(quadric, conditions)
