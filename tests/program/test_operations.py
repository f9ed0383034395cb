"""Each operation on both back ends, compared with a pointwise reference implementation."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from numpy.polynomial import legendre
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import rankdata

from symrec.program import operations as ops
from symrec.program.runner import Runner

inf, nan = math.inf, math.nan
random = np.random.default_rng(0)
a, b = sp.symbols("a b", real=True)


@pytest.fixture(autouse=True)
def reset_random_state():
    random.bit_generator.state = np.random.default_rng(0).bit_generator.state


@pytest.fixture(params=["numpy", "native"])
def run(request):
    def run(operation, points):
        runner = Runner(operation, backend=request.param)
        values = runner(points)
        assert (runner.native is not None) == (request.param == "native")
        return values

    return run


def build_constants(*values):
    return ops.Formulas(ops.Features(1), [a], [sp.S(value) for value in values])


def assert_close(values, expected):
    np.testing.assert_allclose(values, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(("d", "size", "n"), [(1, 1, 1), (2, 3, 7), (4, 5, 8), (7, 6, 1001), (33, 12, 300)])
def test_linear_and_quadratic_forms(run, d, size, n):
    x, points = ops.Features(d), random.normal(size=(n, d))
    centres, offsets = random.normal(size=(size, d)), random.normal(size=size)
    factors = np.tril(random.normal(size=(size, d, d)))
    matrix = factors[:, -1]
    assert_close(run(ops.Affine(x, centres[0], matrix, offsets), points), (points - centres[0]) @ matrix.T + offsets)
    for factor_argument, dense_factors in [(factors, factors), (matrix, [np.diag(row) for row in matrix])]:
        norms = [
            [np.sum((f @ (point - c)) ** 2) for f, c in zip(dense_factors, centres, strict=True)] for point in points
        ]
        assert_close(
            run(ops.SquaredNorms(x, centres, factor_argument, offsets, -0.5), points), offsets - np.array(norms) / 2
        )


def test_gather_and_pool(run):
    x, points = ops.Features(3), 300 * random.normal(size=(50, 3))
    row = ops.Gather([x, ops.Formulas(x, sp.symbols("u v w"), [-sp.oo, sp.oo])], [2, 0, 1, 3, 3, 3, 1, 4, 0])
    counts, other_groups = [3, 0, 2, 2, 2], [np.full(50, -inf), np.full(50, -inf), points[:, 1], np.full(50, inf)]
    assert_close(run(ops.Pool(row, counts, "max"), points).T, [points.max(axis=1), *other_groups])
    assert_close(run(ops.Pool(row, counts, "log-sum-exp"), points).T, [logsumexp(points, axis=1), *other_groups])


def test_formulas(run):
    formulas = {
        a / b - 3 * a**3 + sp.sqrt(abs(a)): lambda a, b: a / b - 3 * a**3 + abs(a) ** 0.5,
        sp.Max(a, b, 0) + sp.Min(a, b) * sp.floor(a): lambda a, b: max(a, b, 0) + min(a, b) * math.floor(a),
        sp.loggamma(abs(b)) + abs(a) ** sp.Rational(7, 3): lambda a, b: math.lgamma(abs(b)) + abs(a) ** (7 / 3),
        sp.Piecewise((sp.log(a), (a > 0) & (b <= 1)), (b, sp.Ne(a, b) | sp.Eq(a, 7)), (1, True)): lambda a, b: (
            math.log(a) if a > 0 and b <= 1 else b
        ),
        sp.log(sp.exp(500 * a) + sp.exp(500 * b)): lambda a, b: np.logaddexp(500 * a, 500 * b),
    }
    points = 3 * random.normal(size=(333, 2))
    values = run(ops.Formulas(ops.Features(2), [a, b], formulas), points)
    assert_close(values, [[function(*point) for function in formulas.values()] for point in points])


def test_exp_and_log_over_the_float64_range(run):
    magnitudes = np.concatenate([10 ** random.uniform(-323, 308, 2000), random.uniform(0, 750, 2000), [0, 1, 1.79e308]])
    points = np.concatenate([magnitudes, -magnitudes, 1 + random.normal(size=500) / 1000, random.uniform(-1, 2, 2000)])
    values = run(ops.Formulas(ops.Features(1), [a], [sp.exp(a), sp.log(a), sp.log(1 + a), sp.log(1 / a**2)]), points)
    with np.errstate(all="ignore"):
        expected = [np.exp(points), np.log(points), np.log1p(points), np.log(1 / points**2)]
    np.testing.assert_allclose(values.T, expected, rtol=1e-15, atol=1e-323)


def test_deferred_jit_uses_numpy_for_short_job():
    runner = Runner(ops.Largest(ops.Features(2)), backend="deferred-jit")
    assert not runner(np.zeros((200_000, 2))).any()
    assert runner.native is None


def test_function_without_kernel_falls_back_to_numpy():
    runner = Runner(ops.Formulas(ops.Features(1), [a], [sp.sin(a)]), backend="native")
    assert runner([1.0]) == pytest.approx(math.sin(1))
    assert runner.native is None


def test_native_error_functions_and_expm1_match_mpmath():
    points = np.concatenate([np.linspace(-6, 26, 70), [1e-200, -1e-9]])
    # The shifts make the tape long enough for native code.
    formulas = [sp.erf(a), sp.erfc(a), sp.exp(a) - 1, *(a + shift for shift in range(1, 41))]
    runner = Runner(ops.Formulas(ops.Features(1), [a], formulas), backend="native")
    with mpmath.workdps(30):
        expected = [[float(function(x)) for function in (mpmath.erf, mpmath.erfc, mpmath.expm1)] for x in points]
    np.testing.assert_allclose(runner(points)[:, :3], expected, rtol=1e-15)
    assert runner.native is not None


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([(-1e40, -1e40, -2e40), (1, 3, 9)], [-2, 0, -1e40]),
        ([(-1e30, -1e30, 0), (0, 0, -1e31), (3, 1, 0)], [0, -2, -9e30]),
        ([(-inf, inf, inf), (5, 1, 2)], [-inf, -1, 0]),
        ([(nan, 0, -inf), (5, 1, 2)], [-inf, 0, -inf]),
        ([(-inf, 0), (0, -inf)], [-inf, -inf]),
    ],
)
def test_odds(run, parts, expected):
    assert_close(run(ops.Odds([build_constants(*part) for part in parts]), [0.0])[0], expected)


@pytest.mark.parametrize(("d", "count"), [(1, 1), (3, 130), (5, 1001)])
def test_kernel_sum(run, d, count):
    samples, scales = 1e8 + random.normal(size=(count, d)), random.uniform(1, 4, d)
    points = 1e8 + random.normal(size=(150, d)) * np.geomspace(0.1, 1e4, 150)[:, None]
    expected = logsumexp(-(((points[:, None] - samples) * scales) ** 2).sum(axis=2) / 2, axis=1)
    assert_close(run(ops.KernelSum(ops.Features(d), samples, scales), points)[:, 0], expected)


def test_series(run):
    recurrence = [((2 * n + 1) / (n + 1), 0, n / (n + 1)) for n in range(200)]
    degrees, coefficients = random.integers(0, 201, (30, 2)), random.normal(size=(3, 30))
    points = random.uniform(-1, 1, (70, 2))
    first, second = (legendre.legvander(column, 200) for column in points.T)
    series = ops.Series(ops.Features(2), [4, 0], [recurrence] * 2, degrees, coefficients)
    assert_close(run(series, points + [4, 0]), (first[:, degrees[:, 0]] * second[:, degrees[:, 1]]) @ coefficients.T)  # noqa: RUF005


MEASURES = {
    "euclidean": lambda x, s: ((x - s) ** 2).sum(axis=1),
    "city-block": lambda x, s: abs(x - s).sum(axis=1),
    "maximum": lambda x, s: abs(x - s).max(axis=1),
    "cosine": lambda x, s: -(s @ x) * abs(s @ x) / ((x @ x) * (s * s).sum(axis=1)),
    "tanimoto": lambda x, s: -(s @ x) / (x @ x + (s * s).sum(axis=1) - s @ x),
}


def get_expected_votes(distances, labels, label_count, count):
    """Each sample votes with the fraction of its tied ranks that are among the first ``count``."""
    is_neighbour = distances < inf
    first, last = (rankdata(distances[is_neighbour], method) for method in ("min", "max"))
    shares = np.clip((count - first + 1) / (last - first + 1), 0, 1)
    return pytest.approx([votes or -inf for votes in np.bincount(labels[is_neighbour], shares, label_count)])


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(("sample_count", "neighbour_count"), [(5, 5), (41, 1), (41, 6), (601, 1), (601, 7), (601, 60)])
@pytest.mark.slow
def test_votes_with_tied_distances(run, measure, sample_count, neighbour_count):
    table, labels = random.integers(-3, 4, (sample_count, 3)).astype(float), random.integers(0, 4, sample_count)
    points = np.vstack([np.zeros(3), random.integers(-4, 5, (140, 3))])
    with np.errstate(invalid="ignore"):
        expected = [get_expected_votes(MEASURES[measure](point, table), labels, 4, neighbour_count) for point in points]
    assert run(ops.Votes(ops.Features(3), table, labels, 4, neighbour_count, measure), points).tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize("neighbour_count", [1, 9])
@pytest.mark.parametrize("outlier", [0, 1e7, 1e30])
def test_screening_retains_all_neighbours(neighbour_count, outlier):
    table = 1e8 + random.integers(0, 2, (5000, 40))
    table[7] += outlier
    points, labels = 1e8 + random.integers(0, 2, (150, 40)), random.integers(0, 30, 5000)
    expected = [get_expected_votes(row, labels, 30, neighbour_count) for row in cdist(points, table, "sqeuclidean")]
    votes = ops.Votes(ops.Features(40), table, labels, 30, neighbour_count, "euclidean")
    assert Runner(votes, backend="numpy")(points).tolist() == expected


@pytest.mark.parametrize(("sample_count", "neighbour_count"), [(3, 3), (37, 2), (4099, 5), (4200, 4150)])
def test_screening_of_near_duplicates_in_partial_groups(sample_count, neighbour_count):
    table = np.repeat(random.normal(size=(sample_count, 24)), 3, axis=0)[:sample_count] + 1e-9 * random.normal(
        size=(sample_count, 24)
    )
    points, labels = np.vstack([table[-3:], random.normal(size=(20, 24))]), np.arange(sample_count) % 7
    expected = [get_expected_votes(row, labels, 7, neighbour_count) for row in cdist(points, table, "sqeuclidean")]
    votes = ops.Votes(ops.Features(24), table, labels, 7, neighbour_count, "euclidean")
    assert Runner(votes, backend="numpy")(points).tolist() == expected


@pytest.mark.parametrize(
    ("scores", "expected"), [((1, 2, 2), 1), ((nan, -5, nan), 1), ((-inf, nan), 2), ((0, inf, inf), 1)]
)
def test_largest(run, scores, expected):
    assert run(ops.Largest(build_constants(*scores)), np.zeros(9)).tolist() == [expected] * 9


@pytest.mark.parametrize("count", [0, 1, 5, 49, 200])
@pytest.mark.parametrize("on_integers", [False, True])
def test_thresholds(run, count, on_integers):
    cuts, decisions = np.sort(random.integers(-400, 400, count) / 2), random.integers(0, 5, count + 1)
    points = np.concatenate([cuts, np.nextafter(cuts, -inf), [-1e308, 0.5, 1e308]])
    expected = [5 if on_integers and point % 1 else decisions[sum(cuts <= point)] for point in points]
    assert run(ops.Thresholds(ops.Features(1), cuts, decisions, 5, on_integers), points).tolist() == expected


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ((5, 5, -inf), [-math.log(2), -math.log(2), -inf]),
        ((0, -100), [-math.exp(-100), -100]),
        ((-1998, 0), [-1998, 0]),
        ((inf, 3), [0, -inf]),
        ((-inf, -inf), [nan, nan]),
    ],
)
def test_posteriors(run, scores, expected):
    np.testing.assert_allclose(run(ops.Posteriors(build_constants(*scores), True), [0])[0], expected, rtol=1e-15)
    np.testing.assert_allclose(run(ops.Posteriors(build_constants(*scores)), [0])[0], np.exp(expected), rtol=1e-15)
