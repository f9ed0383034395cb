"""Train a face recogniser on a directory of images, test it, or identify the people in images."""

from pathlib import Path
from typing import Annotated, Literal, cast

import polars as pl
import typer

import symrec as sr
from symrec.cli.options import MODEL_OUTPUT, Format, Output, Plot, Seed, TableOutput, declare_option
from symrec.cli.output import TERMINAL, emit_result, reject_overwriting_input
from symrec.core.errors import ModelError
from symrec.faces import Recognition, training
from symrec.files.tables.writer import write_table
from symrec.symbolic.estimate import DEFAULT_SEED
from symrec.workflows.face_recognition import build_training_report, evaluate_gallery, load_face_rule, recognise_files

app = typer.Typer(help=__doc__)

GalleryDirectory = Annotated[Path, typer.Argument(help="A directory with a subdirectory of images for each person.")]
Model = Annotated[Path, typer.Argument(help="A model file from 'symrec faces train'.")]


@app.command("train")
def train_recogniser(
    folder: GalleryDirectory,
    output: Annotated[Path, MODEL_OUTPUT],
    components: Annotated[
        float, declare_option("N", "The number of eigenfaces, or below 1 the fraction of the variance to keep.")
    ] = training.DEFAULT_VARIANCE_FRACTION,
    mirror: Annotated[bool, typer.Option(help="Also train on the mirror images.")] = True,
    whiten: Annotated[bool, typer.Option(help="Discount the ways in which one person's images differ.")] = True,
    reduct: Annotated[bool, typer.Option("--reduct", help="Use only a reduct of the weights.")] = False,
    bins: Annotated[int, declare_option("N", "For the reduct: intervals for each weight.")] = training.DEFAULT_BINS,
    method: Annotated[str, declare_option("NAME", "olvq1 or lvq1.")] = "olvq1",
    prototypes: Annotated[
        int, declare_option("N", "The maximum number of prototypes per person.")
    ] = training.DEFAULT_PROTOTYPES,
    stranger_rate: Annotated[
        float | None,
        declare_option(
            "R", f"The share of strangers that may be given a name; {training.DEFAULT_STRANGER_RATE} by default."
        ),
    ] = None,
    unknown_rate: Annotated[
        float | None, declare_option("R", "Instead, the share of these people's new images that may be called unknown.")
    ] = None,
    never_refuse: Annotated[bool, typer.Option("--never-refuse", help="Always name the nearest person.")] = False,
    size: Annotated[tuple[int, int] | None, declare_option("WIDTH HEIGHT", "Scale every image to this size.")] = None,
    seed: Seed = DEFAULT_SEED,
    format: Format = None,
    plot: Plot = None,
) -> None:
    """Train eigenfaces and prototypes, save them, and print the derivation steps."""
    if never_refuse and stranger_rate is not None:
        raise ModelError("--never-refuse gives every stranger a name, which contradicts --stranger-rate. Give one.")
    with TERMINAL.track_progress("Reading") as update_progress:
        rule = training.train_faces(
            folder,
            components=int(components) if components.is_integer() else components,
            mirror=mirror,
            whiten=whiten,
            reduct=reduct,
            bins=bins,
            method=cast(Literal["lvq1", "olvq1"], method),
            prototypes=prototypes,
            stranger_rate=stranger_rate,
            unknown_rate=None if never_refuse else "auto" if unknown_rate is None else unknown_rate,
            size=size,
            seed=seed,
            progress=update_progress,
        )
    sr.save(rule, output)
    emit_result(build_training_report(rule), format, plot_path=plot)


@app.command("recognise")
def recognise_images(
    model: Model,
    images: Annotated[list[Path], typer.Argument(help="Image files, or directories of them.")],
    output: TableOutput = None,
) -> None:
    """Write CSV: each image, the decision, the nearest person, and the distances to them and to face space."""
    for source in (model, *images):
        reject_overwriting_input(source, output)
    rows = [
        (path, result.decision, result.nearest, f"{result.distance:.6g}", f"{result.face_distance:.6g}")
        for path, result in recognise_files(load_face_rule(model), images, TERMINAL)
    ]
    columns = [pl.Series(list(map(str, column)), dtype=pl.String) for column in zip(*rows, strict=True)]
    write_table(output, ("image", *Recognition._fields), columns)


@app.command("test")
def evaluate_recogniser(model: Model, folder: GalleryDirectory, output: Output = None, format: Format = None) -> None:
    """Count the correct, wrong and rejected answers. A subdirectory whose person the model lacks holds strangers."""
    reject_overwriting_input(model, output)
    emit_result(evaluate_gallery(load_face_rule(model), folder, TERMINAL), format, output)
