import os

import numpy as np
import pytest
import sympy as sp

import symrec as sr

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "24")))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("densities", "error"),
    [
        (["Normal(5, 9)", "Normal(18, 6)"], "0.186991307567546054238166100040"),
        (["Normal(0, 1)", "Normal(0, 2)"], "0.338662715582615667623897574352"),
        (["Normal(0, 1)", "Normal(1, 1.000000001)"], "0.308537538814003"),
        (["Normal(0, 1)", "Normal(20, 1)"], "7.6198530241605261e-24"),
        (["Normal(1e8, 1)", "Normal(1e8 + 1, 2)"], "0.30496716993947217"),
        (["Beta(4, 6)", "Beta(2, 3)"], "0.410958547078493949995448135606"),
        (["Beta(2, 2)", "Beta(4, 4)"], "0.409902466763192123997636513826"),
        (["Poisson(2)", "Poisson(5)"], "0.2039512273994073285695106"),
        (
            [
                "Mixture([1/4, 1/2, 1/4], [Normal(-4, 1), Normal(0, 1), Normal(4, 1)])",
                "Mixture([1/3, 2/3], [Normal(-2, 1/2), Normal(2, 3/4)])",
            ],
            "0.1730792958310612363151235",
        ),
    ],
)
def test_all_methods_reproduce_known_errors(densities, error):
    problem = sr.Problem(densities)
    digits = len(error.split("e")[0].replace(".", "").lstrip("0"))
    estimate = sr.bayes_error(problem, digits)
    assert (str(estimate.value), estimate.guarantee) == (error, "certified")
    assert str(sr.bayes_error(problem, digits, method="quadrature").value) == error
    assert abs(sp.N(estimate.exact, digits + 5) - estimate.value) <= estimate.bound
    if estimate.value > 0.01:
        sampled = sr.bayes_error(problem, method="monte-carlo", tolerance=0.02)
        assert abs(sampled.value - estimate.value) <= 1.5 * sampled.bound


def test_error_below_1e_300_has_the_requested_digits():
    estimate = sr.bayes_error(sr.Problem(["Normal(0, 1)", "Normal(75, 1)"]), 50)
    assert estimate.value < 1e-300 and estimate.bound < estimate.value / 10**49
    assert abs(sp.N(sp.erfc(sp.Rational(75, 2) / sp.sqrt(2)) / 2, 60) - estimate.value) <= estimate.bound


def test_class_errors_and_confusion_matrix():
    estimate = sr.bayes_error(sr.Problem(["Exponential(2)", "Exponential(1)"]))
    parts = (estimate, estimate.tau, estimate.delta, estimate.weighted_tau, estimate.weighted_delta)
    assert [part.exact for part in parts] == [sp.Rational(n, 8) for n in (3, 2, 4, 1, 2)]
    assert [[float(cell) for cell in row] for row in estimate.confusion] == [[0.75, 0.25], [0.5, 0.5]]


def test_error_excludes_rejected_and_undecided_mass():
    problem = sr.Problem(["Normal(1, 1)", "Normal(-1, 1)"], loss=[[0, 1, "1/4"], [1, 0, "1/4"]])
    error, risk = sr.error_rate(sr.bayes_rule(problem), problem), sr.bayes_risk(problem, 25)
    assert str(risk.value) == "0.1270168302054692109394899"
    assert float(error) + float(error.rejected) / 4 == pytest.approx(float(risk), rel=1e-14)
    assert float(sr.bayes_error(problem)) == pytest.approx(0.158655253931457)
    narrow_rule = sr.bayes_rule(sr.Problem(["Uniform(0, 1)", "Uniform(1, 2)"]))
    estimate = sr.error_rate(narrow_rule, sr.Problem(["Uniform(0, 4)", "Uniform(1, 2)"]))
    assert (estimate.exact, estimate.undecided.exact) == (sp.Rational(1, 8), sp.Rational(1, 4))


def test_classes_are_matched_by_name():
    rule = sr.bayes_rule(sr.Problem({"a": "Normal(0, 1)", "b": "Normal(2, 1)"}))
    assert float(sr.error_rate(rule, sr.Problem({"b": "Normal(2, 1)", "a": "Normal(0, 1)"}))) == pytest.approx(
        0.158655254
    )


def test_unresolved_interval_is_reported_and_bounded():
    # The weighted densities are tangent at π/2, which ball arithmetic cannot distinguish from no root or two close
    # roots.
    problem = sr.Problem(["Density(c*(1 + sin(x)), 0, 3)", "Uniform(0, 3)"], priors="(4 - cos(3))/(10 - cos(3))")
    estimate = sr.bayes_error(problem, 30)
    assert sr.bayes_rule(problem).boundaries == () and "not proved" in estimate.notes[0]
    assert abs(sp.N(problem.priors[0], 40) - estimate.value) <= estimate.bound < 1e-29


def draw_continuous_density(generator, nested=False):
    def draw_number(low, high):
        return round(generator.uniform(low, high), generator.choice([1, 1, 3, 12]))

    location, scale, shape = draw_number(-3, 3), draw_number(0.2, 3), draw_number(0.4, 6)
    families = [
        f"Normal({location}, {scale})",
        f"Laplace({location}, {scale})",
        f"Cauchy({location}, {scale})",
        f"StudentT({shape}, {location}, {scale})",
        f"Exponential({scale})",
        f"Gamma({shape}, {scale})",
        f"Rayleigh({scale})",
        f"LogNormal({location / 2}, {scale})",
        f"Weibull({shape}, {scale})",
        f"Beta({shape}, {draw_number(0.4, 6)})",
        f"Beta({shape}, {draw_number(0.4, 6)}, {location}, {location} + {scale})",
        f"Uniform({location}, {location} + {scale})",
        f"Triangular({location}, {location} + {scale}, {location} + 4)",
        f"Truncated(Normal({location}, {scale}), -1, 2)",
    ]
    if not nested and generator.random() < 0.25:
        first, second = (draw_continuous_density(generator, True) for _ in range(2))
        return f"Mixture([0.3, 0.7], [{first}, {second}])"
    return str(generator.choice(families))


def draw_discrete_density(generator):
    rate, probability = round(generator.uniform(0.3, 20), 1), round(generator.uniform(0.05, 0.95), 2)
    mixture = f"Mixture([0.5, 0.5], [Poisson({rate}), Poisson({generator.integers(1, 30)})])"
    return str(
        generator.choice(
            [
                f"Poisson({rate})",
                f"Binomial({generator.integers(1, 40)}, {probability})",
                f"Bernoulli({probability})",
                mixture,
            ]
        )
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_random_problems_against_a_grid_and_quadrature(seed):
    generator = np.random.default_rng(seed)
    count, draw_density = (
        generator.choice([2, 2, 3, 4]),
        draw_discrete_density if seed % 4 == 3 else draw_continuous_density,
    )
    weights = generator.integers(1, 6, count)
    loss = (
        generator.integers(1, 9, (count, count + generator.integers(2)))
        if seed % 3 == 0
        else np.ones((count, count), int)
    )
    np.fill_diagonal(loss, 0)
    problem = sr.Problem(
        [draw_density(generator) for _ in range(count)],
        priors=[sp.Rational(w, weights.sum()) for w in weights],
        loss=loss,
    )
    partition = sr.bayes_rule(problem).partition
    assert not partition.doubts

    points = np.concatenate([density.sample(2000) for density in problem.densities]).astype(float)
    points = np.r_[points, np.arange(60.0) if problem.is_discrete else generator.uniform(-9, 9, 2000)]
    log_pdfs = np.array([density.log_pdf(points) for density in problem.densities])
    is_finite = np.isfinite(log_pdfs.max(axis=0))
    risks = (loss.T * weights) @ np.exp(log_pdfs[:, is_finite] - log_pdfs[:, is_finite].max(axis=0))
    boundaries = [float(sp.N(point, 20)) for point in partition.points]
    decisions = np.array(partition.between)[np.searchsorted(boundaries, points[is_finite])]
    is_interior = ~np.isin(points[is_finite], boundaries)
    assert np.all(
        risks[decisions[is_interior], np.flatnonzero(is_interior)]
        <= risks.min(axis=0)[is_interior] * (1 + 1e-9) + 1e-300
    )

    exact, numerical = (sr.bayes_risk(problem, 14, method=method) for method in (None, "quadrature"))
    assert (
        not exact.notes and abs(exact.value - numerical.value) <= exact.bound + numerical.bound <= 1e-11 * exact.value
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("densities", "arguments"),
    [
        (["Normal(a, b)", "Normal(1, c)"], {"priors": "1/3"}),
        (["Exponential(a)", "Exponential(b)"], {"priors": "c/(1 + c)"}),
        (["Laplace(a, b)", "Laplace(c, b)"], {}),
        (["Cauchy(a, b)", "Cauchy(1, c)"], {}),
        (["Rayleigh(a)", "Rayleigh(b)"], {"loss": [[0, "c"], [1, 0]]}),
        (["Gamma(a, b)", "Exponential(c)"], {}),
        (["Beta(a, b)", "Beta(c, 2)"], {}),
        (["Uniform(0, a)", "Uniform(b, b + c)"], {}),
        (["Poisson(a)", "Poisson(b)"], {"loss": [[0, "c"], [1, 0]]}),
        (["Normal(a, b)", "Normal(-a, b)"], {"loss": [[0, 1, "c/4"], [1, 0, "c/4"]]}),
    ],
)
def test_symbolic_risks_hold_in_every_case(densities, arguments):
    problem = sr.Problem(densities, **arguments)
    symbolic = sr.bayes_risk(problem)
    assert symbolic.value is None and symbolic.conditions
    generator = np.random.default_rng(0)
    for _ in range(8):
        values = {name: sp.Rational(generator.choice([1, 2, 2, 4, 7]), 2) for name in "abc"}
        numeric = sr.bayes_risk(sr.substitute(problem, values))
        assert float(sr.Estimate.from_formula(sr.substitute(symbolic.exact, values))) == pytest.approx(
            float(numeric), rel=1e-13
        ), values
        assert sr.substitute(symbolic, values).value == numeric.value


def test_unresolved_interval_at_an_endpoint_preserves_relative_accuracy():
    error = sr.bayes_error(sr.Problem(["Triangular(0, 1, 2)", "Normal(200, 1)"]))
    tails = (sp.erfc(198 / sp.sqrt(2)) - sp.erfc(200 / sp.sqrt(2))) / 4
    assert abs(error.value - sp.N(tails, 30)) <= error.bound < error.value * 1e-14


@pytest.mark.slow
def test_a_symbolic_error_with_roots_runs_on_arrays():
    formula = sr.bayes_error(sr.Problem(["Beta(a, b)", "Beta(7, 2)"])).exact
    for a, b in ((1.5, 0.4), (2, 5)):
        expected = float(sr.bayes_error(sr.Problem([sr.Beta(a, b), "Beta(7, 2)"])))
        assert sr.lambdify(formula, ["a", "b"])(a, b) == pytest.approx(expected, rel=1e-12)


def test_error_of_an_oscillating_rule():
    error = sr.error_rate(sr.function_rule("sin(x)"), sr.Problem(["Normal(1.5, 1)", "Normal(4.5, 1)"]))
    endpoints = np.pi * np.arange(-6, 8)
    first, second = (
        np.diff([float(sp.erf((endpoint - mean) / 2**0.5)) / 2 for endpoint in endpoints]) for mean in (1.5, 4.5)
    )
    assert error.bound < 1e-14 and float(error) == pytest.approx((first[1::2].sum() + second[::2].sum()) / 2, rel=1e-12)


@pytest.mark.parametrize(
    "densities",
    [["LogNormal(-0.181, 16.5)", "LogNormal(0.0205, 19.8)"], ["Gamma(3, 1.6)", "Gamma(3, 4.43597)"]],
    ids=str,
)
def test_long_multiples_of_logarithms_are_not_turned_into_powers(densities):
    error = sr.bayes_error(sr.Problem(densities, priors=0.456))
    assert abs(sp.N(error.exact, 20) - error.value) <= error.bound and len(str(error.exact)) < 3000
