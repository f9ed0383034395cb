"""Vectorised evaluation of formulas with integrals of positive functions, by tanh-sinh quadrature in log space."""

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp
lazy from scipy import special

from symrec.calculus.quadrature.integrands import IntegrationHalf, U, split_integral
from symrec.core.threads import precision_lock
from symrec.program import lambdify
from symrec.program.backends.numpy.tape_compiler import compile_array_function
from symrec.program.tape import record_formulas

_LEVELS = range(3, 10)
"""The step is halved from 2^-3 to 2^-9."""
_CONVERGENCE_TOLERANCE = 1e-9
"""Each halving roughly squares the error, so if two levels agree to this, the finer one is accurate to rounding."""
_BLOCK_SIZE = 2**15


class LogFormula:
    """Evaluates the logarithm of a formula that contains integrals; NaN where the quadrature does not converge."""

    @precision_lock
    def __init__(self, formula: sp.Expr, symbols: Sequence[sp.Symbol]) -> None:
        varying = (integral for integral in formula.atoms(sp.Integral) if integral.free_symbols)
        placeholders = {integral: sp.Dummy(f"log{index}", real=True) for index, integral in enumerate(varying)}
        self._is_nested = any(integral.function.has(*placeholders) for integral in placeholders)
        if not self._is_nested:
            self._integrals = [
                [_LogHalfIntegral(half, symbols) for half in split_integral(integral.function, *integral.limits[0])]
                for integral in placeholders
            ]
            outer = formula.xreplace({integral: sp.exp(log) for integral, log in placeholders.items()})
            self._outer_function = lambdify(sp.log(outer, evaluate=False), [*symbols, *placeholders.values()])

    def __call__(
        self, inputs: Sequence[np.ndarray], breakpoints: np.ndarray, min_log_value: float = -np.inf
    ) -> np.ndarray:
        """Evaluate at ``inputs``. ``breakpoints`` has one row per point, of values at which to split the integrals.

        A result far below ``min_log_value`` is returned even if it has not converged.
        """
        if self._is_nested or np.isnan(breakpoints).any():
            return np.full(len(inputs[0]), np.nan)
        # For each integral, the logarithms of its value and of its unconverged part.
        parts = [np.logaddexp.reduce([half(inputs, breakpoints) for half in integral]) for integral in self._integrals]
        logs = self._outer_function(*inputs, *(value for value, _ in parts))
        upper_logs = self._outer_function(*inputs, *(np.logaddexp(*part) for part in parts))
        has_converged = (np.abs(upper_logs - logs) <= 4 * _CONVERGENCE_TOLERANCE) | (
            np.maximum(logs, upper_logs) < min_log_value - 200
        )
        return np.where(has_converged, logs, np.nan)


class _LogHalfIntegral:
    def __init__(self, half: IntegrationHalf, symbols: Sequence[sp.Symbol]) -> None:
        # Subexpressions without the integration variable are computed once per point, so they cannot cancel against it.
        placeholders: dict[sp.Expr, sp.Symbol] = {}
        constant, varying = half.cofactor.as_independent(U, as_Add=False)
        regular_factor = _extract_constants(varying, placeholders).replace(
            sp.betainc_regularized, _LogBeta.build_exponential
        )
        self._log_regular_factor = compile_array_function(
            record_formulas([sp.log(regular_factor, evaluate=False)], [U, *placeholders.values()])
        )
        self._is_unbounded = bool(half.endpoint.is_infinite)
        origin, slope = (
            half.original_variable.xreplace({U: 1 / U if self._is_unbounded else U}).as_poly(U).all_coeffs()[::-1]
        )
        point_parameters = [sp.log(constant, evaluate=False), half.exponent + 1, origin, slope]
        self._compute_point_parameters = lambdify([*point_parameters, *placeholders], symbols)
        self._upper_limit = float(half.upper_limit)

    def __call__(self, inputs: Sequence[np.ndarray], breakpoints: np.ndarray) -> np.ndarray:
        log_constant, endpoint_order, origin, slope, *constants = self._compute_point_parameters(*inputs)
        local_breakpoints = (breakpoints - origin[:, None]) / slope[:, None]
        local_breakpoints = np.clip(
            np.nan_to_num(1 / local_breakpoints if self._is_unbounded else local_breakpoints), 0, self._upper_limit
        )
        edges = np.sort(
            np.hstack([local_breakpoints, np.broadcast_to([0, self._upper_limit], (len(local_breakpoints), 2))]), axis=1
        )
        rows, columns = np.nonzero(np.diff(edges, axis=1))

        def compute_log_integrand(interval_indices: np.ndarray, log_u: np.ndarray) -> np.ndarray:
            point_indices = rows[interval_indices, None]
            return (
                self._log_regular_factor(np.exp(log_u), *(part[point_indices] for part in constants))[0]
                + (endpoint_order[point_indices] - 1) * log_u
            )

        depth = 45 + 40 / np.clip(endpoint_order.min(initial=1), 1e-4, 1)
        logs = _integrate_tanh_sinh(
            compute_log_integrand, edges[rows, columns], edges[rows, columns + 1], rows, len(local_breakpoints), depth
        )
        return log_constant + logs


class _LogBeta(sp.Function):
    """The logarithm of the regularised incomplete Beta function, also where the function itself underflows."""

    @classmethod
    def build_exponential(cls, a: sp.Expr, b: sp.Expr, _: sp.Expr, x: sp.Expr) -> sp.Expr:
        return sp.exp(cls(a, b, x))

    @staticmethod
    def array_function(a: float, b: float, x: np.ndarray) -> np.ndarray:
        x = np.clip(x, 0, 1)
        logs = np.log(special.betainc(a, b, x))
        if (is_tiny := logs < -300).any():
            # SciPy's hyp2f1 is wrong for parameters in the hundreds. Below the mean, the series terms decrease from the
            # first.
            x = x[is_tiny]
            term, series, k = np.ones_like(x), np.ones_like(x), 0
            while term.max() > 1e-17:
                term *= x * ((a + b + k) / (a + 1 + k))
                series, k = series + term, k + 1
            logs[is_tiny] = a * np.log(x) + b * np.log1p(-x) - special.betaln(a, b) + np.log(series / a)
        return logs


def _extract_constants(formula: sp.Expr, placeholders: dict[sp.Expr, sp.Symbol]) -> sp.Expr:
    """Replace the symbolic subexpressions without ``U`` by dummies, which are recorded in ``placeholders``."""
    if not formula.has(U):
        return placeholders.setdefault(formula, sp.Dummy(real=True)) if formula.free_symbols else formula
    if isinstance(formula, sp.Add | sp.Mul):
        constant, varying = formula.as_independent(U, as_Add=formula.is_Add)
        return formula.func(
            *(_extract_constants(part, placeholders) for part in (constant, *formula.func.make_args(varying)))
        )
    return formula.func(*(_extract_constants(part, placeholders) for part in formula.args)) if formula.args else formula


def _integrate_tanh_sinh(
    log_integrand: Callable[[np.ndarray, np.ndarray], np.ndarray],
    starts: np.ndarray,
    stops: np.ndarray,
    rows: np.ndarray,
    row_count: int,
    depth: float,
) -> np.ndarray:
    """Return, for each row, the logarithms of the integral over its intervals and of the unconverged part.

    The smallest node is about ``exp(-depth)``.
    """
    sums, active = np.full(len(rows), -np.inf), np.arange(len(rows))
    log_starts, log_widths = np.log(starts), np.log(stops - starts)
    totals = np.full(row_count, -np.inf)
    for level in _LEVELS:
        steps = np.arange(-int(np.arcsinh(depth / np.pi) * 2**level), int(3.2 * 2**level))
        t = (steps if level == _LEVELS[0] else steps[steps % 2 == 1]) / 2**level
        log_nodes = -np.logaddexp(0, -np.pi * np.sinh(t))
        log_weights = np.log(np.pi * np.cosh(t) / 2**level) + 2 * log_nodes - np.pi * np.sinh(t)
        previous_sums = sums[active]
        for block in np.array_split(active, 1 + len(active) * len(t) // _BLOCK_SIZE):
            log_u = np.logaddexp(log_starts[block, None], log_widths[block, None] + log_nodes)
            terms = log_integrand(block, log_u) + log_weights
            # A truncated tail is a difference, and can round below 0 next to its endpoint.
            terms[np.isnan(terms) & (log_u < -18)] = -np.inf
            max_terms = np.maximum(terms.max(axis=1, keepdims=True), -1e300)
            new_sums = max_terms[:, 0] + np.log(np.exp(terms - max_terms).sum(axis=1)) + log_widths[block]
            # Significant mass at the outermost node means that the node range is too short.
            new_sums[(starts[block] == 0) & (terms[:, 0] > max_terms[:, 0] - 28)] = np.nan
            sums[block] = np.logaddexp(sums[block] - np.log(2), new_sums)
        totals = np.full(row_count, -np.inf)
        np.logaddexp.at(totals, rows, sums)
        if level > _LEVELS[0]:
            scale = totals[rows[active]]
            active = active[
                np.abs(np.exp(sums[active] - scale) - np.exp(previous_sums - scale)) > _CONVERGENCE_TOLERANCE
            ]
        if not len(active):
            break
    unconverged = np.full(row_count, -np.inf)
    np.logaddexp.at(unconverged, rows[active], sums[active])
    return np.array([totals, unconverged])
