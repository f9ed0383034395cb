"""Evaluation of univariate distributions: densities, tails, quantiles and moments, exactly or on float64 arrays."""
