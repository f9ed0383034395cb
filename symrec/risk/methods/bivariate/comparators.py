"""Which decisions a rule can take in each cell, from interval bounds on the functions whose signs it tests."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import sympy as sp

from symrec.decision.rule import Rule
from symrec.decision.rules.function.schemes import SignTest, build_sign_tests
from symrec.risk.methods.bivariate.interval_arithmetic import VALUE
from symrec.risk.methods.bivariate.interval_evaluator import IntervalEvaluator, NoEnclosureError, X, Y


class Comparisons(NamedTuple):
    """The sign tests that may change the decision within a cell. A cell can have any number of them."""

    cell_indices: np.ndarray
    bounds: np.ndarray
    is_irregular: np.ndarray
    follows_edge: np.ndarray
    """Whether exactly one slanted or curved edge of a support crosses the cell, so that the gradient is unbounded."""


class Comparator(Protocol):
    """The interval extension of a rule."""

    cost: int
    """The relative work for one cell."""

    def compare(self, cells: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, Comparisons]:
        """Narrow ``candidates``, a Boolean row for each cell with a column for each decision and for undecided."""


class FormulaComparator:
    """A rule that takes a decision where the signs of ``formulas`` pass all of that decision's ``tests``."""

    def __init__(self, formulas: Sequence[sp.Expr], tests: Sequence[Sequence[SignTest]], is_total: bool) -> None:
        """``is_total`` says that some decision passes its tests wherever the formulas are defined."""
        self._is_total = is_total
        # Multiples of one formula share a boundary, which no subdivision would separate.
        signs, primitives = [], []
        for formula in formulas:
            primitive = formula.as_content_primitive()[1]
            signs.append(-1 if primitive.could_extract_minus_sign() else 1)
            primitives.append(signs[-1] * primitive)
        self._formulas = list(dict.fromkeys(primitives))
        self._tests = [
            [
                (self._formulas.index(primitives[index]), signs[index] * (-1 if relation is sp.Lt else 1), relation)
                for index, relation in decision_tests
            ]
            for decision_tests in tests
        ]
        self.cost = 1 + sum(1 for formula in self._formulas for _ in sp.preorder_traversal(formula)) // 30

    def compare(self, cells: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, Comparisons]:
        evaluator = IntervalEvaluator(cells)
        enclosures = [evaluator.enclose(formula) for formula in self._formulas]
        candidates = candidates.copy()
        is_undetermined = np.zeros((len(enclosures), len(candidates)), dtype=bool)
        for decision, tests in enumerate(self._tests):
            uncertain = np.zeros_like(is_undetermined)
            for index, sign, relation in tests:
                bounds, _, may_be_undefined, is_undefined = enclosures[index]
                low, high = (sign * bounds[:, VALUE])[::sign]
                is_zero = (low == 0) & (high == 0)
                candidates[:, decision] &= ~((high < 0) | is_undefined | (is_zero & (relation is not sp.Ge)))
                uncertain[index] = ~((low > 0) | is_zero) | may_be_undefined
            is_undetermined |= uncertain & candidates[:, decision]
        if self._is_total:
            candidates[:, -1] &= np.any(
                [np.broadcast_to(e.may_be_undefined, len(candidates)) for e in enclosures], axis=0
            )
        is_determined = ~is_undetermined.any(axis=0)
        candidates[is_determined, -1] = ~candidates[is_determined, :-1].any(axis=1)
        indices, cell_indices = np.nonzero(is_undetermined)
        stacked = np.stack([enclosure.bounds for enclosure in enclosures], axis=2)
        is_irregular = np.array([is_determined | each.is_irregular | each.may_be_undefined for each in enclosures])
        bounds = stacked[:, :, indices, cell_indices]
        return candidates, Comparisons(
            cell_indices, bounds, is_irregular[is_undetermined], np.zeros(len(indices), dtype=bool)
        )


def build_formula_comparator(rule: Rule) -> FormulaComparator:
    """Return the comparator of a rule with explicit decision functions. Raise ``NoEnclosureError`` for other rules."""
    if (compared := rule.build_compared_formulas()) is None:
        raise NoEnclosureError(rule)
    scheme, formulas = compared
    variables = dict(zip(rule.variables, (X, Y), strict=True))
    formulas = [formula.xreplace(variables) for formula in formulas]
    is_total = scheme == "largest" or len(formulas) == 1
    return FormulaComparator(formulas, build_sign_tests(scheme, len(rule.decisions)), is_total)
