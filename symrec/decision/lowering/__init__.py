"""Lowering of rules to programs. All statistical knowledge is applied here, so that back ends need none."""

from symrec.decision.lowering.dispatch import lower

__all__ = ["lower"]
