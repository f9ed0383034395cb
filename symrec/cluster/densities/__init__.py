"""Clustering of densities by cluster width."""
