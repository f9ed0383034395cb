"""Integrals that vanish as the classes become alike. Sampling the difference itself keeps their relative accuracy."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
import sympy as sp
from flint import arb

from symrec.distributions.base import MIN_RESOLVED_MASS, Distribution
from symrec.risk.methods.sampling.integration import integrate_by_sampling
from symrec.risk.methods.sampling.proposals import ClassProposal
from symrec.risk.multivariate.rounding_error import estimate_rounding_error
from symrec.symbolic.estimate import Accuracy

_LOG_ROUNDING = 1e-13


def integrate_difference(
    densities: Sequence[Distribution],
    log_weights: np.ndarray,
    difference: Callable[[np.ndarray], np.ndarray],
    accuracy: Accuracy,
    transform: Callable[[arb], arb] = arb,
) -> tuple[arb, int]:
    """Integrate ``difference(ln fᵢ)`` with ``integrate_by_sampling``. The weighted sum of ``densities`` must be an
    envelope.

    ``difference`` must be homogeneous of degree 1 in the densities, since it is called with a common factor divided
    out.
    """
    proposals = [ClassProposal(f, index, log_weights[index]) for index, f in enumerate(densities)]
    supports = {_get_smooth_support_key(density) for density in densities}
    return integrate_by_sampling(
        densities,
        proposals,
        lambda _, log_pdfs, log_divisor: difference(log_pdfs - log_divisor)[None],
        accuracy,
        offset=arb(0, 4 * sum(estimate_rounding_error(densities)) + _LOG_ROUNDING),
        transform=transform,
        is_well_sampled=len(supports) == 1 and None not in supports,
    )


def _get_smooth_support_key(density: Distribution) -> Hashable:
    """Return a key for the support, or None if ``density`` could differ from a similar one in only a small region."""
    if density.is_mixture:
        keys = {
            _get_smooth_support_key(component) if weight >= MIN_RESOLVED_MASS else None
            for weight, component in density.get_mixture_components()
        }
        return keys.pop() if len(keys) == 1 else None
    if len(factors := density.get_independent_factors()) > 1:
        factor_keys = tuple(map(_get_smooth_support_key, factors))
        return None if None in factor_keys else sp.true if {*factor_keys} == {sp.true} else factor_keys
    return density.support_key if density.is_smooth else None
