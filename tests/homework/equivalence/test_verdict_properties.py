"""Seeded properties of verdicts. Expected values come from the decimal module, SciPy or the construction."""

import os
import random
from decimal import Context, Decimal
from fractions import Fraction

import mpmath
import pytest

import symrec as sr
from symrec.homework import Exercise

pytestmark = pytest.mark.parametrize("seed", range(int(os.environ.get("SYMREC_SEEDS", "4"))))


def get_status(*arguments, **options):
    return sr.check(*arguments, **options).status


def format_points(points, separator=", "):
    return separator.join(f"({x},{y})" for x, y in points)


@pytest.mark.slow
def test_sides_of_an_equation_are_interchangeable(seed):
    threshold = random.Random(seed).randint(1, 9)
    exercise = Exercise(sr.Problem(["Normal(0, 1)", f"Normal({2 * threshold}, 1)"]))
    for value, expected in ((threshold, "correct"), (threshold + 1, "incorrect")):
        for sides in (("x", value), (f"x - {value}", 0), ("3x", 3 * value), ("x", f"{2 * value} - x")):
            for left, right in (sides, sides[::-1]):
                assert exercise.check(f"{left} = {right}", "boundary").status == expected, (left, right)
                assert get_status(f"{left} = {right}", f"x = {threshold}") == expected, (left, right)
    assert get_status(f"{threshold} = {threshold}", f"x = {threshold}") == "undecided"
    assert exercise.check(f"{threshold} = {threshold}", "boundary").status == "undecided"


def test_function_of_the_unknown_is_not_a_label(seed):
    rng = random.Random(seed)
    radius, centre, name = rng.randint(2, 9), rng.randint(1, 9), rng.choice("xtz")
    for equation, middle in ((f"|{name}|", 0), (f"abs({name})", 0), (f"|{name} - {centre}|", centre)):
        assert get_status(f"{equation} = {radius}", {middle - radius, middle + radius}) == "correct"
        assert get_status(f"{equation} = {radius}", {middle + radius}) == "incorrect"
    for function in ("sqrt", "ln", "exp"):
        assert not sr.check(f"{function}({name}) = {radius}", {radius})


def test_juxtaposed_points_are_a_list(seed):
    rng = random.Random(seed)
    points = [(x, rng.randint(0, 30)) for x in rng.sample(range(-5, 20), rng.randint(2, 4))]
    swapped = [(points[0][0], 31), *points[1:]]
    for separator in ("", " ", ", ", " and "):
        assert get_status(format_points(points[::-1], separator), set(points)) == "correct"
        assert get_status(format_points(swapped, separator), set(points)) == "incorrect"
    assert get_status(format_points(points, " "), [list(point) for point in points]) == "correct"


@pytest.mark.slow
def test_every_spelling_of_a_rounded_number_has_the_same_verdict(seed):
    rng = random.Random(seed)
    for exponent in (-7, -3, 0, 1, 3):
        significant = rng.choice([2, 3, 4])
        exact_value = Decimal(rng.randrange(10**6 + 1, 9 * 10**6, 10)).scaleb(exponent + significant - 7)
        rounded = Context(prec=significant).plus(exact_value)
        for offset, expected in ((0, "correct"), (1, "incorrect")):
            mantissa = int(rounded.scaleb(-exponent)) + offset
            spellings = [f"{mantissa}e{exponent}", f"{mantissa}*10^{exponent}", f"{mantissa} \\times 10^{{{exponent}}}"]
            if exponent >= 0 and exact_value != int(exact_value):
                spellings.append(str(mantissa * 10**exponent))
            for answer in spellings:
                assert get_status(answer, f"{exact_value:f}", significant=significant) == expected, (
                    answer,
                    exact_value,
                )
                assert get_status(f"x > -{answer}", f"x > -{exact_value:f}", significant=significant) == expected


def test_trailing_zeros_do_not_replace_required_digits(seed):
    power = 10 ** random.Random(seed).randint(2, 6)
    assert get_status(str(power), f"{power} * 0.99971") == "correct"
    assert get_status(str(power), f"{power} * 0.99612") == "incorrect"
    assert get_status(str(12 * power), f"{power} * 11.74341234") == "incorrect"


def test_power_identities_need_a_positive_base(seed):
    rng = random.Random(seed)
    base, inner, outer = rng.choice("axy"), rng.choice(["b", "2", "2*b"]), rng.choice("cn")
    assert get_status(f"({base}^({inner}))^{outer}", f"{base}^({inner}*{outer})") == "undecided"
    assert get_status(f"(sigma^({inner}))^{outer}", f"sigma^({inner}*{outer})") == "correct"
    assert get_status(f"{base}^({inner}) * {base}^{outer}", f"{base}^({inner} + {outer})") == "correct"


def test_label_does_not_rename_numbered_features(seed):
    rng = random.Random(seed)
    index, other = rng.sample(range(1, 6), 2)
    for spelling in ("x{}", "x_{}", "x_{{{}}}"):
        for feature_index, expected in ((index, "correct"), (other, "incorrect")):
            answer = f"d(x) = -2{spelling.format(feature_index)} + 1"
            assert get_status(answer, f"1 - 2*x{index}", "decision_function") == expected, answer


def test_reciprocal_and_inverse_functions_agree_with_mpmath(seed):
    rng = random.Random(seed)
    small, large = (f"{rng.uniform(*bounds):.2f}" for bounds in ((0.1, 0.9), (1.1, 3)))
    for name in ("sec", "csc", "sech", "csch", "coth", "asinh", "acosh", "atanh", "asec", "acsc", "asech", "acoth"):
        argument = Fraction(small if name in ("atanh", "asech") else large)
        value = mpmath.nstr(getattr(mpmath, name)(float(argument)), 8)
        assert get_status(value, f"{name}({argument})") == "correct", name
    for answer in (r"\sec^2(t)", "sec^2 t", r"\sec^{2} t", "cosec(pi/2 - t)^2"):
        assert get_status(answer, "1 + tan(t)^2") == "correct", answer


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_clusters_may_be_listed_by_coordinates(seed, dimension):
    rng = random.Random(seed)
    rows = [
        [start + value / 2, *rng.choices(range(-3, 4), k=dimension - 1)] for start in (-40, 40) for value in range(3)
    ]
    clustering = sr.cluster.k_means(rows, 2)
    points = [str(tuple(row)) if dimension > 1 else str(row[0]) for row in rows]
    for template in ("{{{}}}, {{{}}}", "Cluster 1: {}; Cluster 2: {}", "C1 = {{{}}}\nC2 = {{{}}}"):
        for split, expected in ((3, "correct"), (2, "incorrect")):
            answer = template.format(", ".join(points[split:]), ", ".join(points[:split]))
            assert get_status(answer, clustering) == expected, answer
    assert get_status("{1, 2, 3}, {4, 5, 6}", clustering) == "correct"


def test_coordinates_in_a_partition_are_ordered(seed):
    a, b, c, d = random.Random(seed).sample(range(-9, 10), 4)
    for reference in (f"{{{{({a},{b}), ({c},{d})}}, {{({d},{a})}}}}", [{(a, b), (c, d)}, {(d, a)}]):
        assert get_status(f"{{({d}, {a})}}, {{({c}, {d}), ({a}, {b})}}", reference) == "correct"
        assert not sr.check(f"{{({a}, {d})}}, {{({c}, {d}), ({a}, {b})}}", reference)
        assert get_status("{x1, x2}, {x3}", reference) == "undecided"


def test_every_tied_decision_is_correct(seed):
    midpoint = Fraction(random.Random(seed).randint(1, 20), 7)
    exercise = Exercise(sr.Problem(["Normal(0, 1)", f"Normal({2 * midpoint}, 1)", "Normal(20, 1)"]))
    for point, expected in ((midpoint, [True, True, False]), (midpoint + Fraction(1, 10**9), [False, True, False])):
        assert [bool(exercise.check(f"ω{i}", "decision", at=point)) for i in (1, 2, 3)] == expected
    overlap = Exercise(sr.Problem(["Uniform(0, 4)", "Uniform(1, 5)"]))
    assert overlap.check("ω2", "decision", at=1 + midpoint)
    assert not overlap.check("ω2", "decision", at=midpoint / 3)
