"""Hyperplane and quadric decision boundaries."""
