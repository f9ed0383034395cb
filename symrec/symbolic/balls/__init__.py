"""Evaluation of SymPy expressions in Arb's ball arithmetic."""
