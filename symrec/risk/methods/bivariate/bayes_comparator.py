"""Interval bounds on the log likelihood ratios that a Bayes rule tests.

The logarithm of each mixture component is a quadratic plus a linear combination of shared terms. Coefficients are
subtracted before intervals are formed, so that what two classes have in common cancels exactly.
"""

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symrec.decision.problem import Problem
from symrec.distributions import Distribution, Independent
from symrec.distributions.base import T
from symrec.distributions.capabilities import ConditionalFactor, ConditionalForm, ConditionallyFactorizable
from symrec.distributions.multivariate.elliptical import Elliptical
from symrec.distributions.multivariate.normal import to_multivariate_normal
from symrec.distributions.multivariate.pearson import Pearson
from symrec.risk.methods.bivariate import interval_arithmetic as iv
from symrec.risk.methods.bivariate.comparators import Comparisons
from symrec.risk.methods.bivariate.interval_arithmetic import CENTRE, GRADIENT, VALUE, VALUES
from symrec.risk.methods.bivariate.interval_evaluator import (
    IntervalEvaluator,
    LogAbs,
    LogQuotient,
    NoEnclosureError,
    X,
    Y,
    split_logarithm,
)
from symrec.risk.methods.bivariate.marginals import LogitBeta
from symrec.risk.multivariate.log_ratios import Logit, LogRatios
from symrec.risk.multivariate.scores import BayesScoreFunction
from symrec.symbolic.balls.evaluation import approximate_as_float

_REAL_LINE = (-math.inf, math.inf)
_TIE_TOLERANCE = 2.0**-46


class _Component(NamedTuple):
    """``Σ coefficient·term - |whitening·(point - mean)|²/2`` within ``box``, where ``constraint`` is positive."""

    terms: Sequence[tuple[float, sp.Expr]]
    box: tuple[tuple[float, float], ...] = (_REAL_LINE, _REAL_LINE)
    constraint: sp.Expr = sp.S.One
    mean: np.ndarray = np.zeros(2)
    whitening: np.ndarray = np.zeros((2, 2))


def _expand_mixtures(density: Distribution, shared: Container[Distribution]) -> Iterator[tuple[float, Distribution]]:
    """Yield the weighted summands of ``density``, expanding the factors of a product. A factor in ``shared`` is not
    expanded, so that it cancels as one term.
    """
    if density.is_mixture and density not in shared:
        for weight, component in density.get_mixture_components():
            for inner_weight, summand in _expand_mixtures(component, shared):
                yield approximate_as_float(weight) * inner_weight, summand
    elif len(factors := density.get_independent_factors()) > 1:
        expansions = (_expand_mixtures(factor, shared) for factor in factors)
        for (first_weight, first), (second_weight, second) in product(*expansions):
            yield first_weight * second_weight, Independent([first, second])
    else:
        yield 1.0, density


def _list_components(density: Any) -> Iterator[_Component]:
    """Yield the summands of a ``density`` that is not a mixture."""
    if isinstance(density, Pearson):
        offsets = sp.Matrix([X - sp.Float(density.mean_array[0]), Y - sp.Float(density.mean_array[1])])
        rows = density.whitening / math.sqrt(approximate_as_float(density.spread))
        # Unevaluated products keep the subtraction of the mean first.
        scores = (
            sp.Add(*(sp.Mul(w, z, evaluate=False) for w, z in zip(row, offsets, strict=True) if w))
            for row in rows.tolist()
        )
        base = 1 + density.profile_sign * sp.Add(*(sp.Pow(score, 2, evaluate=False) for score in scores))
        terms = [(density.log_peak, sp.S.One), (-density.profile_sign * density.k_float, sp.log(base, evaluate=False))]
        yield _Component(terms, constraint=base if density.profile_sign < 0 else sp.S.One)
    elif isinstance(density, Elliptical) and density.is_normal:
        yield _Component([(density.log_peak, sp.S.One)], mean=density.mean_array, whitening=density.whitening)
    elif density.kernel_count:
        whitening = np.diag(1 / density.bandwidth_array)
        for sample in density.samples:
            yield _Component([(density.log_constant, sp.S.One)], mean=sample, whitening=whitening)
    elif isinstance(density, ConditionallyFactorizable) and (form := density.factorize_conditionally()):
        yield _build_scaled_component(density, form)
    elif isinstance(density, LogRatios):
        first_marginal, second_marginal = density.marginals
        yield _Component([*_split_logit(first_marginal, X), *_split_logit(second_marginal, Y)])
    elif len(factors := density.get_independent_factors()) > 1:
        for (first, x_range), (second, y_range) in product(*map(_list_pieces, factors, (X, Y), strict=True)):
            yield _Component([*first, *second], (x_range, y_range))
    else:
        raise NoEnclosureError(density)


def _build_scaled_component(density: Any, form: ConditionalForm) -> _Component:
    """Return the terms of the log formula of ``density``, on the support that ``form`` implies."""
    x_range, v_range = _get_range(form.x_distribution), _get_range(form.v_distribution)
    scale = 1 + sp.Rational(form.scale_slope) * X
    # An endpoint of V other than 0 is a slanted edge of the support.
    constraints = [
        side * (Y - sp.Rational(end) * scale)
        for side, end in zip((1, -1), v_range, strict=True)
        if form.scale_slope and 0 < abs(end) < math.inf
    ]
    if len(constraints) > 1:
        raise NoEnclosureError(density)
    scales = [1 + form.scale_slope * x for x in x_range] if form.scale_slope else [1]
    heights = [end * factor if 0 < abs(end) < math.inf else end for end in v_range for factor in scales]
    terms = []
    for summand in sp.Add.make_args(density.build_log_formula((X, Y))):
        coefficient, term = summand.as_independent(X, Y, as_Add=False)
        if isinstance(term, sp.log):
            base = term.args[0].args[0] if isinstance(term.args[0], sp.Abs) else term.args[0]
            term = sp.log(constraints[0]) if {base, -base} & {*constraints} else LogAbs(base)
        terms.append((approximate_as_float(coefficient), term))
    return _Component(terms, (x_range, (min(heights), max(heights))), *constraints)


def _get_range(factor: ConditionalFactor) -> tuple[float, float]:
    if isinstance(factor, tuple):
        return 0, 1
    if len(factor.density_pieces) > 1:
        raise NoEnclosureError(factor)
    return _convert_endpoint(factor.density_pieces[0].low), _convert_endpoint(factor.density_pieces[0].high)


def _split_logit(distribution: LogitBeta, variable: sp.Symbol) -> list[tuple[float, sp.Expr]]:
    return [
        (-distribution.log_beta, sp.S.One),
        (distribution.a, variable),
        (-distribution.a - distribution.b, LogAbs(1 + sp.exp(variable))),
    ]


def _list_pieces(
    factor: Distribution, variable: sp.Symbol
) -> list[tuple[list[tuple[float, sp.Expr]], tuple[float, float]]]:
    if isinstance(factor, Logit):
        return [(_split_logit(factor.marginal, variable), _REAL_LINE)]
    return [
        (
            list(split_logarithm(piece.density.xreplace({T: variable}))),
            (_convert_endpoint(piece.low), _convert_endpoint(piece.high)),
        )
        for piece in factor.density_pieces  # type: ignore[attr-defined]
    ]


def _convert_endpoint(end: sp.Expr) -> float:
    return float(end) if end.is_infinite else approximate_as_float(end)


def _cancel_tails(components: Sequence[_Component]) -> list[_Component]:
    """Write ``ln A`` as ``ln B + ln(A/B)`` for translates A and B of one positive quadratic.

    Far from two translated Student or Pearson VII densities, their logarithms differ by much less than either varies.
    """
    references: dict[tuple[sp.Expr, ...], sp.Expr] = {}
    replacements: dict[sp.Expr, list[sp.Expr]] = {}
    for term in dict.fromkeys(
        term for component in components for _, term in component.terms if isinstance(term, sp.log | LogAbs)
    ):
        base = term.args[0]
        if base.is_polynomial(X, Y) and base.is_positive and (polynomial := sp.Poly(base, X, Y)).total_degree() == 2:
            reference = references.setdefault(tuple(map(polynomial.coeff_monomial, (X * X, X * Y, Y * Y))), term)
            if reference is not term:
                difference = (polynomial - sp.Poly(reference.args[0], X, Y)).as_expr()
                replacements[term] = [reference, LogQuotient(base, reference.args[0], difference)]
    return [
        component._replace(terms=[(c, new) for c, term in component.terms for new in replacements.get(term, [term])])
        for component in components
    ]


class BayesComparator:
    """For each pair of decisions, ``ln(expected loss that the first saves / expected loss that it adds)``."""

    def __init__(self, score_function: BayesScoreFunction) -> None:
        weights: dict[Distribution, np.ndarray] = {}
        products = (density.get_independent_factors() for density in score_function.densities)
        counts = Counter(pair for factors in products if len(factors) > 1 for pair in enumerate(factors))
        shared = {factor for (_, factor), count in counts.items() if count > 1}
        for index, density in enumerate(score_function.densities):
            for weight, part in _expand_mixtures(density, shared):
                summand = to_multivariate_normal(part) or part
                weights.setdefault(summand, np.zeros(len(score_function.densities)))[index] += weight
        rows = [
            (class_weights, component)
            for part, class_weights in weights.items()
            for component in _list_components(part)
        ]
        weight_matrix = np.array([class_weights for class_weights, _ in rows])
        components = _cancel_tails([component for _, component in rows])
        self._terms = list(dict.fromkeys([sp.S.One, *(term for part in components for _, term in part.terms)]))
        coefficients = np.zeros((len(self._terms), len(components)))
        for index, component in enumerate(components):
            for coefficient, term in component.terms:
                coefficients[self._terms.index(term), index] += coefficient
        self._constants, self._coefficients, self._terms = coefficients[0], coefficients[1:], self._terms[1:]
        self._constraints = list(dict.fromkeys(part.constraint for part in components))
        self._constraint_indices = np.array([self._constraints.index(part.constraint) for part in components])
        self._boxes = np.array([part.box for part in components], dtype=float).T
        self._means = np.array([part.mean for part in components]).T
        self._whitenings = np.stack([part.whitening for part in components], axis=-1)
        self._hessians = -np.einsum("rik,rjk->ijk", self._whitenings, self._whitenings)
        self._pairs = np.array(list(combinations(range(score_function.decision_count), 2)), dtype=int).reshape(-1, 2).T
        regrets = np.exp(score_function.log_regrets)
        savings = regrets[:, self._pairs[1]] - regrets[:, self._pairs[0]]
        net, gross = weight_matrix @ savings, weight_matrix @ np.abs(savings)
        cancels = np.abs(net) < _TIE_TOLERANCE * gross
        self.has_cancellation = bool(cancels.any())
        """Whether a component contributes equally to two decisions, so that rounding errors can hide their difference.
        """
        self._members, self._log_weights = _group_by_side(np.where(cancels, 0, net))
        term_size = sum(1 for term in self._terms for _ in sp.preorder_traversal(term))
        self.cost = 1 + len(self._members) * (4 + len(self._terms)) // 24 + term_size // 60

    def compare(self, cells: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, Comparisons]:
        """See ``Comparator``. No cell may straddle a vertical or horizontal edge of a support."""
        evaluator, centres = IntervalEvaluator(cells), cells.mean(axis=0)
        constraints = np.stack([evaluator.enclose(each).bounds[:, VALUE] for each in self._constraints], axis=1)
        is_cut = (constraints[0] <= 0) & (constraints[1] > 0)
        is_present = (self._boxes[0, ..., None] <= cells[0, :, None]) & (cells[1, :, None] <= self._boxes[1, ..., None])
        is_present = is_present.all(axis=0) & (constraints[1] > 0)[self._constraint_indices]
        is_partial = is_present & is_cut[self._constraint_indices]
        candidates = candidates.copy()
        candidates[:, :-1] &= is_present.any(axis=0)[:, None]
        candidates[:, -1] &= ~(is_present & ~is_partial).any(axis=0)

        pair_indices, cell_indices = np.nonzero(candidates.T[self._pairs].all(axis=0))
        members = self._members[:, pair_indices]
        log_weights = np.where(is_present[members, cell_indices], self._log_weights[:, pair_indices], -np.inf)
        is_partial = is_partial[members, cell_indices] & (log_weights > -np.inf)
        edges = self._constraint_indices[members]
        first_edge = edges.min(axis=0, where=is_partial, initial=len(is_cut))
        has_one_edge = first_edge == edges.max(axis=0, where=is_partial, initial=-1)
        # Beyond an edge at which one side vanishes, the sign is known. The bounds then cover the inside only.
        is_whole = (log_weights > -np.inf) & ~is_partial
        saves_outside, adds_outside = (side.any(axis=0) for side in np.split(is_whole, 2))
        is_inside_only = has_one_edge & ~(saves_outside & adds_outside)
        is_partial &= ~is_inside_only
        radii = evaluator.radii[:, cell_indices]
        logs, is_irregular = self._enclose_components(
            evaluator, centres, cell_indices, members, log_weights, is_partial
        )
        saved, added = (iv.enclose_log_sum(side, radii) for side in np.split(logs, 2, axis=2))
        bounds = iv.tighten_range(iv.widen_nan(saved - added[::-1]), radii)

        low, high = bounds[:, VALUE]
        is_constant = ~bounds[:, GRADIENT].any(axis=(0, 1)) & ~is_partial.any(axis=0)
        first_wins = (low > 0) | (added[1, VALUE] == -np.inf) | (is_constant & (high > -_TIE_TOLERANCE))
        second_wins = ~first_wins & ((high < 0) | (saved[1, VALUE] == -np.inf))
        is_edge = is_inside_only & ((first_wins & adds_outside) | (second_wins & saves_outside))
        # The edge is then the boundary: a jump, which a vertical line meets at known heights.
        bounds[:, GRADIENT, is_edge] = np.array([[-np.inf, 1], [np.inf, np.inf]])[..., None]
        first_wins, second_wins = first_wins & ~is_edge, second_wins & ~is_edge
        first, second = self._pairs[:, pair_indices]
        candidates[cell_indices[first_wins], second[first_wins]] = False
        candidates[cell_indices[second_wins], first[second_wins]] = False
        is_open = candidates[cell_indices, first] & candidates[cell_indices, second]
        return candidates, Comparisons(
            cell_indices[is_open], bounds[..., is_open], is_irregular[is_open], has_one_edge[is_open]
        )

    def _enclose_components(
        self,
        evaluator: IntervalEvaluator,
        centres: np.ndarray,
        cell_indices: np.ndarray,
        members: np.ndarray,
        log_weights: np.ndarray,
        is_partial: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the bounds of each member's weighted log density minus that of a reference member, and a mask of the
        irregular cells.
        """
        radii = evaluator.radii[:, None, cell_indices]
        whitenings = self._whitenings[..., members]
        scores = (whitenings * (centres[:, None, cell_indices] - self._means[:, members])).sum(axis=1)
        squares, gradients = (scores**2).sum(axis=0) / 2, -(whitenings * scores[:, None]).sum(axis=0)
        constants = log_weights + self._constants[members]
        enclosures = [evaluator.enclose(term) for term in self._terms]
        terms = [enclosure.bounds[..., None, cell_indices] for enclosure in enclosures]
        coefficients = self._coefficients[:, members]
        levels = (
            constants
            - squares
            + sum(iv.scale_interval(t[:, CENTRE], c)[0] for t, c in zip(terms, coefficients, strict=True))
        )
        # The largest member is the reference, but one that vanishes in part of the cell only if all do.
        levels = np.where(is_partial, -1e301, np.fmax(levels, -1e300))
        reference = np.where(log_weights > -np.inf, levels, -np.inf).argmax(axis=0)
        columns = np.arange(len(cell_indices))

        def subtract_reference(array: np.ndarray) -> np.ndarray:
            return array - array[..., None, reference, columns]

        centre, gradients = constants - subtract_reference(squares), subtract_reference(gradients)
        gradient_radius = (np.abs(subtract_reference(self._hessians[..., members])) * radii).sum(axis=1)
        variation = ((np.abs(gradients) + gradient_radius / 2) * radii).sum(axis=0)
        logs = np.array(
            [[centre + side * variation, centre, *(gradients + side * gradient_radius)] for side in (-1, 1)]
        )
        magnitude = np.abs(constants) + squares
        is_irregular = np.zeros(len(cell_indices), dtype=bool)
        for term, enclosure, term_coefficients, bounds in zip(
            self._terms, enclosures, subtract_reference(coefficients), terms, strict=True
        ):
            scaled = iv.scale_interval(bounds, term_coefficients)
            logs, magnitude = logs + scaled, magnitude + iv.get_mignitude(scaled[:, CENTRE])
            # The terms in both variables belong to densities whose factorizations give their scales.
            if Y not in term.free_symbols:
                is_used = ((term_coefficients != 0) & (log_weights > -np.inf)).any(axis=0)
                is_irregular |= is_used & np.broadcast_to(enclosure.is_irregular, centres.shape[1])[cell_indices]
        iv.tighten_range(iv.widen_nan(iv.add_rounding(logs, magnitude)), radii)
        logs[0, VALUES, is_partial] = -np.inf
        logs[1, CENTRE, is_partial] = np.inf
        logs[:, VALUES, log_weights == -np.inf] = -np.inf
        logs[:, GRADIENT, log_weights == -np.inf] = 0
        return logs, is_irregular


class ComparatorScoreFunction(BayesScoreFunction):
    """The Bayes rule as its comparator decides it, for classes whose shared components would round to a tie."""

    def __init__(self, problem: Problem, comparator: BayesComparator) -> None:
        super().__init__(problem)
        self._comparator = comparator

    def compute_scores(self, points: np.ndarray, logs: np.ndarray | None = None) -> np.ndarray:
        candidates = np.ones((points.shape[1], self.decision_count + 1), dtype=bool)
        return np.where(self._comparator.compare(np.array([points, points]), candidates)[0].T[:-1], 0, -np.inf)


def _group_by_side(net: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Component indices and log weights, from the ``net`` savings, with a column for each pair of decisions.

    The first half of a column favours the first decision, and the second half the second. Padding has the weight 0.
    """
    length = max((side * net > 0).sum(axis=0).max(initial=1) for side in (1, -1))
    members = [np.argsort(-side * net, axis=0)[:length] for side in (1, -1)]
    weights = [
        side * np.take_along_axis(net, side_members, axis=0)
        for side, side_members in zip((1, -1), members, strict=True)
    ]
    return np.concatenate(members), np.log(np.maximum(np.concatenate(weights), 0))
