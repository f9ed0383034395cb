"""Numbers that are defined implicitly by an equation and evaluate to arbitrary precision."""

from functools import lru_cache, partial
from typing import Any

import sympy as sp
from flint import arb
from mpmath import libmp

from symrec.calculus.roots.isolation import Bracket, find_simplest_rational, isolate_zeros
from symrec.calculus.roots.secant import narrow_bracket
from symrec.calculus.roots.term_sum import TermSum
from symrec.calculus.roots.terms import combine_like_terms, split_terms
from symrec.core.errors import UnsupportedError
from symrec.core.threads import lazy
from symrec.symbolic.assumptions import Assumptions
from symrec.symbolic.balls.evaluation import (
    CompiledExpression,
    compile_ball_function,
    enclose_number,
    get_exact_midpoint,
    refine_enclosure,
    working_precision,
)
from symrec.symbolic.estimate import to_sympy_float
from symrec.symbolic.exact_numbers import T
from symrec.symbolic.interfaces import BallCompiler, BallEvaluable
from symrec.symbolic.signs import compute_sign
from symrec.symbolic.substitution import substitute_unevaluated

_MAX_RATIONAL_ROOT_DENOMINATOR = 10**5


class ImplicitNumber(BallEvaluable, sp.Expr):
    """A real SymPy number whose value is defined by ``compute_enclosure``."""

    is_real = True
    is_commutative = True

    def compute_enclosure(self) -> arb:
        """Return a ball that contains the number, at the current precision."""
        raise NotImplementedError

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def ball_function(self, _: BallCompiler) -> CompiledExpression:
        if self.free_symbols:
            raise UnsupportedError(f"{self} has no value until its parameters have numbers.")
        return lambda _: self.compute_enclosure()

    def _eval_evalf(self, bits: int) -> sp.Float | None:
        if self.free_symbols:
            return None
        digits = libmp.prec_to_dps(bits) + 3
        return to_sympy_float(refine_enclosure(lambda: enclose_number(self), digits), digits)

    def _sympystr(self, printer: Any) -> str:
        return f"Root({libmp.to_str(self.evalf(12)._mpf_, 12)}…)"

    def _latex(self, printer: Any) -> str:
        is_nested = printer._print_level > 1
        text = printer._print(value := self.evalf(12)) + r"\ldots"
        # SymPy's printer does not know the sign, and would print a product that looks like a difference.
        return f"({text})" if is_nested and value < 0 else text

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr | None:
        return None if symbol in self.free_symbols else sp.S.Zero

    def _eval_simplify(self, **_: Any) -> sp.Expr:
        return self

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Expr | None:
        return None if self.free_symbols & old.free_symbols else self

    def doit(self, **_: Any) -> sp.Expr:
        return self


class Root(ImplicitNumber):
    """The unique point between ``low`` and ``high`` at which ``formula`` changes sign.

    >>> Root(sp.cos(T) - T, 0, 1).evalf(30)
    0.739085133215160641655312087674
    """

    _display_variable = sp.Symbol("z", real=True)

    def __new__(cls, formula: sp.Expr, low: Any, high: Any) -> Root:
        if not isinstance(formula, sp.Lambda):
            formula = _to_lambda(formula)
        return super().__new__(cls, formula, sp.S(low), sp.S(high))

    @staticmethod
    def from_bracket(term_sum: TermSum, bracket: Bracket) -> sp.Expr:
        """Return the zero of ``term_sum`` in ``bracket``: a rational if it provably is one, or else a ``Root``."""
        refiner = _BracketRefiner(term_sum, bracket)
        with working_precision(64):
            refiner.compute_enclosure()
        refined_low, refined_high = get_exact_midpoint(refiner.bracket.low), get_exact_midpoint(refiner.bracket.high)
        rational_candidate = find_simplest_rational(refined_low, refined_high)
        with working_precision(256):
            may_be_rational = rational_candidate.q < _MAX_RATIONAL_ROOT_DENOMINATOR and term_sum.evaluate_scaled(
                enclose_number(rational_candidate)
            ).contains(0)
        if may_be_rational:
            value = substitute_unevaluated(term_sum.formula, {T: rational_candidate})
            if not value.has(sp.nan, sp.zoo) and compute_sign(value) == 0:
                return rational_candidate
        low, high = get_exact_midpoint(bracket.low), get_exact_midpoint(bracket.high)
        root = Root(
            term_sum.formula,
            find_simplest_rational(low, (low + refined_low) / 2),
            find_simplest_rational((refined_high + high) / 2, high),
        )
        root.__dict__["_search"] = refiner
        return root

    @property
    def formula(self) -> sp.Expr:
        """The formula in ``T``."""
        return _rename_symbol(self.args[0].expr, self.args[0].variables[0], T)

    @property
    def bracket(self) -> tuple[sp.Expr, sp.Expr]:
        """The open interval that contains the root."""
        return self.args[1], self.args[2]

    @lazy
    def free_symbols(self) -> set[sp.Symbol]:
        return set() if "_search" in self.__dict__ else set().union(*(part.free_symbols for part in self.args))

    @lazy
    def _search(self) -> Any:
        if not self._has_real_bracket():
            return None
        assumptions = Assumptions()
        term_sum = TermSum(combine_like_terms(split_terms(self.formula, *self.bracket, assumptions), assumptions))
        zeros, signs = isolate_zeros(term_sum, *self.bracket)
        sign_changes = [zero for zero, a, b in zip(zeros, signs, signs[1:], strict=False) if a and b and a != b]
        if len(sign_changes) != 1:
            return None
        return _BracketRefiner(term_sum, sign_changes[0]) if isinstance(sign_changes[0], Bracket) else sign_changes[0]

    def _has_real_bracket(self) -> bool:
        """Return whether the bracket is nonempty and in the domain. Parameter values from another case can invalidate
        it.
        """
        low, high = self.bracket
        if low is -sp.oo or high is sp.oo:
            return True
        if self.has(sp.nan, sp.zoo) or compute_sign(high - low) != 1:
            return False
        function = compile_ball_function(self.formula, [T])

        def evaluate_at(point: sp.Expr) -> arb:
            return function(enclose_number(point))

        interior_points = (low + (high - low) * sp.Rational(part, 10**9) for part in (1, 10**9 - 1))
        return all(refine_enclosure(partial(evaluate_at, point), 1).is_finite() for point in interior_points)

    def _eval_evalf(self, bits: int) -> sp.Float | None:
        return sp.nan if self.is_unresolvable else super()._eval_evalf(bits)

    @property
    def is_unresolvable(self) -> bool:
        """Whether the root is numeric but no unique sign change can be isolated, as within 1e-1800 of an endpoint."""
        return not self.free_symbols and self._search is None

    def compute_enclosure(self) -> arb:
        if self.is_unresolvable:
            raise UnsupportedError(
                f"{self.args[0](self._display_variable)} does not provably change sign once in {self.bracket}."
            )
        return (
            self._search.compute_enclosure()
            if isinstance(self._search, _BracketRefiner)
            else enclose_number(self._search)
        )

    def __getstate__(self) -> None:
        return None

    def _sympystr(self, printer: Any) -> str:
        if not (self.free_symbols or self.is_unresolvable):
            return super()._sympystr(printer)
        formula = self.args[0](self._display_variable)
        return f"Root({', '.join(printer._print(part) for part in (formula, *self.bracket))})"

    def _latex(self, printer: Any) -> str:
        if not self.free_symbols:
            return super()._latex(printer)
        formula, low, high = (printer._print(part) for part in (self.args[0](self._display_variable), *self.bracket))
        return rf"\operatorname{{root}}_{{{low} < z < {high}}}\left({formula}\right)"


@lru_cache(maxsize=64)
def _to_lambda(formula: sp.Expr) -> sp.Lambda:
    # A separate bound variable is unaffected by substitutions for T in an enclosing formula.
    variable = sp.Symbol("_z", real=True)
    return sp.Basic.__new__(sp.Lambda, sp.Tuple(variable), _rename_symbol(formula, T, variable))


def _rename_symbol(formula: sp.Basic, old: sp.Symbol, new: sp.Symbol) -> sp.Basic:
    """Replace the symbol ``old`` with ``new`` without triggering SymPy's evaluation, which a renaming does not need."""
    if formula == old:
        return new
    if not formula.has(old):
        return formula
    if isinstance(formula, sp.Add | sp.Mul | sp.Pow | sp.exp):
        return formula.func(*(_rename_symbol(part, old, new) for part in formula.args), evaluate=False)
    return formula.xreplace({old: new})


class _BracketRefiner:
    """Caches the narrowest bracket, so that a request for more digits continues from it."""

    def __init__(self, term_sum: TermSum, bracket: Bracket) -> None:
        self._term_sum = term_sum
        self.bracket = bracket

    def compute_enclosure(self) -> arb:
        dominant_index = self._term_sum.find_dominant_term(self.bracket.low)
        self.bracket = narrow_bracket(lambda x: self._term_sum.evaluate_scaled(x, dominant_index), self.bracket)
        return self.bracket.low.union(self.bracket.high)
