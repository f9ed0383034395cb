"""The equation ``x^a (1 - x)^b = A``, at which two Beta densities cross."""

from collections.abc import Iterator

import sympy as sp

from symrec.calculus.roots.closed_forms import LogRatio, match_linear_base, solve_polynomial, solve_product_of_powers
from symrec.calculus.roots.implicit_numbers import Root
from symrec.calculus.roots.sign_pattern import SignPattern
from symrec.core.derivation import Block, Label, make_equation, make_sentence
from symrec.symbolic.assumptions import Assumptions
from symrec.symbolic.exact_numbers import T
from symrec.symbolic.logarithms import build_power


def solve_beta_equation(log_ratio: LogRatio, assumptions: Assumptions) -> SignPattern | None:
    """Return the sign pattern of ``a ln(x - low) + b ln(high - x) + c`` from its monotone branches, or None."""
    linear_bases = {key: match_linear_base(key.args[0]) for key in log_ratio.form if isinstance(key, sp.log)}
    by_direction = {
        linear_part[0]: (log_ratio.form[key], linear_part[1])
        for key, linear_part in linear_bases.items()
        if linear_part
    }
    if len(log_ratio.form) != 2 or len(by_direction) != 2:
        return None
    (a, offset), (b, high) = by_direction[1], by_direction[-1]
    low, a_sign, b_sign = -offset, assumptions.resolve_sign(a), assumptions.resolve_sign(b)
    if a_sign * b_sign == 0:
        reduced_ratio = LogRatio(
            log_ratio.ratio,
            log_ratio.shift,
            {key: value for key, value in log_ratio.form.items() if assumptions.resolve_sign(value)},
        )
        return solve_product_of_powers(reduced_ratio, assumptions) or solve_polynomial(reduced_ratio, assumptions)
    extremum = low + (high - low) * a / (a + b) if a_sign == b_sign else None
    signs = solve_product_of_powers(log_ratio, assumptions)
    if signs is None and extremum is None:
        signs = SignPattern((Root(log_ratio.expression, low, high),), (-a_sign, a_sign))
    elif signs is None:
        extremum_sign = a_sign * assumptions.resolve_sign(log_ratio.expression.xreplace({T: extremum}))
        if extremum_sign > 0:
            signs = SignPattern(
                (Root(log_ratio.expression, low, extremum), Root(log_ratio.expression, extremum, high)),
                (-a_sign, a_sign, -a_sign),
            )
        else:
            signs = SignPattern((extremum,), (-a_sign, -a_sign)) if extremum_sign == 0 else SignPattern((), (-a_sign,))
    if any(isinstance(point, Root) and point.is_unresolvable for point in signs.points):
        return None

    def explain_solution(x: sp.Symbol) -> Iterator[Block]:
        u, k = x if (low, high) == (0, 1) else sp.Symbol("u"), a / b
        right_hand_side = log_ratio.exponentiate_constant(b) / build_power(high - low, k + 1)
        if u != x:
            yield make_sentence("Rescale to the unit interval with ", u, " for ", (x - low) / (high - low), ".")
        yield make_sentence("The exponents are ", Label("a", "a"), " = ", a, " and ", Label("b", "b"), " = ", b, ".")
        yield make_sentence("The b-th root gives the intersection equation, with k = a/b = ", k, ":")
        yield make_equation(
            Label("x^k - x^(k+1)", "x^{k} - x^{k+1}"),
            "=",
            u**k - u ** (k + 1),
            "=",
            Label("B", "B"),
            "=",
            right_hand_side,
        )
        if extremum is None:
            yield make_sentence(
                "Here ab < 0: the left side runs monotonically from infinity to 0, so there is one crossing."
            )
            return
        yield make_sentence(
            "Here ab > 0: there is at most one crossing on each side of the turning point ", extremum, "."
        )
        if k == 1:
            B = sp.Symbol("B")
            yield make_sentence("With a = b the equation is quadratic, and its solutions lie symmetrically about 1/2:")
            yield make_equation(u, "=", sp.Tuple(*((1 + root_sign * sp.sqrt(1 - 4 * B)) / 2 for root_sign in (-1, 1))))

    return signs.prepend_explanation(explain_solution)
