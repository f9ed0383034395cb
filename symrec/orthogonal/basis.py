"""Multivariate bases of products of orthogonal polynomials."""

import math
import numbers
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import sympy as sp

from symrec.core.errors import LimitError, ModelError, validate_choice
from symrec.core.threads import lazy, precision_lock
from symrec.distributions.evaluation.evaluator import to_float_array
from symrec.notation import scalar
from symrec.orthogonal.system import System, parse_degree, run_recurrence
from symrec.program.operations import Features, Operation, Series
from symrec.program.runner import Runner
from symrec.symbolic.balls.evaluation import approximate_as_float
from symrec.symbolic.exact_numbers import get_default_feature_names, make_symbol
from symrec.symbolic.value import Value

TRUNCATIONS = ("total", "maximum")
MAX_TERMS = 100_000
MAX_VARIABLES = 200


def count_terms(dimension: int, degree: int, truncation: str = "total") -> int:
    """Return the number of products in a basis."""
    return math.comb(dimension + degree, degree) if truncation == "total" else (degree + 1) ** dimension


def build_degree_table(dimension: int, degree: int, truncation: str = "total") -> np.ndarray:
    """Return one row of degrees per product, sorted by total degree and then with earlier variables first.

    >>> build_degree_table(2, 2).tolist()
    [[0, 0], [1, 0], [0, 1], [2, 0], [1, 1], [0, 2]]
    """
    validate_choice(truncation, TRUNCATIONS, "truncation")
    count = count_terms(dimension, parse_degree(degree), truncation)
    if count > MAX_TERMS:
        count_text = f"{count:,}" if count < 10**15 else f"about 10^{round(math.log10(count))}"
        advice = "Lower the degree" + (", or truncate by total degree." if truncation == "maximum" else ".")
        raise LimitError(
            f"A basis of {truncation} degree {degree} in {dimension} variables has {count_text} terms, "
            "and the limit is "
            f"{MAX_TERMS:,}. {advice}"
        )
    table = np.zeros((1, 0), dtype=np.int16)
    for _ in range(dimension):
        remaining_degrees = degree - table.sum(axis=1) if truncation == "total" else np.full(len(table), degree)
        parents, new_degrees = np.nonzero(np.arange(degree + 1) <= remaining_degrees[:, None])
        table = np.column_stack([table[parents], new_degrees.astype(np.int16)])
    table = table[::-1]
    return table[np.argsort(table.sum(axis=1), kind="stable")]


def product(
    systems: System | Sequence[System],
    degree: int,
    *,
    dimension: int | None = None,
    truncation: Literal["total", "maximum"] = "total",
) -> Basis:
    r"""Return the basis of products $p_{k_1}(x_1) \cdots p_{k_n}(x_n)$ of orthogonal polynomials.

    Parameters
    ----------
    systems
        One system for each variable, or one system for all of them.
    degree
        The highest degree.
    dimension
        The number of variables, if one system is given.
    truncation
        Whether ``degree`` limits the sum of a product's degrees (``"total"``) or each of them (``"maximum"``).

    Returns
    -------
    Basis
        The products, sorted by total degree.

    Examples
    --------
    >>> from symrec.orthogonal import hermite
    >>> product(hermite, 1, dimension=2, truncation="maximum").polynomials()
    (1, 2*x1, 2*x2, 4*x1*x2)
    """
    if dimension is not None and not (isinstance(dimension, numbers.Integral) and 1 <= dimension <= MAX_VARIABLES):
        raise ModelError(f"A basis has from 1 to {MAX_VARIABLES} variables, not {dimension!r}.")
    basis = Basis([systems] * (dimension or 1) if isinstance(systems, System) else systems, degree, truncation)
    if dimension not in (None, basis.dimension):
        raise ModelError(f"There are {basis.dimension} systems for {dimension} variables. Give one, or one for each.")
    return basis


class Basis(Value):
    """Products of orthogonal polynomials in several variables, as returned by ``product``.

    Attributes
    ----------
    systems : tuple of System
        The system of each variable.
    degrees : ndarray
        One row for each term, with the degree of its factor in each variable.

    Examples
    --------
    >>> from symrec.orthogonal import legendre
    >>> product(legendre, 1, dimension=2).squared_norms
    (4, 4/3, 4/3)
    """

    def __init__(self, systems: Sequence[System], degree: int, truncation: str = "total") -> None:
        if not isinstance(systems, Sequence) or not all(isinstance(system, System) for system in systems):
            raise ModelError(f"Give a system such as orthogonal.legendre, or a list of them, not {systems!r}.")
        if not 1 <= len(systems) <= MAX_VARIABLES:
            raise LimitError(f"A basis has from 1 to {MAX_VARIABLES} variables, not {len(systems)}.")
        self.systems = tuple(systems)
        self.dimension = len(self.systems)
        self.degree = parse_degree(degree)
        self.truncation = truncation
        self.degrees = build_degree_table(self.dimension, self.degree, truncation)

    @property
    def arguments(self) -> Mapping[str, Any]:
        return {"systems": self.systems, "degree": self.degree, "truncation": self.truncation}

    def __len__(self) -> int:
        return len(self.degrees)

    @lazy
    def variables(self) -> tuple[sp.Symbol, ...]:
        """``x`` for a univariate basis and ``x1 … xn`` otherwise."""
        return tuple(map(make_symbol, get_default_feature_names(self.dimension)))

    def parse_point(self, x: Any) -> tuple[sp.Expr, ...]:
        """Return ``x`` as exact or symbolic coordinates, or the variables if it is None."""
        if x is None:
            return self.variables
        is_list = isinstance(x, sp.MatrixBase) or (np.iterable(x) and not isinstance(x, str))
        point = tuple(scalar(value, "A coordinate") for value in (x if is_list else [x]))
        if len(point) != self.dimension:
            raise ModelError(f"The basis has {self.dimension} variables, not {len(point)}.")
        return point

    @precision_lock
    def polynomials(self, x: Any = None) -> tuple[sp.Expr, ...]:
        """Return the terms as products, at the symbols or exact point ``x``."""
        pairs = zip(self.systems, self.parse_point(x), strict=True)
        return self.multiply_factors([system.polynomials(self.degree, value) for system, value in pairs])

    @precision_lock
    def expand_series(self, coefficients: Sequence[sp.Expr], x: Any = None) -> sp.Expr:
        """Return ``Σ c_k φ_k`` expanded in monomials, at the symbols or exact point ``x``."""
        terms = dict(zip(map(tuple, self.degrees.tolist()), coefficients, strict=True))
        # Convert to monomials one variable at a time, which keeps the cost nearly linear in the number of terms.
        for axis, system in enumerate(self.systems):
            rows, parts = system.compute_coefficient_rows(self.degree), defaultdict(list)
            for degrees, coefficient in terms.items():
                for power, factor in enumerate(rows[degrees[axis]]):
                    if factor != 0:
                        parts[(*degrees[:axis], power, *degrees[axis + 1 :])].append(factor * coefficient)
            terms = {powers: sp.Add(*summands) for powers, summands in parts.items()}
        point = self.parse_point(x)
        return sp.Add(
            *(expand_if_shorter(c) * sp.Mul(*map(sp.Pow, point, powers, strict=True)) for powers, c in terms.items())
        )

    @precision_lock
    def weight(self, x: Any = None) -> sp.Expr:
        """Return the product of the weights at ``x``."""
        return sp.Mul(*(system.weight(value) for system, value in zip(self.systems, self.parse_point(x), strict=True)))

    @lazy
    def squared_norms(self) -> tuple[sp.Expr, ...]:
        """For each term, the product of its factors' squared norms."""
        return self.multiply_factors(
            [[system.squared_norm(k) for k in range(self.degree + 1)] for system in self.systems]
        )

    @lazy
    def mass(self) -> sp.Expr:
        """The integral of the weight, which is the squared norm of the term 1."""
        return sp.Mul(*(system.squared_norm(0) for system in self.systems))

    def multiply_factors(self, factors: Sequence[Sequence[sp.Expr]]) -> tuple[sp.Expr, ...]:
        """Return, for each term, the product of ``factors[variable][degree]``."""
        return tuple(
            sp.Mul(*(variable_factors[k] for variable_factors, k in zip(factors, row, strict=True)))
            for row in self.degrees.tolist()
        )

    @lazy
    def recurrences(self) -> np.ndarray:
        """For each variable, the result of its system's ``compute_normalised_recurrences``."""
        return np.array([system.compute_normalised_recurrences(self.degree) for system in self.systems])

    def iterate_normalised_values(self, points: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield, for each block of ``points``, its row slice and the (terms, rows) array of term values.

        Each term is scaled to the norm of the constant term.
        """
        block_size = max(16, 2**18 // max(len(self), self.degree * self.dimension))
        for start in range(0, len(points), block_size):
            block = points[start : start + block_size]
            values = np.ones((len(self), len(block)))
            for system, steps, column, degrees in zip(
                self.systems, self.recurrences, block.T, self.degrees.T, strict=True
            ):
                factors = np.array(list(run_recurrence(steps, system.compute_offsets(column), np.ones(len(block)))))
                nonzero_indices = np.flatnonzero(degrees)
                values[nonzero_indices] *= factors[degrees[nonzero_indices]]
            yield slice(start, start + block_size), values

    def build_series_operation(self, source: Operation, weights: np.ndarray) -> Series:
        """Return the kernel operation that sums the normalised terms, once for each row of ``weights``."""
        centre = [approximate_as_float(system.centre) for system in self.systems]
        # The operation needs at least one recurrence row.
        steps = self.recurrences if self.degree else np.zeros((self.dimension, 1, 3))
        return Series(source, centre, steps, self.degrees, weights)

    def evaluate_series(self, weights: np.ndarray, x: Any) -> Any:
        """Evaluate the sum of the normalised terms with ``weights`` at the floats ``x``.

        ``x`` has any shape for a univariate basis, and otherwise one point per row.
        """
        points = to_float_array(x)[..., None] if self.dimension == 1 else to_float_array(x)
        if points.shape[-1:] != (self.dimension,):
            raise ModelError(f"The basis has {self.dimension} variables, but the points have shape {points.shape}.")
        values = Runner(self.build_series_operation(Features(self.dimension), weights))(
            points.reshape(-1, self.dimension)
        )
        return values.reshape(points.shape[:-1])[()]

    def __repr__(self) -> str:
        return f"Basis({list(self.systems)}, {self.degree}, {self.truncation!r})"


def expand_if_shorter(value: sp.Expr) -> sp.Expr:
    """Return ``value`` expanded, if that is cheap and reduces its operation count."""
    if value.is_Atom or sp.count_ops(value) > 400:
        return value
    return min(value, sp.expand(value, func=False, log=False, power_exp=False, power_base=False), key=sp.count_ops)
