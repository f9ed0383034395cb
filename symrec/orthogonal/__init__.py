"""Systems of orthogonal polynomials, their products, and least-squares expansions in them."""

from symrec.orthogonal.basis import Basis, product
from symrec.orthogonal.classical import Jacobi as jacobi
from symrec.orthogonal.classical import chebyshev, chebyshev_u, hermite, laguerre, legendre
from symrec.orthogonal.expansion import Expansion, expand
from symrec.orthogonal.polynomial_table import table
from symrec.orthogonal.system import System
from symrec.orthogonal.weighted import from_weight

__all__ = [
    "Basis",
    "Expansion",
    "System",
    "chebyshev",
    "chebyshev_u",
    "expand",
    "from_weight",
    "hermite",
    "jacobi",
    "laguerre",
    "legendre",
    "product",
    "table",
]
