"""Labelled inputs, and a data set's two splits of them."""

import copy
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from boundarylens.arguments import checked
from boundarylens.data.arrays import (
    Array,
    LazyInputs,
    Selection,
    channels_first,
    check_finite,
    chunks,
    in_data_space,
    to_numpy,
)
from boundarylens.data.classes import canonical, find_column, find_name, name_index
from boundarylens.data.frames import SparseRows, Withheld, cells_of, shared_type
from boundarylens.data.identities import Identities, metadata_frame
from boundarylens.data.labels import Names, encode_labels, natural_key, plain_labels
from boundarylens.data.spellings import Spelling
from boundarylens.errors import BoundaryLensError, listing

Kind = Literal["image", "numbers", "text", "records"]


class Samples:
    """Inputs with one class label each.

    Args:
        inputs: An array, a tensor, a sparse matrix, a list of texts or a data frame. Images of type
            uint8 mean pixels / 255, and (N, H, W) is grey. In a table, NaN is a missing value.
        labels: One label for each input, as text, whole numbers or one-hot rows.
        class_names: The name of each class index. Text labels name their own classes.
        layout: Either "NCHW" or "NHWC" for images whose channel axis is ambiguous, or "raw" for
            arrays that are not images.
        clean_labels: The true classes, if `labels` is known to hold wrong ones.
        columns: The names of a table's columns. A data frame brings its own.
        metadata: A data frame, or a dict of columns, with a row for each sample, such as its site
            or its camera. The model never sees it. Reports use it to say for whom a model fails.

    Examples:
        >>> import boundarylens as bl
        >>> import numpy as np
        >>> samples = bl.Samples(np.zeros((3, 8, 8), np.uint8), ["dog", "cat", "dog"])
        >>> samples.class_names, samples.labels.tolist(), samples.shape
        (('cat', 'dog'), [1, 0, 1], (1, 8, 8))
        >>> len(samples.subset(samples.labels == 1)), samples.take([0]).dtype.name
        (2, 'float32')
    """

    @checked
    def __init__(
        self,
        inputs: Any,
        labels: Any,
        class_names: Sequence[str] | None = None,
        *,
        layout: str | None = None,
        clean_labels: Any = None,
        columns: Sequence[str] | None = None,
        metadata: Any = None,
    ) -> None:
        columns = getattr(inputs, "columns", None) if columns is None else columns
        self.columns = None if columns is None else tuple(str(name) for name in columns)
        self.is_sparse = sparse.issparse(inputs)
        # For a table: each column's type in its data frame, and whether it holds a quantity.
        self.dtypes = tuple(inputs.dtypes) if isinstance(inputs, pd.DataFrame) else None
        self.inputs, self.kind, self.quantities = _prepare(inputs, layout)
        # Columns such as `id`, over the source's rows: they are inputs only if a model names them.
        self.set_aside: dict[str, Any] = {}
        self.spellings: dict[str, Spelling] = {}  # for a table from a file, by column
        self.label_column: str | None = None
        self.unread: frozenset[str] = frozenset()  # columns that no page or picture may show
        given = [plain_labels(each) for each in (labels, clean_labels) if each is not None]
        if labels is None or any(len(each) != len(self.inputs) for each in given):
            raise BoundaryLensError(
                f"there are {len(self.inputs):,} inputs but "
                f"{' and '.join(f'{len(each):,}' for each in given) or 'no'} labels; "
                "give one label for each input"
            )
        encoded, self.class_names = encode_labels(np.concatenate(given), class_names)
        # Names that were merely sorted do not say which of a model's outputs is which.
        self.order_is_stated = class_names is not None or self.class_names is None
        self.labels: Array = encoded[: len(self.inputs)]
        self.clean_labels: Array | None = encoded[len(self.inputs) :] if given[1:] else None
        # Subsets keep the whole set's labels, so that they map to a model's outputs alike.
        self.label_set: Array = np.unique(encoded)
        files = getattr(inputs, "files", None) if self.kind == "image" else None
        self.ids = Identities.counted(len(self.labels), files)
        if metadata is not None:
            self.ids = replace(self.ids, metadata=metadata_frame(metadata, len(self)))

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Samples({len(self)} x {self.shape}, {self.kind}, {len(self.label_set)} classes)"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input; images are (C, H, W)."""
        return tuple(self.inputs.shape[1:])

    @property
    def metadata(self) -> pd.DataFrame | None:
        """The columns that describe the samples, with a row for each, or None."""
        return self.ids.metadata

    @property
    def mislabeled(self) -> Array:
        """Whether each label differs from its clean one."""
        return self.labels != (self.labels if self.clean_labels is None else self.clean_labels)

    def take(self, indices: Any) -> Array:
        """Return some inputs as a model receives them, before its own preprocessing.

        Args:
            indices: The positions of the samples.
        """
        positions = np.asarray(indices, dtype=np.int64)
        batch = self.inputs[positions]
        if isinstance(self.inputs, LazyInputs):
            check_finite(batch, "the inputs", positions, gaps=self.quantities is not None)
        return in_data_space(batch, self.kind == "image")

    def column(self, position: int) -> Array:
        """Return one column of a table.

        Args:
            position: The column's position.
        """
        if not isinstance(self.inputs, LazyInputs):
            return self.inputs[:, position]
        parts = chunks(len(self), self.shape[0])
        return np.concatenate([self.take(range(len(self))[part])[:, position] for part in parts])

    def column_names(self) -> list[str]:
        """Return a table's own names for its columns, or x0, x1 and so on."""
        return list(self.columns or (f"x{number}" for number in range(self.shape[0])))

    def shown_columns(self) -> dict[str, int]:
        """Return the name and position of each column of a table that a report may show."""
        return {name: n for n, name in enumerate(self.column_names()) if name not in self.unread}

    def with_columns(self, names: Iterable[str]) -> "Samples":
        """Return these samples with columns that were set aside, such as `id`, after the others.

        Args:
            names: The columns to bring back. Other names are ignored.
        """
        wanted, own = {canonical(name) for name in names}, self.columns or ()
        added = [name for name in self.set_aside if canonical(name) in wanted and name not in own]
        if not (added and own):
            return self
        cells, dtypes, quantities = zip(*(Withheld.of(self.set_aside[name]) for name in added))
        wide = copy.copy(self)
        wide.inputs = np.column_stack(
            [self.take(range(len(self))), *(c[self.ids.row] for c in cells)]
        )
        wide.kind = "records" if wide.inputs.dtype == object else "numbers"
        wide.columns = (*own, *added)
        wide.dtypes = (*(self.dtypes or (None,) * len(own)), *dtypes)
        wide.quantities = np.append(
            False if self.quantities is None else self.quantities, quantities
        )
        return wide

    def arranged_like(self, train: "Samples") -> "Samples":
        """Return a copy with its columns in the order of another table's.

        Args:
            train: The samples whose order to follow. Both must have the same columns.
        """
        own = copy.copy(self)
        if self.shape != train.shape:
            raise BoundaryLensError(
                f"training inputs have shape {train.shape} but test inputs {self.shape}; "
                "make them the same"
            )
        if not (train.columns and self.columns) or train.columns == self.columns:
            return own
        names = [canonical(name) for name in self.columns]
        if sorted(names) != sorted(map(canonical, train.columns)):
            raise BoundaryLensError(
                f"the training columns ({listing(train.columns)}) are not the test columns "
                f"({listing(self.columns)}); name them alike"
            )
        if self.quantities is not None:
            order: Any = [find_column(name, self.columns) for name in train.columns]
            own.inputs = np.take(self.take(range(len(self))), order, 1)
            own.quantities = self.quantities[order]
            own.dtypes = self.dtypes and tuple(self.dtypes[position] for position in order)
        own.columns = train.columns
        spellings = {canonical(name): each for name, each in self.spellings.items()}
        own.spellings = self.spellings | {
            name: spellings[key] for name in train.columns if (key := canonical(name)) in spellings
        }
        return own

    def subset(self, indices: Any) -> "Samples":
        """Return some of the samples, which remember their rows and files.

        Args:
            indices: An array of positions, a boolean mask or a slice.
        """
        positions = np.arange(len(self))[indices]
        part = copy.copy(self)
        source = self.inputs
        part.inputs = (
            Selection(source, positions) if isinstance(source, LazyInputs) else source[positions]
        )
        part.labels, part.ids = self.labels[positions], self.ids[positions].renumbered()
        part.clean_labels = None if self.clean_labels is None else self.clean_labels[positions]
        return part

    def relabeled(self, targets: Array, class_names: Names) -> "Samples":
        """Return these samples with their classes renumbered.

        Args:
            targets: The new index of each class in `label_set`.
            class_names: The name of each new index.
        """
        other = copy.copy(self)
        other.labels = targets[np.searchsorted(self.label_set, self.labels)]
        if self.clean_labels is not None:
            other.clean_labels = targets[np.searchsorted(self.label_set, self.clean_labels)]
        other.class_names, other.label_set = class_names, np.unique(targets)
        other.order_is_stated = True
        return other

    def used_names(self) -> list[str]:
        """Return the name of each class in `label_set`, which holds the classes that occur."""
        names = self.class_names
        return [names[label] if names else str(label) for label in self.label_set]

    def fingerprint(self) -> str:
        """Return a short digest of the size and of 64 evenly spread inputs."""
        spread = self.take(np.linspace(0, len(self) - 1, min(64, len(self))).astype(int))
        content = repr(spread.tolist()).encode() if spread.dtype == object else spread.tobytes()
        return hashlib.sha256(repr((len(self), self.shape)).encode() + content).hexdigest()[:16]


def _prepare(inputs: Any, layout: str | None) -> tuple[Array | LazyInputs, Kind, Array | None]:
    """The inputs, their kind and, for a table, which columns hold quantities."""
    inputs = SparseRows(inputs) if sparse.issparse(inputs) else inputs
    if not isinstance(inputs, LazyInputs | pd.DataFrame):
        is_text = isinstance(inputs, list | tuple) and inputs and isinstance(inputs[0], str)
        inputs = np.array(inputs, dtype=object) if is_text else to_numpy(inputs)
    if not (inputs.shape and all(inputs.shape)):
        raise BoundaryLensError("there are no samples; pass at least one input with its label")
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind in "OUS":
        if inputs.ndim == 1:
            return inputs.astype(object), "text", None
        if inputs.ndim == 2:
            inputs = pd.DataFrame(inputs, dtype=object)
        elif any(isinstance(cell, str) for cell in inputs.flat):
            return inputs.astype(object), "records", None
        else:
            inputs = inputs.astype(np.float64)
    if isinstance(inputs, pd.DataFrame):
        cells, quantities = cells_of(inputs)
        return cells, "records" if cells.dtype == object else "numbers", quantities
    if isinstance(inputs, LazyInputs):
        is_image = len(inputs.shape) == 4 and layout != "raw"
    else:
        inputs, is_image = channels_first(inputs[:, None] if inputs.ndim == 1 else inputs, layout)
        check_finite(inputs, "the inputs", gaps=inputs.ndim == 2)
    is_table = len(inputs.shape) == 2
    return (
        inputs,
        "image" if is_image else "numbers",
        np.ones(inputs.shape[1], bool) if is_table else None,
    )


@dataclass(frozen=True, init=False)
class Dataset:
    """A training split and a test split that number their classes alike.

    Args:
        train: The training samples, as `Samples(inputs, labels)`.
        test: The test samples, as `Samples(inputs, labels)`. It is None if there is only one split.

    Examples:
        >>> import boundarylens as bl
        >>> data = bl.Dataset(bl.Samples([0.1, 0.9], ["cat", "dog"]), bl.Samples([0.8], ["dog"]))
        >>> data.test.class_names, data.test.labels.tolist()
        (('cat', 'dog'), [1])
    """

    train: Samples
    test: Samples | None = None

    @checked
    def __init__(self, train: Samples, test: Samples | None = None) -> None:
        if test is not None:
            train, test = _same_numbering(train, test)
        object.__setattr__(self, "train", train)
        object.__setattr__(self, "test", test)

    @property
    def held_out(self) -> Samples:
        """The test split, or the only split."""
        return self.train if self.test is None else self.test


def _same_numbering(train: Samples, test: Samples) -> tuple[Samples, Samples]:
    train, test = copy.copy(train), test.arranged_like(train)
    if train.quantities is not None and test.quantities is not None:
        train.quantities = test.quantities = train.quantities & test.quantities
    if train.dtypes and test.dtypes:
        train.dtypes = test.dtypes = tuple(map(shared_type, train.dtypes, test.dtypes))
    if train.class_names != test.class_names:
        train, test = _with_shared_names(train, test)
    train.label_set = test.label_set = np.union1d(train.label_set, test.label_set)
    return train, test


def _with_shared_names(train: Samples, test: Samples) -> tuple[Samples, Samples]:
    if train.class_names and test.class_names:  # "Cat" in one split is "cat" in the other
        index = name_index(train.class_names)
        found = [find_name(name, index) for name in test.class_names]
        known = train.class_names
        respelled = tuple(own if n is None else known[n] for own, n in zip(test.class_names, found))
        if len(set(respelled)) == len(respelled):
            test.class_names = respelled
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
        other = split.relabeled(targets, names)
        other.order_is_stated = stated
        return other

    stated = any(split.order_is_stated and split.class_names == names for split in (train, test))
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
