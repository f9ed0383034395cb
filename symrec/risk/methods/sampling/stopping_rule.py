"""The sample budget, stopping rule and result construction shared by the sampling methods."""

import math
from contextlib import AbstractContextManager, nullcontext

from flint import arb

from symrec.core.derivation import Derivation
from symrec.core.progress import show_progress
from symrec.symbolic.balls.evaluation import working_precision
from symrec.symbolic.estimate import Accuracy, Estimate, ProgressCallback

QUASI_MONTE_CARLO_METHOD = "randomised quasi-Monte Carlo"
DEFAULT_MAX_SAMPLES = 2**24
ZERO_COUNT_BOUND = -math.log(0.005)
"""The expected sample count at which a region receives no sample in only 1 of 200 runs."""
_ROUNDING_MARGIN = 1.1
"""The safety factor for rounding a bound upwards."""


def get_max_samples(accuracy: Accuracy) -> int:
    """Return the maximum number of samples that may be drawn."""
    return int(min(accuracy.max_samples or DEFAULT_MAX_SAMPLES, 2**50))


def track_progress(accuracy: Accuracy) -> AbstractContextManager[ProgressCallback]:
    """Return a context for ``accuracy.progress``, or by default for a progress bar on a terminal."""
    return nullcontext(accuracy.progress) if accuracy.progress else show_progress("Sampling")


def is_within_tolerance(ball: arb, accuracy: Accuracy) -> bool:
    """Return whether ``ball`` meets the tolerance, with a margin for the rounding of its bound."""
    with working_precision(64):
        return bool(ball.rad() * _ROUNDING_MARGIN <= abs(ball.mid()) * float(accuracy.tolerance))


def compute_width_ratio(ball: arb, accuracy: Accuracy) -> arb:
    """Return the ratio of the width of ``ball`` to the tolerated width, at the current precision."""
    return ball.rad() * _ROUNDING_MARGIN / (abs(ball.mid()) * float(accuracy.tolerance))


def estimate_required_samples(ball: arb, sample_count: int, accuracy: Accuracy) -> int:
    """Return the sample count that meets the tolerance at square-root convergence, capped at the budget."""
    with working_precision(64):
        width_ratio = float(compute_width_ratio(ball, accuracy))
    if width_ratio < 1e9:
        return math.ceil(min(get_max_samples(accuracy), sample_count * width_ratio**2))
    return get_max_samples(accuracy)


def count_supported_digits(ball: arb) -> int:
    """Return the number of digits to display: those that ``ball`` determines, and about two more."""
    return min(15, max(3, math.ceil(ball.rel_accuracy_bits() * math.log10(2)) + 3))


def build_statistical_estimate(
    ball: arb, method: str, derivation: Derivation | None, sample_count: int, accuracy: Accuracy | None
) -> Estimate:
    """Return an estimate for the 99% interval ``ball``, with notes if it misses the optional target ``accuracy``."""
    digits = count_supported_digits(ball)
    notes = []
    if accuracy is not None and not is_within_tolerance(ball, accuracy):
        is_budget_exhausted = sample_count > get_max_samples(accuracy) / 4
        advice = "From Python, a greater max_samples narrows it." if is_budget_exhausted else "Rounding limits it."
        notes.append(
            f"The tolerance of {float(accuracy.tolerance):g} was not reached with {sample_count:,} samples; "
            f"the interval is the one that was. {advice}"
        )
    if accuracy is not None and (accuracy.digits or 0) > digits - 3:
        notes.append(f"The target of {accuracy.digits} digits was not reached: sampling works to tolerance=.")
    return Estimate(ball, guarantee="statistical", method=method, digits=digits, notes=notes, derivation=derivation)
