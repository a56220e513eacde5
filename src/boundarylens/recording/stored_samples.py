"""The fixed samples that a run follows, in the form in which it stores them."""

import math
from typing import Any

import numpy as np

from boundarylens.data.arrays import Array
from boundarylens.data.digest import content_digest
from boundarylens.data.samples import Dataset, Samples, stratified_order
from boundarylens.errors import BoundaryLensError
from boundarylens.runs.run import Run

_INPUT_KINDS = {"image": "images", "numbers": "numbers", "text": "texts", "records": "texts"}


class StoredSamples:
    """A stratified draw from each split. Every prefix of it is stratified too."""

    def __init__(self, data: Dataset, counts: tuple[int, int], seed: int) -> None:
        self._content = content_digest(data)
        self.indices: dict[str, Array] = {}
        self.splits: dict[str, Samples] = {}
        for name, split, count in zip(("train", "test"), (data.train, data.test), counts):
            if split is not None and count:
                self.indices[name] = stratified_order(split.labels, seed)[:count]
                self.splits[name] = split.subset(self.indices[name])

    def __len__(self) -> int:
        return sum(map(len, self.splits.values()))

    def description(self) -> dict[str, Any]:
        train = self.splits["train"]
        return {
            "inputs": _INPUT_KINDS[train.kind],
            "columns": train.columns,
            "fingerprint": "-".join(split.fingerprint() for split in self.splits.values()),
            "content": self._content,
        }

    def check_same(self, run: Run) -> None:
        """An older run has only the fingerprint, which is of a few of its samples."""
        own = self.description()
        if any(run.manifest.get(key, own[key]) != own[key] for key in ("fingerprint", "content")):
            raise BoundaryLensError(
                f"{run.path} already follows other samples or other labels, or its data has "
                "changed since; use a new folder"
            )

    def contents(
        self, matched: dict[str, Samples], room: float
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        """The arrays and the texts to store, with as many inputs as fit in `room` bytes."""
        arrays: dict[str, Array] = {}
        texts = {}
        for name, split in matched.items():
            arrays |= {f"{name}.indices": self.indices[name], f"{name}.labels": split.labels}
            if split.clean_labels is not None:
                arrays[f"{name}.clean_labels"] = split.clean_labels
            each = split.inputs.dtype.itemsize * math.prod(split.shape)
            rows = np.arange(min(len(split), int(room / each * len(split) / len(self))))
            if split.inputs.dtype == object:
                texts[name] = split.take(range(len(split))).tolist()
            elif len(rows) >= min(3, len(split)):
                arrays[f"{name}.inputs"] = split.inputs[rows]
        return arrays, texts
