"""The rule that identifies the person in an image or rejects the image."""

import math
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from typing import Any, NamedTuple, overload

import numpy as np
import sympy as sp

from symrec.core.derivation import Derivation, Step, make_step
from symrec.core.errors import DataError, ModelError
from symrec.core.threads import lazy
from symrec.core.type_aliases import MatrixLike
from symrec.data.names import Name
from symrec.decision.lowering import lower
from symrec.decision.rule import Rule
from symrec.decision.rules.prototype.base import PrototypeRuleBase
from symrec.faces.face_space import Eigenfaces
from symrec.faces.images import ImagesLike, format_image_size, read_image, to_pixel_array, to_pixel_rows
from symrec.program import operations as ops
from symrec.program.runner import Runner

UNKNOWN, NOT_A_FACE = "unknown", "not a face"


class Recognition(NamedTuple):
    """The result of `FaceRule.recognise` for one image.

    Attributes
    ----------
    decision
        A person, `"unknown"` or `"not a face"`.
    nearest
        The nearest person, even if the image is rejected.
    distance
        The distance to the nearest prototype of that person.
    face_distance
        The distance of the image from face space.

    Examples
    --------
    >>> from symrec.faces import train_faces
    >>> images = np.random.default_rng(0).uniform(0, 255, (6, 4, 4))
    >>> rule = train_faces(images, list("aaabbb"), unknown_rate=None)
    >>> rule.recognise(images[0]).nearest
    'a'
    """

    decision: Name
    nearest: Name
    distance: float
    face_distance: float


class FaceRule(Rule):
    """A rule that identifies the person in an image, or rejects the image.

    The features are the pixels in row-major order. The decisions are the people, `"unknown"` and `"not a face"`.
    `train_faces` builds the rule. A limit that is None is disabled.

    Parameters
    ----------
    space
        The eigenfaces.
    prototypes
        A Euclidean nearest-prototype rule on the whitened weights.
    columns
        The indices of the eigenfaces whose weights are used. The default is all.
    whitening
        The matrix by which those weights are multiplied. The default is the identity.
    person_limit
        An image farther than this from every prototype is `"unknown"`.
    face_limit
        An image farther than this from face space is `"not a face"`.
    least_contrast
        An image whose pixels have a smaller standard deviation is `"not a face"`.
    rescales
        Whether image files of another size are scaled to the model's size.
    origin
        The training steps, which the derivation includes.
    ratio_limit
        An image is `"unknown"` unless its cosine distance to the nearest person is below this multiple of that to the
        second nearest.

    Examples
    --------
    >>> from symrec.faces import train_faces
    >>> images = np.random.default_rng(0).uniform(0, 255, (6, 4, 4))
    >>> rule = train_faces(images, list("aaabbb"), unknown_rate=None)
    >>> rule.decisions
    ('a', 'b', 'unknown', 'not a face')
    """

    kind = "faces"

    def __init__(
        self,
        space: Eigenfaces,
        prototypes: PrototypeRuleBase,
        columns: Iterable[int] | None = None,
        whitening: MatrixLike | None = None,
        person_limit: float | None = None,
        face_limit: float | None = None,
        least_contrast: float | None = None,
        rescales: bool = False,
        origin: Derivation | None = None,
        ratio_limit: float | None = None,
    ) -> None:
        if not (isinstance(space, Eigenfaces) and isinstance(prototypes, PrototypeRuleBase)):
            raise ModelError("A face rule is made of eigenfaces and a prototype rule. train_faces builds both.")
        self.space, self.prototypes, self.rescales = space, prototypes, bool(rescales)
        self.columns = tuple(map(int, range(space.components) if columns is None else columns))
        if len(self.columns) != prototypes.dimension or not set(self.columns) <= set(range(space.components)):
            raise ModelError(
                f"The prototypes need {prototypes.dimension} of the {space.components} eigenfaces as columns."
            )
        self.whitening = np.eye(len(self.columns)) if whitening is None else to_pixel_array(whitening)
        if self.whitening.shape != (len(self.columns),) * 2:
            raise ModelError(f"The whitening must be a square matrix of order {len(self.columns)}.")
        if prototypes.measure != "euclidean" or prototypes.neighbours != 1:
            raise ModelError("A face rule decides by the one prototype that is nearest in Euclidean distance.")
        self.person_limit, self.face_limit = _read_limit(person_limit), _read_limit(face_limit)
        self.least_contrast = _read_limit(least_contrast)
        self.ratio_limit = _read_limit(ratio_limit)
        self.classes = prototypes.classes
        if reserved_names := {UNKNOWN, NOT_A_FACE}.intersection(self.classes):
            raise ModelError(
                f"{min(reserved_names)!r} is a decision of its own, so no person can be called that. Rename them."
            )
        self.decisions = (*self.classes, UNKNOWN, NOT_A_FACE)
        self.features = tuple(f"pixel{number}" for number in range(1, len(space.mean) + 1))
        self._origin = Derivation() if origin is None else origin

    @property
    def arguments(self) -> Mapping[str, Any]:
        """The constructor arguments that a model file stores."""
        return {
            "space": self.space,
            "prototypes": self.prototypes,
            "columns": self.columns,
            "whitening": self.whitening,
            "person_limit": self.person_limit,
            "face_limit": self.face_limit,
            "least_contrast": self.least_contrast,
            "ratio_limit": self.ratio_limit,
            "rescales": self.rescales,
        }

    @property
    def landmarks(self) -> np.ndarray:
        """The prototypes as images, one per row."""
        weights = np.linalg.lstsq(self.whitening, self.prototypes.prototypes.array.T)[0].T
        return self.space.mean + weights @ self.space.basis[list(self.columns)]

    @overload
    def recognise(self, images: str | os.PathLike[str]) -> Recognition: ...
    @overload
    def recognise(self, images: ImagesLike) -> Any: ...
    def recognise(self, images: ImagesLike) -> Any:
        """Return a `Recognition` for one image, or a list for several. An image is an array or a file path."""
        if isinstance(images, str | os.PathLike):
            images = self._read_image_file(images)
        elif isinstance(images, list | tuple):
            images = [
                self._read_image_file(image) if isinstance(image, str | os.PathLike) else image for image in images
            ]
        rows, is_single_image = to_pixel_rows(images, self.space.shape)
        scores, class_count = self._score_runner(rows), len(self.classes)
        nearest = scores[:, :class_count].argmax(axis=1).tolist()
        distances = np.sqrt(-scores[:, :class_count].max(axis=1)).tolist()
        decisions = scores[:, :-1].argmax(axis=1).tolist()
        face_distances = np.sqrt(np.maximum(scores[:, -1], 0)).tolist()
        recognitions = [
            Recognition(self.decisions[decision], self.classes[person], *distance_pair)
            for decision, person, *distance_pair in zip(decisions, nearest, distances, face_distances, strict=True)
        ]
        return recognitions[0] if is_single_image else recognitions

    def _read_image_file(self, path: str | os.PathLike[str]) -> np.ndarray:
        shape = self.space.shape
        image = read_image(path, shape[::-1] if self.rescales else None)
        if shape not in (image.shape, (image.size,)):
            raise DataError(
                f"{path} is {format_image_size(image.shape)}, but the model's images are {format_image_size(shape)}. "
                "Crop or scale it, or train with a size to scale all images to."
            )
        return image.reshape(shape)

    @lazy
    def _score_runner(self) -> Runner:
        return Runner(ops.Gather(self.operations))

    @lazy
    def operations(self) -> tuple[ops.Operation, ops.Operation]:
        """The operations for the decision scores (the largest is selected) and for the squared distance from face
        space.
        """
        space, points = self.space, self.prototypes.prototypes.array
        pixels, origin = ops.Features(self.dimension), np.zeros(space.components)
        weights = ops.Affine(pixels, space.mean, space.basis, origin)
        squared_norms = [
            ops.SquaredNorms(source, [centre], np.ones((1, source.size)), [0])
            for source, centre in ((pixels, space.mean), (weights, origin))
        ]
        squared_residual = ops.Affine(ops.Gather(squared_norms), [0, 0], [[1, -1]], [0])
        zeros = np.zeros(len(self.columns))
        whitened_weights = ops.Affine(ops.Gather([weights], self.columns), zeros, self.whitening, zeros)
        prototype_scores = ops.SquaredNorms(whitened_weights, points, np.ones_like(points), np.zeros(len(points)), -1)
        person_scores = ops.Pool(prototype_scores, np.bincount(self.prototypes.class_indices), "max")
        residual_symbol, mean_square, mean = (sp.Dummy(name, real=True) for name in ("missed", "power", "mean"))
        is_blank = sp.false if not self.least_contrast else mean_square - mean**2 < sp.Rational(self.least_contrast**2)
        unknown_score = -sp.oo if self.person_limit is None else -sp.Rational(self.person_limit**2)
        is_far = sp.false if self.face_limit is None else residual_symbol > sp.Rational(self.face_limit**2)
        not_a_face_score = sp.Piecewise((1, is_far | is_blank), (-sp.oo, True))
        sources = [squared_residual, *_build_pixel_moments(pixels, space.mean.mean())]
        symbols = [residual_symbol, mean_square, mean]
        if self.ratio_limit is not None:
            projections = ops.Affine(whitened_weights, zeros, normalise_rows(points), np.zeros(len(points)))
            person_projections = ops.Pool(projections, np.bincount(self.prototypes.class_indices), "max")
            sources += [
                _find_two_largest(person_projections),
                ops.SquaredNorms(whitened_weights, [zeros], [zeros + 1], [0]),
            ]
            largest, second_largest, norm = (sp.Dummy(name, real=True) for name in ("first", "second", "norm"))
            symbols += [largest, second_largest, norm]
            # Both cosine distances are multiplied by the length of the weights, which may be 0.
            is_ambiguous = sp.sqrt(norm) - largest >= sp.Rational(self.ratio_limit) * (sp.sqrt(norm) - second_largest)
            # 1/2 exceeds the score of every person, and is below that of "not a face".
            unknown_score = sp.Piecewise((sp.S.Half, is_ambiguous), (unknown_score, True))
        rejection_scores = ops.Formulas(ops.Gather(sources), symbols, [unknown_score, not_a_face_score])
        return ops.Gather([person_scores, rejection_scores]), squared_residual

    @property
    def derivation(self) -> Derivation:
        """The steps from the eigenfaces through training to recognition."""
        return Derivation(self.space.derivation, self._origin, self._iterate_steps)

    def _iterate_steps(self) -> Iterator[Step]:
        sentences = []
        if self.face_limit is not None:
            sentences.append(f"An image farther than {self.face_limit:.6g} from face space is {NOT_A_FACE}.")
        if self.least_contrast:
            sentences.append(
                f"Nor is one whose pixels have a standard deviation below {self.least_contrast:.6g} a face."
            )
        sentences.append(
            f"Its weights for {len(self.columns)} eigenfaces are compared with {len(self.prototypes.class_indices)} "
            f"prototypes of {len(self.classes)} people, and the nearest names the person."
        )
        if self.person_limit is not None:
            sentences.append(f"If even that is farther than {self.person_limit:.6g}, the person is {UNKNOWN}.")
        if self.ratio_limit is not None:
            sentences.append(
                f"The person is {UNKNOWN} unless the cosine distance to the nearest person is below "
                f"{self.ratio_limit:.6g} times that to the second nearest."
            )
        yield make_step("Recognise", *sentences)

    def __repr__(self) -> str:
        size = format_image_size(self.space.shape)
        return f"<faces rule: {len(self.classes)} people from {len(self.columns)} eigenfaces of {size}>"


def _build_pixel_moments(pixels: ops.Operation, level: float) -> tuple[ops.Operation, ops.Operation]:
    """Return the operations for the mean square and the mean of ``pixels - level``, which give the pixel variance."""
    centre, weights = np.full(pixels.size, level), np.full((1, pixels.size), 1 / pixels.size)
    return ops.SquaredNorms(pixels, [centre], weights**0.5, [0]), ops.Affine(pixels, centre, weights, [0])


def _find_two_largest(scores: ops.Operation) -> ops.Operation:
    """Return an operation that gives the largest and the second largest entry of ``scores``.

    Each bit of the index partitions the entries into two subsets. Some bit separates the two largest entries, and the
    smaller of its two maxima is then the second largest. For no bit is that minimum larger.
    """
    indices = np.arange(scores.size)
    index_subsets = [
        indices[indices >> bit & 1 == bit_value]
        for bit in range((scores.size - 1).bit_length())
        for bit_value in (0, 1)
    ]
    maxima = ops.Pool(ops.Gather([scores], np.concatenate(index_subsets)), list(map(len, index_subsets)), "max")
    symbols = [sp.Dummy(f"maximum{index}", real=True) for index in range(len(index_subsets))]
    minima = [sp.Piecewise((a, a < b), (b, True)) for a, b in batched(symbols, 2, strict=True)]
    largest = ops.Pool(scores, [scores.size], "max")
    return ops.Gather([largest, ops.Pool(ops.Formulas(maxima, symbols, minima), [len(minima)], "max")])


def normalise_rows(points: np.ndarray) -> np.ndarray:
    """Return ``points`` with each row scaled to unit norm. A zero row is unchanged."""
    norms = np.linalg.norm(points, axis=1, keepdims=True)
    return points / np.where(norms > 0, norms, 1)


def _read_limit(limit: object) -> float | None:
    if limit is None:
        return None
    if not (isinstance(limit, numbers.Real) and 0 <= float(limit) < math.sqrt(np.finfo(float).max)):
        raise ModelError(f"A limit on a distance is a finite number, at least 0, or None for no limit, not {limit!r}.")
    return float(limit)


@lower.register
def _lower_face_rule(rule: FaceRule) -> ops.Program:
    return ops.Program(ops.Largest(rule.operations[0]), len(rule.decisions))
