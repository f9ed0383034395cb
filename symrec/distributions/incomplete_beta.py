"""The incomplete Beta function as a hypergeometric function, and as a continued fraction."""

import numbers
from collections.abc import Iterator

import sympy as sp

from symrec.core.derivation import Derivation, Label, Step, Table, make_equation, make_sentence, make_step
from symrec.core.errors import ModelError
from symrec.core.immutable import Immutable
from symrec.core.threads import lazy, precision_lock
from symrec.core.type_aliases import NumberLike
from symrec.distributions.parameters import Parameters
from symrec.distributions.special import beta, betainc_regularized
from symrec.symbolic.estimate import Estimate
from symrec.symbolic.substitution import power

MAX_CONVERGENTS = 1000
_DISPLAYED_TERM_COUNT = 5


class IncompleteBeta(Immutable):
    r"""The regularised incomplete Beta function $I_x(a, b)$, which is the distribution function of `Beta(a, b)`.

    It is written as $K \cdot {}_2F_1(1 - b, 1; a + 1; -x/(1 - x))$, where $K$ is `factor`, and the hypergeometric
    function is expanded as a continued fraction.

    Parameters
    ----------
    a, b
        The shape parameters, which are positive.
    x
        The argument, with $0 \le x < 1$.

    Examples
    --------
    >>> function = IncompleteBeta(2, 3, "1/4")
    >>> function.factor, function.convergents(3), function.formula
    (27/128, (41/33, 67/54, 67/54), 67/256)
    """

    @precision_lock
    def __init__(self, a: NumberLike, b: NumberLike, x: NumberLike) -> None:
        parser = Parameters("IncompleteBeta")
        self.a, self.b = parser.shape("parameter a", a), parser.shape("parameter b", b)
        self.x = parser.real("point x", x)
        if not (parser.assume_less(sp.S.Zero, self.x, strictly=False) and parser.assume_less(self.x, sp.S.One)):
            parser.refuse("point x", "must be at least 0 and below 1", self.x)
        self.conditions = parser.conditions

    @lazy
    def formula(self) -> sp.Expr:
        """``I_x(a, b)``."""
        return betainc_regularized(self.a, self.b, 0, self.x)

    @lazy
    def factor(self) -> sp.Expr:
        """``x**a (1 - x)**(b - 1) / (a B(a, b))``."""
        return power(self.x, self.a) * power(1 - self.x, self.b - 1) / (self.a * beta(self.a, self.b))

    @lazy
    def hypergeometric(self) -> sp.Expr:
        """The 2F1 factor. Its power series converges for x below 1/2, and terminates if b is an integer."""
        return sp.hyper([1 - self.b, 1], [self.a + 1], -self.x / (1 - self.x))

    @precision_lock
    def terms(self, count: int) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
        """Return the first `count` pairs `(a_n, b_n)` of `2F1 = 1 + a_1/(b_1 + a_2/(b_2 + …))`, valid for every x."""
        if not isinstance(count, numbers.Integral) or not 0 <= count <= MAX_CONVERGENTS:
            raise ModelError(f"The number of terms must be a whole number from 0 to {MAX_CONVERGENTS}, not {count!r}.")
        a, b, odds = self.a, self.b, self.x / (1 - self.x)
        pairs = []
        for n in range(1, count + 1):
            if n == 1:
                numerator = odds * (b - 1) / (a + 1)
            else:
                numerator = odds**2 * (n - 1) * (a + b + n - 2) * (a + n - 1) * (b - n)
                numerator /= (a + 2 * n - 3) * (a + 2 * n - 2) ** 2 * (a + 2 * n - 1)
            denominator = 2 * (odds + 2) * n * (n + a - 1) + a * (a - 2 - b * odds)
            pairs.append((numerator, denominator / ((a + 2 * n - 2) * (a + 2 * n))))
        return tuple(pairs)

    @precision_lock
    def convergents(self, count: int) -> tuple[sp.Expr, ...]:
        """Return the continued fraction truncated after 1 to `count` terms. Times `factor`, they tend to `formula`."""
        numerators, denominators, values = (sp.S.One, sp.S.One), (sp.S.Zero, sp.S.One), []
        for numerator, denominator in self.terms(count):
            numerators = numerators[1], denominator * numerators[1] + numerator * numerators[0]
            denominators = denominators[1], denominator * denominators[1] + numerator * denominators[0]
            values.append(numerators[1] / denominators[1])
        return tuple(values)

    def estimate(self, digits: int | None = None) -> Estimate:
        """Return the certified value of `formula` to `digits` significant digits, 15 by default."""
        with precision_lock:
            return Estimate.from_formula(self.formula, digits, conditions=self.conditions, derivation=self.derivation)

    @property
    def derivation(self) -> Derivation:
        """The hypergeometric form, and the first convergents."""
        return Derivation(self._iterate_steps)

    def _iterate_steps(self) -> Iterator[Step]:
        name, factor = Label("I_x(a, b)", "I_x(a, b)"), sp.Symbol("K")
        yield make_step(
            "The hypergeometric form",
            make_sentence("With a = ", self.a, ", b = ", self.b, " and x = ", self.x, ":"),
            make_equation(name, "=", sp.Mul(factor, self.hypergeometric, evaluate=False)),
            make_equation(factor, "=", self.factor),
        )
        fraction = Label("1 + a₁/(b₁ + a₂/(b₂ + …))", r"1 + \cfrac{a_1}{b_1 + \cfrac{a_2}{b_2 + \dots}}")
        header = ["n", Label("aₙ", "a_n"), Label("bₙ", "b_n")]
        rows = [[n, *map(sp.factor, pair)] for n, pair in enumerate(self.terms(_DISPLAYED_TERM_COUNT), 1)]
        if not self.factor.free_symbols:
            header += ["Convergent", "Times K"]
            for row, value in zip(rows, self.convergents(_DISPLAYED_TERM_COUNT), strict=True):
                row += [value.evalf(12), (self.factor * value).evalf(12)]
        yield make_step(
            "The continued fraction", make_equation(self.hypergeometric, "=", fraction), Table(header, rows)
        )
