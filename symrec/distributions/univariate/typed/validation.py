"""Validation that a formula is a density: piecewise analytic, non-negative, and of mass 1."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import sympy as sp
from flint import arb

from symrec.calculus.antiderivatives import integrate_closed_form
from symrec.calculus.antiderivatives.integration_range import select_interior_point
from symrec.calculus.antiderivatives.product_terms import extract_coefficients
from symrec.calculus.quadrature.certified_integrals import build_integral
from symrec.calculus.roots import Assumptions, find_sign_pattern, split_analytic_pieces
from symrec.core.errors import LimitError, ModelError, UnsupportedError
from symrec.notation.file_syntax import is_file_syntax
from symrec.symbolic.balls.evaluation import approximate_as_float, enclose_number, refine_enclosure, working_precision
from symrec.symbolic.exact_numbers import FLOAT_TOLERANCE, T
from symrec.symbolic.real_symbols import assume_real, get_real_dummies
from symrec.symbolic.signs import is_provably_zero
from symrec.symbolic.substitution import split_base_exponent, substitute_unevaluated

CONSTANT_NAMES = ("c", "C", "k", "K")
"""The names that are preferred for the normalising constant."""
_Conditions = tuple[sp.Basic, ...]


class DensitySegment(NamedTuple):
    """An interval on which the density is analytic, with its mass."""

    low: sp.Expr
    high: sp.Expr
    density: sp.Expr
    mass: sp.Expr


class ValidatedDensity(NamedTuple):
    """The segments of a valid density, its solved constants and the conditions on its parameters."""

    segments: tuple[DensitySegment, ...]
    constants: dict[sp.Symbol, sp.Expr]
    conditions: _Conditions


def validate_density(formula: sp.Expr, low: sp.Expr, high: sp.Expr, conditions: _Conditions) -> ValidatedDensity:
    """Validate a ``formula`` in ``T``. Its symbols are assumed positive only where the proof requires it."""
    _reject_infinite_oscillation(formula, low, high)
    symbols = sorted((formula.free_symbols | low.free_symbols | high.free_symbols) - {T}, key=str)
    positivity_conditions = [s > 0 for s in symbols if Assumptions(conditions).get_known_sign(s) is None]
    try:
        return _validate_under_conditions(formula, low, high, conditions)
    except UnsupportedError, ModelError:
        if not positivity_conditions:
            raise
    validated = _validate_under_conditions(formula, low, high, (*conditions, *positivity_conditions))
    for condition in [assumption for assumption in positivity_conditions if assumption in validated.conditions]:
        try:
            reduced_conditions = [assumption for assumption in positivity_conditions if assumption != condition]
            validated, positivity_conditions = (
                _validate_under_conditions(formula, low, high, (*conditions, *reduced_conditions)),
                reduced_conditions,
            )
        except UnsupportedError, ModelError:
            continue
    return validated


def _reject_infinite_oscillation(formula: sp.Expr, low: sp.Expr, high: sp.Expr) -> None:
    for trigonometric_call, end in product(formula.atoms(sp.sin, sp.cos, sp.tan), (low, high, sp.S.Zero)):
        is_within = not end.is_infinite and (low <= end) is not sp.false and (end <= high) is not sp.false
        if (
            is_within
            and not formula.has(sp.Piecewise)
            and substitute_unevaluated(trigonometric_call.args[0], {T: end}).has(sp.zoo)
        ):
            raise LimitError(
                f"{_to_display_formula(trigonometric_call)} oscillates without end near x = {end}. "
                "Keep the interval away from there."
            )


def _validate_under_conditions(
    formula: sp.Expr, low: sp.Expr, high: sp.Expr, conditions: _Conditions
) -> ValidatedDensity:
    assumptions = Assumptions(conditions)
    pieces = split_analytic_pieces(formula, low, high, assumptions)
    for (_, stop, _), (start, _, _) in zip([(0, low, 0), *pieces], [*pieces, (high, 0, 0)], strict=True):
        if assumptions.compare_values(stop, start):
            raise ModelError(
                f"The formula has no real value between {stop} and {start}. Give the ends of the support, as in "
                "Density(formula, 0, oo), or a value for every x."
            )
    pieces = [piece for piece in pieces if piece[2] != 0]
    has_symbols = any(part.free_symbols - {T} for piece in pieces for part in piece)
    if not has_symbols:
        _require_non_negative(pieces, assumptions)
    segments = [DensitySegment(*piece, _integrate_mass(*piece, conditions)) for piece in pieces]
    if any(part.mass is sp.oo for part in segments):
        raise ModelError(
            "The integral of the formula is infinite, not 1. Check the formula and the ends of its support."
        )
    mass = sp.Add(*(part.mass for part in segments))
    if not mass.free_symbols or _is_one(mass := _simplify_mass(mass, conditions)):
        if has_symbols:
            _require_non_negative(pieces, assumptions)
        return ValidatedDensity(_normalise_segments(segments, mass), {}, conditions)
    return _solve_normalising_constant(segments, mass, conditions)


def _integrate_mass(low: sp.Expr, high: sp.Expr, formula: sp.Expr, conditions: _Conditions) -> sp.Expr:
    """Integrate ``formula``. An unevaluated integral is shifted to its simplest form, so that translates share a
    constant.
    """
    if (closed_integral := integrate_closed_form(formula, T, low, high, conditions)) is not None:
        return closed_integral
    linear_coefficients = filter(None, (extract_coefficients(part, T, 1) for part in sp.ordered(formula.atoms(sp.Add))))
    shifts = [sp.S.Zero, *(-offset / slope for offset, slope in linear_coefficients if slope != 0)]
    shift = min(shifts, key=lambda shift: sp.count_ops(substitute_unevaluated(formula, {T: T + shift})))
    return build_integral(substitute_unevaluated(formula, {T: T + shift}), T, low - shift, high - shift)


def _simplify_mass(mass: sp.Expr, conditions: _Conditions) -> sp.Expr:
    if mass.has(sp.Integral) or sp.count_ops(mass) > 200:
        placeholders = {part: sp.Dummy() for part in mass.atoms(sp.Integral)}
        return sp.factor_terms(mass.xreplace(placeholders)).xreplace(
            {dummy: part for part, dummy in placeholders.items()}
        )
    assumptions = Assumptions(conditions)
    dummies = {s: sp.Dummy(positive=True) for s in mass.free_symbols if assumptions.get_known_sign(s) == 1}
    dummies = get_real_dummies(mass) | dummies
    rewritten = mass.xreplace(dummies).replace(sp.beta, lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b))
    rewritten = rewritten.replace(sp.gamma, sp.gamma)
    simplified = (
        sp.factor(rewritten)
        if rewritten.is_rational_function()
        else sp.gammasimp(sp.powsimp(sp.expand_power_base(rewritten)))
    )
    return simplified.xreplace({dummy: s for s, dummy in dummies.items()})


def _is_one(mass: sp.Expr) -> bool:
    return mass == 1 or (not mass.has(sp.Integral) and is_provably_zero(mass - 1))


def _enclose_mass(mass: sp.Expr) -> arb:
    ball = refine_enclosure(lambda: enclose_number(mass), 15)
    if not ball.is_finite():
        raise LimitError("Its integral is too large, or could not be bounded. Check the formula and its ends.")
    return ball


def _normalise_segments(segments: Sequence[DensitySegment], mass: sp.Expr) -> tuple[DensitySegment, ...]:
    """Divide ``segments`` by a ``mass`` that is 1 up to rounding. Raise ``ModelError`` for any other mass."""
    if mass == 1 or mass.free_symbols:
        return tuple(segments)
    ball = _enclose_mass(mass)
    if not abs(ball - 1) < FLOAT_TOLERANCE:
        mass_text = ball.mid().str(12, radius=False) if ball != 0 else "0"
        if mass.is_Integer and mass < 10**12:
            mass_text = str(mass)
        elif (
            not mass.has(sp.Integral)
            and sp.count_ops(mass) < 12
            and all(r.q * r.p < 1e30 for r in mass.atoms(sp.Rational))
        ):
            mass_text = f"{mass} ≈ {float(ball):.12g}"
        raise ModelError(
            f"The formula integrates to {mass_text}, not 1. Correct it or its ends, or write a constant c in front, "
            "which is then solved for."
        )
    if ball.contains(1) and _is_one(mass):
        return tuple(segments)
    return tuple(segment._replace(density=segment.density / mass, mass=segment.mass / mass) for segment in segments)


def _solve_normalising_constant(
    segments: Sequence[DensitySegment], mass: sp.Expr, conditions: _Conditions
) -> ValidatedDensity:
    if any(part.free_symbols for part in mass.atoms(sp.Integral)) or mass.has(sp.Piecewise):
        names = ", ".join(sorted(map(str, mass.free_symbols)))
        raise UnsupportedError(
            f"No closed form in {names} was found for the formula's integral. Give numbers for the parameters."
        )
    valid_solutions, failure = [], None
    unknown = _select_constant(segments, mass)
    for constants in () if unknown is None else _iterate_solutions(mass, unknown):
        solved_segments = [
            DensitySegment(*(substitute_unevaluated(formula, constants) for formula in part)) for part in segments
        ]
        substituted_conditions = (assumption.xreplace(constants) for assumption in conditions)
        remaining_conditions = tuple(
            dict.fromkeys(assumption for assumption in substituted_conditions if assumption is not sp.true)
        )
        try:
            if sp.false not in remaining_conditions:
                _require_non_negative([part[:3] for part in solved_segments], Assumptions(remaining_conditions))
                valid_solutions.append(ValidatedDensity(tuple(solved_segments), constants, remaining_conditions))
        except ModelError as error:
            failure = ModelError(f"The mass is 1 for {', '.join(f'{s} = {v}' for s, v in constants.items())}. {error}")
    if len(valid_solutions) == 1:
        return valid_solutions[0]
    if valid_solutions:
        values = " and ".join(
            f"{s} = {value}" for solution in valid_solutions for s, value in solution.constants.items()
        )
        raise ModelError(f"The formula is a density for {values}. Put in the one that is meant.")
    raise failure or ModelError(
        f"The formula integrates to {mass}, not 1. Correct it, or write a constant c in front, which is solved for."
    )


def _select_constant(segments: Sequence[DensitySegment], mass: sp.Expr) -> sp.Symbol | None:
    """Return the normalising constant: a symbol in ``CONSTANT_NAMES``, or else the only constant factor."""
    symbols = {s.name: s for s in mass.free_symbols}
    if named := [symbols[name] for name in CONSTANT_NAMES if name in symbols]:
        return named[0]
    if len(symbols) == 1 and is_file_syntax():
        return next(iter(symbols.values()))
    factors = [s for s in symbols.values() if _is_constant_factor(s, segments)]
    return factors[0] if len(factors) == 1 else None


def _is_constant_factor(candidate: sp.Symbol, segments: Sequence[DensitySegment]) -> bool:
    """Return whether ``candidate`` scales all ``segments`` equally, and changes neither shape nor support."""
    if any(end.has(candidate) for segment in segments for end in (segment.low, segment.high)):
        return False
    factors = {sp.factor_terms(segment.density).as_independent(candidate, as_Add=False)[1] for segment in segments}
    return len(factors) == 1 and not factors.pop().has(T)


def _iterate_solutions(mass: sp.Expr, unknown: sp.Symbol) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Yield the values of ``unknown`` that make ``mass`` equal to 1."""
    constant, dependent_factor = mass.as_independent(unknown, as_Add=False)
    if dependent_factor in (unknown, 1 / unknown):
        if constant.is_number and _enclose_mass(constant).contains(0):
            return
        yield {unknown: 1 / constant if dependent_factor == unknown else constant}
    elif mass.is_rational_function(unknown):
        equation = sp.Poly(sp.together(mass - 1).as_numer_denom()[0], unknown)
        needs_root_isolation = equation.domain in (sp.ZZ, sp.QQ) and equation.degree() > 2
        roots = equation.real_roots() if needs_root_isolation else sp.roots(equation) if equation.degree() <= 2 else ()
        yield from ({unknown: root} for root in dict.fromkeys(roots) if root.is_real is not False)


def _require_non_negative(pieces: Sequence[tuple[sp.Expr, ...]], assumptions: Assumptions) -> None:
    for low, high, formula in pieces:
        unproved_factors = sp.Mul(
            *(factor for factor in sp.Mul.make_args(formula) if not _is_structurally_non_negative(factor, assumptions))
        )
        for start, stop, interval_sign in find_sign_pattern(unproved_factors, low, high, assumptions).iterate_intervals(
            low, high
        ):
            if interval_sign == -1:
                interval_text = " and ".join(_format_point(end) for end in (start, stop))
                raise ModelError(
                    f"The formula is negative between {interval_text}, and a density cannot be. Check it and its ends."
                )
            if interval_sign is None and not _is_negligible_interval(start, stop):
                raise UnsupportedError(
                    "Cannot prove that the formula is not negative near "
                    f"x = {_format_point(select_interior_point(start, stop))}. "
                    "Write it as a product of squares or positive terms, or shorten its interval."
                )


def _is_structurally_non_negative(factor: sp.Expr, assumptions: Assumptions) -> bool:
    """Return whether the form of ``factor`` alone proves it non-negative."""
    base, order = split_base_exponent(factor)
    if not factor.has(T):
        return assumptions.get_known_sign(factor) == 1
    if order.is_even or not order.is_Integer or assume_real(base).is_nonnegative:
        return True
    sinusoids = list(base.atoms(sp.sin, sp.cos))
    placeholders = [sp.Dummy() for _ in sinusoids]
    affine_form = base.xreplace(dict(zip(sinusoids, placeholders, strict=True)))
    if (
        not 0 < len(sinusoids) <= 6
        or affine_form.has(T)
        or any(affine_form.diff(placeholder).has(*placeholders) for placeholder in placeholders)
    ):
        return False
    corners = (
        dict(zip(placeholders, corner, strict=True)) for corner in product((-sp.S.One, sp.S.One), repeat=len(sinusoids))
    )
    return all(assumptions.get_known_sign(affine_form.xreplace(corner)) in (0, 1) for corner in corners)


def _is_negligible_interval(start: sp.Expr, stop: sp.Expr) -> bool:
    """Return whether an interval of undetermined sign is only the residue around a zero of even multiplicity."""
    if start.is_infinite or stop.is_infinite or (stop - start).free_symbols:
        return False
    with working_precision(2000):
        return bool(enclose_number(stop) - enclose_number(start) < (1 + abs(enclose_number(stop))) * 1e-40)


def _format_point(point: sp.Expr) -> str:
    return str(point) if point.free_symbols or point.is_infinite else f"{approximate_as_float(point):.6g}"


def _to_display_formula(formula: sp.Expr) -> sp.Expr:
    return formula.xreplace({T: sp.Symbol("x")})
