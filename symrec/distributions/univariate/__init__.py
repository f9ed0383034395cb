"""The named univariate families, continuous and discrete, one per module."""
