"""Refinement of a bracket around the unique sign change of a function."""

from collections.abc import Callable

from flint import arb, ctx

from symrec.calculus.roots.isolation import Bracket
from symrec.calculus.roots.term_sum import get_ball_sign
from symrec.symbolic.balls.evaluation import MAX_EXTRA_BITS, working_precision


def narrow_bracket(function: Callable[[arb], arb], bracket: Bracket) -> Bracket:
    """Narrow ``bracket`` to the current precision by safeguarded secant steps. Only proved signs move its endpoints."""
    target_bits, extra_bits = ctx.prec, 32
    while extra_bits <= MAX_EXTRA_BITS and not _is_narrow(bracket, target_bits):
        with working_precision(target_bits + extra_bits):
            bracket = _run_secant_iterations(function, bracket, target_bits)
        extra_bits *= 4
    return bracket


def _is_narrow(bracket: Bracket, bits: int) -> bool:
    # The absolute tolerance terminates the search for a zero at the origin.
    magnitude = abs(bracket.low).min(abs(bracket.high)).max(arb(2) ** (-4 * bits))
    return bool(bracket.high - bracket.low < magnitude * arb(2) ** (4 - bits))


def _run_secant_iterations(function: Callable[[arb], arb], bracket: Bracket, bits: int) -> Bracket:
    low, high, lower_sign = bracket
    previous, latest = (low, function(low).mid()), (high, function(high).mid())
    widths = [high - low]
    endpoint_values, is_flat = [previous[1], latest[1]], [False, False]
    while not _is_narrow(Bracket(low, high, lower_sign), bits):
        candidate = (latest[0] - latest[1] * (latest[0] - previous[0]) / (latest[1] - previous[1])).mid()
        min_step = (abs(latest[0]).max(arb(2) ** (-4 * bits)) * arb(2) ** -bits).mid()
        if abs(candidate - latest[0]) < 2 * min_step:
            # Converged from one side: step just past the zero to close the bracket.
            candidate = (latest[0] + (3 * min_step if latest[0] == low else -3 * min_step)).mid()
        is_stalled = len(widths) % 12 == 0 and not 4 * widths[-1] < widths[-12]
        if is_stalled or any(is_flat) or not low < candidate < high:
            candidate = ((low + high) / 2).mid()
        value = function(candidate)
        if get_ball_sign(value) is None:
            candidate_low, candidate_high = (candidate - min_step).mid(), (candidate + min_step).mid()
            if (
                get_ball_sign(function(candidate_low)) == lower_sign
                and get_ball_sign(function(candidate_high)) == -lower_sign
            ):
                return Bracket(candidate_low, candidate_high, lower_sign)
            break
        side = int(get_ball_sign(value) != lower_sign)
        low, high = (low, candidate) if side else (candidate, high)
        # Secant steps make no progress while the function is constant on one side of the zero.
        is_flat[side] = bool(abs(value - endpoint_values[side]) < abs(value) / 2**20)
        endpoint_values[side] = value.mid()
        previous, latest = latest, (candidate, value.mid())
        widths.append(high - low)
    return Bracket(low, high, lower_sign)
