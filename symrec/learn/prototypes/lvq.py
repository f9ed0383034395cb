"""Kohonen's learning vector quantisation: LVQ1 and OLVQ1."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symrec.core.count_validation import validate_count
from symrec.core.derivation import Derivation, Inline, Step, Table, make_sentence, make_step
from symrec.core.errors import DataError, LimitError, ModelError, validate_choice
from symrec.core.threads import precision_lock
from symrec.core.type_aliases import NumberLike
from symrec.data.samples import Samples, read_samples
from symrec.data.type_aliases import PointsLike
from symrec.decision.point_evaluation import format_point
from symrec.decision.rule import Rule
from symrec.decision.rules.prototype.base import PrototypeRuleBase
from symrec.decision.rules.prototype.rule import PrototypeRule, prototype_rule
from symrec.learn.prototypes.initialisation import select_initial_prototypes
from symrec.notation import scalar
from symrec.program.jit import compile_if_worthwhile
from symrec.symbolic.estimate import DEFAULT_SEED

type PrototypesLike = Rule | Mapping[Any, NumberLike | PointsLike]
"""A prototype rule, or a dict from each class to its prototypes."""

DEFAULT_RATES = {"olvq1": sp.Rational(3, 10), "lvq1": sp.Rational(3, 100)}
STEPS_PER_PROTOTYPE = 40
MAX_STEPS = 10**9
MAX_RECORDED_STEPS = 40
"""Up to this many steps, the derivation has a row for each step and exact samples are trained in exact arithmetic."""
_CHUNK_SIZE = 2**14
_ERROR_RATE_THRESHOLD = 1 / 4
_MAX_SCORED_SAMPLES = 5000
_ATTRACTION_ONLY_STEP = make_step(
    "Train again without pushing",
    "The classes overlap so much that the pushes outweighed the pulls, and drove prototypes from their classes. So the "
    "training was repeated from the start with s = 0 in place of -1.",
)


class _Schedule(NamedTuple):
    method: str
    rate: sp.Expr
    steps: int
    is_decaying: bool


class _Update(NamedTuple):
    row: int
    winner: int
    rate: Any
    position: np.ndarray


def train_lvq(
    X: Any,
    y: Any = None,
    *,
    method: str = "olvq1",
    prototypes: int | None = None,
    start: Any = None,
    rate: object = None,
    decay: str = "linear",
    steps: int | None = None,
    order: str = "random",
    seed: int = DEFAULT_SEED,
    exact: bool | None = None,
    features: Iterable[str] | None = None,
) -> PrototypeRule:
    """Train a prototype rule by moving the nearest prototype towards each sample of its class, and away from each other
    sample.

    ``prototypes`` is the maximum number per class. Alternatively, ``start`` gives the initial prototypes, as a
    prototype rule or a mapping from classes to points. LVQ1 has one ``rate``, which decays to 0 unless
    ``decay="none"``; OLVQ1 adapts one rate per prototype. ``order`` is ``"random"`` or ``"given"``.

    >>> start = {"a": 2, "b": 6}
    >>> train_lvq([0, 10], "ab", start=start, method="lvq1", rate="1/2", decay="none", order="given").boundaries
    (9/2,)
    """
    samples = read_samples(X, y, exact, features)
    validate_choice(method, DEFAULT_RATES, "method")
    validate_choice(decay, ("linear", "none"), "decay")
    validate_choice(order, ("random", "given"), "order")
    generator = np.random.default_rng(validate_count(seed, "seed", 0))
    if start is None:
        initial_rule = select_initial_prototypes(
            samples, None if prototypes is None else validate_count(prototypes, "prototypes"), generator
        )
        origin_description = "the samples"
        if len(initial_rule.class_indices) < len(samples):
            origin_description = "samples, spread out among those that their neighbours classify correctly"
    elif prototypes is None:
        initial_rule, origin_description = _read_start(start, samples), "given"
    else:
        raise ModelError("start already says how many prototypes there are. Leave prototypes out.")
    default_steps = (
        len(samples)
        if order == "given"
        else max(STEPS_PER_PROTOTYPE * len(initial_rule.class_indices), 2 * len(samples))
    )
    if start is None and len(initial_rule.class_indices) == len(samples):
        default_steps = 0  # Each sample lies on a prototype, so no step would move one.
    steps = validate_count(default_steps if steps is None else steps, "steps", 0)
    if steps > MAX_STEPS:
        raise LimitError(f"At most {MAX_STEPS:,} steps can be asked for, not {steps:,}.")
    schedule = _Schedule(method, _read_rate(rate, method), steps, method == "lvq1" and decay == "linear")
    generate_chunks = partial(_generate_row_chunks, len(samples), steps, generator if order == "random" else None)
    parts: list[Any] = [partial(_iterate_setup_steps, schedule, initial_rule, origin_description)]
    positions: Any = initial_rule.prototypes
    if 0 < steps <= MAX_RECORDED_STEPS and samples.dimension <= 6:
        positions, updates = _train_with_history(samples, initial_rule, schedule, generate_chunks())
        parts.append(partial(_iterate_update_steps, samples, initial_rule, updates))
    elif steps:
        positions, has_repulsion = _train_with_divergence_fallback(
            samples, initial_rule, schedule, generate_chunks, is_start_given=start is not None
        )
        parts += [] if has_repulsion else [_ATTRACTION_ONLY_STEP]
    return PrototypeRule(
        positions, initial_rule.labels, classes=samples.classes, features=samples.features, origin=Derivation(*parts)
    )


@precision_lock
def _read_rate(rate: object, method: str) -> sp.Expr:
    value = DEFAULT_RATES[method] if rate is None else scalar(rate, "The rate")
    if not (value.is_Rational and 0 < value < 1):
        raise ModelError(f"The rate must be a fraction or decimal strictly between 0 and 1, not {rate}.")
    return value


def _read_start(start: Any, samples: Samples) -> PrototypeRule:
    initial_rule = start
    if isinstance(start, dict):
        initial_rule = prototype_rule(start, features=["x"] if samples.dimension == 1 else None)
    if not isinstance(initial_rule, PrototypeRuleBase):
        raise ModelError("start must be a prototype rule, or a dict from each class to its first prototypes.")
    if initial_rule.dimension != samples.dimension:
        raise DataError(f"The samples have {samples.dimension} features, but the prototypes {initial_rule.dimension}.")
    if (
        samples.features
        and initial_rule.features != samples.features
        and set(initial_rule.features) == set(samples.features)
    ):
        raise DataError(
            f"The prototypes have the features in another order: {initial_rule.features}. Give them as features=."
        )
    return PrototypeRule(initial_rule.prototypes, initial_rule.labels, classes=samples.classes)


def _generate_row_chunks(sample_count: int, steps: int, generator: np.random.Generator | None) -> Iterator[np.ndarray]:
    """Return chunks of sample indices, in full epochs except for the last. Shuffling is slow, so a long run reuses its
    permutations.
    """
    epochs = np.tile(np.arange(sample_count), (1 + min(steps, _CHUNK_SIZE) // sample_count, 1))
    chunk = (epochs if generator is None else generator.permuted(epochs, axis=1, out=epochs)).ravel()
    return (chunk[: steps - completed_steps] for completed_steps in range(0, steps, len(chunk)))


def apply_lvq_updates(
    points: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    scheduled_rates: np.ndarray,
    prototype_columns: np.ndarray,
    prototype_labels: np.ndarray,
    prototype_rates: np.ndarray,
    max_rate: float,
    repulsion: int,
) -> tuple[int, int]:
    """Update ``prototype_columns`` in place for the samples in ``rows``. Return the last winner and the error count.

    LVQ1 has one entry of ``scheduled_rates`` per row. If that array is empty, each prototype adapts its entry of
    ``prototype_rates``, up to ``max_rate``. The sign s for a misclassified sample is ``-repulsion``. Exact numbers are
    also supported.
    """
    dimension, prototype_count = prototype_columns.shape
    squared_distances, winner, error_count = np.empty(prototype_count, prototype_columns.dtype), 0, 0
    for step_index in range(len(rows)):
        row = rows[step_index]
        for m in range(prototype_count):
            squared_distances[m] = (points[row, 0] - prototype_columns[0, m]) * (
                points[row, 0] - prototype_columns[0, m]
            )
        for j in range(1, dimension):
            x = points[row, j]
            for m in range(prototype_count):
                squared_distances[m] += (x - prototype_columns[j, m]) * (x - prototype_columns[j, m])
        winner, min_squared_distance = 0, squared_distances[0]
        for m in range(1, prototype_count):
            if squared_distances[m] < min_squared_distance:
                winner, min_squared_distance = m, squared_distances[m]
        sign = 1 if prototype_labels[winner] == labels[row] else -repulsion
        error_count += sign < 1
        if len(scheduled_rates):
            prototype_rates[winner] = scheduled_rates[step_index]
        else:
            prototype_rates[winner] = min(prototype_rates[winner] / (1 + sign * prototype_rates[winner]), max_rate)
        signed_rate = sign * prototype_rates[winner]
        for j in range(dimension):
            prototype_columns[j, winner] += signed_rate * (points[row, j] - prototype_columns[j, winner])
    return winner, error_count


def _compute_scheduled_rates(schedule: _Schedule, rate: Any, completed_steps: int, count: int) -> np.ndarray:
    if schedule.method == "olvq1":
        return np.empty(0)
    remaining_steps = schedule.steps - np.arange(completed_steps, completed_steps + count) * schedule.is_decaying
    return remaining_steps * rate / schedule.steps


@np.errstate(over="ignore", invalid="ignore")
def _train_with_divergence_fallback(
    samples: Samples,
    initial_rule: PrototypeRule,
    schedule: _Schedule,
    generate_chunks: Callable[[], Iterable[np.ndarray]],
    is_start_given: bool,
) -> tuple[np.ndarray, bool]:
    """Return the trained positions, and whether they come from Kohonen's standard update, which includes repulsion.

    A prototype that misclassifies most of its samples is repelled at an increasing rate. If all do, they diverge, so
    training is repeated without repulsion.
    """
    standard_positions, error_count = _train_in_floats(samples, initial_rule, schedule, generate_chunks(), repulsion=1)
    if error_count <= _ERROR_RATE_THRESHOLD * schedule.steps and np.isfinite(standard_positions).all():
        return standard_positions, True
    reference_points = np.concatenate([samples.points.astype(float), initial_rule.prototypes.array])
    is_bounded = np.linalg.norm(standard_positions - reference_points.mean(axis=0), axis=1).max() <= np.linalg.norm(
        np.ptp(reference_points, axis=0)
    )
    if is_start_given and is_bounded:
        return standard_positions, True
    attraction_only_positions, _ = _train_in_floats(samples, initial_rule, schedule, generate_chunks(), repulsion=0)
    if is_bounded and _count_errors(samples, standard_positions, initial_rule) <= _count_errors(
        samples, attraction_only_positions, initial_rule
    ):
        return standard_positions, True
    return attraction_only_positions, False


def _count_errors(samples: Samples, positions: np.ndarray, initial_rule: PrototypeRule) -> int:
    """Return the error count of the prototypes at ``positions`` on at most ``_MAX_SCORED_SAMPLES`` random samples."""
    rows = np.random.default_rng(DEFAULT_SEED).permutation(len(samples))[:_MAX_SCORED_SAMPLES]
    zero_rate_schedule = _Schedule("lvq1", sp.S.Zero, len(rows), False)
    return _train_in_floats(
        samples,
        PrototypeRule(positions, initial_rule.labels, classes=initial_rule.classes),
        zero_rate_schedule,
        [rows],
        repulsion=0,
    )[1]


def _train_in_floats(
    samples: Samples, initial_rule: PrototypeRule, schedule: _Schedule, chunks: Iterable[np.ndarray], repulsion: int
) -> tuple[np.ndarray, int]:
    points, rate = np.ascontiguousarray(samples.points, float), float(schedule.rate)
    prototype_columns, rates, completed_steps = (
        initial_rule.prototypes.array.T.copy(),
        np.full(len(initial_rule.class_indices), rate),
        0,
    )
    apply_updates = compile_if_worthwhile(apply_lvq_updates, schedule.steps * (prototype_columns.size + 20))
    error_count = 0
    for rows in chunks:
        scheduled_rates = _compute_scheduled_rates(schedule, rate, completed_steps, len(rows))
        error_count += apply_updates(
            points,
            samples.labels,
            rows,
            scheduled_rates,
            prototype_columns,
            initial_rule.class_indices,
            rates,
            rate,
            repulsion,
        )[1]
        completed_steps += len(rows)
    return prototype_columns.T, error_count


@precision_lock
def _train_with_history(
    samples: Samples, initial_rule: PrototypeRule, schedule: _Schedule, chunks: Iterable[np.ndarray]
) -> tuple[np.ndarray, list[_Update]]:
    """Train one step at a time, and return the positions and a record of each update."""
    rate = schedule.rate if samples.is_exact else float(schedule.rate)
    prototype_columns = (
        np.array(initial_rule.prototypes.rows, object) if samples.is_exact else initial_rule.prototypes.array
    ).T.copy()
    rates, updates = np.full(len(initial_rule.class_indices), rate), []
    for completed_steps, row in enumerate(row for rows in chunks for row in rows):
        scheduled_rates, step_rows = _compute_scheduled_rates(schedule, rate, completed_steps, 1), np.array([row])
        winner, _ = apply_lvq_updates(
            samples.points,
            samples.labels,
            step_rows,
            scheduled_rates,
            prototype_columns,
            initial_rule.class_indices,
            rates,
            rate,
            1,
        )
        updates.append(_Update(row, winner, rates[winner], prototype_columns[:, winner].copy()))
    return prototype_columns.T, updates


def _iterate_setup_steps(schedule: _Schedule, initial_rule: PrototypeRule, origin_description: str) -> Iterator[Step]:
    count = len(initial_rule.class_indices)
    rows = [
        (f"m{m + 1}", initial_rule.labels[m], _format_point(initial_rule.prototypes.argument_value[m]))
        for m in range(min(count, 20))
    ]
    table = [Table(("Prototype", "Class", "Position"), rows)] if count <= 20 and initial_rule.dimension <= 6 else []
    yield make_step("Start", f"The first {count} prototypes are {origin_description}.", *table)
    if not schedule.steps:
        return
    if schedule.method == "olvq1":
        rate_sentence = make_sentence(
            "Each prototype has its own α, at first ",
            schedule.rate,
            ". The winner first replaces it by α/(1 + sα), but never raises it above its first value.",
        )
    else:
        rate_sentence = make_sentence(
            "The rate α is ", schedule.rate, " at first, and falls evenly towards 0." if schedule.is_decaying else "."
        )
    yield make_step(
        f"Train by {schedule.method.upper()}",
        f"In each of {schedule.steps} steps, the prototype m nearest to the sample x becomes m + sα(x - m), where s is "
        "1 if their classes agree and -1 if not.",
        rate_sentence,
    )


def _iterate_update_steps(samples: Samples, initial_rule: PrototypeRule, updates: list[_Update]) -> Iterator[Step]:
    rows = [
        (
            number,
            _format_point(samples.points[update.row]),
            samples.classes[samples.labels[update.row]],
            f"m{update.winner + 1}",
            1 if initial_rule.class_indices[update.winner] == samples.labels[update.row] else -1,
            _round_for_display(update.rate),
            _format_point(update.position),
        )
        for number, update in enumerate(updates, start=1)
    ]
    yield make_step("The steps", Table(("Step", "x", "Class", "Winner", "s", "α", "New position"), rows))


def _round_for_display(value: Any) -> Inline:
    return value if isinstance(value, sp.Expr) else float(f"{value:.6g}")


def _format_point(values: Iterable[Any]) -> Any:
    return format_point(tuple(map(_round_for_display, values)))
