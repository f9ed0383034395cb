"""Accuracy on the ORL Database of Faces (AT&T Laboratories Cambridge), which is not part of this project.

Run ``python -m benchmarks.orl DIRECTORY``, or set SYMREC_ORL to the directory, which has the subdirectories s1 to s40.
Images 1 to 5 of each person are the training set, and 6 to 10 the test set.
"""

import os
import sys
from collections import Counter
from typing import Any

import numpy as np
from sklearn.datasets import load_sample_images

import symrec as sr

COMPONENTS = (10, 20, 40, 80, 150, 0.9)
VARIANTS = ({"mirror": False, "whiten": False}, {"whiten": False}, {"mirror": False}, {}, {"prototypes": 3})
LIMIT_OPTIONS = (
    {},
    {"stranger_rate": 0.05},
    {"stranger_rate": 0.2},
    {"unknown_rate": 0.05},
    {"unknown_rate": 0},
    {"unknown_rate": None},
)
SPLIT_COUNT = 20


def classify_images(rule: Any, images: np.ndarray) -> np.ndarray:
    return sr.classifier(rule).labels(images.reshape(len(images), -1))


def main(directory: str) -> None:
    gallery = sr.learn.read_faces(directory)
    images, people = gallery.images, np.array(gallery.people)
    image_numbers = np.array([int(path.stem) for path in gallery.paths])
    is_training, is_test = image_numbers <= 5, image_numbers > 5

    def train_and_score(training: np.ndarray, test: np.ndarray, **options: Any) -> tuple[Any, float]:
        rule = sr.learn.train_faces(images[training], people[training], **options)
        return rule, np.mean(classify_images(rule, images[test]) == people[test])

    def evaluate_options(**options: Any) -> tuple[Any, str]:
        folds = [
            train_and_score(
                is_training & (image_numbers != held_out_number), image_numbers == held_out_number, **options
            )[1]
            for held_out_number in range(1, 6)
        ]
        rule, accuracy = train_and_score(is_training, is_test, **options)
        return rule, f"{accuracy:.1%} ({np.mean(folds):.1%})"

    print("Test accuracy, and in brackets that of cross-validation within the training half. Nothing is refused.\n")
    print(
        "| Eigenfaces | Plain | Mirrored | Whitened | Both | Both, 3 prototypes | Reduct | Its size | As many leading |"
    )
    print("|---" * 9 + "|")
    for components in COMPONENTS:
        row = [evaluate_options(components=components, unknown_rate=None, **options)[1] for options in VARIANTS]
        reduced, with_reduct = evaluate_options(components=components, unknown_rate=None, reduct=True)
        _, leading = evaluate_options(components=len(reduced.columns), unknown_rate=None)
        print("|", " | ".join(map(str, [components, *row, with_reduct, len(reduced.columns), leading])), "|")

    print("\nThe limits. Each group of ten people in turn is left out of training, and is tested as strangers.\n")
    print("| Options | Right | Wrong person | Refused | Strangers named |\n|---|---|---|---|---|")
    person_indices = np.unique(people, return_inverse=True)[1]

    def measure_rates(is_known: np.ndarray, is_enrolled: np.ndarray, **options: Any) -> list[Any]:
        rule = sr.learn.train_faces(images[is_known & is_enrolled], people[is_known & is_enrolled], **options)
        predicted = classify_images(rule, images)
        is_correct, is_identified, is_probe = (
            predicted == people,
            np.isin(predicted, rule.classes),
            is_known & ~is_enrolled,
        )
        known_rates = [
            outcome[is_probe].mean() for outcome in (is_correct, is_identified & ~is_correct, ~is_identified)
        ]
        return [*known_rates, is_identified[~is_known & ~is_enrolled].mean()]

    for options in LIMIT_OPTIONS:
        rates = [measure_rates(person_indices % 4 != group, is_training, **options) for group in range(4)]
        print(f"| {options} |", " | ".join(f"{rate:.1%}" for rate in np.mean(rates, axis=0)), "|")

    print(
        f"\nThe defaults on {SPLIT_COUNT} random choices of the people and their five training images: mean (range).\n"
    )
    print("| People | Right | Wrong person | Refused | Strangers named |\n|---|---|---|---|---|")
    generator = np.random.default_rng(3)
    for person_count in (2, 3, 5, 10, 20, 30):
        rates = []
        for _ in range(SPLIT_COUNT):
            is_known = generator.permutation(40)[person_indices] < person_count
            image_ranks = generator.permuted(np.tile(np.arange(10), (40, 1)), axis=1)[person_indices, image_numbers - 1]
            rates.append(measure_rates(is_known, image_ranks < 5))
        cells = (f"{rate.mean():.0%} ({rate.min():.0%} to {rate.max():.0%})" for rate in np.transpose(rates))
        print(f"| {person_count} |", " | ".join(cells), "|")

    photographs = [photograph.mean(axis=2) for photograph in load_sample_images().images]
    height, width = images.shape[1:]
    corners = [(top, left) for top in range(0, 300, 35) for left in range(0, 540, 45)]
    crops = np.array([grey[top : top + height, left : left + width] for grey in photographs for top, left in corners])
    rule, _ = train_and_score(is_training, is_test)
    decision_counts = Counter(d if d in rule.decisions[-2:] else "a person" for d in classify_images(rule, crops))
    print(f"\n{len(crops)} crops of scikit-learn's two sample photographs, which show no face: {dict(decision_counts)}")


if __name__ == "__main__":
    if not (path := sys.argv[1] if len(sys.argv) > 1 else os.environ.get("SYMREC_ORL")):
        sys.exit(__doc__)
    main(path)
