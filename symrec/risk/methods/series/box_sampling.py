"""Outcomes on series estimates, as ratios of integrals over the box that supports them."""

from dataclasses import replace

import numpy as np
from flint import arb

from symrec.core.derivation import Derivation, make_step
from symrec.core.errors import UnsupportedError
from symrec.decision.classifier import classifier
from symrec.decision.problem import Problem
from symrec.decision.rule import Rule
from symrec.program.operations import Features
from symrec.program.runner import Runner
from symrec.risk.methods.sampling.proposals import Proposal
from symrec.risk.methods.sampling.sobol import (
    REPLICATES,
    SobolSampler,
    accumulate_by_replicate,
    compute_replicate_half_width,
)
from symrec.risk.methods.sampling.stopping_rule import (
    DEFAULT_MAX_SAMPLES,
    QUASI_MONTE_CARLO_METHOD,
    ZERO_COUNT_BOUND,
    build_statistical_estimate,
    is_within_tolerance,
    track_progress,
)
from symrec.risk.methods.series.interface import get_series_estimates
from symrec.risk.multivariate.scores import build_weight_table
from symrec.risk.outcomes import Outcomes, Weights
from symrec.symbolic.balls.evaluation import working_precision
from symrec.symbolic.estimate import Accuracy, Estimate, ProgressCallback

_DEFAULT_MAX_EVALUATIONS = 2**30
"""The budget for points times terms, unless ``max_samples`` is given."""


class _BoxProposal(Proposal):
    """The uniform density on a product of ``intervals``, up to a constant factor."""

    def __init__(self, intervals: list[tuple[float, ...]]) -> None:
        self._low, self._high = np.array(intervals).T[:, :, None]
        self.log_mass, self.cube_dimension = 0.0, len(intervals)

    def transform_uniform(self, cube: np.ndarray) -> np.ndarray:
        return self._low + (self._high - self._low) * cube

    def compute_log_density(self, points: np.ndarray, log_pdfs: np.ndarray) -> np.ndarray:
        return np.zeros(points.shape[1])


class BoxSampledOutcomes(Outcomes):
    """Outcomes whose first sum determines the sample count. Its components reuse the same samples."""

    def __init__(self, rule: Rule, problem: Problem, accuracy: Accuracy, is_pseudo_random: bool) -> None:
        super().__init__(rule, problem, accuracy)
        self._is_pseudo_random = is_pseudo_random
        self._sums = np.zeros((len(problem.classes), len(rule.decisions) + 1, REPLICATES))
        self._max_densities = np.zeros(len(problem.classes))
        self._sample_counts: list[int] = []

    def compute_weighted_sum(self, weights: Weights) -> Estimate:
        table = build_weight_table(weights, len(self.problem.classes), len(self.rule.decisions))
        target = None if self._sample_counts else self.accuracy
        if not self._sample_counts:
            with track_progress(self.accuracy) as progress:
                self._sample_counts.append(self._draw_samples(table, progress))
        (sample_count,) = self._sample_counts
        sequence, method = ("random", "Monte Carlo") if self._is_pseudo_random else ("Sobol", QUASI_MONTE_CARLO_METHOD)
        step = make_step(
            "Integrate over the box",
            f"{sample_count:,} {sequence} points in {REPLICATES} independent runs (seed {self.accuracy.seed}) give "
            "each positive part's mass, and its share under each decision.",
        )
        return build_statistical_estimate(self._compute_interval(table), method, Derivation(step), sample_count, target)

    def _draw_samples(self, table: np.ndarray, progress: ProgressCallback) -> int:
        """Double the samples until the sum with weights ``table`` meets the tolerance, and return their count."""
        estimates, classify = get_series_estimates(self.problem), classifier(self.rule)
        basis, series_weights = estimates[0].basis, np.array([p.weights for p in estimates])
        evaluate_densities = Runner(basis.build_series_operation(Features(basis.dimension), series_weights))
        default_budget = min(DEFAULT_MAX_SAMPLES, max(2**17, _DEFAULT_MAX_EVALUATIONS // len(basis)))
        accuracy = replace(self.accuracy, max_samples=(budget := self.accuracy.max_samples or default_budget))
        box = _BoxProposal([system.float_interval for system in basis.systems])
        sampler = SobolSampler((), [box], np.ones(1), accuracy, REPLICATES, self._is_pseudo_random)
        indices = np.arange(1)
        while indices.size:
            for batch in sampler.run_round(indices):
                points = np.ascontiguousarray(batch.points.T)
                densities = np.maximum(evaluate_densities(points), 0).T
                accumulate_by_replicate(self._sums, classify(points), densities)
                np.maximum(self._max_densities, densities.max(axis=1), out=self._max_densities)
                progress(sampler.sample_count, int(budget))
            if self._max_densities.all() and is_within_tolerance(self._compute_interval(table), accuracy):
                break
            indices = sampler.select_within_budget(indices)
        return sampler.sample_count

    def _compute_interval(self, table: np.ndarray) -> arb:
        if not self._max_densities.all():
            raise UnsupportedError("A class's series was positive at none of the points drawn. Raise max_samples.")
        masses, weighted = self._sums.sum(axis=1).T, np.einsum("ijr,ij->ri", self._sums, table)
        ratios = weighted.sum(axis=0) / masses.sum(axis=0)
        # The first-order contribution of each replicate to the ratios.
        deviations = ((weighted - ratios * masses) / masses.mean(axis=0)).sum(axis=1)
        unsampled_bound = ZERO_COUNT_BOUND * (np.ptp(table, axis=1) * self._max_densities / masses.sum(axis=0)).max()
        value = float(ratios.sum())
        with working_precision(64):
            return arb(value, compute_replicate_half_width(deviations) + float(unsampled_bound) + abs(value) * 2**-50)
