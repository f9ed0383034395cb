"""The zero test proves identities, never accepts a nonzero number, and returns False for oversized inputs."""

import os
import random

import pytest
import sympy as sp

from symrec.distributions import special
from symrec.symbolic.substitution import power
from symrec.symbolic.zero_test import is_provably_zero

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "4")))


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_identities_are_proved_and_perturbed_ones_are_not(seed):
    generator = random.Random(seed)
    q = sp.Rational(generator.randint(1, 50), generator.choice([53, 59, 61]))
    n, k = generator.randint(2500, 9000), generator.randint(1, 2000)
    x = sp.Symbol("x")
    log_binomial = sp.loggamma(n + 1, evaluate=False) - sp.loggamma(k + 1) - sp.loggamma(n - k + 1, evaluate=False)
    identities = [
        (sp.sin(q * x) ** 2 + sp.cos(q * x) ** 2, 1),
        (sp.sin(2 * q), 2 * sp.sin(q) * sp.cos(q)),
        (sp.tanh(q) * sp.cosh(q), sp.sinh(q)),
        (sp.erfc(q) + sp.erf(q), 1),
        (special.gamma(q + 2), q * (q + 1) * special.gamma(q)),
        (special.beta(q, q + 1), special.beta(q, q) / 2),
        (sp.sqrt(q**2 + 2 + 2 * q * sp.sqrt(2)), q + sp.sqrt(2)),
        (sp.log(6 * q), sp.log(2 * q) + sp.log(3)),
        (special.binomial(sp.Integer(n), sp.Integer(k)), sp.exp(log_binomial, evaluate=False)),
        (power(q, sp.Integer(n)), q * power(sp.E, (n - 1) * sp.log(q))),
    ]
    for index, (left, right) in enumerate(identities):
        assert is_provably_zero(left - right), index
        assert not is_provably_zero(left - right * (1 + sp.Rational(1, 10**120))), index


def test_branch_dependent_equations_are_not_identities():
    x = sp.Symbol("x")
    assert not is_provably_zero(sp.sqrt(x**2) - x)
    assert not is_provably_zero(sp.log(x**2) - 2 * sp.log(x))


def test_large_expressions_are_not_expanded():
    total = sp.Add(*(sp.sqrt(sp.prime(index)) for index in range(1, 12)))
    assert not is_provably_zero(total**400 - sp.pi)
    assert not is_provably_zero(total - 1)
    assert not is_provably_zero(sp.log(10**6000 + 2) - 6000 * sp.log(10))
