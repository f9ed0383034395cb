"""The intermediate representation of rules and formulas, and the back ends that execute it."""

from symrec.program.array_function import lambdify

__all__ = ["lambdify"]
