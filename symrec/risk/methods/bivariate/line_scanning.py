"""Location of the decision boundaries along vertical lines."""

from typing import NamedTuple

import numpy as np

from symrec.risk.multivariate.scores import ScoreFunction

_MAX_ITERATIONS = 130
_SCORE_ROUNDING = 2.0**-49


class ScannedLines(NamedTuple):
    """The decision intervals on vertical lines. Each array has a row for each line."""

    endpoints: np.ndarray
    """Ascending, from -inf to inf, which is repeated to fill the row."""
    decisions: np.ndarray
    """The decision between consecutive endpoints."""
    boundary_errors: np.ndarray
    """For each endpoint, the signed upward displacement that rounding of the scores can cause, in favour of the earlier
    decision.
    """


class BoundaryScanner:
    """Finds the boundaries between heights that have different decisions."""

    def __init__(self, score_function: ScoreFunction, y_scale: float, resolution: float) -> None:
        """``y_scale`` is the smallest scale of variation along a line."""
        self.score_function, self.y_scale = score_function, y_scale
        self.resolution = resolution

    def scan(self, x: np.ndarray, line_indices: np.ndarray, heights: np.ndarray) -> ScannedLines:
        """Return the decision intervals. ``heights`` are values of y that separate the boundaries on the lines
        ``x[line_indices]``.
        """
        # Complex numbers sort by their real parts first.
        points = np.unique(line_indices + 1j * heights)
        line_indices, heights, line_count = points.real.astype(int), points.imag, len(x)
        scores = self._evaluate_scores(x[line_indices], heights)
        point_decisions = self.score_function.select_decisions(scores)
        starts = np.flatnonzero((point_decisions[1:] != point_decisions[:-1]) & (line_indices[1:] == line_indices[:-1]))
        bracket_indices = np.array([starts, starts + 1])
        margins = _compute_margins(scores)[np.minimum(point_decisions[starts], len(scores) - 1), bracket_indices]
        line, y, labels = self._find_boundaries(
            x, line_indices[starts], heights[bracket_indices], margins, point_decisions[bracket_indices]
        )
        boundary_errors = self._compute_boundary_errors(x[line], y)
        order = np.lexsort((y, line))
        line = line[order]
        column = 1 + np.arange(len(line)) - np.searchsorted(line, line)
        endpoints = np.full((line_count, column.max(initial=0) + 2), np.inf)
        decisions, signed_errors = np.zeros((line_count, endpoints.shape[1] - 1), dtype=int), np.zeros(endpoints.shape)
        endpoints[:, 0] = -np.inf
        decisions[:, 0] = point_decisions[np.searchsorted(line_indices, np.arange(line_count))]
        endpoints[line, column], decisions[line, column] = y[order], labels[order]
        signed_errors[line, column] = boundary_errors[order] * np.sign(
            decisions[line, column] - decisions[line, column - 1]
        )
        return ScannedLines(endpoints, decisions, signed_errors)

    def _compute_boundary_errors(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Estimate the displacement of each boundary due to rounding of the scores."""
        step = 1e-7 * self.y_scale
        scores = self._evaluate_scores(np.tile(x, 2), np.concatenate([y - step, y + step]))
        slopes = _compute_margins(scores).max(axis=0).reshape(2, -1).max(axis=0) / step
        rounding = _SCORE_ROUNDING * (2 + np.abs(scores.max(axis=0)).reshape(2, -1).min(axis=0))
        # At the edge of a support the scores are infinite, and next to a pole at 0 the step is far too long.
        return np.clip(np.nan_to_num(rounding / slopes, posinf=0), 0, step * (np.abs(y) > step))

    def _evaluate_scores(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.score_function.compute_scores(np.array([x, y]))

    def _find_boundaries(
        self, x: np.ndarray, line: np.ndarray, brackets: np.ndarray, margins: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return the line, the y and the upper decision of each boundary in ``brackets``, whose two ends have different
        ``labels``.
        """
        boundaries = [(line[:0], brackets[0, :0], labels[0, :0])]
        while len(line):
            (low, high), upper_labels = self._narrow_brackets(x[line], brackets.copy(), margins.copy(), labels.copy())
            # A bracket can contain several boundaries, but rounding can make nearly equal scores alternate
            # indefinitely.
            has_more = (upper_labels != labels[1]) & (len(boundaries) <= 2 * self.score_function.decision_count + 2)
            boundaries.append((line, (low + high) / 2, np.where(has_more, upper_labels, labels[1])))
            line = line[has_more]
            brackets = np.array([high, brackets[1]])[:, has_more]
            labels = np.array([upper_labels, labels[1]])[:, has_more]
            margins = np.full(brackets.shape, np.nan)
        return tuple(np.concatenate(parts) for parts in zip(*boundaries, strict=True))

    def _narrow_brackets(
        self, x: np.ndarray, brackets: np.ndarray, margins: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Narrow each of ``brackets`` around a point where its lower label ends. ``margins`` are that label's score
        margins at both ends.

        The labels maintain the bracket, and the margins accelerate convergence by false position with the Illinois
        rule.
        """
        active, last_side = np.arange(len(x)), np.full(len(x), -1)
        for iteration in range(_MAX_ITERATIONS):
            low, high = brackets[:, active]
            min_width = np.maximum(self.resolution, 2 * np.spacing(np.maximum(np.abs(low), np.abs(high))))
            if not (is_unconverged := high - low > min_width).any():
                break
            active = active[is_unconverged]
            low = low[is_unconverged]
            high = high[is_unconverged]
            min_width = min_width[is_unconverged]
            low_margin, high_margin = margins[:, active]
            trial = np.clip(
                low + (high - low) * low_margin / (low_margin - high_margin), low + min_width / 2, high - min_width / 2
            )
            can_interpolate = np.isfinite(trial + low_margin + high_margin) & (iteration < 9 or iteration % 3 == 0)
            trial = np.where(can_interpolate, trial, _compute_bisection_points(low, high))
            scores = self._evaluate_scores(x[active], trial)
            point_decisions, lower_labels = self.score_function.select_decisions(scores), labels[0, active]
            side = (point_decisions != lower_labels).astype(int)
            margins[1 - side, active] /= 1 + (last_side[active] == side)
            brackets[side, active], labels[side, active], last_side[active] = trial, point_decisions, side
            margins[side, active] = _compute_margins(scores)[
                np.minimum(lower_labels, len(scores) - 1), np.arange(len(active))
            ]
        return brackets, labels[1]


def _compute_margins(scores: np.ndarray) -> np.ndarray:
    """Return each decision's score minus the largest of the other scores."""
    largest, second_largest = scores[0], np.full(scores.shape[1], -np.inf)
    for row in scores[1:]:
        largest, second_largest = np.maximum(largest, row), np.maximum(second_largest, np.minimum(largest, row))
    return np.fmax(scores - np.where(scores == largest, second_largest, largest), -np.inf)


def _compute_bisection_points(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the arithmetic means of ``low`` and ``high``, or the geometric means where heavy tails or poles make them
    differ by orders of magnitude.
    """
    is_wide = ((low > 0) | (high < 0)) & (high - low > 8 * np.minimum(np.abs(low), np.abs(high)))
    is_wide &= (high - low > 1e6) | (high - low < 1e-6)
    return np.where(is_wide, np.copysign(np.sqrt(np.abs(low)) * np.sqrt(np.abs(high)), low), (low + high) / 2)
