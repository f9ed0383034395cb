"""Find the core, the reducts and the if-then rules of a table, by rough sets."""

from typing import Annotated

import typer

from symrec.cli.options import Format, Output
from symrec.cli.output import TERMINAL, emit_result, reject_overwriting_input
from symrec.files.tables.reader import read_table
from symrec.report.formats import infer_format
from symrec.rough.analysis import DEFAULT_REDUCT_LIMIT
from symrec.rough.discretisation import DEFAULT_BINS
from symrec.workflows.rough_sets import analyse_table


def command(
    table: Annotated[str, typer.Argument(help="A CSV, TSV, Parquet or xlsx file, or - for standard input.")],
    decision: Annotated[str | None, typer.Option(metavar="COLUMN", help="The decision; by default the last.")] = None,
    plain: Annotated[bool, typer.Option("--plain", help="The table has no decision.")] = False,
    features: Annotated[list[str] | None, typer.Option(metavar="COLUMN...", help="The attributes to use.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN...", help="Columns to leave out.")] = None,
    discretise: Annotated[
        str | None, typer.Option(metavar="METHOD", help="Cut numeric columns by frequency, width or entropy; or none.")
    ] = None,
    bins: Annotated[
        int | None, typer.Option(metavar="N", help=f"Intervals per column; by default {DEFAULT_BINS}.")
    ] = None,
    approximate: Annotated[
        list[str] | None, typer.Option(metavar="VALUE...", help="Also approximate the objects with these decisions.")
    ] = None,
    limit: Annotated[
        int, typer.Option(metavar="N", help="The maximum number of reducts to list.")
    ] = DEFAULT_REDUCT_LIMIT,
    output: Output = None,
    format: Format = None,
) -> None:
    """Analyse a categorical table, with the derivation steps."""
    reject_overwriting_input(table, output)
    report = analyse_table(
        read_table(table),
        decision=decision,
        plain=plain,
        features=features or (),
        ignore=ignore or (),
        discretise=discretise,
        bins=bins,
        approximate=approximate or (),
        limit=limit,
        include_rules="json" in (format, infer_format(output)),
        monitor=TERMINAL,
    )
    emit_result(report, format, output)
