"""JIT compilation of Python loops when the workload outweighs the cost of loading Numba."""

import sys
from collections.abc import Callable
from typing import Any

from symrec.program.backends.native import compile_native

_MIN_OPERATIONS_TO_IMPORT = 1_000_000
_MIN_OPERATIONS_TO_LOAD = 10_000


def should_compile(operation_count: float) -> bool:
    """Return whether ``operation_count`` operations finish sooner in native code, including the time to load it."""
    return operation_count >= (_MIN_OPERATIONS_TO_LOAD if "numba" in sys.modules else _MIN_OPERATIONS_TO_IMPORT)


def compile_if_worthwhile(function: Callable[..., Any], operation_count: float) -> Callable[..., Any]:
    """Return ``function`` compiled to native code if ``operation_count`` justifies it, and otherwise unchanged."""
    return compile_native(function) if should_compile(operation_count) else function
