import os

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

import symrec as sr

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "2")))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_roc_curve_is_clipped_and_accurate_on_a_log_axis(seed):
    distance, ax = round(np.random.default_rng(seed).uniform(1, 5), 2), Figure().add_subplot()
    if seed % 2:
        ax.set_xscale("log")
    sr.plot(sr.roc(sr.Problem(["Normal(0, 1)", f"Normal({distance}, 1)"])), ax)
    ax.set_xscale("log")
    assert ax.get_xlim() == pytest.approx((1e-6, 1), rel=0.2) and all(line.get_clip_on() for line in ax.lines)
    rates, (x, y) = np.geomspace(1e-5, 0.5, 20), ax.lines[1].get_data()
    assert np.interp(rates, x, y) == pytest.approx(norm.sf(norm.isf(rates) - distance), abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "create_result",
    [
        lambda mean: sr.roc(sr.Problem(["Poisson(1)", f"Poisson({mean + 1})"])),
        lambda mean: sr.Normal(mean, 1),
        lambda mean: {f"_${mean}$": sr.Normal(mean, 1)},
    ],
    ids=["roc", "density", "named density"],
)
def test_curves_on_one_axes_get_their_own_colours_and_legend_entries(create_result):
    ax = Figure().add_subplot()
    for mean in range(1, 10):
        sr.plot(create_result(mean), ax)
    legend = ax.get_legend()
    assert len({handle.get_color() for handle in legend.legend_handles}) == len(legend.get_texts()) == 9


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_every_region_has_its_own_colour(seed):
    class_count = int(np.random.default_rng(seed).integers(9, 30)) if seed else 8
    angles = np.arange(class_count) * 2 * np.pi / class_count
    rule = sr.prototype_rule(np.c_[np.cos(angles), np.sin(angles)])
    pixels = np.asarray(sr.plot(rule, Figure().add_subplot()).images[0].get_array())[::8, ::8]
    colours = np.unique(pixels.reshape(-1, 4), axis=0)
    assert len(colours) == class_count
    distances = np.linalg.norm(colours[:, None] - colours, axis=2)
    assert distances[np.triu_indices(class_count, 1)].min() > 0.15
