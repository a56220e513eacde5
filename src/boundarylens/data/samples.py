"""Labelled inputs, and a data set's two splits of them."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from boundarylens.data.arrays import (
    Array,
    LazyInputs,
    Selection,
    channels_first,
    check_finite,
    in_data_space,
    to_numpy,
)
from boundarylens.data.classes import canonical
from boundarylens.data.labels import Names, encode_labels, natural_key, plain_labels
from boundarylens.errors import BoundaryLensError, listing

Kind = Literal["image", "numbers", "text", "records"]


class Samples:
    """Inputs with one class label each.

    `inputs` may be an array or tensor, a list of texts or a data frame. uint8 images mean
    pixels / 255, and (N, H, W) is grey. `layout` is "NCHW", "NHWC", or "raw" for arrays that
    are not images. `clean_labels` are the true classes where `labels` holds noise.

    >>> samples = Samples(np.zeros((3, 8, 8), np.uint8), ["dog", "cat", "dog"])
    >>> samples.class_names, samples.labels.tolist(), samples.shape
    (('cat', 'dog'), [1, 0, 1], (1, 8, 8))
    """

    def __init__(
        self,
        inputs: Any,
        labels: Any,
        class_names: Sequence[str] | None = None,
        *,
        layout: str | None = None,
        clean_labels: Any = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        columns = getattr(inputs, "columns", None) if columns is None else columns
        self.columns = None if columns is None else tuple(str(name) for name in columns)
        self.inputs, self.kind = _prepare(inputs, layout)
        given = [plain_labels(each) for each in (labels, clean_labels) if each is not None]
        if labels is None or any(len(each) != len(self.inputs) for each in given):
            raise BoundaryLensError(
                f"there are {len(self.inputs):,} inputs but "
                f"{' and '.join(f'{len(each):,}' for each in given) or 'no'} labels; "
                "give one label for each input"
            )
        encoded, self.class_names = encode_labels(np.concatenate(given), class_names)
        self.labels: Array = encoded[: len(self.inputs)]
        self.clean_labels: Array | None = encoded[len(self.inputs) :] if given[1:] else None
        # Subsets keep the whole set's labels, so that they map to a model's outputs alike.
        self.label_set: Array = np.unique(encoded)
        self.rows: Array = np.arange(len(self.labels))  # in the source, also for a subset
        self.files: Array | None = getattr(inputs, "files", None) if self.kind == "image" else None

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Samples({len(self)} x {self.shape}, {self.kind}, {len(self.label_set)} classes)"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input; images are (C, H, W)."""
        return tuple(self.inputs.shape[1:])

    @property
    def mislabeled(self) -> Array:
        """Whether each label differs from its clean one."""
        return self.labels != (self.labels if self.clean_labels is None else self.clean_labels)

    def take(self, indices: Any) -> Array:
        """The inputs at `indices` as a model receives them, before its own preprocessing."""
        positions = np.asarray(indices, dtype=np.int64)
        batch = self.inputs[positions]
        if isinstance(self.inputs, LazyInputs):
            check_finite(batch, "the inputs", positions)
        return in_data_space(batch, self.kind == "image")

    def subset(self, indices: Any) -> "Samples":
        """The samples that an index array, mask or slice selects."""
        positions = np.arange(len(self))[indices]
        part = copy.copy(self)
        source = self.inputs
        part.inputs = (
            Selection(source, positions) if isinstance(source, LazyInputs) else source[positions]
        )
        part.labels, part.rows = self.labels[positions], self.rows[positions]
        part.files = None if self.files is None else self.files[positions]
        part.clean_labels = None if self.clean_labels is None else self.clean_labels[positions]
        return part

    def relabeled(self, targets: Array, class_names: Names) -> "Samples":
        """These samples with each class of `label_set` replaced by its entry in `targets`."""
        other = copy.copy(self)
        other.labels = targets[np.searchsorted(self.label_set, self.labels)]
        if self.clean_labels is not None:
            other.clean_labels = targets[np.searchsorted(self.label_set, self.clean_labels)]
        other.class_names, other.label_set = class_names, np.unique(targets)
        return other

    def used_names(self) -> list[str]:
        """The name of each class in `label_set`."""
        names = self.class_names
        return [names[label] if names else str(label) for label in self.label_set]

    def fingerprint(self) -> str:
        """A short digest of the size and of 64 evenly spread inputs."""
        spread = self.take(np.linspace(0, len(self) - 1, min(64, len(self))).astype(int))
        content = repr(spread.tolist()).encode() if spread.dtype == object else spread.tobytes()
        return hashlib.sha256(repr((len(self), self.shape)).encode() + content).hexdigest()[:16]


def _prepare(inputs: Any, layout: str | None) -> tuple[Array | LazyInputs, Kind]:
    if isinstance(inputs, LazyInputs):
        return inputs, "image" if len(inputs.shape) == 4 and layout != "raw" else "numbers"
    is_text = isinstance(inputs, list | tuple) and inputs and isinstance(inputs[0], str)
    array = np.array(inputs, dtype=object) if is_text else to_numpy(inputs)
    if array.ndim == 0 or not array.size:
        raise BoundaryLensError("there are no samples; pass at least one input with its label")
    if array.dtype.kind in "OUS":
        if array.ndim == 1:
            return array.astype(object), "text"
        if any(isinstance(cell, str) for cell in array.flat):
            return array.astype(object), "records"
        array = array.astype(np.float64)
    array, is_image = channels_first(array[:, None] if array.ndim == 1 else array, layout)
    check_finite(array, "the inputs")
    return array, "image" if is_image else "numbers"


@dataclass(frozen=True)
class Dataset:
    """Training and test samples that number their classes alike. `test` may be None."""

    train: Samples
    test: Samples | None = None

    def __post_init__(self) -> None:
        if self.test is None:
            return
        if self.train.shape != self.test.shape:
            raise BoundaryLensError(
                f"training inputs have shape {self.train.shape} but test inputs "
                f"{self.test.shape}; make them the same"
            )
        train, test = _same_numbering(self.train, self.test)
        object.__setattr__(self, "train", train)
        object.__setattr__(self, "test", test)

    @property
    def held_out(self) -> Samples:
        """The test split, or the only split."""
        return self.train if self.test is None else self.test


def _same_numbering(train: Samples, test: Samples) -> tuple[Samples, Samples]:
    train, test = copy.copy(train), copy.copy(test)
    if train.columns and test.columns and train.columns != test.columns:
        theirs = [canonical(name) for name in test.columns]
        if sorted(theirs) != sorted(map(canonical, train.columns)):
            raise BoundaryLensError(
                f"the training columns ({listing(train.columns)}) are not the test columns "
                f"({listing(test.columns)}); name them alike"
            )
        if len(theirs) > 1:
            test.inputs = np.take(
                test.take(range(len(test))), [theirs.index(canonical(n)) for n in train.columns], 1
            )
        test.columns = train.columns
    if train.class_names != test.class_names:
        train, test = _with_shared_names(train, test)
    train.label_set = test.label_set = np.union1d(train.label_set, test.label_set)
    return train, test


def _with_shared_names(train: Samples, test: Samples) -> tuple[Samples, Samples]:
    lists = [split.class_names for split in (train, test) if split.class_names]
    names = next((each for each in lists if set(each) >= {*lists[0], *lists[-1]}), None)
    if len(lists) == 2 and set(lists[0]).isdisjoint(lists[1]):
        raise BoundaryLensError(
            f"the training classes ({listing(lists[0])}) and the test classes "
            f"({listing(lists[1])}) have no name in common; name them alike"
        )
    names = names or tuple(sorted({*lists[0], *lists[-1]}, key=natural_key))

    def renumbered(split: Samples) -> Samples:
        texts = split.used_names()
        by_name = split.class_names or set(texts) <= set(names)
        targets, _ = encode_labels(np.array(texts) if by_name else split.label_set, names)
        return split.relabeled(targets, names)

    return renumbered(train), renumbered(test)


def stratified_order(labels: Array, seed: int, *, balanced: bool = False) -> Array:
    """A shuffle of the samples in which every prefix has the classes in their proportions.

    Even a rare class gets two places at the start. With `balanced`, classes get equal numbers.

    >>> labels = np.array([0, 0, 0, 0, 1, 1])
    >>> sorted(labels[stratified_order(labels, 0, balanced=True)[:4]].tolist())
    [0, 0, 1, 1]
    """
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = np.argsort(labels[shuffled], kind="stable")
    ordered = labels[shuffled][by_class]
    turn = np.empty(len(labels), dtype=np.int64)
    turn[by_class] = np.arange(len(labels)) - np.searchsorted(ordered, ordered)
    _, which, counts = np.unique(labels[shuffled], return_inverse=True, return_counts=True)
    due = turn if balanced else np.where(turn < 2, turn - 2, (turn + 0.5) / counts[which])
    return shuffled[np.argsort(due, kind="stable")]
