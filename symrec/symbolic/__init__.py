"""Exact numbers, ball arithmetic, assumptions, printing and ``Estimate``."""
