"""Partitions of the real line into the decision regions of a univariate rule."""
