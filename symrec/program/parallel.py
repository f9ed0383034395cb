"""Parallel processing of row ranges. Threads last for one call, so that a forked process inherits none."""

import os
import threading
from collections.abc import Callable

_MAX_THREADS = 16
_MIN_SECONDS_PER_THREAD = 5e-4
"""The run time that justifies starting a thread."""
_MAX_TASK_SECONDS = 0.01
"""Short tasks balance the load and keep the call responsive to interrupts."""


def run_in_parallel(
    task: Callable[[int, int], object], row_count: int, seconds_per_row: float, max_rows: int | None = None
) -> None:
    """Call ``task(start, stop)`` on ranges that cover ``row_count`` rows. If several fail, raise the earliest range's
    error.

    If ``seconds_per_row`` is 0, all ranges run in the calling thread.
    """
    seconds = row_count * seconds_per_row
    thread_count = (
        min(_get_thread_limit(), int(seconds / _MIN_SECONDS_PER_THREAD)) if seconds > 2 * _MIN_SECONDS_PER_THREAD else 1
    )
    task_count = max(
        1 if thread_count == 1 else 4 * thread_count, min(int(seconds / _MAX_TASK_SECONDS), row_count // 256)
    )
    rows_per_task = -(-row_count // task_count)
    rows_per_task = max(1, min(-(-rows_per_task // 8) * 8, max_rows or rows_per_task + 8))
    if row_count <= rows_per_task:
        task(0, row_count)
        return
    starts = iter(range(0, row_count, rows_per_task))
    failures: dict[int, BaseException] = {}

    def run_worker() -> None:
        while not failures and (start := next(starts, None)) is not None:
            try:
                task(start, min(start + rows_per_task, row_count))
            except BaseException as failure:
                failures[start] = failure

    workers = [threading.Thread(target=run_worker) for _ in range(thread_count - 1)]
    for worker in workers:
        worker.start()
    run_worker()
    for worker in workers:
        worker.join()
    if failures:
        raise failures[min(failures)]


def _get_thread_limit() -> int:
    # joblib and Dask set OMP_NUM_THREADS in their workers to divide the cores among them.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    core_count = os.process_cpu_count() or 1
    return max(1, min(core_count, int(limit) if limit.isdecimal() else core_count, _MAX_THREADS))
