"""Reducts, the core and the matrix against their definitions, by brute force."""

import pickle
from collections import defaultdict
from itertools import combinations, islice

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from symrec import SymrecError, rough


def compute_classes(rows, columns):
    rows_by_key = defaultdict(set)
    for index, row in enumerate(rows):
        rows_by_key[tuple(row[column] for column in columns)].add(index)
    return {frozenset(members) for members in rows_by_key.values()}


def compute_positive_region(rows, decisions, columns):
    return {row for block in compute_classes(rows, columns) if len({decisions[i] for i in block}) == 1 for row in block}


def find_reducts_by_brute_force(rows, decisions):
    def compute_invariant(columns):
        return (
            compute_classes(rows, columns) if decisions is None else compute_positive_region(rows, decisions, columns)
        )

    all_columns, reducts = range(len(rows[0])), []
    for size in range(len(all_columns) + 1):
        for columns in map(frozenset, combinations(all_columns, size)):
            if not any(reduct <= columns for reduct in reducts) and compute_invariant(
                sorted(columns)
            ) == compute_invariant(all_columns):
                reducts.append(columns)
    return reducts


def compute_reference_greedy_reduct(rows, decisions):
    all_columns = range(len(rows[0]))
    full_region = compute_positive_region(rows, decisions, all_columns)
    selected_columns = [
        a
        for a in all_columns
        if compute_positive_region(rows, decisions, [b for b in all_columns if b != a]) != full_region
    ]

    def compute_score(column):
        added_rows = compute_positive_region(rows, decisions, [*selected_columns, column]) - compute_positive_region(
            rows, decisions, selected_columns
        )
        return len(added_rows) * max(
            (len(c) for c in compute_classes(rows, [*selected_columns, column]) if c <= added_rows), default=0
        )

    while compute_positive_region(rows, decisions, selected_columns) != full_region:
        selected_columns.append(max((a for a in all_columns if a not in selected_columns), key=compute_score))
    for column in list(selected_columns):
        if compute_positive_region(rows, decisions, [a for a in selected_columns if a != column]) == full_region:
            selected_columns.remove(column)
    return set(selected_columns)


def generate_random_table(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, rng.integers(2, 5), (rng.integers(1, 50), rng.integers(1, 9)))
    # Repeated rows make most of the tables inconsistent.
    rows = np.vstack([rows, rows[: rng.integers(0, 5)]])
    return rows.tolist(), rng.integers(0, rng.integers(1, 4), len(rows)).tolist()


@pytest.mark.parametrize("with_decisions", [True, False])
@pytest.mark.slow
def test_every_reduct_is_yielded_exactly_once(with_decisions):
    for seed in range(150):
        rows, decisions = generate_random_table(seed)
        decisions = decisions if with_decisions else None
        expected = find_reducts_by_brute_force(rows, decisions)
        assert sorted(map(sorted, rough.reducts(rows, decisions))) == sorted(map(sorted, expected)), seed
        assert rough.core(np.array(rows), decisions) == frozenset.intersection(*expected), seed


@pytest.mark.slow
def test_greedy_reduct_matches_reference_heuristic():
    for seed in range(150):
        rows, decisions = generate_random_table(seed)
        assert rough.greedy_reduct(rows, decisions) == compute_reference_greedy_reduct(rows, decisions), seed
        assert rough.positive_region(rows, decisions, [0]) == compute_positive_region(rows, decisions, [0]), seed


def test_prime_implicants_of_discernibility_function_are_reducts():
    for seed in range(25):
        rows, decisions = generate_random_table(seed)
        rows = [row[:5] for row in rows]
        discernibility = rough.discernibility(rows, decisions)
        terms = sp.Or(
            *(
                sp.And(*(discernibility.symbols[c] for c in reduct))
                for reduct in find_reducts_by_brute_force(rows, decisions)
            )
        )
        assert not sp.satisfiable(sp.Xor(discernibility.function, terms)), seed


def test_high_cardinality_columns_match_brute_force():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(0, size, 400) * 1000 for size in (300, 200, 150, 3, 2)]).tolist()
    decisions = rng.integers(0, 200, 400).tolist()
    assert set(rough.reducts(np.array(rows), decisions)) == set(find_reducts_by_brute_force(rows, decisions))


def build_paired_column_table(pair_count):
    return [[0] * 2 * pair_count, *np.repeat(np.eye(pair_count, dtype=int), 2, axis=1).tolist()], [0] + [1] * pair_count


def test_billion_reducts_are_enumerated_lazily():
    reducts = list(islice(rough.reducts(*build_paired_column_table(30)), 500))
    assert len(set(reducts)) == 500
    assert all(sorted(column // 2 for column in reduct) == list(range(30)) for reduct in reducts)


def test_truncated_reduct_list_adds_note():
    truncated, complete = (rough.analyse(*build_paired_column_table(4), limit=limit) for limit in (15, 16))
    assert (len(truncated.reducts), truncated.is_complete, len(complete.reducts), complete.is_complete) == (
        15,
        False,
        16,
        True,
    )
    assert "limit of 15" in truncated.notes[0]
    assert pickle.loads(pickle.dumps(truncated)).derivation.steps == truncated.derivation.steps


def test_data_frame_supplies_names_and_decision_column():
    frame = pd.DataFrame({"Weight": ["light", "light", "heavy"], "Lotion": [1, 0, 0], "Result": ["no", "no", "yes"]})
    analysis = rough.analyse(frame, "Result")
    assert analysis.summary["reducts"] == [["Weight"]]
    assert [(rule.premise, rule.decision, rule.support) for rule in analysis.rules] == [
        ("Weight = light", "no", 2),
        ("Weight = heavy", "yes", 1),
    ]


def test_rules_of_inconsistent_class_have_fractional_certainty():
    rules = rough.rules([["a"], ["a"], ["a"], ["b"]], [0, 0, 1, 1])
    assert [(rule.decision, rule.certainty) for rule in rules] == [(1, 1), (0, sp.S(2) / 3), (1, sp.S(1) / 3)]


@pytest.mark.parametrize(
    ("rows", "decisions", "message"),
    [
        ([], None, "empty"),
        ([[1, 2], [1]], None, "Row 2 has 1 cells"),
        ([[1, 2], [1, None]], None, "Row 2 has no value in the column 'a2'"),
        ([[1, " "], [1, "b"]], None, "Row 1 has no value"),
        (np.array([[1.0], [np.nan]]), None, "Row 2 has no value"),
        (pd.DataFrame({"a": pd.array(["x", None], dtype="string")}), None, "Row 2 has no value in the column 'a'"),
        ([[1], [2]], [0], "2 rows, but 'd' has 1"),
        ([[1], [2]], [0, None], "Row 2 has no value in the column 'd'"),
        ([[1, 2]], "b", "no column 'b'"),
        ([1, 2], None, "not a list of cells"),
        ([[[1]], [[2]]], None, "holds lists"),
    ],
)
def test_invalid_table_raises_before_iteration(rows, decisions, message):
    with pytest.raises(SymrecError, match=message):
        rough.reducts(rows, decisions)


def test_masked_cell_is_treated_as_missing():
    with pytest.raises(SymrecError, match="Row 1 has no value in the column 'a2'"):
        rough.reducts(np.ma.array([[1, 2], [1, 3]], mask=[[0, 1], [0, 0]]), [0, 1])


def test_ambiguous_decision_name_or_index_raises():
    columns = {1: [0, 0], 2: [1, 2], 3: [5, 5]}
    with pytest.raises(SymrecError, match="Give the name as text"):
        rough.reducts(columns, 2)
    assert rough.DecisionTable(columns, "2").decision_name == "2"
