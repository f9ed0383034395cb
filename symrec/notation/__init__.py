"""The grammar for numbers, formulas, densities and students' answers. No text is ever executed as code."""

from symrec.notation.parsing import Call, call, condition, expression, scalar, value
from symrec.notation.printing import write

__all__ = ["Call", "call", "condition", "expression", "scalar", "value", "write"]
