"""Plain Monte Carlo: sample each class, classify and count. It is the independent check on every other method."""

import math

import mpmath
import numpy as np
from flint import arb

from symrec.core.derivation import Derivation, make_step
from symrec.core.threads import precision_lock
from symrec.decision.classifier import classifier
from symrec.decision.problem import Problem
from symrec.decision.rule import Rule
from symrec.risk.methods.sampling.stopping_rule import (
    ZERO_COUNT_BOUND,
    build_statistical_estimate,
    estimate_required_samples,
    get_max_samples,
    is_within_tolerance,
    track_progress,
)
from symrec.risk.multivariate.rounding_error import add_rounding_error, estimate_rounding_error
from symrec.risk.multivariate.scores import build_weight_table
from symrec.risk.outcomes import Method, Outcomes, Weights
from symrec.symbolic.estimate import Accuracy, Estimate, ProgressCallback

_INITIAL_SAMPLE_COUNT = 2**14
_BATCH_ELEMENT_COUNT = 2**19
_NORMAL_QUANTILE = 2.576


def prepare_outcomes(rule: Rule, problem: Problem, accuracy: Accuracy, method: Method | None) -> Outcomes:
    """Return outcomes by plain Monte Carlo, which applies to every numeric problem."""
    return MonteCarloOutcomes(rule, problem, accuracy)


class MonteCarloOutcomes(Outcomes):
    """Outcomes whose first sum determines the sample count. Its components reuse the same counts."""

    def __init__(self, rule: Rule, problem: Problem, accuracy: Accuracy) -> None:
        super().__init__(rule, problem, accuracy)
        self._counts = np.zeros((len(problem.classes), len(rule.decisions) + 1), dtype=np.int64)
        self._invalid_counts = np.zeros(len(problem.classes), dtype=np.int64)
        """Samples rounded onto a pole or out of their own class's support, whose decision is therefore unknown."""

    def compute_weighted_sum(self, weights: Weights) -> Estimate:
        weight_matrix = build_weight_table(weights, len(self._counts), len(self.rule.decisions))
        rounding = estimate_rounding_error(self.problem.densities)
        is_first = not self._counts.any()
        if is_first:
            with track_progress(self.accuracy) as progress:
                self._draw_samples(weight_matrix, progress)
        sample_count = int(self._counts.sum())
        method_step = make_step(
            "Count the decisions",
            f"{sample_count:,} random points were drawn from the classes (seed {self.accuracy.seed}) and classified. "
            "The interval is 2.576 standard errors, widened for outcomes too rare to have occurred.",
        )
        target = self.accuracy if is_first else None
        return build_statistical_estimate(
            add_rounding_error(self._compute_interval(weight_matrix), rounding),
            "Monte Carlo",
            Derivation(method_step),
            sample_count,
            target,
        )

    def _draw_samples(self, weight_matrix: np.ndarray, progress: ProgressCallback) -> None:
        classify, accuracy = classifier(self.rule), self.accuracy
        generator = np.random.default_rng(accuracy.seed)
        weight_ranges = np.ptp(weight_matrix, axis=1) + 1e-300
        fractions = 0.9 * weight_ranges / weight_ranges.sum() + 0.1 / len(weight_ranges)
        batch_size = max(1, _BATCH_ELEMENT_COUNT // self.problem.dimension)
        target_samples = min(_INITIAL_SAMPLE_COUNT, get_max_samples(accuracy))
        planned_samples = get_max_samples(accuracy)
        while True:
            for index, (density, fraction) in enumerate(zip(self.problem.densities, fractions, strict=True)):
                counts = self._counts[index]
                while (remaining_samples := max(1, int(target_samples * fraction)) - counts.sum()) > 0:
                    points = density.sample(int(min(remaining_samples, batch_size)), generator)
                    counts += np.bincount(classify(points), minlength=len(counts))
                    self._invalid_counts[index] += np.count_nonzero(~np.isfinite(density.log_pdf(points)))
                    progress(min(int(self._counts.sum()), planned_samples), planned_samples)
            ball = self._compute_interval(weight_matrix)
            # More samples do not shrink the part of the interval that is due to rounding.
            is_limited = weight_ranges @ (self._invalid_counts / self._counts.sum(axis=1)) > 0.8 * float(ball.rad())
            if is_within_tolerance(ball, accuracy) or is_limited or target_samples >= get_max_samples(accuracy):
                break
            required_samples = estimate_required_samples(ball, target_samples, accuracy)
            planned_samples = min(
                get_max_samples(accuracy), max(math.ceil(1.05 * required_samples), target_samples + target_samples // 8)
            )
            target_samples = min(planned_samples, 16 * target_samples)
        progress(target_samples, target_samples)

    @precision_lock
    def _compute_interval(self, weight_matrix: np.ndarray) -> arb:
        with mpmath.workdps(30):
            mean = variance = unsampled_bound = invalid_point_error = mpmath.mpf(0)
            for weights, counts, invalid_count in zip(
                weight_matrix.tolist(), self._counts.tolist(), self._invalid_counts.tolist(), strict=True
            ):
                sample_count = sum(counts)
                class_mean = mpmath.fdot(weights, counts) / sample_count
                mean += class_mean
                variance += mpmath.fdot([(weight - class_mean) ** 2 for weight in weights], counts) / sample_count**2
                unsampled_bound = max(unsampled_bound, ZERO_COUNT_BOUND * (max(weights) - min(weights)) / sample_count)
                invalid_point_error += invalid_count * (max(weights) - min(weights)) / sample_count
            sampling_error = _NORMAL_QUANTILE * mpmath.sqrt(variance) + unsampled_bound
            return arb(float(mean), float(sampling_error + invalid_point_error + abs(mean) * 2**-50))
