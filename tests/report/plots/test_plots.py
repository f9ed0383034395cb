from statistics import NormalDist

import numpy as np
import pytest
from matplotlib.figure import Figure

import symrec as sr
from symrec.report.plots import render_plot

FISH = sr.Problem({"salmon": "Normal(5, 9)", "bass": "Normal(18, 6)"}, features=["length"])
GENERATOR = np.random.default_rng(0)
X, Y = GENERATOR.normal(size=(90, 4)) + np.repeat(np.eye(3, 4) * 3, 30, axis=0), np.repeat(["a", "b", "c"], 30)
NORMALS = [sr.Normal(mean, 1) for mean in (0.3, 4, 9.1, 1, 5.5, 8, 4.8)]

PLOT_CASES = {
    "fish": lambda: (FISH, {}),
    "reject": lambda: (sr.Problem(["Normal(1, 1)", "Cauchy(-1, 1)"], loss=[[0, 1, 0.25], [1, 0, 0.25]]), {}),
    "poles": lambda: (sr.Problem(["Beta(0.4, 2)", "Uniform(0.3, 1.5)", "Triangular(1, 2, 2.5)"]), {}),
    "counts": lambda: (sr.neyman_pearson(sr.Problem(["Poisson(2)", "Poisson(5)"]), 0.05), {}),
    "univariate prototypes": lambda: (sr.train(X[:, 0], Y, method="nearest-mean"), {"samples": (X[:, 0], Y)}),
    "series": lambda: (sr.fit(X[:60, 0], Y[:60], family="series"), {}),
    "two of four features": lambda: (sr.fit(X, Y), {"samples": (X, Y)}),
    "kernels": lambda: (sr.fit(X[:, :2], Y, family="kernel"), {"samples": (X[:, :2], Y)}),
    "undecided": lambda: (sr.function_rule(["x2 - x1", "x1 + x2 - 5", "1 - x2"], scheme="one-against-rest"), {}),
    "prototypes": lambda: (sr.prototype_rule([[0, 4], [-5, 1], [5, 1]]), {}),
    "roc": lambda: (FISH, {"kind": "roc"}),
    "risk": lambda: (sr.minimax(FISH), {"kind": "risk"}),
    "sum of errors": lambda: (sr.error_sum("Beta(2, 3, 0, 1/4)", "Beta(4, 5, 0, 1/4)"), {}),
    "contours": lambda: (["Dirichlet([2, 3, 4])", "MultivariateNormal([0.5, 0.5], [[0.02, 0.01], [0.01, 0.02]])"], {}),
    "legendre": lambda: (sr.orthogonal.legendre, {}),
    "laguerre": lambda: (sr.orthogonal.laguerre, {"degree": 3}),
    "expansion": lambda: (sr.orthogonal.expand("abs(x)", sr.orthogonal.legendre, 4), {}),
    "tree": lambda: (sr.cluster.hierarchical(NORMALS).cut(3), {}),
    "clusters": lambda: (sr.cluster.k_means(X[::5, :2], 3), {}),
    "eigenfaces": lambda: (sr.learn.eigenfaces(GENERATOR.random((9, 12, 10))), {}),
}


def create_axes():
    return Figure(layout="constrained").add_subplot()


@pytest.mark.slow
@pytest.mark.parametrize("name", PLOT_CASES)
def test_each_result_draws_on_the_given_axes(name):
    (result, options), ax = PLOT_CASES[name](), create_axes()
    assert sr.plot(result, ax, **options) is ax and ax.has_data() and len(ax.figure.axes) == 1
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


def test_the_shaded_area_is_the_error_and_the_lines_are_the_boundaries():
    ax = sr.plot(FISH, create_axes(), limits=(-50, 70))
    outlines = [path.vertices.T for shading in ax.collections[:2] for path in shading.get_paths()]
    area = sum(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in outlines)
    assert area == pytest.approx(float(sr.bayes_error(FISH)), rel=1e-3)
    boundary_positions = [line.get_xdata()[0] for line in ax.lines if len(line.get_xdata()) == 2]
    assert boundary_positions == pytest.approx([11.198015, 45.601985])


@pytest.mark.slow
def test_labels_are_not_parsed_as_mathtext():
    names = ["$\\undefined$", "_hidden", "Cá hồi"]
    problem = sr.Problem(dict(zip(names, NORMALS, strict=False)))
    assert len(sr.plot(problem, create_axes()).get_legend().get_texts()) == len(names) + 2
    svg_bytes = render_plot(problem, ".svg")
    assert svg_bytes == render_plot(problem, ".SVG") and b"_hidden" in svg_bytes


@pytest.mark.parametrize(
    ("result", "options", "message"),
    [
        (sr.Problem(["Normal(m, 1)", "Normal(0, 1)"]), {}, "numbers for m"),
        (FISH, {"kind": "rock"}, "Did you mean 'roc'"),
        (FISH, {"limits": (3, 1)}, "ascending"),
        (42, {}, "no plot"),
    ],
)
def test_invalid_arguments_raise(result, options, message):
    with pytest.raises(sr.SymrecError, match=message):
        sr.plot(result, create_axes(), **options)


def test_narrow_peak_is_not_clipped():
    ax = sr.plot(sr.Problem(["Normal(0, 1)", "Normal(0, 1000)"]), Figure().add_subplot())
    assert ax.get_ylim()[1] > 0.199


def test_a_perceptron_is_drawn_with_its_samples():
    training_result = sr.learn.perceptron([[0, 0], [0, 1], [1, 0], [1, 1]], [1, 1, 2, 2])
    collections = sr.plot(training_result, Figure().add_subplot()).collections
    assert [[0, 0], [0, 1]] in [collection.get_offsets().tolist() for collection in collections]


def test_a_rule_is_marked_on_its_roc_curve():
    rule = sr.neyman_pearson(sr.Problem(["Normal(0, 1)", "Normal(2, 1)"]), 0.05)
    normal = NormalDist()
    point = sr.plot(rule, create_axes(), kind="roc").lines[-1].get_xydata()[0]
    assert point == pytest.approx([0.05, normal.cdf(2 - normal.inv_cdf(0.95))], rel=1e-5)


def test_bars_lie_within_x_limits():
    ax = sr.plot(sr.Problem(["Bernoulli(1/4)", "Bernoulli(2/3)"]), create_axes())
    low, high = ax.get_xlim()
    assert len(ax.patches) == 4 and all(low < bar.get_x() < high - bar.get_width() for bar in ax.patches)


def test_a_slice_passes_through_every_class():
    means = [[0, 0, 0], [1, 0, 50], [0, 1, 100]]
    image = sr.plot(sr.prototype_rule(means), create_axes(), features=["x1", "x2"], limits=[(0, 1), (0, 1)]).images[0]
    assert len({tuple(image.get_array()[corner]) for corner in [(0, 0), (0, -1), (-1, 0)]}) == 3


@pytest.mark.filterwarnings("error:Glyph")
def test_missing_glyph_uses_fallback_font():
    # Matplotlib bundles this character in its STIX fonts.
    assert render_plot(sr.Problem({"の": NORMALS[0], "b": NORMALS[1]}), ".png").startswith(b"\x89PNG")


def test_clusters_are_shown_along_the_features_in_which_they_differ():
    points = np.random.default_rng(0).normal(size=(60, 4)) + np.outer(np.arange(60) % 2, [0, 9, 0, 20])
    clustering = sr.cluster.k_means(points, 2)
    for requested_features, expected_labels in (
        (None, ("feature 2", "feature 4")),
        (["feature 3", "feature 1"], ("feature 3", "feature 1")),
    ):
        ax = sr.plot(clustering, Figure().add_subplot(), features=requested_features)
        assert (ax.get_xlabel(), ax.get_ylabel()) == expected_labels


def test_risk_plot_marks_the_least_favourable_prior_of_a_minimax_rule():
    rule = sr.minimax(sr.Problem(["Normal(0, 1)", "Normal(2, 1)"], priors=["1/4", "3/4"]))
    assert sr.plot(rule, create_axes(), kind="risk").lines[-1].get_xdata() == [0.5]
