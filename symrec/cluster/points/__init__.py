"""Clustering of points by distance."""
