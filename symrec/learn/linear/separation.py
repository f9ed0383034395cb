"""Weights that separate labelled samples, or a certificate that there are none."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
import sympy as sp
from flint import fmpq

from symrec.core.derivation import Derivation, Step, Table, make_sentence, make_step
from symrec.core.errors import DataError, LimitError, validate_choice
from symrec.core.immutable import Immutable
from symrec.core.threads import lazy, precision_lock
from symrec.data.samples import SamplesLike, read_samples
from symrec.data.type_aliases import LabelsLike
from symrec.decision.point_evaluation import format_point
from symrec.decision.rules.function.rule import FunctionRule
from symrec.decision.rules.function.schemes import SCHEMES
from symrec.learn.linear.inequalities import StrictInequalitySystem
from symrec.learn.linear.terms import Terms, TermsLike, choose_centre_and_scale, to_sympy_number

type Scheme = Literal["largest", "one-against-rest", "pairwise"]

MAX_WEIGHTS = 600
MAX_ENTRIES = 20_000_000
_MAX_DISPLAYED_SAMPLES = 24


class _Subproblem(NamedTuple):
    """Samples to separate jointly: their row indices, the group index of each, and the group names."""

    rows: np.ndarray
    group_indices: np.ndarray
    group_names: tuple[Any, ...]


@precision_lock
def separate(
    X: SamplesLike,
    y: LabelsLike | None = None,
    *,
    degree: int | None = None,
    terms: TermsLike | None = None,
    scheme: Scheme = "largest",
    features: Iterable[str] | None = None,
) -> Separation:
    """Decide exactly whether decision functions can separate labelled samples.

    Every sample must be classified correctly with a positive margin. A float means its shortest decimal.

    Parameters
    ----------
    X
        The samples, one in each row: an array, a list of rows, or a data frame, whose columns name the features. A flat
        list is one feature.
    y
        The class of each row, or the name of a column of the data frame `X`. Classes are sorted, with numbers before
        text.
    degree
        The degree of a polynomial decision function. The default is a linear function.
    terms
        The terms of a generalised decision function, such as `["x1^2", "x2"]`, in place of `degree`. A constant term is
        added.
    scheme
        For more than two classes, the decision functions: one for each class with the largest winning (`"largest"`),
        one for each class against the others (`"one-against-rest"`), or one for each pair (`"pairwise"`).
    features
        The names of the features. For a data frame, they select the columns and their order.

    Returns
    -------
    Separation
        Separating weights, or a certificate that there are none. It is true if the samples are separable.

    Raises
    ------
    LimitError
        If there are too many weights or inequalities.

    Examples
    --------
    >>> separate([[0, 0], [1, 1], [1, 0], [0, 1]], [1, 1, 2, 2]).certificate
    {0: 1/2, 1: 1/2, 2: 1/2, 3: 1/2}
    """
    validate_choice(scheme, SCHEMES, "scheme")
    return Separation(Terms(read_samples(X, y, features=features), degree, terms), scheme)


class Separation(Immutable):
    """The result of `separate`. It is true if the samples are separable.

    Attributes
    ----------
    is_separable
        Whether separating weights exist.
    weights
        A row of integers for each function, in the order of `terms`, or None.
    certificate
        If there are no weights, a dict of positive multipliers, and otherwise None. For two groups, the keys are sample
        indices, the multipliers of each group sum to 1, and both weighted means of the terms equal `common_point`. For
        the `"largest"` scheme, a key is (sample index, other class), and denotes `d_true - d_other > 0` at that sample.
    conflict
        The classes that cannot be separated, or None.
    terms
        The terms that the weights multiply.
    classes
        The sorted class names.
    scheme
        The scheme of the decision functions, which is `"pairwise"` for two classes.
    samples
        The samples.

    Examples
    --------
    >>> separate([0, 1, 2], ["a", "b", "a"]).common_point
    (1,)
    """

    def __init__(self, terms: Terms, scheme: str) -> None:
        self._terms = terms
        self.terms, self.samples = terms.formulas, terms.samples
        self.classes = terms.samples.classes
        self.scheme = "pairwise" if len(self.classes) == 2 else scheme
        weight_rows: list[tuple[sp.Expr, ...]] = []
        infeasible_subproblem, certificate = None, None
        for subproblem in self._iterate_subproblems():
            weights, certificate = _solve_subproblem(terms, subproblem)
            if weights is None:
                infeasible_subproblem = subproblem
                break
            weight_rows += weights if len(subproblem.group_names) > 2 else weights[:1]
        self.is_separable = infeasible_subproblem is None
        self.weights = tuple(weight_rows) if infeasible_subproblem is None else None
        self.certificate = certificate
        self.conflict = None if infeasible_subproblem is None else infeasible_subproblem.group_names
        self._infeasible_subproblem = infeasible_subproblem

    def _iterate_subproblems(self) -> Iterator[_Subproblem]:
        labels = self._terms.samples.labels
        all_rows = np.arange(len(labels))
        if self.scheme == "largest":
            yield _Subproblem(all_rows, labels, self.classes)
        elif self.scheme == "one-against-rest":
            for index, name in enumerate(self.classes):
                yield _Subproblem(all_rows, (labels != index).astype(np.intp), (name, "the rest"))
        else:
            for (i, a), (j, b) in combinations(enumerate(self.classes), 2):
                rows = np.flatnonzero((labels == i) | (labels == j))
                yield _Subproblem(rows, (labels[rows] == j).astype(np.intp), (a, b))

    def __bool__(self) -> bool:
        return self.is_separable

    @lazy
    def common_point(self) -> tuple[sp.Expr, ...] | None:
        """For two inseparable groups, term values that lie in the convex hulls of both; otherwise None."""
        if (
            self._infeasible_subproblem is None
            or self.certificate is None
            or len(self._infeasible_subproblem.group_names) > 2
        ):
            return None
        first_group_rows = (
            set(self._infeasible_subproblem.rows[self._infeasible_subproblem.group_indices == 0].tolist())
            & self.certificate.keys()
        )
        scaled = (
            [self.certificate[row] * to_sympy_number(value) for value in self._terms.evaluate_exact_row(row)]
            for row in first_group_rows
        )
        return tuple(sp.Add(*column) for column in zip(*scaled, strict=True))[:-1]

    @lazy
    def rule(self) -> FunctionRule:
        """The decision rule defined by ``weights``."""
        if self.weights is None:
            raise DataError(
                f"No weights on these terms separate {' and '.join(map(str, self.conflict or ()))}: learn.separate() "
                "gives the certificate. Raise the degree, or use a method that allows mistakes, such as nearest-mean."
            )
        functions = [self._terms.build_function(row) for row in self.weights]
        origin = Derivation(*self.derivation)
        return FunctionRule(functions, self.scheme, classes=self.classes, features=self._terms.features, origin=origin)

    @property
    def derivation(self) -> Derivation:
        """The inequalities, and their solution or the contradiction."""
        return Derivation(self._iterate_steps)

    def _iterate_steps(self) -> Iterator[Step]:
        samples = self._terms.samples
        blocks = [
            make_sentence("A decision function is a weighted sum of the terms ", format_point(self.terms), "."),
            make_sentence(
                f"Each of the {len(samples)} samples must lie strictly on its own side, which is linear in the weights."
            ),
        ]
        if len(self.classes) == 2 and len(samples) <= _MAX_DISPLAYED_SAMPLES and len(self.terms) <= 10:
            weights = sp.Matrix([*sp.symbols(f"w1:{len(self.terms)}"), sp.Symbol("w0")])
            values = (
                weights.dot(list(map(to_sympy_number, self._terms.evaluate_exact_row(row))))
                for row in range(len(samples))
            )
            inequalities = (
                sp.Lt(v, 0) if label else sp.Gt(v, 0) for v, label in zip(values, samples.labels, strict=True)
            )
            rows = [(*self._format_sample_cells(row), inequality) for row, inequality in enumerate(inequalities)]
            yield make_step("The inequalities", *blocks, Table(("Sample", "Point", "Class", "Inequality"), rows))
        else:
            yield make_step("The inequalities", *blocks)
        if self.weights is not None:
            table = Table(("Term", *["Weight"] * len(self.weights)), list(zip(self.terms, *self.weights, strict=True)))
            yield make_step("A solution", "These weights satisfy every inequality; that was checked exactly.", table)
        else:
            yield self._build_infeasibility_step(self.certificate or {})

    def _build_infeasibility_step(self, certificate: dict[Any, sp.Expr]) -> Step:
        if self.common_point is None:
            rows = [
                (*self._format_sample_cells(row), other_class, weight)
                for (row, other_class), weight in certificate.items()
            ]
            return make_step(
                "No solution",
                "At each of these samples its own class's function must exceed the rival's.",
                Table(("Sample", "Point", "Class", "Rival", "Multiplier"), rows),
                "With these multipliers the inequalities add up to 0 > 0, whatever the weights.",
            )
        first, second = self.conflict or ()
        return make_step(
            "No solution",
            Table(
                ("Sample", "Point", "Class", "Multiplier"),
                [(*self._format_sample_cells(r), w) for r, w in certificate.items()],
            ),
            make_sentence(
                f"With these multipliers the terms have the same mean on both sides ({first} and {second}), namely ",
                format_point(self.common_point),
                ". A separating function would be both positive and negative there, so there is none.",
            ),
        )

    def _format_sample_cells(self, row: int) -> tuple[Any, ...]:
        samples = self._terms.samples
        return (
            row + 1,
            format_point(list(map(to_sympy_number, samples.points[row]))),
            samples.classes[samples.labels[row]],
        )

    def __repr__(self) -> str:
        return f"<separable: weights {self.weights}>" if self else f"<not separable: certificate {self.certificate}>"


def _solve_subproblem(
    terms: Terms, subproblem: _Subproblem
) -> tuple[list[tuple[sp.Expr, ...]] | None, dict[Any, sp.Expr] | None]:
    """Return ``(weights, None)`` or ``(None, certificate)`` for ``subproblem``.

    Kesler's construction gives one inequality for each sample and other group, with the last group's function fixed at
    0.
    """
    group_count, term_count = len(subproblem.group_names), len(terms.formulas)
    unknown_count, inequality_count = term_count * (group_count - 1), len(subproblem.rows) * (group_count - 1)
    if unknown_count > MAX_WEIGHTS or unknown_count * inequality_count > MAX_ENTRIES:
        raise LimitError(
            f"This makes {inequality_count:,} inequalities in {unknown_count:,} weights. The limits "
            f"are {MAX_WEIGHTS} weights and "
            f"{MAX_ENTRIES:,} coefficients. Lower the degree, take fewer samples, or use the pairwise scheme."
        )
    values = terms.values[subproblem.rows]
    centres, scales = zip(*(*map(choose_centre_and_scale, values.T[:-1]), (fmpq(0), fmpq(1))), strict=True)
    centre, scale = np.array(centres, dtype=float), np.array(scales, dtype=float)
    sample_indices, other_groups = np.nonzero(subproblem.group_indices[:, None] != np.arange(group_count))
    signs = (
        np.eye(group_count, dtype=np.int64)[subproblem.group_indices[sample_indices]]
        - np.eye(group_count, dtype=np.int64)[other_groups]
    )[:, :-1]

    def expand_rows(table: np.ndarray) -> np.ndarray:
        return (signs[:, :, None] * table[sample_indices, None, :]).reshape(inequality_count, unknown_count)

    def compute_exact_row(row: int) -> list[fmpq]:
        standardised = [
            (v - c) / s
            for v, c, s in zip(
                terms.evaluate_exact_row(subproblem.rows[sample_indices[row]]), centres, scales, strict=True
            )
        ]
        return [sign * value for sign in signs[row].tolist() for value in standardised]

    error_bounds = abs(
        expand_rows(
            (terms.compute_error_bounds(subproblem.rows) + (abs(values) + abs(centre)) * 2.0**-50 + 1e-300) / scale
        )
    )
    solution, multipliers = StrictInequalitySystem(
        expand_rows((values - centre) / scale), error_bounds, compute_exact_row
    ).solve()
    if multipliers is not None:
        keys = [
            (int(subproblem.rows[sample_indices[row]]), subproblem.group_names[other_groups[row]])
            for row in sorted(multipliers)
        ]
        multiplier_values = [to_sympy_number(multipliers[row]) for row in sorted(multipliers)]
        if group_count > 2:
            return None, dict(zip(keys, multiplier_values, strict=True))
        return None, {row: 2 * multiplier for (row, _), multiplier in zip(keys, multiplier_values, strict=True)}
    functions = np.array([*(solution or ()), *[fmpq(0)] * term_count]).reshape(group_count, term_count) / np.array(
        scales
    )
    functions[:, -1] -= functions @ np.array(centres)
    return _scale_to_integers(functions.tolist()), None


def _scale_to_integers(functions: Sequence[Sequence[fmpq]]) -> list[tuple[sp.Expr, ...]]:
    weights = [weight for row in functions for weight in row]
    factor = fmpq(math.lcm(*(int(weight.q) for weight in weights)), math.gcd(*(int(weight.p) for weight in weights)))
    return [tuple(to_sympy_number(weight * factor) for weight in row) for row in functions]
