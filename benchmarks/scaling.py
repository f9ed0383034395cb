"""Each public operation at a typical size and at ten times that, against the growth that its complexity implies.

An operation passes if the large job takes at most 1.5 times the small job's time multiplied by that growth factor.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import symrec as sr
from benchmarks.harness import Comparison, main, measure_uncached_time
from symrec.report.plots import render_plot

LINEAR, SORTING, QUADRATIC = 10, 14, 100
MAX_SLOWDOWN = 1.5


def generate_samples(rows: int, features: int = 4, classes: int = 3) -> tuple[np.ndarray, np.ndarray]:
    generator = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    return generator.normal(size=(classes, features))[labels] + generator.normal(size=(rows, features)), labels


def build_univariate_normals(classes: int) -> list:
    return [sr.Normal(2 * index, 1 + index % 3 / 4) for index in range(classes)]


def fit_problem(features: int, classes: int = 3) -> sr.Problem:
    return sr.fit(*generate_samples(20 * features * classes, features, classes))


def save_and_load(model: sr.Problem) -> None:
    with tempfile.TemporaryDirectory() as directory:
        sr.save(model, Path(directory, "model.toml"))
        sr.load(Path(directory, "model.toml"))


def generate_categorical_table(rows: int) -> tuple[np.ndarray, np.ndarray]:
    cells = np.random.default_rng(0).integers(0, 4, (rows, 12))
    return cells, cells[:, :3].sum(axis=1) % 2


def find_first_reduct(cells: np.ndarray, decisions: np.ndarray) -> frozenset[int]:
    return next(sr.rough.reducts(cells, decisions))


def make_univariate_job(operation: Callable) -> Callable:
    return lambda size: lambda: operation(sr.Problem(build_univariate_normals(size)))


def build_error_sum() -> sr.Distribution:
    return sr.error_sum("Beta(1.5, 2.5, 0, 1/4)", "Beta(3.5, 1.5, 0, 1/4)")


# Operation and scaled quantity: the typical size, the expected growth factor, and a function from the size to the job.
SCALING_CASES: dict[str, tuple[int, int, Callable[[int], Callable[[], object]]]] = {
    "bayes_rule, classes": (5, SORTING, make_univariate_job(lambda problem: sr.bayes_rule(problem).boundaries)),
    "bayes_error, classes": (5, SORTING, make_univariate_job(sr.bayes_error)),
    "maximum_function, classes": (5, SORTING, make_univariate_job(sr.maximum_function)),
    "cluster_width, densities": (5, SORTING, make_univariate_job(lambda problem: sr.cluster_width(problem.densities))),
    "error_bounds, classes": (3, QUADRATIC, make_univariate_job(lambda problem: sr.error_bounds(problem).summary)),
    "render, classes": (3, SORTING, make_univariate_job(lambda problem: sr.render(sr.bayes_rule(problem), "html"))),
    "plot, classes": (3, SORTING, make_univariate_job(lambda problem: render_plot(problem, ".png"))),
    "bayes_error, digits": (
        30,
        LINEAR,
        lambda n: lambda: sr.bayes_error(sr.Problem(["Normal(0, 1)", "Cauchy(1, 1)"]), n),
    ),
    "bayes_error, features": (10, QUADRATIC, lambda n: partial(sr.bayes_error, fit_problem(n, 2))),
    "neyman_pearson, trials": (
        20,
        LINEAR,
        lambda n: lambda: sr.neyman_pearson(sr.Problem([sr.Binomial(n, 0.5), sr.Binomial(n, 0.6)]), 0.05),
    ),
    "roc, trials": (20, LINEAR, lambda n: lambda: sr.roc(sr.Problem([sr.Binomial(n, 0.5), sr.Binomial(n, 0.6)])).area),
    "fit, rows": (100_000, LINEAR, lambda n: partial(sr.fit, *generate_samples(n))),
    "fit kernels, rows": (1000, SORTING, lambda n: partial(sr.fit, *generate_samples(n), family="kernel")),
    "fit series, rows": (1000, LINEAR, lambda n: partial(sr.fit, *generate_samples(n, 2), family="series")),
    "train, rows": (10_000, SORTING, lambda n: partial(sr.train, *generate_samples(n), method="nearest-neighbours")),
    "classifier, rows": (
        100_000,
        LINEAR,
        lambda n: partial(sr.classifier(sr.bayes_rule(fit_problem(4))), generate_samples(n)[0]),
    ),
    "lambdify, points": (
        100_000,
        LINEAR,
        lambda n: partial(sr.lambdify(sr.Normal(0, 1).cdf("x"), "x"), generate_samples(n)[0][:, 0]),
    ),
    "save and load, features": (10, QUADRATIC, lambda n: partial(save_and_load, fit_problem(n))),
    "generate, features": (10, QUADRATIC, lambda n: partial(sr.generate, sr.bayes_rule(fit_problem(n)), "c")),
    "error_sum, points": (10_000, LINEAR, lambda n: lambda: build_error_sum().pdf(np.linspace(0, 0.5, n))),
    "polynomial, degree": (20, QUADRATIC, lambda n: partial(sr.orthogonal.legendre.polynomial, n)),
    "check, terms": (
        3,
        LINEAR,
        lambda n: partial(sr.check, *[" + ".join(f"{k}x^{k}" for k in range(1, n))] * 2, "expression"),
    ),
    "k_means, points": (
        100_000,
        SORTING,
        lambda n: partial(sr.cluster.k_means, generate_samples(n)[0] + 9 * generate_samples(n)[1][:, None], 3),
    ),
    "hierarchical, densities": (10, QUADRATIC, lambda n: partial(sr.cluster.hierarchical, build_univariate_normals(n))),
    "reducts, rows": (10_000, SORTING, lambda n: partial(find_first_reduct, *generate_categorical_table(n))),
    "eigenfaces, images": (
        40,
        QUADRATIC,
        lambda n: partial(sr.learn.eigenfaces, generate_samples(n, 1024)[0].reshape(n, 32, 32)),
    ),
}


def comparisons() -> Iterator[Comparison]:
    for name, (size, growth, make_job) in SCALING_CASES.items():
        base_seconds, scaled_seconds = (
            measure_uncached_time(make_job(count), budget_seconds=0.2) for count in (size, 10 * size)
        )
        yield Comparison(
            f"{name} {size:,} → {10 * size:,}",
            f"{growth} × the usual size",
            scaled_seconds,
            growth * base_seconds,
            1 / MAX_SLOWDOWN,
        )


if __name__ == "__main__":
    main(comparisons)
