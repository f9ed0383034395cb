"""Derive the distribution of the sum of two errors, and of the L1 distance."""

from collections.abc import Sequence
from typing import Any

from symrec.core.derivation import Derivation, make_step
from symrec.core.errors import ModelError
from symrec.distributions import error_sum, separation
from symrec.distributions.sums.summary import summarise_distribution
from symrec.notation import scalar
from symrec.report import Report
from symrec.symbolic.estimate import Accuracy


def analyse_error_sum(
    tau: str, delta: str, *, level: str = "0.95", at: Sequence[str] = (), digits: int | None = None
) -> Report:
    """Report on Y = ``tau`` + ``delta`` and Z = 1 - 2Y, with credible intervals of mass ``level`` and values ``at``."""
    digits = Accuracy(digits).digits
    credible_level, points = scalar(level, "--level"), [scalar(point, "A point") for point in at]
    if not (credible_level.is_number and 0 < credible_level < 1):
        raise ModelError(f"--level lies between 0 and 1, not {level}; write 0.95 or 95%.")
    error_distribution = error_sum(tau, delta)
    summary: dict[str, Any] = {
        "tau": str(error_distribution.tau),
        "delta": str(error_distribution.delta),
        "separation": None,
    }
    summary["sum"], tables = summarise_distribution(error_distribution, "y", credible_level, points, digits)
    summary_steps = [make_step("The error Y", *tables)]
    try:
        distance_distribution = separation(error_distribution.tau, error_distribution.delta)
    except ModelError as model_error:
        derivation = error_distribution.derivation
        summary_steps.append(
            make_step("The distance Z", f"Y cannot be a Bayes error here, so Z is left out: {model_error}")
        )
    else:
        derivation = distance_distribution.derivation
        summary["separation"], tables = summarise_distribution(
            distance_distribution, "z", credible_level, points, digits
        )
        summary_steps.append(make_step("The distance Z", *tables))
    return Report("The sum of two errors", Derivation(derivation, *summary_steps), summary, error_distribution)
