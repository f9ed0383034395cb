"""Interval bounds of SymPy expressions in two variables over rectangular cells."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy import special

from symrec.program.float_constants import round_to_float
from symrec.risk.methods.bivariate import interval_arithmetic as iv
from symrec.risk.methods.bivariate.interval_arithmetic import CENTRE, DX, GRADIENT, VALUE, VALUES

X, Y = sp.Dummy("x", real=True), sp.Dummy("y", real=True)
_MAX_ARGUMENT_WIDTH = 4
"""The width of an argument, or the ratio of its bounds, up to which a nonlinear function counts as resolved."""
_UNBOUNDED = np.array([-np.inf, np.inf])[:, None, None]

_SIGMOIDS: dict[type, tuple[Callable[..., np.ndarray], Callable[..., np.ndarray]]] = {
    sp.tanh: (np.tanh, lambda t: np.cosh(t) ** -2),
    sp.atan: (np.arctan, lambda t: 1 / (1 + t * t)),
    sp.asinh: (np.arcsinh, lambda t: 1 / np.hypot(1, t)),
    sp.erf: (special.erf, lambda t: 2 / math.sqrt(math.pi) * np.exp(-t * t)),
}
"""Increasing functions, each with its derivative, which decreases with the absolute value of the argument."""
_STEPS = {sp.sign: np.sign, sp.floor: np.floor, sp.ceiling: np.ceil}
_REWRITES: dict[type, Callable[..., sp.Expr]] = {
    sp.tan: lambda t: sp.sin(t) / sp.cos(t),
    sp.sinh: lambda t: (sp.exp(t) - sp.exp(-t)) / 2,
    sp.cosh: lambda t: (sp.exp(t) + sp.exp(-t)) / 2,
    sp.erfc: lambda t: 1 - sp.erf(t),
}

_to_float = lru_cache(maxsize=4096)(round_to_float)


class NoEnclosureError(Exception):
    """An expression contains a function that has no interval extension here."""


class LogAbs(sp.Function):
    """``ln|t|`` for a factor t of a density. A sum of exponentials is enclosed without underflow."""


class LogQuotient(sp.Function):
    """``ln(a/b)`` for positive a and b, from the arguments a, b and the simplified ``a - b``."""


class Enclosure(NamedTuple):
    """The bounds of an expression, with a flag of each kind for each cell."""

    bounds: np.ndarray
    is_irregular: Any = False
    """Whether a kink, a singularity or a peak much narrower than the cell may lie between two vertical lines."""
    may_be_undefined: Any = False
    is_undefined: Any = False


def split_logarithm(product: sp.Expr) -> Iterator[tuple[float, sp.Expr]]:
    """Yield ``ln|product|`` as pairs of a coefficient and a term. Equal factors of two densities give equal terms."""
    for factor in sp.Mul.make_args(product):
        if not factor.free_symbols:
            yield round_to_float(sp.log(abs(factor), evaluate=False)), sp.S.One
        elif isinstance(factor, sp.exp):
            for term in sp.Add.make_args(factor.args[0]):
                coefficient, variable_factor = term.as_independent(X, Y, as_Add=False)
                yield _to_float(coefficient), variable_factor
        elif factor.is_Pow and not factor.exp.free_symbols:
            yield from ((_to_float(factor.exp) * weight, term) for weight, term in split_logarithm(factor.base))
        else:
            yield 1.0, LogAbs(factor)


@lru_cache(maxsize=4096)
def _split_summands(total: sp.Expr) -> list[list[tuple[float, sp.Expr]]] | None:
    """Return the logarithm of each summand if all are non-negative and one has an exponential factor, and otherwise
    None.
    """
    if total.is_Add and total.has(sp.exp) and all(term.is_nonnegative for term in total.args):
        return [list(split_logarithm(term)) for term in total.args]
    return None


class IntervalEvaluator:
    """Encloses expressions in ``X`` and ``Y``. ``cells`` is an interval with a row for x and a row for y."""

    def __init__(self, cells: np.ndarray) -> None:
        self.radii = (cells[1] - cells[0]) / 2
        self._cache: dict[sp.Expr, Enclosure] = {}
        for axis, variable in enumerate((X, Y)):
            bounds = self._build_constant(0)
            bounds[:, VALUE], bounds[:, CENTRE], bounds[:, DX + axis] = cells[:, axis], cells[:, axis].mean(axis=0), 1
            self._cache[variable] = Enclosure(bounds)

    def enclose(self, expression: sp.Expr) -> Enclosure:
        """Return bounds that are valid on the part of each cell where ``expression`` is defined."""
        if expression not in self._cache:
            enclosure = self._evaluate(expression)
            iv.widen_nan(enclosure.bounds)
            enclosure.bounds[:, CENTRE] = np.where(
                enclosure.may_be_undefined, _UNBOUNDED[:, 0], enclosure.bounds[:, CENTRE]
            )
            iv.tighten_range(enclosure.bounds, self.radii)
            self._cache[expression] = enclosure
        return self._cache[expression]

    def _build_constant(self, value: float) -> np.ndarray:
        bounds = np.zeros((2, 4, self.radii.shape[1]))
        bounds[:, VALUES] = value
        return bounds

    def _evaluate(self, expression: sp.Expr) -> Enclosure:
        if not isinstance(expression, sp.Expr) or isinstance(expression, sp.Piecewise):
            raise NoEnclosureError(expression)
        if not expression.free_symbols:
            return Enclosure(self._build_constant(_to_float(expression)))
        kind, arguments = type(expression), expression.args
        if kind in _REWRITES:
            return self.enclose(_REWRITES[kind](*arguments))
        if kind is sp.Pow and expression.exp.free_symbols:
            return self.enclose(sp.exp(expression.exp * sp.log(expression.base), evaluate=False))
        if kind is LogAbs and (summands := _split_summands(arguments[0])):
            return self._enclose_log_sum(summands)
        if kind is LogQuotient:
            numerator, denominator, difference = arguments
            near = self.enclose(sp.Add(LogAbs(numerator), -LogAbs(denominator), evaluate=False))
            far = self.enclose(LogAbs(1 + difference / denominator)).bounds
            return near._replace(bounds=np.array([np.fmax(near.bounds[0], far[0]), np.fmin(near.bounds[1], far[1])]))
        operands = [self.enclose(argument) for argument in arguments]
        outer = _apply_function(expression, [operand.bounds for operand in operands])
        flags = [outer._replace(is_irregular=outer.is_irregular & (X in expression.free_symbols)), *operands]
        return Enclosure(outer.bounds, *(reduce(np.logical_or, flag) for flag in list(zip(*flags, strict=True))[1:]))

    def _enclose_log_sum(self, summands: list[list[tuple[float, sp.Expr]]]) -> Enclosure:
        logs = [sum(iv.scale_interval(self.enclose(term).bounds, c) for c, term in terms) for terms in summands]
        stacked = iv.widen_nan(np.stack(logs, axis=2))
        bounds = iv.enclose_log_sum(stacked, self.radii)
        is_significant = stacked[1, VALUE] > bounds[0, VALUE] + math.log(iv.ROUNDING)
        is_wide = iv.get_magnitude(stacked[:, DX]) * self.radii[0] > _MAX_ARGUMENT_WIDTH
        return Enclosure(bounds, (is_significant & is_wide).any(axis=0) & (is_significant.sum(axis=0) > 1))


def _multiply(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    product = iv.multiply_intervals(first, second[:, [VALUE, CENTRE, VALUE, VALUE]])
    product[:, GRADIENT] += iv.multiply_intervals(first[:, VALUE, None], second[:, GRADIENT])
    return iv.widen_nan(product)


def _apply_function(expression: sp.Expr, operands: list[np.ndarray]) -> Enclosure:
    """Enclose the outermost function of ``expression``, with only the flags that this function sets."""
    kind, bounds = type(expression), operands[0]
    if kind is sp.Add:
        magnitude = reduce(np.add, (iv.get_magnitude(operand[:, VALUES]) for operand in operands))
        return Enclosure(iv.add_rounding(reduce(np.add, operands), magnitude))
    if kind is sp.Mul:
        return Enclosure(reduce(_multiply, operands))
    if kind in (sp.Max, sp.Min):
        side = 1 if kind is sp.Max else -1
        maximum = _enclose_maximum([iv.scale_interval(operand, side) for operand in operands])
        return maximum._replace(bounds=iv.scale_interval(maximum.bounds, side))
    values, argument = bounds[:, VALUES], bounds[:, VALUE]
    low, high = argument
    distances = np.array([iv.get_magnitude(argument), iv.get_mignitude(argument)])
    is_wide, is_near_zero = high - low > _MAX_ARGUMENT_WIDTH, distances[0] > _MAX_ARGUMENT_WIDTH * distances[1]
    if kind is sp.Abs:
        return _enclose_absolute(bounds)
    if kind is LogAbs:
        return Enclosure(iv.enclose_logarithm(_enclose_absolute(bounds).bounds), is_near_zero)
    if kind is sp.log:
        return Enclosure(iv.enclose_logarithm(bounds), is_near_zero, low < 0, high < 0)
    if kind is sp.Pow:
        exponent = _to_float(expression.exp)
        derivative = iv.scale_interval(iv.enclose_power(argument, exponent - 1), exponent)
        power = iv.apply_chain_rule(bounds, iv.enclose_power(values, exponent), derivative)
        if exponent % 1:
            return Enclosure(power, is_near_zero, low < 0, high < 0)
        if exponent < 0:
            power[:, GRADIENT] = np.where(
                (low < 0) & (high > 0) & (power[:, GRADIENT] != 0).any(axis=0), _UNBOUNDED, power[:, GRADIENT]
            )
        return Enclosure(power, is_near_zero & (exponent < 0))
    if kind is sp.exp:
        return Enclosure(iv.apply_chain_rule(bounds, np.exp(values), np.exp(argument)), is_wide & (high > -745))
    if kind is sp.sin:
        return Enclosure(iv.apply_chain_rule(bounds, iv.enclose_sine(values), iv.enclose_cosine(argument)), is_wide)
    if kind is sp.cos:
        derivative = -iv.enclose_sine(argument)[::-1]
        return Enclosure(iv.apply_chain_rule(bounds, iv.enclose_cosine(values), derivative), is_wide)
    if kind in _SIGMOIDS:
        function, slope = _SIGMOIDS[kind]
        return Enclosure(iv.apply_chain_rule(bounds, function(values), slope(distances)), is_wide & is_near_zero)
    if kind in _STEPS:
        steps = _STEPS[kind](values)
        has_jump = steps[0, VALUE] != steps[1, VALUE]
        return Enclosure(iv.apply_chain_rule(bounds, steps, np.where(has_jump, _UNBOUNDED[:, 0], 0)), has_jump)
    raise NoEnclosureError(expression)


def _enclose_absolute(bounds: np.ndarray) -> Enclosure:
    values, (low, high) = bounds[:, VALUES], bounds[:, VALUE]
    sign = np.array([np.where(low >= 0, 1.0, -1.0), np.where((high <= 0) & (low < 0), -1.0, 1.0)])
    absolute = np.array([iv.get_mignitude(values), iv.get_magnitude(values)])
    return Enclosure(iv.apply_chain_rule(bounds, absolute, sign), sign[0] != sign[1])


def _enclose_maximum(operands: list[np.ndarray]) -> Enclosure:
    stacked = np.stack(operands, axis=2)
    bounds = stacked.max(axis=2)
    can_be_maximum = stacked[1, VALUE] >= bounds[0, VALUE]
    bounds[0, GRADIENT] = stacked[0, GRADIENT].min(axis=1, where=can_be_maximum, initial=np.inf)
    bounds[1, GRADIENT] = stacked[1, GRADIENT].max(axis=1, where=can_be_maximum, initial=-np.inf)
    return Enclosure(bounds, can_be_maximum.sum(axis=0) > 1)
