import numpy as np
import pytest
import sympy as sp

import symrec as sr
from symrec import MultivariateNormal, PearsonII, PearsonVII
from symrec.decision.quadrics.quadric import Quadric, build_density_quadric
from symrec.symbolic.balls.evaluation import working_precision

X = x1, x2, x3 = sp.symbols("x1:4")
FIRST, SECOND = ([0, 1, 0], [[2, 1, 0], [1, 2, 0], [0, 0, 1]]), ([1, 0, 0.5], [[1, 0, 0.25], [0, 3, 0], [0.25, 0, 1]])


@pytest.mark.parametrize("build", [MultivariateNormal, lambda *a: PearsonII(*a, 2), lambda *a: PearsonVII(*a, 3.7)])
def test_quadric_sign_matches_weighted_density_difference(build):
    f, g = build(*FIRST), build(*SECOND)
    quadric = build_density_quadric(f, g, 2, 5)
    points = np.vstack([f.sample(300), g.sample(300)])
    values = sr.lambdify(quadric.expression(X), X)(*points.T)
    log_ratios = f.log_pdf(points) - g.log_pdf(points) + np.log(2 / 5)
    assert (np.sign(values) == np.sign(log_ratios)).all()
    if build is MultivariateNormal:
        np.testing.assert_allclose(values, log_ratios, atol=1e-12)
    with working_precision(80):
        matrix, vector, constant = quadric.to_balls()
    exact = [*quadric.matrix, *quadric.vector, quadric.constant]
    np.testing.assert_allclose([*map(float, [*matrix.entries(), *vector.entries(), constant])], [*map(float, exact)])


def test_unsupported_pairs_have_no_quadric():
    assert build_density_quadric(PearsonVII(*FIRST, 4), PearsonVII(*SECOND, 5)) is None
    assert build_density_quadric(PearsonII(*FIRST, 4), PearsonVII(*SECOND, 4)) is None
    assert Quadric.from_expression(x1**3, X) is Quadric.from_expression(sp.exp(x1), X) is None


def test_decision_function_is_simplified():
    problem = sr.Problem([MultivariateNormal([3, 6], [[0.5, 0], [0, 2]]), MultivariateNormal([3, -2], 2 * np.eye(2))])
    rule = sr.bayes_rule(problem)
    assert str(rule.decision_function("H1", "H2")) == "-3*x1**2/4 + 9*x1/2 + 4*x2 - 59/4 + log(2)"
    assert "parabola" in sr.render(rule, "text")


def test_high_dimensional_derivation_avoids_exact_algebra():
    roots = np.random.default_rng(0).normal(size=(2, 40, 80))
    f, g = (MultivariateNormal(root[:, 0], root @ root.T) for root in roots)
    assert "too many to print" in sr.render(sr.bayes_rule(sr.Problem([f, g])), "text")
    assert "precision" not in vars(f)


@pytest.mark.parametrize(
    ("polynomial", "name", "base"),
    [
        (x1 - 2 * x3 + 1, "hyperplane", None),
        ((x1 - x2 + 1) ** 2, "hyperplane", None),
        (1 - (x1 - 3) ** 2 - x2**2 - x3**2, "sphere", None),
        (x1**2 + x1 * x2 + x2**2 + x2 * x3 / 3 + x3**2 + x1 * x3 / 5 - x1, "ellipsoid", None),
        (x1**2 + x2**2 + (1 + sp.Rational(1, 10**40)) * x3**2 - 1, "ellipsoid", None),
        (x1 * x2 - x3**2 - sp.log(2), "hyperboloid", None),
        (x1 * x2 - x3**2 + sp.log(6) - sp.log(2) - sp.log(3), "cone", None),
        ((x1 + x3) ** 2 - x2**2 + x3, "paraboloid", None),
        ((x1 + x2) ** 2 + x1 + x3, "cylinder", "paraboloid"),
        ((x1 - x3) ** 2 + (x2 - x3) ** 2 - 2, "cylinder", "ellipsoid"),
        (x1**2 + x2**2, "cylinder", "point"),
        ((x1 + sp.sqrt(2) * x2) ** 2 - 2, "pair of planes", None),
        ((x1 - 1) * (x2 + x3), "pair of planes", None),
        ((x1 - 1) ** 2 + x2**2 + x3**2, "point", None),
        (x1**2 + 1, "empty", None),
        (sp.S.Zero, "everywhere", None),
    ],
    ids=str,
)
def test_polynomial_shape_and_canonical_form(polynomial, name, base):
    shape = sr.boundary_shape(polynomial, features=X)
    assert (shape.name, shape.base) == (name, base)
    y = np.array([0.3, -1.1, 0.7])
    x = np.array(shape.centre, dtype=float)[:, 0] + shape.axes @ y
    canonical = (shape.canonical.lhs - shape.canonical.rhs).subs(zip(sp.symbols("y1:4"), y, strict=True))
    assert float(canonical) == pytest.approx(float(polynomial.subs(zip(X, x, strict=True))), abs=1e-10)


def test_rule_boundary_shapes_and_errors():
    problem = sr.Problem([MultivariateNormal([0, 0], np.diag(d)) for d in ([1, 4], [4, 1], [1, 1], [4, 4])])
    assert sr.boundary_shape(problem, "H1", "H2").description == "two crossing lines"
    circle = sr.boundary_shape(problem, "H3", "H4").canonical
    assert sp.simplify(circle.rhs / circle.lhs.coeff(sp.Symbol("y1"), 2) - 8 * sp.log(4) / 3) == 0
    with pytest.raises(sr.SymrecError, match="Name the two decisions"):
        sr.boundary_shape(problem)
    with pytest.raises(sr.SymrecError, match="depends on the sign"):
        sr.boundary_shape("x1^2 + a x2^2 - 1", features=["x1", "x2"])
    with pytest.raises(sr.SymrecError, match="no hyperplane or quadric"):
        sr.boundary_shape(sr.Problem(["Dirichlet([2, 3, 4])", "Dirichlet([4, 1, 2])"]))
