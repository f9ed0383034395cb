"""The density of a sum of two errors: on many points against SciPy's quadrature, and derived against a bare import."""

import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import sympy as sp
from scipy import special
from scipy.integrate import quad

import symrec as sr
from benchmarks.harness import Comparison, main, measure_warm_time

POINTS = np.random.default_rng(0).uniform(0, 0.5, 100_000)
_PEER_POINT_COUNT = 200
"""SciPy is timed on this many of the points."""


def build_beta(a: float, b: float) -> tuple[str, Callable[[float], float]]:
    scale = 4 / special.beta(a, b)
    return f"Beta({a}, {b}, 0, 1/4)", lambda t: scale * (4 * t) ** (a - 1) * (1 - 4 * t) ** (b - 1)


def build_exponential(rate: float) -> tuple[str, Callable[[float], float]]:
    scale = -rate / math.expm1(-rate / 4)
    return f"Truncated(Exponential({rate}), 0, 1/4)", lambda t: scale * math.exp(-rate * t)


def build_normal(mean: float, sd: float) -> tuple[str, Callable[[float], float]]:
    scale = float(1 / (sd * math.sqrt(2 * math.pi) * (special.ndtr((0.25 - mean) / sd) - special.ndtr(-mean / sd))))
    return f"Truncated(Normal({mean}, {sd}), 0, 1/4)", lambda t: scale * math.exp(-(((t - mean) / sd) ** 2) / 2)


PAIRS = {
    "fractional Betas": (build_beta(1.5, 2.5), build_beta(3.5, 1.5)),
    "Betas with poles": (build_beta(0.6, 2.2), build_beta(1.3, 0.7)),
    "a Beta and a normal": (build_beta(1.5, 2.5), build_normal(0.1, 0.05)),
    "integer Betas": (build_beta(2, 3), build_beta(4, 5)),
    "exponentials": (build_exponential(5), build_exponential(2)),
    "normals": (build_normal(0.1, 0.05), build_normal(0.15, 0.08)),
}
SYMBOLIC = {
    "Betas": "Beta(a{0}, b{0}, 0, 1/4)",
    "exponentials": "Truncated(Exponential(b{0}), 0, 1/4)",
    "normals": "Truncated(Normal(m{0}, s{0}), 0, 1/4)",
}


def _compare_pdf(name: str) -> Iterator[Comparison]:
    (tau, f), (delta, g) = PAIRS[name]

    def run_peer() -> list[float]:
        ranges = ((y, max(0, y - 0.25), min(y, 0.25)) for y in POINTS[:_PEER_POINT_COUNT].tolist())
        return [quad(lambda t, y=y: f(t) * g(y - t), a, b, epsabs=0, epsrel=1e-10, limit=200)[0] for y, a, b in ranges]

    distribution = sr.error_sum(tau, delta)
    np.testing.assert_allclose(distribution.pdf(POINTS)[:_PEER_POINT_COUNT], run_peer(), rtol=1e-9)
    peer_seconds = measure_warm_time(run_peer) * len(POINTS) / _PEER_POINT_COUNT
    yield Comparison(
        f"pdf on 10^5 points, {name}",
        "scipy quad",
        measure_warm_time(lambda: distribution.pdf(POINTS)),
        peer_seconds,
        100,
    )
    seconds_with_derivation = measure_warm_time(lambda: sr.error_sum(tau, delta).pdf(POINTS))
    yield Comparison("  the same, derived afresh", "scipy quad", seconds_with_derivation, peer_seconds, 100)


def _measure_sympy_import_time() -> float:
    program = "import time; start = time.perf_counter(); import sympy; print(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(3))


def comparisons() -> Iterator[Comparison]:
    """Arrays first, then symbolic derivations, each with an empty SymPy cache."""
    for name in PAIRS:
        yield from _compare_pdf(name)
    peer_seconds = _measure_sympy_import_time()
    for name, template in SYMBOLIC.items():
        times = []
        for _ in range(3):
            sp.core.cache.clear_cache()
            start = time.perf_counter()
            sr.error_sum(template.format(1), template.format(2)).pdf("y")
            times.append(time.perf_counter() - start)
        yield Comparison(f"symbolic density of the sum, {name}", "import sympy", min(times), peer_seconds, 1)


if __name__ == "__main__":
    main(comparisons)
