"""Transformations that run before a target prints the code."""
