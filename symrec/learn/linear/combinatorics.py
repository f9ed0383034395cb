"""Combinatorics of decision functions: coefficient counts, Cover's dichotomies, capacities and the nearest-neighbour
error.

Every numeric argument may be an integer or a symbol.
"""

from typing import Any, Literal

import sympy as sp

from symrec.core.errors import LimitError, ModelError, validate_choice
from symrec.core.threads import precision_lock
from symrec.core.type_aliases import NumberLike
from symrec.notation import scalar

MAX_POINTS = 1_000_000
MAX_DIMENSION = 20_000
_MAX_EXPANDED_TERMS = 20
SURFACES = ("hyperplane", "sphere", "quadric", "polynomial")


@precision_lock
def coefficient_count(dimension: NumberLike, degree: NumberLike) -> sp.Expr:
    r"""Return the number of coefficients of a full polynomial, including the constant.

    Parameters
    ----------
    dimension
        The number of features $n$, an integer or a symbol.
    degree
        The degree $r$, an integer or a symbol.

    Returns
    -------
    sympy.Expr
        The binomial coefficient $\binom{n + r}{r}$.

    Examples
    --------
    >>> coefficient_count(3, 2)
    10
    """
    n, r = (
        _read_integer_or_symbol(dimension, "The dimension", 0, MAX_DIMENSION),
        _read_integer_or_symbol(degree, "The degree", 0, MAX_DIMENSION),
    )
    return _build_binomial(n + r, r)


@precision_lock
def dichotomies(points: NumberLike, dimension: NumberLike) -> sp.Expr:
    r"""Return the number of linearly separable labellings of points in general position.

    Parameters
    ----------
    points
        The number of points $N$, an integer or a symbol.
    dimension
        The number of features $n$, an integer or a symbol. For a generalised function, it is the number of terms
        besides the constant.

    Returns
    -------
    sympy.Expr
        Cover's count $D(N, n) = 2 \sum_{k=0}^{n} \binom{N - 1}{k}$.

    Examples
    --------
    >>> dichotomies(4, 2), dichotomies("N", 2)
    (14, N**2 - N + 2)
    """
    count = _read_integer_or_symbol(points, "The number of points", 1, MAX_POINTS)
    return 2 * _sum_binomials(count - 1, _read_integer_or_symbol(dimension, "The dimension", 0, MAX_DIMENSION))


@precision_lock
def separable_probability(points: NumberLike, dimension: NumberLike) -> sp.Expr:
    """Return the probability that a random labelling of points in general position is linearly separable.

    Parameters
    ----------
    points
        The number of points $N$, an integer or a symbol.
    dimension
        The number of features $n$, an integer or a symbol. For a generalised function, it is the number of terms
        besides the constant.

    Returns
    -------
    sympy.Expr
        $D(N, n)/2^N$, where $D$ is `dichotomies`.

    Examples
    --------
    >>> separable_probability(4, 2)
    7/8
    """
    return dichotomies(points, dimension) / 2 ** scalar(points, "The number of points")


@precision_lock
def capacity(
    dimension: NumberLike,
    surface: Literal["hyperplane", "sphere", "quadric", "polynomial"] | None = None,
    degree: NumberLike | None = None,
) -> sp.Expr:
    """Return the number of points at which half of the labellings are separable.

    Parameters
    ----------
    dimension
        The number of features, an integer or a symbol.
    surface
        The kind of decision surface. The default is `"hyperplane"`, or `"polynomial"` if `degree` is given.
    degree
        The degree of a polynomial surface.

    Returns
    -------
    sympy.Expr
        Twice the number of coefficients of the surface.

    Examples
    --------
    >>> capacity("n", "quadric")
    (n + 1)*(n + 2)
    """
    surface = surface or ("hyperplane" if degree is None else "polynomial")
    validate_choice(surface, SURFACES, "surface")
    if (surface == "polynomial") != (degree is not None):
        raise ModelError("A polynomial surface needs degree=, and no other surface takes it.")
    if surface == "sphere":
        return 2 * (coefficient_count(dimension, 1) + 1)
    return 2 * coefficient_count(dimension, {"hyperplane": 1, "quadric": 2}.get(surface, degree))


@precision_lock
def neighbours_error(samples: NumberLike, neighbours: NumberLike = 1) -> sp.Expr:
    r"""Return the error of the nearest-neighbours rule for two distant, equiprobable classes.

    The formula holds only if every distance within a class is less than every distance between the classes. The rule
    then errs only if fewer than $q/2$ samples come from the true class.

    Parameters
    ----------
    samples
        The number of random training samples $N$, an integer or a symbol.
    neighbours
        The odd number of neighbours $q$, an integer or a symbol.

    Returns
    -------
    sympy.Expr
        $2^{-N} \sum_{k=0}^{(q-1)/2} \binom{N}{k}$.

    Examples
    --------
    >>> neighbours_error(10, 3)
    11/1024
    """
    count = _read_integer_or_symbol(samples, "The number of samples", 1, MAX_POINTS)
    q = _read_integer_or_symbol(neighbours, "The number of neighbours", 1, MAX_DIMENSION)
    if q.is_even or (q - count).is_positive:
        raise ModelError(f"The formula needs an odd number of neighbours, at most the {count} samples, not {q}.")
    return _sum_binomials(count, (q - 1) / 2) / 2**count


def _build_binomial(upper_index: sp.Expr, lower_index: sp.Expr) -> sp.Expr:
    should_expand = lower_index.is_Integer and lower_index <= _MAX_EXPANDED_TERMS
    return (
        sp.expand_func(sp.binomial(upper_index, lower_index))
        if should_expand
        else sp.binomial(upper_index, lower_index)
    )


def _sum_binomials(upper_index: sp.Expr, last_index: sp.Expr) -> sp.Expr:
    """Return the sum of ``C(upper_index, k)`` for k from 0 to ``last_index``."""
    if upper_index.is_Integer and last_index.is_Integer:
        total = term = 1
        for k in range(min(int(last_index), int(upper_index))):
            term = term * (int(upper_index) - k) // (k + 1)
            total += term
        return sp.Integer(total)
    if last_index.is_Integer and last_index <= _MAX_EXPANDED_TERMS:
        return sp.expand(sp.Add(*(_build_binomial(upper_index, sp.Integer(k)) for k in range(last_index + 1))))
    used_names = {symbol.name for symbol in upper_index.free_symbols | last_index.free_symbols}
    index = sp.Symbol(next((name for name in "kji" if name not in used_names), "k_"), integer=True)
    return sp.Sum(sp.binomial(upper_index, index), (index, 0, last_index))


def _read_integer_or_symbol(value: Any, description: str, minimum: int, maximum: int) -> sp.Expr:
    number = scalar(value, description)
    if number.free_symbols:
        return number
    if not number.is_Integer or number < minimum:
        raise ModelError(f"{description} must be an integer, at least {minimum}, or a symbol, not {number}.")
    if number > maximum:
        raise LimitError(f"{description} can be at most {maximum:,}, not {number}.")
    return number
