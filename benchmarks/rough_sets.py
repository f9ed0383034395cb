"""One reduct of a large table, against the same heuristic written with pandas."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.harness import Comparison, main, measure_warm_time
from symrec import rough


def generate_table(row_count: int, column_count: int, is_noisy: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """Generate four values per column. The decision depends on six columns; if ``is_noisy``, it is random in 10% of
    rows.
    """
    generator = np.random.default_rng(0)
    cells = generator.integers(0, 4, (row_count, column_count))
    decisions = cells[:, generator.choice(column_count, 6, replace=False)].sum(axis=1) // 6
    if is_noisy:
        decisions = np.where(generator.random(row_count) < 0.1, generator.integers(0, 3, row_count), decisions)
    return pd.DataFrame(cells), decisions


def find_reduct_with_pandas(frame: pd.DataFrame, decisions: np.ndarray) -> set[int]:
    """Compute the core, add columns greedily, then prune. Like symrec, drop rows already in the positive region."""
    all_columns, frame = list(frame.columns), frame.assign(decision=decisions)

    def is_consistent(rows: pd.DataFrame, columns: list[int]) -> pd.Series:
        groups = rows.groupby(columns, sort=False)["decision"]
        return groups.transform("min") == groups.transform("max")

    def preserves_positive_region(columns: list[int]) -> bool:
        return is_consistent(frame, columns).sum() == positive_region_size

    def score_column(column: int) -> int:
        groups = remaining_rows.groupby([*reduct, column], sort=False)["decision"]
        sizes = groups.size()[(groups.min() == groups.max()).to_numpy()]
        return sizes.sum() * sizes.max() if len(sizes) else 0

    positive_region_size = is_consistent(frame, all_columns).sum()
    reduct = [
        column for column in all_columns if not preserves_positive_region([c for c in all_columns if c != column])
    ]
    remaining_rows = frame[~is_consistent(frame, reduct)] if reduct else frame
    while len(frame) - len(remaining_rows) < positive_region_size:
        reduct.append(max((column for column in all_columns if column not in reduct), key=score_column))
        remaining_rows = remaining_rows[~is_consistent(remaining_rows, reduct)]
    for column in reduct.copy():
        if preserves_positive_region([c for c in reduct if c != column]):
            reduct.remove(column)
    return set(reduct)


def comparisons() -> Iterator[Comparison]:
    for rows, columns, is_noisy in ((100_000, 50, False), (100_000, 50, True), (1000, 20, True)):
        yield _compare_reduct(*generate_table(rows, columns, is_noisy), "noisy" if is_noisy else "clean")


def _compare_reduct(frame: pd.DataFrame, decisions: np.ndarray, kind: str) -> Comparison:
    start = time.perf_counter()
    expected = find_reduct_with_pandas(frame, decisions)
    peer_seconds = time.perf_counter() - start
    assert rough.greedy_reduct(frame, decisions) == expected
    symrec_seconds = measure_warm_time(lambda: rough.greedy_reduct(frame, decisions))
    return Comparison(
        f"One reduct, {len(frame):,} rows by {frame.shape[1]}, {kind}",
        "pandas groupby",
        symrec_seconds,
        peer_seconds,
        5,
    )


if __name__ == "__main__":
    main(comparisons)
