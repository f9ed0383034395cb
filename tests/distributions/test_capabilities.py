"""Family lookup, marginals, and the methods that a new multivariate family gets from its declared capabilities."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symrec as sr
from symrec.core.errors import ModelError, NotationError, UnsupportedError
from symrec.decision.log_ratio import compute_log_ratio
from symrec.distributions import Multivariate, Univariate, family
from symrec.distributions.capabilities import ConditionalForm
from symrec.distributions.registry import BUILTIN_FAMILY_NAMES
from symrec.risk.methods.bivariate.factorization import factorize_component


class _StickBreaking(Multivariate):
    """X and Y/(1 - X) are independent Beta(a, b) and Beta(c, d). No optional capability is declared."""

    dimension = 2

    def __init__(self, a, b, c, d):
        self.a, self.b, self.c, self.d = map(sp.S, (a, b, c, d))

    def build_formula(self, point):
        (x, y), (a, b, c, d) = point, self.arguments.values()
        constant = sp.gamma(a + b) * sp.gamma(c + d) / sp.Mul(*map(sp.gamma, (a, b, c, d)))
        return constant * x ** (a - 1) * (1 - x) ** (b - c - d) * y ** (c - 1) * (1 - x - y) ** (d - 1)

    def inside(self, point):
        return (point[0] > 0) & (point[1] > 0) & (sum(point) < 1)

    def sample(self, count, seed=0):
        generator, (a, b, c, d) = self.create_generator(count, seed), map(float, self.arguments.values())
        x = generator.beta(a, b, count)
        return np.column_stack([x, (1 - x) * generator.beta(c, d, count)])


class _FactorizedStickBreaking(_StickBreaking):
    def factorize_conditionally(self):
        return ConditionalForm(sr.Beta(self.a, self.b), sr.Beta(self.c, self.d), -1)


class _Wedge(Multivariate):
    """X and Y/(1 + X) are independent exponentials with the same rate."""

    dimension = 2

    def __init__(self, rate):
        self.rate = sp.S(rate)

    def build_formula(self, point):
        x, y = point
        return self.rate**2 * sp.exp(-self.rate * x) * sp.exp(-self.rate * y / (1 + x)) / (1 + x)

    def inside(self, point):
        return (point[0] > 0) & (point[1] > 0)

    def sample(self, count, seed=0):
        x, v = self.create_generator(count, seed).exponential(1 / float(self.rate), (2, count))
        return np.column_stack([x, (1 + x) * v])

    def factorize_conditionally(self):
        return ConditionalForm(sr.Exponential(self.rate), sr.Exponential(self.rate), 1)


@pytest.mark.parametrize("name", BUILTIN_FAMILY_NAMES)
def test_builtin_family_is_found_by_name_in_any_case(name):
    assert family(name.upper()).__name__ == name


def test_private_and_abstract_subclasses_are_not_families():
    class Unfinished(Univariate):
        pass

    for name in (Unfinished.__name__, "Wedge", "Elliptical"):
        with pytest.raises(NotationError, match="Unknown density"):
            family(name)


def test_formula_and_support_give_array_densities_and_a_classifier():
    densities = [_StickBreaking(2, 3, 2, 4), _StickBreaking(4, 2, 3, 2)]
    points = np.random.default_rng(0).uniform(-0.2, 0.9, (200, 2))
    x, y = points.T
    expected = np.array(
        [
            stats.beta(a, b).pdf(x) * stats.beta(c, d).pdf(y / (1 - x)) / (1 - x)
            for a, b, c, d in ((2, 3, 2, 4), (4, 2, 3, 2))
        ]
    )
    np.testing.assert_allclose([density.pdf(points) for density in densities], expected, rtol=1e-11)
    decisions = sr.classifier(sr.bayes_rule(sr.Problem(densities)))(points)
    np.testing.assert_array_equal(decisions, np.where(expected.any(axis=0), expected.argmax(axis=0), 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family_class", "max_bound", "method"),
    [(_StickBreaking, 0.003, "Monte Carlo"), (_FactorizedStickBreaking, 1e-6, "quadrature")],
)
def test_bayes_error_of_a_new_family(family_class, max_bound, method):
    # The classes share the distribution of X, so the error is that of Beta(2, 4) against Beta(4, 2).
    problem = sr.Problem([family_class(2, 3, 2, 4), family_class(2, 3, 4, 2)])
    error = sr.error_rate(sr.bayes_rule(problem), problem, 6, max_samples=100_000)
    assert method in error.method
    assert abs(float(error) - stats.beta(4, 2).cdf(0.5)) <= error.bound < max_bound


def test_bayes_error_of_an_unbounded_conditional_form():
    # X + V is sufficient and Gamma distributed, and the weighted densities cross at 2 ln 3/(3 - 1).
    problem = sr.Problem([_Wedge(1), _Wedge(3)])
    error = sr.error_rate(sr.bayes_rule(problem), problem, 6, max_samples=100_000)
    expected = (stats.gamma(2).cdf(np.log(3)) + stats.gamma(2, scale=1 / 3).sf(np.log(3))) / 2
    assert "quadrature" in error.method
    assert abs(float(error) - expected) <= error.bound < 1e-6


@pytest.mark.parametrize("alphas", [(2, 3, 0.1), (0.5, 0.2, 0.05), (1, 0.01, 0.9), (30, 1, 0.5)])
def test_pole_mass_bounds_the_probability_near_the_slanted_edge(alphas):
    expected = stats.beta(alphas[2], alphas[0] + alphas[1]).cdf(2.0**-48)
    assert expected <= factorize_component(sr.Dirichlet(alphas)).compute_pole_mass() <= 3 * expected


def test_pole_mass_is_zero_for_a_bounded_density():
    factorization = factorize_component(sr.Dirichlet([2, 3, 1]))
    assert factorization.compute_pole_mass() == factorization.compute_corner_mass() == 0


def test_exponential_family_log_ratio_matches_the_densities():
    f, g, point = sr.Dirichlet(["1/2", 3, 4]), sr.Dirichlet([3, 1, "5/2"]), sp.symbols("u v")
    ratio = compute_log_ratio(f, g, sp.S(2), point, ()).subs(dict(zip(point, (0.2, 0.3), strict=True)))
    assert float(ratio) == pytest.approx(np.log(2) + f.log_pdf([0.2, 0.3]) - g.log_pdf([0.2, 0.3]))


@pytest.mark.parametrize(
    "text",
    [
        "MultivariateNormal([0, 1, 0], [[2, 1, 0], [1, 2, 1], [0, 1, 3]])",
        "PearsonII([0, 1, 0], [[2, 1, 0], [1, 2, 1], [0, 1, 3]], 3)",
        "PearsonVII([0, 1, 0], [[2, 1, 0], [1, 2, 1], [0, 1, 3]], 4)",
        "Dirichlet([2, 3, 4, 5])",
        "KernelDensity([[0, 1, 2], [1, 0, 0]], [1, 2, 3])",
        "Mixture([1/3, 2/3], [Dirichlet([2, 3, 4, 5]), Independent([Dirichlet([2, 3, 4]), Normal(0, 1)])])",
    ],
)
def test_marginal_is_the_integral_over_the_other_feature(text):
    density, y = sr.distribution(text), np.sinh(np.linspace(-6, 6, 40_001))
    expected = integrate.trapezoid(density.pdf(np.column_stack([np.full_like(y, 0.2), y, np.full_like(y, 0.3)])), y)
    assert density.select_features([2, 0]).pdf([0.3, 0.2]) == pytest.approx(expected, rel=1e-5)
    assert density.select_features([1]).mean_array == pytest.approx(density.mean_array[1:2])


def test_marginal_keeps_feature_names():
    density = sr.MultivariateNormal([0, 1, 2], np.eye(3), features=["a", "b", "c"])
    assert density.select_features([2, 0]).feature_names == ("c", "a")


@pytest.mark.parametrize("indices", [[], [0, 0], [2], [-1], [0.0]])
def test_marginal_rejects_invalid_indices(indices):
    with pytest.raises(ModelError, match="distinct integers from 0 to 1"):
        sr.Dirichlet([1, 2, 3]).select_features(indices)


def test_marginal_without_a_closed_form_raises():
    product = sr.Independent(["Dirichlet([1, 2, 3])", "Normal(0, 1)"])
    for density, indices in (_Wedge(1), [0]), (product, [0, 2, 1]):
        with pytest.raises(UnsupportedError, match="no closed form for the marginal"):
            density.select_features(indices)
