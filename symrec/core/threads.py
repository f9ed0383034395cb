"""The process-wide lock for exact arithmetic, and the lazy attributes that are computed under it.

The precisions of Arb and mpmath are global across threads, and SymPy changes mpmath's whenever it compares two numbers.
The lock therefore serializes exact work: a short call, or the first read of a ``lazy`` attribute, waits for the whole
of another thread's integral, which can take many seconds. Use processes to run exact work concurrently.
"""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import ContextDecorator
from typing import Any, Self, overload


class _PrecisionLock(ContextDecorator):
    def __init__(self) -> None:
        self.reset_lock()

    def reset_lock(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()


precision_lock = _PrecisionLock()
"""A re-entrant context manager and decorator for code that uses SymPy's numbers, mpmath or Arb."""

if sys.platform != "win32":
    # Acquire the lock around fork(), so that the child inherits neither a held lock nor a raised precision.
    os.register_at_fork(
        before=precision_lock.__enter__, after_in_parent=precision_lock.__exit__, after_in_child=precision_lock.__exit__
    )


class lazy[T]:
    """A property computed once, under ``precision_lock``. It is excluded from pickles and recomputed on demand."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> T: ...
    def __get__(self, instance: object, owner: type | None = None) -> Self | T:
        if instance is None:
            return self
        with precision_lock:
            if self._name not in instance.__dict__:
                instance.__dict__[self._name] = self._compute(instance)
        return instance.__dict__[self._name]
