"""The classical orthogonal polynomials: Legendre, Laguerre, Hermite, Chebyshev and Jacobi."""

from typing import Any

import sympy as sp

from symrec.core.errors import ModelError
from symrec.core.type_aliases import NumberLike
from symrec.notation import scalar, write
from symrec.orthogonal.system import Recurrence, System
from symrec.symbolic.signs import compute_sign

_ZERO, _ONE, _TWO = map(sp.Integer, range(3))


class Legendre(System):
    """Weight 1 on (-1, 1), with ``P_k(1) = 1``, as in SymPy."""

    name, letter = "legendre", "P"
    standard_interval = (-_ONE, _ONE)

    def compute_standard_weight(self, t: sp.Expr) -> sp.Expr:
        return _ONE

    def compute_standard_recurrence(self, k: sp.Expr) -> Recurrence:
        return Recurrence((2 * k + 1) / (k + 1), _ZERO, k / (k + 1))

    def compute_standard_squared_norm(self, k: sp.Expr) -> sp.Expr:
        return 2 / (2 * k + 1)


class Laguerre(System):
    """Weight ``exp(-x)`` on (0, ∞), with ``L_k(0) = k!``: that is k! times the polynomial of SymPy and SciPy."""

    name, letter = "laguerre", "L"
    standard_interval = (_ZERO, sp.oo)

    def compute_standard_weight(self, t: sp.Expr) -> sp.Expr:
        return sp.exp(-t)

    def compute_standard_recurrence(self, k: sp.Expr) -> Recurrence:
        return Recurrence(-_ONE, 2 * k + 1, k**2)

    def compute_standard_squared_norm(self, k: sp.Expr) -> sp.Expr:
        return sp.factorial(k) ** 2


class Hermite(System):
    """Weight ``exp(-x²)`` on the real line, with leading coefficient ``2^k``: the physicists' form, as in SymPy."""

    name, letter = "hermite", "H"
    standard_interval = (-sp.oo, sp.oo)

    def compute_standard_weight(self, t: sp.Expr) -> sp.Expr:
        return sp.exp(-(t**2))

    def compute_standard_recurrence(self, k: sp.Expr) -> Recurrence:
        return Recurrence(_TWO, _ZERO, 2 * k)

    def compute_standard_squared_norm(self, k: sp.Expr) -> sp.Expr:
        return sp.sqrt(sp.pi) * 2**k * sp.factorial(k)


class Chebyshev(System):
    """The first kind: weight ``1/√(1 - x²)`` on (-1, 1), with ``T_k(cos θ) = cos kθ``."""

    name, letter = "chebyshev", "T"
    standard_interval = (-_ONE, _ONE)

    def compute_standard_weight(self, t: sp.Expr) -> sp.Expr:
        return 1 / sp.sqrt(1 - t**2)

    def compute_standard_recurrence(self, k: sp.Expr) -> Recurrence:
        return Recurrence(_select_by_degree(k, _TWO, _ONE), _ZERO, _ONE)

    def compute_standard_squared_norm(self, k: sp.Expr) -> sp.Expr:
        return _select_by_degree(k, sp.pi / 2, sp.pi)


class ChebyshevU(System):
    """The second kind: weight ``√(1 - x²)`` on (-1, 1), with ``U_k(1) = k + 1``."""

    name, letter = "chebyshev-u", "U"
    standard_interval = (-_ONE, _ONE)

    def compute_standard_weight(self, t: sp.Expr) -> sp.Expr:
        return sp.sqrt(1 - t**2)

    def compute_standard_recurrence(self, k: sp.Expr) -> Recurrence:
        return Recurrence(_TWO, _ZERO, _ONE)

    def compute_standard_squared_norm(self, k: sp.Expr) -> sp.Expr:
        return sp.pi / 2


class Jacobi(System):
    r"""The Jacobi polynomials, orthogonal on $(-1, 1)$ with weight $(1 - x)^\alpha (1 + x)^\beta$, scaled as in SymPy.

    Parameters
    ----------
    alpha, beta
        The exponents of the weight, each above -1.
    centre, scale
        The system is that of ``(x - centre)/scale``.

    Examples
    --------
    >>> Jacobi(1, 2).polynomial(2)
    21*x**2/4 - 3*x/2 - 3/4
    """

    name, letter = "jacobi", "P"
    standard_interval = (-_ONE, _ONE)

    def __init__(self, alpha: NumberLike, beta: NumberLike, centre: NumberLike = 0, scale: NumberLike = 1) -> None:
        self.alpha, self.beta = scalar(alpha, "alpha"), scalar(beta, "beta")
        if any(power.is_infinite or compute_sign(power + 1) in (0, -1) for power in (self.alpha, self.beta)):
            raise ModelError(f"The Jacobi weight has moments only for alpha and beta above -1, not {alpha} and {beta}.")
        super().__init__(centre, scale)

    @property
    def arguments(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "beta": self.beta, **super().arguments}

    @property
    def text(self) -> str:
        return f"jacobi({write(self.alpha)}, {write(self.beta)})"

    def compute_standard_weight(self, t: sp.Expr) -> sp.Expr:
        return (1 - t) ** self.alpha * (1 + t) ** self.beta

    def compute_standard_recurrence(self, k: sp.Expr) -> Recurrence:
        alpha, beta, total = self.alpha, self.beta, self.alpha + self.beta
        s, denominator = 2 * k + total, (k + 1) * (k + total + 1)
        # The general form is 0/0 at k = 0 when alpha + beta is 0 or -1.
        return Recurrence(
            _select_by_degree(k, (s + 1) * (s + 2) / (2 * denominator), total / 2 + 1),
            _select_by_degree(k, (s + 1) * (alpha**2 - beta**2) / (2 * denominator * s), (alpha - beta) / 2),
            _select_by_degree(k, (k + alpha) * (k + beta) * (s + 2) / (denominator * s), _ZERO),
        )

    def compute_standard_squared_norm(self, k: sp.Expr) -> sp.Expr:
        total = self.alpha + self.beta
        denominator = _select_by_degree(k, (2 * k + total + 1) * sp.gamma(k + total + 1), sp.gamma(total + 2))
        return (
            2 ** (total + 1)
            * sp.gamma(k + self.alpha + 1)
            * sp.gamma(k + self.beta + 1)
            / (denominator * sp.factorial(k))
        )


def _select_by_degree(k: sp.Expr, general_value: sp.Expr, value_at_zero: sp.Expr) -> sp.Expr:
    """Return ``value_at_zero`` for ``k = 0`` and otherwise ``general_value``, as a Piecewise if ``k`` is symbolic."""
    if k.is_Integer:
        return general_value if k else value_at_zero
    return sp.Piecewise((value_at_zero, sp.Eq(k, 0)), (general_value, True))


legendre = Legendre()
"""The Legendre polynomials, orthogonal on $(-1, 1)$ with weight 1."""
laguerre = Laguerre()
r"""The Laguerre polynomials, orthogonal on $(0, \infty)$ with weight $e^{-x}$."""
hermite = Hermite()
"""The physicists' Hermite polynomials, orthogonal on the real line with weight $e^{-x^2}$."""
chebyshev = Chebyshev()
"""The Chebyshev polynomials of the first kind, orthogonal on $(-1, 1)$ with weight $(1 - x^2)^{-1/2}$."""
chebyshev_u = ChebyshevU()
"""The Chebyshev polynomials of the second kind, orthogonal on $(-1, 1)$ with weight $(1 - x^2)^{1/2}$."""
SYSTEMS_BY_NAME = {system.name: system for system in (legendre, laguerre, hermite, chebyshev, chebyshev_u)}
