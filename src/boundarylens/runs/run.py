"""Reading a run, also while it is being written."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load

from boundarylens.arguments import checked
from boundarylens.classifier.heads import LinearHead
from boundarylens.classifier.threshold import moved_head
from boundarylens.data.arrays import Array
from boundarylens.data.identities import Identities
from boundarylens.data.samples import Dataset, Samples
from boundarylens.embedding.embedding import Embedding
from boundarylens.errors import BoundaryLensError, listing, unknown
from boundarylens.files import PathLike, check_format, read_json
from boundarylens.results.display import Displayed
from boundarylens.runs import checkpoint as layout
from boundarylens.runs.checkpoint import Checkpoint, best_of
from boundarylens.runs.traces import reading

Selector = Checkpoint | float | str | None
_FIELDS = {field.name for field in fields(Checkpoint)}
_RECORD_TYPES = {"number": int, "epoch": int | float, "train_accuracy": int | float}
_RECORD_TYPES |= {"test_accuracy": int | float | None, "reported_accuracy": int | float | None}
_MANIFEST_TYPES = {
    **{"class_names": list, "notes": dict, "needs_transform": bool, "architecture": dict | None},
    **dict.fromkeys(("inputs", "fingerprint"), str),
    **dict.fromkeys(("mean", "std", "columns"), list | None),
    **dict.fromkeys(("head", "output"), str | None),
}


def _check_types(record: dict[str, Any], types: dict[str, Any]) -> None:
    for key, kind in types.items():
        if key not in record or not isinstance(record[key], kind):
            raise ValueError(f"its {key} is missing or of the wrong type")


def names_run(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and bool(split_reference(os.fspath(source)))


def is_run(path: PathLike) -> bool:
    return (Path(path).expanduser() / layout.MANIFEST).is_file()


def split_reference(text: str) -> tuple[str, str | None] | None:
    """The folder and selector of "RUN" or "RUN@40", or None if that names no run."""
    if is_run(text):
        return text, None
    folder, at, selector = text.rpartition("@")
    has_options = "=" in selector  # as in RUN@85%,name=early, which `load_model` takes apart
    return (folder, selector) if at and is_run(folder) and not has_options else None


class Run(Displayed):
    """A recorded training run: its checkpoints, with the features and logits of fixed samples.

    `Recorder`, `train` and `import_checkpoints` write runs. A run can be read while it is written,
    and can be passed wherever a model is wanted.

    Args:
        path: The folder of the run.

    Examples:
        >>> import boundarylens as bl
        >>> from sklearn.datasets import load_iris
        >>> data = load_iris(return_X_y=True)
        >>> net = bl.build_network("fc", (4,), classes=3, width=64)
        >>> recorder = bl.Recorder("runs/iris", data, train_samples=30)
        >>> for epoch in (1, 2):  # a real loop would train the network here
        ...     checkpoint = recorder.record(net, epoch)
        >>> run = bl.Run("runs/iris")
        >>> run.to_frame()["epoch"].tolist(), run.embedding(1).features.shape
        ([1, 2], (30, 4))
    """

    _threshold: float | None = None

    @checked
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        if not is_run(self.path):
            raise BoundaryLensError(
                f"{self.path} is not a run: it has no {layout.MANIFEST}; "
                "make one with Recorder, `boundarylens train` or `boundarylens import`"
            )
        self.manifest: dict[str, Any] = read_json(self.path / layout.MANIFEST)
        check_format(self.manifest, self.path, "run", layout.FORMAT_VERSION)
        with reading(self.path / layout.MANIFEST):
            _check_types(self.manifest, _MANIFEST_TYPES)
        self.class_names: tuple[str, ...] = tuple(self.manifest["class_names"])
        self.notes: dict[str, Any] = self.manifest["notes"]

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each checkpoint, with its epoch and its accuracies."""
        rows = [asdict(each) | {"has_weights": self.has_weights(each)} for each in self.checkpoints]
        accuracies = [f"{which}_accuracy" for which in ("train", "test", "reported")]
        return pd.DataFrame(rows, columns=["epoch", *accuracies, "milestone", "has_weights"])

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        """The name of the run's folder."""
        return self.path.resolve().name

    @property
    def checkpoints(self) -> list[Checkpoint]:
        """What is on disk now, in order of epoch."""
        found = []
        for file in sorted((self.path / layout.CHECKPOINTS).glob("[0-9]*.json")):
            with reading(file), suppress(FileNotFoundError):  # thinned out just now
                record = json.loads(file.read_bytes())
                _check_types(record, _RECORD_TYPES)
                found.append(Checkpoint(**{k: v for k, v in record.items() if k in _FIELDS}))
        return sorted(found, key=lambda checkpoint: checkpoint.epoch)

    def checkpoint(self, at: Selector = None) -> Checkpoint:
        """`at` is an epoch, "best", a training accuracy such as "99.5%", or None for the last."""
        if isinstance(at, Checkpoint):
            return at
        kept = self.checkpoints
        if not kept:
            raise BoundaryLensError(f"{self.path} has no checkpoint yet; let it record one")
        if at is None:
            return kept[-1]
        text = str(at).strip()
        if text.lower() == "best":
            if (chosen := best_of(kept)) is None:
                raise BoundaryLensError(
                    f"{self.path} was recorded without test samples, so no checkpoint is the "
                    "best; name an epoch, as in @40"
                )
            return chosen
        try:
            value = float(text.removesuffix("%"))
        except ValueError:
            raise BoundaryLensError(
                f"cannot read the checkpoint @{text}; write it as @40, @99.5% or @best, "
                "or leave it out for the last"
            ) from None
        if text.endswith("%"):
            for checkpoint in kept:
                if 100 * checkpoint.train_accuracy >= value - 1e-9:
                    return checkpoint
            best = max(checkpoint.train_accuracy for checkpoint in kept)
            raise BoundaryLensError(
                f"{self.path} never reached {text} training accuracy; "
                f"ask for {int(1e4 * best) / 100:g}% or less"
            )
        for checkpoint in kept:
            if np.isclose(checkpoint.epoch, value, rtol=1e-5, atol=0):
                return checkpoint
        nearest = sorted(kept, key=lambda checkpoint: abs(checkpoint.epoch - value))[:6]
        epochs = listing(f"{epoch:g}" for epoch in sorted(each.epoch for each in nearest))
        raise BoundaryLensError(f"{self.path} kept no epoch {text}; the nearest are {epochs}")

    def has_weights(self, at: Selector = None) -> bool:
        return self.checkpoint(at).file(self.path, "weights").is_file()

    def weights_file(self, at: Selector = None) -> Path:
        checkpoint = self.checkpoint(at)
        if not self.has_weights(checkpoint):
            epochs = [f"{each.epoch:g}" for each in self.checkpoints if self.has_weights(each)]
            raise BoundaryLensError(
                f"{self.path} kept no weights for epoch {checkpoint.epoch:g}; "
                + (f"use epoch {listing(epochs)}" if epochs else "record with a larger budget")
            )
        return checkpoint.file(self.path, "weights")

    @property
    def splits(self) -> list[str]:
        """The recorded splits: "train", and "test" if there is one."""
        return [split for split in ("train", "test") if f"{split}.labels" in self._samples]

    def indices(self, split: str = "train") -> Array:
        """Each recorded sample's position in the data that the recorder was given."""
        return self._samples[f"{split}.indices"]

    def labels(self, split: str = "train") -> Array:
        return self._samples[f"{split}.labels"]

    def embedding(self, at: Selector = None, split: str = "train") -> Embedding:
        """Return the recorded samples' features and logits at one checkpoint, as an `Embedding`.

        Args:
            at: The checkpoint: an epoch, "best" for the highest test accuracy, or a text such as
                "99.5%" for the first to reach that training accuracy. The default is the last.
            split: Either "train" or "test".
        """
        if split not in self.splits:
            raise unknown("split", split, self.splits)
        checkpoint = self.checkpoint(at)
        stored = self._tensors(checkpoint.file(self.path, "features"))
        embedding = Embedding(
            stored.get(f"{split}.features"),
            stored[f"{split}.logits"],
            self.labels(split),
            self.class_names,
            indices=self.indices(split),
            half_precision=checkpoint.half_precision,
            threshold=self._threshold,
        )
        if "head.weight" in stored:  # checked when it was recorded
            head = LinearHead(stored["head.weight"], stored["head.bias"])
            embedding.head = head if self._threshold is None else moved_head(head, self._threshold)
        embedding.no_features = "the recorder found no head (record with head=)"
        return embedding

    def at_threshold(self, threshold: float) -> "Run":
        """The same run, whose embeddings predict the second class from this probability up."""
        moved = Run(self.path)
        moved._threshold = threshold
        return moved

    def until(self, at: Selector = None) -> list[Checkpoint]:
        """The checkpoints up to and including one."""
        last = self.checkpoint(at)
        return [checkpoint for checkpoint in self.checkpoints if checkpoint.epoch <= last.epoch]

    def timeline(self, until: Selector, split: str) -> Iterator[tuple[float, Embedding]]:
        """Each epoch with one split's embedding."""
        return ((c.epoch, found[split]) for c, found in self.history(self.until(until), [split]))

    def history(
        self, checkpoints: Iterable[Checkpoint], splits: Collection[str] | None = None
    ) -> Iterator[tuple[Checkpoint, dict[str, Embedding]]]:
        """Each checkpoint with its embeddings by split, with one in memory at a time."""
        for checkpoint in checkpoints:
            try:
                found = {each: self.embedding(checkpoint, each) for each in splits or self.splits}
            except BoundaryLensError:
                if checkpoint.file(self.path, "record").exists():
                    raise
                continue  # the writer has thinned it out since it was listed
            yield checkpoint, found

    @cached_property
    def data(self) -> Dataset | None:
        """The recorded samples, or as many of the first of them as the budget had room for."""
        texts = read_json(self.path / layout.TEXTS) if self.manifest["inputs"] == "texts" else {}
        splits = []
        for split in self.splits:
            stored = self._samples
            inputs = np.array(texts[split], object) if texts else stored.get(f"{split}.inputs")
            if inputs is None:
                return None
            count, clean = len(inputs), stored.get(f"{split}.clean_labels")
            splits.append(
                Samples(
                    inputs,
                    stored[f"{split}.labels"][:count],
                    self.class_names,
                    layout="NCHW" if self.manifest["inputs"] == "images" else "raw",
                    clean_labels=None if clean is None else clean[:count],
                    columns=self.manifest["columns"],
                )
            )
            splits[-1].ids = Identities(np.arange(count), self.indices(split)[:count])
        return Dataset(*splits)

    def disk_bytes(self) -> int:
        """Return the size of the run's own files, without whatever else its folder holds."""
        names = *layout.FIXED_FILES, layout.LR_SEARCH, layout.RESUME
        folders = (self.path / name for name in (layout.CHECKPOINTS, layout.TRACES))
        total = 0
        for file in {*map(self.path.joinpath, names), *(f for d in folders for f in d.glob("*"))}:
            with suppress(FileNotFoundError):
                total += file.stat().st_size if file.is_file() else 0
        return total

    @cached_property
    def _samples(self) -> dict[str, Array]:
        return self._tensors(self.path / layout.SAMPLES)

    def _tensors(self, file: Path) -> dict[str, Array]:
        with reading(file):
            return load(file.read_bytes())


def open_reference(reference: PathLike | tuple[Run, Checkpoint]) -> tuple[Run, Checkpoint]:
    """The run and the checkpoint that "RUN", "RUN@40", "RUN@99.5%" or "RUN@best" names."""
    if isinstance(reference, tuple):
        return reference
    text = os.fspath(reference)
    folder, selector = split_reference(text) or (text, None)
    run = Run(folder)
    return run, run.checkpoint(selector)
