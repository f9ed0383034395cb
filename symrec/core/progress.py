"""A progress bar on standard error for long computations."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress

DELAY_SECONDS = 0.5
"""A computation shorter than this displays no progress bar."""


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback ``(completed, total)`` that updates a transient bar, if standard error is a terminal."""
    start_time = time.monotonic()
    bar: Progress | None = None
    with ExitStack() as stack:

        def update_bar(completed: int, total: int) -> None:
            nonlocal bar
            if bar is None and time.monotonic() - start_time > DELAY_SECONDS and sys.stderr and sys.stderr.isatty():
                bar = stack.enter_context(_create_bar(description))
            if bar is not None:
                bar.update(bar.task_ids[0], completed=completed, total=total or None)

        yield update_bar


def _create_bar(description: str) -> Progress:
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(escape(description), total=None)
    return bar
