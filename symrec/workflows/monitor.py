"""The interface through which a workflow reports notices and progress to its front end."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext


class Monitor:
    """A monitor that discards everything. A front end overrides the methods."""

    def notify(self, message: str, *parameter_names: str) -> None:
        """Receive a ``message`` about a default that was applied, and the names of the parameters that override it."""

    def track_progress(self, description: str) -> AbstractContextManager[Callable[[int, int], None]]:
        """Return a context manager for one stage, which yields a callback ``(completed, total)``."""
        return nullcontext(lambda completed, total: None)


SILENT = Monitor()
