"""Errors of univariate rules."""
