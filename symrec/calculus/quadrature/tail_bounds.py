"""Bounds on the tail of an integral near an endpoint, from the asymptotic growth of the integrand."""

from collections.abc import Callable

import sympy as sp
from flint import arb

from symrec.calculus.roots.asymptotics import LOG_SCALE, Asymptote, Endpoint, Growth, enclose_decay, find_leading_scale
from symrec.calculus.roots.polynomials import combine_linear_forms
from symrec.symbolic.balls.evaluation import enclose_number, working_precision


def _compute_log_scale_growth(formula: sp.Expr, endpoint: sp.Expr, inward_sign: int) -> tuple[Asymptote, Growth]:
    """Return the asymptote of ``formula`` and the integrand's growth in ``ln w``, for w = ``|x|`` or ``1/distance``."""
    asymptote = Endpoint(endpoint, inward_sign).expand_formula(formula.rewrite([sp.sinh, sp.cosh, sp.tanh], sp.exp))
    slope = sp.S.One if endpoint.is_infinite else -sp.S.One
    return asymptote, combine_linear_forms([(sp.S.One, asymptote.growth), (slope, {LOG_SCALE: sp.S.One})])


def is_divergent(formula: sp.Expr, endpoint: sp.Expr, inward_sign: int) -> bool:
    """Return whether the integral of ``formula``, in ``T``, provably diverges at ``endpoint``."""
    asymptote, log_scale_growth = _compute_log_scale_growth(formula, endpoint, inward_sign)
    with working_precision(128):
        return find_leading_scale(log_scale_growth)[1] >= 0 and bool(asymptote.enclose_remainder(arb(2) ** 40) != 0)


def build_tail_bound(formula: sp.Expr, endpoint: sp.Expr, inward_sign: int) -> Callable[[arb], arb]:
    """Return a function of a point that encloses the integral of ``formula``, in ``T``, from there to ``endpoint``.

    The ball is not finite where no bound is known.
    """
    asymptote, log_scale_growth = _compute_log_scale_growth(formula, endpoint, inward_sign)
    scale, leading_sign = find_leading_scale(log_scale_growth)
    if leading_sign >= 0:
        return lambda _: arb("nan")
    # The integrand is compared with w**-(1 + margin).
    margin = -log_scale_growth[LOG_SCALE] / 2 if scale == LOG_SCALE else sp.S.One
    relative_growth = combine_linear_forms([(sp.S.One, log_scale_growth), (margin, {LOG_SCALE: sp.S.One})])

    def enclose_tail(point: arb) -> arb:
        w = (-inward_sign * point if endpoint.is_infinite else inward_sign / (point - enclose_number(endpoint))).lower()
        if not w > 3:
            return arb("nan")
        return (
            asymptote.enclose_remainder(w)
            * enclose_decay(relative_growth, w)
            * w ** -enclose_number(margin)
            / enclose_number(margin)
        )

    return enclose_tail
