"""Rewrites of a formula that preserve its zeros and its sign.

Sampling cannot exclude an isolated point or a small boundary component. An answer in a different form from the
reference is therefore correct only if sign-preserving rewrites reduce both to multiples of one formula.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, zip_longest
from typing import Any

import sympy as sp
from flint import arb

from symrec.core.errors import LimitError
from symrec.homework.context import ComparisonContext
from symrec.homework.equivalence.expressions import Factor, FormulaComparison, collect_symbols
from symrec.homework.equivalence.sample_points import PointSampler
from symrec.homework.evaluation import (
    INITIAL_BITS,
    BallFunction,
    compute_degree_bound,
    is_polynomial,
    iterate_outer_factors,
    iterate_subexpressions,
)
from symrec.notation import unevaluated as building
from symrec.notation.bounded_evaluation import evaluate_formula
from symrec.notation.function_registry import Logistic, NormalCdf, NormalPdf, NormalTail
from symrec.notation.literals import DecimalLiteral
from symrec.symbolic.balls.evaluation import enclose_number, working_precision

_ODD_INCREASING_FUNCTIONS = (sp.sign, sp.tanh, sp.sinh, sp.atan, sp.erf)
_POSITIVE_FUNCTIONS = (sp.exp, sp.cosh, sp.erfc, Logistic, NormalCdf, NormalPdf, NormalTail)
_MAX_DEGREE = 16
_MAX_PARTS = 16
_MAX_SIZE = 200
_MAX_FORMS = 12
type _Form = tuple[sp.Expr, list[arb]]
"""A formula, with its values at a few points."""


def have_same_signs(answer: sp.Expr, reference: sp.Expr, context: ComparisonContext, oriented: bool) -> bool:
    """Return whether both formulas provably have the same zeros, and if ``oriented`` the same signs, where real."""
    rewriter, symbols = _SignPreservingRewriter(context, oriented), collect_symbols(context, answer, reference)
    points = PointSampler(
        BallFunction(answer, symbols), BallFunction(reference, symbols), context
    ).sample_smooth_points(4)[:4]

    def evaluate_forms(formula: sp.Expr) -> Iterator[_Form]:
        for form in islice(rewriter.generate_forms(formula), _MAX_FORMS):
            with working_precision(INITIAL_BITS):
                values = list(map(BallFunction(form, symbols), points))
            yield form, values

    factor: Factor = "positive" if oriented else "any"
    actual: list[_Form] = []
    expected: list[_Form] = []
    # The later forms are expensive and rarely needed, so each is tested as soon as it is generated.
    for new_actual, new_expected in zip_longest(evaluate_forms(answer), evaluate_forms(reference)):
        pairs = [(previous, new_expected) for previous in actual if new_expected]
        expected += filter(None, [new_expected])
        pairs += [(new_actual, previous) for previous in expected if new_actual]
        actual += filter(None, [new_actual])
        if any(
            _may_be_multiples(u, v) and FormulaComparison(a, b, context, factor).compute_verdict()
            for (a, u), (b, v) in pairs
        ):
            return True
    return False


def _may_be_multiples(actual: Sequence[arb], expected: Sequence[arb]) -> bool:
    """Return whether the vectors ``actual`` and ``expected`` are collinear up to rounding error."""
    pairs = [(float(a), float(b)) for a, b in zip(actual, expected, strict=True) if b.is_finite()]
    norm_product = math.prod(math.hypot(*vector) for vector in zip(*pairs, strict=True))
    return not abs(sum(a * b for a, b in pairs)) < 0.99 * norm_product


class _SignPreservingRewriter:
    def __init__(self, context: ComparisonContext, oriented: bool) -> None:
        self.context, self.oriented = context, oriented

    def generate_forms(self, formula: sp.Expr, is_factorised: bool = False) -> Iterator[sp.Expr]:
        """Yield ``formula`` and its sign-preserving rewrites."""
        yield formula
        sign, factors = self._extract_sign_factors(formula)
        reduced = building.build_product(*factors)
        forms = self._generate_sum_forms(reduced) if reduced.is_Add else [reduced]
        for form in forms if is_factorised else chain(forms, self._generate_factorised_forms(reduced)):
            yield form if sign > 0 else building.build_negation(form)

    def _extract_sign_factors(self, formula: sp.Expr) -> tuple[int, list[sp.Expr]]:
        """Return the sign of the non-vanishing factors, and the other factors without their exponents."""
        sign, remaining_factors = 1, list[sp.Expr]()
        for factor in (candidate for candidate in iterate_outer_factors(formula) if not candidate.is_Mul):
            is_pole = factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0
            if factor_sign := self._determine_sign(factor):
                sign *= factor_sign
            elif not self.oriented and (is_pole or not any(map(self.context.is_feature, factor.free_symbols))):
                continue
            elif (inner := self._unwrap_factor(factor)) is not None:
                inner_sign, inner_factors = self._extract_sign_factors(inner)
                sign, remaining_factors = sign * inner_sign, [*remaining_factors, *inner_factors]
            else:
                remaining_factors.append(factor)
        return sign, list(remaining_factors if self.oriented else dict.fromkeys(remaining_factors))

    def _unwrap_factor(self, factor: sp.Expr) -> sp.Expr | None:
        """Return a simpler formula with the sign of the function or power ``factor``, or None."""
        if isinstance(factor, sp.log):
            return building.build_difference(factor.args[0], sp.S.One)
        if isinstance(factor, _ODD_INCREASING_FUNCTIONS) or (isinstance(factor, sp.Abs) and not self.oriented):
            return factor.args[0]
        is_power = factor.is_Pow and factor.exp.is_Rational and factor.exp.p != 0
        return factor.base if is_power and (factor.exp.p % 2 or not self.oriented) else None

    def _generate_sum_forms(self, formula: sp.Expr) -> Iterator[sp.Expr]:
        yield formula
        terms = list(_iterate_terms(formula))
        signs = [self._determine_sign(term, allow_zero=True) for term in terms]
        if set(signs) == {1, -1}:
            positive_part, negative_part = (
                sp.Add(*(term for term, sign in zip(terms, signs, strict=True) if sign == side), evaluate=False)
                for side in (1, -1)
            )
            if self._determine_sign(positive_part) or self._determine_sign(negative_part):
                ratio = building.build_product(
                    sp.S.NegativeOne, positive_part, building.build_reciprocal(negative_part)
                )
                yield sp.log(ratio, evaluate=False)
            yield building.build_difference(
                *(sp.Pow(side, 2, evaluate=False) for side in (positive_part, negative_part))
            )
        outer_factors = (factor for term in terms for factor in iterate_outer_factors(term))
        if any(isinstance(factor, sp.log) and factor.free_symbols for factor in outer_factors):
            yield building.build_difference(building.build_product(*map(_exponentiate_term, terms)), sp.S.One)

    def _generate_factorised_forms(self, formula: sp.Expr) -> Iterator[sp.Expr]:
        if (factorised := self._factorise_formula(formula)) is not None:
            yield from islice(self.generate_forms(factorised, is_factorised=True), 1, None)

    def _determine_sign(self, formula: sp.Expr, allow_zero: bool = False) -> int:
        """Return 1 or -1 if ``formula`` has that sign wherever it is real, and 0 if the sign is unknown."""
        if not formula.free_symbols:
            with working_precision(INITIAL_BITS):
                return (enclose_number(formula) > 0) - (enclose_number(formula) < 0)
        if formula.is_Symbol:
            return int(self.context.is_positive(formula) or self.context.is_always_positive(formula))
        if formula.is_Mul:
            return sp.prod(self._determine_sign(factor, allow_zero) for factor in formula.args)
        if formula.is_Pow:
            if formula.exp.is_Integer and formula.exp.p % 2:
                return self._determine_sign(formula.base, allow_zero)
            return int(allow_zero or self._determine_sign(formula.exp) < 0 or self._determine_sign(formula.base) != 0)
        if isinstance(formula, sp.Abs):
            return int(allow_zero or self._determine_sign(formula.args[0]) != 0)
        if not formula.is_Add:
            return int(isinstance(formula, _POSITIVE_FUNCTIONS))
        signs = {self._determine_sign(term, allow_zero=True) for term in formula.args}
        if len(signs) == 1 and 0 not in signs and (allow_zero or any(map(self._determine_sign, formula.args))):
            return signs.pop()
        return _determine_quadratic_sign(formula, allow_zero)

    def _factorise_formula(self, formula: sp.Expr) -> sp.Expr | None:
        """Factorise ``formula`` as polynomials in its non-polynomial subexpressions, or return None if too large."""
        parts: dict[sp.Expr, sp.Symbol] = {}

        def replace_by_symbols(part: sp.Expr) -> sp.Expr:
            if isinstance(part, Logistic):
                return 1 / (1 + replace_by_symbols(sp.exp(building.build_negation(part.args[0]), evaluate=False)))
            if part.is_Rational or (isinstance(part, DecimalLiteral) and not part.is_likely_rounded):
                return evaluate_formula(part)
            if part.is_Add or part.is_Mul:
                return part.func(*map(replace_by_symbols, part.args))
            is_atomic = part.is_Pow and part.base.is_Add and part.exp != -1 and self._determine_sign(part.base)
            if part.is_Pow and part.exp.is_Integer and not is_atomic:
                return replace_by_symbols(part.base) ** part.exp
            return parts.setdefault(part, sp.Symbol(f"p{len(parts)}"))

        if compute_degree_bound(formula) > 4 * _MAX_DEGREE or len(set(iterate_subexpressions(formula))) > _MAX_SIZE:
            return None
        if compute_degree_bound(rational := replace_by_symbols(formula)) > _MAX_DEGREE:
            return None
        if formula.is_Mul:
            # The two branches of a ± multiply to a formula without the root.
            roots = [part for part in parts if part.is_Pow and part.exp is sp.S.Half]
            rational = rational.expand().xreplace({parts[root] ** 2: replace_by_symbols(root.base) for root in roots})
        if len(parts) > _MAX_PARTS:
            return None
        substitutions = {name: part for part, name in parts.items()}
        factors = []
        for polynomial, exponent_sign in zip(sp.fraction(sp.together(rational)), (1, -1), strict=True):
            constant, irreducibles = sp.factor_list(polynomial)
            factors += [constant**exponent_sign]
            factors += [
                sp.Pow(self._restore_polynomial(irreducible, substitutions), exponent_sign * power, evaluate=False)
                for irreducible, power in irreducibles
            ]
        return building.build_product(*factors)

    def _restore_polynomial(self, polynomial: sp.Expr, substitutions: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
        """Undo ``substitutions`` and collect like terms, so that each term has a definite sign."""
        varying = [name for name, part in substitutions.items() if part.free_symbols and polynomial.has(name)]
        terms = polynomial.as_poly(*varying).as_dict(native=False).items() if varying else [((), polynomial)]
        products = (
            building.build_product(
                _restore_subexpressions(constant, substitutions),
                _restore_subexpressions(sp.Mul(*map(sp.Pow, varying, powers, strict=True)), substitutions),
            )
            for powers, constant in terms
        )
        return sp.Add(*products, evaluate=False)


def _restore_subexpressions(formula: sp.Expr, substitutions: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    if not formula.args:
        return substitutions.get(formula, formula)
    return formula.func(*(_restore_subexpressions(part, substitutions) for part in formula.args), evaluate=False)


def _exponentiate_term(term: sp.Expr) -> sp.Expr:
    if isinstance(term, sp.log):
        return term.args[0]
    if (subtracted := building.get_negated_operand(term)) is not None:
        return building.build_reciprocal(_exponentiate_term(subtracted))
    return sp.exp(term, evaluate=False)


def _iterate_terms(formula: sp.Expr) -> Iterator[sp.Expr]:
    if formula.is_Add:
        for term in formula.args:
            yield from _iterate_terms(term)
    else:
        yield formula


@lru_cache(maxsize=256)
def _determine_quadratic_sign(formula: sp.Expr, allow_zero: bool) -> int:
    """Determine the sign of a quadratic by completing the squares. Return 0 if it is unknown."""
    symbols = sorted(formula.free_symbols, key=str)
    if not is_polynomial(formula) or not 2 <= compute_degree_bound(formula) <= _MAX_DEGREE:
        return 0
    try:
        polynomial: Any = evaluate_formula(formula).as_poly(*symbols)
    except LimitError:
        return 0
    if polynomial is None or polynomial.total_degree() != 2:
        return 0
    unit = sp.Dummy()
    form = sp.hessian(polynomial.homogenize(unit).as_expr(), [*symbols, unit])
    signs = []
    with working_precision(INITIAL_BITS):
        while form.rows:
            pivot, row = form[0, 0], form[0, 1:]
            signs.append((enclose_number(pivot) > 0) - (enclose_number(pivot) < 0))
            if not signs[-1] and (pivot != 0 or any(row)):
                return 0
            form = form[1:, 1:] - row.T * row / (pivot or 1)
    nonzero_signs = set(signs) - {0}
    return nonzero_signs.pop() if len(nonzero_signs) == 1 and (allow_zero or signs[-1]) else 0
