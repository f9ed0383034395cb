"""Density estimates from rounded samples, evaluated on unrounded points."""

import os

import numpy as np
import pytest
from scipy.stats import norm

import symrec as sr

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "2")))


def draw_samples(generator, counts, dimension):
    """Return samples of two unit-variance normal classes whose means differ by 1 in the first feature."""
    labels = np.repeat([0, 1], counts)
    return generator.normal(size=(len(labels), dimension)) + np.outer(labels, np.eye(dimension)[0]), labels


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("counts", "options"),
    [
        ((300, 300), {"family": "Mixture"}),
        ((10_000, 500), {"family": "kernel"}),
        ((400, 200), {"family": "kernel", "bandwidth": "cross-validated"}),
    ],
    ids=["mixture", "kernel", "cross-validated kernel"],
)
def test_accuracy_on_unrounded_points_is_near_the_bayes_accuracy(counts, options, seed):
    generator = np.random.default_rng(seed)
    dimension, unit, origin = 1 + seed % 2, 10 ** generator.uniform(-3, 3), generator.normal()
    samples, labels = draw_samples(generator, counts, dimension)
    samples[:, 0] = samples[:, 0].round()
    problem = sr.fit((samples + origin) * unit, labels, priors="equal", **options)
    points, expected = draw_samples(generator, (1000, 1000), dimension)
    first_log_pdf, second_log_pdf = (
        density.log_pdf(((points + origin) * unit).squeeze()) for density in problem.densities
    )
    assert np.mean((second_log_pdf > first_log_pdf) == expected) == pytest.approx(norm.cdf(0.5), abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("unrounded_count", [0, 60])
def test_mixture_finds_the_modes_and_not_the_grid(unrounded_count, seed):
    samples = np.random.default_rng(seed).normal([0, 8], 1, (300, 2)).ravel()
    samples[unrounded_count:] = samples[unrounded_count:].round()
    means = sorted(float(component.mean) for component in sr.Mixture.fit(samples).components)
    assert means == pytest.approx([0, 8], abs=0.3)


def test_exact_samples_get_an_exact_bandwidth_of_a_third_of_the_step():
    assert 30 * sr.KernelDensity(["0.1"] * 100 + ["0.2"] * 100).bandwidth[0] == 1
