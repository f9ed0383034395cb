"""Evaluation of formulas in ball arithmetic, and the precision required to distinguish two formulas."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Self

import sympy as sp
from flint import arb
from sympy.functions.elementary.piecewise import ExprCondPair

from symrec.core.errors import LimitError
from symrec.notation.function_registry import Logistic, NormalCdf, NormalTail
from symrec.notation.literals import DecimalLiteral
from symrec.symbolic.balls.evaluation import compile_ball_function, enclose_number, working_precision
from symrec.symbolic.interfaces import BallCompiler, BallEvaluable, CompiledExpression

type Point = tuple[Any, ...]
"""A float or a ball for each symbol."""

INITIAL_BITS = 128
MAX_BITS = 12_000
_SATURATING = (sp.erf, sp.erfc, sp.tanh, NormalCdf, NormalTail, Logistic)


class Approximate(BallEvaluable, sp.AtomicExpr):
    """A number in a reference that is known only to within ``radius``."""

    is_commutative = True
    centre: sp.Rational
    radius: sp.Rational

    def __new__(cls, centre: sp.Rational, radius: sp.Rational) -> Self:
        self = super().__new__(cls)
        self.centre, self.radius = centre, radius
        return self

    def __getnewargs__(self) -> tuple[sp.Rational, sp.Rational]:
        return self.centre, self.radius

    _hashable_content = __getnewargs__

    def _sympystr(self, printer: object) -> str:
        return str(self.centre.evalf(12))

    def ball_function(self, compile: BallCompiler) -> CompiledExpression:
        """Return a function that evaluates to the ball with this centre and radius."""
        return lambda _: enclose_number(self.centre) + arb(0, enclose_number(self.radius).upper())


def iterate_subexpressions(formula: sp.Basic) -> Iterator[sp.Basic]:
    """Yield ``formula`` and its subexpressions. Numbers with a custom enclosure, such as roots, are leaves."""
    yield formula
    if isinstance(formula, sp.Function) or not isinstance(formula, (BallEvaluable, sp.CRootOf)):
        for part in formula.args:
            yield from iterate_subexpressions(part)


def is_polynomial(formula: sp.Expr) -> bool:
    """Return whether the symbols of ``formula`` occur only in sums, products and integer powers."""
    varying = (part for part in iterate_subexpressions(formula) if part.args and part.free_symbols)
    return all(part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer) for part in varying)


def compute_degree_bound(formula: sp.Basic) -> int:
    """Return an upper bound on the degree of ``formula`` in its non-polynomial subexpressions and symbols."""
    if formula.is_Pow and formula.exp.is_Integer:
        return abs(formula.exp.p) * compute_degree_bound(formula.base)
    if formula.is_Add or formula.is_Mul:
        return (sum if formula.is_Mul else max)(map(compute_degree_bound, formula.args))
    return int(not formula.is_Rational)


class BallFunction:
    """A formula compiled to a ball function of a point and, optionally, of the unrounded values of its decimals."""

    def __init__(self, formula: sp.Expr, symbols: Sequence[sp.Symbol]) -> None:
        self.formula, self.symbols = formula, tuple(symbols)
        self.subexpressions = list(dict.fromkeys(iterate_subexpressions(formula)))
        self.decimals = tuple(part for part in self.subexpressions if isinstance(part, DecimalLiteral))
        self.is_approximate = any(isinstance(part, Approximate) for part in self.subexpressions)
        self._literal_function = compile_ball_function(formula, self.symbols)
        self._parametric_function: Callable[..., arb] | None = None

    @staticmethod
    @lru_cache(maxsize=512)
    def from_formula(formula: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> BallFunction:
        """Return a cached instance for ``formula`` and ``symbols``."""
        return BallFunction(formula, symbols)

    def compute_required_precision(self) -> int:
        """Return a precision in bits that resolves every term of this formula."""
        bits = compute_comparison_precision(
            self, self, [(value,) * len(self.symbols) for value in (0.7, 31.0, -31.0, 1100.0)]
        )
        if bits > MAX_BITS:
            raise LimitError("The answer has parts too large or too small to be compared.")
        return bits

    def __call__(self, point: Point, decimals: Sequence[arb] | None = None) -> arb:
        if decimals is None:
            return self._literal_function(*map(arb, point))
        self._parametric_function = self._parametric_function or compile_ball_function(
            self.formula, (*self.symbols, *self.decimals)
        )
        return self._parametric_function(*map(arb, point), *decimals)


def generate_exact_part_removals(function: BallFunction, point: Point) -> Iterator[sp.Expr]:
    """Yield the formula without each exact term or factor whose effect at ``point`` is within rounding error."""
    literal_value = function(point)
    decimal_balls = [arb(enclose_number(d.value), 5 * enclose_number(d.last_digit_unit)) for d in function.decimals]
    rounding_enclosure = function(point, decimal_balls)
    for part in function.subexpressions:
        if not (part.is_Add or part.is_Mul) or not part.has(DecimalLiteral):
            continue
        exact = [operand for operand in part.args if not operand.has(DecimalLiteral)]
        for removed in dict.fromkeys([*((operand,) for operand in exact), tuple(exact)] if exact else []):
            remainder = part.func(*(operand for operand in part.args if operand not in removed), evaluate=False)
            reduced_formula = _replace_unevaluated(function.formula, part, remainder)
            value = compile_ball_function(reduced_formula, function.symbols)(*map(arb, point))
            if value.is_finite() and rounding_enclosure.overlaps(value) and not value.overlaps(literal_value):
                yield reduced_formula


class _RealPower(BallEvaluable, sp.Function):
    """A power that also has a value for a negative base, where its exponent evaluates to an exact integer."""

    def ball_function(self, compile: BallCompiler) -> CompiledExpression:
        base, exponent = map(compile, self.args)
        return lambda values: base(values) ** exponent(values)


def extend_to_negative_bases(function: BallFunction) -> BallFunction:
    """Return ``function`` with ``_RealPower`` for each power whose exponent has symbols."""
    formula = function.formula
    while power := next(
        (part for part in iterate_subexpressions(formula) if part.is_Pow and part.exp.free_symbols), None
    ):
        formula = _replace_unevaluated(formula, power, _RealPower(*power.args))
    return BallFunction(formula, function.symbols)


def _replace_unevaluated(formula: sp.Basic, old: sp.Basic, new: sp.Basic) -> sp.Basic:
    """Replace ``old`` by ``new`` in ``formula`` without triggering SymPy's automatic evaluation."""
    if formula == old or not formula.has(old):
        return new if formula == old else formula
    parts = [_replace_unevaluated(part, old, new) for part in formula.args]
    return formula.func(*parts) if isinstance(formula, ExprCondPair) else formula.func(*parts, evaluate=False)


def compute_comparison_precision(answer: BallFunction, reference: BallFunction, points: Sequence[Point]) -> int:
    """Return a precision in bits that resolves every term of ``answer`` and ``reference``.

    Formulas that agree at this precision are treated as equal. It grows with the digit count of the answer and with the
    dynamic range of both formulas, so that an added ``erfc(40)`` or ``10^-500`` is detected.
    """
    literals = (part.value if isinstance(part, DecimalLiteral) else part for part in answer.subexpressions)
    literal_bits = sum(part.p.bit_length() + part.q.bit_length() for part in literals if part.is_Rational)
    with working_precision(64):
        range_bits = max(_compute_dynamic_range_bits(function, points) for function in (answer, reference))
    return 64 * math.ceil((256 + 2 * literal_bits + 2 * min(range_bits, MAX_BITS)) / 64)


def _compute_dynamic_range_bits(function: BallFunction, points: Sequence[Point]) -> float:
    outer = set(iterate_outer_factors(function.formula))
    max_bits = 0.0
    for part in function.subexpressions:
        if not isinstance(part, sp.Expr) or part.is_Atom or (part in outer and not isinstance(part, _SATURATING)):
            continue
        min_bits = math.inf
        for point in points if part.free_symbols else points[:1]:
            min_bits = min(min_bits, _compute_magnitude_bits(part, function.symbols, point, part in outer))
            if min_bits < 64:
                break
        max_bits = max(max_bits, min_bits)
    return max_bits


def iterate_outer_factors(formula: sp.Expr) -> Iterator[sp.Expr]:
    """Yield ``formula`` and its top-level factors, whose magnitude cannot mask a relative difference."""
    yield formula
    if formula.is_Mul:
        for factor in formula.args:
            yield from iterate_outer_factors(factor)


def _compute_magnitude_bits(part: sp.Expr, symbols: Sequence[sp.Symbol], point: Point, is_outer: bool) -> float:
    """Return the distance in bits between ``part`` and 1, or between a saturating function and its limit."""
    balls = tuple(map(arb, point))
    value = compile_ball_function(part, symbols)(*balls)
    if not value.is_finite() or value.is_zero():
        return 0
    log2_magnitude = float(abs(value).upper().log()) / math.log(2)
    if isinstance(part, _SATURATING) and log2_magnitude > -2:
        argument = float(abs(compile_ball_function(part.args[0], symbols)(*balls)).upper())
        return 3 * argument if isinstance(part, sp.tanh | Logistic) else 1.5 * argument * argument
    return 0 if is_outer else abs(log2_magnitude)
