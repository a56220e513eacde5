"""torch Dataset and DataLoader objects as samples."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.utils import data as torch_data

from boundarylens.data.arrays import Array, LazyInputs, channels_first, to_numpy
from boundarylens.data.samples import Samples
from boundarylens.data.side_inputs import SIDE_INPUTS, check_dispensable
from boundarylens.data.table_labels import label_column
from boundarylens.errors import BoundaryLensError, explained, listing
from boundarylens.limits import MAX_ARRAY_BYTES, MAX_STREAMED_SAMPLES
from boundarylens.progress import progress_bar

_INPUT_KEYS = ("pixel_values", "image", "img", "x", "input", "inputs", "input_ids", "text")


@contextmanager
def _own_randomness(loader: Any = None) -> Iterator[None]:
    """Shuffling and augmentation must not draw on the generators of the user's training."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    sampler = getattr(getattr(loader, "batch_sampler", None), "sampler", None)
    owned = (getattr(each, "generator", None) for each in (loader, sampler))
    states = [(generator, generator.get_state()) for generator in owned if generator is not None]
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for generator, state in states:
            generator.set_state(state)


def _input_and_label(item: Any, label: str | None) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        label = label_column(list(item), label)
        return _only_input({key: item[key] for key in item if key != label}), item[label]
    if isinstance(item, tuple | list) and len(item) >= 2:
        if len(item) > 2 and np.ndim(item[1]) > np.ndim(item[-1]):
            raise BoundaryLensError(
                f"the data set gives {len(item)} things, of which the second is no label; it must "
                'give (input, label), or a dict with keys such as "input_ids" and "label"'
            )
        return _only_input(item[0]) if isinstance(item[0], Mapping) else item[0], item[1]
    raise BoundaryLensError(
        f"the data set gives a {type(item).__name__}; it must give (input, label) or a dict"
    )


def _only_input(entries: Mapping[str, Any]) -> Any:
    """The model's input among a dict's entries, if the others cannot decide its answer."""
    others = [key for key in entries if key not in SIDE_INPUTS]
    found = [key for key in _INPUT_KEYS if key in entries][:1]
    if {"pixel_values", "input_ids"} <= entries.keys() or not found:
        found = [key for key in others if np.ndim(entries[key])] or others
    if len(found) != 1:
        raise BoundaryLensError(
            f"the data set gives {listing(entries) or 'no input'} beside its label, and one input "
            'is passed to a model; give (input, label), or name the input "x"'
        )
    main = entries[found[0]]
    for key in sorted(SIDE_INPUTS.intersection(entries)):
        check_dispensable(key, entries[key])
    if found == ["input_ids"] and "mask" in entries:
        check_dispensable("mask", entries["mask"], assumed_like="attention_mask")
    return main


class DatasetInputs(LazyInputs):
    def __init__(self, dataset: Any, label: str | None, layout: str | None) -> None:
        self._dataset, self._label, self._layout = dataset, label, layout
        first = self[np.array([0])]
        self.shape, self.dtype = (len(dataset), *first.shape[1:]), first.dtype

    def __getitem__(self, indices: Array) -> Array:
        inputs = []
        with _own_randomness():
            for index in indices.tolist():
                # A random transform then gives a sample the same way every time.
                for seed in (torch.default_generator.manual_seed, random.seed, np.random.seed):
                    seed(index)
                with explained(f"the data set failed on sample {index}", "fix or drop it"):
                    inputs.append(to_numpy(_input_and_label(self._dataset[index], self._label)[0]))
        return channels_first(to_numpy(inputs), self._layout)[0]


def from_torch(
    source: Any, label: str | None, class_names: Sequence[str] | None, layout: str | None
) -> Samples:
    is_loader = isinstance(source, torch_data.DataLoader)
    dataset = source.dataset if is_loader else source
    named = dataset.dataset if isinstance(dataset, torch_data.Subset) else dataset
    class_names = class_names or getattr(named, "classes", None)
    with _own_randomness(source):
        if is_loader and not _covers_dataset(source):
            pairs = (_input_and_label(batch, label) for batch in source)
            batches = pairs if source.batch_sampler is not None else (([x], [y]) for x, y in pairs)
            return _gathered(batches, class_names, layout)
        if isinstance(dataset, torch_data.IterableDataset):
            pairs = (_input_and_label(item, label) for item in dataset)
            return _gathered((([x], [y]) for x, y in pairs), class_names, layout)
        if not len(dataset):
            raise BoundaryLensError("the data set is empty; pass one with samples")
        inputs: Any = DatasetInputs(dataset, label, layout)
        if inputs.dtype.kind in "OU":
            inputs = inputs[np.arange(len(inputs))]
        return Samples(inputs, _labels(dataset, label), class_names, layout=layout)


def _covers_dataset(loader: Any) -> bool:
    """Whether the loader only batches its whole data set, which can then be read on demand."""
    plain = (torch_data.SequentialSampler, torch_data.RandomSampler, torch_data.DistributedSampler)
    own_batches = loader.batch_size is not None and loader.collate_fn is torch_data.default_collate
    return own_batches and isinstance(loader.sampler, plain)


def _labels(dataset: Any, label: str | None) -> Any:
    targets = getattr(dataset, "targets", None)
    untouched = getattr(dataset, "target_transform", True) is None
    if targets is not None and untouched and len(targets) == len(dataset):
        return targets  # torchvision lists them, so no image has to be decoded
    labels = []
    with progress_bar("Reading labels", len(dataset), "samples") as bar:
        for index in range(len(dataset)):
            labels.append(to_numpy(_input_and_label(dataset[index], label)[1]))
            bar.update()
    return labels


def _gathered(
    batches: Iterable[tuple[Any, Any]], class_names: Sequence[str] | None, layout: str | None
) -> Samples:
    inputs, labels, size, count = [], [], 0, 0
    for batch, batch_labels in batches:
        inputs.append(to_numpy(batch))
        labels.append(to_numpy(batch_labels))
        size, count = size + inputs[-1].nbytes, count + len(labels[-1])
        if size > MAX_ARRAY_BYTES // 2 or count > MAX_STREAMED_SAMPLES:
            raise BoundaryLensError(
                f"the stream is past the limit of {MAX_STREAMED_SAMPLES:,} samples or "
                f"{MAX_ARRAY_BYTES >> 31} GB; pass a part of it, or a data set that can be indexed"
            )
    with explained("cannot join the loader's batches", "it must give inputs of one shape"):
        joined = np.concatenate(inputs), np.concatenate(labels)
    return Samples(*joined, class_names, layout=layout)
