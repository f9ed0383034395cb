"""The least-squares expansion of a function in an orthogonal basis."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp

from symrec.calculus.roots.implicit_numbers import ImplicitNumber
from symrec.core.derivation import Derivation, Label, Step, Table, make_equation, make_sentence, make_step
from symrec.core.errors import LimitError, ModelError, UnsupportedError
from symrec.core.immutable import Immutable
from symrec.core.threads import lazy, precision_lock
from symrec.core.type_aliases import NumberLike
from symrec.distributions.formula_input import find_variables, parse_user_formula
from symrec.notation.decimals import round_to_digits
from symrec.orthogonal.basis import Basis, expand_if_shorter, product
from symrec.orthogonal.integrand import Integrand
from symrec.orthogonal.system import MAX_DEGREE, System, X, is_numeric, parse_degree
from symrec.orthogonal.system_parser import parse_system
from symrec.symbolic.balls.evaluation import approximate_as_float
from symrec.symbolic.estimate import Accuracy, Estimate

_MAX_PRODUCTS = 200
_MAX_INTEGRATED_DEGREE = 50
_NON_CLOSED_FORM_TYPES = (sp.Integral, ImplicitNumber)


@precision_lock
def expand(
    function: NumberLike, system: System | Basis | str, degree: int | None = None, *, digits: int | None = None
) -> Expansion:
    r"""Expand a function in orthogonal polynomials by least squares.

    The sum $\sum_k c_k p_k$ with $c_k = \langle f, p_k \rangle / A_k$ has the least weighted squared error.

    Parameters
    ----------
    function
        The formula $f$. A multivariate one must be a sum of products of univariate functions.
    system
        A system or its text, or a basis from ``product``.
    degree
        The highest degree. It is left out for a basis.
    digits
        The significant digits of the residual.

    Returns
    -------
    Expansion
        The coefficients, their sum, the residual and the derivation.

    Examples
    --------
    >>> expansion = expand("|x|", "legendre", 2)
    >>> expansion.polynomial(), expansion.residual.exact
    (15*x**2/16 + 3/16, 1/96)
    """
    if isinstance(system, Basis) != (degree is None):
        raise ModelError("Give a system and a degree, or a basis alone.")
    basis = system if isinstance(system, Basis) else product(parse_system(system), parse_degree(degree))
    names = [variable.name for variable in basis.variables]
    formula = parse_user_formula(function, names, "The function")
    if formula.free_symbols and not formula.free_symbols & set(basis.variables):
        symbol_names, variable_names = (
            ", ".join(sorted(map(str, symbols))) for symbols in (formula.free_symbols, basis.variables)
        )
        raise ModelError(
            f"The function has {symbol_names}, and would count as a constant. Write it in {variable_names}."
        )
    return Expansion(formula, basis, Accuracy(digits).digits, find_variables([function], names))


class Expansion(Immutable):
    """A least-squares expansion, as returned by ``expand``.

    Attributes
    ----------
    basis : Basis
        The polynomials.
    coefficients : tuple of Expr
        The coefficient of each of ``basis.polynomials()``.

    Examples
    --------
    >>> expand("sign(x)", "legendre", 3).coefficients
    (0, 3/2, 0, -7/8)
    """

    def __init__(self, function: sp.Expr, basis: Basis, digits: int | None, variables: tuple[sp.Symbol, ...]) -> None:
        self._variables = variables
        self.function, self.basis, self._digits = function, basis, digits
        self._products = _separate_variables(function, basis.variables)
        project_cached = cache(partial(_project_function, degree=basis.degree))
        term_coefficients = [
            [
                constant * c
                for c in basis.multiply_factors(
                    [project_cached(*pair) for pair in zip(factors, basis.systems, strict=True)]
                )
            ]
            for constant, factors in self._products
        ]
        self.coefficients = tuple(map(sp.Add, *term_coefficients, strict=True))

    @precision_lock
    def polynomial(self, x: Any = None) -> Any:
        """Evaluate the approximation at ``x``: expanded for symbols and exact points, by the recurrence for floats."""
        if x is None:
            x = self._variables if self.basis.dimension > 1 else self._variables[0]
        is_exact = isinstance(x, tuple | list) and self.basis.dimension > 1 and np.array(x).dtype.kind in "iOU"
        if is_numeric(x) and not (is_exact and np.ndim(x) == 1):
            return self.basis.evaluate_series(self._normalised_coefficients, x)
        if self._is_in_span:
            return self.function.xreplace(
                dict(zip(self.basis.variables, self.basis.parse_point(x), strict=True))
            ).expand()
        return self.basis.expand_series(self.coefficients, x)

    @lazy
    def _is_in_span(self) -> bool:
        """Whether the function lies in the span of the basis, which irrational coefficients would obscure."""
        if not self.function.is_polynomial(*self.basis.variables):
            return False
        return set(sp.Poly(self.function, *self.basis.variables).monoms()) <= set(
            map(tuple, self.basis.degrees.tolist())
        )

    @lazy
    def _normalised_coefficients(self) -> np.ndarray:
        pairs = zip(self.coefficients, self.basis.squared_norms, strict=True)
        return np.array([approximate_as_float(c * sp.sqrt(norm / self.basis.mass)) for c, norm in pairs])

    @lazy
    def residual(self) -> Estimate:
        """The weighted squared error, ``∫ u (f - Σ c_k p_k)² = <f, f> - Σ c_k² A_k``."""
        if self._is_in_span:
            return Estimate.from_formula(sp.S.Zero, self._digits)
        compute_mean = cache(_compute_weighted_mean)
        mean_square = sp.Add(
            *(
                a
                * b
                * sp.Mul(
                    *(compute_mean(f * g, system) for f, g, system in zip(fs, gs, self.basis.systems, strict=True))
                )
                for a, fs in self._products
                for b, gs in self._products
            )
        )
        approximation_squared_norm = sp.Add(
            *(c**2 * norm for c, norm in zip(self.coefficients, self.basis.squared_norms, strict=True))
        )
        return Estimate.from_formula(
            expand_if_shorter(mean_square * self.basis.mass - approximation_squared_norm),
            self._digits,
            method="Parseval's identity",
        )

    @property
    def summary(self) -> dict[str, Any]:
        """The results, for JSON."""
        return {"coefficients": self.coefficients, "polynomial": self.polynomial(), "residual": self.residual}

    @property
    def derivation(self) -> Derivation:
        """The coefficients, their sum and the residual."""
        return Derivation(self._iterate_steps)

    def _iterate_steps(self) -> Iterator[Step]:
        columns = [self.basis.polynomials(), self.basis.squared_norms, self.coefficients]
        if all(c.is_number for c in self.coefficients) and not all(c.is_Rational for c in self.coefficients):
            columns.append(tuple(c if c.is_Integer else round_to_digits(c, 10) for c in self.coefficients))
        header = ("Term", "Squared norm", "Coefficient", "In decimals")[: len(columns)]
        yield make_step(
            "The coefficients",
            make_equation(Label("f(x)", "f(x)"), "=", self.function),
            make_sentence(
                "Each is the inner product of f with a term, for the weight ",
                self.basis.weight(),
                ", over the term's squared norm.",
            ),
            Table(header, list(zip(*columns, strict=True))),
        )
        yield make_step(
            "The approximation", make_equation(Label("f(x)", "f(x)"), "≈", _approximate_coefficients(self.polynomial()))
        )
        residual: Any = self.residual
        decimal_parts = () if residual.value is None or residual.exact.is_Integer else ("≈", residual.value)
        exact_parts = () if decimal_parts and residual.exact.has(*_NON_CLOSED_FORM_TYPES) else ("=", residual.exact)
        yield make_step(
            "The residual",
            "The weighted squared error is the squared norm of f less that of the approximation.",
            make_equation(Label("R", "R"), *exact_parts, *decimal_parts),
        )

    def __repr__(self) -> str:
        return f"<expansion of {self.function}: coefficients {self.coefficients}>"


def _approximate_coefficients(polynomial: sp.Expr) -> sp.Expr:
    """Return ``polynomial`` with decimal coefficients if they have no closed form, otherwise unchanged."""
    numeric_atoms = polynomial.atoms(*_NON_CLOSED_FORM_TYPES)
    if not numeric_atoms or any(atom.free_symbols for atom in numeric_atoms):
        return polynomial
    if polynomial.is_number:
        return round_to_digits(polynomial, 10)
    terms = polynomial.as_coefficients_dict(*polynomial.free_symbols)
    return sp.Add(
        *(Estimate.from_formula(sp.S(coefficient), 10).value * monomial for monomial, coefficient in terms.items())
    )


def _separate_variables(function: sp.Expr, variables: Sequence[sp.Symbol]) -> list[tuple[sp.Expr, tuple[sp.Expr, ...]]]:
    """Return ``function`` as a list of (constant, factors) terms, with one factor in x for each variable."""
    if len(variables) == 1:
        return [(sp.S.One, (function,))]
    products = []
    for term in sp.Add.make_args(_expand_into_products(function, variables)):
        parts = sp.separatevars(term, variables, dict=True)
        if parts is None:
            raise UnsupportedError(f"{term} is not a product of univariate functions, so it cannot be expanded.")
        products.append((parts["coeff"], tuple(sp.S(parts[v]).xreplace({v: X}) for v in variables)))
    if len(products) > _MAX_PRODUCTS:
        raise LimitError(f"The function is a sum of {len(products)} products, and the limit is {_MAX_PRODUCTS}.")
    return products


def _expand_into_products(function: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.Expr:
    def is_mixed(part: sp.Expr) -> bool:
        return isinstance(part, sp.sin | sp.cos) and len(part.free_symbols & set(variables)) > 1

    return sp.expand(function.replace(is_mixed, sp.expand_trig), log=False, power_base=False)


def _compute_weighted_mean(product: sp.Expr, system: System) -> sp.Expr:
    try:
        return _project_function(product, system, 0)[0]
    except ModelError:
        raise ModelError("There is no residual: f² has no finite integral, or it did not converge.") from None


def _project_function(function: sp.Expr, system: System, degree: int) -> list[sp.Expr]:
    """Return ``<f, p_k>/A_k`` for k up to ``degree``."""
    if function.is_polynomial(X):
        return _convert_polynomial_to_basis(function, system, degree)
    if system.is_discrete:
        raise UnsupportedError("For a discrete weight, only polynomials are expanded.")
    if degree > _MAX_INTEGRATED_DEGREE:
        raise LimitError(f"A non-polynomial function is expanded up to degree {_MAX_INTEGRATED_DEGREE}, not {degree}.")
    integrand = Integrand(function * system.weight(), *system.interval, system.conditions)
    inner_products = [integrand.integrate_product(polynomial) for polynomial in system.polynomials(degree)]
    if sp.oo in inner_products:
        raise ModelError(f"{function} has no finite integral with this weight, or its integration did not converge.")
    return [expand_if_shorter(inner_product / system.squared_norm(k)) for k, inner_product in enumerate(inner_products)]


def _convert_polynomial_to_basis(polynomial: sp.Expr, system: System, degree: int) -> list[sp.Expr]:
    """Return the coefficients of ``polynomial`` in ``system`` up to ``degree``, without integration.

    This is Horner's scheme with ``x p_k = (p_{k+1} - b p_k + c p_{k-1})/a``.
    """
    monomial_coefficients = sp.Poly(polynomial, X).all_coeffs()
    if len(monomial_coefficients) > 2 * MAX_DEGREE:
        raise LimitError(
            f"Polynomials up to degree {2 * MAX_DEGREE - 1} are expanded, not {len(monomial_coefficients) - 1}."
        )
    recurrence, coefficients = cache(system.recurrence), [monomial_coefficients[0]]
    for remaining_steps, constant in zip(
        range(len(monomial_coefficients) - 2, -1, -1), monomial_coefficients[1:], strict=True
    ):
        next_coefficients = [constant] + [sp.S.Zero] * len(coefficients)
        for k, coefficient in enumerate(coefficients):
            a, b, c = recurrence(k)
            next_coefficients[k + 1] += coefficient / a
            next_coefficients[k] -= coefficient * b / a
            next_coefficients[max(k - 1, 0)] += coefficient * c / a if k else 0
        # Each remaining step can lower the degree of a term by at most one, so higher terms are dropped.
        coefficients = list(map(expand_if_shorter, next_coefficients[: degree + remaining_steps + 1]))
    return (coefficients + [sp.S.Zero] * degree)[: degree + 1]
