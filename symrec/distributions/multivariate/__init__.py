"""The multivariate families."""
