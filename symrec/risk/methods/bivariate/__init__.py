"""Deterministic bivariate quadrature: exact probabilities along vertical lines, and an adaptive rule across them."""
