"""Plots of results on Matplotlib axes."""

from symrec.report.plots.dispatch import plot, render_plot

__all__ = ["plot", "render_plot"]
