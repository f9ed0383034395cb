"""Eigenfaces and face rule training, on small synthetic images."""

import csv
import io
import json
import os
import pickle
from functools import partial

import numpy as np
import pytest
import sympy as sp
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

import symrec as sr


def generate_portraits(people, images_per_person, seed):
    """Return images and labels: a fixed smooth symmetric pattern per person, with random illumination and noise."""
    basis = gaussian_filter(np.random.default_rng(0).normal(size=(8, 12, 10)), (0, 1.2, 1.2))
    basis = 22 * (basis + basis[:, :, ::-1])
    person_weights = np.array([np.random.default_rng(100 + person).normal(size=8) for person in people]).repeat(
        images_per_person, axis=0
    )
    generator = np.random.default_rng(seed)
    illumination = generator.uniform(-1, 1, (len(person_weights), 1, 1)) * np.linspace(-8, 8, 10)
    images = (
        128
        + np.tensordot(person_weights, basis, 1)
        + illumination
        + generator.normal(size=(len(person_weights), 12, 10))
    )
    return images.round().clip(0, 255), [f"p{person}" for person in people for _ in range(images_per_person)]


def write_gallery_directory(directory, people, images_per_person, seed):
    for index, (image, person) in enumerate(zip(*generate_portraits(people, images_per_person, seed), strict=True)):
        (directory / person).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.astype(np.uint8)).save(directory / person / f"{index % images_per_person + 1}.png")
    return directory


@pytest.fixture(scope="module")
def rule():
    return sr.learn.train_faces(*generate_portraits(range(10), 6, 1), components=9)


@pytest.mark.parametrize("image_count", [30, 150], ids=["few images", "few pixels"])
def test_eigenfaces_are_the_singular_vectors(image_count):
    images, _ = generate_portraits(range(10), image_count // 10, 1)
    rows = images.reshape(image_count, -1)
    _, singular_values, singular_vectors = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    space = sr.learn.eigenfaces(images + 1e6, 7)
    assert space.eigenvalues == pytest.approx(singular_values[: min(image_count - 1, 120)] ** 2)
    assert np.abs(space.basis @ singular_vectors[:7].T) == pytest.approx(np.eye(7), abs=1e-8)
    assert (space.distance(images + 1e6) ** 2).sum() == pytest.approx(space.eigenvalues[7:].sum())
    assert sr.learn.eigenfaces(images).reconstruct(images[0]) == pytest.approx(images[0])
    assert sr.learn.eigenfaces(images, space.explained).components == 7


@pytest.mark.parametrize(
    "images",
    [
        [[[1, 0], [0, 1]], [[0, 2], [1, 1]], [[3, 1], [0, 0]]],
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        [[1, 0, 2, 5], [0, 3, 1, 1], [4, 1, 0, 0], [2, 2, 2, 1]],
    ],
    ids=["square roots", "repeated eigenvalue", "cubic"],
)
@pytest.mark.slow
def test_exact_eigenfaces_are_eigenvectors_of_the_pixel_scatter(images):
    space, float_space = sr.learn.eigenfaces(images), sr.learn.eigenfaces(np.array(images))
    exact, test_image = space.exact, np.arange(np.size(images[0]))
    basis, centred = np.array(exact.basis.evalf(), float), np.array(exact.centred, float)
    assert centred @ centred.T @ basis == pytest.approx(basis * float_space.eigenvalues)
    assert basis.T @ basis == pytest.approx(np.eye(space.components))
    assert sum(exact.eigenvalues).evalf() == pytest.approx(exact.gram.trace())
    assert isinstance(exact.squared_distance(test_image.tolist()), sp.Rational)
    assert float(exact.squared_distance(test_image.tolist())) == pytest.approx(float_space.distance(test_image) ** 2)
    assert np.array(exact.reconstruct(test_image.tolist()).evalf(), float)[:, 0] == pytest.approx(
        float_space.reconstruct(test_image)
    )
    assert "Form the eigenfaces" in sr.render(pickle.loads(pickle.dumps(space)), "latex")


def test_known_people_are_recognised_and_other_images_rejected(rule):
    images, people = generate_portraits(range(10), 3, 2)
    assert [recognition.decision for recognition in rule.recognise(images)] == people
    assert {recognition.decision for recognition in rule.recognise(generate_portraits(range(20, 26), 2, 3)[0])} <= {
        "unknown",
        "not a face",
    }
    noise = np.random.default_rng(0).uniform(0, 255, (12, 10))
    recognition = rule.recognise(noise)
    assert (recognition.decision, recognition.face_distance) == (
        "not a face",
        pytest.approx(rule.space.distance(noise)),
    )


def test_loaded_and_unpickled_classifiers_match_recognise(rule, tmp_path):
    images = np.concatenate(
        [generate_portraits(range(14), 2, 2)[0], np.random.default_rng(0).uniform(0, 255, (2, 12, 10))]
    )
    expected = [recognition.decision for recognition in rule.recognise(images)]
    sr.save(rule, tmp_path / "faces.toml")
    for copy in (sr.load(tmp_path / "faces.toml"), pickle.loads(pickle.dumps(rule))):
        assert copy == rule
        assert list(sr.classifier(copy).labels(images.reshape(len(images), -1))) == expected
    assert tuple(recognition.decision for recognition in rule.recognise(rule.landmarks)) == rule.prototypes.labels


def test_reduct_selects_fewer_columns():
    rule = sr.learn.train_faces(
        *generate_portraits(range(10), 6, 1), components=9, reduct=True, prototypes=2, unknown_rate=None
    )
    images, people = generate_portraits(range(10), 3, 2)
    assert len(rule.columns) < 9
    assert (
        np.mean(
            [recognition.decision == person for recognition, person in zip(rule.recognise(images), people, strict=True)]
        )
        > 0.9
    )


def test_training_works_with_one_image_per_person():
    images, people = generate_portraits(range(3), 1, 1)
    rule = sr.learn.train_faces(images, people)
    assert [recognition.decision for recognition in rule.recognise(images)] == people


def generate_gallery(person_count, image_count, seed):
    """Return images of shape (person, image, pixel) whose within-person and between-person variation overlap."""
    generator = np.random.default_rng(seed)
    scales = np.arange(1, 61) ** -0.5
    means = generator.normal(size=(person_count, 1, 60))
    noise_scales = generator.uniform(0.3, 0.8, (person_count, image_count, 1))
    return 128 + 40 * scales * (means + noise_scales * generator.normal(size=(person_count, image_count, 60)))


@pytest.mark.parametrize("person_count", [4, 10, 30])
@pytest.mark.slow
def test_defaults_reject_most_strangers_and_recognise_most_known_people(person_count):
    rates = []
    # The rates of a small gallery vary more, so it takes more seeds.
    for seed in range(int(os.environ.get("SYMREC_SEEDS", "2")) * 30 // person_count):
        images, people = generate_gallery(person_count + 40, 10, seed), np.arange(person_count).repeat(5)
        classify = sr.classifier(sr.learn.train_faces(images[:person_count, :5].reshape(-1, 60), people))
        known, strangers = images[:person_count, 5:].reshape(-1, 60), images[person_count:].reshape(-1, 60)
        rates.append([np.mean(classify(known) == people), np.mean(classify(strangers) < person_count)])
    correct_rate, stranger_rate = np.mean(rates, axis=0)
    assert correct_rate >= 0.75
    assert stranger_rate <= 0.25


@pytest.mark.parametrize("person_count", [5, 8, 13])
def test_ratio_limit_compares_the_two_nearest_people_by_cosine_distance(person_count):
    images = generate_gallery(40, 5, person_count).reshape(-1, 60)
    rule = sr.learn.train_faces(images[: 5 * person_count], np.arange(person_count).repeat(5), components=12)
    rule = type(rule)(**{**rule.arguments, "person_limit": None, "face_limit": None})
    distances = cdist(rule.space.weights(images) @ rule.whitening.T, rule.prototypes.prototypes.array, "cosine")
    nearest_distances, second_nearest_distances = np.sort(distances.reshape(200, person_count, 5).min(axis=2))[:, :2].T
    assert (sr.classifier(rule).labels(images) == "unknown").tolist() == (
        nearest_distances >= rule.ratio_limit * second_nearest_distances
    ).tolist()


def test_rates_select_thresholds_that_round_trip_through_a_file(tmp_path):
    images = generate_gallery(50, 5, 0).reshape(-1, 60)
    train = partial(sr.learn.train_faces, images[:50], np.arange(10).repeat(5))
    rules = [train(stranger_rate=0.02), train(), train(unknown_rate=0), train(unknown_rate=None)]
    acceptance_rates = [np.mean(sr.classifier(rule)(images[50:]) < 10) for rule in rules]
    assert acceptance_rates[0] < acceptance_rates[1] < acceptance_rates[2] <= acceptance_rates[3] == 1
    assert [rule.ratio_limit is None for rule in rules] == [False, False, True, True]
    sr.save(rules[1], tmp_path / "faces.toml")
    assert sr.load(tmp_path / "faces.toml").recognise(images) == rules[1].recognise(images)
    with pytest.raises(sr.SymrecError, match="Give one of them"):
        train(stranger_rate=0.1, unknown_rate=0.1)


def test_read_image_applies_exif_orientation_and_scales_16_bit_levels(tmp_path):
    image = generate_portraits([0], 1, 0)[0][0]
    Image.fromarray((image * 257).astype(np.uint16)).save(tmp_path / "deep.png")
    rotated, orientation = Image.fromarray(np.rot90(image).astype(np.uint8)).convert("RGB"), Image.Exif()
    orientation[274] = 6
    rotated.save(tmp_path / "turned.png", exif=orientation)
    for name in ("deep.png", "turned.png"):
        assert sr.learn.read_image(tmp_path / name) == pytest.approx(image)


def test_faces_command_trains_tests_and_recognises(run, tmp_path):
    write_gallery_directory(tmp_path / "known", range(6), 5, 1)
    write_gallery_directory(tmp_path / "new", range(7), 2, 2)
    (tmp_path / "known" / ".DS_Store").write_text("")
    assert run("faces", "train", "known", "-o", "faces.toml", "--components", 7).status == 0
    counts = json.loads(run("faces", "test", "faces.toml", "new", "--format", "json").out)
    assert (counts["known"]["right"], counts["strangers"]["wrong"]) == (12, 0)
    rows = list(csv.DictReader(io.StringIO(run("faces", "recognise", "faces.toml", "new/p3", "new/p1/2.png").out)))
    assert [row["decision"] for row in rows] == ["p3", "p3", "p1"]
    assert "faces_classify" in run("code", "faces.toml", "--language", "c").out


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p1/notes.txt", b"hello", "notes.txt is not an image"),
        ("README", b"hello", "README is in no person's subfolder"),
        ("p1/cut.pgm", b"P5 10 12 255 abc", "cut.pgm cannot be read"),
        ("p1/small.pgm", b"P5 2 1 255 ab", "small.pgm is 2 by 1 pixels, but"),
    ],
)
def test_error_names_the_invalid_gallery_file(run, tmp_path, name, content, message):
    (write_gallery_directory(tmp_path / "known", range(2), 2, 1) / name).write_bytes(content)
    outcome = run("faces", "train", "known", "-o", "faces.toml")
    assert (outcome.status, message in outcome.err, (tmp_path / "faces.toml").exists()) == (2, True, False)


def test_size_option_rescales_images(tmp_path):
    directory = write_gallery_directory(tmp_path, range(4), 4, 1)
    Image.open(directory / "p2" / "1.png").resize((40, 48)).save(directory / "p2" / "1.png")
    assert sr.learn.train_faces(directory, size=(10, 12)).recognise(directory / "p2" / "1.png").decision == "p2"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.learn.eigenfaces(np.ones((3, 4))), "all the same"),
        (lambda: sr.learn.eigenfaces([[1, 2], [1, 2]]), "all the same"),
        (lambda: sr.learn.eigenfaces(np.eye(3), 3), "only 2 eigenfaces"),
        (lambda: sr.learn.eigenfaces([np.eye(3), np.eye(2)]), "Image 2 has the shape"),
        (lambda: sr.learn.eigenfaces([[1, 2], [1]]), "all of one size"),
        (lambda: sr.learn.eigenfaces(np.array([[1, np.nan], [0, 1]])), "missing"),
        (lambda: sr.learn.eigenfaces(np.eye(3)).weights(np.eye(2)), "must have the shape"),
        (lambda: sr.learn.train_faces(np.eye(3), ["a", "b"]), "2 names"),
        (lambda: sr.learn.train_faces(np.eye(3), ["a", "b", "unknown"]), "decision of its own"),
        (lambda: sr.learn.train_faces("nowhere"), "nowhere cannot be read"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(sr.SymrecError, match=message):
        call()


def test_a_blank_image_is_not_a_face_even_within_face_space():
    images, people = generate_portraits(range(10), 6, 1)
    rule = sr.learn.train_faces(images + np.random.default_rng(0).normal(0, 12, (60, 1, 1)), people)
    recognition = rule.recognise(np.full((12, 10), 128))
    assert (recognition.decision, recognition.face_distance < rule.face_limit) == ("not a face", True)


def test_paths_directories_and_pillow_modes_are_accepted(rule, tmp_path):
    gallery = sr.learn.read_faces(write_gallery_directory(tmp_path, range(2), 2, 1))
    expected = sr.learn.eigenfaces(gallery.images)
    for source in (tmp_path, str(tmp_path), gallery, list(map(str, gallery.paths))):
        assert sr.learn.eigenfaces(source) == expected
    colour = Image.fromarray(gallery.images[0].astype(np.uint8)).convert("RGB")
    paletted = Image.fromarray(255 - gallery.images[0].astype(np.uint8))
    paletted.putpalette(np.arange(255, -1, -1, dtype=np.uint8).repeat(3).tobytes())
    assert paletted.mode == "P"
    assert rule.recognise(colour) == rule.recognise(paletted) == rule.recognise(gallery.images[0])
