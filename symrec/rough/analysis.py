"""The complete rough-set analysis of a table, with its derivation."""

from collections.abc import Iterator
from typing import Any

import sympy as sp

from symrec.core.count_validation import validate_count
from symrec.core.derivation import Block, Derivation, Step, Table, make_sentence, make_step
from symrec.core.immutable import Immutable
from symrec.core.threads import lazy
from symrec.data.named_sets import MAX_LISTED_ITEMS, format_set, format_sets
from symrec.rough.approximations import dependency, indiscernibility, positive_region
from symrec.rough.decision_rules import IfThen, build_top_rules, rules
from symrec.rough.decision_table import DecisionsLike, DecisionTable, RowsLike, to_decision_table
from symrec.rough.discernibility_matrix import MAX_TABULATED_SIZE, compute_size_sort_key, discernibility, format_clause
from symrec.rough.greedy import select_greedy_reduct
from symrec.rough.reduct_search import ReductSearch

DEFAULT_REDUCT_LIMIT = 1000
_MAX_COST_PER_REDUCT = 5000
"""The search budget per allowed reduct, counting at least ``DEFAULT_REDUCT_LIMIT`` reducts (a few seconds)."""


class Analysis(Immutable):
    """The rough-set analysis of a table, as `analyse` returns it.

    Columns and rows are given as sets of indices.

    Attributes
    ----------
    table
        The `DecisionTable`.
    core
        The columns that belong to every reduct.
    greedy_reduct
        The reduct that the greedy heuristic finds.
    reducts
        The reducts that were found, shortest first.
    is_complete
        Whether `reducts` holds every reduct.
    notes
        The reason why the list of reducts is truncated, if it is.

    Examples
    --------
    >>> analyse([[0, 0, 0], [1, 0, 0], [0, 1, 1]], ["no", "yes", "yes"]).reducts
    (frozenset({0, 1}), frozenset({0, 2}))
    """

    def __init__(self, table: DecisionTable, limit: int = DEFAULT_REDUCT_LIMIT) -> None:
        limit = validate_count(limit, "The limit on the reducts listed")
        self.table = table
        self._selection = select_greedy_reduct(table)
        self.core, self.greedy_reduct = self._selection.core, self._selection.reduct
        collected_reducts, self.notes = _collect_reducts(ReductSearch(table, self._selection), limit)
        self.reducts = tuple(sorted(collected_reducts, key=compute_size_sort_key))
        self.is_complete = not self.notes

    @lazy
    def classes(self) -> tuple[frozenset[int], ...]:
        """The classes of rows that agree on every column."""
        return indiscernibility(self.table)

    @lazy
    def positive_region(self) -> frozenset[int]:
        """The rows whose decision the columns determine."""
        return positive_region(self.table)

    @lazy
    def dependency(self) -> sp.Rational:
        """The fraction of the rows in the positive region."""
        return dependency(self.table)

    @lazy
    def rules(self) -> tuple[IfThen, ...]:
        """The if-then rules of the first, and so shortest, reduct listed."""
        return rules(self.table, columns=self.reducts[0])

    @property
    def summary(self) -> dict[str, Any]:
        """The results, with columns by name."""

        def get_column_names(columns: frozenset[int]) -> list[str]:
            return [self.table.columns[column] for column in sorted(columns)]

        return {
            **({} if self.table.encoded_decisions is None else {"dependency": self.dependency}),
            "core": get_column_names(self.core),
            "greedy_reduct": get_column_names(self.greedy_reduct),
            "reducts": list(map(get_column_names, self.reducts)),
            "is_complete": self.is_complete,
            "notes": list(self.notes),
        }

    @property
    def derivation(self) -> Derivation:
        """The derivation steps, from the classes to the reducts and rules. Large tables are only summarised."""
        return Derivation(self._iterate_steps)

    def _iterate_steps(self) -> Iterator[Step]:
        table = self.table
        yield self._build_class_step()
        if self._is_small:
            yield from discernibility(table).derivation
        yield make_step(
            "Find the core",
            f"An attribute that alone tells some pair apart is in the core: {format_set(self.core, table.columns)}.",
        )
        yield self._build_greedy_step()
        yield self._build_reduct_step()
        if table.encoded_decisions is not None:
            yield self._build_rule_step()

    @property
    def _is_small(self) -> bool:
        return len(self.table) <= MAX_TABULATED_SIZE and len(self.table.columns) <= MAX_TABULATED_SIZE

    def _build_class_step(self) -> Step:
        table, is_short = self.table, len(self.table) <= MAX_LISTED_ITEMS
        class_count = table.compute_partition().compact_codes().size
        classes_text = f": {format_sets(self.classes, table.objects)}" if is_short else ""
        blocks: list[Block | str] = [
            f"The attributes divide the {len(table)} objects into {class_count} classes{classes_text}."
        ]
        if table.encoded_decisions is not None:
            size = len(self.positive_region)
            region_text = format_set(self.positive_region, table.objects) if is_short else f"{size} objects"
            verdict = "consistent" if self.dependency == 1 else "inconsistent"
            blocks += [
                f"The classes with only one value of {table.decision_name} make up the positive region: {region_text}.",
                make_sentence(
                    "The dependency is its share of the objects, ", self.dependency, f", so the table is {verdict}."
                ),
            ]
        return make_step("Group the indiscernible objects", *blocks)

    def _build_greedy_step(self) -> Step:
        names, rounds = self.table.columns, self._selection.rounds
        title = "Build one reduct greedily"
        if not rounds:
            return make_step(title, "The core tells apart all that the whole table does, so it is the only reduct.")
        rows = [
            (
                number,
                names[column],
                gain.row_count,
                gain.max_class_size,
                gain.score,
                "added" if column == best_column else "",
            )
            for number, (best_column, gains) in enumerate(rounds, start=1)
            for column, gain in gains.items()
            if column == best_column or self._is_small
        ]
        dropped = {best_column for best_column, _ in rounds} - self.greedy_reduct
        return make_step(
            title,
            "Start from the core. Add the attribute with the largest v·m, the first on a tie: it settles v more "
            "objects, and the largest class among them has m.",
            Table(("Round", "Attribute", "v", "m", "v·m", ""), rows),
            (f"Later ones make {format_set(dropped, names)} needless. " if dropped else "None can be dropped. ")
            + f"The reduct is {format_set(self.greedy_reduct, names)}.",
        )

    def _build_reduct_step(self) -> Step:
        blocks: list[Block | str] = []
        if self._is_small and self.is_complete and len(self.reducts) <= MAX_TABULATED_SIZE and self.greedy_reduct:
            terms = " ∨ ".join(format_clause(reduct, self.table, "∧") for reduct in self.reducts)
            blocks += ["Multiply the function out and absorb. Each term is a reduct.", f"f = {terms}"]
        rows = [(len(reduct), format_set(reduct, self.table.columns)) for reduct in self.reducts]
        return make_step("List the reducts", *blocks, Table(("Size", "Reduct"), rows), *self.notes)

    def _build_rule_step(self) -> Step:
        listed_rules, rule_count = build_top_rules(self.table, self.reducts[0], MAX_LISTED_ITEMS)
        rows = [(rule.premise, str(rule.decision), rule.support, rule.certainty) for rule in listed_rules]
        truncation_note = f" These are the first {len(rows)} of {rule_count}." if len(rows) < rule_count else ""
        return make_step(
            "Read off the rules",
            f"Each class of {format_set(self.reducts[0], self.table.columns)} gives a rule for each decision in it."
            f"{truncation_note}",
            Table(("If", f"Then {self.table.decision_name} =", "Support", "Certainty"), rows),
        )

    def __repr__(self) -> str:
        names = self.table.columns
        suffix = "" if self.is_complete else " and perhaps more"
        return f"<analysis: core {format_set(self.core, names)}; reducts {format_sets(self.reducts, names)}{suffix}>"


def analyse(
    rows: DecisionTable | RowsLike, decisions: DecisionsLike | None = None, *, limit: int = DEFAULT_REDUCT_LIMIT
) -> Analysis:
    """Compute the classes, positive region, core, reducts and rules of a table.

    Parameters
    ----------
    rows
        A `DecisionTable`, a list of rows, an array, a data frame or a dict of columns.
    decisions
        One decision for each row, or the name or index of the column that holds them. Omit it for a `DecisionTable`.
    limit
        The maximum number of reducts to list. It also scales the budget of the search.

    Returns
    -------
    Analysis
        All results, with their derivation.

    Examples
    --------
    >>> analyse([[0, 0, 0], [1, 0, 0], [0, 1, 1]], ["no", "yes", "yes"])
    <analysis: core {a1}; reducts {a1, a2}, {a1, a3}>
    """
    return Analysis(to_decision_table(rows, decisions), limit)


def _collect_reducts(search: ReductSearch, limit: int) -> tuple[list[frozenset[int]], tuple[str, ...]]:
    """Return up to ``limit`` reducts, and a note if the limit or the cost budget stopped the search."""
    collected_reducts: list[frozenset[int]] = []
    for reduct in search.iterate_steps():
        if reduct is not None:
            if len(collected_reducts) == limit:
                return collected_reducts, (
                    f"The list stops at the limit of {limit} reducts. There are more, maybe shorter ones.",
                )
            collected_reducts.append(reduct)
        if search.cost > _MAX_COST_PER_REDUCT * max(limit, DEFAULT_REDUCT_LIMIT):
            advice = "There may be more; a higher limit lets it run longer."
            return collected_reducts, (
                f"The search reached its limit of effort with {len(collected_reducts)} reducts. {advice}",
            )
    return collected_reducts, ()
