"""pandas and Polars objects are read by label, and their temporal columns are never converted to numbers."""

import datetime
import os
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import symrec as sr

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "3")))
LABELS = np.repeat(["p", "q"], 20)


def build_frame(library, seed=0):
    generator = np.random.default_rng(seed)
    return library.DataFrame({name: generator.gamma(3, scale, 40) for name, scale in {"u": 1, "v": 2, "w": 3}.items()})


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_categorical_reads_value_counts_by_label(library, seed):
    generator = np.random.default_rng(seed)
    values = generator.choice(generator.permutation(6)[:4], 64, p=[0.1, 0.2, 0.3, 0.4])
    assert sr.Categorical(library.Series(values).value_counts(normalize=True)) == sr.Categorical.fit(values)


def test_labelled_probabilities_are_read_by_label():
    flags = pd.Series([True, True, True, False])
    assert sr.Categorical(flags.value_counts(normalize=True)) == sr.Categorical({1: "3/4", 0: "1/4"})
    assert sr.Categorical({2: 1}) == sr.Categorical([0, 0, 1])
    components = ["Normal(0, 1)", "Normal(5, 1)"]
    assert sr.Mixture(flags.astype(int).value_counts(normalize=True), components) == sr.Mixture(
        [0.25, 0.75], components
    )
    for label in ("a", -1, 0.5, np.nan):
        with pytest.raises(sr.SymrecError, match="has the label"):
            sr.Categorical(pd.Series([0.5, 0.5], index=[label, 1]))


DENSITY_BUILDERS = {
    **{
        family: lambda frame, family=family: sr.fit(frame, LABELS, family=family).densities[0]
        for family in ("Normal", "Gamma", "kernel", "Mixture", "series")
    },
    "normal fit": sr.MultivariateNormal.fit,
    "mixture fit": lambda frame: sr.Mixture.fit(frame, components=2),
    "kernel estimate": sr.KernelDensity,
    "moments": lambda frame: sr.MultivariateNormal(frame.mean(), np.cov(frame.to_numpy().T)),
    "problem": lambda _: sr.Problem([sr.MultivariateNormal([1, 2, 3], np.eye(3))] * 2, features=list("uvw")).densities[
        0
    ],
}


@pytest.mark.parametrize("builder", DENSITY_BUILDERS)
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_pdf_matches_columns_by_name(library, builder):
    frame = build_frame(library)
    density = pickle.loads(pickle.dumps(DENSITY_BUILDERS[builder](frame)))
    expected = density.pdf(frame.to_numpy())
    for order in ("wuv", "vuw"):
        assert density.pdf(frame[list(order)]) == pytest.approx(expected)
    row = {name: frame[name][0] for name in "wvu"}
    assert [density.pdf(row), density.pdf(pd.Series(row))] == pytest.approx([expected[0]] * 2)
    with pytest.raises(sr.SymrecError, match="no column for the feature 'u'"):
        density.pdf(frame[["v", "w"]])


def test_feature_names_propagate_to_the_problem_and_its_file(tmp_path):
    frame = build_frame(pd)
    problem = sr.Problem([sr.MultivariateNormal(part.mean(), part.cov()) for _, part in frame.groupby(LABELS)])
    sr.save(problem, tmp_path / "problem.toml")
    loaded = sr.load(tmp_path / "problem.toml")
    assert loaded.features == ("u", "v", "w")
    assert loaded.densities[0].pdf(frame[list("wvu")]) == pytest.approx(problem.densities[0].pdf(frame.to_numpy()))


def test_bandwidths_are_matched_by_name():
    frame, bandwidths = build_frame(pd), pd.Series({"w": 3, "u": 1, "v": 2})
    fitted = sr.fit(frame, LABELS, family="kernel", bandwidth=bandwidths).densities[0]
    assert fitted.bandwidth == sr.KernelDensity(frame, bandwidths).bandwidth == (1, 2, 3)


@pytest.mark.parametrize(
    "call",
    [
        lambda frame, other: sr.Problem([sr.MultivariateNormal.fit(frame), sr.MultivariateNormal.fit(other)]),
        lambda frame, other: sr.Mixture([0.5, 0.5], [sr.KernelDensity(frame), sr.KernelDensity(other)]),
        lambda frame, other: sr.prototype_rule(frame, LABELS, measure="mahalanobis", covariance=other.cov()),
        lambda frame, other: sr.learn.distance(frame, frame.mean(), "mahalanobis", other.cov()),
        lambda frame, other: sr.RunningMoments.of(40, frame.mean(), other.cov()),
    ],
    ids=["classes", "components", "prototypes", "distance", "moments"],
)
def test_conflicting_feature_orders_raise(call):
    frame = build_frame(pd)
    with pytest.raises(sr.SymrecError, match="different orders"):
        call(frame, frame[list("wuv")])


@pytest.mark.parametrize(
    "value",
    [datetime.date(2024, 1, 31), datetime.datetime(2024, 1, 31, 12), datetime.timedelta(days=3), datetime.time(12)],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("number_type", [pl.Float64, pl.Int64], ids=str)
def test_temporal_polars_columns_raise(number_type, value):
    numeric = build_frame(pl).cast(number_type)
    temporal, problem = numeric.with_columns(v=pl.Series([value] * 40)), sr.fit(numeric, LABELS)
    for call in (lambda frame: sr.fit(frame, LABELS), sr.classifier(sr.bayes_rule(problem)), problem.densities[0].pdf):
        with pytest.raises(sr.SymrecError, match=r"'v'.* finite number"):
            call(temporal)
    for call in (sr.KernelDensity, sr.RunningMoments, lambda frame: sr.prototype_rule(frame, LABELS)):
        with pytest.raises(sr.SymrecError):
            call(temporal)
