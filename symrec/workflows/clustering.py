"""Cluster the rows of a table, or a set of densities."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, cast

import numpy as np
import polars as pl

import symrec as sr
from symrec import cluster
from symrec.cluster.partitions import NumberedNames
from symrec.cluster.points.point_set import is_exact_by_default
from symrec.core.errors import DataError, ModelError, validate_choice
from symrec.files.tables.categories import find_name_columns, read_row_names
from symrec.files.tables.column_roles import find_identifier_columns, find_label_column, has_measurements
from symrec.files.tables.layout import LABEL_NAMES
from symrec.files.tables.reader import Rows, Table
from symrec.files.tables.sample_reader import SampleReader, reject_summary_row
from symrec.symbolic.estimate import DEFAULT_SEED
from symrec.workflows.cluster_input import parse_centres, parse_partition
from symrec.workflows.monitor import SILENT, Monitor

POINT_OPTIONS = {
    "k-means": ("k", "start", "partition", "update", "starts"),
    "threshold": ("threshold",),
    "maximin": ("fraction",),
    "centroid": ("k",),
}
DENSITY_OPTIONS = {"k-clusters": ("k", "partition", "starts", "criterion"), "width": ("width",), "hierarchical": ("k",)}
_GROUP_COLUMN_NAMES = (*LABEL_NAMES, "group", "cluster")
"""The names of columns that hold group labels, not coordinates."""


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """The options that select and configure a method; see ``POINT_OPTIONS`` and ``DENSITY_OPTIONS``."""

    k: int | None = None
    start: str | None = None
    """Either "first", or centres such as ``"0 0; 1 0"``."""
    partition: str | None = None
    """Clusters by name or 1-based number, such as ``"1 4; 2 3"``."""
    update: str | None = None
    starts: int | None = None
    threshold: str | None = None
    fraction: str | None = None
    criterion: str | None = None
    width: str | None = None


@dataclass(frozen=True)
class ClusterResult:
    """A clustering, or an uncut tree. ``rows`` are the clustered rows, or None for densities."""

    result: cluster.Clustering | cluster.Tree
    labels: np.ndarray | None
    """The cluster index of each item, or None for an uncut tree."""
    rows: Rows | None = None

    def build_label_table(self) -> tuple[list[str], list[pl.Series]]:
        """Return the header and columns of a table of the items, whose last column has 1-based cluster numbers."""
        if self.labels is None:
            raise ModelError("A tree gives labels only where it is cut. Give the number of clusters, with -k.")
        cluster_numbers = pl.Series(self.labels + 1)
        if self.rows is None:
            return ["name", "cluster"], [pl.Series(list(map(str, self.result.names))), cluster_numbers]
        table, name = self.rows.table, "cluster"
        while name in table.columns:
            name += "_"
        header = ["" if column in table.unnamed_columns else column for column in (*table.columns, name)]
        return header, [*map(self.rows.get_series, table.columns), cluster_numbers]


def cluster_table(
    table: Table,
    options: MethodOptions,
    *,
    method: str | None = None,
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    exact: bool | None = None,
    seed: int = DEFAULT_SEED,
    monitor: Monitor = SILENT,
) -> ClusterResult:
    """Cluster the rows of ``table``. The default ``method`` is the first that ``options`` fit, or centroid linkage."""
    method, arguments = _select_method(method, POINT_OPTIONS, "centroid", options)
    with monitor.track_progress("Reading") as update_progress:
        rows = table.read(update_progress)
    reject_summary_row(rows)
    name_columns = [column for column in find_name_columns(rows) if column not in map(table.resolve_column, features)]
    non_feature_columns = [*name_columns, *map(table.find_column, _GROUP_COLUMN_NAMES)]
    columns = _select_coordinate_columns(table, features, ignore, non_feature_columns, monitor)
    exact = is_exact_by_default(len(rows), len(columns)) if exact is None else exact
    cells = [list(map(str, row)) for row in rows.fractions(columns)] if exact else rows.numbers(columns)
    points = pl.DataFrame(cells, schema=columns, orient="row")
    names = read_row_names(rows, next(iter(name_columns), None))
    if method == "centroid":
        return _cut_tree(cluster.centroid_linkage(points, exact=exact, names=names), options.k, rows)
    arguments |= {"exact": exact, "names": names}
    clustering: cluster.Clustering
    if method == "k-means":
        if options.start is not None and options.start.strip() != "first":
            arguments["start"] = parse_centres(options.start, len(columns))
        if options.partition is not None:
            arguments["partition"] = parse_partition(options.partition, names or NumberedNames("x", len(rows)))
        with monitor.track_progress("Passes") as update_progress:
            clustering = cluster.k_means(points, **arguments, seed=seed, progress=update_progress)
    elif method == "maximin":
        clustering = cluster.maximin(points, **arguments)
    elif options.threshold is None:
        raise ModelError("Give the distance within which a point joins a centre, with --threshold.")
    else:
        clustering = cluster.threshold(points, options.threshold, exact=exact, names=names)
    return ClusterResult(clustering, clustering.labels, rows)


def cluster_densities(
    densities: Sequence[sr.Distribution | str] | Mapping[Any, sr.Distribution],
    options: MethodOptions,
    *,
    method: str | None = None,
    digits: int | None = None,
    seed: int = DEFAULT_SEED,
    monitor: Monitor = SILENT,
) -> ClusterResult:
    """Cluster ``densities`` by width. The default ``method`` is the first that ``options`` fit, or hierarchical."""
    method, arguments = _select_method(method, DENSITY_OPTIONS, "hierarchical", options)
    if options.partition is not None:
        names = list(map(str, densities)) if isinstance(densities, Mapping) else NumberedNames("f", len(densities))
        arguments["partition"] = parse_partition(options.partition, names)
    with monitor.track_progress("Clustering") as update_progress:
        accuracy: dict[str, Any] = {"digits": digits, "seed": seed, "progress": update_progress}
        if method == "hierarchical":
            return _cut_tree(cluster.hierarchical(densities, **accuracy), options.k)
        if method == "k-clusters":
            clustering = cluster.k_clusters(densities, **arguments, **accuracy)
        elif options.width is None:
            raise ModelError("Give the width that no cluster may exceed, with --width.")
        else:
            clustering = cluster.within_width(densities, options.width, **accuracy)
    return ClusterResult(clustering, clustering.labels)


def load_class_densities(path: str) -> dict[Any, sr.Distribution]:
    """Return the density of each class in the model file ``path``."""
    model: sr.Problem | sr.Rule = sr.load(path)
    if (problem := model if isinstance(model, sr.Problem) else model.problem) is None:
        raise ModelError(f"{path} holds a rule without densities, so there is nothing to cluster.")
    return dict(zip(problem.classes, problem.densities, strict=True))


def estimate_group_densities(
    table: Table,
    group: str | None = None,
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    bandwidth: str = "normal-reference",
    monitor: Monitor = SILENT,
) -> Mapping[Any, sr.Distribution]:
    """Return a kernel estimate for each group of rows. The column ``group`` names the group of each row."""
    try:
        column = find_label_column(table, group or table.find_column("group"))
    except DataError as error:
        raise DataError(str(error).replace("--label", "--group").replace("the classes", "the groups")) from None
    columns = _select_coordinate_columns(table, features, ignore, [column, *find_identifier_columns(table)], monitor)
    with monitor.track_progress("Reading") as update_progress:
        samples = SampleReader(table, column, columns).read(update_progress)
        # ``Samples`` hold their own labels.
        return cluster.kernel_estimates(samples, cast(Any, None), bandwidth)


def _cut_tree(tree: cluster.Tree, k: int | None, rows: Rows | None = None) -> ClusterResult:
    if k is None:
        return ClusterResult(tree, None, rows)
    cut = tree.cut(k)
    return ClusterResult(cut, cut.labels, rows)


def _select_method(
    name: str | None, methods: Mapping[str, Sequence[str]], default_method: str, method_options: MethodOptions
) -> tuple[str, dict[str, Any]]:
    """Return the method name and the ``method_options`` that are not None, all of which the method must support."""
    options = {key: value for key, value in asdict(method_options).items() if value is not None}
    if name is None:
        name = next((method for method, keys in methods.items() if options.keys() & keys), default_method)
    validate_choice(name, methods, "method")
    if unsupported_options := [key for key in options if key not in methods[name]]:
        option_name = "-k" if unsupported_options[0] == "k" else f"--{unsupported_options[0]}"
        raise ModelError(f"The method {name} has no use for {option_name}. Leave it out.")
    if name.startswith("k-") and not options.keys() & {"k", "partition"} and options.get("start", "first") == "first":
        raise ModelError("Give the number of clusters, with -k.")
    return name, options


def _select_coordinate_columns(
    table: Table, features: Sequence[str], ignore: Sequence[str], non_feature_columns: list[Any], monitor: Monitor
) -> list[str]:
    if features:
        return list(dict.fromkeys(map(table.resolve_column, features)))
    excluded_columns = {*non_feature_columns, *map(table.resolve_column, ignore)}
    columns = [column for column in table.columns if column not in excluded_columns and has_measurements(table, column)]
    if not columns:
        raise DataError(f"{table.path} has no column of numbers to cluster by. See --features.")
    monitor.notify(f"Using the columns {', '.join(columns)}.", "features", "ignore")
    return columns
