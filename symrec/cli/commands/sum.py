"""Derive the distribution of the sum of two errors, and of the L1 distance."""

from typing import Annotated

import typer

from symrec.cli.options import Digits, Format, Output, Plot, declare_option
from symrec.cli.output import emit_result
from symrec.workflows.error_sums import analyse_error_sum


def command(
    tau: Annotated[str, typer.Argument(help='The density of one error, such as "Beta(2, 3, 0, 1/4)".')],
    delta: Annotated[str, typer.Argument(help="The density of the other error.")],
    level: Annotated[str, declare_option("P", "The mass of the credible intervals.")] = "0.95",
    at: Annotated[
        list[str] | None, declare_option("POINT...", "Give the densities and distribution functions here.")
    ] = None,
    digits: Digits = None,
    format: Format = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Derive the densities of the error Y = τ + δ and of the L1 distance Z = 1 - 2Y.

    τ and δ are independent, lie in bounded intervals, and are already weighted by their priors.
    """
    emit_result(analyse_error_sum(tau, delta, level=level, at=at or (), digits=digits), format, output, plot)
