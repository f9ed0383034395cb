"""Errors of quadratic rules on normal classes, by a contour integral."""
