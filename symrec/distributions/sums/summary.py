"""Summary of a sum's distribution: mean, variance, median, credible interval, and values at given points."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symrec.core.derivation import Block, Table
from symrec.core.threads import precision_lock
from symrec.distributions.base import T, Univariate
from symrec.notation.decimals import round_to_digits
from symrec.symbolic.estimate import Estimate
from symrec.symbolic.exact_numbers import make_symbol
from symrec.symbolic.substitution import substitute_unevaluated


@precision_lock
def summarise_distribution(
    distribution: Univariate, variable: str, level: sp.Expr, points: Sequence[sp.Expr], digits: int | None
) -> tuple[dict[str, Any], list[Block]]:
    """Return the statistics by name, and as tables. Quantiles are computed in float64 unless ``digits`` is given."""
    x = make_symbol(variable)
    statistics: dict[str, Any] = {
        "pieces": [
            {
                "low": piece.low,
                "high": piece.high,
                "pdf": substitute_unevaluated(distribution.get_display_density(piece), {T: x}),
            }
            for piece in distribution.density_pieces
        ],
        "mean": Estimate.from_formula(distribution.mean, digits),
        "variance": Estimate.from_formula(distribution.variance, digits),
    }
    rows = [[name.capitalize(), _to_display_value(statistics[name])] for name in ("mean", "variance")]
    if not distribution.free_symbols:
        if digits is None:
            float_points = distribution.quantile(0.5), *distribution.interval(float(level))
            quantiles = [sp.Float(point, 10) for point in float_points]
        else:
            exact_points = distribution.quantile(sp.S.Half), *distribution.interval(level)
            quantiles = [round_to_digits(point, digits) for point in exact_points]
        statistics |= {"median": quantiles[0], "interval": {"level": level, "low": quantiles[1], "high": quantiles[2]}}
        interval_label = f"{float(100 * level):g}% credible interval"
        rows += [
            ["Median", quantiles[0]],
            [f"{interval_label}, from", quantiles[1]],
            [f"{interval_label}, to", quantiles[2]],
        ]
    tables: list[Block] = [Table(["Quantity", "Value"], rows)]
    if points:
        values = [
            (point, *(_estimate_value(function(point), digits) for function in (distribution.pdf, distribution.cdf)))
            for point in points
        ]
        statistics["values"] = [dict(zip(("at", "pdf", "cdf"), row, strict=True)) for row in values]
        tables.append(
            Table([x, "Density", "Distribution function"], [list(map(_to_display_value, row)) for row in values])
        )
    return statistics, tables


def _estimate_value(formula: sp.Expr, digits: int | None) -> Estimate | sp.Expr:
    return formula if formula is sp.oo else Estimate.from_formula(formula, digits)


def _to_display_value(value: Estimate | sp.Expr) -> sp.Expr:
    if not isinstance(value, Estimate):
        return value
    is_short = isinstance(value.exact, sp.Rational) and value.exact.q < 10**6
    return value.exact if value.value is None or is_short else value.value
