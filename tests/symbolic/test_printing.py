import pytest
import sympy as sp

import symrec as sr
from symrec import notation
from symrec.symbolic.printing import to_latex, to_text

x, x1, x2, x10, v = sp.symbols("x x1 x2 x10 v", real=True)


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        (4 - 2 * x, "4 - 2*x"),
        (18 * x - 3 * x**2, "-3*x^2 + 18*x"),
        (4 + x10 + sp.log(2) + x2 + x1 * x2 + x1**2, "x1^2 + x1*x2 + x2 + x10 + 4 + ln(2)"),
        (sp.log(v / (1 - v)) + x + sp.log(x), "x + ln(x) + ln(v/(1 - v))"),
        (sp.erfc(sp.sqrt(2) * (x - 1) / 2) / 4, "Φ(1 - x)/2"),
        (sp.Union(sp.Interval.open(-sp.oo, 1), sp.Interval(2, 3)), "(-∞, 1) ∪ [2, 3]"),
        (sp.Range(3, sp.oo), "{3, 4, …}"),
        ((x <= 1) & (x > v), "v < x ≤ 1"),
        ((x > 0) & (v < 0), "x > 0 and v < 0"),
        (sp.exp(-x) / (9 * sp.sqrt(2 * sp.pi)), "exp(-x)/(9*sqrt(2*π))"),
        (sp.Symbol("sepal length") ** 2, "`sepal length`^2"),
        (sp.Integer(10) ** 5000, "1" + "0" * 5000),
        ((1 + sp.sqrt(5)) * x**2 - x, "(1 + sqrt(5))*x^2 - x"),
        (-2 * x * (v + 1) * (v + 2), "-2*(v + 1)*(v + 2)*x"),
        (sp.Eq(x, sp.floor(x)), "x ∈ ℤ"),
        (sp.Integral(x, (x, 0, v)) ** 2 / 2, "(∫[0, v] x dx)^2/2"),
        (sp.Piecewise((0, x < 0), (x, x <= 1), (1, True)), "{0 if x < 0; x if 0 ≤ x ≤ 1; 1 otherwise}"),
    ],
    ids=range(17),
)
def test_to_text_uses_textbook_notation(formula, text):
    assert to_text(formula) == text


@pytest.mark.parametrize(
    ("formula", "latex"),
    [
        (x1**2 / 2 - sp.Symbol("mu1"), r"\frac{1}{2} x_{1}^{2} - \mu_{1}"),
        (sp.erfc(1 / sp.sqrt(2)) / 2, r"\Phi{(-1)}"),
        (2 * sp.Symbol(r"\input{a}_%"), r"2 \cdot \text{\textbackslash{}input\{a\}\_\%}"),
        (-sp.exp(-x) / (v * sp.sqrt(2 * sp.pi)), r"- \frac{1}{\sqrt{2 \pi} v} e^{- x}"),
        (sp.Float("1.5e-30"), r"1.5 \times 10^{-30}"),
        (x**2 * (v + 1), r"(v + 1) x^{2}"),
        (sp.appellf1(1, 2, 3, 4, x, v), r"F_{1}(1; 2, 3; 4; x, v)"),
        (sp.Integral(x, x) / sp.pi, r"\frac{1}{\pi} \int x\, dx"),
    ],
    ids=range(8),
)
def test_to_latex_uses_textbook_notation(formula, latex):
    assert to_latex(formula) == latex


@pytest.mark.parametrize(
    "formula",
    [
        sp.erf(x) * x - sp.erfc((x - 5) / 9) ** 2 / 3,
        1 / sp.erfc(-x) - (x - 2) ** 3 / (1 - x),
        -(x**2) + sp.exp(-x / 2) * sp.sqrt(x) - sp.Rational(1, 3),
    ],
)
def test_printed_text_parses_to_the_same_value(formula):
    point = {sp.Symbol("x"): sp.Rational(3, 7), x: sp.Rational(3, 7)}
    assert float(notation.expression(to_text(formula)).subs(point)) == pytest.approx(float(formula.subs(point)))


def test_negative_root_is_parenthesized_in_subexpressions():
    root = min(sr.bayes_rule(sr.Problem(["Normal(0, 1)", "Cauchy(1, 1)"])).boundaries)
    assert to_latex(root).startswith("-")
    assert all(f"({to_latex(root)})" in to_latex(formula) for formula in (5 * root, x - root, root**2))
