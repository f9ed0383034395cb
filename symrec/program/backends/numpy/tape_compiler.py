"""Compilation of a tape to a straight-line Python function. Its source has only slot numbers and operators, no user
text.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from symrec.program.function_table import ELEMENTARY_FUNCTIONS
from symrec.program.tape import MANTISSA, SCALE, Function, Operand, Tape
from symrec.symbolic.function_specs import FUNCTION_SPECS


def _call_as_float(function: Callable[..., Any], *arguments: float) -> float:
    return float(function(*arguments))


@np.errstate(all="ignore")
def _call_as_float_pair(function: Callable[..., Any], *arguments: float) -> tuple[float, float]:
    mantissa, scale = function(*arguments)
    return float(mantissa), float(scale)


_SCALED_FUNCTIONS = [spec.scaled_array for spec in FUNCTION_SPECS.values() if spec.scaled_array]
_OPERATORS: Mapping[Function, str] = {
    **{"add": "{0} + {1}", "subtract": "{0} - {1}", "multiply": "{0} * {1}", "divide": "{0} / {1}"},
    **{"less": "{0} < {1}", "less_equal": "{0} <= {1}", "equal": "{0} == {1}", "not_equal": "{0} != {1}"},
}
_FLOAT_OPERATORS: Mapping[Function, str] = {
    **_OPERATORS,
    **{"logical_and": "{0} and {1}", "logical_or": "{0} or {1}", "logical_not": "not {0}"},
    "where": "{1} if {0} else {2}",
    "maximum": "{0} if {0} >= {1} or {0} != {0} else {1}",
    "minimum": "{0} if {0} <= {1} or {0} != {0} else {1}",
}
_FLOAT_FUNCTIONS: Mapping[Function, Callable[..., Any]] = {
    **{function.__name__: function for function in (math.sqrt, math.exp, math.expm1, math.log, math.log1p)},
    **{function.__name__: function for function in (math.sin, math.cos, math.atan, math.tanh, math.erf, math.erfc)},
    np.tan: math.tan,
    **{name: partial(_call_as_float, ELEMENTARY_FUNCTIONS[name]) for name in ("gammainc", "gammaincc", "betainc")},
    **dict.fromkeys(["power", "fractional_power"], math.pow),
    **{function: partial(_call_as_float_pair, function) for function in _SCALED_FUNCTIONS},
    MANTISSA: MANTISSA,
    SCALE: SCALE,
    "absolute": abs,
    "floor": lambda x: float(math.floor(x)),
}


def compile_array_function(tape: Tape) -> Callable[..., tuple[Any, ...]]:
    """Compile ``tape`` to a function of arrays. Call it with NumPy's floating-point warnings suppressed."""
    # NumPy operations are faster with a 0-d array operand than with a Python float.
    return _compile_tape(tape, _OPERATORS, lambda function: ELEMENTARY_FUNCTIONS.get(function, function), np.array)


def compile_scalar_function(tape: Tape) -> Callable[..., tuple[Any, ...]] | None:
    """Compile ``tape`` to a function of Python floats, or return None if an instruction has no scalar implementation.

    The function raises where NumPy returns an infinity or NaN.
    """
    if all(
        instruction.function in _FLOAT_OPERATORS or instruction.function in _FLOAT_FUNCTIONS
        for instruction in tape.instructions
    ):
        return _compile_tape(tape, _FLOAT_OPERATORS, _FLOAT_FUNCTIONS.__getitem__, float)
    return None


def _compile_tape(
    tape: Tape,
    operators: Mapping[Function, str],
    resolve_function: Callable[[Any], Any],
    convert_constant: Callable[[float], Any],
) -> Any:
    namespace: dict[str, Any] = {}

    def bind_global(value: object) -> str:
        namespace[identifier := f"n{len(namespace)}"] = value
        return identifier

    def format_operands(operands: Sequence[Operand]) -> list[str]:
        return [bind_global(convert_constant(each)) if isinstance(each, float) else f"s{each}" for each in operands]

    lines = [f"def run({', '.join(format_operands(range(tape.input_count)))}):"]
    for function, operands, target in tape.instructions:
        if function in operators:
            lines.append(f" s{target} = {operators[function].format(*format_operands(operands))}")
        else:
            lines.append(
                f" s{target} = {bind_global(resolve_function(function))}({', '.join(format_operands(operands))})"
            )
    lines.append(f" return ({''.join(f'{result},' for result in format_operands(tape.results))})")
    exec("\n".join(lines), namespace)
    return namespace["run"]
