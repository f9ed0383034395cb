"""Check a student's answers about a problem."""

from collections.abc import Mapping, Sequence

import symrec as sr
from symrec.core.derivation import Derivation, make_step
from symrec.core.errors import ModelError
from symrec.criteria.selection import Criterion
from symrec.homework.questions.question_types import QUESTION_TYPES, Question
from symrec.report import Report
from symrec.workflows.problem_input import NO_OPTIONS, ProblemOptions
lazy from symrec.data.samples import Samples
lazy from symrec.homework import Exercise, Tolerance


def build_exercise(
    source: sr.Problem | sr.Rule | Samples,
    options: ProblemOptions = NO_OPTIONS,
    *,
    criterion: Criterion | None = None,
    level: str | float | None = None,
    covariance: str | None = None,
    unbiased: bool = False,
) -> Exercise:
    """Return the exercise for a model, or for normal classes fitted to samples with ``covariance`` and ``unbiased``."""
    overrides = options.parse_arguments(source.classes)
    if not isinstance(source, sr.Problem | sr.Rule):
        overrides["covariance"] = covariance or "separate"
        return Exercise.from_samples(source, unbiased=unbiased, criterion=criterion, level=level, **overrides)
    if covariance or unbiased or (overrides and not isinstance(source, sr.Problem)):
        raise ModelError("--covariance and --unbiased need samples with --label, and a saved rule cannot be changed.")
    model = source.replace(**overrides) if overrides and isinstance(source, sr.Problem) else source
    return Exercise(model, criterion, level)


def check_answers(
    exercise: Exercise,
    answers: Mapping[str, str],
    *,
    of: Sequence[str] | None = None,
    at: str | None = None,
    tolerance: Tolerance | None = None,
) -> dict[str, sr.Verdict]:
    """Return the verdicts on ``answers``, keyed by question type. ``of`` and ``at`` apply where supported."""
    tolerance = tolerance or Tolerance()
    parts = [(_build_question(name, of, at, len(answers)), text, tolerance) for name, text in answers.items()]
    return dict(zip(answers, exercise.check_parts(parts), strict=True))


def build_verdict_report(verdicts: Mapping[str, sr.Verdict]) -> Report:
    """Return a report with one step for each of ``verdicts``."""
    steps = (make_step(f"{name.replace('_', ' ').capitalize()}: {v.status}", *v.lines) for name, v in verdicts.items())
    return Report("", Derivation(*steps), {name: verdict.summary for name, verdict in verdicts.items()})


def _build_question(name: str, of: Sequence[str] | None, at: str | None, answer_count: int) -> Question:
    """Build the question ``name``. If ``answer_count`` exceeds 1, pass ``of`` and ``at`` only where supported."""
    if answer_count > 1 and name in QUESTION_TYPES:
        of = of[: QUESTION_TYPES[name].name_count] if of and name != "boundary" else None
        at = None if QUESTION_TYPES[name].point_policy == "refused" or name == "decision_function" else at
    return Question.from_arguments(name, of, at)
