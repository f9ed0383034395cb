"""List orthogonal polynomials, or expand a function in them."""

from typing import Annotated

import typer

from symrec import orthogonal
from symrec.cli.options import Digits, Format, Output, Plot
from symrec.cli.output import emit_result, save_plot
from symrec.core.errors import ModelError
from symrec.orthogonal.system_parser import parse_system


def command(
    system: Annotated[
        str,
        typer.Argument(
            help='legendre, laguerre, hermite, chebyshev, chebyshev-u, "jacobi(1, 2)", a density such as '
            '"Beta(2, 3)", or "weight(x^2, 0, 1)".'
        ),
    ],
    degree: Annotated[int, typer.Option(metavar="N", help="The highest degree.")] = 4,
    interval: Annotated[
        list[str] | None, typer.Option(metavar="LOW HIGH", help="Shift and scale the system to this interval.")
    ] = None,
    expand: Annotated[
        str | None, typer.Option(metavar="FORMULA", help="Give the least-squares expansion of this function of x.")
    ] = None,
    digits: Digits = None,
    format: Format = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Show a system's weight, recurrence, polynomials and squared norms, or a function's expansion in it."""
    polynomial_system = parse_system(system)
    if interval:
        if len(interval) != 2:
            raise ModelError("--interval takes its two ends, as in --interval 0 1.")
        polynomial_system = polynomial_system.on(*interval)
    if expand is None:
        polynomial_table = orthogonal.table(polynomial_system, degree)
        save_plot(polynomial_system, plot, degree=degree)
        emit_result(polynomial_table, format, output)
    else:
        emit_result(orthogonal.expand(expand, polynomial_system, degree, digits=digits), format, output, plot)
