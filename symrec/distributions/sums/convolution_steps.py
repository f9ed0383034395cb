"""The derivation steps for the distribution of a sum, generated from its convolution."""

from collections.abc import Iterator
from itertools import chain

import sympy as sp

from symrec.core.derivation import Block, Label, Step, Table, make_equation, make_sentence, make_step
from symrec.distributions.base import Univariate
from symrec.distributions.sums.convolution import Convolution
from symrec.symbolic.exact_numbers import T, make_symbol
from symrec.symbolic.substitution import substitute_unevaluated

_TAU, _DELTA = Label("τ", r"\tau"), Label("δ", r"\delta")
_METHOD_EXPLANATIONS = (
    (
        sp.appellf1,
        "Stretch the range of t to (0, 1). Two factors of the integrand vanish at its ends, and with the other two it "
        "is Euler's integral for Appell's function F1.",
    ),
    (sp.hyper, "Stretched to (0, 1), the integral is Euler's integral for the hypergeometric function 2F1."),
    (sp.Integral, "No closed form was found for the integral. Stretched to (0, 1), it evaluates to any precision."),
    (sp.erfc, "Complete the square in t, which leaves the integral of a normal density."),
)


def _create_unused_symbol(distribution: Univariate, name: str) -> sp.Symbol:
    """Return a symbol called ``name``, with "1" appended until no parameter has that name."""
    while name in {parameter.name for parameter in distribution.free_symbols}:
        name += "1"
    return make_symbol(name)


def _make_function_label(name: str, latex: str, variable: sp.Symbol) -> Label:
    return Label(f"{name}({variable})", f"{latex}({sp.latex(variable)})")


def _iterate_density_blocks(
    distribution: Univariate, label: Label, x: sp.Symbol, explain: bool = False
) -> Iterator[Block]:
    """Yield the density on each piece, and at each shared endpoint where neither formula holds."""
    pieces, explained_methods = distribution.density_pieces, set()
    for piece in pieces:
        display_density = distribution.get_display_density(piece)
        methods = (text for kind, text in _METHOD_EXPLANATIONS if any(p.has(T) for p in display_density.atoms(kind)))
        method = next(methods, None)
        if explain and method is not None and method not in explained_methods:
            explained_methods.add(method)
            yield make_sentence(method)
        yield make_sentence("For ", piece.low, " < ", x, " < ", piece.high, ":")
        yield make_equation(label, "=", substitute_unevaluated(display_density, {T: x}))
        is_shared_endpoint = any(other.low == piece.high for other in pieces)
        if (
            explain
            and is_shared_endpoint
            and (value := distribution.compute_endpoint_limit(piece, piece.high)) is not None
        ):
            yield make_sentence("At ", x, " = ", piece.high, ", from the integral itself:")
            yield make_equation(label, "=", value)


def iterate_sum_steps(
    distribution: Univariate, tau: Univariate, delta: Univariate, convolution: Convolution
) -> Iterator[Step]:
    """Yield the steps for the two errors, their convolution, the split of its range, and the density."""
    t, y = _create_unused_symbol(distribution, "t"), _create_unused_symbol(distribution, "y")
    first, second = _make_function_label("f₁", "f_1", t), _make_function_label("f₂", "f_2", t)
    density_label = _make_function_label("g", "g", y)
    conditions = [
        make_sentence(
            "It is assumed that ", *list(chain(*((", ", condition) for condition in distribution.conditions)))[1:], "."
        )
    ]
    yield make_step(
        "The two errors",
        make_sentence(
            *(_TAU, " and ", _DELTA, " are independent, and already weighted by their priors, so that their sum "),
            *(make_symbol("Y"), " is the probability of error."),
        ),
        make_sentence(_TAU, f" follows {tau}."),
        *_iterate_density_blocks(tau, first, t),
        make_sentence(_DELTA, f" follows {delta}."),
        *_iterate_density_blocks(delta, second, t),
        *(conditions if distribution.conditions else ()),
    )
    argument_latex = f"{sp.latex(y)} - {sp.latex(t)}"
    yield make_step(
        "Convolve",
        "The density of a sum of independent variables is the convolution of their densities.",
        make_equation(
            density_label,
            "=",
            Label(
                f"∫ f₁({t}) f₂({y} - {t}) d{t}", rf"\int f_1({sp.latex(t)})\, f_2({argument_latex})\, d{sp.latex(t)}"
            ),
        ),
    )
    rows = [
        [
            make_sentence(interval[0], " < ", y, " < ", interval[1]),
            *(substitute_unevaluated(end, {T: y}) for end in overlap[2:]),
        ]
        for interval in convolution.ranges
        for overlap in convolution.iterate_overlaps(interval)
    ]
    yield make_step(
        "Split the range",
        make_sentence(
            "Both ", t, " and ", y - t, " must lie where their densities are positive, which sets the limits."
        ),
        Table(["Range of the sum", make_sentence(t, " from"), make_sentence(t, " to")], rows),
    )
    yield make_step(
        "The density of the error",
        *_iterate_density_blocks(distribution, density_label, y, explain=True),
        "Elsewhere it is 0.",
    )


def iterate_change_of_variable_steps(distribution: Univariate) -> Iterator[Step]:
    """Yield the steps that transform the error Y to the distance Z."""
    y, z = _create_unused_symbol(distribution, "y"), _create_unused_symbol(distribution, "z")
    density_label = _make_function_label("h", "h", z)
    halved = Label(f"g((1 - {z})/2)/2", rf"\frac{{1}}{{2}}\, g\left(\frac{{1 - {sp.latex(z)}}}{{2}}\right)")
    yield make_step(
        "Change the variable",
        make_sentence(
            "The L1 distance between the two weighted class densities is ",
            sp.Eq(make_symbol("Z"), 1 - 2 * make_symbol("Y")),
            ".",
        ),
        make_sentence(
            "So ", sp.Eq(y, (1 - z) / 2), ", the Jacobian has size 1/2, and large errors become small distances."
        ),
        make_equation(density_label, "=", halved),
    )
    yield make_step(
        "The density of the distance", *_iterate_density_blocks(distribution, density_label, z), "Elsewhere it is 0."
    )
