"""Densities estimated as a series of orthogonal polynomials, and their rule."""

from symrec.learn.density_estimation.series.density import SeriesDensity, fit_series
from symrec.learn.density_estimation.series.rule import SeriesRule

__all__ = ["SeriesDensity", "SeriesRule", "fit_series"]
