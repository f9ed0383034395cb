"""Tests of the ``symrec sum`` command."""

import json

import pytest

from symrec.report.formats import FORMATS

ERROR_DENSITIES = "Beta(2, 3, 0, 1/4)", "Beta(4, 5, 0, 1/4)"


@pytest.mark.slow
def test_mean_pdf_and_credible_intervals(run):
    result = json.loads(
        run("sum", *ERROR_DENSITIES, "--at", "1/10", "--level", "90%", "--digits", "25", "--format", "json").out
    )
    assert result["sum"]["mean"]["exact"] == "19/90"
    assert result["sum"]["values"][0]["pdf"]["exact"] == "2403243008/1611328125"
    low, high = float(result["sum"]["interval"]["low"]), float(result["separation"]["interval"]["high"])
    assert high == pytest.approx(1 - 2 * low, rel=1e-14)


@pytest.mark.parametrize("format", FORMATS)
def test_report_renders_in_each_format(run, format):
    result = run("sum", "Beta(a, 3/2, 0, 1/4)", "Beta(7/2, 3/2, 0, 1/4)", "--format", format)
    assert result.status == 0
    assert "weighted by their priors" in " ".join(result.out.split())


def test_distance_is_omitted_if_sum_is_not_a_bayes_error(run):
    result = run("sum", "Uniform(0, 1)", "Uniform(0, 2)")
    assert result.status == 0
    assert "Z is left out" in " ".join(result.out.split())


def test_unbounded_density_is_rejected(run):
    result = run("sum", "Exponential(5)", ERROR_DENSITIES[1])
    assert result.status == 2
    assert "Truncated(Exponential(5), 0, 1/4)" in " ".join(result.err.split())
