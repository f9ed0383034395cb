"""Find the core, the reducts and the if-then rules of a table."""

from collections.abc import Sequence
from typing import Any, Literal, cast

import numpy as np

from symrec import rough
from symrec.core.derivation import Derivation
from symrec.core.errors import DataError, ModelError, validate_choice
from symrec.files.tables.categories import MAX_CATEGORY_COUNT, find_name_columns, read_categories, read_row_names
from symrec.files.tables.layout import LABEL_NAMES
from symrec.files.tables.reader import Rows, Table
from symrec.files.tables.sample_reader import reject_summary_row
from symrec.report import Report
from symrec.rough.analysis import DEFAULT_REDUCT_LIMIT
from symrec.rough.discretisation import DEFAULT_BINS, METHODS
from symrec.workflows.monitor import SILENT, Monitor


def analyse_table(
    table: Table,
    *,
    decision: str | None = None,
    plain: bool = False,
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    discretise: str | None = None,
    bins: int | None = None,
    approximate: Sequence[str] = (),
    limit: int = DEFAULT_REDUCT_LIMIT,
    include_rules: bool = False,
    monitor: Monitor = SILENT,
) -> Report:
    """Return the rough-set analysis of ``table``, which has no ``decision`` column if ``plain``.

    ``approximate`` lists decision values whose objects are approximated. ``include_rules`` adds all if-then rules to
    the summary.
    """
    if plain and (decision or approximate):
        raise ModelError("A plain table has no decision. Leave out --plain, or --decision and --approximate.")
    with monitor.track_progress("Reading") as update_progress:
        rows = table.read(update_progress)
    if not rows.table.has_header:
        monitor.notify("Taking the first row as data, so the columns are x1, x2, … To name them, add a header.")
    cells, decision, object_names = _read_decision_table(rows, decision, plain, features, ignore, monitor)
    summary: dict[str, Any] = {}
    derivations: list[Derivation] = []
    if numeric_columns := _select_columns_to_discretise(cells, decision, discretise, bins, monitor):
        reject_summary_row(rows)
        method = cast(Literal["frequency", "width", "entropy"], discretise or "frequency")
        discretisation = rough.discretise(
            cells, decision, method=method, bins=bins, only=numeric_columns, objects=object_names
        )
        decision_table, summary["cuts"] = discretisation.table, discretisation.cuts
        derivations.append(discretisation.derivation)
    else:
        decision_table = rough.DecisionTable(cells, decision, objects=object_names)
    for decision_name in approximate:
        decisions_by_name = {str(value): value for value in decision_table.decision_values}
        validate_choice(decision_name, decisions_by_name, "decision")
        approximation = rough.approximate(decision_table, decision_table.rows_with(decisions_by_name[decision_name]))
        summary.setdefault("approximations", {})[decision_name] = approximation.summary
        derivations.append(approximation.derivation)
    analysis = rough.analyse(decision_table, limit=limit)
    summary |= analysis.summary
    if decision is not None and include_rules:
        summary["rules"] = [
            {"if": dict(rule.conditions), "then": rule.decision, "support": rule.support, "matches": rule.matches}
            for rule in analysis.rules
        ]
    return Report("", Derivation(*derivations, analysis.derivation), summary)


def _read_decision_table(
    rows: Rows, decision: str | None, plain: bool, features: Sequence[str], ignore: Sequence[str], monitor: Monitor
) -> tuple[dict[str, np.ndarray], str | None, list[str] | None]:
    """Return the attribute and decision cells by column, the name of the decision column, and the object names."""
    table = rows.table
    available_columns = [column for column in table.columns if column not in set(map(table.resolve_column, ignore))]
    if decision is not None:
        decision = table.resolve_column(decision)
    elif available_columns and not plain:
        decision = _infer_decision_column(rows, available_columns)
        monitor.notify(f"Taking {decision} as the decision.", "decision", "plain")
    requested_columns = list(map(table.resolve_column, features))
    # A first column of 1, 2, 3, … would be a reduct by itself, whatever its name.
    has_row_numbers = len(rows) > 3 and all(
        cell == str(n) for n, cell in enumerate(rows.get_series(table.columns[0]), 1)
    )
    name_columns = list(dict.fromkeys([*table.columns[:has_row_numbers], *find_name_columns(rows)]))
    name_columns = [column for column in name_columns if column not in (decision, *requested_columns)]
    if name_columns and not requested_columns:
        monitor.notify(f"Leaving out {', '.join(name_columns)}, as only naming the rows.", "features")
    columns = [column for column in requested_columns or available_columns if column not in (decision, *name_columns)]
    if not columns:
        raise DataError(f"{table.path} has no column left to use as an attribute. See --features and --plain.")
    cells = {column: read_categories(rows, column) for column in (*columns, decision) if column}
    return cells, decision, read_row_names(rows, next(iter(name_columns), None))


def _infer_decision_column(rows: Rows, columns: list[str]) -> str:
    """Return the last of ``columns``. Raise if only another has a label name, or if all its values are distinct."""
    last_column = columns[-1]
    label_columns = [column for column in columns if column.casefold() in (*LABEL_NAMES, "decision")]
    if label_columns and last_column not in label_columns:
        raise DataError(
            f"The decision could be {label_columns[0]!r} or the last column, {last_column!r}. Name it with --decision."
        )
    if rows.get_series(last_column).n_unique() == len(rows) > 3:
        raise DataError(
            f"The last column, {last_column!r}, differs in every row, so it is hardly the decision. "
            "Name one with --decision, or give --plain."
        )
    return last_column


def _select_columns_to_discretise(
    cells: dict[str, np.ndarray], decision: str | None, method: str | None, bins: int | None, monitor: Monitor
) -> list[str]:
    if method is not None:
        validate_choice(method, (*METHODS, "none"), "method of discretisation")
    if method == "none":
        return []
    is_requested = method is not None or bins is not None
    max_distinct_count = (bins or 2) if is_requested else MAX_CATEGORY_COUNT
    numeric_columns = [name for name, column in cells.items() if name != decision and column.dtype != object]
    selected_columns = [name for name in numeric_columns if len(np.unique(cells[name])) > max_distinct_count]
    if selected_columns and not is_requested:
        monitor.notify(
            f"Cutting {', '.join(selected_columns)} into {DEFAULT_BINS} intervals each.", "discretise", "bins"
        )
    return selected_columns
