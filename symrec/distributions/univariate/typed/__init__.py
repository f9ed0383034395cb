"""Densities that users define by a formula."""
