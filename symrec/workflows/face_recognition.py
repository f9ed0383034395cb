"""Apply a face recogniser to image files, and report on its training and its accuracy."""

from collections.abc import Iterable
from pathlib import Path
from typing import cast

import symrec as sr
from symrec.core.derivation import Derivation, Table, make_step
from symrec.core.errors import DataError, ModelError
from symrec.data.named_sets import MAX_LISTED_ITEMS
from symrec.faces import FaceRule, Recognition
from symrec.faces.images import list_gallery_paths, list_visible_entries
from symrec.faces.rule import NOT_A_FACE, UNKNOWN
from symrec.report import Report
from symrec.workflows.monitor import SILENT, Monitor

_BATCH_SIZE = 64


def load_face_rule(path: Path) -> FaceRule:
    """Load the model file ``path``, which must hold a face recogniser."""
    model: sr.Problem | sr.Rule = sr.load(path)
    if not (isinstance(model, sr.Rule) and model.kind == FaceRule.kind):
        raise ModelError(f"{path} is no model of faces. Make one with 'symrec faces train'.")
    return cast(FaceRule, model)


def build_training_report(rule: FaceRule) -> Report:
    """Return the derivation of ``rule``, with its people, components and rejection thresholds as the summary."""
    summary: dict[str, object] = {
        "people": rule.classes,
        "components": rule.space.components,
        "used": [c + 1 for c in rule.columns],
    }
    summary |= {"person_limit": rule.person_limit, "face_limit": rule.face_limit, "least_contrast": rule.least_contrast}
    summary["ratio_limit"] = rule.ratio_limit
    return Report("", rule.derivation, summary, plotted=rule)


def recognise_files(
    rule: FaceRule, sources: Iterable[Path], monitor: Monitor = SILENT
) -> list[tuple[Path, Recognition]]:
    """Return each image file in ``sources``, which are files or directories, with its recognition."""
    paths = [path for source in sources for path in _list_image_files(source)]
    return _recognise_in_batches(rule, paths, monitor)


def evaluate_gallery(rule: FaceRule, directory: Path, monitor: Monitor = SILENT) -> Report:
    """Count the outcomes of ``rule`` on ``directory``, which has a subdirectory of images for each person."""
    people = set(map(str, rule.classes))
    counts = {kind: dict.fromkeys(("right", "wrong", UNKNOWN, NOT_A_FACE), 0) for kind in ("known", "strangers")}
    misclassified = []
    for path, recognition in _recognise_in_batches(rule, list_gallery_paths(directory), monitor):
        person, decision = path.parent.name, str(recognition.decision)
        outcome = "right" if decision == person in people else "wrong" if decision in people else decision
        counts["known" if person in people else "strangers"][outcome] += 1
        if outcome == "wrong" or (person in people and outcome != "right"):
            misclassified.append((str(path), decision))
    rows = [
        (kind, total, *(f"{count} ({count / total:.1%})" for count in outcome_counts.values()))
        for kind, outcome_counts in counts.items()
        if (total := sum(outcome_counts.values()))
    ]
    steps = [
        make_step("The answers", Table(("People", "Images", "Right", "Wrong person", "Unknown", "Not a face"), rows))
    ]
    if misclassified:
        title = "The misses" if len(misclassified) <= MAX_LISTED_ITEMS else f"The first {MAX_LISTED_ITEMS} misses"
        steps.append(make_step(title, Table(("Image", "Decision"), misclassified[:MAX_LISTED_ITEMS])))
    return Report("", Derivation(*steps), {**counts, "misses": dict(misclassified)})


def _list_image_files(path: Path) -> list[Path]:
    """Return ``[path]`` for a file, or the files in the directory ``path`` and its immediate subdirectories."""
    if not path.is_dir():
        return [path]
    entries = list_visible_entries(path)
    image_paths = [file for entry in entries for file in (list_visible_entries(entry) if entry.is_dir() else [entry])]
    if not image_paths:
        raise DataError(f"{path} holds no image.")
    return image_paths


def _recognise_in_batches(rule: FaceRule, paths: list[Path], monitor: Monitor) -> list[tuple[Path, Recognition]]:
    recognitions: list[Recognition] = []
    with monitor.track_progress("Recognising") as update_progress:
        for start in range(0, len(paths), _BATCH_SIZE):
            recognitions += rule.recognise(paths[start : start + _BATCH_SIZE])
            update_progress(len(recognitions), len(paths))
    return list(zip(paths, recognitions, strict=True))
