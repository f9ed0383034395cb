"""Lowering of the minimum-expected-loss decision, given the class scores."""

from collections.abc import Sequence
from functools import cmp_to_key

import sympy as sp

from symrec.decision.lowering.equality_patterns import make_entry_symbols
from symrec.program.float_constants import round_to_float
from symrec.program.operations import Affine, Formulas, Gather, Largest, Odds, Operation, Pool, Posteriors
from symrec.symbolic.signs import compare_numbers

type Loss = Sequence[Sequence[sp.Expr]]

TIE_MARGIN = 2.0**-42
"""Log scores within this margin are tied, so that an exact tie goes to the earlier decision despite rounding."""


def find_class_costs(loss: Loss) -> list[sp.Expr] | None:
    """Return each class's misclassification cost, or None if ``loss`` has no such form.

    The form requires that decision i is the only optimum for class i, and that all other decisions have equal regret.
    """
    costs = []
    for index, row in enumerate(_compute_regrets(loss)):
        error_regrets = {*row[:index], *row[index + 1 :]}
        if len(row) != len(loss) or row[index] != 0 or len(error_regrets) > 1 or 0 in error_regrets:
            return None
        costs.append(error_regrets.pop())
    return costs


def lower_minimum_risk(scores: Operation, loss: Loss) -> Largest:
    """Return the operation that minimises expected loss, for ``loss[true][decided]`` and scores ``ln(prior ×
    density)``.

    Expected regrets are compared by their logarithms, so that the tie margin does not depend on the unit of the losses.
    """
    regrets = _compute_regrets(loss)
    columns = list(zip(*regrets, strict=True))
    if any(row.count(sp.S.Zero) > 1 for row in regrets) or not all(map(any, columns)):
        return _lower_minimum_log_risk(scores, columns)
    matrix = [[round_to_float(regret) for regret in column] for column in columns]
    risks = Affine(Posteriors(scores), [0] * scores.size, matrix, [0] * len(matrix))
    risk_symbols = make_entry_symbols(risks)
    return Largest(Formulas(risks, risk_symbols, [-sp.log(risk) for risk in risk_symbols]), TIE_MARGIN)


def _lower_minimum_log_risk(scores: Operation, columns: Loss) -> Largest:
    """Compare risks in log space: where two decisions tie for one class, the others decide, however improbable they
    are.
    """
    odds_symbols, log_odds = make_entry_symbols(scores), Odds([scores])
    groups = [
        [odds_symbol + sp.log(regret) for odds_symbol, regret in zip(odds_symbols, column, strict=True) if regret != 0]
        for column in columns
    ]
    terms = Formulas(log_odds, odds_symbols, [term for group in groups for term in group])
    risks = Pool(terms, [len(group) for group in groups], "log-sum-exp")
    # The maximum log odds is 0, or -inf outside all supports, in which case no difference exceeds -inf.
    combined = Gather([Pool(log_odds, [log_odds.size], "max"), risks])
    max_log_odds, *risk_symbols = make_entry_symbols(combined)
    return Largest(
        Formulas(combined, [max_log_odds, *risk_symbols], [max_log_odds - risk for risk in risk_symbols]), TIE_MARGIN
    )


def _compute_regrets(loss: Loss) -> list[list[sp.Expr]]:
    """Return ``loss`` with each row's minimum subtracted, which changes no decision."""
    rows = [[sp.S(cost) for cost in row] for row in loss]
    row_minima = [min(row, key=cmp_to_key(compare_numbers)) for row in rows]
    return [
        [cost - minimum if compare_numbers(cost, minimum) else sp.S.Zero for cost in row]
        for row, minimum in zip(rows, row_minima, strict=True)
    ]
