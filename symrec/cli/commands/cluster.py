"""Cluster points, densities or groups of samples, with the derivation steps."""

from pathlib import Path
from typing import Annotated, Any

import typer

from symrec.cli.options import Digits, Format, Output, Plot, Seed, declare_option, declare_output
from symrec.cli.output import TERMINAL, emit_result, reject_overwriting_input
from symrec.files.decoding import split_path_fragment
from symrec.files.suffixes import TABLE_SUFFIXES
from symrec.files.tables.reader import read_table
from symrec.files.tables.writer import write_table
from symrec.symbolic.estimate import DEFAULT_SEED
from symrec.workflows import clustering
from symrec.workflows.clustering import DENSITY_OPTIONS, POINT_OPTIONS, ClusterResult, MethodOptions

app = typer.Typer(help=__doc__)

ClusterCount = Annotated[int | None, typer.Option("-k", "--clusters", metavar="K", help="The number of clusters.")]
Partition = Annotated[str | None, declare_option("CLUSTERS", "Start from these, by name or number from 1: '1 4; 2 3'.")]
Starts = Annotated[int | None, declare_option("N", "How many random starts to try.")]
Features = Annotated[list[str] | None, declare_option("COLUMN...", "The columns to use; by default all with numbers.")]
Ignore = Annotated[list[str] | None, declare_option("COLUMN...", "Columns to leave out.")]
Labels = Annotated[
    Path | None, declare_output("A table", TABLE_SUFFIXES, "Also write the cluster of each item.", "--labels")
]


@app.command("points")
def cluster_points(
    table: Annotated[str, typer.Argument(help="A CSV, TSV or xlsx file, or - for standard input.")],
    method: Annotated[str | None, declare_option("NAME", f"One of {', '.join(POINT_OPTIONS)}.")] = None,
    k: ClusterCount = None,
    start: Annotated[
        str | None, declare_option("CENTRES", "For k-means: 'first', or centres such as '0 0; 1 0'.")
    ] = None,
    partition: Partition = None,
    update: Annotated[
        str | None, declare_option("WHEN", "For k-means: after each pass (the default), or move.")
    ] = None,
    starts: Starts = None,
    threshold: Annotated[str | None, declare_option("T", "The distance within which a point joins a centre.")] = None,
    fraction: Annotated[str | None, declare_option("F", "For maximin: of the mean distance between centres.")] = None,
    exact: Annotated[bool | None, typer.Option("--exact/--doubles", help="By default exact for a small table.")] = None,
    features: Features = None,
    ignore: Ignore = None,
    seed: Seed = DEFAULT_SEED,
    labels: Labels = None,
    output: Output = None,
    format: Format = None,
    plot: Plot = None,
) -> None:
    """Cluster the rows of a table. The method is the first that the options fit; with none, it is centroid linkage."""
    reject_overwriting_input(table, output, labels, plot)
    options = MethodOptions(
        k=k, start=start, partition=partition, update=update, starts=starts, threshold=threshold, fraction=fraction
    )
    result = clustering.cluster_table(
        read_table(table),
        options,
        method=method,
        features=features or (),
        ignore=ignore or (),
        exact=exact,
        seed=seed,
        monitor=TERMINAL,
    )
    _emit_clustering(result, labels, format, output, plot)


@app.command("densities")
def cluster_densities(
    sources: Annotated[list[str], typer.Argument(help="Densities as text, a model file, or a table of samples.")],
    group: Annotated[
        str | None, declare_option("COLUMN", "In a table: the column that names each row's group.")
    ] = None,
    method: Annotated[str | None, declare_option("NAME", f"One of {', '.join(DENSITY_OPTIONS)}.")] = None,
    k: ClusterCount = None,
    partition: Partition = None,
    starts: Starts = None,
    criterion: Annotated[
        str | None, declare_option("NAME", "Move to the narrowest union (the default), or total.")
    ] = None,
    width: Annotated[str | None, declare_option("W", "The width that no cluster may exceed.")] = None,
    bandwidth: Annotated[
        str, declare_option("H", "A kernel's width, or a rule such as cross-validated.")
    ] = "normal-reference",
    features: Features = None,
    ignore: Ignore = None,
    digits: Digits = None,
    seed: Seed = DEFAULT_SEED,
    labels: Labels = None,
    output: Output = None,
    format: Format = None,
    plot: Plot = None,
) -> None:
    """Cluster by width. With -k the method is k-clusters, with --width it is width, and otherwise hierarchical."""
    densities: Any = sources
    if len(sources) == 1 and not sources[0].rstrip().endswith(")"):
        reject_overwriting_input(sources[0], output, labels, plot)
        if split_path_fragment(sources[0])[0].lower().endswith(".toml"):
            densities = clustering.load_class_densities(sources[0])
        else:
            densities = clustering.estimate_group_densities(
                read_table(sources[0]), group, features or (), ignore or (), bandwidth, TERMINAL
            )
    options = MethodOptions(k=k, partition=partition, starts=starts, criterion=criterion, width=width)
    result = clustering.cluster_densities(densities, options, method=method, digits=digits, seed=seed, monitor=TERMINAL)
    _emit_clustering(result, labels, format, output, plot)


def _emit_clustering(
    result: ClusterResult, labels: Path | None, format: str | None, output: Path | None, plot: Path | None
) -> None:
    # Built first, so that an uncut tree raises before anything is printed.
    label_table = None if labels is None else result.build_label_table()
    emit_result(result.result, format, output, plot)
    if label_table is not None:
        write_table(labels, *label_table)
