"""Errors on series estimates, in which each class is represented by its positive part, normalised to mass 1."""
