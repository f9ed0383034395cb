from itertools import pairwise

import pytest
from scipy import stats

import symrec as sr


@pytest.mark.slow
def test_threshold_next_to_an_extremum_of_the_ratio_needs_few_trials(monkeypatch):
    monkeypatch.setattr("symrec.criteria.threshold_search._MAX_TRIAL_TESTS", 60)
    rule = sr.neyman_pearson(sr.Problem(["Normal(0.16, 4.006)", "StudentT(300)"]), 1e-6)
    first, second = stats.norm(0.16, 4.006), stats.t(300)
    boundaries = [float(boundary) for boundary in rule.boundaries]
    assert first.cdf(boundaries[2]) - first.cdf(boundaries[1]) == pytest.approx(1e-6, rel=1e-8)
    for a, b in pairwise(boundaries):
        assert first.logpdf(a) - second.logpdf(a) == pytest.approx(first.logpdf(b) - second.logpdf(b), abs=1e-10)


def test_a_symbolic_threshold_gives_the_reason_of_each_method():
    with pytest.raises(sr.SymrecError, match=r"(?s)No closed form.*monotone.*bracketing needs numeric parameters"):
        sr.neyman_pearson(sr.Problem(["Normal(0, 1)", "Exponential(a)"]), "1/10")


def test_a_symbolic_roc_area_gives_the_reason_of_each_method():
    with pytest.raises(sr.SymrecError, match=r"(?s)needs numbers for a.*provably monotone"):
        _ = sr.roc(sr.Problem(["Normal(0, 1)", "Exponential(a)"])).area
