import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

import symrec as sr

COMPONENTS = [sr.MultivariateNormal([0, 0], np.eye(2)), sr.MultivariateNormal([4, 1], [[2, 1], [1, 2]])]
SAMPLES = sr.Mixture([0.3, 0.7], COMPONENTS).sample(1000)


@pytest.mark.slow
def test_fitted_likelihood_matches_scikit_learn():
    fitted = sr.Mixture.fit(SAMPLES)
    assert len(fitted.components) == 2
    reference = GaussianMixture(2, tol=1e-8, random_state=0).fit(SAMPLES)
    assert fitted.log_pdf(SAMPLES).mean() == pytest.approx(reference.score(SAMPLES), abs=1e-5)


@pytest.mark.slow
def test_fit_is_invariant_to_scale_and_translation():
    transformed_fit = sr.Mixture.fit(SAMPLES * [1e6, 1e-6] + [1e8, 0])
    assert np.allclose(np.array(transformed_fit.weights, float), np.array(sr.Mixture.fit(SAMPLES).weights, float))


def test_component_count_is_respected_and_validated():
    problem = sr.fit(np.append(SAMPLES[:, 0], SAMPLES[:, 1]), [0] * 1000 + [1] * 1000, family="Mixture", components=2)
    assert [len(density.components) for density in problem.densities] == [2, 2]
    with pytest.raises(sr.SymrecError, match="do not support 5 components"):
        sr.Mixture.fit(SAMPLES[:9], components=5)
    with pytest.raises(sr.SymrecError, match="whole number"):
        sr.Mixture.fit(SAMPLES, components=0)
