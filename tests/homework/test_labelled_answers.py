from pathlib import Path

import pytest

import symrec as sr

CORPUS_FILES = sorted(Path(__file__).with_name("answers").glob("*.txt"))


def read_labelled_answers(path):
    for line in path.read_text(encoding="utf-8").splitlines():
        if line[0] == "@":
            kind, reference = line[2:].split(" | ", 1)
        elif line[0] in "+-":
            yield line[0] == "+", line[2:].replace("⏎", "\n"), reference, kind


@pytest.mark.slow
@pytest.mark.parametrize("path", CORPUS_FILES, ids=lambda path: path.stem)
def test_verdicts_match_labels_and_review_rate_is_low(path):
    cases = list(read_labelled_answers(path))
    review_answers = []
    for is_correct, answer, reference, kind in cases:
        verdict = sr.check(answer, reference, kind)
        assert verdict.status != ("incorrect" if is_correct else "correct"), (answer, verdict)
        assert verdict.read_as or verdict.status == "unreadable"
        assert (verdict.evidence is not None) == (verdict.status == "incorrect")
        review_answers += [answer] * (verdict.status in ("unreadable", "undecided"))
    assert len(review_answers) <= len(cases) / 100, review_answers
