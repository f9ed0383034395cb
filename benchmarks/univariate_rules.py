"""Univariate rules and their 30-digit errors, against SymPy's ``solve`` and ``integrate`` and mpmath's ``quad``.

The caches of SymPy and symrec are cleared before every call, so that neither reuses an earlier result.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import mpmath
import sympy as sp

import symrec as sr
from benchmarks.harness import Comparison, main, measure_uncached_time

DIGITS = 30
REAL_LINE, HALF_LINE = (-sp.oo, sp.oo), (sp.S.Zero, sp.oo)


def compute_normal_pdf(lib, t, mean, sd):
    return lib.exp(-((t - mean) ** 2) / (2 * sd**2)) / (sd * lib.sqrt(2 * lib.pi))


def compute_cauchy_pdf(lib, t, centre, scale):
    return scale / (lib.pi * (scale**2 + (t - centre) ** 2))


def build_mixtures(size: int) -> list:
    weights = [sp.Rational(1, size)] * size
    return [sr.Mixture(weights, [sr.Normal(6 * i + mean, sd) for i in range(size)]) for mean, sd in ((0, 1), (3, 2))]


def build_normals(size: int) -> list:
    return [sr.Normal(2 * i, 1 + sp.Rational(i % 3, 4)) for i in range(size)]


# symrec's classes, the same two densities in a peer's library, the support, and whether SymPy finishes and is right.
PAIRS = {
    "normals of one variance": (
        lambda: [sr.Normal(0, 1), sr.Normal(2, 1)],
        lambda lib, t: (compute_normal_pdf(lib, t, 0, 1), compute_normal_pdf(lib, t, 2, 1)),
        REAL_LINE,
        True,
    ),
    "normals of two variances": (
        lambda: [sr.Normal(5, 9), sr.Normal(18, 6)],
        lambda lib, t: (compute_normal_pdf(lib, t, 5, 9), compute_normal_pdf(lib, t, 18, 6)),
        REAL_LINE,
        False,
    ),
    "two exponentials": (
        lambda: [sr.Exponential(2), sr.Exponential(1)],
        lambda lib, t: (2 * lib.exp(-2 * t), lib.exp(-t)),
        HALF_LINE,
        True,
    ),
    "two Cauchy": (
        lambda: [sr.Cauchy(1, 1), sr.Cauchy(3, 2)],
        lambda lib, t: (compute_cauchy_pdf(lib, t, 1, 1), compute_cauchy_pdf(lib, t, 3, 2)),
        REAL_LINE,
        True,
    ),
    "Gamma and exponential": (
        lambda: [sr.Gamma(4, 1), sr.Exponential(0.25)],
        lambda lib, t: (t**3 * lib.exp(-t) / 6, lib.exp(-t / 4) / 4),
        HALF_LINE,
        False,
    ),
    "normal and Cauchy": (
        lambda: [sr.Normal(0, 1), sr.Cauchy(1, 1)],
        lambda lib, t: (compute_normal_pdf(lib, t, 0, 1), compute_cauchy_pdf(lib, t, 1, 1)),
        REAL_LINE,
        False,
    ),
    "two mixtures of two": (
        lambda: build_mixtures(2),
        lambda lib, t: [
            (compute_normal_pdf(lib, t, mean, sd) + compute_normal_pdf(lib, t, mean + 6, sd)) / 2
            for mean, sd in ((0, 1), (3, 2))
        ],
        REAL_LINE,
        False,
    ),
}


def compute_with_symrec(classes: Callable[[], list]) -> sp.Float:
    problem = sr.Problem(classes())
    rule = sr.bayes_rule(problem)
    assert rule.boundaries
    return sr.error_rate(rule, problem, DIGITS).value


def compute_with_sympy(densities: Callable, support: tuple) -> sp.Float:
    x, (low, high) = sp.Symbol("x", real=True), support
    f, g = densities(sp, x)
    intervals = list(pairwise([low, *sorted(root for root in sp.solve(f - g, x) if low < root < high), high]))
    interior_points = (a + 1 if b is sp.oo else b - 1 if a is -sp.oo else (a + b) / 2 for a, b in intervals)
    smaller_densities = (f if (f - g).subs(x, point).evalf() < 0 else g for point in interior_points)
    return sp.N(
        sum(
            sp.integrate(density, (x, *interval))
            for density, interval in zip(smaller_densities, intervals, strict=True)
        )
        / 2,
        DIGITS,
    )


def compute_with_mpmath(densities: Callable, support: tuple) -> mpmath.mpf:
    with mpmath.workdps(DIGITS):
        return mpmath.quad(lambda t: min(densities(mpmath, t)), [float(end) for end in support]) / 2


def comparisons() -> Iterator[Comparison]:
    for name, (classes, densities, support, is_solvable_by_sympy) in PAIRS.items():
        job, symrec_seconds, value = (
            f"rule and 30-digit error, {name}",
            measure_uncached_time(partial(compute_with_symrec, classes)),
            compute_with_symrec(classes),
        )
        peers = [("mpmath.quad of the minimum", compute_with_mpmath, 1e-2, 1)]
        for peer, compute_with_peer, tolerance, target in [
            ("SymPy solve + integrate", compute_with_sympy, 1e-28, 10)
        ] * is_solvable_by_sympy + peers:
            assert abs(value - compute_with_peer(densities, support)) < tolerance
            yield Comparison(
                job, peer, symrec_seconds, measure_uncached_time(partial(compute_with_peer, densities, support)), target
            )
    for name, build in (("twenty normal classes", build_normals), ("two mixtures of twenty", build_mixtures)):
        twenty_seconds, two_seconds = (
            measure_uncached_time(partial(compute_with_symrec, partial(build, size))) for size in (20, 2)
        )
        yield Comparison(
            f"rule and 30-digit error, {name}", "20 × symrec with two", twenty_seconds, 20 * two_seconds, 1
        )


if __name__ == "__main__":
    main(comparisons)
